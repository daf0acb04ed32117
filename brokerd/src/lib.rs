//! Carries apps' calls to the hosts that their owners approved, and puts in the keys that they
//! never hold. It cannot dial: every connection is a tunnel through egressd.

mod account;
mod door;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod grant;
mod intercept;
mod mask;
mod masked_body;
mod metered;
mod pass;
mod request;
mod response;
mod route;
mod service;
#[cfg(test)]
mod testing;
mod tls;
mod websocket;

use redstone_common::config::BrokerdSettings;
use redstone_common::daemon::{self, Context};
use redstone_common::{Daemon, Result};
use redstone_proto::brokerd::broker_server::BrokerServer;
use tonic::service::Routes;

use crate::service::Brokerd;

fn check(settings: &BrokerdSettings) -> Result<()> {
    Brokerd::new(settings).map(drop)
}

pub fn main() -> std::process::ExitCode {
    daemon::run_checked(Daemon::Brokerd, check, |context: Context<BrokerdSettings>| async move {
        let brokerd = Brokerd::new(&context.settings)?;
        context.serve_rpc(Routes::new(BrokerServer::new(brokerd))).await
    })
}
