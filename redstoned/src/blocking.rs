//! Runs work that blocks, off the async threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

use redstone_common::{Error, Result};

/// Once begun, `work` finishes even if the future is dropped, so a caller who hangs up cannot cut
/// a change in half.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let span = tracing::Span::current();
    let done = tokio::task::spawn_blocking(move || span.in_scope(work)).await;
    done.map_err(|cause| Error::internal("finish the request", cause))?
}

/// Locks a mutex whose content is sound after any panic.
pub fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
