//! HTTP/2, custom domains' certificates, plain HTTP, and the limits for each client: L6 and L7.

use std::fs::read_to_string;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use redstone_proto::previewd::apps_server::Apps;
use redstone_proto::previewd::{Certificate, CustomDomain, DomainTable, RouteState};
use redstone_tests::certificates::Certificates;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};

use crate::harness::*;
use crate::owner::*;
use crate::tls::{connect_tls, use_tls};
use crate::wire::*;

#[tokio::test]
async fn over_http2_a_stalled_stream_ends_alone_and_the_app_gets_plain_requests() {
    let files = Certificates::for_names(&["*.apps.test"]);
    let fixture = Fixture::start(|settings| {
        use_tls(settings, &files);
        settings.preview.stall_s = 1;
    })
    .await;
    let (app, sandbox) = fixture.publish_server(public("crm")).await;
    let stream = TokioIo::new(connect_tls(&app, &files, "h2").await.unwrap());
    let (sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    let send = |method: &str, path: &str, body: &'static str| {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", app.origin));
        let request = request.header("cookie", "a=1").header("cookie", "b=2");
        tokio::spawn(
            sender.clone().send_request(request.body(Full::new(Bytes::from(body))).unwrap()),
        )
    };

    let slow = send("POST", "/slow?a=1", "body");
    let (request, mut slow_server) = sandbox.request().await;
    assert!(request.head.starts_with("POST /slow?a=1 HTTP/1.1\r\n"), "{request:?}");
    assert_eq!(
        (request.all("host"), request.all("cookie")),
        (vec![app.host.as_str()], vec!["a=1; b=2"])
    );
    assert_eq!(request.body, "body");
    let stalled = send("GET", "/stalled", "");
    let (_, mut stalled_server) = sandbox.request().await;
    stalled_server.say("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart").await;
    assert!(soon(stalled.await.unwrap().unwrap().into_body().collect()).await.is_err());
    slow_server.say(&reply(200, "", "late")).await;
    assert_eq!(
        slow.await.unwrap().unwrap().into_body().collect().await.unwrap().to_bytes(),
        "late"
    );

    let page = send("HEAD", "/.env", "").await.unwrap().unwrap();
    assert_eq!(page.status(), 404);
    assert_eq!(page.into_body().collect().await.unwrap().to_bytes(), "");
}

#[tokio::test]
async fn a_custom_domain_has_its_own_certificate_and_plain_http_only_redirects() {
    let [own, challenge] = [(); 2].map(|()| Certificates::for_names(&["crm.example"]));
    let pem = |files: &Certificates| {
        let [chain, key] =
            [&files.cert_file, &files.key_file].map(|file| read_to_string(file).unwrap());
        Some(Certificate { chain, key })
    };
    let mut fixture = Fixture::start(|_| {}).await;
    let (app, sandbox) = fixture.publish_server(public("crm")).await;
    let _server =
        sandbox.serve(|request| reply(200, "", &request.all("x-forwarded-proto").concat()));
    let custom = app.at(&app.host.replace("localhost", "example"));
    custom.get("/").await.assert_page(404, "gone");
    fixture.on_the_plain_port(&custom).get("/").await.assert_page(404, "gone");

    let mut domain = CustomDomain {
        host: "crm.example".into(),
        project_id: "of-crm".into(),
        certificate: None,
        challenge: pem(&challenge),
    };
    let table = DomainTable { domains: vec![domain.clone()] };
    fixture.previewd.set_domains(tonic::Request::new(table)).await.unwrap();
    assert_eq!(custom.get("/").await.body, "http");
    assert!(connect_tls(&custom, &challenge, "http/1.1").await.is_err());
    assert_eq!(connect_tls(&custom, &challenge, "acme-tls/1").await.unwrap().rest().await, "");

    (domain.certificate, domain.challenge) = (pem(&own), None);
    fixture.redstoned.publishing.domains.lock().unwrap().domains = vec![domain];
    fixture.restart().await;
    let mut client = connect_tls(&custom, &own, "http/1.1").await.unwrap();
    client.say(&custom.head("GET /", "")).await;
    assert_eq!(client.message().await.body, "https");
    assert!(connect_tls(&custom, &own, "acme-tls/1").await.is_err());
    for plain in [custom.clone(), fixture.on_the_plain_port(&custom).at("crm.example")] {
        let moved = plain.ask("POST /a?b=1", "").await;
        assert_eq!(
            (moved.status(), moved.all("location").concat()),
            (308, format!("https://{}/a?b=1", custom.host))
        );
    }
    assert_eq!(app.get("/").await.body, "http");
}

async fn connect_from(last: u8, app: &Preview) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, last], 0).into()).unwrap();
    socket.connect(([127, 0, 0, 1], app.port).into()).await.unwrap()
}

