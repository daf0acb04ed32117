//! Tests and benchmarks that drive the real binaries.
