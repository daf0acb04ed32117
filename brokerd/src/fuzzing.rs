//! What must hold for any request from an app, and any answer from its host. See `fuzz/`.

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{AUTHORIZATION, HOST};
use http::{HeaderMap, HeaderName, HeaderValue};
use redstone_common::target::Target;
use redstone_proto::brokerd as wire;

use crate::mask::{Forms, Masker};
use crate::route::Route;
use crate::{request, response, websocket};

const KEY: &str = "abab/Real+abab";
const OWN_HEADER: &str = "x-api-key";

/// A byte for the size of the body's pieces, `METHOD URL`, headers, a blank line and a body.
pub fn substitution(bytes: &[u8]) {
    let Some((size, rest)) = bytes.split_first() else { return };
    let blank = memchr::memmem::find(rest, b"\n\n").unwrap_or(rest.len());
    let (head, body) = rest.split_at(blank);
    let mut lines = head.split(|byte| *byte == b'\n');
    let (line, headers) = (lines.next().unwrap_or_default(), lines.filter_map(header).collect());

    let (placeholder, header) = ("STAND-IN".into(), Some(OWN_HEADER.into()));
    let secrets = vec![wire::Secret { placeholder, value: KEY.into(), header }];
    let route = wire::Route { host: "api.test".into(), secrets, ..Default::default() };
    let route = Route::try_from(route).expect("a route");
    as_a_request(line, &headers, &route);
    as_an_answer(headers, body, usize::from(*size).max(1), &route.forms);
}

fn header(line: &[u8]) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_at(memchr::memchr(b':', line)?);
    Some((HeaderName::from_bytes(name).ok()?, value[1..].trim_ascii().try_into().ok()?))
}

fn as_a_request(line: &[u8], headers: &HeaderMap, route: &Route) {
    let mut words = line.split(|byte| *byte == b' ');
    let (method, url) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let Ok(request) = http::Request::builder().method(method).uri(url).body(()) else { return };
    let mut head = request.into_parts().0;
    head.headers = headers.clone();
    if request::prepare(&mut head, false, route).is_err() {
        return;
    }
    let host = head.headers[HOST].to_str().ok().and_then(Target::named);
    assert_eq!(host.as_ref(), Some(&route.target));
    assert!(!head.headers.contains_key("range") && head.headers["accept-encoding"] == "identity");
    for (name, value) in &head.headers {
        let is_as_sent = headers.get_all(name).iter().any(|sent| sent == value);
        if value.is_sensitive() {
            assert!(name == AUTHORIZATION || name == OWN_HEADER);
            // An echo of it would be masked.
            assert!(route.forms.are_in(value.as_bytes()));
        } else {
            assert!(is_as_sent || !route.forms.are_in(value.as_bytes()));
        }
    }
}

fn as_an_answer(headers: HeaderMap, body: &[u8], size: usize, forms: &Forms) {
    let mut head = http::Response::new(()).into_parts().0;
    head.headers = headers;
    if response::prepare(&mut head, forms).is_ok() {
        assert!(head.headers.values().all(|value| !forms.are_in(value.as_bytes())));
    }

    let (mut masker, mut masked) = (Masker::default(), Vec::new());
    for piece in body.chunks(size) {
        masked.extend(masker.push(forms, Bytes::copy_from_slice(piece), false));
    }
    masked.extend(masker.push(forms, Bytes::new(), true));
    assert!(masked.len() == body.len() && !forms.are_in(&masked));

    let (frames, mut passed) = (body.get(2..).unwrap_or_default(), Vec::new());
    assert!(websocket::mask_frames(frames, &mut passed, forms).now_or_never().is_some());
    assert!(passed.len() <= 2 * frames.len());
}
