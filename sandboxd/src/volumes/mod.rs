//! Apps' data volumes: attaches one while sandboxes have it, and lets go of it afterwards.
//!
//! Images are opaque bytes here, and folders are left to a sandbox. Only `copies.rs` removes
//! anything that an app wrote, and only when it is asked to.

mod content;
mod copies;
mod disks;
mod image_copy;
mod limits;
pub mod service;
mod staging;
mod upkeep;
mod watch;

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use redstone_common::config::SandboxdSettings;
use redstone_common::fair_queue::FairQueue;
use redstone_common::ids::VolumeId;
use redstone_common::metrics::{Held, Metric};
use redstone_common::{Code, Error, Result, blocking, lock, volume_paths};
use tokio::sync::{Notify, OwnedRwLockReadGuard, RwLock};

use self::content::{Content, new_form};
use self::disks::Disks;
use self::staging::Staging;
use crate::docker::DockerProvider;
use crate::docker::chores::{Chore, Place};
use crate::provider::SandboxProvider;
use crate::sandbox_spec::{Form, SandboxSpec};

pub struct Volumes {
    docker: Arc<DockerProvider>,
    settings: Arc<SandboxdSettings>,
    disks: Disks,
    staging: Staging,
    /// One change at a time to each volume.
    turns: FairQueue<VolumeId>,
    attached: Mutex<HashMap<VolumeId, Attached>>,
    /// Rung when a volume may have lost its last sandbox.
    idle: Notify,
    /// Taken for writing while writers are paused for a copy.
    pausing: Arc<RwLock<()>>,
    /// What apps had written at the last look, and has yet to reach the host's disk.
    pending_bytes: AtomicU64,
}

struct Attached {
    /// Whether a sandbox could write to it.
    writable: bool,
    /// Its size before that.
    began_with: u64,
    _counted: Held,
}

fn failure(cause: io::Error) -> Error {
    Error::io("use an app's data", cause)
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    blocking(move || work().map_err(failure)).await
}

impl Volumes {
    pub fn start(docker: Arc<DockerProvider>, settings: Arc<SandboxdSettings>) -> Arc<Self> {
        let volumes = Arc::new(Self {
            docker,
            settings,
            disks: Disks::connect(),
            staging: Staging::default(),
            turns: FairQueue::new(usize::MAX, 1),
            attached: Mutex::default(),
            idle: Notify::new(),
            pausing: Arc::default(),
            pending_bytes: AtomicU64::new(0),
        });
        tokio::spawn(volumes.clone().keep_tidy());
        tokio::spawn(volumes.clone().keep_sweeping());
        tokio::spawn(volumes.clone().watch());
        volumes
    }

    /// Makes a sandbox, with its volume if it has one.
    pub async fn create_sandbox(&self, sandbox: &mut SandboxSpec) -> Result<()> {
        let runs_project_code = sandbox.runs_project_code();
        let Some(data) = &mut sandbox.data else { return self.docker.create(sandbox).await };
        let (volume, writable) = (data.volume.clone(), !data.read_only);
        let (_turn, live) = (self.turns.enter(&volume).await, Content::live(&volume));
        if runs_project_code {
            self.refuse_if_full(&volume).await?;
        }
        self.renew_if_needed(&volume).await?;
        let found = live.form().map_err(failure)?;
        data.form = found.unwrap_or_else(new_form);
        if found.is_some() {
            data.owner = live.owner().map_err(failure)?;
        }
        let (form, owner) = (data.form, data.owner.clone());
        self.note_attached(&volume, writable);
        let attach = async {
            match found {
                None => self.format(&volume, form, &owner).await?,
                Some(_) if writable => live.forget_bytes().map_err(failure)?,
                Some(_) => {}
            }
            self.check_device(&volume, form).await
        };
        // The engine mounts nothing until the start, so an app does not wait for its volume.
        let (attached, created) = tokio::join!(attach, self.docker.create(sandbox));
        attached.and(created)
    }

    /// Checks that a sandbox would get its own volume. Start it before dropping the result.
    pub async fn clear_to_start(
        &self,
        sandbox: &SandboxSpec,
    ) -> Result<Option<OwnedRwLockReadGuard<()>>> {
        let Some(data) = &sandbox.data else { return Ok(None) };
        self.check_device(&data.volume, data.form).await?;
        Ok(Some(self.unpaused().await))
    }

    /// While the result lives, no sandbox is paused for a copy.
    pub async fn unpaused(&self) -> OwnedRwLockReadGuard<()> {
        self.pausing.clone().read_owned().await
    }

    pub fn sandbox_has_gone(&self) {
        self.idle.notify_one();
    }

    fn note_attached(&self, volume: &VolumeId, writable: bool) {
        let began_with = Content::live(volume).recorded_bytes().unwrap_or(0);
        let new = || Attached { writable, began_with, _counted: Metric::Volumes.hold() };
        lock(&self.attached).entry(volume.clone()).or_insert_with(new).writable |= writable;
    }

