//! What reaches an app, and which app: P1, P3, P4 and the request's half of P6.

use crate::harness::*;
use crate::wire::*;

#[tokio::test]
async fn only_an_exact_host_selects_a_preview() {
    let fixture = Fixture::start(|_| {}).await;
    let ((one, first), (two, second)) = (fixture.running().await, fixture.running().await);
    let apps = [first.serve(|_| reply(200, "", "one")), second.serve(|_| reply(200, "", "two"))];
    let id = &one.id;
    for host in [
        fixture.unrouted().host,
        format!("x.{}", one.host),
        format!("{id}.localhost"),
        format!("{id}.localhost:1"),
        one.host.replace("localhost", "localhost."),
        one.host.replace("localhost", "evil.test"),
        format!("{}\r\nHost: {}", one.host, two.host),
        "localhost:3000".into(),
    ] {
        let mut stranger = one.clone();
        stranger.host = host;
        let claim = format!("X-Forwarded-Host: {}\r\n", one.host);
        stranger.ask("GET /", &claim).await.assert_page(404, "gone");
    }
    one.get(&format!("{}/", two.origin)).await.assert_page(400, "bad-path");
    assert!(apps.iter().all(|app| app.seen().is_empty()));

    let mut connection = one.connect().await;
    for (preview, expected) in [(&one, "one"), (&two, "two")] {
        connection.say(&preview.head(&format!("GET /{}/", two.origin), "")).await;
        assert_eq!(connection.message().await.body, expected);
    }
}

#[tokio::test]
async fn the_app_sees_one_local_identity_and_no_forwarding_header() {
    let fixture = Fixture::start(|settings| {
        settings.preview.domain = "apps.test".into();
        settings.preview.public_scheme = "https".into();
        settings.preview.access = "public".into();
    })
    .await;
    let (preview, sandbox) = fixture.running().await;
    let app = sandbox.serve(|_| reply(200, "", ""));
    let origin = &preview.origin;
    let headers = format!(
        "Origin: {origin}\r\nReferer: {origin}/form?a\r\nX-Forwarded-For: 10.0.0.1\r\n\
         X-Forwarded-Proto: https\r\nForwarded: host=evil\r\nX-Real-IP: 10.0.0.1\r\n\
         Connection: x-hop\r\nX-Hop: 1\r\nProxy-Authorization: a\r\nAuthorization: Bearer b\r\n\
         Cookie: __Host-redstone-pass=c; sid=1; redstone_session=d\r\nContent-Length: 2\r\n"
    );
    let mut client = preview.send("POST /form", &headers).await;
    client.say("hi").await;
    assert_eq!(client.message().await.status(), 200);
    preview.ask("GET /", "Origin: https://evil.test\r\n").await;

    let [own, foreign] = &app.seen()[..] else { panic!() };
    let mut lines: Vec<_> = own.head.trim().lines().collect();
    lines.sort();
    let expected = [
        "POST /form HTTP/1.1",
        "authorization: Bearer b",
        "content-length: 2",
        "cookie: sid=1",
        "host: localhost:3000",
        "origin: http://localhost:3000",
        "referer: http://localhost:3000/form?a",
        "x-forwarded-host: localhost:3000",
        "x-forwarded-proto: http",
    ];
    assert_eq!((lines, own.body.as_str()), (expected.into(), "hi"));
    assert_eq!(foreign.all("origin"), ["https://evil.test"]);
}

#[tokio::test]
async fn a_climbing_path_is_refused_and_any_other_passes_byte_for_byte() {
    let fixture = Fixture::start(|_| {}).await;
    let (preview, sandbox) = fixture.running().await;
    let app = sandbox.serve(|request| reply(200, "", request.target()));
    for path in
        ["/../x", "/a/./b", "/a/%2E%2e/b", "/a%2f..%2fb", "/a/..", "/a%00", "/a%5Cb", "/a\\b"]
    {
        preview.get(path).await.assert_page(400, "bad-path");
    }
    assert!(app.seen().is_empty());
    for path in [
        "/app/[id]/page.tsx",
        "/@fs/app/node_modules/.vite/deps/a.js?v=1&import",
        "/@id/__x00__virtual:a",
        "/?token=abc&ticket=1&to=/../x%00",
        "/(group)/+page/$slug/%5Bid%5d/a%2Fb/%zz/%252e%252e/...",
        "//evil.test//",
        "/a?",
        "/a?q={b|c}^`",
        "/.redstone/other",
    ] {
        assert_eq!(preview.get(path).await.body, path);
    }
}

#[tokio::test]
async fn a_body_with_two_lengths_cannot_carry_a_second_request() {
    let fixture = Fixture::start(|_| {}).await;
    let (preview, sandbox) = fixture.running().await;
    let mut client =
        preview.send("POST /", "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n").await;
    client.say("5\r\nhello\r\n0\r\nX-Forwarded-For: trailer\r\n\r\n").await;
    let (request, mut app) = sandbox.request().await;
    assert!(request.all("content-length").is_empty());
    assert_eq!(app.expect("0\r\n\r\n").await, "5\r\nhello\r\n0\r\n\r\n");
}

#[tokio::test]
async fn connections_are_reused_and_only_a_harmless_request_is_sent_twice() {
    let fixture = Fixture::start(|_| {}).await;
    let (preview, sandbox) = fixture.running().await;
    let mut client = preview.send("GET /first", "").await;
    let (_, mut pooled) = sandbox.request().await;
    for (answer, next) in [(reply(200, "", "a"), "/second"), (reply(204, "", ""), "/third")] {
        pooled.say(&answer).await;
        client.message().await;
        client.say(&preview.head(&format!("GET {next}"), "")).await;
        assert_eq!(pooled.message().await.target(), next);
    }
    drop(pooled);
    drop(sandbox.called().await);
    let (again, mut fresh) = sandbox.request().await;
    fresh.say(&reply(200, "", again.target())).await;
    assert_eq!(client.message().await.body, "/third");

    client.say(&preview.head("POST /pay", "Content-Length: 0\r\n")).await;
    assert_eq!(sandbox.request().await.0.target(), "/pay");
    client.message().await.assert_page(502, "no-answer");
}
