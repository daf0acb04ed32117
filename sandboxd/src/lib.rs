//! Turns a `SandboxConfig` into a container.
//!
//! sandboxd holds the Docker socket, which is as good as root. So it takes only ids and enums from
//! its caller, and never parses what a sandbox says.

mod docker;
mod door_folders;
mod excerpt;
mod host_memory;
mod kinds;
mod local;
mod provider;
mod relay;
mod sandbox_spec;
mod service;
mod volumes;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use redstone_common::config::SandboxdSettings;
use redstone_common::daemon::{self, Context, Health};
use redstone_common::{Daemon, Result};
use redstone_proto::sandboxd::sandboxes_server::SandboxesServer;
use redstone_proto::sandboxd::volumes_server::VolumesServer;
use tonic::service::Routes;

use crate::docker::{DockerProvider, Uids};
use crate::local::LocalProvider;
use crate::provider::SandboxProvider;
use crate::service::Service;
use crate::volumes::Volumes;
use crate::volumes::service::VolumeService;

pub fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["image", rest @ ..] => docker::image::main(rest),
        _ => {
            host_memory::open();
            let uids = Uids::of_host();
            daemon::run(Daemon::Sandboxd, move |context| serve(context, uids))
        }
    }
}

async fn serve(context: Context<SandboxdSettings>, uids: Uids) -> Result<()> {
    let settings = Arc::new(context.settings.clone());
    let docker = (settings.sandbox.provider != "local")
        .then(|| Arc::new(DockerProvider::new(settings.clone(), uids)));
    let volumes = docker.clone().map(|docker| Volumes::start(docker, settings.clone()));
    let provider: Arc<dyn SandboxProvider> = match docker {
        Some(docker) => docker,
        None => Arc::new(LocalProvider::new(settings.clone())),
    };
    let service = Service::new(provider.clone(), volumes.clone(), settings);
    context.health.set_problem(Some("the Docker engine has not answered yet".into()));
    // A first look before it is ready, which an engine that hangs must not hold up.
    let _ = tokio::time::timeout(Duration::from_secs(2), check_engine(&*provider, &context.health))
        .await;
    tokio::spawn(watch_engine(provider, context.health.clone()));
    let routes = Routes::new(SandboxesServer::new(service.clone()))
        .add_service(VolumesServer::new(VolumeService(volumes)));
    context.serve_rpc(routes).await?;
    if context.is_final_stop() {
        service.destroy_all().await?;
    }
    Ok(())
}

/// Tells `redstone status` whether the engine is there and fit, and returns that.
async fn check_engine(provider: &dyn SandboxProvider, health: &Health) -> bool {
    let vetted = provider.vet().await;
    health.set_problem(vetted.as_ref().err().map(ToString::to_string));
    vetted.is_ok()
}

async fn watch_engine(provider: Arc<dyn SandboxProvider>, health: Health) {
    let mut fit = false;
    loop {
        tokio::time::sleep(Duration::from_secs(if fit { 5 } else { 1 })).await;
        fit = check_engine(&*provider, &health).await;
    }
}
