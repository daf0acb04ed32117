//! The credentials on which visits rest, kept only while redstoned does not say that they ended (U2).
//!
//! While redstoned is away nothing can be revoked, so those that are known stay good. One that is
//! not known cannot be confirmed then, and its visitor has to wait.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::ids::CredentialId;
use redstone_common::lock;
use redstone_proto::previewd::CredentialList;
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;

use crate::owner::Owner;
use crate::pages::Page;

const CONFIRM_EVERY: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a credential is still confirmed after its last connection has closed.
const KEPT_FOR: Duration = Duration::from_secs(15 * 60);
/// Past this many, only those are kept that a connection holds, which `max_connections` bounds.
const MOST_KEPT: usize = 2048;
/// How many unknown credentials visitors can have redstoned check at a time.
const FIRST_CHECKS: usize = 4;

/// Held by each connection that was let in on it.
#[derive(Default)]
pub struct Credential {
    pub ended: CancellationToken,
}

struct Entry {
    credential: Arc<Credential>,
    last_used: Instant,
}

impl Entry {
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.credential) > 1
    }
}

pub struct Credentials {
    owner: Owner,
    known: Mutex<HashMap<CredentialId, Entry>>,
    first_checks: Semaphore,
}

impl Credentials {
    pub fn new(owner: Owner) -> Self {
        Self { owner, known: Mutex::default(), first_checks: Semaphore::new(FIRST_CHECKS) }
    }

    /// The credential, unless it has ended or cannot be confirmed.
    pub async fn confirm(&self, id: CredentialId) -> Result<Arc<Credential>, Page> {
        match self.find(&id) {
            Some(credential) => Ok(credential),
            None => {
                let checked = Box::pin(timeout(PATIENCE, self.check_unknown(id))).await;
                checked.unwrap_or(Err(Page::Busy))
            }
        }
    }

    fn find(&self, id: &CredentialId) -> Option<Arc<Credential>> {
        let mut known = lock(&self.known);
        let entry = known.get_mut(id)?;
        entry.last_used = Instant::now();
        Some(entry.credential.clone())
    }

    async fn check_unknown(&self, id: CredentialId) -> Result<Arc<Credential>, Page> {
        let _permit = self.first_checks.acquire().await;
        // A page's other requests were waiting for the same answer.
        if let Some(credential) = self.find(&id) {
            return Ok(credential);
        }
        let ended = self.ended_among(vec![id.to_string()]).await.ok_or(Page::Busy)?;
        if ended.is_empty() { Ok(self.remember(id)) } else { Err(Page::Private) }
    }

    /// Takes in a credential for which redstoned has just vouched.
    pub fn remember(&self, id: CredentialId) -> Arc<Credential> {
        let mut known = lock(&self.known);
        if known.len() >= MOST_KEPT {
            known.retain(|_, entry| entry.is_held());
        }
        let new = || Entry { credential: Arc::default(), last_used: Instant::now() };
        known.entry(id).or_insert_with(new).credential.clone()
    }

    /// Ends the visits of each credential that has ended. Never returns.
    pub async fn keep_confirming(&self) {
        let mut ticks = interval(CONFIRM_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let in_use = self.in_use();
            if in_use.is_empty() {
                continue;
            }
            let Ok(Some(ended)) = timeout(PATIENCE, self.ended_among(in_use)).await else {
                continue;
            };
            let mut known = lock(&self.known);
            for entry in ended.iter().filter_map(|id| known.remove(id)) {
                entry.credential.ended.cancel();
            }
        }
    }

    /// Forgets the rest.
    fn in_use(&self) -> Vec<String> {
        let mut known = lock(&self.known);
        known.retain(|_, entry| {
            if entry.is_held() {
                entry.last_used = Instant::now();
            }
            entry.last_used.elapsed() < KEPT_FOR
        });
        known.keys().map(ToString::to_string).collect()
    }

    async fn ended_among(&self, credential_ids: Vec<String>) -> Option<Vec<CredentialId>> {
        let answer = self.owner.clone().check_credentials(CredentialList { credential_ids }).await;
        let ended = answer.inspect_err(|status| tracing::debug!(%status, "cannot confirm visits"));
        ended.ok()?.get_ref().credential_ids.iter().map(|id| id.parse().ok()).collect()
    }
}
