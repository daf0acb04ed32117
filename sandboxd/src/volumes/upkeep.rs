//! Lets go of volumes that no sandbox has, and clears away what a crash or a copy left.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redstone_common::Result;
use redstone_common::home::DISKS;
use redstone_common::ids::{DataSnapshotId, VolumeId};

use super::content::ids_in;
use super::{Volumes, failure};
use crate::provider::SandboxProvider;

const ROUND: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);
/// A server often follows its migration, or itself, at once.
const LINGER: Duration = Duration::from_millis(500);

impl Volumes {
    pub(super) async fn keep_tidy(self: Arc<Self>) {
        loop {
            match self.release_idle().await {
                Ok(()) => {
                    let _ = tokio::time::timeout(ROUND, self.idle.notified()).await;
                    tokio::time::sleep(LINGER).await;
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot let go of volumes yet");
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }

    /// It asks the engine and the supervisor's links, so it also takes up an earlier sandboxd's work.
    pub async fn release_idle(&self) -> Result<()> {
        if let Ok(_pausing) = self.pausing.try_read() {
            self.resume_paused().await?;
        }
        let mut known: Vec<VolumeId> = ids_in(DISKS).map_err(failure)?;
        known.extend(self.docker.data_volumes().await?);
        known.extend(self.attached_volumes());
        known.sort();
        known.dedup();
        let users = self.docker.data_users(None).await?;
        for user in &users {
            self.note_attached(&user.volume, user.is_writer);
        }
        known.retain(|volume| users.iter().all(|user| user.volume != *volume));
        let release = |volume: VolumeId| async move {
            let _turn = self.turns.enter(&volume).await;
            self.release(&volume).await.map(drop)
        };
        join_all(known.into_iter().map(release)).await.into_iter().collect()
    }

    /// Lets apps finish what they write, and only then their databases.
    pub async fn stop_all_writers(&self) -> Result<()> {
        let users = self.docker.data_users(None).await?;
        for databases in [false, true] {
            let mut stops = Vec::new();
            for user in users.iter().filter(|user| user.is_database == databases) {
                stops.push(self.docker.stop(&user.id));
            }
            join_all(stops).await;
        }
        Ok(())
    }

    pub(super) async fn keep_sweeping(self: Arc<Self>) {
        loop {
            if let Err(error) = self.sweep().await {
                tracing::debug!(%error, "cannot sweep yet");
            }
            let _ = tokio::time::timeout(ROUND, self.staging.littered.notified()).await;
            tokio::time::sleep(LINGER).await;
        }
    }

    async fn sweep(&self) -> Result<()> {
        for (_, content) in self.staging.rubbish::<DataSnapshotId>().map_err(failure)? {
            self.erase_or_leave(&content).await;
        }
        for (scratch, mark) in self.staging.rubbish::<VolumeId>().map_err(failure)? {
            self.remove(&scratch).await?;
            self.erase_or_leave(&mark).await;
        }
        Ok(())
    }
}
