//! When slots or the host's memory run short, the least recently used preview sleeps.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use redstone_common::{Error, Result};
use tokio::sync::OwnedSemaphorePermit;

use super::keeper::Command;
use super::{Log, Previews};
use crate::{Event, Shared};

/// Long enough for a sandbox to have gone, and its memory with it.
const ROUND: Duration = Duration::from_secs(3);

impl Previews {
    /// A slot for one more sandbox.
    pub(super) async fn make_room(&self, log: &Log) -> Result<OwnedSemaphorePermit> {
        if let Ok(slot) = self.slots.clone().try_acquire_owned() {
            return Ok(slot);
        }
        log.push(Event::Step("Waiting for another preview to go to sleep".into()));
        let mut slot = std::pin::pin!(self.slots.clone().acquire_owned());
        loop {
            self.put_one_to_sleep().await?;
            if let Ok(slot) = tokio::time::timeout(ROUND, &mut slot).await {
                return slot.map_err(|cause| Error::internal("find room for a preview", cause));
            }
        }
    }

    pub(super) fn memory_to_spare(&self) -> u64 {
        self.memory_to_spare.load(Relaxed)
    }

    /// Spares go first. The last preview stays, since its next visitor would only wake it.
    pub async fn watch_memory(&self, shared: &Shared) {
        let reserve = u64::from(shared.settings.preview.memory_reserve_mb) << 20;
        loop {
            if let Ok(available) = shared.sandboxes.available_memory().await {
                self.memory_to_spare.store(available.saturating_sub(reserve), Relaxed);
                if available < reserve && !self.pool.is_empty() {
                    self.pool.discard(shared, |_| true);
                } else if available < reserve && self.live().len() > 1 {
                    tracing::warn!(
                        "memory is short (preview.memory_reserve_mb), so a preview sleeps"
                    );
                    let _ = self.put_one_to_sleep().await;
                }
            }
            tokio::time::sleep(ROUND).await;
        }
    }

    /// One that nobody has open goes before one that somebody has.
    async fn put_one_to_sleep(&self) -> Result<()> {
        let activities = self.routes.activities().await?;
        let mut candidates = self.live();
        candidates.retain(|handle| handle.is_listening());
        let unused = candidates.iter().max_by_key(|handle| {
            let seen = activities.get(handle.id.as_str())?;
            Some((seen.open == 0, handle.unused_for(seen.quiet_ms)))
        });
        if let Some(handle) = unused {
            let _ = handle.commands.try_send(Command::Sleep);
        }
        Ok(())
    }
}
