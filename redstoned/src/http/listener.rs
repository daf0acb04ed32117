//! Accepts connections, up to a bound, and drops those whose clients do not move.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use nix::sys::socket::{setsockopt, sockopt};
use redstone_common::config::RedstonedSettings;
use redstone_common::{Code, Error, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::connections::{Connection, Connections};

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
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| bad(&format!("key_file does not fit the certificate: {cause}")))?;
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
    let table = Connections::new(settings.api.max_connections as usize);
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

    /// True if the connection came to an orderly end.
    async fn speak(&self, stream: impl AsyncRead + AsyncWrite + Unpin, peer: &Connection) -> bool {
        let (router, peer) = (self.router.clone(), peer.clone());
        let service = hyper::service::service_fn(
            move |mut request: hyper::Request<hyper::body::Incoming>| {
                request.extensions_mut().insert(peer.clone());
                router.clone().oneshot(request)
            },
        );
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
