//! A check that runs before anybody has asked for it. Its outcome is good only for the same
//! version of the project, on the same packages.

use std::future::pending;
use std::sync::Arc;

use redstone_common::ids::LayerId;
use redstone_common::metrics::Metric;
use redstone_common::request_id;
use redstone_workspace::Project;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::layers::Lease;
use crate::outcome::Outcome;
use crate::services::Services;

/// With the layer that it ran on.
pub type Ran = (Outcome, Option<Lease>);

/// Dropping it kills its sandbox.
pub struct EarlyRun {
    changes: watch::Receiver<u64>,
    is_claimed: CancellationToken,
    is_given_up: CancellationToken,
    running: AbortOnDropHandle<Option<Ran>>,
}

impl EarlyRun {
    /// Until it is claimed, `work` is dropped when the project changes or another job has to wait.
    pub fn start(
        services: Arc<Services>,
        project: &Project,
        work: impl Future<Output = Option<Ran>> + Send + 'static,
    ) -> Self {
        let (changes, is_claimed, is_given_up) =
            (project.changes(), CancellationToken::new(), CancellationToken::new());
        let (mut edits, claimed, given_up) =
            (changes.clone(), is_claimed.clone(), is_given_up.clone());
        let running = tokio::spawn(request_id::carry(async move {
            let crowded = services.jobs.crowded();
            let in_the_way = async {
                tokio::select! {
                    _ = edits.changed() => {}
                    () = crowded => {}
                }
                if claimed.is_cancelled() {
                    pending().await
                }
            };
            let ran = tokio::select! {
                ran = work => ran,
                () = in_the_way => None,
            };
            if ran.is_none() {
                given_up.cancel();
            }
            ran
        }));
        Self { changes, is_claimed, is_given_up, running: AbortOnDropHandle::new(running) }
    }

    pub fn is_current(&self) -> bool {
        matches!(self.changes.has_changed(), Ok(false)) && !self.is_given_up.is_cancelled()
    }

    /// Waits for its outcome. One that ran out of time may only have lacked the CPU, so it gives none.
    pub async fn claim(self, layer: Option<&LayerId>) -> Option<Outcome> {
        self.is_claimed.cancel();
        let running = self.is_current().then_some(self.running)?;
        let (outcome, ran_on) = running.await.ok()??;
        (ran_on.as_deref() == layer && !outcome.timed_out).then(|| {
            Metric::EarlyChecks.count("used");
            outcome
        })
    }
}
