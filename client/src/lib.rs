//! The public API as its callers see it: typed clients, and MCP's tools.
//!
//! The command line and redstoned's MCP endpoint both build on this. It dials nothing and touches
//! no disk: all that it can do is call the API, over the transport that it is given.

pub mod api;
pub mod mcp;
pub mod terminal;
