//! The gateway against strict test providers, through a tunnel such as `egressd` grants.

mod failures;
#[path = "../../../agent/tests/agent/memory.rs"]
mod memory;
mod relay;
mod rig;
mod strictness;
mod tasks;
mod transport;
mod variety;
