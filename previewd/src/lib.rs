//! Serves each preview and published app on its own origin. The browser and the app are both taken to be hostile.

mod access_cookie;
mod apps;
mod audience;
mod browser_door;
mod browser_visits;
mod capped;
mod clients;
mod cookies;
mod credentials;
mod detour;
mod dispatch;
mod domains;
mod door;
mod download;
mod entrance;
mod fetch;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod gateway;
mod headers;
mod http2;
mod identity;
mod limits;
mod listener;
mod origin;
mod owner;
mod pages;
mod paths;
mod preview;
mod proxy;
mod published;
mod redirects;
mod reporter;
mod reserved;
mod route_table;
mod routes;
mod secret_files;
mod service;
mod shares;
mod sign_in;
mod site;
mod sites;
mod spellings;
#[cfg(test)]
mod testing;
mod tls;
mod traffic;
mod upload;
mod vite_socket;
mod watchdog;
mod websocket;
mod workers;

use redstone_common::config::PreviewdSettings;
use redstone_common::daemon::{self, Context};
use redstone_common::{Daemon, Listener, Result, rpc};
use redstone_proto::previewd::apps_server::AppsServer;
use redstone_proto::previewd::previews_server::PreviewsServer;
use tonic::service::Routes;

pub use crate::service::Previewd;

const MOST_WORKERS: usize = 4;

pub fn main() -> std::process::ExitCode {
    daemon::run_checked(Daemon::Previewd, check, |context: Context<PreviewdSettings>| async move {
        let previewd = Previewd::new(&context.settings, rpc::connect(Daemon::Redstoned))?;
        let listener = context.tcp_listener(Listener::PreviewTcp)?;
        let has_plain = context.settings.preview.http_port != 0;
        let plain = has_plain.then(|| context.tcp_listener(Listener::PlainHttp)).transpose()?;
        let previews = PreviewsServer::new(previewd.clone());
        let previews = Routes::new(previews.max_decoding_message_size(route_table::MOST_BYTES));
        let control = context.serve_rpc(previews.add_service(AppsServer::new(previewd.clone())));
        let threads = context.cores.min(MOST_WORKERS);
        let browsers = previewd.serve(listener, plain, threads, context.shutdown.clone());
        tokio::try_join!(control, browsers).map(drop)
    })
}

/// The error that would stop previewd from starting with these settings, if there is one.
pub fn check(settings: &PreviewdSettings) -> Result<()> {
    settings.preview.proxies()?;
    tls::Tls::new(settings, &site::Site::new(settings)?, Default::default()).map(drop)
}
