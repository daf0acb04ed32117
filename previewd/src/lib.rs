//! Serves each preview on its own origin. The browser and the app are both taken to be hostile.

mod access_cookie;
mod capped;
mod cookies;
mod credentials;
mod door;
mod download;
mod entrance;
mod fetch;
mod gateway;
mod headers;
mod limits;
mod listener;
mod owner;
mod pages;
mod paths;
mod preview;
mod proxy;
mod redirects;
mod reporter;
mod reserved;
mod routes;
mod secret_files;
mod service;
mod site;
mod spellings;
#[cfg(test)]
mod testing;
mod tls;
mod upload;
mod vite_socket;
mod watchdog;
mod websocket;
mod workers;

use redstone_common::config::PreviewdSettings;
use redstone_common::daemon::{self, Context};
use redstone_common::{Daemon, Listener, Result, rpc};
use redstone_proto::previewd::previews_server::PreviewsServer;
use tonic::service::Routes;

pub use crate::service::Previewd;

const MOST_WORKERS: usize = 4;

pub fn main() -> std::process::ExitCode {
    daemon::run_checked(Daemon::Previewd, check, |context: Context<PreviewdSettings>| async move {
        let previewd = Previewd::new(&context.settings, rpc::connect(Daemon::Redstoned))?;
        let listener = context.tcp_listener(Listener::PreviewTcp)?;
        let control = context.serve_rpc(Routes::new(PreviewsServer::new(previewd.clone())));
        let browsers =
            previewd.serve(listener, context.cores.min(MOST_WORKERS), context.shutdown.clone());
        tokio::try_join!(control, browsers).map(drop)
    })
}

/// The error that would stop previewd from starting with these settings, if there is one.
pub fn check(settings: &PreviewdSettings) -> Result<()> {
    site::Site::new(settings)?;
    tls::acceptor(settings).map(drop)
}
