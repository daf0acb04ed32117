//! Private previews: previewd's half of U2 and U6.

use redstone_common::ids::CredentialId;
use redstone_proto::previewd::RouteState;

use crate::harness::*;
use crate::wire::*;

async fn private() -> Fixture {
    Fixture::start(|settings| settings.preview.access = "private".into()).await
}

/// The `Cookie` line that a browser would send after `response`.
fn jar(response: &Message) -> String {
    format!("Cookie: {}\r\n", response.all("set-cookie")[0].split(';').next().unwrap())
}

#[tokio::test]
async fn a_ticket_buys_one_pass_for_one_preview_which_the_app_never_sees() {
    let fixture = private().await;
    let ((preview, sandbox), (other, _others)) = (fixture.running().await, fixture.running().await);
    let app = sandbox.serve(|_| reply(200, "", "inside"));
    let ticket = fixture.ticket(&preview);
    other.get(&ticket).await.assert_page(403, "spent-ticket");
    preview.ask(&format!("POST {ticket}"), "").await.assert_page(405, "bad-method");

    let entered = preview.get(&format!("{ticket}&to=/a%3Fb")).await;
    assert_eq!((entered.status(), entered.all("location")), (303, vec!["/a?b"]));
    assert!(
        entered.all("set-cookie")[0].ends_with("; Path=/; Max-Age=600; HttpOnly; SameSite=Lax")
    );
    let pass = jar(&entered);
    preview.get(&ticket).await.assert_page(403, "spent-ticket");
    preview.get("/").await.assert_page(403, "private");
    preview.ask("GET /", &pass.replace("=", "=9")).await.assert_page(403, "private");
    preview
        .ask("GET /", "Connection: upgrade\r\nUpgrade: websocket\r\n")
        .await
        .assert_page(403, "private");
    other.ask("GET /", &pass).await.assert_page(403, "private");
    assert!(app.seen().is_empty());

    let again = preview.ask(&format!("GET {ticket}&to=//evil.test"), &pass).await;
    assert_eq!((again.all("location"), again.all("set-cookie")), (vec!["/"], vec![]));
    let tossed = format!("Cookie: redstone-pass=from-a-sibling\r\n{pass}");
    assert_eq!(preview.ask("GET /", &tossed).await.body, "inside");
    assert!(!format!("{:?}", app.seen()).contains("redstone"));
}

#[tokio::test]
async fn a_pass_outlives_previewd_and_needs_no_redstoned() {
    let mut fixture = private().await;
    let (preview, sandbox) = fixture.running().await;
    let _app = sandbox.serve(|_| reply(200, "", "inside"));
    let pass = jar(&preview.get(&fixture.ticket(&preview)).await);
    fixture.restart().await;
    assert_eq!(preview.ask("GET /", &pass).await.body, "inside");
    *fixture.redstoned.is_down.lock().unwrap() = true;
    assert_eq!(preview.ask("GET /", &pass).await.body, "inside");
    preview.get(&fixture.ticket(&preview)).await.assert_page(503, "busy");
}

#[tokio::test]
async fn a_stranger_neither_wakes_a_private_preview_nor_learns_its_state() {
    let fixture = private().await;
    for state in [RouteState::Dormant, RouteState::Failed] {
        let (preview, _sandbox) = fixture.add(state).await;
        preview.get("/").await.assert_page(403, "private");
        preview.get("/.redstone/enter?ticket=guess").await.assert_page(403, "spent-ticket");
    }
    assert!(fixture.redstoned.wakes.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_link_with_a_ticket_also_opens_a_public_preview() {
    let fixture = Fixture::start(|_| {}).await;
    let (preview, _sandbox) = fixture.running().await;
    let entered = preview.get("/.redstone/enter?ticket=any&to=/a").await;
    assert_eq!((entered.all("location"), entered.all("set-cookie")), (vec!["/a"], vec![]));
}

#[tokio::test]
async fn an_ended_credential_loses_its_requests_downloads_and_websockets_and_no_other_does() {
    const UPGRADE: &str = "Connection: upgrade\r\nUpgrade: websocket\r\n";
    let fixture = private().await;
    let ((preview, sandbox), credential) = (fixture.running().await, CredentialId::random());
    let revoked = jar(&preview.get(&fixture.ticket_on(&credential, &preview)).await);
    let kept = jar(&preview.get(&fixture.ticket(&preview)).await);
    let open = async |cookie: &str, headers: &str, answer: &str| {
        let mut browser = preview.send("GET /", &format!("{cookie}{headers}")).await;
        let (_, mut app) = sandbox.request().await;
        app.say(answer).await;
        browser.message().await;
        (browser, app)
    };
    let (switch, endless) = (format!("HTTP/1.1 101 X\r\n{UPGRADE}\r\n"), "HTTP/1.1 200 X\r\n\r\n");
    let (mut socket, _app) = open(&revoked, UPGRADE, &switch).await;
    let (_unread, mut download) = open(&revoked, "", endless).await;
    let (mut kept_socket, mut kept_app) = open(&kept, UPGRADE, &switch).await;

    fixture.redstoned.ended_credentials.lock().unwrap().push(credential.to_string());
    download.flood(&"x".repeat(4096)).await;
    assert_eq!(socket.rest().await, "");
    preview.ask("GET /", &revoked).await.assert_page(403, "private");
    kept_app.say("still here").await;
    kept_socket.expect("still here").await;

    *fixture.redstoned.is_down.lock().unwrap() = true;
    preview.ask("GET /", &revoked).await.assert_page(503, "busy");
}

#[tokio::test]
async fn a_new_previewd_confirms_a_credential_before_it_admits_it() {
    let mut fixture = private().await;
    let ((preview, _sandbox), credential) = (fixture.running().await, CredentialId::random());
    let cookie = jar(&preview.get(&fixture.ticket_on(&credential, &preview)).await);
    fixture.restart().await;
    fixture.redstoned.ended_credentials.lock().unwrap().push(credential.to_string());
    preview.ask("GET /", &cookie).await.assert_page(403, "private");
}
