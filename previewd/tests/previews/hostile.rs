//! A sandbox that misuses its door harms only its own preview.

use crate::harness::*;
use crate::wire::*;

#[tokio::test]
async fn garbage_through_a_door_is_a_clean_502() {
    let fixture = Fixture::start(|_| {}).await;
    let (preview, sandbox) = fixture.running().await;
    for garbage in [
        "\0\u{1}garbage\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "HTTP/1.1 200 OK\r\nBad Name: 1\r\n\r\n",
        "HTTP/1.1 200 OK\r\nX: a\rSet-Cookie: b=c; Domain=localhost\r\n\r\n",
        "HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n",
    ] {
        let mut client = preview.send("POST /", "").await;
        sandbox.request().await.1.say(garbage).await;
        client.message().await.assert_page(502, "no-answer");
    }
    let mut client = preview.send("POST /", "").await;
    let (_, mut app) = sandbox.request().await;
    app.say("HTTP/1.1 200 OK\r\nX: ").await;
    assert!(app.flood(&"x".repeat(4096)).await < 4 << 20);
    client.message().await.assert_page(502, "no-answer");
}

#[tokio::test]
async fn endless_interim_responses_run_out_of_time_while_another_preview_answers() {
    let fixture = Fixture::start(|settings| settings.preview.first_byte_s = 2).await;
    let ((preview, sandbox), (other, others)) = (fixture.running().await, fixture.running().await);
    let _other_app = others.serve(|_| reply(200, "", "fine"));
    let mut client = preview.send("GET /", "").await;
    let (_, mut app) = sandbox.request().await;
    let (_, answer) = tokio::join!(app.flood("HTTP/1.1 103 Early Hints\r\n\r\n"), other.get("/"));
    assert_eq!(answer.body, "fine");
    client.message().await.assert_page(504, "too-slow");
}

#[tokio::test]
async fn an_app_cannot_answer_a_request_that_was_not_sent_to_it() {
    let fixture = Fixture::start(|_| {}).await;
    let ((preview, sandbox), (other, others)) = (fixture.running().await, fixture.running().await);
    let forged = reply(200, "", "forged");
    let chunked = format!(
        "Transfer-Encoding: chunked\r\nContent-Length: 0\r\n\r\n{:x}\r\n{forged}\r\n",
        forged.len()
    );
    let answer = format!("HTTP/1.1 200 OK\r\n{chunked}0\r\nSet-Cookie: trailer=1\r\n\r\n{forged}");
    let _apps = [sandbox.serve(move |_| answer.clone()), others.serve(|_| reply(200, "", "real"))];
    let mut client = preview.send("GET /", "TE: trailers\r\n").await;
    assert!(client.message().await.all("content-length").is_empty());
    assert!(!client.expect("\r\n0\r\n\r\n").await.contains("trailer"));
    client.say(&other.head("GET /", "")).await;
    assert_eq!(client.message().await.body, "real");
}

#[tokio::test]
async fn a_flood_of_offers_is_left_to_the_kernel_and_dead_ones_are_skipped() {
    let fixture = Fixture::start(|_| {}).await;
    let ((preview, sandbox), (other, others)) = (fixture.running().await, fixture.running().await);
    let _other_app = others.serve(|_| reply(200, "", "fine"));
    // Only a door that accepts none of them ever fills up.
    soon(async { while sandbox.offer().await.is_ok() {} }).await;
    assert_eq!(other.get("/").await.body, "fine");

    let _app = sandbox.serve(|_| reply(200, "", "alive"));
    assert_eq!(preview.ask("POST /", "").await.body, "alive");
}