#[tokio::test]
async fn one_address_cannot_use_up_the_listener() {
    let fixture = Fixture::start(|settings| {
        (settings.preview.client_connections, settings.preview.client_rate) = (2, 1);
        settings.preview.trusted_proxies = vec!["127.0.0.9".into()];
    })
    .await;
    let app = fixture.publish_site(public("site"), &[("index.html", "home")]).await;
    let (preview, _sandbox) = fixture.add(RouteState::Failed).await;
    let ask = async |stream: &mut TcpStream, to: &Preview, headers: &str| {
        stream.write_all(to.head("GET /", headers).as_bytes()).await.ok()?;
        soon(stream.try_message()).await.map(|answer| answer.status())
    };
    let mut kept = Vec::new();
    for (last, third) in [(2, None), (1, Some(200)), (9, Some(200))] {
        for expected in [Some(200), Some(200), third] {
            kept.push(connect_from(last, &app).await);
            assert_eq!(ask(kept.last_mut().unwrap(), &app, "").await, expected, "127.0.0.{last}");
        }
    }

    until(async || ask(&mut kept[0], &app, "X-Forwarded-For: 127.0.0.1\r\n").await == Some(429))
        .await;
    until(async || ask(&mut kept[1], &preview, "").await == Some(429)).await;
    until(async || ask(&mut kept[6], &app, "X-Forwarded-For: 192.0.2.1\r\n").await == Some(429))
        .await;
    assert_eq!(ask(&mut kept[6], &app, "X-Forwarded-For: 192.0.2.2\r\n").await, Some(200));
    for _ in 0..50 {
        assert_eq!(ask(&mut kept[3], &app, "").await, Some(200));
    }
    kept.clear();
    until(async || ask(&mut connect_from(2, &app).await, &app, "").await.is_some()).await;
}

#[tokio::test]
async fn one_address_gets_half_of_an_apps_slots_and_of_its_queue() {
    let fixture = Fixture::start(|settings| {
        (settings.preview.max_requests, settings.preview.max_queued) = (2, 2);
    })
    .await;
    let (app, sandbox) = fixture.publish_server(public("crm")).await;
    let send = async |last: u8, line: &str| {
        let mut stream = connect_from(last, &app).await;
        stream.say(&app.head(line, "")).await;
        stream
    };
    let mut first = send(2, "POST /first").await;
    let (_, mut first_server) = sandbox.request().await;
    let _second = send(2, "POST /second").await;
    fixture.until_open(&app, 2).await;
    assert_eq!(send(2, "POST /third").await.message().await.status(), 503);

    let _other = send(3, "POST /other").await;
    let (request, _other_server) = sandbox.request().await;
    assert_eq!(request.target(), "/other");
    first_server.say(&reply(200, "", "done")).await;
    assert_eq!(first.message().await.body, "done");
    assert_eq!(sandbox.request().await.0.target(), "/second");
}

#[tokio::test]
async fn previews_behind_an_unlisted_proxy_work_and_leave_room_for_apps() {
    let fixture = Fixture::start(|settings| {
        (settings.preview.client_connections, settings.preview.client_rate) = (2, 1);
        (settings.preview.max_connections, settings.preview.head_s) = (32, 600);
    })
    .await;
    let app = fixture.publish_site(public("site"), &[("index.html", "home")]).await;
    let (preview, sandbox) = fixture.add(RouteState::Running).await;
    let _server = sandbox.serve(|_| reply(200, "", "fine"));
    let ask = async |stream: &mut TcpStream, to: &Preview| {
        stream.write_all(to.head("GET /", "").as_bytes()).await.ok()?;
        soon(stream.try_message()).await.map(|answer| answer.status())
    };
    let mut kept = Vec::new();
    loop {
        let mut stream = connect_from(2, &app).await;
        let Some(status) = ask(&mut stream, &preview).await else { break };
        assert_eq!(status, 200);
        kept.push(stream);
    }
    // The plain port's listener holds a slot while it waits.
    assert!((23..=24).contains(&kept.len()), "{}", kept.len());
    assert_eq!(ask(&mut connect_from(3, &app).await, &app).await, Some(200));

    assert_eq!(ask(&mut kept[2], &app).await, Some(429));
    assert_eq!(kept[2].rest().await, "");
    assert_eq!(ask(&mut kept[0], &app).await, Some(200));
    until(async || ask(&mut kept[0], &app).await == Some(429)).await;
    assert_eq!(ask(&mut kept[0], &preview).await, Some(200));
}

#[tokio::test]
async fn over_http2_an_answer_holds_its_place_until_the_client_has_taken_it() {
    let files = Certificates::for_names(&["*.apps.test"]);
    let fixture = Fixture::start(|settings| {
        use_tls(settings, &files);
        settings.preview.max_connections = 16;
    })
    .await;
    let app = fixture.publish_site(public("site"), &[("index.html", "home")]).await;
    let stream = TokioIo::new(connect_tls(&app, &files, "h2").await.unwrap());
    let mut client = hyper::client::conn::http2::Builder::new(TokioExecutor::new());
    let (sender, connection) =
        client.initial_stream_window_size(1).handshake(stream).await.unwrap();
    tokio::spawn(connection);
    let get = async || {
        let request = http::Request::get(format!("{}/", app.origin)).body(Full::<Bytes>::default());
        soon(sender.clone().send_request(request.unwrap())).await.unwrap()
    };
    let mut unread = Vec::new();
    for _ in 0..16 {
        unread.push(get().await);
    }
    assert_eq!([unread[0].status(), unread[15].status()], [200, 429]);
    assert_eq!(unread[0].headers()["content-length"], "4");
    drop(unread);
    until(async || get().await.status() == 200).await;
}
