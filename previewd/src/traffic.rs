//! Counts what one published app has answered, until redstoned takes the counts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use http::StatusCode;
use redstone_proto::{LATENCY_BOUNDS_MS, previewd as wire};

#[derive(Default)]
pub struct Traffic {
    client_errors: AtomicU64,
    server_errors: AtomicU64,
    latency_buckets: [AtomicU64; LATENCY_BOUNDS_MS.len() + 1],
}

impl Traffic {
    pub fn count(&self, status: StatusCode, latency: Duration) {
        let is_shorter = |bound: &u32| Duration::from_millis((*bound).into()) < latency;
        self.latency_buckets[LATENCY_BOUNDS_MS.partition_point(is_shorter)].fetch_add(1, Relaxed);
        if status.is_client_error() {
            self.client_errors.fetch_add(1, Relaxed);
        } else if status.is_server_error() {
            self.server_errors.fetch_add(1, Relaxed);
        }
    }

    pub fn take(&self) -> Option<wire::Traffic> {
        let take = |count: &AtomicU64| count.swap(0, Relaxed);
        let (client_errors, server_errors) = (take(&self.client_errors), take(&self.server_errors));
        let latency_buckets: Vec<_> = self.latency_buckets.iter().map(take).collect();
        let requests: u64 = latency_buckets.iter().sum();
        let traffic = wire::Traffic { requests, client_errors, server_errors, latency_buckets };
        (requests + client_errors + server_errors > 0).then_some(traffic)
    }
}
