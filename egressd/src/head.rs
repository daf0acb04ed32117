//! Reads the head of an HTTP message, and what a request asks for. Headers are skipped, never kept.

use std::io::{self, ErrorKind};

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::refusal::Refusal;

/// Reads up to the blank line and no further, so that what follows belongs to the tunnel.
pub async fn read(from: &mut (impl AsyncRead + Unpin), limit: usize) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if head.len() == limit {
            return Err(ErrorKind::InvalidData.into());
        }
        head.push(from.read_u8().await?);
    }
    Ok(head)
}

#[derive(Debug, PartialEq, Eq)]
pub enum Request<'a> {
    Connect(&'a str),
    /// Any other method, with its URL.
    Plain(&'a str),
    Malformed,
}

impl<'a> Request<'a> {
    pub fn parse(head: &'a [u8]) -> Self {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        let complete = request.parse(head).is_ok_and(|status| status.is_complete());
        match (complete, request.method, request.path) {
            (true, Some("CONNECT"), Some(authority)) => Self::Connect(authority),
            (true, _, Some(url)) => Self::Plain(url),
            _ => Self::Malformed,
        }
    }

    pub fn authority(&self) -> Result<&'a str, Refusal> {
        let reason = match self {
            Self::Connect(authority) => return Ok(authority),
            Self::Plain(_) => "plain HTTP is not allowed; use https, through CONNECT",
            Self::Malformed => "this is not an HTTP request",
        };
        Err(Refusal::Forbidden(reason.into()))
    }

    /// The host, fit for a log or a terminal, and without any password, path or query.
    pub fn host_for_report(&self) -> String {
        let (Self::Connect(text) | Self::Plain(text)) = self else {
            return UNKNOWN_HOST.into();
        };
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let host = authority.rsplit('@').next().unwrap_or_default();
        let printable = |c: char| if c.is_ascii_graphic() { c.to_ascii_lowercase() } else { '?' };
        let host: String = host.chars().take(260).map(printable).collect();
        match scheme {
            _ if host.is_empty() => UNKNOWN_HOST.into(),
            "http" if !host.contains(':') => host + ":80",
            "https" if !host.contains(':') => host + ":443",
            _ => host,
        }
    }
}

pub const UNKNOWN_HOST: &str = "(unknown)";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_report_names_the_host_and_nothing_else_of_a_request() {
        let head = b"GET http://u:hunter2@Cdn.example/a?token=1 HTTP/1.1\r\nCookie: c\r\n\r\n";
        assert_eq!(Request::parse(head).host_for_report(), "cdn.example:80");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_reported_host_is_short_and_printable(method in "GET|CONNECT", target in "[^ \r\n]{0,400}") {
            let head = format!("{method} {target} HTTP/1.1\r\n\r\n");
            let host = Request::parse(head.as_bytes()).host_for_report();
            prop_assert!((1..=264).contains(&host.len()));
            prop_assert!(host.bytes().all(|b| b.is_ascii_graphic()));
        }
    }
}
