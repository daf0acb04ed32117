//! Adds one script to a page that a browser loads. In the console's frame it reports the page's errors,
//! and under hot reload it makes up for an edit that came too early to be heard.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{self, HeaderName};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use hyper::body::{Body, Frame, SizeHint};

use crate::headers::{self, SEC_FETCH_DEST};
use crate::site::Site;

/// A page whose head has not begun by then is left alone.
const MAX_PROLOGUE: usize = 8192;

/// Where a browser will show a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Frame,
    Tab,
}

impl Destination {
    pub fn of(site: &Site, method: &Method, request: &HeaderMap) -> Option<Self> {
        if method == Method::HEAD {
            return None;
        }
        match request.get(SEC_FETCH_DEST).map(HeaderValue::as_bytes) {
            Some(b"iframe") => Some(Self::Frame),
            Some(b"document") => Some(Self::Tab),
            Some(_) => None,
            // On plain HTTP a browser does not say, so the script has to find out for itself.
            None => (!site.is_secure_context
                && request.contains_key(header::UPGRADE_INSECURE_REQUESTS)
                && headers::is_navigation(request))
            .then_some(Self::Frame),
        }
    }

    /// The tag for a page that is served at `revision`, if the script has anything to do there.
    pub fn tag(self, revision: Option<u64>) -> Option<String> {
        let attribute = revision.map(|revision| format!(r#" data-revision="{revision}""#));
        let attribute = attribute.or((self == Self::Frame).then(String::new))?;
        Some(format!(r#"<script src="/.redstone/reporter.js"{attribute}></script>"#))
    }
}

/// Makes a request ask for a whole, uncompressed answer.
pub fn prepare(request: &mut HeaderMap) {
    request.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    request.remove(header::IF_NONE_MATCH);
    request.remove(header::IF_MODIFIED_SINCE);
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
    tag: String,
}

impl<B> Reporting<B> {
    pub fn new(body: B, tag: Option<String>) -> Self {
        Self { body: Some(body), held: tag.is_some().then(Vec::new), tag: tag.unwrap_or_default() }
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for Reporting<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let Self { body, held, tag } = &mut *self;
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
                    page.splice(at..at, tag.bytes());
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

    const TAG: &str = r#"<script src="/.redstone/reporter.js"></script>"#;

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
        let (mut body, mut cx) =
            (Reporting::new(chunks, Some(TAG.into())), Context::from_waker(Waker::noop()));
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
            let expected = marked.replace('|', TAG);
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
    fn only_html_in_a_frame_or_under_hot_reload_takes_the_script() {
        let tag = |scheme, pairs: &[_], revision| {
            Destination::of(&site(scheme), &Method::GET, &map(pairs))?.tag(revision)
        };
        let loads = |scheme, pairs: &[_]| tag(scheme, pairs, None).is_some_and(|tag| tag == TAG);
        let unsaid = [("accept", "text/html"), ("upgrade-insecure-requests", "1")];
        assert!(loads("https", &[("sec-fetch-dest", "iframe")]) && loads("http", &unsaid));
        assert!(!loads("https", &[("sec-fetch-dest", "document")]) && !loads("https", &unsaid));
        assert!(!loads("http", &unsaid[..1]));
        let in_a_tab = tag("https", &[("sec-fetch-dest", "document")], Some(7));
        assert!(in_a_tab.unwrap().contains(r#" data-revision="7">"#));
        assert_eq!(tag("https", &[("sec-fetch-dest", "empty")], Some(7)), None);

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
            prop_assert_eq!(sent.replacen(TAG, "", 1), page);
        }
    }
}
