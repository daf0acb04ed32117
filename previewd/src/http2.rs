//! HTTP/2 towards browsers. Each stream has a place and a watchdog, as an HTTP/1.1 connection has, so
//! that a stalled or revoked one ends alone.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{COOKIE, HOST};
use http::{HeaderValue, Request, Uri};
use http_body_util::{Either, Full};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::rt::Executor;
use hyper::server::conn::http2;
use hyper_util::rt::TokioIo;
use redstone_common::lock;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::download::Outgoing;
use crate::gateway::{Gateway, Peer};
use crate::limits::{BUFFER_BYTES, HEAD_BYTES};
use crate::watchdog::Watchdog;

const MOST_STREAMS: u32 = 100;
/// Of requests' bodies, what one stream and one connection may send before the app has read it.
const STREAM_WINDOW: u32 = BUFFER_BYTES as u32;
const CONNECTION_WINDOW: u32 = 2 * STREAM_WINDOW;

tokio::task_local! {
    /// hyper tells the task that it spawns for a stream nothing of that stream's request.
    static WATCHDOG: Arc<Watchdog>;
}

#[derive(Clone)]
struct Streams {
    gateway: Arc<Gateway>,
    peer: Peer,
    /// It runs only while no stream is open.
    connection: Arc<Watchdog>,
    open: Arc<Mutex<usize>>,
}

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for Streams {
    fn execute(&self, stream: F) {
        let Self { gateway, peer, connection, open } = self.clone();
        let place = gateway.clients.admit_stream(peer.address);
        let watchdog = Arc::new(Watchdog::new(&gateway.limits, place));
        *lock(&open) += 1;
        connection.pause();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = WATCHDOG.scope(watchdog.clone(), stream) => {}
                () = watchdog.expired() => {}
                () = watchdog.revoked() => {}
            }
            let mut open = lock(&open);
            *open -= 1;
            if *open == 0 {
                connection.expect_request();
            }
        });
    }
}

/// hyper ends a stream's task once the last bytes are queued, even if the client never takes them. So
/// the bytes themselves hold the stream's place.
struct Placed<T> {
    content: T,
    watchdog: Arc<Watchdog>,
}

impl AsRef<[u8]> for Placed<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}

impl Body for Placed<Outgoing> {
    type Data = Bytes;
    type Error = <Outgoing as Body>::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let polled = Pin::new(&mut self.content).poll_frame(cx);
        let place =
            |content: Bytes| Bytes::from_owner(Placed { content, watchdog: self.watchdog.clone() });
        polled.map_ok(|frame| frame.map_data(place))
    }

    fn is_end_stream(&self) -> bool {
        self.content.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.content.size_hint()
    }
}

pub async fn speak(
    gateway: &Arc<Gateway>,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    peer: Peer,
    watchdog: &Arc<Watchdog>,
    shutdown: &CancellationToken,
) {
    let (gateway, connection) = (gateway.clone(), watchdog.clone());
    let streams = Streams { gateway: gateway.clone(), peer, connection, open: Arc::default() };
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        let gateway = gateway.clone();
        async move {
            let watchdog = WATCHDOG.with(Arc::clone);
            let mut response = gateway.answer(as_http1(request), peer, &watchdog).await;
            // A page would wait for the client too, and nothing would count it.
            if watchdog.place().is_none() {
                *response.body_mut() = Either::Left(Full::default());
            }
            Ok::<_, Infallible>(response.map(|content| Placed { content, watchdog }))
        }
    });
    let connection = http2::Builder::new(streams)
        .max_concurrent_streams(MOST_STREAMS)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_header_list_size(HEAD_BYTES as u32)
        .max_send_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

/// With a `Host`, a path for its target and one `Cookie`, as every policy and the app expect.
fn as_http1<B>(mut request: Request<B>) -> Request<B> {
    let target = std::mem::take(request.uri_mut()).into_parts();
    *request.uri_mut() = target.path_and_query.map(Uri::from).unwrap_or_default();
    let headers = request.headers_mut();
    if let Some(Ok(host)) = target.authority.map(|host| HeaderValue::from_str(host.as_str())) {
        headers.insert(HOST, host);
    }
    let crumbs: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if crumbs.len() > 1
        && let Ok(cookies) = HeaderValue::from_bytes(&crumbs.join(&b"; "[..]))
    {
        headers.insert(COOKIE, cookies);
    }
    request
}
