//! The route table, the pages for its states, waking, restarts and `Fetch`.

use redstone_proto::previewd::previews_server::Previews;
use redstone_proto::previewd::{FetchRequest, FetchResponse, Route, RouteState, RouteTable};
use tonic::{Code, Request};

use crate::harness::*;
use crate::sandbox::Sandbox;
use crate::wire::*;

#[tokio::test]
async fn a_removed_preview_is_gone_with_its_door_and_connections() {
    let fixture = Fixture::start(|_| {}).await;
    let (preview, sandbox) = fixture.running().await;
    let mut streaming = preview.send("GET /events", "").await;
    let (_, mut app) = sandbox.request().await;
    app.say("HTTP/1.1 200 OK\r\n\r\nstart").await;
    streaming.expect("start").await;
    let mut waiting = preview.send("GET /", "").await;
    fixture.until_open(&preview, 2).await;

    let stale = fixture.redstoned.table();
    fixture.remove(&preview).await;
    fixture.remove(&preview).await;
    fixture.previewd.set_routes(Request::new(stale)).await.unwrap();
    waiting.message().await.assert_page(404, "gone");
    preview.get("/").await.assert_page(404, "gone");
    assert!(!streaming.rest().await.ends_with("0\r\n\r\n"), "a cut stream must not look whole");
    assert_eq!(app.rest().await, "");
    until(async || sandbox.offer().await.is_err()).await;
}

#[tokio::test]
async fn pages_say_what_happened_and_show_no_internals() {
    let fixture = Fixture::start(|_| {}).await;
    for (state, status, name, words) in [
        (RouteState::Starting, 503, "starting", "is starting"),
        (RouteState::Failed, 502, "crashed", "logs in Redstone say why"),
    ] {
        let (preview, sandbox) = fixture.add(state).await;
        let page = preview.ask("GET /echo-me", NAVIGATION).await;
        page.assert_page(status, name);
        assert!(page.body.contains(words) && page.all("refresh").len() == 1, "{page:?}");
        let text = format!("{page:?}");
        assert!(
            [sandbox.id.as_str(), "doors/", "echo-me"].iter().all(|inner| !text.contains(inner))
        );
    }
    let (crashed, _sandbox) = fixture.add(RouteState::Failed).await;
    assert!(crashed.get("/").await.body.starts_with("This app has crashed."));
    assert!(crashed.ask("POST /", NAVIGATION).await.all("refresh").is_empty());
}

#[tokio::test]
async fn requests_wake_a_dormant_preview_once_and_wait_for_it() {
    let fixture = Fixture::start(|_| {}).await;
    let (preview, sandbox) = (fixture.unrouted(), Sandbox::create());
    let _app = sandbox.serve(|_| reply(200, "", "awake"));
    for spell in 1..=2 {
        fixture.set(&preview, RouteState::Dormant, None).await;
        let mut clients = Vec::new();
        for _ in 0..5 {
            clients.push(preview.send("GET /", "").await);
        }
        fixture.until_open(&preview, 5).await;
        until(async || fixture.redstoned.wakes.lock().unwrap().len() >= spell).await;
        assert_eq!(fixture.set(&preview, RouteState::Starting, Some(&sandbox)).await.open, 5);
        fixture.set(&preview, RouteState::Running, Some(&sandbox)).await;
        for mut client in clients {
            assert_eq!(client.message().await.body, "awake");
        }
        assert_eq!(*fixture.redstoned.wakes.lock().unwrap(), vec![preview.id.as_str(); spell]);
    }
    until(async || fixture.activity(&preview).await.idle_ms > 0).await;
}

#[tokio::test]
async fn a_wake_that_fails_is_asked_again_until_the_time_is_up() {
    let fixture = Fixture::start(|settings| settings.preview.first_byte_s = 4).await;
    let (preview, _sandbox) = fixture.add(RouteState::Dormant).await;
    *fixture.redstoned.is_down.lock().unwrap() = true;
    preview.get("/").await.assert_page(503, "starting");
    assert!(fixture.redstoned.wakes.lock().unwrap().len() > 1);
}

#[tokio::test]
async fn waiting_requests_follow_a_preview_to_its_new_sandbox() {
    let fixture = Fixture::start(|_| {}).await;
    let ((preview, _old), new) = (fixture.running().await, Sandbox::create());
    let mut client = preview.send("POST /", "Content-Length: 4\r\n").await;
    client.say("kept").await;
    fixture.until_open(&preview, 1).await;
    let _app = new.serve(|request| reply(200, "", &request.body));
    fixture.set(&preview, RouteState::Running, Some(&new)).await;
    assert_eq!(client.message().await.body, "kept");
}

#[tokio::test]
async fn after_a_restart_requests_wait_for_the_routes_and_the_doors_come_back() {
    let mut fixture = Fixture::start(|_| {}).await;
    let (preview, sandbox) = fixture.running().await;
    let _app = sandbox.serve(|_| reply(200, "", "same URL"));
    *fixture.redstoned.is_down.lock().unwrap() = true;
    fixture.restart().await;
    let mut program = preview.send("GET /", "").await;
    preview.ask("GET /", NAVIGATION).await.assert_page(503, "starting");
    *fixture.redstoned.is_down.lock().unwrap() = false;
    assert_eq!(program.message().await.body, "same URL");
}

