//! The queue in which installs and checks wait for one of the `sandbox.max_jobs` slots (U7).

use redstone_common::Result;
use redstone_common::fair_queue::{FairQueue, Slot};
use redstone_common::ids::{ProjectId, UserId};
use redstone_store::Db;
use rusqlite::OptionalExtension;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use crate::Progress;

pub struct JobQueue {
    db: Db,
    /// Keeps one project from filling its owner's place in `by_owner`.
    by_project: FairQueue<ProjectId>,
    by_owner: FairQueue<UserId>,
    crowding: Notify,
}

/// The right to run one job, until it is dropped.
pub struct JobSlot {
    _owners: Slot<UserId>,
    _projects: Slot<ProjectId>,
}

impl JobQueue {
    /// A job may run for minutes, so one slot is always left for another user.
    pub fn new(db: Db, slots: usize) -> Self {
        let per_owner = slots.saturating_sub(1).max(1);
        Self {
            db,
            by_project: FairQueue::new(usize::MAX, per_owner.div_ceil(2)),
            by_owner: FairQueue::new(slots, per_owner),
            crowding: Notify::new(),
        }
    }

    pub async fn enter(&self, project: &ProjectId, progress: &Progress) -> Result<JobSlot> {
        const WAITING: &str = "Waiting for other installs and checks";
        let owner = self.owner_of(project).await?;
        let mut projects = self.by_project.join(project);
        let has_waited = projects.is_waiting();
        if has_waited {
            self.crowding.notify_waiters();
            progress.step(WAITING).await;
        }
        projects.admission().await;
        let mut owners = self.by_owner.join(&owner);
        if owners.is_waiting() {
            self.crowding.notify_waiters();
            if !has_waited {
                progress.step(WAITING).await;
            }
        }
        owners.admission().await;
        Ok(JobSlot { _owners: owners, _projects: projects })
    }

    /// For work that nobody waits for yet.
    pub async fn enter_if_free(&self, project: &ProjectId) -> Option<JobSlot> {
        let owner = self.owner_of(project).await.ok()?;
        let projects = Some(self.by_project.join(project)).filter(|slot| !slot.is_waiting())?;
        let owners = Some(self.by_owner.join(&owner)).filter(|slot| !slot.is_waiting())?;
        Some(JobSlot { _owners: owners, _projects: projects })
    }

    /// Returns once a job has had to wait since this was called.
    pub fn crowded(&self) -> Notified<'_> {
        self.crowding.notified()
    }

    async fn owner_of(&self, project: &ProjectId) -> Result<UserId> {
        let (query, id) = ("SELECT owner FROM projects WHERE id = ?", project.to_string());
        let owner: Option<String> =
            self.db.call(move |db| db.query_row(query, [id], |row| row.get(0)).optional()).await?;
        owner.ok_or_else(redstone_store::project_deleted)?.try_into()
    }
}
