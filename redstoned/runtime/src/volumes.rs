//! Apps' data volumes, which sandboxd keeps. Here they are only ids.
//!
//! A volume is empty until it is written, and attached while a sandbox has it. What replaces or
//! removes its content fails with `Conflict` unless those sandboxes have been destroyed.

use std::time::Duration;

use redstone_common::Daemon::Sandboxd;
use redstone_common::Result;
use redstone_common::ids::{DataSnapshotId, VolumeId};
use redstone_common::rpc::{self, reply};
pub use redstone_proto::sandboxd::Usage;
use redstone_proto::sandboxd::volumes_client::VolumesClient;
use redstone_proto::sandboxd::{CopyRequest, SnapshotRef, VolumeRef};
use tonic::Request;

/// Long enough to copy a large volume. A sandboxd that hangs is noticed sooner, by its pings.
const DEADLINE: Duration = Duration::from_secs(900);

#[derive(Clone)]
pub struct Volumes {
    client: VolumesClient<rpc::Channel>,
}

fn request<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(DEADLINE);
    request
}

fn about(volume: &VolumeId) -> Request<VolumeRef> {
    request(VolumeRef { volume_id: volume.to_string() })
}

fn about_snapshot(volume: &VolumeId, snapshot: &DataSnapshotId) -> Request<SnapshotRef> {
    request(SnapshotRef { volume_id: volume.to_string(), snapshot_id: snapshot.to_string() })
}

impl Volumes {
    pub fn new(channel: rpc::Channel) -> Self {
        Self { client: VolumesClient::new(channel) }
    }

    /// Copies the volume as of one moment, while its writers run. Returns the disk that this takes,
    /// which is 0 for an empty volume.
    pub async fn snapshot(&self, volume: &VolumeId, snapshot: &DataSnapshotId) -> Result<u64> {
        let taken = self.client.clone().take_snapshot(about_snapshot(volume, snapshot)).await;
        Ok(reply(Sandboxd, taken)?.disk_bytes)
    }

    /// The snapshot stays. Fails with `NotFound` if it is gone.
    pub async fn restore(&self, volume: &VolumeId, snapshot: &DataSnapshotId) -> Result<()> {
        self.copy(volume, Some(snapshot), volume).await
    }

    /// Replaces the content of `target`, in one step, with a snapshot of `source`, or with `source`
    /// as of one moment. The snapshots of `target` stay.
    pub async fn copy(
        &self,
        source: &VolumeId,
        snapshot: Option<&DataSnapshotId>,
        target: &VolumeId,
    ) -> Result<()> {
        let copy = CopyRequest {
            source_volume_id: source.to_string(),
            source_snapshot_id: snapshot.map(ToString::to_string),
            target_volume_id: target.to_string(),
        };
        reply(Sandboxd, self.client.clone().copy(request(copy)).await).map(drop)
    }

    /// Its snapshots stay.
    pub async fn reset(&self, volume: &VolumeId) -> Result<()> {
        reply(Sandboxd, self.client.clone().reset(about(volume)).await).map(drop)
    }

    pub async fn remove_snapshot(
        &self,
        volume: &VolumeId,
        snapshot: &DataSnapshotId,
    ) -> Result<()> {
        let removed = self.client.clone().remove_snapshot(about_snapshot(volume, snapshot)).await;
        reply(Sandboxd, removed).map(drop)
    }

    /// With its snapshots. Idempotent.
    pub async fn remove(&self, volume: &VolumeId) -> Result<()> {
        reply(Sandboxd, self.client.clone().remove(about(volume)).await).map(drop)
    }

    pub async fn usage(&self, volume: &VolumeId) -> Result<Usage> {
        reply(Sandboxd, self.client.clone().get_usage(about(volume)).await)
    }
}
