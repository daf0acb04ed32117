//! Says when a connection or HTTP/2 stream must be cut: at its deadline, or with its visitor's credential.
//!
//! The one deadline moves as the connection makes progress. It covers the TLS handshake, a request's
//! head, an idle connection and a stalled response. Neither that last nor a revocation can be
//! handled in the body, which nobody polls while the browser is not reading.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::clients::Place;
use crate::credentials::Credential;
use crate::limits::Limits;

pub struct Watchdog {
    opened: Instant,
    /// After `opened`.
    deadline_ms: AtomicU64,
    head: Duration,
    stall: Duration,
    /// That of the latest request. A proxy in front may send several visitors' on one connection.
    credential: watch::Sender<Option<Arc<Credential>>>,
    /// Held for as long as anything uses the connection. A stream that got none is only told so.
    place: Option<Place>,
}

impl Watchdog {
    pub fn new(limits: &Limits, place: Option<Place>) -> Self {
        let Limits { head, stall, .. } = *limits;
        let deadline_ms = AtomicU64::new(head.as_millis() as u64);
        let credential = watch::Sender::new(None);
        Self { opened: Instant::now(), deadline_ms, head, stall, credential, place }
    }

    pub fn place(&self) -> Option<&Place> {
        self.place.as_ref()
    }

    pub fn expect_request(&self) {
        self.allow(self.head);
    }

    pub fn expect_progress(&self) {
        self.allow(self.stall);
    }

    /// While a request is being answered, which has a deadline and a page of its own.
    pub fn pause(&self) {
        self.deadline_ms.store(u64::MAX, Relaxed);
    }

    fn allow(&self, time: Duration) {
        self.deadline_ms.store((self.opened.elapsed() + time).as_millis() as u64, Relaxed);
    }

    pub fn bind(&self, credential: Option<Arc<Credential>>) {
        let address = |credential: &Option<Arc<Credential>>| credential.as_ref().map(Arc::as_ptr);
        if address(&self.credential.borrow()) != address(&credential) {
            self.credential.send_replace(credential);
        }
    }

    pub async fn revoked(&self) {
        let mut bound = self.credential.subscribe();
        loop {
            // A child, so that one visitor's connections do not contend for one token's lock.
            let ended = bound.borrow_and_update().as_ref().map(|bound| bound.ended.child_token());
            if ended.unwrap_or_default().run_until_cancelled(bound.changed()).await.is_none() {
                return;
            }
        }
    }

    pub async fn expired(&self) {
        let deadline = || Duration::from_millis(self.deadline_ms.load(Relaxed));
        while let Some(left) = deadline().checked_sub(self.opened.elapsed()) {
            // No deadline set meanwhile can fall within this sleep.
            sleep(left.min(self.head).min(self.stall)).await;
        }
    }
}
