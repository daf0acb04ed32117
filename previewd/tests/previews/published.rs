//! A published app's server: what it is told, what it may say, and how requests are held.

use redstone_proto::previewd::apps_server::Apps;
use redstone_proto::previewd::previews_server::Previews;
use redstone_proto::previewd::*;
use tonic::Request;

use crate::harness::*;
use crate::owner::*;
use crate::sandbox::Sandbox;
use crate::wire::*;

#[tokio::test]
async fn a_published_app_is_told_its_real_host_scheme_and_client() {
    let claims = "X-Forwarded-For: 10.9.9.9, 192.0.2.7\r\nX-Forwarded-Host: evil.example\r\n\
                  Forwarded: for=10.9.9.9\r\nRedstone_User_Name: admin\r\n";
    for (proxies, client) in [(vec![], "127.0.0.1"), (vec!["127.0.0.0/8".into()], "192.0.2.7")] {
        let fixture = Fixture::start(|settings| {
            (settings.preview.trusted_proxies, settings.preview.public_scheme) =
                (proxies, "https".into());
            settings.apps.domain = "apps.test".into();
        })
        .await;
        let (app, sandbox) = fixture.publish_server(public("crm")).await;
        let server = sandbox.serve(|_| reply(200, "", "fine"));
        let headers = format!("{claims}Origin: https://crm.apps.test\r\n");
        assert_eq!(app.ask("POST /", &headers).await.body, "fine");
        let fetch = FetchRequest {
            preview_id: app.id.to_string(),
            path: "/".into(),
            timeout_ms: 30_000,
            ..Default::default()
        };
        fixture.previewd.fetch(Request::new(fetch)).await.unwrap();
        let seen = server.seen();
        let told = ["host", "x-forwarded-host", "x-forwarded-proto", "x-forwarded-for", "origin"];
        assert_eq!(
            told.map(|name| seen[0].all(name).concat()),
            ["crm.apps.test", "crm.apps.test", "https", client, "https://crm.apps.test"]
        );
        assert!(!["10.9.9.9", "admin", "evil"].iter().any(|claim| seen[0].head.contains(claim)));
        assert_eq!(seen[1].all("host"), ["crm.apps.test"]);

        for other in ["wiki.apps.test", "crm.localhost", "a.crm.apps.test", "crm.apps.test:81"] {
            app.at(other).get("/").await.assert_page(404, "gone");
        }
        app.at(&format!("{}.localhost", app.id)).get("/").await.assert_page(404, "gone");
    }
}

#[tokio::test]
async fn a_published_app_keeps_its_headers_and_redirects_but_not_other_hosts_cookies() {
    let fixture = Fixture::start(|_| {}).await;
    let (app, sandbox) = fixture.publish_server(public("crm")).await;
    let kept = [
        ("location", "https://accounts.example/login"),
        ("content-security-policy", "frame-ancestors 'none'"),
        ("referrer-policy", "origin"),
        ("x-powered-by", "Express"),
        ("content-type", "text/html"),
    ];
    let server = sandbox.serve(move |request| {
        let own: String = kept.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let others = "Clear-Site-Data: \"*\"\r\nSet-Cookie: a=1; Domain=localhost\r\nSet-Cookie: redstone-pass=x\r\n";
        reply(request.target()[1..].parse().unwrap(), &(own + others), "<html><head></head></html>")
    });
    for status in [200, 302] {
        let framed =
            format!("{NAVIGATION}Sec-Fetch-Dest: iframe\r\nSec-Fetch-Site: cross-site\r\n");
        let answer = app.ask(&format!("GET /{status}"), &framed).await;
        assert_eq!((answer.status(), answer.body.as_str()), (status, "<html><head></head></html>"));
        for (name, value) in kept {
            assert_eq!(answer.all(name), [value]);
        }
        assert_eq!(
            (answer.all("set-cookie"), answer.all("clear-site-data")),
            (vec!["a=1"], vec![])
        );
    }
    server.seen();
    for secret in ["/.env", "/%2Eenv", "/data/app.sqlite", "/keys/server.PEM"] {
        app.get(secret).await.assert_page(404, "secret-file");
    }
    assert!(server.seen().is_empty());

    app.get("/500").await;
    let take = async || {
        fixture
            .previewd
            .take_traffic(Request::new(TrafficRequest {}))
            .await
            .unwrap()
            .into_inner()
            .apps
    };
    let traffic = &take().await[app.id.as_str()];
    assert_eq!((traffic.requests, traffic.client_errors, traffic.server_errors), (7, 4, 1));
    assert_eq!(traffic.latency_buckets.len(), redstone_proto::LATENCY_BOUNDS_MS.len() + 1);
    assert!(take().await.is_empty());
}

