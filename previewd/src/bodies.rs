//! Bodies in both directions: streamed with backpressure, counted, and stripped of trailers.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};
use http_body_util::{Either, Empty, Full};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use redstone_common::lock;
use tokio::time::Instant;

use crate::door::Lease;
use crate::limits::Limits;
use crate::preview::Visit;
use crate::reporter::Reporting;
use crate::watchdog::Watchdog;

/// An upload that is at least this fast never uses up its request's time.
const SLOWEST_BYTES_PER_S: u32 = 4096;

pub type Outgoing = Either<Full<Bytes>, Reporting<Capped<Download>>>;
pub type ToApp = Either<Empty<Bytes>, Capped<Arc<Upload>>>;

pub fn empty(status: StatusCode) -> Response<Outgoing> {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = status;
    response
}

/// Hears how a body is getting on.
pub trait Observer: Unpin {
    fn moved(&self, bytes: usize);
    fn overflowed(&self) {}
    fn finished(&mut self) {}
}

/// A body that fails once it is too long, so that its reader cannot take a part for the whole.
pub struct Capped<O> {
    body: Incoming,
    left: u64,
    observer: O,
}

impl<O: Observer> Capped<O> {
    /// Gives nothing if the body declares more than `limit`.
    pub fn new(body: Incoming, limit: u64, mut observer: O) -> Option<Self> {
        if body.is_end_stream() {
            observer.finished();
        }
        (body.size_hint().lower() <= limit).then_some(Self { body, left: limit, observer })
    }
}

impl<O: Observer> Body for Capped<O> {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx))
            .transpose()
            .map_err(io::Error::other)?;
        // Trailers come last, and would be headers that no policy has seen.
        let Some(data) = frame.and_then(|frame| frame.into_data().ok()) else {
            self.observer.finished();
            return Poll::Ready(None);
        };
        let Some(left) = self.left.checked_sub(data.len() as u64) else {
            self.observer.overflowed();
            return Poll::Ready(Some(Err(ErrorKind::FileTooLarge.into())));
        };
        self.left = left;
        self.observer.moved(data.len());
        if self.body.is_end_stream() {
            self.observer.finished();
        }
        Poll::Ready(Some(Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// The time that a request has left, which its body earns back by arriving.
pub struct Upload {
    deadline: Mutex<Instant>,
    first_byte: Duration,
    overflowed: AtomicBool,
}

impl Upload {
    pub fn begin(Limits { first_byte, .. }: &Limits) -> Arc<Self> {
        let deadline = Mutex::new(Instant::now() + *first_byte);
        Arc::new(Self { deadline, first_byte: *first_byte, overflowed: false.into() })
    }

    pub fn has_overflowed(&self) -> bool {
        self.overflowed.load(Relaxed)
    }

    pub async fn overdue(&self) {
        loop {
            let deadline = *lock(&self.deadline);
            if deadline <= Instant::now() {
                return;
            }
            tokio::time::sleep_until(deadline).await;
        }
    }
}

impl Observer for Arc<Upload> {
    fn moved(&self, bytes: usize) {
        let earned = Duration::from_secs(bytes as u64) / SLOWEST_BYTES_PER_S;
        let mut deadline = lock(&self.deadline);
        *deadline = (*deadline + earned).min(Instant::now() + self.first_byte);
    }

    fn overflowed(&self) {
        self.overflowed.store(true, Relaxed);
    }
}

/// All that a request holds until the last byte of its response has gone.
pub struct Download {
    pub lease: Lease,
    pub watchdog: Arc<Watchdog>,
    pub _visit: Visit,
}

impl Observer for Download {
    fn moved(&self, _: usize) {
        self.watchdog.expect_progress();
    }

    fn finished(&mut self) {
        self.lease.release();
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.watchdog.expect_request();
    }
}