    fn is_writable(&self, volume: &VolumeId) -> bool {
        lock(&self.attached).get(volume).is_some_and(|attached| attached.writable)
    }

    fn attached_volumes(&self) -> Vec<VolumeId> {
        lock(&self.attached).keys().cloned().collect()
    }

    async fn check_device(&self, volume: &VolumeId, form: Form) -> Result<()> {
        if form == Form::Folders {
            return Ok(());
        }
        self.disks.attach(volume).await.map(drop).map_err(|error| match new_form() {
            Form::Image => error,
            Form::Folders => Error::new(
                Code::Unavailable,
                "the app's data needs a loop device, and none can be had; see `redstone status`",
            ),
        })
    }

    async fn format(&self, volume: &VolumeId, form: Form, owner: &VolumeId) -> Result<()> {
        let (staging, live, owner) = (self.staging.clone(), Content::live(volume), owner.clone());
        on_disk(move || {
            let staged = staging.empty()?;
            staged.content.format(form, &owner)?;
            staged.content.swap_with(&live)
        })
        .await
    }

    /// The bytes in use, which are 0 only if it holds no file or folder.
    async fn measure(&self, volume: &VolumeId) -> Result<u64> {
        let live = Content::live(volume);
        match live.form().map_err(failure)? {
            None => Ok(0),
            Some(Form::Image) => {
                self.note_attached(volume, false);
                let usage = self.disks.attach(volume).await?;
                // The filesystem's tables are spread over what is used, so that full means at the cap.
                let share = usage.used_bytes as f64 / (usage.used_bytes + usage.free_bytes) as f64;
                let used = (share * usage.cap_bytes as f64) as u64;
                Ok(if usage.files == 0 { 0 } else { used.max(1) })
            }
            Some(Form::Folders) => self.measure_folders(&live).await,
        }
    }

    /// The sandbox gives its answer as the length of a file, so there is nothing to parse.
    async fn measure_folders(&self, content: &Content) -> Result<u64> {
        if content.is_untouched() {
            return Ok(0);
        }
        let staged = self.staging.empty().map_err(failure)?;
        let report = staged.content.0.join("report");
        let file = File::create_new(&report).map_err(failure)?;
        file.set_permissions(Permissions::from_mode(0o666)).map_err(failure)?;
        let chore = Chore::Measure { volume: Place::InHome(content.folders()), report };
        self.docker.run_chore(&content.owner().map_err(failure)?, chore).await?;
        Ok(file.metadata().map_err(failure)?.len())
    }

    /// Like [`Self::measure`], from the record if there is one. The caller has the volume's turn.
    async fn used_bytes(&self, volume: &VolumeId) -> Result<u64> {
        if let Some(recorded) = Content::live(volume).recorded_bytes() {
            return Ok(recorded);
        }
        let measured = self.measure(volume).await;
        self.idle.notify_one();
        measured
    }

    /// Lets go of a volume, unless a sandbox has it, and says whether it did. The caller has its
    /// turn. The engine's volume goes before the device does.
    async fn release(&self, volume: &VolumeId) -> Result<bool> {
        if !self.docker.remove_data_volumes(volume).await? {
            return Ok(false);
        }
        let live = Content::live(volume);
        let form = live.form().map_err(failure)?;
        // One that cannot be measured is let go of all the same, and kept.
        let used = match live.recorded_bytes() {
            Some(recorded) => Some(recorded),
            None => self.measure(volume).await.ok(),
        };
        if self.is_writable(volume) && used.is_some_and(|used| used > 0) {
            let _ = live.mark_used();
            if form == Some(Form::Image) {
                self.disks.trim(volume).await;
            }
        }
        self.disks.detach(volume).await?;
        lock(&self.attached).remove(volume);
        match used {
            Some(0) => self.discard(volume, &live).await?,
            Some(used) => live.record_bytes(used),
            None => {}
        }
        Ok(true)
    }

    async fn discard(&self, volume: &VolumeId, content: &Content) -> Result<()> {
        let staged = self.staging.take(content).map_err(failure)?;
        // This fails while it holds anything else.
        let _ = fs::remove_dir(volume_paths::folder(volume));
        self.erase_or_leave(&staged.content).await;
        Ok(())
    }

    /// What cannot be erased now, a later sweep erases.
    async fn erase_or_leave(&self, content: &Content) {
        let remove_if_bare = || {
            let content = content.clone();
            on_disk(move || content.remove_if_bare())
        };
        let erase = async {
            if !remove_if_bare().await? {
                let chore = Chore::Erase(Place::InHome(content.folders()));
                self.docker.run_chore(&content.owner().map_err(failure)?, chore).await?;
                remove_if_bare().await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = erase.await {
            tracing::debug!(%error, "data that was given up stays for now");
        }
    }
}
