//! MCP on standard input and output, where the process is the session.

use redstone_common::ids::random_hex;
use redstone_common::{Error, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use super::server::McpServer;
use super::session::Session;
use crate::api::Clients;

/// Returns when the client closes its end.
pub async fn serve(api: Clients) -> Result<()> {
    let session = Session { api, name: random_hex(16), editing: Default::default() };
    match McpServer::new(session).await?.serve((tokio::io::stdin(), tokio::io::stdout())).await {
        Ok(running) => drop(running.waiting().await),
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(cause) => {
            return Err(Error::invalid(format!("the client does not speak MCP: {cause}")));
        }
    }
    Ok(())
}
