//! A copy of the layer that a release runs on. With it neither a pruned engine nor a restore into an
//! empty home needs the registry (L1).
//!
//! A shim makes the copy before any of the project's code runs, and a sealer makes a layer of it
//! again. It is stored as the frames that the files door carried, and is never unpacked on the host.

use std::io::ErrorKind::UnexpectedEof;

use redstone_common::ids::{LayerId, ProjectId, random_hex};
use redstone_common::{Code, Error, Result, home};
use redstone_frameworks::Operation;
use redstone_proto::door::{self, Commit, FileChunk};
use redstone_proto::sandboxd::{self, Sealer, sandbox_config::Kind};
use tokio::fs::{self, File};
use tokio::io::{AsyncWriteExt, BufReader, BufWriter};

use super::storage::packages_path;
use crate::files_door::{DoorError, FilesDoor};
use crate::layers::Lease;
use crate::outcome::{Job, Outcome};
use crate::progress::Progress;
use crate::project::Survey;
use crate::sealed::bundle::is_plain;
use crate::services::Services;
use crate::{job, sandboxes};

const BUFFER_BYTES: usize = 1 << 20;

/// Returns the size of the copy, which is made unless an earlier release has it.
pub async fn keep(
    services: &Services,
    project: &ProjectId,
    survey: &Survey,
    layer: &LayerId,
    progress: &Progress,
) -> Result<u64> {
    let (path, unsaved) = (packages_path(layer), |cause| Error::io("save the packages", cause));
    if let Ok(found) = fs::metadata(&path).await {
        return Ok(found.len());
    }
    let _slot = services.jobs.enter(project, progress).await?;
    progress.step("Keeping a copy of the packages").await;
    let kind = Kind::Check(sandboxd::Check {
        project_id: project.to_string(),
        toolchain: Some(sandboxes::toolchain(survey)),
        operation: Operation::Build.into(),
        packages: sandboxes::packages(Some(layer), false),
    });
    let sandbox = services.create_sandbox(kind, Some(layer)).await?;
    // Another project may be copying the same layer.
    let draft = path.with_extension(random_hex(4));
    let file = File::create(&draft).await.map_err(unsaved)?;
    let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
    // What an install may use.
    let most = u64::from(services.settings.sandbox.storage_mb) << 21;
    let talk = |mut door: FilesDoor| async move {
        door.commit(Commit { collect_layer: true, ..Commit::default() }).await?;
        let mut bytes = 0;
        while let Some(chunk) = door.receive_chunk().await? {
            bytes += (chunk.path.len() + chunk.data.len()) as u64;
            if bytes > most || !is_plain(&chunk.path) {
                return Err(DoorError::Broken);
            }
            door::send(&mut file, &chunk).await.map_err(unsaved)?;
        }
        file.flush().await.map_err(unsaved)?;
        Ok((door, file.into_inner()))
    };
    let (outcome, file) = job::run(&sandbox, Job::Build, &Progress::none(), talk).await?;
    sandbox.destroy().await;
    let file = file.ok_or_else(|| failed("copy the release's packages", &outcome))?;
    let finish = async {
        file.sync_all().await?;
        fs::rename(&draft, &path).await?;
        File::open(home::RELEASES).await?.sync_all().await?;
        Ok(file.metadata().await?.len())
    };
    finish.await.map_err(unsaved)
}

/// Makes a new layer from the copy of `layer`. The reaper removes it unless it stays leased.
pub async fn restore(services: &Services, project: &ProjectId, layer: &LayerId) -> Result<Lease> {
    let unread = |cause| Error::io("read the release's packages", cause);
    let file = File::open(packages_path(layer)).await.map_err(unread)?;
    let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
    let lease = services.layers.lease(LayerId::random());
    let (project_id, new_layer_id) = (Some(project.to_string()), lease.to_string());
    let sealer = Sealer { project_id, new_layer_id, parent_layer_id: None };
    let sealer = services.sandboxes.create(Kind::Sealer(sealer)).await?;
    let talk = |mut door: FilesDoor| async move {
        loop {
            match door::receive::<FileChunk>(&mut file).await {
                Ok(chunk) => door.send_chunk(chunk).await?,
                Err(cause) if cause.kind() == UnexpectedEof => break,
                Err(cause) => return Err(unread(cause).into()),
            }
        }
        door.commit(Commit::default()).await?;
        door.proceed(false).await?;
        door.receive_chunk().await?;
        Ok((door, ()))
    };
    let (outcome, sealed) = job::run(&sealer, Job::Install, &Progress::none(), talk).await?;
    sealer.destroy().await;
    sealed.map(|()| lease).ok_or_else(|| failed("put the release's packages back", &outcome))
}

fn failed(action: &str, outcome: &Outcome) -> Error {
    Error::new(Code::ReleaseFailed, format!("cannot {action}:\n{}", outcome.summary()))
}
