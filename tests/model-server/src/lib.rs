//! Strict, scripted model providers for tests.
