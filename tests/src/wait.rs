//! Waits for a state, with a deadline that even a heavily loaded machine meets.

use std::time::{Duration, Instant};

pub const DEADLINE: Duration = Duration::from_secs(90);

/// Asks `probe` until it has an answer. `what` completes "waited for …".
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let answer = within(DEADLINE, probe);
    answer.unwrap_or_else(|| panic!("waited {DEADLINE:?} for {what}"))
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Like [`wait_for`], with a deadline of the caller's, and `None` once it has passed.
pub fn within<T>(deadline: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let answer = probe();
        if answer.is_some() || start.elapsed() > deadline {
            return answer;
        }
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(2), MAX_PAUSE));
    }
}

const MAX_PAUSE: Duration = Duration::from_millis(250);
