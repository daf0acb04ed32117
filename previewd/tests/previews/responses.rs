//! What reaches a browser: P6 to P9, and streams.

use crate::harness::*;
use crate::wire::*;

/// What the client gets when the app answers with `status` and `headers`.
async fn relayed(fixture: &Fixture, status: u16, headers: &str) -> Message {
    let (preview, sandbox) = fixture.running().await;
    let response = reply(status, &headers.replace("OWN", &preview.origin), "from the app");
    let _app = sandbox.serve(move |_| response.clone());
    preview.get("/docs/a").await
}

#[tokio::test]
async fn cookies_lose_their_domain_and_cannot_be_redstones() {
    let fixture = Fixture::start(|_| {}).await;
    let headers = "Set-Cookie: a=1; Domain=localhost; Path=/\r\nSet-Cookie: redstone-pass=2\r\n\
                   Set-Cookie: b=3; HttpOnly\r\nSet-Cookie: =redstone_session=4\r\nClear-Site-Data: \"*\"\r\n";
    let response = relayed(&fixture, 200, headers).await;
    assert_eq!(response.all("set-cookie"), ["a=1; Path=/", "b=3; HttpOnly"]);
    assert!(response.all("clear-site-data").is_empty());
}

#[tokio::test]
async fn every_response_limits_framing_and_sends_no_referrer() {
    let fixture = Fixture::start(|settings| {
        settings.preview.frame_ancestors = vec!["https://docs.test".into()]
    })
    .await;
    let lax = "Content-Security-Policy: frame-ancestors *\r\nReferrer-Policy: unsafe-url\r\n\
               Connection: content-security-policy, referrer-policy\r\n";
    for response in [relayed(&fixture, 200, lax).await, fixture.unrouted().get("/").await] {
        let policy =
            "frame-ancestors 'self' http://127.0.0.1:8700 http://localhost:8700 https://docs.test";
        assert_eq!(response.all("content-security-policy"), [policy]);
        assert_eq!(response.all("referrer-policy"), ["no-referrer"]);
    }
}

#[tokio::test]
async fn a_redirect_stays_on_the_preview_or_is_a_clean_502() {
    let fixture = Fixture::start(|_| {}).await;
    for own in ["http://localhost:3000/in?a", "http://127.0.0.1:5173/in?a", "OWN/in?a", "../in?a"] {
        let response =
            relayed(&fixture, 302, &format!("Location: {own}\r\nLocation: //evil.test\r\n")).await;
        assert_eq!((response.status(), response.all("location")), (302, vec!["/in?a"]));
    }
    for foreign in ["https://evil.test/", "/\\evil.test", "http://[", &fixture.unrouted().origin] {
        let response =
            relayed(&fixture, 307, &format!("Location: {foreign}\r\nSet-Cookie: a=1\r\n")).await;
        response.assert_page(502, "foreign-redirect");
        assert!(response.all("location").is_empty() && response.all("set-cookie").is_empty());
        assert!(!response.body.contains("evil"));
    }
    let created = relayed(&fixture, 201, "Location: https://evil.test/\r\n").await;
    assert_eq!((created.status(), created.all("location")), (201, vec![]));
}

#[tokio::test]
async fn telltale_headers_and_orders_to_a_proxy_are_removed() {
    let fixture = Fixture::start(|_| {}).await;
    let removed =
        ["Server", "X-Powered-By", "Via", "Alt-Svc", "X-Accel-Redirect", "Redstone-Preview"];
    let headers: String =
        removed.iter().chain(&["ETag"]).map(|name| format!("{name}: x\r\n")).collect();
    let response = relayed(&fixture, 200, &headers).await;
    assert!(removed.iter().all(|name| response.all(name).is_empty()), "{response:?}");
    assert_eq!(response.all("etag"), ["x"]);
}

#[tokio::test]
async fn an_apps_own_errors_are_relayed() {
    let fixture = Fixture::start(|_| {}).await;
    for status in [404, 500, 504] {
        let response = relayed(&fixture, status, "").await;
        assert_eq!((response.status(), response.body.as_str()), (status, "from the app"));
    }
}

#[tokio::test]
async fn a_head_response_keeps_its_length() {
    let fixture = Fixture::start(|settings| settings.preview.response_mb = 1).await;
    let (preview, sandbox) = fixture.running().await;
    let _app = sandbox.serve(|_| "HTTP/1.1 200 OK\r\nContent-Length: 5000000\r\n\r\n".into());
    let answer = preview.send("HEAD /", "Connection: close\r\n").await.rest().await;
    assert!(
        answer.starts_with("HTTP/1.1 200") && answer.contains("content-length: 5000000"),
        "{answer}"
    );
}

#[tokio::test]
async fn each_event_arrives_before_the_next_is_sent_and_a_stream_outlasts_every_timeout() {
    let fixture = Fixture::start(|settings| {
        let limits = &mut settings.preview;
        (limits.first_byte_s, limits.head_s, limits.stall_s) = (3, 3, 3);
    })
    .await;
    let (preview, sandbox) = fixture.running().await;
    let mut client = preview.send("GET /events", "").await;
    let (_, mut app) = sandbox.request().await;
    app.say("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n").await;
    assert_eq!(client.message().await.all("x-accel-buffering"), ["no"]);
    let mut clock = tokio::time::interval(std::time::Duration::from_millis(100));
    for n in 0..40 {
        clock.tick().await;
        app.say(&format!("data: {n}\n\n")).await;
        client.expect(&format!("data: {n}\n\n")).await;
    }
    drop(client);
    assert_eq!(app.rest().await, "");
    fixture.until_open(&preview, 0).await;
}
