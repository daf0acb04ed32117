//! The ways in which an app's data is replaced. Each takes a snapshot first, or does nothing (T5).

use redstone_common::ids::{DataSnapshotId, ProjectId, SnapshotId};
use redstone_common::{Error, Result, lock};
use redstone_workspace::Environment;

use super::history::{DataSnapshot, SnapshotReason};
use super::transfer::Loaded;
use super::{Data, Exclusive, staged};

impl Data {
    /// Returns the snapshot of what was there, which is to go with `undo_point`.
    pub async fn restore(
        &self,
        project: &ProjectId,
        environment: Environment,
        snapshot: &DataSnapshotId,
        undo_point: Option<SnapshotId>,
    ) -> Result<DataSnapshot> {
        let held = self.exclusive(project, environment).await?;
        let new = DataSnapshot { undo_point, ..DataSnapshot::new(SnapshotReason::BeforeRestore) };
        let saved = self.save(&held, new, Some(snapshot)).await?;
        self.restore_held(&held, snapshot).await.map(|()| saved)
    }

    /// For a caller that has saved what is there, or that is undoing its own writes.
    pub async fn restore_held(&self, held: &Exclusive, snapshot: &DataSnapshotId) -> Result<()> {
        let found = self.find_snapshot(&held.project, held.environment, snapshot.as_str()).await?;
        let volumes = &self.services.volumes;
        self.make_way(held).await?;
        match found.volume.filter(|_| found.bytes > 0) {
            Some(source) => volumes.copy(&source, Some(snapshot), held.volume()).await,
            None => volumes.reset(held.volume()).await,
        }
    }

    /// Returns the snapshot of what was there.
    pub async fn reset(
        &self,
        project: &ProjectId,
        environment: Environment,
    ) -> Result<DataSnapshot> {
        let held = self.exclusive(project, environment).await?;
        let saved = self.save(&held, DataSnapshot::new(SnapshotReason::BeforeReset), None).await?;
        self.make_way(&held).await?;
        self.services.volumes.reset(held.volume()).await.map(|()| saved)
    }

    /// Returns the snapshot of what was there.
    pub async fn import(
        &self,
        project: &ProjectId,
        environment: Environment,
        loaded: Loaded,
    ) -> Result<DataSnapshot> {
        let held = self.exclusive(project, environment).await?;
        let saved = self.save(&held, DataSnapshot::new(SnapshotReason::BeforeImport), None).await?;
        if held.postgres().await?.is_none() && loaded.postgres.is_some() {
            held.set_postgres(loaded.postgres).await?;
        }
        self.make_way(&held).await?;
        self.services.volumes.copy(&loaded.scratch.id, None, held.volume()).await.map(|()| saved)
    }

    /// Gives an app the data that the preview of `from` has now. It must not be that very preview.
    pub async fn copy_into(&self, held: &Exclusive, from: &ProjectId) -> Result<()> {
        if self.find(from, Environment::Preview).await?.is_none() {
            return Ok(());
        }
        let source = self.lease_files(from, Environment::Preview).await?;
        self.save_if_written(held).await?;
        self.make_way(held).await?;
        self.services.volumes.copy(source.volume(), None, held.volume()).await
    }

    /// Imports what a restored backup holds for this app, if that is still to be done. Until the file
    /// is gone nobody gets a lease, so after a crash it can simply be imported again.
    pub(super) async fn import_staged(&self, held: &Exclusive) -> Result<()> {
        let (project, environment) = (&held.project, held.environment);
        let Some(file) = staged::open(project, environment).await? else { return Ok(()) };
        let importing = async {
            let loaded =
                self.load(project, environment, &mut tokio::fs::File::from_std(file)).await?;
            self.save_if_written(held).await?;
            self.make_way(held).await?;
            self.services.volumes.copy(&loaded.scratch.id, None, held.volume()).await
        };
        Box::pin(importing).await.map_err(|Error { code, message }| {
            let file = staged::path(project, environment);
            let what = "the app's data from the backup is not imported yet, and waits in";
            Error::new(code, format!("{what} {file}: {message}"))
        })?;
        tracing::info!(%project, environment = environment.as_str(), "imported data from a backup");
        staged::remove(project, environment).await
    }

    async fn save_if_written(&self, held: &Exclusive) -> Result<()> {
        if self.measure(held.volume()).await?.written {
            self.save(held, DataSnapshot::new(SnapshotReason::BeforeImport), None).await?;
        }
        Ok(())
    }

    async fn save(
        &self,
        held: &Exclusive,
        new: DataSnapshot,
        spare: Option<&DataSnapshotId>,
    ) -> Result<DataSnapshot> {
        let app = (&held.project, held.environment);
        self.take_snapshot(app, Some(held.volume()), new, spare).await.map_err(unsaved)
    }

    /// Comes before the replacement, so that a crash cannot leave new data that passes for migrated.
    async fn make_way(&self, held: &Exclusive) -> Result<()> {
        held.quiesce().await?;
        lock(&self.sizes).remove(held.volume());
        held.replaced().await
    }
}

pub(super) fn unsaved(error: Error) -> Error {
    let what = "the data is as it was, since it could not be saved as a snapshot first";
    Error::new(error.code, format!("{what}: {error}"))
}
