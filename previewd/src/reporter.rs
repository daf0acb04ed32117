//! Adds one script to a page that is being loaded in a frame, so that the console hears of its errors.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{self, HeaderName};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use http_body_util::Full;
use hyper::body::{Body, Frame, SizeHint};

use crate::headers::{self, SEC_FETCH_DEST};
use crate::site::Site;

pub const PATH: &str = "/.redstone/reporter.js";
const TAG: &[u8] = br#"<script src="/.redstone/reporter.js"></script>"#;
/// A page whose head has not begun by then is left alone.
const MAX_PROLOGUE: usize = 8192;

pub fn script(site: &Site) -> Response<Full<Bytes>> {
    // The block keeps the function out of the page's globals. An origin holds no quote.
    let (source, consoles) = (include_str!("reporter.js"), &site.consoles);
    let script = format!("'use strict';{{\n{source}report({consoles:?});}}\n");
    let mut response = Response::new(Full::from(script));
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/javascript"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, max-age=300"));
    response
}

/// Whether a request loads a frame. If so, it is made to ask for a whole, uncompressed answer.
pub fn prepare(site: &Site, method: &Method, request: &mut HeaderMap) -> bool {
    let loads_frame = match request.get(SEC_FETCH_DEST) {
        Some(destination) => destination == "iframe",
        // On plain HTTP a browser does not say, so the script has to find out for itself.
        None => {
            !site.is_secure_context
                && request.contains_key(header::UPGRADE_INSECURE_REQUESTS)
                && headers::is_navigation(request)
        }
    };
    if !loads_frame || method == Method::HEAD {
        return false;
    }
    request.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    request.remove(header::IF_NONE_MATCH);
    request.remove(header::IF_MODIFIED_SINCE);
    true
}

