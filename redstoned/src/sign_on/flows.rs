//! Sign-ins that are under way at the provider. Each is finished once, by the browser that began it.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use redstone_common::ids::{CredentialId, random_hex};
use redstone_common::lock;

/// Time enough to find a phone, or to reset a password at the provider.
pub const LASTS: Duration = Duration::from_secs(15 * 60);
/// Past this the oldest is forgotten. The throttle lets one address have under 500.
const MOST: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    SignIn,
    /// Binds the identity to the user of this session, who has shown their password.
    Link(CredentialId),
    /// Binds it to the user of this invitation, in place of a password.
    Accept(CredentialId),
}

pub struct Flow {
    pub purpose: Purpose,
    pub state: String,
    pub nonce: String,
    /// PKCE's secret, which only the token endpoint is shown.
    pub verifier: String,
}

impl Flow {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, state: random_hex(16), nonce: random_hex(16), verifier: random_hex(32) }
    }
}

struct Waiting {
    flow: Flow,
    /// Of the secret in the browser's cookie. Hashes compare in constant time.
    browser: blake3::Hash,
    ends: Instant,
}

/// Oldest first.
#[derive(Default)]
pub struct Flows(Mutex<VecDeque<Waiting>>);

impl Flows {
    pub fn keep(&self, flow: Flow, browser: &str, now: Instant) {
        let mut all = lock(&self.0);
        while all.len() >= MOST || all.front().is_some_and(|oldest| oldest.ends <= now) {
            all.pop_front();
        }
        all.push_back(Waiting {
            flow,
            browser: blake3::hash(browser.as_bytes()),
            ends: now + LASTS,
        });
    }

    pub fn take(&self, state: &str, browser: &str, now: Instant) -> Option<Flow> {
        let (mut all, browser) = (lock(&self.0), blake3::hash(browser.as_bytes()));
        let at = all.iter().position(|one| one.browser == browser && one.flow.state == state)?;
        all.remove(at).filter(|one| now < one.ends).map(|one| one.flow)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flow_is_taken_once_in_time_by_its_own_browser() {
        let (flows, now) = (Flows::default(), Instant::now());
        let begin = || {
            let flow = Flow::new(Purpose::SignIn);
            let state = flow.state.clone();
            flows.keep(flow, "mine", now);
            state
        };
        let (first, second) = (begin(), begin());
        assert!(
            flows.take(&first, "another", now).is_none() && flows.take("", "mine", now).is_none()
        );
        assert!(flows.take(&first, "mine", now).is_some());
        assert!(flows.take(&first, "mine", now).is_none());
        assert!(flows.take(&second, "mine", now + LASTS).is_none());

        let newest = (0..=MOST).map(|_| begin()).reduce(|_, next| next).unwrap();
        assert_eq!(lock(&flows.0).len(), MOST);
        assert!(flows.take(&newest, "mine", now).is_some());
    }
}
