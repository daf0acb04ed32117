//! The credentials on which visits rest, kept only while redstoned does not say that they ended (U2).
//!
//! While redstoned is away nothing can be revoked, so those that are known stay good. One that is
//! not known cannot be confirmed then, and its visitor has to wait.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::ids::{CredentialId, PreviewId};
use redstone_common::lock;
use redstone_proto::previewd::{Visitor, VisitorList};
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;

use crate::identity::Identity;
use crate::owner::{AppOwner, Owner};
use crate::pages::Page;

const CONFIRM_EVERY: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a credential is still confirmed after its last connection has closed.
const KEPT_FOR: Duration = Duration::from_secs(15 * 60);
/// The same at a published app, whose visitors must get in while redstoned is away (L7).
const KEPT_FOR_AN_APP: Duration = Duration::from_secs(24 * 60 * 60);
/// Past this many, only those are kept that a connection holds, which `max_connections` bounds.
const MOST_KEPT: usize = 2048;
/// How many unknown credentials visitors can have redstoned check at a time.
const FIRST_CHECKS: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub credential: CredentialId,
    /// The preview or the published app, which has to admit the credential's user too.
    pub route: PreviewId,
    pub is_app: bool,
}

/// Held by each connection that was let in on it.
#[derive(Default)]
pub struct Credential {
    pub ended: CancellationToken,
    identity: Mutex<Arc<Identity>>,
}

impl Credential {
    pub fn identity(&self) -> Arc<Identity> {
        lock(&self.identity).clone()
    }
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
    app_owner: AppOwner,
    known: Mutex<HashMap<Key, Entry>>,
    first_checks: Semaphore,
}

impl Credentials {
    pub fn new(owner: Owner, app_owner: AppOwner) -> Self {
        Self {
            owner,
            app_owner,
            known: Mutex::default(),
            first_checks: Semaphore::new(FIRST_CHECKS),
        }
    }

    /// The credential, unless it has ended or cannot be confirmed.
    pub async fn confirm(&self, key: Key) -> Result<Arc<Credential>, Page> {
        match self.find(&key) {
            Some(credential) => Ok(credential),
            None => {
                let checked = Box::pin(timeout(PATIENCE, self.check_unknown(key))).await;
                checked.unwrap_or(Err(Page::Busy))
            }
        }
    }

    fn find(&self, key: &Key) -> Option<Arc<Credential>> {
        let mut known = lock(&self.known);
        let entry = known.get_mut(key)?;
        entry.last_used = Instant::now();
        Some(entry.credential.clone())
    }

    async fn check_unknown(&self, key: Key) -> Result<Arc<Credential>, Page> {
        let _permit = self.first_checks.acquire().await;
        // A page's other requests were waiting for the same answer.
        if let Some(credential) = self.find(&key) {
            return Ok(credential);
        }
        let mut good = self.good_among(std::slice::from_ref(&key)).await.ok_or(Page::Busy)?;
        let identity = good.remove(&key).ok_or(Page::Private)?;
        Ok(self.remember(key, identity))
    }

    /// Takes in a credential for which redstoned has just vouched.
    pub fn remember(&self, key: Key, identity: Identity) -> Arc<Credential> {
        let mut known = lock(&self.known);
        if known.len() >= MOST_KEPT {
            known.retain(|_, entry| entry.is_held());
        }
        let new = || Entry { credential: Arc::default(), last_used: Instant::now() };
        let credential = known.entry(key).or_insert_with(new).credential.clone();
        *lock(&credential.identity) = Arc::new(identity);
        credential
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
            let Ok(Some(mut good)) = timeout(PATIENCE, self.good_among(&in_use)).await else {
                continue;
            };
            let mut known = lock(&self.known);
            for key in &in_use {
                let Some(Entry { credential, .. }) = known.get(key) else { continue };
                if let Some(identity) = good.remove(key) {
                    *lock(&credential.identity) = Arc::new(identity);
                } else {
                    credential.ended.cancel();
                    known.remove(key);
                }
            }
        }
    }

    /// Forgets the rest.
    fn in_use(&self) -> Vec<Key> {
        let mut known = lock(&self.known);
        known.retain(|key, entry| {
            if entry.is_held() {
                entry.last_used = Instant::now();
            }
            entry.last_used.elapsed() < if key.is_app { KEPT_FOR_AN_APP } else { KEPT_FOR }
        });
        known.keys().cloned().collect()
    }

    /// Nothing if redstoned does not say.
    async fn good_among(&self, keys: &[Key]) -> Option<HashMap<Key, Identity>> {
        let failed = |status: &tonic::Status| tracing::debug!(%status, "cannot confirm visits");
        let mut good = HashMap::new();
        for is_app in [false, true] {
            let asked = keys.iter().filter(|key| key.is_app == is_app).map(|key| Visitor {
                preview_id: key.route.to_string(),
                credential_id: key.credential.to_string(),
                ..Visitor::default()
            });
            let asked = VisitorList { visitors: asked.collect() };
            let admitted = match is_app {
                _ if asked.visitors.is_empty() => continue,
                true => self.app_owner.clone().check_visitors(asked).await,
                false => self.owner.clone().check_credentials(asked).await,
            };
            for visitor in admitted.inspect_err(failed).ok()?.into_inner().visitors {
                let (credential, route) =
                    (visitor.credential_id.parse().ok()?, visitor.preview_id.parse().ok()?);
                let identity = if is_app { Identity::of(&visitor) } else { Identity::default() };
                good.insert(Key { credential, route, is_app }, identity);
            }
        }
        Some(good)
    }
}
