//! Keeps a running sandbox's files current, and hears what it says of the app's writes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use redstone_proto::door::{Commit, Observation};
use tokio::net::UnixListener;
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use super::supplier::Supplier;
use super::withheld::WithheldFiles;
use crate::files_door::{DoorError, DoorResult, FilesDoor};
use crate::log::Log;
use crate::outcome::Event;

/// Also bounds what project code can cost redstoned by dialling the door, or speaking, again and again.
pub const REDIAL: Duration = Duration::from_millis(500);
/// For one sandbox.
const MOST_WARNINGS: usize = 64;

pub struct Feeder {
    pub supplier: Supplier,
    pub commit: Commit,
    pub withheld: Arc<WithheldFiles>,
    pub log: Arc<Log>,
    /// The version that the sandbox has applied.
    pub applied: watch::Sender<Option<u64>>,
    /// Asks for a commit although nothing was edited.
    pub ping: Notify,
}

impl Feeder {
    /// Serves one connection at a time, so project code that dials the door only waits behind the shim.
    pub async fn serve(self: Arc<Self>, listener: UnixListener) {
        let mut warned = HashSet::new();
        loop {
            if let Ok((stream, _)) = listener.accept().await
                && let Err(DoorError::Failed(error)) =
                    self.keep_current(FilesDoor::new(stream), &mut warned).await
            {
                let project = self.supplier.project.id();
                tracing::warn!(%project, %error, "cannot send files to an app");
            }
            sleep(REDIAL).await;
        }
    }

    async fn keep_current(
        &self,
        mut door: FilesDoor,
        warned: &mut HashSet<String>,
    ) -> DoorResult<()> {
        let Self { supplier, commit, withheld, applied, ping, .. } = self;
        let (mut changes, mut observation) = (supplier.changes(), Observation::default());
        let mut last_edit = None;
        loop {
            let (version, edit) = (changes.version(), *supplier.project.changes().borrow());
            let batch = supplier.batch(last_edit.is_none()).await?;
            let paths = batch.withheld_paths();
            withheld.before_sending(&supplier.project, &paths).await?;
            supplier.send(&mut door, batch, commit.clone()).await?;
            observation = door.await_applied().await?.unwrap_or(observation);
            withheld.after_applying(&supplier.project, paths).await?;
            self.note(
                &observation,
                last_edit.replace(edit).is_some_and(|last| last != edit),
                warned,
            )
            .await;
            applied.send_replace(Some(version));
            loop {
                tokio::select! {
                    () = changes.since(Some(version)) => break,
                    () = ping.notified() => break,
                    () = door.interruption() => observation = door.receive_observation().await?,
                }
                self.note(&observation, false, warned).await;
                sleep(REDIAL).await;
            }
        }
    }

    /// A database that cannot be written must not keep edits from the app.
    async fn note(&self, observation: &Observation, is_edited: bool, warned: &mut HashSet<String>) {
        for warning in self.supplier.observe(observation, is_edited).await.unwrap_or_default() {
            if warned.len() < MOST_WARNINGS && warned.insert(warning.clone()) {
                self.log.push(Event::Notice(warning));
            }
        }
    }
}
