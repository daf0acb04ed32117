//! A number that changes with every edit, by which a page can tell that it has missed one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

#[derive(Clone)]
pub struct Revision(Arc<AtomicU64>);

impl Revision {
    /// Unlike any of the sandbox before this one, whose pages may still be open.
    pub fn first() -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(Arc::new(AtomicU64::new(now.as_micros() as u64)))
    }

    pub fn advance(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn current(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
