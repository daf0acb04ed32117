//! Decides and carries each outbound connection. It never sees a key or the plaintext of TLS.

mod address;
mod client_hello;
mod dialler;
mod dns;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod gate;
mod head;
mod ledger;
mod lookups;
mod network;
mod policy;
mod refusal;
mod service;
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
pub use crate::service::{Egressd, Purpose};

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
        let mut gates = Vec::new();
        for (purpose, listener, caller) in [
            (Purpose::Models, Listener::Models, Daemon::Redstoned),
            (Purpose::Certificates, Listener::Acme, Daemon::Redstoned),
            (Purpose::SignOn, Listener::SignOn, Daemon::Redstoned),
            (Purpose::Connections, Listener::Connections, Daemon::Brokerd),
            (Purpose::Downloads, Listener::Downloads, Daemon::Brokerd),
        ] {
            gates.push(egressd.clone().serve(
                purpose,
                context.unix_listener(listener)?,
                move |peer| context.accounts.is_peer(peer, caller),
                context.shutdown.cancelled(),
            ));
        }
        tokio::select! {
            served = grants => served,
            _ = futures_util::future::join_all(gates) => Ok(()),
        }
    })
}
