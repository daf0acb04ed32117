//! redstoned: the API, projects, history, agent tasks and runtimes.
//!
//! [`service::Service`] is all that Redstone can be asked to do. [`api::Api`] checks a caller's
//! access to it. `grpc` and `http` are its faces: they find out who is calling, and decide nothing else.

mod access;
mod accounts;
mod api;
mod backup;
mod catalog;
mod domains;
mod git;
mod grpc;
mod http;
mod names;
mod network;
mod outbound;
mod paging;
mod rows;
mod service;
mod sign_on;
mod starters;
mod streams;
mod tasks;
mod team;
mod tickets;
mod wire;

use redstone_common::config::RedstonedSettings;
use redstone_common::daemon::{self, Context};
use redstone_common::{Daemon, Listener, Result};

use service::Service;

pub fn main() -> std::process::ExitCode {
    daemon::run_checked(Daemon::Redstoned, check, serve)
}

/// The error that would stop redstoned from starting with these settings, if there is one.
fn check(settings: &RedstonedSettings) -> Result<()> {
    sign_on::SignOn::new(settings)?;
    http::check(settings)
}

async fn serve(context: Context<RedstonedSettings>) -> Result<()> {
    let service = Service::start(context.settings.clone()).await?;
    if let Some(folder) = context.backups.clone() {
        service.schedule_backups(folder);
    }
    let tcp = context.tcp_listener(Listener::ApiTcp)?;
    let rpcs = grpc::public(&service);
    let wind_down = async {
        context.shutdown.cancelled().await;
        service.shutdown().await;
        Ok(())
    };
    tokio::try_join!(
        context.serve_api(rpcs.clone()),
        context.serve_rpc(grpc::internal(&service)),
        http::serve(tcp, service.clone(), rpcs, &context.settings, &context.shutdown),
        wind_down,
    )
    .map(drop)
}
