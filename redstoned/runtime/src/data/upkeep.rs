//! What happens to apps' data unasked: imports after a restored backup, daily snapshots and removals.

use std::collections::HashMap;
use std::time::Duration;

use redstone_common::ids::{ProjectId, VolumeId};
use redstone_common::{Code, Result, lock};
use redstone_workspace::Environment;

use super::history::SnapshotReason;
use super::{Data, staged};

const ROUND: Duration = Duration::from_secs(600);
/// While a helper is away, as at a start.
const RETRY: Duration = Duration::from_secs(3);
const DAY_MS: i64 = 24 * 60 * 60 * 1000;
const REMOVAL_PATIENCE: Duration = Duration::from_secs(10);

/// When each volume got its last daily snapshot. One that has gone since is not taken again, which
/// at a bound would push out another every round.
type Dailies = HashMap<VolumeId, i64>;

impl Data {
    pub(crate) async fn maintain(&self) {
        let rounds = async {
            let (mut retry, mut dailies) = (RETRY, Dailies::new());
            loop {
                let is_done = self.round(&mut dailies).await.is_ok();
                tokio::time::sleep(if is_done { ROUND } else { retry }).await;
                retry = if is_done { RETRY } else { (retry * 2).min(ROUND) };
            }
        };
        tokio::join!(self.removals.run(&self.services), rounds);
    }

    /// Fails if a helper was away. One app's trouble holds up no other.
    async fn round(&self, dailies: &mut Dailies) -> Result<()> {
        let query = "SELECT project_id, environment = 'published', created_at \
            FROM volumes JOIN projects ON projects.id = project_id WHERE state = 'ready'";
        let db = &self.services.db;
        let apps: Vec<(String, bool, i64)> = db
            .read(move |db| db.prepare(query)?.query_map([], |row| row.try_into())?.collect())
            .await?;
        let mut result = Ok(());
        for (project, is_published, created_at) in apps {
            let (project, environment) =
                (project.try_into()?, Environment::published_if(is_published));
            match self.look_after(&project, environment, created_at, dailies).await {
                // An app's own SQL can cause this too, by ending its database's connection.
                Err(error) if error.code == Code::Unavailable => result = Err(error),
                Err(error) => tracing::warn!(%project, "cannot look after an app's data: {error}"),
                Ok(()) => {}
            }
        }
        result
    }

    async fn look_after(
        &self,
        project: &ProjectId,
        environment: Environment,
        created_at: i64,
        dailies: &mut Dailies,
    ) -> Result<()> {
        let Some(volume) = self.find(project, environment).await? else { return Ok(()) };
        if staged::size(project, environment).await?.is_some() {
            // The first lease imports it.
            self.lease_files(project, environment).await?;
            return self.measure(&volume.id).await.map(drop);
        }
        let usage = self.measure(&volume.id).await?;
        let snapshots = self.snapshots(project, environment).await?;
        let last = snapshots.iter().find(|one| one.reason == SnapshotReason::Daily);
        let last = last.map(|last| last.created_at).max(dailies.get(&volume.id).copied());
        let since = last.unwrap_or(created_at);
        let may_have_changed = last.is_none() || usage.last_used_ms as i64 >= since;
        if usage.written && may_have_changed && redstone_store::now() - since >= DAY_MS {
            let taken = self.snapshot(project, environment, SnapshotReason::Daily).await?;
            dailies.insert(volume.id, taken.created_at);
        }
        Ok(())
    }

    /// Runs `delete`, which removes a project's row and so dooms its data. The data goes first where
    /// it can, since on a full disk that is what makes room to remove the row.
    pub async fn delete_with(
        &self,
        project: &ProjectId,
        delete: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        for environment in Environment::ALL {
            let Some(volume) = self.find(project, environment).await? else { continue };
            lock(&self.sizes).remove(&volume.id);
            if !self.removals.is_held(volume.id.as_str()) {
                let removing = self.services.volumes.remove(&volume.id);
                let _ = tokio::time::timeout(REMOVAL_PATIENCE, removing).await;
            }
        }
        delete.await?;
        self.removals.wake();
        Ok(())
    }
}
