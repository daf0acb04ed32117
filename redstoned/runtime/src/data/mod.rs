//! Apps' data: a volume for each project and environment, and who may use it when.
//!
//! Whoever gives a volume to a sandbox holds a [`DataLease`], and its database runs while a lease asks
//! for that. An [`Exclusive`] recalls all leases and keeps new ones waiting. An instance answers a recall
//! by stopping its server and asking for a new lease, so nothing here knows of instances.

mod access;
mod backup;
mod copy;
pub(crate) mod database;
mod history;
mod holders;
mod record;
mod removals;
mod replacing;
mod retention;
mod sizes;
mod snapshots;
mod staged;
pub(crate) mod tool;
mod transfer;
mod upkeep;
mod written;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use redstone_common::ids::{ProjectId, VolumeId};
use redstone_common::{Result, lock};
use redstone_workspace::Environment;
use tokio::sync::watch;

pub use self::access::{DataLease, Exclusive};
pub(crate) use self::copy::DataCopy;
pub use self::history::{DataSnapshot, SnapshotReason};
use self::holders::Holders;
pub use self::record::Volume;
use self::removals::Removals;
use self::tool::IdleTools;
pub(crate) use self::written::{FULL, loss_warning};
use crate::progress::Progress;
use crate::services::Services;

const RETRY: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Data {
    pub(crate) services: Arc<Services>,
    volumes: Arc<Mutex<HashMap<VolumeId, Weak<Holders>>>>,
    /// Databases that an earlier redstoned left, until their apps have been adopted.
    inherited: Arc<Mutex<Vec<Arc<Holders>>>>,
    projects: Arc<Mutex<HashMap<ProjectId, Live>>>,
    idle_tools: IdleTools,
    removals: Arc<Removals>,
    /// Each volume's, as it was last measured.
    sizes: Arc<Mutex<HashMap<VolumeId, Measured>>>,
}

#[derive(Clone, Copy)]
struct Measured {
    bytes: u64,
    /// Until when this figure may stand in for a new one.
    good_until: Instant,
}

/// What is known of a project's data only while redstoned runs.
#[derive(Default)]
struct Live {
    /// Rises when its instances must look at their data again.
    revision: watch::Sender<u64>,
    /// As its preview last reported.
    unmoved: Vec<String>,
    is_full: bool,
}

impl Data {
    /// Tracks every stored database's sandbox, which must happen before anything is reaped.
    pub(crate) async fn adopt(services: Arc<Services>) -> Result<Self> {
        let (volumes, inherited, projects, idle_tools, removals, sizes) = Default::default();
        let data = Self { services, volumes, inherited, projects, idle_tools, removals, sizes };
        for (volume, sandbox) in record::with_databases(&data.services.db).await? {
            let holders = data.holders(&volume.id);
            holders.inherit_database(sandbox).await;
            lock(&data.inherited).push(holders);
        }
        Ok(data)
    }

    /// Lets go of what an earlier redstoned left and no instance has claimed. `spares` are the
    /// volumes of its warm pool.
    pub(crate) async fn tidy(&self, spares: Vec<VolumeId>) {
        lock(&self.inherited).drain(..).for_each(|holders| holders.settle_soon());
        join_all(spares.into_iter().map(|id| self.discard_spare(id))).await;
    }

    fn holders(&self, volume: &VolumeId) -> Arc<Holders> {
        let mut volumes = lock(&self.volumes);
        if let Some(holders) = volumes.get(volume).and_then(Weak::upgrade) {
            return holders;
        }
        volumes.retain(|_, holders| holders.strong_count() > 0);
        let holders = Holders::new(self.services.clone(), volume.clone());
        volumes.insert(volume.clone(), Arc::downgrade(&holders));
        holders
    }

    fn live<T>(&self, project: &ProjectId, read: impl FnOnce(&mut Live) -> T) -> T {
        read(lock(&self.projects).entry(project.clone()).or_default())
    }

    pub(crate) fn revisions(&self, project: &ProjectId) -> watch::Receiver<u64> {
        self.live(project, |live| live.revision.subscribe())
    }

    /// None for an app that has never had data.
    pub async fn find(
        &self,
        project: &ProjectId,
        environment: Environment,
    ) -> Result<Option<Volume>> {
        record::find(&self.services.db, project, environment).await
    }

    pub async fn has_postgres(
        &self,
        project: &ProjectId,
        environment: Environment,
    ) -> Result<bool> {
        Ok(self.find(project, environment).await?.is_some_and(|volume| volume.postgres.is_some()))
    }

