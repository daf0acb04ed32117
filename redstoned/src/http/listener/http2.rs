//! HTTP/2. Each stream has a place and a deadline, as an HTTP/1.1 connection has, so that many
//! streams buy nothing and a stalled one ends alone (U7).

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::HOST;
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use hyper::rt::Executor;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::http::connections::Connection;

const MOST_STREAMS: u32 = 100;
/// What a stream may send before it is read. The connection's window has room for all of them, or
/// uploads that wait their turn would hold up those that have it.
const STREAM_WINDOW: u32 = 256 * 1024;
/// A client must take this much of an answer within its patience.
const PIECE_BYTES: usize = 64 * 1024;
/// The kernel notices a ping that does not arrive. A client that is only slow to answer may stay.
const PING_PATIENCE: Duration = Duration::from_secs(60 * 60);

type Count = watch::Sender<usize>;

tokio::task_local! {
    /// hyper tells the task that it spawns for a stream nothing of that stream's request. There is
    /// none for a stream that got no place.
    static STREAM: Option<Stream>;
}

#[derive(Clone)]
pub struct Limits {
    pub head_bytes: u32,
    pub buffer_bytes: usize,
    pub patience: Duration,
    /// How long an end may take.
    pub drain: Duration,
}

#[derive(Clone)]
struct Stream {
    place: Connection,
    /// The pieces of its answer that hyper has taken, and the client has not.
    unsent: Count,
}

#[derive(Clone)]
struct Streams {
    connection: Connection,
    open: Count,
    limits: Limits,
}

/// Serves until the client leaves, has been idle too long, or has finished after `shutdown`.
/// `answer` is given the stream's place, if there was one.
pub async fn speak<Answering: Future<Output = Response> + Send + 'static>(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    connection: &Connection,
    limits: Limits,
    shutdown: impl Future<Output = ()>,
    answer: impl Fn(Request<Incoming>, Option<Connection>) -> Answering + Clone + Send + 'static,
) {
    let service = hyper::service::service_fn(move |request| {
        let answer = answer.clone();
        async move {
            let stream = STREAM.with(Clone::clone);
            let (place, unsent) = stream.map(|stream| (stream.place, stream.unsent)).unzip();
            let answering = answer(with_host(request), place);
            let (rest, unsent) = (Bytes::new(), unsent.unwrap_or_else(|| Count::new(0)));
            Ok::<_, Infallible>(answering.await.map(|body| Counted { body, rest, unsent }))
        }
    });
    let (open, Limits { head_bytes, buffer_bytes, patience, drain }) =
        (Count::new(0), limits.clone());
    let streams = Streams { connection: connection.clone(), open: open.clone(), limits };
    let serving = http2::Builder::new(streams)
        .timer(TokioTimer::new())
        .keep_alive_interval(patience)
        .keep_alive_timeout(PING_PATIENCE)
        .max_concurrent_streams(MOST_STREAMS)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(MOST_STREAMS * STREAM_WINDOW)
        .max_header_list_size(head_bytes)
        .max_send_buf_size(buffer_bytes)
        .serve_connection(TokioIo::new(socket), service);
    let mut serving = pin!(serving);
    tokio::select! {
        _ = serving.as_mut() => return,
        () = stays(&open, |open| open == 0, patience) => {}
        () = shutdown => {}
    }
    // A request that was already on its way is still served.
    serving.as_mut().graceful_shutdown();
    tokio::select! {
        _ = serving => {}
        () = stays(&open, |open| open == 0, drain) => {}
    }
}

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for Streams {
    fn execute(&self, work: F) {
        let Some(place) = self.connection.admit_stream() else {
            tokio::spawn(STREAM.scope(None, work));
            return;
        };
        let (Self { connection, open, limits }, unsent) = (self.clone(), Count::new(0));
        let stream = Stream { place: place.clone(), unsent: unsent.clone() };
        open.send_modify(|open| *open += 1);
        tokio::spawn(async move {
            // hyper's part ends once the last bytes are queued, even if the client never takes them.
            let sent = || stays(&unsent, |unsent| unsent == 0, Duration::ZERO);
            let served = async {
                STREAM.scope(Some(stream), work).await;
                sent().await;
            };
            tokio::select! {
                () = served => {}
                () = stays(&unsent, |unsent| unsent > 0, limits.patience) => {}
                () = place.evicted.cancelled() => {}
            }
            open.send_modify(|open| *open -= 1);
            // Only the connection's end frees bytes that were queued for good, and a proxy's carries
            // other people's streams. So they stay until it is idle, or their place is wanted.
            place.evicted.run_until_cancelled(sent()).await;
            if timeout(limits.drain, sent()).await.is_err() {
                connection.evicted.cancel();
            }
            place.close();
        });
    }
}

/// Completes once `count` has had one such value for `time`.
async fn stays(count: &Count, is_such: fn(usize) -> bool, time: Duration) {
    let mut count = count.subscribe();
    loop {
        count.wait_for(|count| is_such(*count)).await.ok();
        if time.is_zero() || timeout(time, count.changed()).await.is_err() {
            return;
        }
    }
}

/// HTTP/2 names the host in the target, and the checks look for it in `Host`.
fn with_host<B>(mut request: Request<B>) -> Request<B> {
    let host = request.uri().authority().map(|host| HeaderValue::from_str(host.as_str()));
    if let Some(Ok(host)) = host {
        request.headers_mut().insert(HOST, host);
    }
    request
}

/// An answer, in pieces that are counted until they have been written.
struct Counted {
    body: Body,
    rest: Bytes,
    unsent: Count,
}

struct Piece(Bytes, Count);

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.1.send_modify(|unsent| *unsent -= 1);
    }
}

impl HttpBody for Counted {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        if self.rest.is_empty() {
            let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)?);
            match frame.map(Frame::into_data) {
                Some(Ok(data)) => self.rest = data,
                Some(Err(trailers)) => return Poll::Ready(Some(Ok(trailers))),
                None => return Poll::Ready(None),
            }
        }
        let length = self.rest.len().min(PIECE_BYTES);
        self.unsent.send_modify(|unsent| *unsent += 1);
        let piece = Piece(self.rest.split_to(length), self.unsent.clone());
        Poll::Ready(Some(Ok(Frame::data(Bytes::from_owner(piece)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.body.size_hint().exact();
        exact.map(|bytes| SizeHint::with_exact(bytes + self.rest.len() as u64)).unwrap_or_default()
    }
}
