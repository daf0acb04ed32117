//! Who gets in to a published app: L5 and U2.

use redstone_proto::previewd::apps_server::Apps;
use redstone_proto::previewd::{CustomDomain, DomainTable, Published, RouteState};
use redstone_tests::certificates::Certificates;
use redstone_tests::{Browser, json};
use tonic::Request;

use crate::harness::*;
use crate::owner::*;
use crate::tls::use_tls;
use crate::wire::*;

const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

fn greet(request: &Message) -> String {
    let name = request.all("redstone-user-name").concat();
    reply(200, "Content-Type: text/html\r\n", &format!("hello [{name}]"))
}

#[tokio::test]
async fn a_sign_in_gives_a_cookie_for_one_host_which_the_app_never_sees() {
    let fixture = Fixture::start(|_| {}).await;
    let (app, sandbox) = fixture.publish_server(private("crm")).await;
    let (sibling, _sandbox) = fixture.publish_server(private("wiki")).await;
    let server = sandbox.serve(greet);
    app.ask("GET /", "Redstone-User-Name: admin\r\n").await.assert_page(401, "sign-in");
    app.ask("POST /", NAVIGATION).await.assert_page(401, "sign-in");
    let sent = app.ask("GET /deals?page=2", NAVIGATION).await;
    let (console, state) = sent.all("location")[0].split_once("&state=").unwrap();
    assert_eq!(console, "http://127.0.0.1:8700/app-sign-in?host=crm.localhost");
    assert!(server.seen().is_empty());

    let ticket = fixture.redstoned.publishing.ticket(&app, "Zoë 100%");
    let enter = format!("GET /.redstone/enter?ticket={ticket}&state={state}");
    let other_browser = app.ask("GET /", NAVIGATION).await.cookie();
    for cookie in ["", other_browser.as_str()] {
        app.ask(&enter, cookie).await.assert_page(403, "spent-ticket");
    }
    sibling.ask(&enter, &sent.cookie()).await.assert_page(403, "spent-ticket");
    let entered = app.ask(&enter, &sent.cookie()).await;
    assert_eq!(entered.all("location"), ["/deals?page=2"]);
    app.ask(&enter, &sent.cookie()).await.assert_page(403, "spent-ticket");

    let cookie = entered.cookie();
    let headers = format!("{cookie}{}Cookie: own=1\r\nRedstone-User-Email: a@b\r\n", sent.cookie());
    assert_eq!(app.ask("GET /", &headers).await.body, "hello [Zo%C3%AB 100%25]");
    let seen = &server.seen()[0];
    assert_eq!(
        ["cookie", "redstone-user-id", "redstone-user-email"].map(|name| seen.all(name).concat()),
        ["own=1", "us1", ""]
    );
    sibling.ask("GET /", &cookie).await.assert_page(401, "sign-in");

    let domain = CustomDomain {
        host: "crm.example".into(),
        project_id: "of-crm".into(),
        ..Default::default()
    };
    fixture
        .previewd
        .set_domains(Request::new(DomainTable { domains: vec![domain] }))
        .await
        .unwrap();
    let custom = app.at(&app.host.replace("localhost", "example"));
    custom.ask("GET /", &cookie).await.assert_page(401, "sign-in");
    assert_eq!(
        custom.ask("GET /", &fixture.sign_in(&custom, "ada").await).await.body,
        "hello [ada]"
    );

    let sent = app.get("/.redstone/sign-in?to=//evil.example/").await;
    let state = sent.all("location")[0].split_once("&state=").unwrap().1;
    let back = app.ask(&format!("GET /.redstone/enter?state={state}"), &cookie).await;
    assert_eq!(back.all("location"), ["/"]);
    assert!(app.get("/.redstone/sign-out").await.all("set-cookie")[0].contains("Max-Age=0"));
}

#[tokio::test]
async fn a_signed_in_answer_is_not_cached_for_a_sibling() {
    let fixture = Fixture::start(|_| {}).await;
    let (app, sandbox) = fixture.publish_server(private("crm")).await;
    let _server = sandbox.serve(|_| reply(200, "Vary: accept\r\n", "rows"));
    let cookie = fixture.sign_in(&app, "ada").await;
    let asker = "origin, sec-fetch-site, sec-fetch-dest";
    assert_eq!(app.ask("GET /", &cookie).await.all("vary"), ["accept", asker]);
    fixture.set_site(&app, public("crm"), &[("index.html", "home")]).await;
    assert_eq!(app.ask("GET /", &cookie).await.all("vary"), [asker]);
    assert!(app.get("/").await.all("vary").is_empty());
}

#[tokio::test]
async fn an_open_path_admits_a_webhook_and_no_spelling_of_it_admits_more() {
    let fixture = Fixture::start(|_| {}).await;
    let published = Published { open_paths: vec!["/hooks".into()], ..private("crm") };
    let (app, sandbox) = fixture.publish_server(published.clone()).await;
    let _server = sandbox.serve(greet);
    for open in ["/hooks", "/hooks/stripe?a=/../b"] {
        let answer = app.ask(&format!("POST {open}"), "Redstone-User-Name: admin\r\n").await;
        assert_eq!(answer.body, "hello []");
    }
    for closed in
        ["/", "/hooksx", "/hooks/..;/admin", "/hooks/%252e%252e/admin", "/admin?/hooks", "//hooks"]
    {
        app.get(closed).await.assert_page(401, "sign-in");
    }
    app.get("/hooks/%2e%2e/admin").await.assert_page(400, "bad-path");
    assert_eq!(
        app.ask("GET /hooks", &fixture.sign_in(&app, "ada").await).await.body,
        "hello [ada]"
    );

    fixture.set_site(&app, published, &[("index.html", "inside"), ("hooks/a.txt", "a")]).await;
    assert_eq!(app.get("/hooks/a.txt").await.body, "a");
    app.get("/hooks/route").await.assert_page(404, "not-found");
}