    /// Returns once the app's database answers, if it has one.
    pub async fn lease(
        &self,
        project: &ProjectId,
        environment: Environment,
        progress: &Progress,
    ) -> Result<DataLease> {
        let lease = self.lease_files(project, environment).await?;
        lease.start_database(progress).await?;
        Ok(lease)
    }

    /// The same, without waiting for a database.
    pub async fn lease_files(
        &self,
        project: &ProjectId,
        environment: Environment,
    ) -> Result<DataLease> {
        let turn = self.take_turn(project, environment).await?;
        if !turn.is_leased() {
            self.repair(&turn).await?;
        }
        turn.lease_files().await
    }

    /// Returns once the app and its database have stopped. The app comes back when
    /// this is dropped. A caller that holds a lease would wait for itself.
    pub async fn exclusive(
        &self,
        project: &ProjectId,
        environment: Environment,
    ) -> Result<Exclusive> {
        let exclusive = self.take_turn(project, environment).await?;
        exclusive.quiesce().await?;
        self.repair(&exclusive).await?;
        Ok(exclusive)
    }

    async fn take_turn(&self, project: &ProjectId, environment: Environment) -> Result<Exclusive> {
        let volume = record::find_or_make(&self.services.db, project, environment).await?;
        let revision = self.live(project, |live| live.revision.clone());
        Ok(Exclusive::wait_for(self.holders(&volume.id), project, environment, revision).await)
    }

    /// Finishes what was cut short, before the first holder sees the data.
    async fn repair(&self, exclusive: &Exclusive) -> Result<()> {
        self.import_staged(exclusive).await?;
        exclusive.undo_migration().await
    }

    /// A lease on a volume that is no app's, such as a copy.
    pub fn scratch(&self, project: &ProjectId, id: VolumeId, postgres: Option<u32>) -> DataLease {
        let volume = Volume::unrecorded(id, Some(project.clone()), postgres);
        DataLease::new(self.holders(&volume.id), volume)
    }

    /// The lease of a sandbox that an earlier redstoned left. It asks nothing of a helper.
    pub(crate) async fn inherited_lease(
        &self,
        project: &ProjectId,
        environment: Environment,
    ) -> Result<Option<DataLease>> {
        // That sandbox ran in the home of which this is a backup, and a lease would skip the import.
        if staged::size(project, environment).await?.is_some() {
            return Ok(None);
        }
        let volume = self.find(project, environment).await?;
        let lease = volume.map(|volume| DataLease::new(self.holders(&volume.id), volume));
        lease.iter().for_each(DataLease::want_database);
        Ok(lease)
    }

    /// Runs `work` while the app's server is frozen, if it has one.
    pub async fn with_app_paused<T>(
        &self,
        project: &ProjectId,
        environment: Environment,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(volume) = self.find(project, environment).await? else { return work.await };
        let holders = self.holders(&volume.id);
        let _paused = holders.pause_writer().await?;
        work.await
    }

    /// A new volume for a spare of the warm pool.
    pub(crate) async fn lease_spare(&self, id: VolumeId) -> Result<DataLease> {
        record::add_spare(&self.services.db, &id).await?;
        let volume = Volume::unrecorded(id, None, None);
        Ok(DataLease::new(self.holders(&volume.id), volume))
    }

    pub(crate) async fn spares(&self) -> Result<Vec<VolumeId>> {
        record::spares(&self.services.db).await
    }

    /// Makes a spare's volume the preview's, unless that has one.
    pub(crate) async fn give_spare(
        &self,
        volume: &VolumeId,
        project: &ProjectId,
        migrated: Option<String>,
    ) -> Result<bool> {
        record::give_spare(&self.services.db, volume, project, migrated).await
    }

    /// Removes the volume once its sandbox has gone, if it is still a spare's.
    pub(crate) async fn discard_spare(&self, id: VolumeId) {
        let Services { db, volumes, .. } = &*self.services;
        let remove = || async {
            if record::spares(db).await?.contains(&id) {
                volumes.remove(&id).await?;
                record::remove_spare(db, &id).await?;
            }
            Result::<()>::Ok(())
        };
        while let Err(error) = remove().await {
            tracing::debug!(volume = %id, %error, "cannot remove a spare's volume yet");
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Call this when a project is deleted, once its instances have ended. It returns when its
    /// databases have stopped, or could not be stopped.
    pub(crate) async fn forget(&self, project: &ProjectId) {
        for environment in Environment::ALL {
            if let Ok(Some(volume)) = self.find(project, environment).await {
                let _ = self.holders(&volume.id).quiesce().await;
            }
        }
        lock(&self.projects).remove(project);
    }
}