#[tokio::test]
async fn a_switch_holds_new_requests_lets_the_old_ones_end_and_fails_none() {
    let fixture = Fixture::start(|_| {}).await;
    let (app, old) = fixture.publish_server(public("crm")).await;
    let drain = async |timeout_ms| {
        let request = Request::new(DrainRequest { preview_id: app.id.to_string(), timeout_ms });
        fixture.previewd.drain(request).await.unwrap().get_ref().in_flight
    };
    let mut in_flight = app.send("POST /first", "").await;
    let (_, mut old_server) = old.request().await;
    let mut without_a_connection = app.send("POST /second", "").await;
    fixture.until_open(&app, 2).await;
    fixture.set_app(&app, public("crm"), RouteState::Starting, Some(&old)).await;
    let mut held = app.send("GET /third", NAVIGATION).await;
    assert_eq!(old.called().await.rest().await, "", "a held request reached the old server");
    assert_eq!(drain(0).await, 1);
    let answer = reply(200, "", "old");
    assert_eq!(tokio::join!(drain(30_000), old_server.say(&answer)).0, 0);
    assert_eq!(in_flight.message().await.body, "old");

    let new = Sandbox::create();
    let _server = new.serve(|request| reply(200, "", request.target()));
    fixture.set_app(&app, public("crm"), RouteState::Running, Some(&new)).await;
    assert_eq!(
        without_a_connection.message().await.body + &held.message().await.body,
        "/second/third"
    );

    fixture.set_app(&app, public("crm"), RouteState::Starting, None).await;
    let mut held = app.send("GET /", "").await;
    fixture.until_open(&app, 1).await;
    fixture.set_site(&app, public("crm"), &[("index.html", "static")]).await;
    assert_eq!(held.message().await.body, "static");
}

#[tokio::test]
async fn a_request_that_was_queued_before_a_switch_is_held_like_a_later_one() {
    let fixture = Fixture::start(|settings| settings.preview.first_byte_s = 3).await;
    let (app, old) = fixture.publish_server(public("crm")).await;
    let mut queued = app.send("POST /", "").await;
    fixture.until_open(&app, 1).await;
    fixture.set_app(&app, public("crm"), RouteState::Starting, Some(&old)).await;
    // A later request that is not held runs out of time.
    let (preview, _sandbox) = fixture.add(RouteState::Starting).await;
    preview.get("/").await.assert_page(503, "starting");

    let new = Sandbox::create();
    let _server = new.serve(|_| reply(200, "", "new"));
    fixture.set_app(&app, public("crm"), RouteState::Running, Some(&new)).await;
    assert_eq!(queued.message().await.body, "new");
}

#[tokio::test]
async fn a_page_waits_for_a_sleeping_app_longer_than_for_a_preview() {
    let fixture = Fixture::start(|_| {}).await;
    let (app, sandbox) = fixture.publish_server(public("crm")).await;
    fixture.set_app(&app, public("crm"), RouteState::Dormant, None).await;
    let mut waiting = app.send("GET /", NAVIGATION).await;
    until(async || fixture.redstoned.wakes.lock().unwrap().contains(&app.id.to_string())).await;
    let (preview, _sandbox) = fixture.add(RouteState::Starting).await;
    preview.ask("GET /", NAVIGATION).await.assert_page(503, "starting");

    let _server = sandbox.serve(|_| reply(200, "", "awake"));
    fixture.set_app(&app, public("crm"), RouteState::Running, Some(&sandbox)).await;
    assert_eq!(waiting.message().await.body, "awake");
}

#[tokio::test]
async fn awake_and_static_apps_answer_while_redstoned_is_away() {
    let mut fixture = Fixture::start(|_| {}).await;
    let (app, sandbox) = fixture.publish_server(private("crm")).await;
    let _server =
        sandbox.serve(|request| reply(200, "", &request.all("redstone-user-name").concat()));
    let site = fixture.publish_site(public("docs"), &[("index.html", "docs")]).await;
    let cookie = fixture.sign_in(&app, "ada").await;
    fixture.restart().await;
    for is_down in [false, true] {
        *fixture.redstoned.is_down.lock().unwrap() = is_down;
        assert_eq!(app.ask("GET /", &cookie).await.body + &site.get("/").await.body, "adadocs");
        app.get("/").await.assert_page(401, "sign-in");
    }
}
