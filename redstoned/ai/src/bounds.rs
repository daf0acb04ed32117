//! How large and how slow a call to a model may be.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub request_bytes: usize,
    /// Counted on the wire, where each token comes wrapped in a few hundred bytes.
    pub response_bytes: usize,
    /// For `egressd` to answer. Longer than its own limit on connecting, so that it can say why not.
    pub connect: Duration,
    /// For the next byte. A model may think, or read a prompt on a CPU, for minutes in silence.
    pub idle: Duration,
    pub retries: usize,
    /// The wait before the first retry. It doubles for each, and gets up to as much again as jitter.
    pub first_retry: Duration,
    /// A longer `Retry-After` fails at once.
    pub longest_wait: Duration,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            request_bytes: 8 << 20,
            response_bytes: 32 << 20,
            connect: Duration::from_secs(25),
            idle: Duration::from_secs(600),
            retries: 3,
            first_retry: Duration::from_millis(500),
            longest_wait: Duration::from_secs(60),
        }
    }
}
