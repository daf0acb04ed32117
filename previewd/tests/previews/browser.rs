//! What only a real browser can show: cookies in frames, the origin of forms, and P5.

use redstone_common::config::PreviewdSettings;
use redstone_proto::previewd::RouteState;
use redstone_tests::certificates::Certificates;
use redstone_tests::{Browser, Page, json};
use tokio::net::TcpListener;

use crate::harness::*;
use crate::tls::use_tls;
use crate::wire::*;

const HTML: &str = "Content-Type: text/html\r\n";

/// An app with a strict sign-in, as security middleware and a framework's CSRF check would make it.
fn guarded_app(request: &Message) -> String {
    let headers = format!(
        "{HTML}X-Frame-Options: DENY\r\nContent-Security-Policy: frame-ancestors 'none'\r\n"
    );
    let session = "Set-Cookie: sid=1; Domain=apps.test; Path=/; SameSite=Strict\r\n";
    match (request.target(), request.all("origin").concat().as_str()) {
        ("/sign-in", "http://localhost:3000") => {
            reply(303, &format!("{session}Location: http://localhost:3000/\r\n"), "")
        }
        ("/by-script", _) => reply(200, "Set-Cookie: more=2\r\n", ""),
        ("/", _) => {
            let form = "<form method=post action=/sign-in><button>Sign in</button></form>";
            reply(
                200,
                &headers,
                &format!("<p>cookies [{}]</p>{form}", request.all("cookie").concat()),
            )
        }
        _ => reply(403, HTML, "refused"),
    }
}

/// A site whose page at `/?URL` frames that URL. Returns its origin.
async fn framing_site() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                while let Some(request) = stream.try_message().await {
                    let url =
                        request.target().split_once('?').map_or("about:blank", |(_, url)| url);
                    let headers = format!("{HTML}Set-Cookie: console=secret\r\n");
                    stream
                        .say(&reply(200, &headers, &format!("<iframe src='{url}'></iframe>")))
                        .await;
                }
            });
        }
    });
    origin
}

fn signs_in(page: &Page) {
    page.wait_for_text("cookies []");
    page.click("button");
    page.wait_for_text("cookies [sid=1]");
    page.eval("fetch('/by-script').then(() => { setTimeout(() => location.reload()) })");
    page.wait_for_text("more=2");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_app_signs_in_inside_the_consoles_frame_and_in_a_tab() {
    let (browser, console) = (Browser::launch(), framing_site().await);
    let files = Certificates::for_names(&["*.apps.test"]);
    type Host<'a> = &'a dyn Fn(&mut PreviewdSettings);
    let hosts: [(Host, bool); 3] = [
        (&|_| {}, true),
        (&|settings| use_tls(settings, &files), true),
        (&|settings| settings.preview.domain = "apps.test".into(), false),
    ];
    for (host, is_secure_context) in hosts {
        let fixture = Fixture::start(|settings| {
            (settings.origins.api, settings.preview.access) = (console.clone(), "private".into());
            host(settings);
        })
        .await;
        let (preview, sandbox) = fixture.running().await;
        let _app = sandbox.serve(guarded_app);
        let link = || format!("{}{}", preview.origin, fixture.ticket(&preview));
        let frame = browser.open(&format!("{console}/?{}", link())).frame("iframe");
        match is_secure_context {
            true => signs_in(&frame),
            false => frame.wait_for_text("open it in a new tab"),
        }
        signs_in(&browser.open(&link()));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_previews_script_reaches_neither_the_console_nor_a_sibling() {
    let (browser, console, stranger) =
        (Browser::launch(), framing_site().await, framing_site().await);
    let fixture = Fixture::start(|settings| {
        (settings.origins.api, settings.preview.domain) = (console.clone(), "apps.test".into());
        settings.preview.access = "public".into();
    })
    .await;
    let ((victim, victims), (spy, spies)) =
        (fixture.running().await, fixture.add(RouteState::Starting).await);
    let _apps = [victims.serve(guarded_app), spies.serve(guarded_app)];
    let tab = browser.open(&victim.origin);
    signs_in(&tab);
    tab.eval("localStorage.secret = 1; document.domain = 'apps.test'");

    let page = browser.open(&spy.origin);
    page.wait_for_text("This preview is starting");
    fixture.set(&spy, RouteState::Running, Some(&spies)).await;
    page.wait_for_text("cookies []");
    let attempts = |other: &str| {
        format!(
            "Promise.all([() => document.cookie, () => localStorage.length, \
              () => fetch('{other}/').then(answer => answer.status), \
              async () => {{ const tab = open('{other}/'); \
                const left = () => {{ try {{ return tab.location.href !== 'about:blank' }} catch {{ return true }} }}; \
                while (!left()) await new Promise(next => setTimeout(next, 20)); \
                return tab.location.pathname }}, \
             ].map(attempt => Promise.resolve().then(attempt).catch(error => error.name)))"
        )
    };
    assert_eq!(page.eval(&attempts(&spy.origin)), json!(["", 0, 200, "/"]));
    assert_eq!(page.eval(&attempts(&victim.origin)), json!(["", 0, "TypeError", "SecurityError"]));

    let frame = browser.open(&format!("{console}/?{}/", spy.origin)).frame("iframe");
    frame.wait_for_text("cookies []");
    let reach_up =
        "(() => { try { return parent.document.cookie } catch (error) { return error.name } })()";
    assert_eq!(frame.eval(reach_up), "SecurityError");
    let elsewhere = browser.open(&format!("{stranger}/?{}/", spy.origin));
    until(async || elsewhere.errors().concat().contains("frame-ancestors")).await;
}
