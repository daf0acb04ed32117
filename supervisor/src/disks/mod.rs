//! Loop devices for data volumes, which sandboxd asks for by a volume's id alone.

mod attachment;
mod template;
pub mod thaw_guard;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::fair_queue::FairQueue;
use redstone_common::home::DISKS;
use redstone_common::ids::VolumeId;
use redstone_common::volume_paths::{IMAGE, device_link, live};
use redstone_common::{Error, Result, blocking, disk_calls, lock};
use redstone_proto::supervisor::disks_server;
use redstone_proto::supervisor::{DiskDone, DiskRef, DiskUsage};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use self::attachment::{Attachment, is_on_a_device, open_image};
use crate::layout::if_present;

const LONGEST_FREEZE: Duration = Duration::from_secs(120);

type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub struct Disks {
    attached: Arc<Mutex<HashMap<VolumeId, Arc<Attachment>>>>,
    /// One call at a time for each volume.
    turns: FairQueue<VolumeId>,
    /// Why the kernel cannot cap volumes here.
    obstacle: Arc<Mutex<Option<String>>>,
}

impl Disks {
    /// Takes over the devices that an earlier supervisor's sandboxes still use.
    pub async fn start(size_mb: u32) -> Result<Self> {
        let turns = FairQueue::new(usize::MAX, 1);
        let disks = Self { attached: Arc::default(), turns, obstacle: Arc::default() };
        let links = fs::read_dir(DISKS).map_err(|cause| Error::io("list data volumes", cause))?;
        for volume in links.flatten().filter_map(|link| link.file_name().to_str()?.parse().ok()) {
            if let Err(error) = disks.with(volume, Self::adopt).await {
                tracing::warn!(%error, "a data volume was not taken over");
            }
        }
        disks.set_size(size_mb).await?;
        Ok(disks)
    }

    /// Of new volumes.
    pub async fn set_size(&self, size_mb: u32) -> Result<()> {
        let obstacle = template::prepare(size_mb).await?;
        *lock(&self.obstacle) = obstacle;
        Ok(())
    }

    pub fn warning(&self) -> Option<String> {
        lock(&self.obstacle).as_ref().map(|obstacle| {
            format!(
                "the kernel does not cap apps' data, so its size is checked every few seconds and \
                 an app is stopped past data.size_mb (control T2): {obstacle}"
            )
        })
    }

    /// Runs `work` on another thread, since a mount or a flush can take long.
    async fn with<T: Send + 'static>(
        &self,
        volume: VolumeId,
        work: fn(&Self, &VolumeId) -> io::Result<T>,
    ) -> Result<T> {
        let (this, turn) = (self.clone(), self.turns.enter(&volume).await);
        blocking(move || {
            let _turn = turn;
            work(&this, &volume).map_err(|cause| Error::io("mount an app's data", cause))
        })
        .await
    }

    fn adopt(&self, volume: &VolumeId) -> io::Result<()> {
        self.release(volume)?;
        if image_of(volume).is_ok_and(|image| is_on_a_device(&image)) {
            // This fails unless both the earlier supervisor and its guard died during a snapshot.
            let _ = disk_calls::set_frozen(&self.hold(volume)?.top, false);
        }
        Ok(())
    }

    fn hold(&self, volume: &VolumeId) -> io::Result<Arc<Attachment>> {
        let (image, known) = (image_of(volume)?, lock(&self.attached).get(volume).cloned());
        if let Some(known) = known.filter(|known| known.has(&image)) {
            return Ok(known);
        }
        self.release(volume)?;
        let attachment = Arc::new(Attachment::new(&image)?);
        symlink(attachment.device_path(), device_link(volume))?;
        lock(&self.attached).insert(volume.clone(), attachment.clone());
        Ok(attachment)
    }

    /// The link goes first, so that it never names a device that is free.
    fn release(&self, volume: &VolumeId) -> io::Result<()> {
        if_present(fs::remove_file(device_link(volume)))?;
        let attachment = lock(&self.attached).remove(volume);
        drop(attachment);
        Ok(())
    }
}

fn image_of(volume: &VolumeId) -> io::Result<File> {
    open_image(&live(volume).join(IMAGE))
}

fn id_in(request: Request<DiskRef>) -> Result<VolumeId> {
    request.into_inner().volume_id.try_into()
}

async fn set_frozen(attachment: &Arc<Attachment>, frozen: bool) -> Result<()> {
    let attachment = attachment.clone();
    blocking(move || {
        disk_calls::set_frozen(&attachment.top, frozen)
            .map_err(|cause| Error::io("freeze or thaw an app's data", cause))
    })
    .await
}

/// Keeps the filesystem frozen until `caller` goes.
async fn freeze_for(
    attachment: &Arc<Attachment>,
    caller: &mpsc::Sender<Result<DiskDone, Status>>,
) -> Result<()> {
    let _freezing = attachment.freezing.lock().await;
    let _guard = thaw_guard::spawn(&attachment.top)
        .map_err(|cause| Error::io("guard a frozen filesystem", cause))?;
    set_frozen(attachment, true).await?;
    let _ = caller.send(Ok(DiskDone {})).await;
    let _ = tokio::time::timeout(LONGEST_FREEZE, caller.closed()).await;
    set_frozen(attachment, false).await
}

#[tonic::async_trait]
impl disks_server::Disks for Disks {
    type FreezeStream = ReceiverStream<Result<DiskDone, Status>>;

    async fn attach(&self, request: Request<DiskRef>) -> Reply<DiskUsage> {
        let measure = |this: &Self, volume: &VolumeId| this.hold(volume)?.usage(&image_of(volume)?);
        Ok(self.with(id_in(request)?, measure).await?.into())
    }

    async fn detach(&self, request: Request<DiskRef>) -> Reply<DiskDone> {
        self.with(id_in(request)?, Self::release).await?;
        Ok(DiskDone {}.into())
    }

    async fn freeze(&self, request: Request<DiskRef>) -> Reply<Self::FreezeStream> {
        let attachment = self.with(id_in(request)?, Self::hold).await?;
        let (caller, answers) = mpsc::channel(2);
        tokio::spawn(async move {
            if let Err(error) = freeze_for(&attachment, &caller).await {
                tracing::warn!(%error, "a snapshot failed");
                let _ = caller.send(Err(error.into())).await;
            }
            // The last holder unmounts it.
            tokio::task::spawn_blocking(move || drop(attachment));
        });
        Ok(Response::new(answers.into()))
    }

    async fn trim(&self, request: Request<DiskRef>) -> Reply<DiskDone> {
        self.with(id_in(request)?, |this, volume| this.hold(volume)?.trim()).await?;
        Ok(DiskDone {}.into())
    }
}
