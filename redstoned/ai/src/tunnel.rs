//! Asks `egressd` for a tunnel to a model server, and runs TLS inside it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use url::Url;

use crate::{Code, Error};

const MAX_HEAD_BYTES: usize = 8192;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(crate) struct Tunnels {
    socket: PathBuf,
    tls: Result<TlsConnector, rustls::Error>,
}

impl Tunnels {
    pub fn new(socket: PathBuf, roots: RootCertStore) -> Self {
        // Its successor would bring a C build, for the sake of post-quantum key exchange.
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config =
            builder.map(|builder| builder.with_root_certificates(roots).with_no_client_auth());
        Self { socket, tls: config.map(|config| Arc::new(config).into()) }
    }

    /// `limit` bounds the tunnel and the handshake, each.
    pub async fn open(&self, url: &Url, limit: Duration) -> Result<Box<dyn Stream>, Error> {
        let host = url.host_str().unwrap_or_default();
        let authority = format!("{host}:{}", url.port_or_known_default().unwrap_or(443));
        // The listener outlives egressd, so silence is how a dead one looks.
        let asked = timeout(limit, self.connect(&authority)).await;
        let (stream, head) = asked.ok().and_then(Result::ok).ok_or_else(egressd_unavailable)?;
        check_answer(&head, &authority)?;
        if url.scheme() == "http" {
            return Ok(Box::new(stream));
        }
        let failed = |why: &dyn std::fmt::Display| {
            let message = format!(
                "no trusted TLS connection to {authority} ({why}); check ai.base_url, and this \
                 host's clock and certificate authorities"
            );
            Error::new(Code::TlsFailed, message)
        };
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
        let name = name.map_err(|error| failed(&error))?;
        let tls = self.tls.as_ref().map_err(|error| failed(error))?;
        match timeout(limit, tls.connect(name, stream)).await {
            Ok(Ok(stream)) => Ok(Box::new(stream)),
            Ok(Err(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(failed(&error))
            }
            _ => Err(unreachable(&authority, "the TLS handshake did not finish")),
        }
    }

    async fn connect(&self, authority: &str) -> std::io::Result<(UnixStream, Vec<u8>)> {
        let mut stream = UnixStream::connect(&self.socket).await?;
        let request = format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n");
        stream.write_all(request.as_bytes()).await?;
        // Byte by byte, so as to take nothing of what follows the head.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
            head.push(stream.read_u8().await?);
        }
        Ok((stream, head))
    }
}

fn check_answer(head: &[u8], authority: &str) -> Result<(), Error> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut answer = httparse::Response::new(&mut headers);
    if !answer.parse(head).is_ok_and(|parsed| parsed.is_complete()) {
        return Err(egressd_unavailable());
    }
    let reason = answer.headers.iter().find(|h| h.name.eq_ignore_ascii_case("redstone-reason"));
    let reason = reason.map_or("no reason given".into(), |h| String::from_utf8_lossy(h.value));
    match answer.code {
        Some(200) => Ok(()),
        Some(400 | 403) => {
            let message = format!("egressd refused a connection to {authority}: {reason}");
            Err(Error::new(Code::HostNotAllowed, message))
        }
        Some(502 | 504) => Err(unreachable(authority, &reason)),
        _ => Err(egressd_unavailable()),
    }
}

fn unreachable(authority: &str, why: &str) -> Error {
    let advice = "check ai.base_url, and that the server is up";
    Error::new(
        Code::Unreachable,
        format!("cannot reach the model server {authority} ({why}); {advice}"),
    )
}

fn egressd_unavailable() -> Error {
    let message = "egressd is unavailable, so no model can be reached; try again in a moment, or \
                   see `redstone status`";
    Error::new(Code::EgressUnavailable, message)
}
