//! Carries gRPC to a Redstone elsewhere, and says why if it cannot. It follows no redirect.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use redstone_client::api::Clients;
use redstone_common::{Code, Error, Result};
use rustls::AlertDescription::NoApplicationProtocol;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tonic::body::Body;
use tonic::transport::Endpoint;
use tower::ServiceExt;

use super::address::Address;
use super::logins::Login;
use super::tls;

const CONNECT_PATIENCE: Duration = Duration::from_secs(15);
const PING_EVERY: Duration = Duration::from_secs(15);
/// On a slow line, a ping waits behind an upload.
const PING_PATIENCE: Duration = Duration::from_secs(45);
const PROXY_ADVICE: &str = "a proxy in front of Redstone must pass gRPC on, over HTTP/2";

trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// Refuses to send a token in the clear, unless the user has agreed.
pub fn check_privacy(url: &Address, allow_http: bool) -> Result<()> {
    if url.is_in_the_clear() && !allow_http {
        return Err(Error::invalid(format!(
            "{url} is plain HTTP to another host, so anyone on the way could read the token; use \
             https, or accept that with `redstone login --allow-http` or REDSTONE_ALLOW_HTTP=1"
        )));
    }
    Ok(())
}

/// It connects on first use, and again after an idle connection was closed.
pub fn clients(login: &Login) -> Result<Clients> {
    check_privacy(&login.url, login.allow_http)?;
    let (url, token) = (login.url.clone(), login.token.header()?);
    let tls = url.is_tls.then(|| tls::connector(login.authorities.as_deref())).transpose()?;
    let origin =
        url.to_string().parse().map_err(|_| Error::invalid("the URL's host is no name"))?;
    let dialled = url.clone();
    let connector = tower::service_fn(move |_| dial(dialled.clone(), tls.clone()));
    let channel = Endpoint::from_static("http://localhost")
        .origin(origin)
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_PATIENCE)
        .connect_with_connector_lazy(connector);
    Ok(Clients::over(move |mut request: Request<Body>| {
        request.headers_mut().insert(AUTHORIZATION, token.clone());
        let (url, sending) = (url.clone(), channel.clone().oneshot(request));
        async move {
            let response = sending.await.map_err(|cause| broken(&url, &cause))?;
            Ok(only_grpc(&url, response)?)
        }
    }))
}

async fn dial(url: Address, tls: Option<TlsConnector>) -> Result<TokioIo<Box<dyn Connection>>> {
    let dialling = async {
        let stream = match url.loopback() {
            Some(own) => {
                let own = Vec::from_iter(own.into_iter().map(|ip| SocketAddr::new(ip, url.port)));
                TcpStream::connect(&own[..]).await?
            }
            None => TcpStream::connect((url.name(), url.port)).await?,
        };
        stream.set_nodelay(true)?;
        let Some(tls) = tls else { return Ok(Box::new(stream) as Box<dyn Connection>) };
        let name = ServerName::try_from(url.name()).map_err(io::Error::other)?;
        io::Result::Ok(Box::new(tls.connect(name, stream).await?) as Box<dyn Connection>)
    };
    let dialled = tokio::time::timeout(CONNECT_PATIENCE, dialling).await;
    let dialled = dialled.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
    dialled.map(TokioIo::new).map_err(|cause| unreachable(&url, &cause))
}

fn unreachable(url: &Address, cause: &io::Error) -> Error {
    let problem = match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(why)) => {
            let advice = "if it is self-signed or from a private authority, name that \
                          certificate with `redstone login --ca-file` or REDSTONE_CACERT";
            let message = format!("the certificate of {url} is not trusted ({why}); {advice}");
            return Error::new(Code::InvalidConfig, message);
        }
        Some(rustls::Error::AlertReceived(NoApplicationProtocol)) => PROXY_ADVICE.into(),
        Some(rustls::Error::InvalidMessage(_)) => "it does not speak TLS; is it http://?".into(),
        _ => cause.to_string(),
    };
    Error::new(Code::Unavailable, format!("cannot reach {url}: {problem}"))
}

/// The error of [`dial`], if that is what failed.
fn broken(url: &Address, cause: &(dyn std::error::Error + 'static)) -> Error {
    let mut causes = std::iter::successors(Some(cause), |cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref::<Error>().cloned()).unwrap_or_else(|| {
        let scheme = if url.is_tls { "" } else { "the URL may need https://, and " };
        let message = format!("{url} broke the call off; if that lasts, {scheme}{PROXY_ADVICE}");
        Error::new(Code::Unavailable, message)
    })
}

fn only_grpc(url: &Address, response: Response<Body>) -> Result<Response<Body>> {
    let kind = response.headers().get(CONTENT_TYPE);
    if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc")) {
        return Ok(response);
    }
    let (code, advice) = match response.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            (Code::LimitExceeded, "a proxy limits the size of uploads")
        }
        status if status.is_server_error() => {
            (Code::Unavailable, "Redstone is not running, or its proxy does not pass gRPC on")
        }
        _ => (Code::Unavailable, PROXY_ADVICE),
    };
    let status = response.status();
    Err(Error::new(code, format!("{url} answers with HTTP {status} instead of gRPC: {advice}")))
}
