//! The limits in the `[preview]` settings, in the units that the code uses.

use std::time::Duration;

use redstone_common::config;

/// The head of one request or response. Node's own limit is 16 KiB.
pub const HEAD_BYTES: usize = 64 * 1024;
/// What one connection may buffer in each direction before its peer has to wait.
pub const BUFFER_BYTES: usize = 128 * 1024;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub request_bytes: u64,
    pub response_bytes: u64,
    pub first_byte: Duration,
    pub stall: Duration,
    pub head: Duration,
    pub websocket_idle: Duration,
    pub requests: usize,
    pub queued: usize,
    pub websockets: usize,
}

impl From<&config::Preview> for Limits {
    fn from(settings: &config::Preview) -> Self {
        let seconds = |count: u32| Duration::from_secs(count.into());
        Self {
            request_bytes: u64::from(settings.request_mb) << 20,
            response_bytes: u64::from(settings.response_mb) << 20,
            first_byte: seconds(settings.first_byte_s),
            stall: seconds(settings.stall_s),
            head: seconds(settings.head_s),
            websocket_idle: seconds(settings.websocket_idle_s),
            requests: settings.max_requests as usize,
            queued: settings.max_queued as usize,
            websockets: settings.max_websockets as usize,
        }
    }
}
