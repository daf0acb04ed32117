//! The two ways in which async code may block: on another thread, or briefly on a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Once begun, `work` finishes even if the future is dropped, so a caller who hangs up cannot cut
/// a change in half.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let span = tracing::Span::current();
    let done = tokio::task::spawn_blocking(move || span.in_scope(work)).await;
    done.map_err(|cause| Error::internal("finish the request", cause))?
}

/// A release build aborts on a panic, so only a failing test can poison a mutex.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
