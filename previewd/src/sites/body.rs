//! A static file on its way to the browser, a piece at a time.

use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};

use super::pack::{Content, Pack};
use crate::limits::BUFFER_BYTES;
use crate::watchdog::Watchdog;

/// A piece that is in memory anyway costs nothing while it waits.
const CACHED_PIECE_BYTES: u64 = 512 << 10;

pub struct FileBody {
    pack: Arc<Pack>,
    offset: u64,
    cached: Option<Bytes>,
    /// Of the file.
    left: Range<u64>,
    watchdog: Arc<Watchdog>,
}

impl FileBody {
    pub fn new(
        pack: &Arc<Pack>,
        content: &Content,
        part: Range<u64>,
        watchdog: &Arc<Watchdog>,
    ) -> Self {
        let (cached, watchdog) = (pack.cached(content).cloned(), watchdog.clone());
        Self { pack: pack.clone(), offset: content.offset, cached, left: part, watchdog }
    }
}

impl Body for FileBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.left.is_empty() {
            return Poll::Ready(None);
        }
        let most = if self.cached.is_some() { CACHED_PIECE_BYTES } else { BUFFER_BYTES as u64 };
        let (start, end) = (self.left.start, self.left.end.min(self.left.start + most));
        let piece = match &self.cached {
            Some(bytes) => Ok(bytes.slice(start as usize..end as usize)),
            None => self.pack.read(self.offset + start..self.offset + end),
        };
        self.left.start = end;
        self.watchdog.expect_progress();
        Poll::Ready(Some(piece.map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        self.left.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left.end - self.left.start)
    }
}

impl Drop for FileBody {
    fn drop(&mut self) {
        self.watchdog.expect_request();
    }
}
