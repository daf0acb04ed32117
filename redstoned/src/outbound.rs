//! One HTTP request to an outside server, through a tunnel on one of egressd's standing sockets.

use std::sync::Arc;

use hyper::body::{Body, Incoming};
use hyper::header::HOST;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use redstone_common::{Error, Result, tunnel};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Outbound {
    socket: &'static str,
    tls: TlsConnector,
}

impl Outbound {
    pub fn new(socket: &'static str, ca_pem: &str) -> Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add_parsable_certificates(CertificateDer::pem_slice_iter(ca_pem.as_bytes()).flatten());
        #[expect(deprecated, reason = "ring, the provider in use, lacks post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::internal("set up TLS", cause))?;
        let config = config.with_root_certificates(roots).with_no_client_auth();
        Ok(Self { socket, tls: Arc::new(config).into() })
    }

    /// Follows no redirect. The caller judges the URL's scheme, and bounds the time and the answer.
    pub async fn send<B>(&self, mut request: Request<B>) -> Result<Response<Incoming>, Failure>
    where
        B: Body<Data: Send, Error: Into<Failure>> + Send + 'static,
    {
        let url = std::mem::take(request.uri_mut());
        let authority = url.authority().ok_or("the URL has no host")?;
        *request.uri_mut() = url.path_and_query().cloned().map(Into::into).unwrap_or_default();
        request.headers_mut().insert(HOST, authority.as_str().parse()?);

        let is_plain = url.scheme_str() == Some("http");
        let port = authority.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
        let stream = tunnel::open(self.socket, &format!("{}:{port}", authority.host())).await?;
        if is_plain {
            return exchange(stream, request).await;
        }
        let name = ServerName::try_from(authority.host().trim_matches(['[', ']']).to_owned())?;
        exchange(self.tls.connect(name, stream).await?, request).await
    }
}

async fn exchange<B>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<B>,
) -> Result<Response<Incoming>, Failure>
where
    B: Body<Data: Send, Error: Into<Failure>> + Send + 'static,
{
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?)
}
