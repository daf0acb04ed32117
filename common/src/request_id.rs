//! The id of the request that a task works for. It is in every log line and every outgoing call.

use tracing::Instrument;

use crate::ids::RequestId;
use crate::{Error, Result};

/// The header, in requests and responses.
pub const HEADER: &str = "x-request-id";

tokio::task_local! {
    static CURRENT: RequestId;
}

pub fn current() -> Option<RequestId> {
    CURRENT.try_with(Clone::clone).ok()
}

/// The id in `headers` if it is well-formed, and otherwise a new one.
pub fn from_headers(headers: &http::HeaderMap) -> RequestId {
    let sent = headers.get(HEADER).and_then(|id| id.to_str().ok()?.parse().ok());
    sent.unwrap_or_else(RequestId::random)
}

/// Runs `work` as part of the request `id`.
pub fn scope<F: Future>(id: RequestId, work: F) -> impl Future<Output = F::Output> {
    // At the highest level, so that the id is on a warning whatever `log.level` says.
    let span = tracing::error_span!(parent: None, "request", %id);
    CURRENT.scope(id, work.instrument(span))
}

/// Keeps the current request's id for work that runs elsewhere: `tokio::spawn(carry(work))`.
pub fn carry<F: Future>(work: F) -> impl Future<Output = F::Output> + use<F> {
    scope(current().unwrap_or_else(RequestId::random), work)
}

/// Runs `work` in a task of its own, so that a caller who hangs up cannot leave it half done.
pub async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(carry(work)).await.map_err(|cause| Error::internal("finish the request", cause))?
}
