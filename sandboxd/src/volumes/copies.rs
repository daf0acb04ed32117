//! Snapshots, and all that replaces or removes a volume's content.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use redstone_common::ids::{DataSnapshotId, VolumeId};
use redstone_common::metrics::Metric;
use redstone_common::{Code, Error, Result, volume_paths};

use super::content::{Content, ids_in, template_bytes};
use super::staging::{self, Staged};
use super::{Volumes, failure, image_copy, on_disk};
use crate::docker::chores::{Chore, Place};
use crate::provider::SandboxProvider;
use crate::sandbox_spec::Form;

/// For sandboxes whose removal is under way.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(50);

impl Volumes {
    /// Returns the disk that it takes.
    pub async fn take_snapshot(&self, volume: &VolumeId, id: &DataSnapshotId) -> Result<u64> {
        let (_turn, snapshot) = (self.turns.enter(volume).await, Content::snapshot(volume, id));
        if snapshot.0.exists() {
            return Err(Error::new(Code::AlreadyExists, format!("snapshot {id} exists")));
        }
        let staged = self.copy_of_live(volume).await?;
        self.put(staged, &snapshot).await?;
        Metric::DataSnapshots.count("");
        Ok(snapshot.disk_bytes())
    }

    pub async fn copy(
        &self,
        source: &VolumeId,
        snapshot: Option<&DataSnapshotId>,
        target: &VolumeId,
    ) -> Result<()> {
        let turn = self.turns.enter(source).await;
        let staged = match snapshot {
            Some(id) => self.copy_of_snapshot(&Content::snapshot(source, id)).await?,
            None => self.copy_of_live(source).await?,
        };
        drop(turn);
        let (_turn, live) = (self.turns.enter(target).await, Content::live(target));
        self.release_or_refuse(target).await?;
        match staged.content.form().map_err(failure)? {
            Some(_) => self.put(staged, &live).await,
            None => self.discard(target, &live).await,
        }
    }

    pub async fn reset(&self, volume: &VolumeId) -> Result<()> {
        let _turn = self.turns.enter(volume).await;
        self.release_or_refuse(volume).await?;
        self.discard(volume, &Content::live(volume)).await
    }

    pub async fn remove_snapshot(&self, volume: &VolumeId, id: &DataSnapshotId) -> Result<()> {
        let _turn = self.turns.enter(volume).await;
        self.discard(volume, &Content::snapshot(volume, id)).await
    }

    pub async fn remove(&self, volume: &VolumeId) -> Result<()> {
        self.reset(volume).await?;
        for id in ids_in(volume_paths::folder(volume)).map_err(failure)? {
            self.remove_snapshot(volume, &id).await?;
        }
        Ok(())
    }

    async fn release_or_refuse(&self, volume: &VolumeId) -> Result<()> {
        let began = Instant::now();
        while !self.release(volume).await? {
            if began.elapsed() > PATIENCE {
                let message = "the app's data is in use; stop the app, and try again";
                return Err(Error::new(Code::Conflict, message));
            }
            tokio::time::sleep(RETRY).await;
        }
        Ok(())
    }

    async fn put(&self, staged: Staged, place: &Content) -> Result<()> {
        let (content, place) = (staged.content.clone(), place.clone());
        on_disk(move || content.swap_with(&place)).await?;
        self.erase_or_leave(&staged.content).await;
        Ok(())
    }

    async fn copy_of_snapshot(&self, snapshot: &Content) -> Result<Staged> {
        if !snapshot.0.exists() {
            return Err(Error::new(Code::NotFound, "that snapshot of the app's data is gone"));
        }
        let staged = self.staging.empty().map_err(failure)?;
        let Some(form) = snapshot.form().map_err(failure)? else { return Ok(staged) };
        self.refuse_without_room(snapshot.disk_bytes())?;
        let copy = self.copy_content(form, snapshot, &staged.content).await?;
        if let Some(bytes) = snapshot.recorded_bytes() {
            staged.content.record_bytes(bytes);
        }
        sync(form, copy).await.map(|()| staged)
    }

    /// As of one moment. Writers are held up for the copy, but not while that is synced.
    async fn copy_of_live(&self, volume: &VolumeId) -> Result<Staged> {
        let (live, staged) = (Content::live(volume), self.staging.empty().map_err(failure)?);
        let used = self.used_bytes(volume).await?;
        let Some(form) = live.form().map_err(failure)?.filter(|_| used > 0) else {
            return Ok(staged);
        };
        self.refuse_without_room(used)?;
        let copying = self.copy_content(form, &live, &staged.content);
        let copy = match form {
            Form::Image => {
                self.note_attached(volume, false);
                self.idle.notify_one();
                self.disks.trim(volume).await;
                self.disks.while_frozen(volume, copying).await?
            }
            Form::Folders => {
                // Nothing bounds how much the app has added since it was measured.
                let checked = async {
                    self.refuse_without_room(self.used_bytes(volume).await?)?;
                    copying.await
                };
                self.while_paused(volume, checked).await?
            }
        };
        if form == Form::Folders {
            staged.content.record_bytes(used);
        }
        sync(form, copy).await.map(|()| staged)
    }

