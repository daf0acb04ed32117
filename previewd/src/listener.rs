//! Accepts browsers' connections, up to a bound for all and for each, and speaks TLS and HTTP on them.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use redstone_common::metrics::Metric;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::gateway::{Gateway, Peer, Transport};
use crate::limits::{BUFFER_BYTES, HEAD_BYTES};
use crate::watchdog::Watchdog;
use crate::workers::Workers;
use crate::{http2, tls};

/// How long responses in flight may go on after a shutdown begins.
const DRAIN: Duration = Duration::from_secs(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(250);
/// The first byte of a TLS handshake, which begins no HTTP request.
const HANDSHAKE: u8 = 0x16;

/// `transport` is that of a connection which does not begin with TLS.
pub async fn serve(
    gateway: &Arc<Gateway>,
    listener: TcpListener,
    transport: Transport,
    workers: &Workers,
    shutdown: &CancellationToken,
) {
    let connections = TaskTracker::new();
    let accept = async {
        while let Some(slot) = gateway.clients.slot().await {
            let accepted = listener.accept().await;
            match accepted.and_then(|(stream, from)| Ok((stream.into_std()?, from.ip()))) {
                Ok((stream, address)) => {
                    let place = gateway.clients.admit_connection(address, slot);
                    if place.is_none() {
                        continue;
                    }
                    let watchdog = Arc::new(Watchdog::new(&gateway.limits, place));
                    let peer = Peer { address, transport };
                    // A child, so that connections do not contend for one token's lock.
                    let shutdown = shutdown.child_token();
                    let attending = attend(gateway.clone(), stream, peer, watchdog, shutdown);
                    workers.spawn(connections.track_future(attending));
                }
                Err(cause) => {
                    tracing::warn!(%cause, "cannot accept a connection");
                    sleep(ACCEPT_RETRY).await;
                }
            }
        }
    };
    shutdown.run_until_cancelled(accept).await;
    connections.close();
    let _ = timeout(DRAIN, connections.wait()).await;
}

async fn attend(
    gateway: Arc<Gateway>,
    stream: std::net::TcpStream,
    peer: Peer,
    watchdog: Arc<Watchdog>,
    shutdown: CancellationToken,
) {
    // Here, so that it is this worker that hears of the socket.
    let Ok(stream) = TcpStream::from_std(stream) else { return };
    let _open = Metric::Connections.hold();
    let _ = stream.set_nodelay(true);
    let served = async {
        let mut first = [0];
        let peeked = shutdown.run_until_cancelled(stream.peek(&mut first)).await;
        match (peeked, first) {
            (Some(Ok(1)), [HANDSHAKE]) => {
                Box::pin(speak_tls(&gateway, stream, peer, &watchdog, &shutdown)).await;
            }
            (Some(Ok(1)), _) => speak_http1(&gateway, stream, peer, &watchdog, &shutdown).await,
            _ => {}
        }
    };
    tokio::select! {
        () = served => {}
        () = watchdog.expired() => {}
        () = watchdog.revoked() => {}
    }
}

async fn speak_tls(
    gateway: &Arc<Gateway>,
    stream: TcpStream,
    peer: Peer,
    watchdog: &Arc<Watchdog>,
    shutdown: &CancellationToken,
) {
    gateway.domains.wait_briefly().await;
    let Ok(stream) = gateway.tls.acceptor.accept(stream).await else { return };
    let peer = Peer { transport: Transport::Tls, ..peer };
    match stream.get_ref().1.alpn_protocol() {
        // The handshake was the whole challenge.
        Some(tls::ACME) => {}
        Some(tls::HTTP2) => http2::speak(gateway, stream, peer, watchdog, shutdown).await,
        _ => speak_http1(gateway, stream, peer, watchdog, shutdown).await,
    }
}

async fn speak_http1(
    gateway: &Gateway,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    peer: Peer,
    watchdog: &Arc<Watchdog>,
    shutdown: &CancellationToken,
) {
    let service = hyper::service::service_fn(|request| async move {
        Ok::<_, Infallible>(gateway.answer(request, peer, watchdog).await)
    });
    let connection = http1::Builder::new()
        .header_read_timeout(None)
        .max_buf_size(BUFFER_BYTES)
        .max_header_size(HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection.with_upgrades());
    if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
