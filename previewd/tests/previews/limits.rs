//! Sizes, queues and time: P10.

use tokio::io::AsyncWriteExt;

use crate::harness::*;
use crate::wire::*;

const MIB: usize = 1 << 20;

fn chunk(bytes: usize) -> String {
    format!("{bytes:x}\r\n{}\r\n", "x".repeat(bytes))
}

#[tokio::test]
async fn a_request_body_is_capped_whether_declared_or_not() {
    let fixture = Fixture::start(|settings| settings.preview.request_mb = 1).await;
    let (preview, sandbox) = fixture.running().await;
    let declared = |bytes| format!("Content-Length: {bytes}\r\nExpect: 100-continue\r\n");
    preview.ask("POST /", &declared(MIB + 1)).await.assert_page(413, "request-too-large");

    let mut client = preview.send("POST /", "Transfer-Encoding: chunked\r\n").await;
    let (_, mut app) = sandbox.request().await;
    let excess = chunk(MIB + 1);
    let (_, received) = tokio::join!(client.write_all(excess.as_bytes()), app.rest());
    assert!(received.matches('x').count() <= MIB && !received.ends_with("\r\n0\r\n\r\n"));
    client.message().await.assert_page(413, "request-too-large");

    let _app = sandbox.serve(|request| reply(200, "", &request.body.len().to_string()));
    let mut client = preview.send("POST /", &declared(MIB)).await;
    assert_eq!(client.message().await.status(), 100);
    client.say(&"x".repeat(MIB)).await;
    assert_eq!(client.message().await.body, MIB.to_string());
}

#[tokio::test]
async fn a_response_is_capped_whether_declared_or_endless() {
    let fixture = Fixture::start(|settings| settings.preview.response_mb = 1).await;
    let (preview, sandbox) = fixture.running().await;
    let mut client = preview.send("GET /endless", "").await;
    let (_, mut app) = sandbox.request().await;
    app.say("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n").await;
    client.message().await;
    let piece = chunk(4096);
    let (_, received) = tokio::join!(app.flood(&piece), client.rest());
    assert!(received.matches('x').count() <= MIB && !received.ends_with("\r\n0\r\n\r\n"));

    let _app = sandbox
        .serve(|request| reply(200, "", &"x".repeat(request.target()[1..].parse().unwrap())));
    preview.get(&format!("/{}", MIB + 1)).await.assert_page(502, "response-too-large");
    assert_eq!(preview.get(&format!("/{MIB}")).await.body.len(), MIB);
}

#[tokio::test]
async fn a_full_preview_queues_then_refuses_while_another_answers() {
    let fixture = Fixture::start(|settings| {
        (settings.preview.max_requests, settings.preview.max_queued) = (1, 1)
    })
    .await;
    let ((full, sandbox), (other, others)) = (fixture.running().await, fixture.running().await);
    let _other_app = others.serve(|_| reply(200, "", "fine"));
    let mut first = full.send("GET /first", "").await;
    let (_, mut app) = sandbox.request().await;
    let spare = sandbox.offer().await.unwrap();
    let mut second = full.send("GET /second", "").await;
    fixture.until_open(&full, 2).await;
    full.get("/third").await.assert_page(503, "busy");
    assert_eq!(other.get("/").await.body, "fine");
    assert!(spare.try_read(&mut [0]).is_err(), "the second request did not wait its turn");

    app.say(&reply(200, "", "1")).await;
    assert_eq!(app.message().await.target(), "/second");
    app.say(&reply(200, "", "2")).await;
    assert_eq!(first.message().await.body + &second.message().await.body, "12");
}

#[tokio::test]
async fn a_hanging_app_and_a_dripping_upload_run_out_of_time() {
    let fixture = Fixture::start(|settings| settings.preview.first_byte_s = 2).await;
    let (preview, sandbox) = fixture.running().await;
    let mut waiting = preview.send("GET /", "").await;
    let (_, mut hung) = sandbox.request().await;
    let mut dripping = preview.send("POST /", "Content-Length: 100000\r\n").await;
    let _app = sandbox.called().await;
    until(async || dripping.write_all(b"x").await.is_err()).await;
    waiting.message().await.assert_page(504, "too-slow");
    assert_eq!(hung.rest().await, "");
    fixture.until_open(&preview, 0).await;
}

#[tokio::test]
async fn a_steady_upload_may_take_longer_than_the_first_byte_limit() {
    let fixture = Fixture::start(|settings| settings.preview.first_byte_s = 3).await;
    let (preview, sandbox) = fixture.running().await;
    let _app = sandbox.serve(|_| reply(200, "", "got it"));
    let mut client = preview.send("POST /", &format!("Content-Length: {}\r\n", 40 * 8192)).await;
    let mut clock = tokio::time::interval(std::time::Duration::from_millis(100));
    for _ in 0..40 {
        clock.tick().await;
        client.say(&"x".repeat(8192)).await;
    }
    assert_eq!(client.message().await.body, "got it");
}

#[tokio::test]
async fn a_client_that_stops_reading_holds_the_app_back_and_is_then_cut_off() {
    let fixture = Fixture::start(|settings| settings.preview.stall_s = 1).await;
    let (preview, sandbox) = fixture.running().await;
    let _deaf = preview.send("GET /", "").await;
    let (_, mut app) = sandbox.request().await;
    app.say("HTTP/1.1 200 OK\r\n\r\n").await;
    // The kernel's socket buffers take a few MiB. The cap on a response is 256.
    assert!(app.flood(&"x".repeat(65536)).await < 64 * MIB);
    fixture.until_open(&preview, 0).await;
}

#[tokio::test]
async fn silent_clients_give_up_their_places() {
    let fixture = Fixture::start(|settings| {
        (settings.preview.head_s, settings.preview.max_connections) = (1, 2)
    })
    .await;
    let (preview, sandbox) = fixture.running().await;
    let _app = sandbox.serve(|_| reply(200, "", "fine"));
    let began = std::time::Instant::now();
    let (mut mute, mut slow) = (preview.connect().await, preview.connect().await);
    slow.say("GET / HTTP/1.1\r\nHo").await;
    let mut next = preview.send("GET /", "").await;
    assert_eq!(next.message().await.body, "fine");
    assert!(began.elapsed().as_secs() >= 1, "a third connection was served");
    assert_eq!(mute.rest().await + &slow.rest().await + &next.rest().await, "");
}

#[tokio::test]
async fn a_fault_of_the_visitors_body_is_not_blamed_on_the_app() {
    let fixture = Fixture::start(|settings| settings.preview.first_byte_s = 3).await;
    let (preview, sandbox) = fixture.running().await;
    for body in ["zz\r\n", "1\r\nxx\r\n", "1\r\nx\r\nfffffffffffffffff\r\n", "0\r\n\rx"] {
        let mut client = preview.send("POST /", "Transfer-Encoding: chunked\r\n").await;
        let (_, mut app) = sandbox.request().await;
        client.say(body).await;
        client.message().await.assert_page(400, "bad-body");
        assert!(!app.rest().await.ends_with("0\r\n\r\n"), "{body:?} reached the app as a whole");
    }
    let mut cut_short = preview.send("POST /", "Content-Length: 9\r\n").await;
    let _app = sandbox.called().await;
    cut_short.shutdown().await.unwrap();
    cut_short.message().await.assert_page(400, "bad-body");

    let mut stalled = preview.send("POST /", "Content-Length: 9\r\n").await;
    let _app = sandbox.called().await;
    stalled.message().await.assert_page(408, "slow-request");
}