    /// Returns what has to be synced.
    async fn copy_content(&self, form: Form, from: &Content, to: &Content) -> Result<File> {
        let (owner, source, target) = (from.owner().map_err(failure)?, from.clone(), to.clone());
        if form == Form::Image {
            return on_disk(move || {
                target.set_owner(&owner)?;
                image_copy::copy(&source.image(), &target.image())
            })
            .await;
        }
        to.format(form, &owner).map_err(failure)?;
        let [from, to] = [from, to].map(|content| Place::InHome(content.folders()));
        self.docker.run_chore(&owner, Chore::Copy { from, to }).await?;
        File::open(target.0).map_err(failure)
    }

    /// Each pause is noted first, so that the next sandboxd can undo it if this one dies.
    async fn while_paused<T>(
        &self,
        volume: &VolumeId,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let _pausing = self.pausing.write().await;
        let done = async {
            for writer in self.docker.data_users(Some(volume)).await? {
                if writer.is_writing {
                    fs::write(staging::folder().join(writer.id.as_str()), "").map_err(failure)?;
                    self.docker.set_frozen(&writer.id, true).await?;
                }
            }
            work.await
        }
        .await;
        self.resume_paused().await.and(done)
    }

    /// The caller holds `pausing`.
    pub(super) async fn resume_paused(&self) -> Result<()> {
        for id in ids_in(staging::folder()).map_err(failure)? {
            match self.docker.set_frozen(&id, false).await {
                // It is gone, or has ended.
                Err(error) if error.code != Code::Unavailable => {}
                Err(_) if !self.docker.is_frozen(&id).await? => {}
                resumed => resumed?,
            }
            fs::remove_file(staging::folder().join(id.as_str())).map_err(failure)?;
        }
        Ok(())
    }

    /// Before a volume's first sandbox: remounts a filesystem that has failed, and moves files that
    /// have less than `data.size_mb` into a new image. The caller has the volume's turn.
    pub(super) async fn renew_if_needed(&self, volume: &VolumeId) -> Result<()> {
        let live = Content::live(volume);
        let Some(form) = live.form().map_err(failure)? else { return Ok(()) };
        let cap = fs::metadata(live.image()).map_or(0, |image| image.len());
        let is_small = template_bytes().is_some_and(|wanted| cap < wanted);
        let has_failed = form == Form::Image
            && self.is_writable(volume)
            && self.disks.attach(volume).await.is_ok_and(|usage| usage.failed);
        let is_released = (is_small || has_failed) && self.release(volume).await?;
        if is_released
            && is_small
            && live.form().map_err(failure)?.is_some()
            && let Err(error) = self.move_to_new_image(volume, form).await
        {
            tracing::warn!(%volume, %error, "a volume keeps its size");
        }
        Ok(())
    }

    /// Unlike a resize in place, this can be cut off at any point.
    async fn move_to_new_image(&self, volume: &VolumeId, form: Form) -> Result<()> {
        let (live, used) = (Content::live(volume), self.used_bytes(volume).await?);
        self.refuse_without_room(used)?;
        let owner = live.owner().map_err(failure)?;
        let (scratch, _mark) = self.staging.scratch_volume().map_err(failure)?;
        let _turn = self.turns.enter(&scratch).await;
        self.format(&scratch, Form::Image, &owner).await?;
        for (id, form) in [(volume, form), (&scratch, Form::Image)] {
            self.note_attached(id, false);
            self.check_device(id, form).await?;
            self.docker.make_data_volume(id, form).await?;
        }
        let [from, to] = [volume, &scratch].map(|id| Place::Volume(id.clone()));
        self.docker.run_chore(&owner, Chore::Copy { from, to }).await?;
        // A freeze reports a failure to write, which an unmount would not.
        self.disks.while_frozen(&scratch, async { Ok(()) }).await?;
        for id in [volume, &scratch] {
            self.release_or_refuse(id).await?;
        }
        let staged = self.staging.take(&Content::live(&scratch)).map_err(failure)?;
        if staged.content.form().map_err(failure)?.is_some() {
            self.put(staged, &live).await?;
        }
        Ok(())
    }
}

async fn sync(form: Form, copy: File) -> Result<()> {
    on_disk(move || match form {
        Form::Image => copy.sync_all(),
        Form::Folders => Ok(nix::unistd::syncfs(copy)?),
    })
    .await
}
