//! The command line, gRPC and MCP from another machine.

mod another_machine;
mod listener;
mod login;

use redstone_tests::Value;

/// `made` is an answer that has a `token`.
fn token_of(made: &Value) -> &str {
    made["token"].as_str().unwrap()
}
