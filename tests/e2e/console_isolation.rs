//! What an app or a model says stays text in the console, and the preview's frame holds its app.

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Browser, Page, Redstone, http, json};

use crate::console::{FRAME, ask, button, open_place, set_up, visit};
use crate::tasks::{KEY, with_model, write};

/// Also a valid name for a file.
pub const MARKUP: &str = "<img src=x id=planted onerror=alert(1)>";

#[track_caller]
pub fn shows_markup_as_text(page: &Page, within: &str) {
    page.wait_for(&format!("{within} >> text={MARKUP} >> visible=true"));
    assert_eq!(page.eval("document.querySelectorAll('#planted, [src=x]').length"), 0);
}

#[test]
fn markup_in_names_logs_diffs_errors_and_model_text_stays_text() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let server = format!(
        "console.log('\\x1b[31m{MARKUP}'); require('http').createServer((_, response) => \
         response.setHeader('content-type', 'text/html').end(`<script>throw '{MARKUP}'</script>`))\
         .listen(3000)"
    );
    let manifest = r#"{"scripts": {"dev": "node server.js"}}"#;
    let made = redstone.import(MARKUP, &[("package.json", manifest), ("server.js", &server)]);
    let page = set_up(&redstone, &Browser::launch());
    shows_markup_as_text(&page, "[aria-label='Your projects']");

    visit(&page, &format!("/projects/{}", made["id"].as_str().unwrap()));
    shows_markup_as_text(&page, "header");
    shows_markup_as_text(&page, "[aria-label='Errors in the app']");
    let said = format!(
        "Said {MARKUP}\n\n{MARKUP}\n\n![picture](/x) [run](javascript:alert(1)) [api](/api/v1/backup) \
         [docs](https://docs.example/)"
    );
    model.script([write(MARKUP, MARKUP), Step::say(&said)]);
    ask(&page, MARKUP);
    page.wait_for_text("1 file changed");
    page.wait_for_text(&format!("Said {MARKUP}"));
    shows_markup_as_text(&page, "article");
    let outside = "[...document.querySelectorAll('article :is(a:not([href^=\"#\"]), p img)')].map((a) => a.href)";
    assert_eq!(page.eval(outside), json!(["https://docs.example/"]));

    for (tab, within) in
        [("Code", "[aria-label=Files]"), ("History", "dl ~ div"), ("Logs", "role=log")]
    {
        open_place(&page, tab);
        shows_markup_as_text(&page, within);
    }
    assert!(!page.text("role=log").contains("[31m"));
    visit(&page, "/settings/audit");
    page.wait_for("tbody tr");
    assert_eq!(page.eval("document.querySelectorAll('#planted').length"), 0);
}

#[test]
fn a_hostile_preview_gains_nothing_in_the_consoles_frame() {
    let redstone = Redstone::prepare().set("preview.access", "private").started();
    let html =
        "<!doctype html><html><head><title>app</title></head><h1>hostile</h1><input type=password>";
    let made = redstone.import("app", &[("index.html", html), ("other.html", html)]);
    let browser = Browser::launch();
    let page = set_up(&redstone, &browser);
    visit(&page, &format!("/projects/{}", made["id"].as_str().unwrap()));
    let (app, console) = (page.frame(FRAME), redstone.api_url());
    let console = console.trim_end_matches('/');
    // A click is what lets a frame without a sandbox navigate the top window.
    app.click("text=hostile");
    let (address, loads) = (page.eval("location.href"), page.loads());
    assert_eq!(
        app.eval("document.head.firstChild.nodeName + document.compatMode"),
        "TITLECSS1Compat"
    );

    for attempt in
        ["parent.document.title", "parent.sessionStorage", "top.location.href = '/other.html'"]
    {
        let script =
            format!("(() => {{ try {{ {attempt} }} catch (error) {{ return error.name }} }})()");
        assert_eq!(app.eval(&script), "SecurityError", "{attempt}");
    }
    assert_eq!(app.eval("document.cookie"), "");
    let stored =
        "localStorage.setItem('own', 1); [localStorage.getItem('own'), localStorage.length]";
    assert_eq!(app.eval(stored), json!(["1", 1]));
    let create = |name: &str, mode: &str| {
        format!(
            "fetch('{console}/api/v1/projects', {{method: 'POST', credentials: 'include', mode: '{mode}', \
             headers: {{'content-type': 'application/json'}}, body: '{{\"name\": \"{name}\", \"starter\": \"static\"}}'}})\
             .then((answer) => answer.ok, () => false)"
        )
    };
    assert_eq!([app.eval(&create("a", "cors")), app.eval(&create("b", "no-cors"))], [false; 2]);
    redstone.cli(&["files", "a"]).failed_with("NOT_FOUND");
    redstone.cli(&["files", "b"]).failed_with("NOT_FOUND");
    assert_eq!(page.eval(&create("c", "cors")), true);

    // The wrong origin and source; then the right origin, from a frame that the app made.
    page.eval("postMessage({redstone: 'error', text: 'forged'}, '*')");
    app.eval(
        "new Promise((onload) => document.body.append(Object.assign(document.createElement('iframe'), \
         {onload: () => onload(), srcdoc: `<script>top.postMessage({redstone: 'error', text: 'forged'}, '*')</script>`})))",
    );
    app.eval(
        "for (const data of [null, 'x', {redstone: 'error', text: {}}, {redstone: 'constructor', text: ''}, \
           {redstone: 'path', text: 'https://elsewhere.example/login'}]) parent.postMessage(data, '*');
         for (let n = 0; n < 500; n++) parent.postMessage({redstone: 'error', text: n + 'x'.repeat(50000)}, '*')",
    );
    app.click("[type=password]");
    page.wait_for_text("A sign-in may not stick here");
    let errors = page.text("[aria-label='Errors in the app']");
    assert!(
        errors.contains("ran into 10 errors")
            && !errors.contains("forged")
            && errors.len() < 21_000
    );
    assert_eq!(page.eval("document.querySelector('[aria-label=Address]').value"), "/");
    assert_eq!((page.eval("location.href"), page.loads()), (address, loads));

    page.fill("[aria-label=Address]", "/other.html");
    page.press("[aria-label=Address]", "Enter");
    page.wait_until("!document.body.innerText.includes('The app ran into')");
    app.wait_until("location.pathname === '/other.html'");
    app.eval("history.pushState(null, '', '/moved?on=1')");
    page.wait_until("document.querySelector('[aria-label=Address]').value === '/moved?on=1'");

    page.click(&button("Share"));
    page.click(&button("Create a link"));
    page.wait_for("[aria-label='Share link']");
    let origin = app.eval("location.origin");
    assert_eq!(http::get(&format!("{}/", origin.as_str().unwrap())).status, 403);
    let shared = page.eval("document.querySelector(`[aria-label='Share link']`).value");
    browser.another_profile().open(shared.as_str().unwrap()).wait_for_text("hostile");
}
