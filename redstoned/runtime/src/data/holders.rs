//! Counts the leases on a volume, and keeps its database running, frozen or stopped as they ask.

use std::sync::{Arc, Weak};
use std::time::Duration;

use redstone_common::ids::{ProjectId, SandboxId, VolumeId};
use redstone_common::request_id::{carry, to_the_end};
use redstone_common::{Code, Error, Result};
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot, watch};
use tokio::time::{sleep, timeout};

use super::database::Database;
use super::record;
use crate::progress::Progress;
use crate::sandboxes::SandboxHandle;
use crate::services::Services;

/// How long the holders of leases get to let go. A server stops well within it; an export may not.
const RECALL_PATIENCE: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

pub struct Holders {
    pub services: Arc<Services>,
    pub volume: VolumeId,
    /// Held to make a lease, and for as long as an exclusive access lasts.
    pub turn: Arc<Mutex<()>>,
    /// The app's server, while it runs and is not frozen. Held to change that.
    pub writer: Arc<Mutex<Weak<SandboxHandle>>>,
    pub demand: watch::Sender<Demand>,
    supply: Mutex<Supply>,
}

#[derive(Clone, Default)]
pub struct Demand {
    pub leases: usize,
    /// Leases that need the database, and those of them whose holder is not frozen.
    pub for_database: usize,
    pub awake: usize,
    /// Whose database it is.
    pub project: Option<ProjectId>,
    recalls: usize,
}

impl Demand {
    pub fn is_recalled(&self) -> bool {
        self.recalls > 0
    }
}

#[derive(Default)]
struct Supply {
    database: Option<Arc<Database>>,
    /// None while it is not known.
    is_frozen: Option<bool>,
}

impl Holders {
    pub fn new(services: Arc<Services>, volume: VolumeId) -> Arc<Self> {
        let (turn, writer, demand, supply) = Default::default();
        Arc::new(Self { services, volume, turn, writer, demand, supply })
    }

    pub async fn inherit_database(self: &Arc<Self>, sandbox: SandboxId) {
        let database = Some(self.watch(Database::adopt(&self.services, sandbox)));
        *self.supply.lock().await = Supply { database, is_frozen: None };
    }

    /// Brings the supply into line with the demand.
    pub async fn settle(self: &Arc<Self>, progress: &Progress) -> Result<()> {
        let (this, progress) = (self.clone(), progress.clone());
        to_the_end(
            async move { this.settle_database(&mut *this.supply.lock().await, &progress).await },
        )
        .await
    }

    async fn settle_database(
        self: &Arc<Self>,
        supply: &mut Supply,
        progress: &Progress,
    ) -> Result<()> {
        let (services, demand) = (&self.services, self.demand.borrow().clone());
        let Some(project) = demand.project.filter(|_| demand.for_database > 0) else {
            if let Some(database) = supply.database.take() {
                database.stop().await;
                // A stale record adopts nothing.
                let _ = record::set_database(&services.db, &self.volume, None).await;
            }
            return Ok(());
        };
        let is_frozen = demand.awake == 0;
        match &supply.database {
            Some(database) if supply.is_frozen != Some(is_frozen) => {
                supply.is_frozen = None;
                database.set_frozen(is_frozen).await?;
                supply.is_frozen = Some(is_frozen);
            }
            None if !is_frozen => {
                let database = Database::start(services, &project, &self.volume, progress).await?;
                record::set_database(&services.db, &self.volume, Some(database.id())).await?;
                (supply.database, supply.is_frozen) = (Some(self.watch(database)), Some(false));
            }
            _ => {}
        }
        Ok(())
    }

    /// Settles in the background, and tries until that succeeds.
    pub fn settle_soon(self: &Arc<Self>) {
        let this = self.clone();
        tokio::spawn(carry(async move {
            let mut pause = FIRST_RETRY;
            while let Err(error) = this.settle(&Progress::none()).await {
                tracing::debug!(volume = %this.volume, %error, "cannot start, freeze or thaw a database");
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_RETRY);
            }
        }));
    }

    /// Replaces the database if its sandbox ends unasked.
    fn watch(self: &Arc<Self>, database: Database) -> Arc<Database> {
        let (this, database) = (Arc::downgrade(self), Arc::new(database));
        let watched = database.clone();
        tokio::spawn(carry(async move {
            let error = watched.ended().await;
            let Some(this) = this.upgrade() else { return };
            let lost = this.supply.lock().await.database.take_if(|it| Arc::ptr_eq(it, &watched));
            if let Some(lost) = lost {
                tracing::warn!(volume = %this.volume, %error, "a database ended");
                lost.stop().await;
                this.settle_soon();
            }
        }));
        database
    }

    /// Recalls every lease, and returns once the database has stopped.
    pub async fn quiesce(self: &Arc<Self>) -> Result<()> {
        let recall = Recall::begin(&self.demand);
        let mut demand = self.demand.subscribe();
        if timeout(RECALL_PATIENCE, demand.wait_for(|demand| demand.leases == 0)).await.is_err() {
            let message =
                "the app's data is in use, as by an export; try again when that has ended";
            return Err(Error::new(Code::Conflict, message));
        }
        drop(recall);
        self.settle(&Progress::none()).await
    }

    /// Freezes the app's server until the result is dropped.
    pub async fn pause_writer(&self) -> Result<oneshot::Sender<()>> {
        let writer: OwnedMutexGuard<_> = self.writer.clone().lock_owned().await;
        let (resume, resumed) = oneshot::channel();
        to_the_end(async move {
            let sandbox = writer.upgrade();
            let frozen = match &sandbox {
                Some(sandbox) => sandbox.set_frozen(true).await,
                None => Ok(()),
            };
            tokio::spawn(carry(async move {
                let _ = resumed.await;
                while let Some(sandbox) = &sandbox
                    && let Err(error) = sandbox.set_frozen(false).await
                    && error.code == Code::Unavailable
                {
                    sleep(FIRST_RETRY).await;
                }
                drop(writer);
            }));
            frozen
        })
        .await?;
        Ok(resume)
    }
}

/// Tells the holders of leases to let go, until it is dropped.
struct Recall<'a>(&'a watch::Sender<Demand>);

impl<'a> Recall<'a> {
    fn begin(demand: &'a watch::Sender<Demand>) -> Self {
        demand.send_modify(|demand| demand.recalls += 1);
        Self(demand)
    }
}

impl Drop for Recall<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|demand| demand.recalls -= 1);
    }
}
