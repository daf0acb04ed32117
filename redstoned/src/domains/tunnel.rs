//! HTTPS to the certificate authority, through the tunnel that egressd allows to that one host.

use std::pin::Pin;
use std::sync::Arc;

use http_body_util::Limited;
use hyper::Request;
use hyper::body::Bytes;
use hyper::header::HOST;
use hyper_util::rt::TokioIo;
use instant_acme::{BodyWrapper, BytesResponse, HttpClient};
use redstone_common::{Error, Result, home};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio_rustls::TlsConnector;

const MOST_HEAD_BYTES: u64 = 8192;
const MOST_BODY_BYTES: usize = 256 << 10;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Tunnel(TlsConnector);

impl Tunnel {
    pub fn trusting(ca_pem: &str) -> Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add_parsable_certificates(CertificateDer::pem_slice_iter(ca_pem.as_bytes()).flatten());
        #[expect(deprecated, reason = "ring, the provider in use, lacks post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::internal("set up TLS", cause))?;
        Ok(Self(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into()))
    }

    async fn send(
        self,
        mut request: Request<BodyWrapper<Bytes>>,
    ) -> Result<BytesResponse, Failure> {
        let url = std::mem::take(request.uri_mut());
        let authority = url.authority().filter(|_| url.scheme_str() == Some("https"));
        let authority = authority.ok_or("the authority named a URL that is not https")?;
        *request.uri_mut() = url.path_and_query().cloned().map(Into::into).unwrap_or_default();
        request.headers_mut().insert(HOST, authority.as_str().parse()?);

        let (host, port) = (authority.host(), authority.port_u16().unwrap_or(443));
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())?;
        let stream = self.0.connect(name, open(&format!("{host}:{port}")).await?).await?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let response = sender.send_request(request).await?;
        Ok(response.map(|body| Limited::new(body, MOST_BODY_BYTES)).into())
    }
}

async fn open(authority: &str) -> Result<UnixStream, Failure> {
    let mut stream = UnixStream::connect(home::ACME_SOCKET).await?;
    let request = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n");
    stream.write_all(request.as_bytes()).await?;
    // Buffering loses nothing, since a TLS server does not speak first.
    let mut lines = BufReader::new((&mut stream).take(MOST_HEAD_BYTES)).lines();
    let status = lines.next_line().await?.unwrap_or_default();
    let mut reason = String::from("egressd is unavailable");
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        if let Some((name, value)) = line.split_once(": ")
            && name.eq_ignore_ascii_case("redstone-reason")
        {
            reason = value.into();
        }
    }
    if status.starts_with("HTTP/1.1 200 ") { Ok(stream) } else { Err(reason.into()) }
}

impl HttpClient for Tunnel {
    fn request(
        &self,
        request: Request<BodyWrapper<Bytes>>,
    ) -> Pin<Box<dyn Future<Output = Result<BytesResponse, instant_acme::Error>> + Send>> {
        let sent = self.clone().send(request);
        Box::pin(async { sent.await.map_err(instant_acme::Error::Other) })
    }
}
