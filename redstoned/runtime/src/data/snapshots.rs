//! Takes, finds and deletes snapshots of an app's data, which hold its files and database together.

use redstone_common::ids::{DataSnapshotId, ProjectId, SnapshotId, TaskId, VolumeId};
use redstone_common::metrics::Metric;
use redstone_common::{Code, Error, Result};
use redstone_workspace::Environment;

use super::history::{self, DataSnapshot, SnapshotReason};
use super::retention::Bounds;
use super::{Data, Exclusive};

impl Data {
    /// The app runs on meanwhile. A caller that holds an [`Exclusive`] would wait for itself.
    pub async fn snapshot(
        &self,
        project: &ProjectId,
        environment: Environment,
        reason: SnapshotReason,
    ) -> Result<DataSnapshot> {
        self.snapshot_shared(project, environment, DataSnapshot::new(reason)).await
    }

    /// Saves the preview's data to go with `undo_point`, before edits reach the app.
    pub async fn snapshot_before_edits(
        &self,
        project: &ProjectId,
        undo_point: SnapshotId,
        task: Option<TaskId>,
    ) -> Result<DataSnapshot> {
        let reason =
            if task.is_some() { SnapshotReason::BeforeTask } else { SnapshotReason::BeforeEdits };
        let new = DataSnapshot { task, undo_point: Some(undo_point), ..DataSnapshot::new(reason) };
        self.snapshot_shared(project, Environment::Preview, new).await
    }

    /// `spare` stays, even if the bounds have no room for it.
    pub async fn snapshot_held(
        &self,
        held: &Exclusive,
        reason: SnapshotReason,
        spare: Option<&DataSnapshotId>,
    ) -> Result<DataSnapshot> {
        let app = (&held.project, held.environment);
        self.take_snapshot(app, Some(held.volume()), DataSnapshot::new(reason), spare).await
    }

    async fn snapshot_shared(
        &self,
        project: &ProjectId,
        environment: Environment,
        new: DataSnapshot,
    ) -> Result<DataSnapshot> {
        // The lease waits out a migration. It would also give a volume to an app that has none.
        let lease = match self.find(project, environment).await? {
            Some(_) => Some(self.lease_files(project, environment).await?),
            None => None,
        };
        let volume = lease.as_ref().map(|lease| lease.volume());
        self.take_snapshot((project, environment), volume, new, None).await
    }

    pub(super) async fn take_snapshot(
        &self,
        app: (&ProjectId, Environment),
        volume: Option<&VolumeId>,
        mut new: DataSnapshot,
        spare: Option<&DataSnapshotId>,
    ) -> Result<DataSnapshot> {
        let (services, mut hold) = (&*self.services, None);
        let limits = &services.settings.data;
        let bounds = Bounds {
            count: limits.snapshots as usize,
            bytes: u64::from(limits.snapshots_mb) << 20,
        };
        // Early, to spare the copy. Its size is known only afterwards.
        history::check_room(&new, &self.snapshots(app.0, app.1).await?, bounds)?;
        if let Some(volume) = volume {
            hold = Some(self.removals.doom(services, new.id.as_str(), volume).await?);
            (new.created_at, new.volume) = (redstone_store::now(), Some(volume.clone()));
            let copied = services.volumes.snapshot(volume, &new.id).await;
            new.bytes = copied.inspect_err(|_| Metric::DataFailures.count("snapshot"))?;
        }
        let added = history::add(&services.db, app, new, hold, spare.cloned(), bounds).await;
        self.removals.wake();
        added
    }

    /// Newest first.
    pub async fn snapshots(
        &self,
        project: &ProjectId,
        environment: Environment,
    ) -> Result<Vec<DataSnapshot>> {
        history::list(&self.services.db, project, environment).await
    }

    pub async fn find_snapshot(
        &self,
        project: &ProjectId,
        environment: Environment,
        id: &str,
    ) -> Result<DataSnapshot> {
        let mut all = self.snapshots(project, environment).await?.into_iter();
        all.find(|one| one.id.as_str().eq_ignore_ascii_case(id.trim())).ok_or_else(|| {
            let (whose, flag) = match environment {
                Environment::Preview => ("preview", ""),
                Environment::Published => ("published app", " --published"),
            };
            let advice = format!("`redstone data history {project}{flag}` lists those that it has");
            Error::new(Code::NotFound, format!("the {whose}'s data has no such snapshot; {advice}"))
        })
    }

    /// The preview's data as it was at a snapshot of the files, unless it had none then and has none now.
    pub async fn snapshot_at(
        &self,
        project: &ProjectId,
        undo_point: &SnapshotId,
    ) -> Result<Option<DataSnapshot>> {
        let mut all = self.snapshots(project, Environment::Preview).await?.into_iter();
        let Some(then) = all.find(|one| one.undo_point.as_ref() == Some(undo_point)) else {
            return Ok(None);
        };
        let volume = self.find(project, Environment::Preview).await?;
        let may_differ = match volume {
            Some(volume) if then.bytes == 0 => self.recent_size(&volume.id).await != Some(0),
            _ => then.bytes > 0,
        };
        Ok(may_differ.then_some(then))
    }

    pub async fn delete_snapshot(&self, snapshot: DataSnapshot) -> Result<()> {
        let (services, id) = (&*self.services, snapshot.id.clone());
        let recorded = history::delete(&services.db, snapshot.clone()).await;
        self.removals.wake();
        match (recorded, &snapshot.volume) {
            // Deleting is how a full disk is mended, so the copy goes first instead.
            (Err(error), Some(volume)) if error.code == Code::DiskFull => {
                services.volumes.remove_snapshot(volume, &id).await?;
                history::delete(&services.db, snapshot.clone()).await
            }
            (recorded, _) => recorded,
        }
    }
}
