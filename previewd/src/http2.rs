//! HTTP/2 towards browsers. Each stream has a place and a watchdog, as an HTTP/1.1 connection has, so
//! that a stalled or revoked one ends alone.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use http::header::{COOKIE, HOST};
use http::{HeaderValue, Request, Uri};
use hyper::body::Incoming;
use hyper::rt::Executor;
use hyper::server::conn::http2;
use hyper_util::rt::TokioIo;
use redstone_common::lock;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::gateway::{Gateway, Peer};
use crate::limits::{BUFFER_BYTES, HEAD_BYTES};
use crate::watchdog::Watchdog;

const MOST_STREAMS: u32 = 100;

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
            Ok::<_, Infallible>(gateway.answer(as_http1(request), peer, &watchdog).await)
        }
    });
    let connection = http2::Builder::new(streams)
        .max_concurrent_streams(MOST_STREAMS)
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
