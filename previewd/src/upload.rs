//! A request's body on its way to the app.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Empty};
use redstone_common::lock;
use tokio::time::Instant;

use crate::capped::{Capped, Observer};
use crate::limits::Limits;
use crate::pages::Page;

/// An upload that is at least this fast never uses up its request's time.
const SLOWEST_BYTES_PER_S: u32 = 4096;

pub type ToApp = Either<Empty<Bytes>, Capped<Arc<Upload>>>;

/// The time that a request has left, which its body earns back by arriving.
pub struct Upload {
    deadline: Mutex<Instant>,
    first_byte: Duration,
    awaits_visitor: AtomicBool,
    fault: OnceLock<Page>,
}

impl Upload {
    pub fn begin(Limits { first_byte, .. }: &Limits, held: Duration) -> Arc<Self> {
        let deadline = Mutex::new(Instant::now() + *first_byte + held);
        let (awaits_visitor, fault) = Default::default();
        Arc::new(Self { deadline, first_byte: *first_byte, awaits_visitor, fault })
    }

    /// What was wrong with the body, for which the app is not to be blamed.
    pub fn fault(&self) -> Option<Page> {
        self.fault.get().copied()
    }

    /// Whether the app would take more of the body than has come.
    pub fn awaits_visitor(&self) -> bool {
        self.awaits_visitor.load(Relaxed)
    }

    pub fn extend(&self, time: Duration) {
        *lock(&self.deadline) += time;
    }

    pub async fn overdue(&self) {
        loop {
            let deadline = *lock(&self.deadline);
            if deadline <= Instant::now() {
                return;
            }
            tokio::time::sleep_until(deadline).await;
        }
    }
}

impl Observer for Arc<Upload> {
    fn moved(&self, bytes: usize) {
        let earned = Duration::from_secs(bytes as u64) / SLOWEST_BYTES_PER_S;
        let mut deadline = lock(&self.deadline);
        *deadline = (*deadline + earned).min(Instant::now() + self.first_byte);
        self.awaits_visitor.store(false, Relaxed);
    }

    fn waiting(&self) {
        self.awaits_visitor.store(true, Relaxed);
    }

    fn overflowed(&self) {
        let _ = self.fault.set(Page::RequestTooLarge);
    }

    fn broke(&self) {
        let _ = self.fault.set(Page::BadBody);
    }

    fn finished(&mut self) {
        self.awaits_visitor.store(false, Relaxed);
    }
}
