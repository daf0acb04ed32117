//! A body in either direction: streamed with backpressure, counted, and stripped of trailers.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

/// Hears how a body is getting on.
pub trait Observer: Unpin {
    fn moved(&self, bytes: usize);
    fn waiting(&self) {}
    fn overflowed(&self) {}
    fn broke(&self) {}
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
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) else {
            self.observer.waiting();
            return Poll::Pending;
        };
        let frame =
            frame.transpose().inspect_err(|_| self.observer.broke()).map_err(io::Error::other)?;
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