/// Whether an answer is a page that can take the script. If so, it loses the headers that would lie.
pub fn adapt(status: StatusCode, response: &mut HeaderMap) -> bool {
    let begins = |name: HeaderName, start: &str| {
        let value = response.get(name).map(|value| value.as_bytes().to_ascii_lowercase());
        value.is_some_and(|value| value.starts_with(start.as_bytes()))
    };
    let is_page = begins(header::CONTENT_TYPE, "text/html")
        && !begins(header::CONTENT_DISPOSITION, "attachment")
        && !response.contains_key(header::CONTENT_ENCODING)
        && !matches!(status.as_u16(), 204..=206 | 300..=399);
    if is_page {
        for name in [header::CONTENT_LENGTH, header::ETAG, header::LAST_MODIFIED] {
            response.remove(name);
        }
        response.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    is_page
}

/// Where the head's content begins, or nothing if that takes more of the page to tell.
///
/// A script any earlier would put the page in quirks mode, or cost `<head>` its attributes.
fn head_content(page: &[u8]) -> Option<usize> {
    let mut rest = page.strip_prefix("\u{feff}".as_bytes()).unwrap_or(page);
    loop {
        rest = rest.trim_ascii_start();
        let start = rest.get(.."<head>".len())?.to_ascii_lowercase();
        let is_tag = |name: &[u8]| start.starts_with(name) && b"> \t\r\n/".contains(&start[5]);
        if start.starts_with(b"<!--") {
            rest = &rest[rest.windows(3).position(|end| end == b"-->")? + 3..];
        } else if start.starts_with(b"<!") || start.starts_with(b"<?") || is_tag(b"<html") {
            rest = after_tag(rest)?;
        } else {
            let content = if is_tag(b"<head") { after_tag(rest)? } else { rest };
            return Some(page.len() - content.len());
        }
    }
}

fn after_tag(tag: &[u8]) -> Option<&[u8]> {
    let mut quote = None;
    for (at, byte) in tag.iter().enumerate() {
        match (quote, byte) {
            (None, b'>') => return Some(&tag[at + 1..]),
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
    }
    None
}

/// A body that holds back only the start of a page, which shows nothing, to add the script there.
pub struct Reporting<B> {
    /// Gone once it has ended.
    body: Option<B>,
    /// Present until the script has been added or given up on.
    held: Option<Vec<u8>>,
}

impl<B> Reporting<B> {
    pub fn new(body: B, adds_script: bool) -> Self {
        Self { body: Some(body), held: adds_script.then(Vec::new) }
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for Reporting<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let Self { body, held } = &mut *self;
        loop {
            let Some(source) = body else { return Poll::Ready(None) };
            let frame = ready!(Pin::new(source).poll_frame(cx)).transpose()?;
            let Some(page) = held else { return Poll::Ready(frame.map(Ok)) };
            match frame {
                Some(frame) => page.extend_from_slice(&frame.into_data().unwrap_or_default()),
                None => *body = None,
            }
            let prologue = &page[..page.len().min(MAX_PROLOGUE)];
            match head_content(prologue) {
                // NUL means UTF-16, in which the tag would be gibberish.
                Some(at) if page[at..].iter().take(6).all(|byte| *byte != 0) => {
                    page.splice(at..at, TAG.iter().copied());
                }
                None if body.is_some() && page.len() < MAX_PROLOGUE => continue,
                _ => {}
            }
            return Poll::Ready(held.take().map(|page| Ok(Frame::data(page.into()))));
        }
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_none() && self.body.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        // Never exact for a page, whose length was taken from its headers.
        self.body.as_ref().filter(|_| self.held.is_none()).map(Body::size_hint).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::convert::Infallible;
    use std::task::Waker;

    use proptest::prelude::*;

    use super::*;
    use crate::site::tests::site;

    struct Chunks(VecDeque<Bytes>);

    impl Body for Chunks {
        type Data = Bytes;
        type Error = Infallible;

        fn poll_frame(
            mut self: Pin<&mut Self>,
            _: &mut Context<'_>,
        ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
            Poll::Ready(self.0.pop_front().map(|chunk| Ok(Frame::data(chunk))))
        }
    }

    fn frames(page: &[u8], chunk: usize) -> Vec<Bytes> {
        let chunks = Chunks(page.chunks(chunk).map(Bytes::copy_from_slice).collect());
        let (mut body, mut cx) = (Reporting::new(chunks, true), Context::from_waker(Waker::noop()));
        let next = || match Pin::new(&mut body).poll_frame(&mut cx) {
            Poll::Ready(frame) => frame.map(|frame| frame.unwrap().into_data().unwrap()),
            Poll::Pending => unreachable!(),
        };
        std::iter::from_fn(next).collect()
    }

    fn map(pairs: &[(&str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn the_script_opens_the_head_however_the_page_is_cut() {
        for marked in [
            "<!DOCTYPE html><html lang=\"en\"><head>|<meta charset=\"utf-8\">",
            "\u{feff}<!-- <head> -->\n<!doctype html>\n<HTML data-a='>'>\n<Head id=h>|\n<title>",
            "<!doctype html>\n|<header>no head</header>",
            "|<h1>a fragment</h1>",
        ] {
            let expected = marked.replace('|', str::from_utf8(TAG).unwrap());
            for chunk in [1, 7, 4096] {
                let page = marked.replace('|', "");
                assert_eq!(frames(page.as_bytes(), chunk).concat(), expected.as_bytes());
            }
        }
    }

    #[test]
    fn all_after_the_start_of_the_head_streams_on() {
        let sent = frames(b"<html><head>aaaaaabbbbbb", 6);
        assert_eq!(sent[1..], ["aaaaaa", "bbbbbb"]);
    }

    #[test]
    fn a_page_with_no_place_for_the_script_is_unchanged() {
        let endless = format!("<!--{}--><head>", " ".repeat(MAX_PROLOGUE));
        for page in [endless.as_bytes(), b"", b"<html lang=", b"\xff\xfe<\0h\0t\0m\0l\0>\0"] {
            assert_eq!(frames(page, 100).concat(), page);
        }
    }

    #[test]
    fn only_html_that_loads_in_a_frame_takes_the_script() {
        let loads = |scheme, pairs: &[_]| prepare(&site(scheme), &Method::GET, &mut map(pairs));
        let unsaid = [("accept", "text/html"), ("upgrade-insecure-requests", "1")];
        assert!(loads("https", &[("sec-fetch-dest", "iframe")]) && loads("http", &unsaid));
        assert!(!loads("https", &[("sec-fetch-dest", "document")]) && !loads("https", &unsaid));
        assert!(!loads("http", &unsaid[..1]));

        let html = ("content-type", "Text/HTML; charset=utf-8");
        assert!(adapt(StatusCode::NOT_FOUND, &mut map(&[html])));
        assert!(!adapt(StatusCode::PARTIAL_CONTENT, &mut map(&[html])));
        assert!(!adapt(StatusCode::OK, &mut map(&[html, ("content-encoding", "gzip")])));
        assert!(!adapt(StatusCode::OK, &mut map(&[("content-type", "text/plain")])));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_byte_of_a_page_is_lost_or_moved(
            page in "(<!--|-->|<!doctype|<html|<head|[<>'\" a]){0,12}",
            chunk in 1..20usize,
        ) {
            let sent = String::from_utf8(frames(page.as_bytes(), chunk).concat()).unwrap();
            prop_assert_eq!(sent.replacen(str::from_utf8(TAG).unwrap(), "", 1), page);
        }
    }
}
