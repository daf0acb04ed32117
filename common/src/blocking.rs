//! The two ways in which async code may block: on another thread, or briefly on a mutex.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Something that bounds work while it lives, such as a slot in a queue.
pub type Held = Arc<dyn Send + Sync>;

tokio::task_local! {
    static HELD: Option<Held>;
}

/// Keeps `held` until `work` and every [`blocking`] call that it began have ended, so that dropping
/// the future does not free a slot while a thread is still at work.
pub fn holding<F: Future>(held: Option<Held>, work: F) -> impl Future<Output = F::Output> {
    HELD.scope(held, work)
}

/// What the present task is [`holding`].
pub fn held() -> Option<Held> {
    HELD.try_with(Clone::clone).ok().flatten()
}

/// Once begun, `work` finishes even if the future is dropped, so a caller who hangs up cannot cut
/// a change in half.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (span, held) = (tracing::Span::current(), held());
    let done = tokio::task::spawn_blocking(move || {
        let _held = held;
        span.in_scope(work)
    });
    done.await.map_err(|cause| Error::internal("finish the request", cause))?
}

/// A release build aborts on a panic, so only a failing test can poison a mutex.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_thread_holds_its_slot_after_its_caller_has_gone() {
        let (slot, (begin, begun)) = (Arc::new(()), tokio::sync::oneshot::channel());
        let (finish, finished) = std::sync::mpsc::channel::<()>();
        let work = blocking(move || Ok((begin.send(()), finished.recv())));
        tokio::select! {
            _ = holding(Some(slot.clone()), work) => unreachable!(),
            _ = begun => {}
        }
        assert_eq!(Arc::strong_count(&slot), 2);
        drop(finish);
    }
}
