//! The `Volumes` RPCs. Each checks its request as if redstoned were compromised.

use std::sync::Arc;
use std::time::SystemTime;

use redstone_common::ids::{DataSnapshotId, VolumeId};
use redstone_common::request_id::to_the_end;
use redstone_common::{Result, volume_paths};
use redstone_proto::sandboxd::{
    CopyRequest, Done, Snapshot, SnapshotRef, Usage, VolumeRef, volumes_server,
};
use tonic::{Request, Response, Status};

use super::content::{Content, ids_in, new_form};
use super::{Volumes, failure};
use crate::local::no_app_data;
use crate::sandbox_spec::Form;

type Reply<T> = Result<Response<T>, Status>;

/// The `local` provider has no volumes.
pub struct VolumeService(pub Option<Arc<Volumes>>);

impl VolumeService {
    fn volumes(&self) -> Result<Arc<Volumes>> {
        self.0.clone().ok_or_else(no_app_data)
    }
}

fn id_in(request: Request<VolumeRef>) -> Result<VolumeId> {
    request.into_inner().volume_id.try_into()
}

fn ids_of(request: Request<SnapshotRef>) -> Result<(VolumeId, DataSnapshotId)> {
    let SnapshotRef { volume_id, snapshot_id } = request.into_inner();
    Ok((volume_id.try_into()?, snapshot_id.try_into()?))
}

async fn finish(work: impl Future<Output = Result<()>> + Send + 'static) -> Reply<Done> {
    to_the_end(work).await?;
    Ok(Response::new(Done {}))
}

impl Volumes {
    async fn usage(&self, volume: &VolumeId) -> Result<Usage> {
        let (_turn, live) = (self.turns.enter(volume).await, Content::live(volume));
        let (used_bytes, form) = (self.used_bytes(volume).await?, live.form().map_err(failure)?);
        let describe = |id: DataSnapshotId| Snapshot {
            disk_bytes: Content::snapshot(volume, &id).disk_bytes(),
            snapshot_id: id.to_string(),
        };
        let snapshots = ids_in(volume_paths::folder(volume)).map_err(failure)?;
        let snapshots: Vec<_> = snapshots.into_iter().map(describe).collect();
        let own_bytes = if used_bytes == 0 { 0 } else { live.disk_bytes().max(used_bytes) };
        let last_used = self.is_writable(volume).then(SystemTime::now).or_else(|| live.last_used());
        let last_used = last_used.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        Ok(Usage {
            used_bytes,
            cap_bytes: live.image().metadata().map_or(self.cap_bytes(), |image| image.len()),
            disk_bytes: own_bytes + snapshots.iter().map(|it| it.disk_bytes).sum::<u64>(),
            kernel_capped: form.unwrap_or_else(new_form) == Form::Image,
            written: used_bytes > 0,
            last_used_ms: last_used.map_or(0, |time| time.as_millis() as u64),
            snapshots,
        })
    }
}

#[tonic::async_trait]
impl volumes_server::Volumes for VolumeService {
    async fn take_snapshot(&self, request: Request<SnapshotRef>) -> Reply<Snapshot> {
        let ((volume, id), volumes) = (ids_of(request)?, self.volumes()?);
        let snapshot_id = id.to_string();
        let disk_bytes =
            to_the_end(async move { volumes.take_snapshot(&volume, &id).await }).await?;
        Ok(Response::new(Snapshot { snapshot_id, disk_bytes }))
    }

    async fn copy(&self, request: Request<CopyRequest>) -> Reply<Done> {
        let (request, volumes) = (request.into_inner(), self.volumes()?);
        let source = VolumeId::try_from(request.source_volume_id)?;
        let snapshot = request.source_snapshot_id.map(DataSnapshotId::try_from).transpose()?;
        let target = VolumeId::try_from(request.target_volume_id)?;
        finish(async move { volumes.copy(&source, snapshot.as_ref(), &target).await }).await
    }

    async fn reset(&self, request: Request<VolumeRef>) -> Reply<Done> {
        let (volume, volumes) = (id_in(request)?, self.volumes()?);
        finish(async move { volumes.reset(&volume).await }).await
    }

    async fn remove_snapshot(&self, request: Request<SnapshotRef>) -> Reply<Done> {
        let ((volume, id), volumes) = (ids_of(request)?, self.volumes()?);
        finish(async move { volumes.remove_snapshot(&volume, &id).await }).await
    }

    async fn remove(&self, request: Request<VolumeRef>) -> Reply<Done> {
        let (volume, volumes) = (id_in(request)?, self.volumes()?);
        finish(async move { volumes.remove(&volume).await }).await
    }

    async fn get_usage(&self, request: Request<VolumeRef>) -> Reply<Usage> {
        let volume = id_in(request)?;
        Ok(Response::new(match self.volumes() {
            Ok(volumes) => to_the_end(async move { volumes.usage(&volume).await }).await?,
            // So that a quota or a backup, which only asks, works with any provider.
            Err(_) if !volume_paths::folder(&volume).exists() => Usage::default(),
            Err(refusal) => return Err(refusal.into()),
        }))
    }
}
