//! Decides and carries each outbound connection. It never sees a key or the plaintext of TLS.

mod address;
mod client_hello;
mod dialler;
mod dns;
mod gate;
mod head;
mod ledger;
mod lookups;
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
use redstone_proto::egressd::lookups_server::LookupsServer;
use tonic::service::Routes;

pub use crate::address::CheckedAddr;
use crate::lookups::Lookups;
pub use crate::network::{HostNetwork, Network};
pub use crate::service::Egressd;
pub use crate::target::Name;

/// The error that would stop egressd from starting with these settings, if there is one.
pub fn check(settings: &EgressdSettings) -> Result<()> {
    Lookups::new(settings)?;
    Egressd::new(settings, Arc::new(HostNetwork)).map(drop)
}

pub fn main() -> std::process::ExitCode {
    daemon::run_checked(Daemon::Egressd, check, |context: Context<EgressdSettings>| async move {
        let egressd = Egressd::new(&context.settings, Arc::new(HostNetwork))?;
        let lookups = LookupsServer::new(Lookups::new(&context.settings)?);
        let grants =
            context.serve_rpc(Routes::new(EgressServer::new(egressd.clone())).add_service(lookups));
        let acme = egressd.clone().serve_acme(
            context.unix_listener(Listener::Acme)?,
            |peer| context.accounts.is_peer(peer, Daemon::Redstoned),
            context.shutdown.cancelled(),
        );
        let models = egressd.serve_models(
            context.unix_listener(Listener::Models)?,
            |peer| context.accounts.is_peer(peer, Daemon::Redstoned),
            context.shutdown.cancelled(),
        );
        tokio::select! {
            served = grants => served,
            () = models => Ok(()),
            () = acme => Ok(()),
        }
    })
}
