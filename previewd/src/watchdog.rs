//! One deadline for each browser connection, moved as the connection makes progress.
//!
//! It covers the TLS handshake, a request's head, an idle connection and a stalled response. That
//! last cannot be timed in the body, which nobody polls while the browser is not reading.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep};

use crate::limits::Limits;

pub struct Watchdog {
    opened: Instant,
    /// After `opened`.
    deadline_ms: AtomicU64,
    head: Duration,
    stall: Duration,
    /// The connection's slot among `max_connections`, for as long as anything uses it.
    _slot: OwnedSemaphorePermit,
}

impl Watchdog {
    pub fn new(limits: &Limits, slot: OwnedSemaphorePermit) -> Self {
        let Limits { head, stall, .. } = *limits;
        let deadline_ms = AtomicU64::new(head.as_millis() as u64);
        Self { opened: Instant::now(), deadline_ms, head, stall, _slot: slot }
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

    pub async fn expired(&self) {
        let deadline = || Duration::from_millis(self.deadline_ms.load(Relaxed));
        while let Some(left) = deadline().checked_sub(self.opened.elapsed()) {
            // No deadline set meanwhile can fall within this sleep.
            sleep(left.min(self.head).min(self.stall)).await;
        }
    }
}