#[tokio::test]
async fn changes_apply_only_to_a_table_that_they_follow_and_leave_the_other_routes_alone() {
    let fixture = Fixture::start(|_| {}).await;
    let ((kept, sandbox), other) = (fixture.running().await, fixture.unrouted());
    let _app = sandbox.serve(|_| reply(200, "", "fine"));
    let RouteTable { version, mut routes, .. } = fixture.redstoned.table();
    let sharing = Route { preview_id: other.id.to_string(), ..routes.remove(0) };
    let failed = Route { state: RouteState::Failed.into(), sandbox_id: None, ..sharing.clone() };
    let change = async |since: u64, version: u64, routes: &[&Route], removed: &[&Preview]| {
        let routes = routes.iter().copied().cloned().collect();
        let removed = removed.iter().map(|preview| preview.id.to_string()).collect();
        let changes = RouteTable { version, since: Some(since), routes, removed };
        let set = fixture.previewd.set_routes(Request::new(changes)).await;
        set.map(|set| set.get_ref().needs_all).map_err(|refusal| refusal.code())
    };

    assert_eq!(change(version + 1, version + 2, &[&failed], &[&kept]).await, Ok(true));
    assert_eq!(change(0, version + 2, &[&sharing], &[]).await, Err(Code::InvalidArgument));
    other.get("/").await.assert_page(404, "gone");
    assert_eq!(change(0, version + 2, &[&failed], &[]).await, Ok(false));
    // It was overtaken on its way.
    assert_eq!(change(0, version + 1, &[], &[&kept, &other]).await, Ok(false));
    other.get("/").await.assert_page(502, "crashed");
    assert_eq!(kept.get("/").await.body, "fine");

    assert_eq!(change(version + 2, version + 3, &[&sharing], &[&kept]).await, Ok(false));
    kept.get("/").await.assert_page(404, "gone");
}

#[tokio::test]
async fn a_bad_table_changes_nothing_and_a_lost_door_costs_only_its_own_preview() {
    let fixture = Fixture::start(|_| {}).await;
    let (preview, sandbox) = fixture.running().await;
    let _app = sandbox.serve(|_| reply(200, "", "fine"));
    let good = fixture.redstoned.table().routes.remove(0);
    let other =
        Route { preview_id: fixture.unrouted().id.to_string(), sandbox_id: None, ..good.clone() };
    for bad in [
        Route { preview_id: "x".into(), ..other.clone() },
        Route { sandbox_id: Some("../files/x".into()), ..other.clone() },
        Route { sandbox_id: good.sandbox_id.clone(), ..other.clone() },
        Route { state: 9, ..other.clone() },
        Route { sandbox_id: None, ..good.clone() },
    ] {
        let routes = vec![good.clone(), bad];
        let table = RouteTable { version: u64::MAX, routes, ..Default::default() };
        let refusal = fixture.previewd.set_routes(Request::new(table)).await.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument);
    }
    let (lost, unmade) =
        (fixture.unrouted(), Sandbox { id: "sb0000000000000000".parse().unwrap() });
    fixture.set(&lost, RouteState::Running, Some(&unmade)).await;
    lost.get("/").await.assert_page(502, "no-answer");
    assert_eq!(preview.get("/").await.body, "fine");
}

async fn fetch(
    fixture: &Fixture,
    preview: &Preview,
    path: &str,
    timeout_ms: u32,
) -> tonic::Result<FetchResponse> {
    let (preview_id, accept) = (preview.id.to_string(), "text/html".into());
    let request =
        FetchRequest { preview_id, path: path.into(), accept, timeout_ms, max_body_bytes: 5 };
    fixture.previewd.fetch(Request::new(request)).await.map(tonic::Response::into_inner)
}

#[tokio::test]
async fn fetch_reaches_a_starting_app_and_is_bounded() {
    let fixture = Fixture::start(|_| {}).await;
    let (preview, sandbox) = fixture.add(RouteState::Starting).await;
    let failure =
        async |preview, path| fetch(&fixture, preview, path, 50).await.unwrap_err().code();
    let unrouted = fixture.unrouted();
    assert_eq!(failure(&preview, "/").await, Code::FailedPrecondition);
    assert_eq!(failure(&unrouted, "/").await, Code::FailedPrecondition);
    for path in ["/../x", "http://evil.test/", "/ HTTP/1.1\r\nX: y", ""] {
        assert_eq!(failure(&preview, path).await, Code::InvalidArgument);
    }
    let app = async {
        drop(sandbox.called().await);
        let (request, mut app) = sandbox.request().await;
        assert_eq!(
            (request.all("host"), request.all("accept")),
            (vec!["localhost:3000"], vec!["text/html"])
        );
        assert_eq!(fixture.activity(&preview).await.open, 0);
        app.say(
            "HTTP/1.1 302 X\r\nContent-Type: a/b\r\nLocation: http://localhost:3000/in\r\n\r\n",
        )
        .await;
        app.flood("endless").await;
    };
    let (fetched, ()) = tokio::join!(fetch(&fixture, &preview, "/", 30_000), app);
    let expected = FetchResponse {
        status: 302,
        content_type: "a/b".into(),
        location: "/in".into(),
        body: "endle".into(),
    };
    assert_eq!(fetched.unwrap(), expected);
}
