//! Accepts browsers' connections, up to a bound, and speaks HTTP/1.1 on each.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use redstone_common::metrics::Metric;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::gateway::Gateway;
use crate::limits::{BUFFER_BYTES, HEAD_BYTES};
use crate::watchdog::Watchdog;
use crate::workers::Workers;

/// How long responses in flight may go on after a shutdown begins.
const DRAIN: Duration = Duration::from_secs(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(250);

pub async fn serve(
    gateway: &Arc<Gateway>,
    listener: TcpListener,
    workers: &Workers,
    shutdown: &CancellationToken,
) {
    let slots = Arc::new(Semaphore::new(gateway.limits.connections));
    let connections = TaskTracker::new();
    let accept = async {
        while let Ok(slot) = slots.clone().acquire_owned().await {
            match listener.accept().await.and_then(|(stream, _)| stream.into_std()) {
                Ok(stream) => {
                    let watchdog = Arc::new(Watchdog::new(&gateway.limits, slot));
                    // A child, so that connections do not contend for one token's lock.
                    let attending =
                        attend(gateway.clone(), stream, watchdog, shutdown.child_token());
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
    watchdog: Arc<Watchdog>,
    shutdown: CancellationToken,
) {
    // Here, so that it is this worker that hears of the socket.
    let Ok(stream) = TcpStream::from_std(stream) else { return };
    let _open = Metric::Connections.hold();
    let _ = stream.set_nodelay(true);
    let served = async {
        let Some(tls) = &gateway.tls else {
            return speak_http(&gateway, stream, &watchdog, &shutdown).await;
        };
        if let Ok(stream) = Box::pin(tls.accept(stream)).await {
            Box::pin(speak_http(&gateway, stream, &watchdog, &shutdown)).await;
        }
    };
    tokio::select! {
        () = served => {}
        () = watchdog.expired() => {}
        () = watchdog.revoked() => {}
    }
}

async fn speak_http(
    gateway: &Gateway,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    watchdog: &Arc<Watchdog>,
    shutdown: &CancellationToken,
) {
    let service = hyper::service::service_fn(|request| async move {
        Ok::<_, Infallible>(gateway.answer(request, watchdog).await)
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
