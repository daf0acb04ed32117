//! `sandboxd image …`, which `redstone setup` runs as the operator. No RPC can supply an image.

use std::path::Path;
use std::process::ExitCode;

use bollard::Docker;
use bollard::models::{ContainerCreateBody, CreateImageInfo, HostConfig};
use bollard::query_parameters::{AttachContainerOptions, CreateImageOptions};
use futures_util::{Stream, StreamExt, TryStreamExt};
use redstone_common::{Code, Error, Result};
use tokio_util::io::ReaderStream;

use super::engine;

const USAGE: &str = "usage: sandboxd image pull SOCKET REFERENCE | import SOCKET TAG < TAR | check SOCKET IMAGE | registry SOCKET IMAGE";
const TIMEOUT_S: u64 = 900;

/// Prints the image's pin, or its registry. The exit status is 3 if no engine answers.
pub fn main(arguments: &[&str]) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::io("start", cause));
    match runtime.and_then(|runtime| runtime.block_on(answer(arguments))) {
        Ok(answer) => {
            println!("{answer}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(if error.code == Code::Unavailable { 3 } else { 1 })
        }
    }
}

async fn answer(arguments: &[&str]) -> Result<String> {
    let [action, socket, rest @ ..] = arguments else { return Err(Error::invalid(USAGE)) };
    let docker = engine::connect(Path::new(socket), TIMEOUT_S).await?;
    match (*action, rest) {
        ("pull", [reference]) => {
            let options =
                CreateImageOptions { from_image: Some((*reference).into()), ..Default::default() };
            last_status(docker.create_image(Some(options), None, None), true).await?;
            pin_of(&docker, reference).await
        }
        ("import", [tag]) => {
            let (from_src, repo) = (Some("-".into()), Some((*tag).into()));
            let options = CreateImageOptions { from_src, repo, ..Default::default() };
            let tar =
                bollard::body_try_stream(ReaderStream::with_capacity(tokio::io::stdin(), 1 << 20));
            let id =
                last_status(docker.create_image(Some(options), Some(tar), None), false).await?;
            pin_of(&docker, id.trim()).await
        }
        ("check", [pin]) => pin_of(&docker, pin).await,
        ("registry", [image]) => default_registry(&docker, image)
            .await
            .map_err(|cause| engine::failure("ask npm for its registry", cause)),
        _ => Err(Error::invalid(USAGE)),
    }
}

/// The registry that the image's npm would use, for a host that has no npm of its own.
async fn default_registry(docker: &Docker, image: &str) -> Result<String, bollard::errors::Error> {
    let host = HostConfig {
        network_mode: Some("none".into()),
        auto_remove: Some(true),
        ..Default::default()
    };
    let body = ContainerCreateBody {
        image: Some(image.into()),
        entrypoint: Some(["npm", "config", "get", "registry"].map(String::from).into()),
        host_config: Some(host),
        ..Default::default()
    };
    let id = docker.create_container(None, body).await?.id;
    let options = AttachContainerOptions { stream: true, stdout: true, ..Default::default() };
    let output = docker.attach_container(&id, Some(options)).await?.output;
    docker.start_container(&id, None).await?;
    let printed: String = output.map_ok(|piece| piece.to_string()).try_collect().await?;
    Ok(printed.trim().to_owned())
}

async fn last_status(
    reports: impl Stream<Item = Result<CreateImageInfo, bollard::errors::Error>>,
    show: bool,
) -> Result<String> {
    let mut reports = std::pin::pin!(reports);
    let mut last = String::new();
    while let Some(report) = reports.next().await {
        let report = report.map_err(|cause| Error::internal("get the image", cause))?;
        last = report.status.unwrap_or_default();
        if show && !matches!(last.as_str(), "Downloading" | "Extracting") {
            eprintln!("{} {last}", report.id.unwrap_or_default());
        }
    }
    Ok(last)
}

/// The registry's digest, by which the image can be pulled again, or else its id.
async fn pin_of(docker: &Docker, name: &str) -> Result<String> {
    let image = docker
        .inspect_image(name)
        .await
        .map_err(|cause| engine::failure("find the image", cause))?;
    let pin =
        image.repo_digests.into_iter().flatten().chain(image.id).find(|pin| engine::is_pinned(pin));
    pin.ok_or_else(|| Error::internal("pin the image", "the engine gave no digest"))
}