#[tokio::test]
async fn taking_access_away_ends_a_published_apps_streams_and_websockets() {
    let fixture = Fixture::start(|_| {}).await;
    let (app, sandbox) = fixture.publish_server(private("crm")).await;
    let [ada, bob] = [fixture.sign_in(&app, "ada").await, fixture.sign_in(&app, "bob").await];
    let open = async |headers: &str, answer: &str| {
        let mut browser = app.send("GET /", headers).await;
        let (_, mut server) = sandbox.request().await;
        server.say(&format!("HTTP/1.1 {answer}\r\n")).await;
        browser.message().await;
        (browser, server)
    };
    let from = |origin: &str| format!("{ada}{UPGRADE}Origin: {origin}\r\n");
    let sibling = from(&app.origin.replace("crm", "wiki"));
    app.ask("GET /", &sibling).await.assert_page(403, "foreign-origin");
    let mut socket = open(&from(&app.origin), &format!("101 X\r\n{UPGRADE}")).await;
    let (mut stream, mut bobs) = (open(&ada, "200 X\r\n").await, open(&bob, "200 X\r\n").await);
    fixture.redstoned.publishing.visitors.lock().unwrap().retain(|visitor| visitor.name != "ada");
    assert_eq!(socket.0.rest().await + &stream.0.rest().await, "");
    app.ask("GET /", &ada).await.assert_page(401, "sign-in");

    fixture.set_app(&app, public("crm"), RouteState::Running, Some(&sandbox)).await;
    let mut strangers = open("", "200 X\r\n").await;
    fixture.set_app(&app, private("crm"), RouteState::Running, Some(&sandbox)).await;
    assert_eq!(strangers.0.rest().await, "");
    bobs.1.say("still here").await;
    bobs.0.expect("still here").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn under_one_registrable_domain_a_sibling_cannot_act_as_the_visitor() {
    let (browser, files) = (Browser::launch(), Certificates::for_names(&["*.apps.test"]));
    let console = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let fixture = Fixture::start(|settings| {
        use_tls(settings, &files);
        settings.origins.api = format!("http://{}", console.local_addr().unwrap());
    })
    .await;
    let (app, sandbox) = fixture.publish_server(private("crm")).await;
    let (sibling, siblings) = fixture.publish_server(public("wiki")).await;
    let (server, _other) = (sandbox.serve(greet), siblings.serve(greet));
    let ticket = fixture.redstoned.publishing.ticket(&app, "ada");
    let enter = format!("{}/.redstone/enter?ticket={ticket}", app.origin);
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = console.accept().await {
            let Some(request) = stream.try_message().await else { continue };
            let state = request.target().split_once("&state=").unwrap_or_default().1;
            stream.say(&reply(303, &format!("Location: {enter}&state={state}\r\n"), "")).await;
        }
    });

    let own = browser.open(&format!("{}/deals", app.origin));
    own.wait_for_text("hello [ada]");
    assert_eq!(own.eval("performance.getEntriesByType('navigation')[0].nextHopProtocol"), "h2");
    let attempts = format!(
        "(async origin => {{ \
           const loaded = (tag, set) => new Promise(done => {{ const it = document.createElement(tag); \
             it.onload = it.onerror = done; set(it); document.body.append(it) }}); \
           const ask = (path, more) => fetch(origin + path, {{ credentials: 'include', ...more }}).catch(() => {{}}); \
           await ask('/try/post', {{ method: 'POST', mode: 'no-cors', body: 'x', referrerPolicy: 'no-referrer' }}); \
           await ask('/try/get'); \
           for (const tag of ['img', 'iframe']) await loaded(tag, it => it.src = origin + '/try/' + tag); \
           await loaded('iframe', it => it.name = 'sink'); \
           await new Promise(done => {{ document.querySelector('[name=sink]').onload = done; \
             document.body.appendChild(Object.assign(document.createElement('form'), \
               {{ method: 'post', action: origin + '/try/form', target: 'sink' }})).submit() }}); \
           await new Promise(done => new WebSocket(origin.replace('http', 'ws') + '/try/socket').onclose = done); \
         }})('{}')",
        app.origin
    );
    let arrived = || {
        let tried =
            server.seen().into_iter().filter(|request| request.target().starts_with("/try/"));
        json!(tried.map(|request| request.all("redstone-user-name").concat()).collect::<Vec<_>>())
    };
    own.eval(&attempts);
    assert_eq!(arrived(), json!(vec!["ada"; 6]));
    let foreign = browser.open(&sibling.origin);
    foreign.wait_for_text("hello []");
    foreign.eval(&attempts.replace("'/try/", "'/try/again/"));
    assert_eq!(arrived(), json!([]));
    foreign.eval(&format!("setTimeout(() => location = '{}/link')", app.origin));
    foreign.wait_for_text("hello [ada]");
}
