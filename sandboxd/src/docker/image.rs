//! `sandboxd image …`, which set-up runs as the operator. No RPC can supply an image.

use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error as DockerError;
use bollard::models::{ContainerCreateBody, CreateImageInfo, HostConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CreateImageOptions, RemoveContainerOptions, RemoveImageOptions,
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use redstone_common::{Code, Error, Result};

use tokio_util::io::ReaderStream;

use super::engine;

const USAGE: &str = "usage: sandboxd image ACTION SOCKET, then for pull: REFERENCE; import: TAG < TAR; \
    prepare: IMAGE SCRIPT TAG; run: IMAGE COMMAND...; check, remove: IMAGE";
const NOBODY: &str = "65534:65534";
const REPORT_EVERY: Duration = Duration::from_secs(2);
const TIMEOUT_S: u64 = 900;

/// Prints the image's pin, or what its command printed. The exit status is 3 if no engine answers.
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
            import(&docker, tag, ReaderStream::with_capacity(tokio::io::stdin(), 1 << 20)).await
        }
        // Unlike a commit, this drops the image's settings, among them any VOLUME.
        ("prepare", [image, script, tag]) => {
            let keep = async |id: &str, _| {
                import(&docker, tag, docker.export_container(id).map_err(std::io::Error::other))
                    .await
            };
            run(&docker, image, &["sh", "-c", script], keep).await
        }
        ("run", [image, command @ ..]) => {
            run(&docker, image, command, async |_: &str, printed| Ok(printed)).await
        }
        ("check", [pin]) => pin_of(&docker, pin).await,
        ("remove", [image]) => {
            let removed = docker.remove_image(image, None::<RemoveImageOptions>, None).await;
            removed.map(|_| String::new()).map_err(|cause| engine::failure("remove it", cause))
        }
        _ => Err(Error::invalid(USAGE)),
    }
}

async fn import(
    docker: &Docker,
    tag: &str,
    tar: impl Stream<Item = std::io::Result<Bytes>> + Send + 'static,
) -> Result<String> {
    let (from_src, repo) = (Some("-".into()), Some(tag.into()));
    let options = CreateImageOptions { from_src, repo, ..Default::default() };
    let tar = bollard::body_try_stream(tar);
    let id = last_status(docker.create_image(Some(options), Some(tar), None), false).await?;
    pin_of(docker, id.trim()).await
}

/// Runs a command without network or privilege. If it succeeds, `then` gets the container's id and
/// the output, before the container is removed.
async fn run(
    docker: &Docker,
    image: &str,
    command: &[&str],
    then: impl AsyncFnOnce(&str, String) -> Result<String>,
) -> Result<String> {
    let host = HostConfig {
        network_mode: Some("none".into()),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(vec!["no-new-privileges".into()]),
        ..Default::default()
    };
    let body = ContainerCreateBody {
        image: Some(image.into()),
        entrypoint: Some(command.iter().map(|word| (*word).into()).collect()),
        user: Some(NOBODY.into()),
        env: Some(vec!["HOME=/tmp".into()]),
        network_disabled: Some(true),
        host_config: Some(host),
        ..Default::default()
    };
    let failed = |cause| Error::internal("run a command in the image", cause);
    let id = docker.create_container(None, body).await.map_err(failed)?.id;
    let result = match output(docker, &id).await {
        Ok(Ok(printed)) => then(&id, printed).await,
        Ok(Err(complaint)) => Err(Error::internal("run a command in the image", complaint)),
        Err(cause) => Err(failed(cause)),
    };
    let options = RemoveContainerOptions { force: true, v: true, link: false };
    let _ = docker.remove_container(&id, Some(options)).await;
    result
}

/// What the container printed, or if it failed, the end of its complaints on one line.
async fn output(docker: &Docker, id: &str) -> Result<Result<String, String>, DockerError> {
    let options =
        AttachContainerOptions { stream: true, stdout: true, stderr: true, ..Default::default() };
    let mut pieces = docker.attach_container(id, Some(options)).await?.output;
    docker.start_container(id, None).await?;
    let (mut printed, mut complaints) = (String::new(), String::new());
    while let Some(piece) = pieces.try_next().await? {
        let is_complaint = matches!(piece, LogOutput::StdErr { .. });
        (if is_complaint { &mut complaints } else { &mut printed }).push_str(&piece.to_string());
    }
    if let Some(Ok(_)) = docker.wait_container(id, None).next().await {
        return Ok(Ok(printed.trim().to_owned()));
    }
    let lines: Vec<_> = complaints.lines().filter(|line| !line.is_empty()).collect();
    Ok(Err(lines[lines.len().saturating_sub(3)..].join("; ")))
}

async fn last_status(
    reports: impl Stream<Item = Result<CreateImageInfo, DockerError>>,
    show: bool,
) -> Result<String> {
    let mut reports = std::pin::pin!(reports);
    let (mut last, mut downloaded, mut shown) = (String::new(), HashMap::new(), Instant::now());
    while let Some(report) = reports.next().await {
        let report = report.map_err(|cause| Error::internal("get the image", cause))?;
        last = report.status.unwrap_or_default();
        if last == "Downloading" {
            let bytes = report.progress_detail.and_then(|detail| detail.current);
            downloaded.insert(report.id, bytes.unwrap_or(0));
        }
        if show && shown.elapsed() >= REPORT_EVERY {
            let doing = if last == "Extracting" { "; unpacking" } else { "" };
            eprintln!("Downloaded {} MB{doing}", downloaded.values().sum::<i64>() >> 20);
            shown = Instant::now();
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
