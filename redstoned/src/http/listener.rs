//! Accepts connections, up to a bound, and drops those whose clients do not move.

mod http2;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use nix::sys::socket::{setsockopt, sockopt};
use redstone_common::config::RedstonedSettings;
use redstone_common::{Code, Error, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::connections::{Connection, Connections};
use super::reply;

/// The start of it, which begins no HTTP/1 request.
const HTTP2_PREFACE: &[u8] = b"PRI ";
const HEAD_BYTES: usize = 64 * 1024;
/// In each direction, for each connection.
const BUFFER_BYTES: usize = 2 * HEAD_BYTES;
/// How long answers may go on after a shutdown begins, and an unread body after its refusal.
const DRAIN: Duration = Duration::from_secs(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(250);

#[derive(Clone)]
struct Acceptor {
    router: Router,
    tls: Option<TlsAcceptor>,
    patience: Duration,
    shutdown: CancellationToken,
}

pub fn tls(settings: &RedstonedSettings) -> Result<Option<TlsAcceptor>> {
    let Some(pem) = &settings.tls else { return Ok(None) };
    let bad = |problem: &str| Error::new(Code::InvalidConfig, format!("api.{problem}"));
    let chain = CertificateDer::pem_slice_iter(pem.certificates.as_bytes());
    let chain = chain.collect::<Result<Vec<_>, _>>().ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| bad("cert_file holds no PEM certificate"))?;
    let key = PrivateKeyDer::from_pem_slice(pem.key.as_bytes());
    let key = key.map_err(|_| bad("key_file holds no unencrypted PEM key"))?;
    #[expect(deprecated, reason = "ring, the provider in use, lacks post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let mut config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| bad(&format!("key_file does not fit the certificate: {cause}")))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Some(Arc::new(config).into()))
}

pub async fn serve(
    listener: TcpListener,
    router: Router,
    settings: &RedstonedSettings,
    shutdown: &CancellationToken,
) -> Result<()> {
    let patience = Duration::from_secs(settings.api.stall_s.into());
    let server = Acceptor { router, tls: tls(settings)?, patience, shutdown: shutdown.clone() };
    let table = Connections::new(settings.api.max_connections as usize, settings.proxies()?);
    let connections = TaskTracker::new();
    let accept = async {
        loop {
            let Ok((stream, address)) = listener.accept().await else {
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            let Some(peer) = table.admit(address.ip().to_canonical()) else { continue };
            let server = server.clone();
            connections.spawn(async move {
                peer.evicted.run_until_cancelled(server.attend(stream, &peer)).await;
                peer.close();
            });
        }
    };
    shutdown.run_until_cancelled(accept).await;
    connections.close();
    timeout(DRAIN, connections.wait()).await.ok();
    Ok(())
}

impl Acceptor {
    async fn attend(&self, mut stream: TcpStream, peer: &Connection) {
        // The kernel then ends a connection whose client stops reading.
        let milliseconds = self.patience.as_millis() as u32;
        if setsockopt(&stream, sockopt::TcpUserTimeout, &milliseconds).is_err() {
            return;
        }
        // HTTP/2 writes small frames, which must not wait for each other's acknowledgement.
        stream.set_nodelay(true).ok();
        let lingers = match &self.tls {
            None => self.speak(&mut stream, peer).await,
            Some(tls) => match timeout(self.patience, tls.accept(&mut stream)).await {
                Ok(Ok(secured)) => self.speak(secured, peer).await,
                _ => false,
            },
        };
        // Closing on unread bytes would reset the connection, and lose the answer that refused them.
        if lingers {
            let mut nowhere = tokio::io::sink();
            let draining = timeout(DRAIN, tokio::io::copy(&mut stream, &mut nowhere));
            self.shutdown.run_until_cancelled(draining).await;
        }
    }

    /// True if the connection came to an orderly end. Its first bytes say which HTTP it speaks, since
    /// without TLS nothing else does.
    async fn speak(&self, stream: impl AsyncRead + AsyncWrite + Unpin, peer: &Connection) -> bool {
        let mut stream = BufReader::with_capacity(HTTP2_PREFACE.len(), stream);
        let first = timeout(self.patience, stream.fill_buf());
        let Some(Ok(Ok(first))) = self.shutdown.run_until_cancelled(first).await else {
            return false;
        };
        if first != HTTP2_PREFACE {
            return self.speak_http1(stream, peer).await;
        }
        let (head_bytes, buffer_bytes) = (HEAD_BYTES as u32, BUFFER_BYTES);
        let limits =
            http2::Limits { head_bytes, buffer_bytes, patience: self.patience, drain: DRAIN };
        let router = self.router.clone();
        let answer = move |request, place| answer(router.clone(), request, place);
        http2::speak(stream, peer, limits, self.shutdown.cancelled(), answer).await;
        false
    }

    async fn speak_http1(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: &Connection,
    ) -> bool {
        let (router, peer) = (self.router.clone(), peer.clone());
        let service = hyper::service::service_fn(move |request| {
            answer(router.clone(), request, Some(peer.clone())).map(Ok::<_, Infallible>)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.patience)
            .max_header_size(HEAD_BYTES)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        let mut connection = pin!(connection);
        if let Some(ended) = self.shutdown.run_until_cancelled(connection.as_mut()).await {
            return ended.is_ok();
        }
        connection.as_mut().graceful_shutdown();
        connection.await.is_ok()
    }
}

async fn answer(
    router: Router,
    mut request: hyper::Request<Incoming>,
    place: Option<Connection>,
) -> Response {
    let is_grpc = reply::is_grpc(request.headers());
    let Ok(response) = match place {
        Some(place) => {
            request.extensions_mut().insert(place);
            router.oneshot(request).await
        }
        None => {
            let message = "too many requests are under way; let some of them finish";
            Ok(reply::failure(Error::new(Code::RateLimited, message)))
        }
    };
    if is_grpc { reply::for_grpc(response) } else { response }
}
