//! What must hold for any request from a visitor, and any answer from an app. See `fuzz/`.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::header::{COOKIE, RANGE};
use http::{HeaderMap, HeaderValue, Uri};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use redstone_proto::previewd::Route;
use tokio::io::AsyncReadExt;

use crate::reporter::Reporting;
use crate::secret_files::SecretFiles;
use crate::sites::conditions::{self, Wanted};
use crate::vite_socket::Screened;
use crate::{cookies, paths, redirects, spellings};

/// The same bytes as a request's target, a header, a page and a socket's frames.
pub fn gateway(bytes: &[u8]) {
    if let Ok(target) = Uri::try_from(bytes) {
        as_a_target(&target);
    }
    if let Ok(value) = HeaderValue::from_bytes(bytes) {
        as_a_header(&value);
    }
    as_a_page(bytes);
    let mut passed = Vec::new();
    assert!(Screened::new(bytes).read_to_end(&mut passed).now_or_never().is_some());
    assert!(bytes.starts_with(&passed));
}

fn as_a_target(target: &Uri) {
    let secret_files = [".env", "plan.txt", "server/keys.ts"].map(String::from).into();
    let is_refused = SecretFiles::of(&Route { secret_files, ..Route::default() }).refuses(target);
    if paths::is_safe(target) && !is_refused {
        let path = spellings::decode(target.path());
        let names = Vec::from_iter(path.split('/').filter(|name| !name.is_empty()));
        assert!(!matches!(names[..], [".env"] | ["plan.txt"] | ["server", "keys.ts"]));
        assert!(!names.contains(&".."));
    }
}

fn as_a_header(value: &HeaderValue) {
    let mut headers = HeaderMap::from_iter([COOKIE, RANGE].map(|name| (name, value.clone())));
    let tag = HeaderValue::from_static("\"tag\"");
    if let Wanted::Part(part) = conditions::wanted(&headers, &tag, &tag, 100) {
        assert!(part.start < part.end && part.end <= 100);
    }

    let is_ours = |headers: &HeaderMap| {
        [true, false].iter().any(|tls| cookies::values(*tls, cookies::ACCESS, headers).count() > 0)
    };
    cookies::remove_reserved(&mut headers);
    assert!(!is_ours(&headers));
    if let Some(confined) = cookies::confine(value.as_bytes(), false) {
        let text = String::from_utf8_lossy(confined.as_bytes()).to_ascii_lowercase();
        let mut attributes = text.split(';').skip(1).map(|it| it.trim_ascii_start());
        assert!(!attributes.any(|attribute| attribute.starts_with("domain=")));
    }

    if let Some(location) = redirects::relative(value.as_bytes(), "/a/b", "app.test") {
        let followed = url::Url::parse("http://app.test/a/b").and_then(|it| it.join(&location));
        assert_eq!(followed.expect("a URL").host_str(), Some("app.test"));
    }
}

fn as_a_page(page: &[u8]) {
    const TAG: &str = "<script></script>";
    let [whole, in_pieces] = [page.len().max(1), 3].map(|size| {
        let frame = |piece| Ok::<_, Infallible>(Frame::data(Bytes::copy_from_slice(piece)));
        let body = StreamBody::new(stream::iter(page.chunks(size).map(frame)));
        let sent = Reporting::new(body, Some(TAG.into())).collect().now_or_never();
        sent.and_then(Result::ok).expect("a body").to_bytes()
    });
    for sent in [whole, in_pieces] {
        let same = page.iter().zip(&sent).take_while(|(own, sent)| own == sent).count();
        assert!([0, TAG.len()].contains(&(sent.len() - page.len())));
        assert!(sent.ends_with(&page[same..]));
    }
}
