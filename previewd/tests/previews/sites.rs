//! Static releases.

use redstone_proto::previewd::SiteRequest;
use redstone_proto::previewd::apps_server::Apps;
use tokio::io::AsyncReadExt;
use tonic::Request;

use crate::harness::*;
use crate::owner::*;
use crate::wire::*;

#[tokio::test]
async fn a_static_release_has_index_files_a_fallback_types_and_caching() {
    let fixture = Fixture::start(|_| {}).await;
    let files = [
        ("index.html", "home"),
        ("about.html", "about"),
        ("docs/index.html", "docs"),
        ("grüße 1.txt", "hi"),
        ("empty.css", ""),
        ("assets/index-BXkqzLmN.js", "code"),
        (".env", "KEY=1"),
    ];
    let app = fixture.publish_site(public("site"), &files).await;
    let html = "text/html; charset=utf-8";
    for (path, body, kind, caching) in [
        ("/?a=1", "home", html, "no-cache"),
        ("/about", "about", html, "no-cache"),
        ("/docs/", "docs", html, "no-cache"),
        ("/users/john.doe", "home", html, "no-cache"),
        ("/gr%C3%BC%C3%9Fe%201.txt", "hi", "text/plain; charset=utf-8", "no-cache"),
        ("/empty.css", "", "text/css; charset=utf-8", "no-cache"),
        (
            "/assets/index-BXkqzLmN.js",
            "code",
            "text/javascript; charset=utf-8",
            "public, max-age=31536000, immutable",
        ),
    ] {
        let answer = app.get(path).await;
        let got = (
            answer.status(),
            answer.body.as_str(),
            answer.all("content-type"),
            answer.all("cache-control"),
        );
        assert_eq!(got, (200, body, vec![kind], vec![caching]), "{path}");
    }
    assert_eq!(app.get("/docs?a=1").await.all("location"), ["/docs/?a=1"]);
    app.get("/assets/gone-BXkqzLmN.js").await.assert_page(404, "not-found");
    app.get("/%2eenv").await.assert_page(404, "secret-file");
    app.get("/docs/../.env").await.assert_page(400, "bad-path");
    app.ask("POST /", "").await.assert_page(405, "bad-method");
    let head = app.send("HEAD /about", "Connection: close\r\n").await.rest().await;
    assert!(head.contains("content-length: 5\r\n") && head.ends_with("\r\n\r\n"), "{head}");

    fixture.set_site(&app, private("site"), &[("index.html", "new"), ("404.html", "lost")]).await;
    let cookie = fixture.sign_in(&app, "ada").await;
    let (home, lost) = (app.ask("GET /", &cookie).await, app.ask("GET /about", &cookie).await);
    assert_eq!((home.body.as_str(), home.all("cache-control")), ("new", vec!["private, no-cache"]));
    assert_eq!((lost.status(), lost.body.as_str()), (404, "lost"));

    let unknown = Request::new(SiteRequest { release_id: "unknown".into() });
    assert!(fixture.previewd.load_site(unknown).await.is_err());
}

#[tokio::test]
async fn static_files_have_ranges_validators_and_compression() {
    let fixture = Fixture::start(|_| {}).await;
    let (text, large) = ("0123456789".repeat(200), "abcdefghijk".repeat(500_000));
    let app =
        fixture.publish_site(public("site"), &[("a.txt", &text), ("large.mp4", &large)]).await;
    let whole = app.get("/a.txt").await;
    let (etag, date) = (whole.all("etag")[0], whole.all("last-modified")[0]);
    for (headers, status, body, range) in [
        ("Range: bytes=2-4\r\nAccept-Encoding: gzip".to_owned(), 206, "234", "bytes 2-4/2000"),
        (format!("Range: bytes=-2\r\nIf-Range: {etag}"), 206, "89", "bytes 1998-1999/2000"),
        ("Range: bytes=-2\r\nIf-Range: \"old\"".into(), 200, text.as_str(), ""),
        ("Range: bytes=2000-".into(), 416, "", "bytes */2000"),
        (format!("If-None-Match: \"old\", W/{etag}"), 304, "", ""),
        (format!("If-Modified-Since: {date}"), 304, "", ""),
        (format!("If-None-Match: \"old\"\r\nIf-Modified-Since: {date}"), 200, text.as_str(), ""),
        ("If-Match: \"old\"".into(), 412, "", ""),
    ] {
        let answer = app.ask("GET /a.txt", &format!("{headers}\r\n")).await;
        assert_eq!((answer.status(), answer.body.as_str()), (status, body), "{headers}");
        assert_eq!(answer.all("content-range").concat(), range);
    }

    let mut stream = app.send("GET /a.txt", "Accept-Encoding: gzip\r\nConnection: close\r\n").await;
    let (head, mut packed, mut unpacked) =
        (stream.expect("\r\n\r\n").await, Vec::new(), String::new());
    AsyncReadExt::read_to_end(&mut stream, &mut packed).await.unwrap();
    std::io::Read::read_to_string(&mut flate2::read::GzDecoder::new(&packed[..]), &mut unpacked)
        .unwrap();
    assert!(head.contains("vary: accept-encoding") && !head.contains(etag), "{head}");
    assert!(unpacked == text && packed.len() < 200);

    assert!(app.get("/large.mp4").await.body == large);
    let part = app.ask("GET /large.mp4", "Range: bytes=1000001-1400000\r\n").await;
    assert!(part.body == large[1_000_001..=1_400_000]);
}
