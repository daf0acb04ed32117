//! Tells systemd how the service is doing. Without systemd, all of this does nothing.

use sd_notify::NotifyState;

fn notify(states: &[NotifyState]) {
    if let Err(cause) = sd_notify::notify(states) {
        tracing::debug!(%cause, "cannot notify systemd");
    }
}

pub fn ready() {
    notify(&[NotifyState::Ready]);
}

pub fn status(line: &str) {
    notify(&[NotifyState::Status(line)]);
}

pub fn reloading() {
    let states = [Some(NotifyState::Reloading), NotifyState::monotonic_usec_now().ok()];
    notify(&states.into_iter().flatten().collect::<Vec<_>>());
}

pub fn stopping() {
    notify(&[NotifyState::Stopping, NotifyState::Status("Stopping")]);
}

/// This shares the supervisor's one thread, so whatever blocks that also starves the watchdog.
pub async fn feed_watchdog() {
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    loop {
        notify(&[NotifyState::Watchdog]);
        tokio::time::sleep(limit / 3).await;
    }
}
