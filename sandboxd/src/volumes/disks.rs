//! Asks the supervisor for what takes root: loop devices, and freezing a filesystem.

use std::time::{Duration, Instant};

use redstone_common::home::DISKS_SOCKET;
use redstone_common::ids::VolumeId;
use redstone_common::{Code, Error, Result, rpc};
use redstone_proto::supervisor::disks_client::DisksClient;
use redstone_proto::supervisor::{DiskRef, DiskUsage};
use tonic::{Request, Status};

/// A mount may replay a journal, and the other calls flush.
const DEADLINE: Duration = Duration::from_secs(120);
/// A little less than the supervisor allows.
const LONGEST_FREEZE: Duration = Duration::from_secs(110);

pub struct Disks(DisksClient<rpc::Channel>);

fn about(volume: &VolumeId) -> Request<DiskRef> {
    let mut request = Request::new(DiskRef { volume_id: volume.to_string() });
    request.set_timeout(DEADLINE);
    request
}

fn failure(status: Status) -> Error {
    Error::from_peer("the supervisor", status)
}

impl Disks {
    pub fn connect() -> Self {
        Self(DisksClient::new(rpc::connect_at(DISKS_SOCKET.into())))
    }

    /// If it is attached already, this checks that the device still has its image.
    pub async fn attach(&self, volume: &VolumeId) -> Result<DiskUsage> {
        Ok(self.0.clone().attach(about(volume)).await.map_err(failure)?.into_inner())
    }

    pub async fn detach(&self, volume: &VolumeId) -> Result<()> {
        self.0.clone().detach(about(volume)).await.map(drop).map_err(failure)
    }

    /// It only saves disk, and not every host's filesystem can do it.
    pub async fn trim(&self, volume: &VolumeId) {
        if let Err(status) = self.0.clone().trim(about(volume)).await {
            tracing::debug!(%volume, %status, "a volume was not trimmed");
        }
    }

    /// Fails unless the filesystem was frozen for the whole of `work`.
    pub async fn while_frozen<T>(
        &self,
        volume: &VolumeId,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let began = Instant::now();
        let mut frozen = self.0.clone().freeze(about(volume)).await.map_err(failure)?.into_inner();
        frozen.message().await.map_err(failure)?.ok_or(Error::unavailable("the supervisor"))?;
        let done = work.await?;
        drop(frozen);
        // Had the supervisor died, its guard would have thawed the filesystem early.
        self.attach(volume).await?;
        match began.elapsed() < LONGEST_FREEZE {
            true => Ok(done),
            false => Err(Error::new(
                Code::LimitExceeded,
                "copying the app's data took too long; put the home on a faster disk, or on one \
                 with reflinks",
            )),
        }
    }
}
