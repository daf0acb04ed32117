//! `sandboxd image …`, which set-up runs as the operator. No RPC can supply an image.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error as DockerError;
use bollard::models::{ContainerCreateBody, HostConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CreateImageOptions, RemoveContainerOptions, RemoveImageOptions,
    TagImageOptions,
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use redstone_common::{Code, Error, Result};
use tokio_util::io::ReaderStream;

use super::engine::{self, told_to_operator};
use super::{pull, unfit};

const USAGE: &str = "usage: sandboxd image ACTION SOCKET, then for pull: REFERENCE SECONDS < LOGIN; \
    import: TAG < TAR; prepare: IMAGE SCRIPT TAG; run: IMAGE COMMAND...; check, remove: IMAGE";
const NOBODY: &str = "65534:65534";
/// Longer than `timeout.pull_s` can be, so that a pull ends with its own message.
const PULL_TIMEOUT_S: u64 = 3700;
const TIMEOUT_S: u64 = 900;

/// Prints the image's pin, or what its command printed. The exit status is 3 if no engine answers,
/// and 4 if no registry answers or it lacks the image.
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
            ExitCode::from(match error.code {
                Code::Unavailable => 3,
                Code::NotFound => 4,
                _ => 1,
            })
        }
    }
}

async fn answer(arguments: &[&str]) -> Result<String> {
    let [action, socket, rest @ ..] = arguments else { return Err(Error::invalid(USAGE)) };
    let found = engine::connect(Path::new(socket), TIMEOUT_S).await;
    let found = found.map_err(|cause| told_to_operator("tell its version", cause))?;
    let docker = found.map_err(|unfit| Error::new(Code::InvalidConfig, unfit))?;
    match (*action, rest) {
        ("pull", [reference, seconds]) => {
            let patience = Duration::from_secs(seconds.parse().map_err(|_| Error::invalid(USAGE))?);
            // Not an argument, which every user of the host could read.
            let login = std::io::read_to_string(std::io::stdin());
            let login = login.map_err(|cause| Error::io("read the login", cause))?;
            let patient = docker.clone().with_timeout(Duration::from_secs(PULL_TIMEOUT_S));
            pull::pull(patient, reference, &login, patience).await?;
            hold(&docker, reference).await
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
        ("check", [image]) => check(&docker, image).await,
        ("remove", [image]) => {
            let removed = docker.remove_image(image, None::<RemoveImageOptions>, None).await;
            removed.map(|_| String::new()).map_err(|cause| told_to_operator("remove it", cause))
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
    let reports: Result<Vec<_>, _> =
        docker.create_image(Some(options), Some(tar), None).try_collect().await;
    let last = reports.map_err(|cause| told_to_operator("import the image", cause))?.pop();
    pin_of(docker, last.and_then(|report| report.status).unwrap_or_default().trim()).await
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

/// An image's pin, or nothing if the engine lacks it. Fails on an engine that can run no sandbox.
async fn check(docker: &Docker, name: &str) -> Result<String> {
    let info = docker.info().await.map_err(|cause| told_to_operator("describe itself", cause))?;
    if let Some(why) = unfit::by_info(&info) {
        return Err(Error::new(Code::InvalidConfig, why));
    }
    match docker.inspect_image(name).await {
        Err(cause) if engine::status(&cause) == Some(404) => Ok(String::new()),
        _ if name.contains('@') => hold(docker, name).await,
        _ => pin_of(docker, name).await,
    }
}

/// Gives a pulled image a tag that no pull moves, and returns its pin. The containerd store finds
/// `name@digest` only through a tag of that name, and `docker image prune` spares only what has a tag.
async fn hold(docker: &Docker, name: &str) -> Result<String> {
    let pin = pin_of(docker, name).await?;
    if let Some((repository, digest)) = pin.split_once("@sha256:") {
        let (repo, tag) = (Some(repository.into()), Some(format!("redstone-{digest:.16}")));
        let tagged = docker.tag_image(&pin, Some(TagImageOptions { repo, tag })).await;
        tagged.map_err(|cause| told_to_operator("tag the image", cause))?;
    }
    Ok(pin)
}

/// The registry's digest, by which the image can be pulled again, or else its id.
async fn pin_of(docker: &Docker, name: &str) -> Result<String> {
    let image = docker.inspect_image(name).await;
    let image = image.map_err(|cause| told_to_operator(&format!("find {name}"), cause))?;
    let mut pins = Vec::from_iter(image.repo_digests.into_iter().flatten().chain(image.id));
    pins.retain(|pin| engine::is_pinned(pin));
    // One image can have come from several repositories, and under several digests.
    let is_as_asked = |pin: &str| {
        pin.split_once('@').is_some_and(|(repository, digest)| {
            name.contains(repository) && (name.ends_with(digest) || !name.contains('@'))
        })
    };
    let pin = pins.into_iter().min_by_key(|pin| !is_as_asked(pin));
    pin.ok_or_else(|| Error::internal("pin the image", "the engine gave no digest"))
}
