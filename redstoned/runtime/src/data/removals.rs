//! Removes volumes and snapshots, but only those that the table `data_removals` names (T5).
//!
//! A row gets there when a project is deleted or a snapshot is dropped, and before a copy is begun
//! that a crash would leave behind. It stays until sandboxd has done the removal.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::ids::{ProjectId, VolumeId};
use redstone_common::{Result, lock};
use redstone_workspace::Environment;
use tokio::sync::Notify;

use super::staged;
use crate::services::Services;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
pub const ADD: &str = "INSERT OR IGNORE INTO data_removals (id, volume_id) VALUES (?, ?)";
pub const CANCEL: &str = "DELETE FROM data_removals WHERE id = ?";

#[derive(Default)]
pub struct Removals {
    held: Mutex<Vec<String>>,
    due: Notify,
}

/// Puts off the removal of a volume or a snapshot until it is dropped.
pub struct Hold(Arc<Removals>, String);

impl Drop for Hold {
    fn drop(&mut self) {
        let mut held = lock(&self.0.held);
        if let Some(at) = held.iter().position(|id| *id == self.1) {
            held.swap_remove(at);
        }
        self.0.wake();
    }
}

impl Removals {
    pub fn hold(self: &Arc<Self>, id: &str) -> Hold {
        lock(&self.held).push(id.to_owned());
        Hold(self.clone(), id.to_owned())
    }

    pub fn is_held(&self, id: &str) -> bool {
        lock(&self.held).iter().any(|held| held == id)
    }

    pub fn wake(&self) {
        self.due.notify_one();
    }

    /// Has `id`, which is about to be made, removed once the result is dropped, even by a crash.
    pub async fn doom(
        self: &Arc<Self>,
        services: &Services,
        id: &str,
        volume: &VolumeId,
    ) -> Result<Hold> {
        let (hold, values) = (self.hold(id), [id.to_owned(), volume.to_string()]);
        services.db.call(move |db| db.execute(ADD, values).map(|_| hold)).await
    }

    pub async fn run(&self, services: &Services) {
        let mut pause = FIRST_RETRY;
        loop {
            match self.sweep(services).await {
                Ok(()) => {
                    pause = FIRST_RETRY;
                    self.due.notified().await;
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot remove data yet");
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(LONGEST_RETRY);
                }
            }
        }
    }

    async fn sweep(&self, services: &Services) -> Result<()> {
        let all = "SELECT id, volume_id, project_id FROM data_removals";
        let rows: Vec<(String, String, Option<String>)> = services
            .db
            .read(move |db| db.prepare_cached(all)?.query_map([], |row| row.try_into())?.collect())
            .await?;
        let mut result = Ok(());
        for (id, volume, project) in rows {
            if !self.is_held(&id) {
                result = result.and(carry_out(services, id, volume.try_into()?, project).await);
            }
        }
        result
    }
}

async fn carry_out(
    services: &Services,
    id: String,
    volume: VolumeId,
    project: Option<String>,
) -> Result<()> {
    let (Services { db, volumes, .. }, key) = (services, [id.clone()]);
    // A snapshot that was being taken when the rows were read may have been finished since.
    let again = "SELECT 1 FROM data_removals WHERE id = ?";
    if !db.read(move |db| db.prepare_cached(again)?.exists(key)).await? {
        return Ok(());
    }
    match id == volume.as_str() {
        true => volumes.remove(&volume).await?,
        false => volumes.remove_snapshot(&volume, &id.parse()?).await?,
    }
    if let Some(project) = project.map(ProjectId::try_from).transpose()? {
        for environment in Environment::ALL {
            staged::remove(&project, environment).await?;
        }
    }
    db.call(move |db| db.execute(CANCEL, [id])).await.map(drop)
}
