//! Plain HTTP to loopback. Whatever host a URL names goes into the `Host` header and nowhere else.

use std::net::{Ipv4Addr, TcpStream};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;

use crate::block_on;
use crate::wait::DEADLINE;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: Bytes,
}

impl Response {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

#[track_caller]
pub fn get(url: &str) -> Response {
    request("GET", url, &[], "")
}

#[track_caller]
pub fn request(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: impl AsRef<[u8]>,
) -> Response {
    match try_request(method, url, headers, body) {
        Ok(response) => response,
        Err(cause) => panic!("{method} {url}: {cause}"),
    }
}

/// The path is sent as it is written, and redirects are not followed.
pub fn try_request(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: impl AsRef<[u8]>,
) -> Result<Response, Box<dyn std::error::Error>> {
    let url: http::Uri = url.parse()?;
    let target = url.path_and_query().map_or("/", |target| target.as_str());
    let mut request = http::Request::builder().method(method).uri(target);
    if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("host")) {
        request = request.header("host", url.authority().ok_or("no host")?.as_str());
    }
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let request = request.body(Full::new(Bytes::copy_from_slice(body.as_ref())))?;
    let exchange = async {
        let stream = tokio::net::TcpStream::connect(loopback(&url)).await?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        Ok(Response { status: head.status.as_u16(), headers: head.headers, body })
    };
    block_on(async { tokio::time::timeout(DEADLINE, exchange).await? })
}

/// A connection to a URL's port and the URL's authority, for tests that write their own bytes.
pub fn connect(url: &str) -> (TcpStream, String) {
    let url: http::Uri = url.parse().unwrap();
    let stream = TcpStream::connect(loopback(&url)).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.set_write_timeout(Some(DEADLINE)).unwrap();
    (stream, url.authority().unwrap().to_string())
}

fn loopback(url: &http::Uri) -> (Ipv4Addr, u16) {
    (Ipv4Addr::LOCALHOST, url.port_u16().expect("a test's URL names the port that the test bound"))
}
