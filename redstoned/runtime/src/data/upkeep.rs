//! What happens to apps' data unasked: imports after a restored backup, daily snapshots and removals.

use std::time::Duration;

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Result, lock};
use redstone_workspace::Environment;

use super::history::SnapshotReason;
use super::{Data, staged};

const ROUND: Duration = Duration::from_secs(600);
/// While a helper is away, as at a start.
const RETRY: Duration = Duration::from_secs(3);
const DAY_MS: i64 = 24 * 60 * 60 * 1000;
const REMOVAL_PATIENCE: Duration = Duration::from_secs(10);

impl Data {
    pub(crate) async fn maintain(&self) {
        let rounds = async {
            let mut retry = RETRY;
            loop {
                let is_done = self.round().await.is_ok();
                tokio::time::sleep(if is_done { ROUND } else { retry }).await;
                retry = if is_done { RETRY } else { (retry * 2).min(ROUND) };
            }
        };
        tokio::join!(self.removals.run(&self.services), rounds);
    }

    /// Fails if a helper was away. One app's trouble holds up no other.
    async fn round(&self) -> Result<()> {
        let query = "SELECT project_id, environment = 'published', created_at \
            FROM volumes JOIN projects ON projects.id = project_id WHERE state = 'ready'";
        let db = &self.services.db;
        let apps: Vec<(String, bool, i64)> = db
            .read(move |db| db.prepare(query)?.query_map([], |row| row.try_into())?.collect())
            .await?;
        for (project, is_published, created_at) in apps {
            let (project, environment) =
                (project.try_into()?, Environment::published_if(is_published));
            match self.look_after(&project, environment, created_at).await {
                Err(error) if error.code == Code::Unavailable => return Err(error),
                Err(error) => tracing::warn!(%project, "cannot look after an app's data: {error}"),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    async fn look_after(
        &self,
        project: &ProjectId,
        environment: Environment,
        created_at: i64,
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
        let since = last.map_or(created_at, |last| last.created_at);
        let may_have_changed = last.is_none() || usage.last_used_ms as i64 >= since;
        if usage.written && may_have_changed && redstone_store::now() - since >= DAY_MS {
            self.snapshot(project, environment, SnapshotReason::Daily).await?;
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
