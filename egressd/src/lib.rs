//! Decides and carries each outbound connection. It never sees a key or the plaintext of TLS.

mod address;
mod client_hello;
mod dialler;
mod gate;
mod head;
mod ledger;
mod network;
mod policy;
mod refusal;
mod service;
mod target;
#[cfg(test)]
mod testing;
mod upstream_proxy;

use std::sync::Arc;

use redstone_common::config::EgressdSettings;
use redstone_common::daemon::{self, Context};
use redstone_common::{Daemon, Listener, Result};
use redstone_proto::egressd::egress_server::EgressServer;
use tonic::service::Routes;

pub use crate::address::CheckedAddr;
pub use crate::network::{HostNetwork, Network};
pub use crate::service::Egressd;
pub use crate::target::Name;

/// The error that would stop egressd from starting with these settings, if there is one.
pub fn check(settings: &EgressdSettings) -> Result<()> {
    Egressd::new(settings, Arc::new(HostNetwork)).map(drop)
}

pub fn main() -> std::process::ExitCode {
    daemon::run_checked(Daemon::Egressd, check, |context: Context<EgressdSettings>| async move {
        let egressd = Egressd::new(&context.settings, Arc::new(HostNetwork))?;
        let grants = context.serve_rpc(Routes::new(EgressServer::new(egressd.clone())));
        let models = egressd.serve_models(
            context.unix_listener(Listener::Models)?,
            |peer| context.accounts.is_peer(peer, Daemon::Redstoned),
            context.shutdown.cancelled(),
        );
        tokio::select! {
            served = grants => served,
            () = models => Ok(()),
        }
    })
}
