//! Answers a `GET` or a `HEAD` from a static release.

use std::sync::Arc;

use http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE,
    ETAG, LAST_MODIFIED, RANGE, VARY, X_CONTENT_TYPE_OPTIONS,
};
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::Either;
use percent_encoding::percent_decode_str;

use super::body::FileBody;
use super::conditions::{self, Wanted};
use super::kinds;
use super::pack::{Entry, Pack};
use crate::download::{Outgoing, empty, redirect};
use crate::pages::Page;
use crate::watchdog::Watchdog;

/// Why this visitor gets an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Public,
    SignedIn,
    /// They get what lies beneath that path, and no page that stands in for a missing one.
    OpenPath,
}

pub fn serve(
    pack: &Arc<Pack>,
    request: &Parts,
    reach: Reach,
    watchdog: &Arc<Watchdog>,
) -> Result<Response<Outgoing>, Page> {
    let asked = request.uri.path();
    let path = percent_decode_str(&asked[1..]).decode_utf8().map_err(|_| Page::NoSuchFile)?;
    let find = |name: &str| pack.entries.get(name);
    let with = |ending: &str| find(&[&*path, ending].concat());
    let send = |entry, status| Ok(respond(pack, entry, status, request, reach, watchdog));
    let is_folder = path.is_empty() || path.ends_with('/');
    let page = || find(&format!("{}.html", path.strip_suffix('/').unwrap_or(&path)));
    if let Some(entry) = if is_folder { with("index.html") } else { find(&path) }.or_else(page) {
        return send(entry, StatusCode::OK);
    }
    // The page's relative links need the slash. Two at the start would name another host.
    if !is_folder && !asked.starts_with("//") && with("/index.html").is_some() {
        let query = request.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        return Ok(redirect(StatusCode::PERMANENT_REDIRECT, format!("{asked}/{query}")));
    }
    if reach == Reach::OpenPath {
        return Err(Page::NoSuchFile);
    }
    // A site that has a page for "not found" does its own routing only if it also has `200.html`.
    let not_found = find("404.html");
    let single_page =
        find("200.html").or_else(|| find("index.html").filter(|_| not_found.is_none()));
    match (single_page.filter(|_| kinds::of(&path).is_none()), not_found) {
        (Some(entry), _) => send(entry, StatusCode::OK),
        (None, Some(entry)) => send(entry, StatusCode::NOT_FOUND),
        (None, None) => Err(Page::NoSuchFile),
    }
}

fn respond(
    pack: &Arc<Pack>,
    entry: &Entry,
    status: StatusCode,
    request: &Parts,
    reach: Reach,
    watchdog: &Arc<Watchdog>,
) -> Response<Outgoing> {
    let asked = &request.headers;
    let gzip = entry.gzip.as_ref();
    let gzip = gzip.filter(|_| !asked.contains_key(RANGE) && conditions::accepts_gzip(asked));
    let content = gzip.unwrap_or(&entry.plain);
    let length = content.length;
    let wanted = match status {
        StatusCode::OK => conditions::wanted(asked, &content.etag, &pack.modified, length),
        _ => Wanted::Whole,
    };
    let (status, part, range) = match wanted {
        Wanted::Whole => (status, Some(0..length), None),
        Wanted::Part(part) => {
            let range = format!("bytes {}-{}/{length}", part.start, part.end - 1);
            (StatusCode::PARTIAL_CONTENT, Some(part), Some(range))
        }
        Wanted::Unchanged => (StatusCode::NOT_MODIFIED, None, None),
        Wanted::Mismatch => return empty(StatusCode::PRECONDITION_FAILED),
        Wanted::Unsatisfiable => {
            (StatusCode::RANGE_NOT_SATISFIABLE, None, Some(format!("bytes */{length}")))
        }
    };

    let text = HeaderValue::from_static;
    let caching = match (entry.is_immutable && !status.is_client_error(), reach == Reach::Public) {
        (true, true) => "public, max-age=31536000, immutable",
        (true, false) => "private, max-age=31536000, immutable",
        (false, true) => "no-cache",
        (false, false) => "private, no-cache",
    };
    let mut response = empty(status);
    let headers = response.headers_mut();
    headers.reserve(11);
    headers.insert(CACHE_CONTROL, text(caching));
    if !status.is_client_error() {
        headers.insert(ETAG, content.etag.clone());
        headers.insert(LAST_MODIFIED, pack.modified.clone());
        headers.insert(ACCEPT_RANGES, text("bytes"));
    }
    if entry.gzip.is_some() {
        headers.insert(VARY, text("accept-encoding"));
    }
    if let Some(Ok(range)) = range.map(HeaderValue::try_from) {
        headers.insert(CONTENT_RANGE, range);
    }
    let Some(part) = part else { return response };
    headers.insert(CONTENT_TYPE, text(entry.kind.content_type));
    headers.insert(X_CONTENT_TYPE_OPTIONS, text("nosniff"));
    if gzip.is_some() {
        headers.insert(CONTENT_ENCODING, text("gzip"));
    }
    if request.method == Method::HEAD {
        headers.insert(CONTENT_LENGTH, (part.end - part.start).into());
        return response;
    }
    response.map(|_| Either::Right(Either::Right(FileBody::new(pack, content, part, watchdog))))
}
