//! Serves gRPC on a Unix socket, to the peers that the kernel vouches for.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UnixListener;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnixListenerStream;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::UdsConnectInfo;
use tower::ServiceExt;

use crate::metrics::Metric;
use crate::{Code, Error, Result, request_id};

/// How long calls in flight may go on after a shutdown begins. Some streams never end by themselves.
const DRAIN: Duration = Duration::from_secs(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// The uid at the other end of the socket: `peer_uid(request.extensions())`.
pub fn peer_uid(extensions: &http::Extensions) -> Option<u32> {
    Some(extensions.get::<UdsConnectInfo>()?.peer_cred?.uid())
}

/// Serves `routes` until `shutdown`. `allows` judges each call by its peer's uid and its path.
pub async fn serve(
    listener: UnixListener,
    routes: Routes,
    allows: impl Fn(u32, &str) -> bool + Send + Sync + 'static,
    shutdown: CancellationToken,
) -> Result<()> {
    let (routes, allows) = (routes.prepare(), Arc::new(allows));
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let uid = peer_uid(request.extensions());
        let allowed = uid.is_some_and(|uid| allows(uid, request.uri().path()));
        let id = request_id::from_headers(request.headers());
        let routes = routes.clone();
        request_id::scope(id.clone(), async move {
            let mut response =
                if allowed { answer(routes, request).await } else { refuse(uid, &request) };
            if let Ok(id) = id.as_str().parse() {
                response.headers_mut().insert(request_id::HEADER, id);
            }
            Ok::<_, Infallible>(response)
        })
    });
    // Without the pause, running out of descriptors would make this a busy loop.
    let connections = UnixListenerStream::new(listener).then(|accepted| async {
        if accepted.is_err() {
            tokio::time::sleep(ACCEPT_RETRY).await;
        }
        accepted
    });
    let server =
        Server::builder().serve_with_incoming_shutdown(service, connections, shutdown.cancelled());
    let drained = async {
        shutdown.cancelled().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = server => served.map_err(|cause| Error::internal("serve gRPC", cause)),
        () = drained => Ok(()),
    }
}

async fn answer(routes: Routes, request: http::Request<Body>) -> http::Response<Body> {
    let path = request.uri().path();
    if !path.starts_with("/redstone.internal.health.") {
        Metric::Calls.count("served");
        tracing::debug!(path, "called");
    }
    routes.oneshot(request).await.unwrap_or_else(|never| match never {})
}

fn refuse(uid: Option<u32>, request: &http::Request<Body>) -> http::Response<Body> {
    let path = request.uri().path();
    Metric::Calls.count("refused");
    tracing::warn!(uid, path, "refused a call");
    let error = Error::new(Code::PermissionDenied, format!("this user may not call {path}"));
    tonic::Status::from(error).into_http()
}
