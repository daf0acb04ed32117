//! The MCP server, each of whose tools is an API call, and its two transports.
//!
//! A model reads all that this returns, so it uses only calls that mask the project's secrets.

mod arguments;
pub mod http;
mod own_tools;
mod server;
mod session;
pub mod stdio;
