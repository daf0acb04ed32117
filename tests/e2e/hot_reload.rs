//! The open page follows the project.

use redstone_tests::{Browser, Page, Redstone, http, json, wait_until};

use crate::console::{FRAME, set_up, visit};

/// Lets a test hold back the answers whose path has some word in it, and restart the server.
const CONFIG: &str = "let word, held = [];
export default { plugins: [{ name: 'gate', configureServer: (server) => void server.middlewares.use(
    ({ url }, response, next) => {
        const [path, query] = url.split('?');
        if (path === '/hold') word = query;
        else if (path === '/release') word = void held.splice(0).forEach((answer) => answer());
        else if (path === '/restart') setImmediate(() => server.restart());
        else if (path !== '/held') return word && path.includes(word) ? held.push(next) : next();
        response.end(String(held.length));
    },
) }] };";

fn shows(words: &str) -> String {
    format!("document.querySelector('h1').innerText = '{words}'; import.meta.hot.accept();")
}

/// Returns the project's id.
fn vite_project(redstone: &Redstone, config: &str) -> String {
    let manifest =
        json!({"type": "module", "scripts": {"dev": "vite"}, "devDependencies": {"vite": "^8"}});
    let page =
        |module| format!("<!doctype html><h1></h1><script type=module src=/{module}></script>");
    let lazy = "import.meta.hot.on('vite:afterUpdate', () => window.heard = true);
        window.begin = () => void import('./both.js');";
    let made = redstone.import(
        "app",
        &[
            ("package.json", &manifest.to_string()),
            ("vite.config.js", config),
            ("index.html", &page("words.js")),
            ("words.js", &shows("First")),
            ("lazy.html", &page("lazy.js")),
            ("lazy.js", lazy),
            ("both.js", "import './slow.js'; import './words.js';"),
            ("slow.js", "export {};"),
        ],
    );
    made["id"].as_str().unwrap().to_owned()
}

fn await_fetched(page: &Page, path: &str) {
    page.wait_until(&format!(
        "performance.getEntriesByType('resource').some(({{ name }}) => name.includes('{path}'))"
    ));
}

#[test]
fn an_edit_that_lands_while_the_page_loads_is_not_missed() {
    let redstone = Redstone::start();
    vite_project(&redstone, CONFIG);
    let url = redstone.preview("app");
    let get = |target: &str| http::get(&format!("{url}{target}")).text();
    let edit = |words: &str| {
        redstone.put("app", "words.js", shows(words));
        wait_until("the server to have the edit", || get("words.js").contains(words));
    };
    let page = Browser::launch().open(&format!("{url}held"));

    // Before hot reload has connected.
    get("hold?@vite/client");
    page.eval("void location.assign('/')");
    await_fetched(&page, "words.js");
    edit("Second");
    get("release");
    page.wait_for_text("Second");

    // After it, while the edited module waits for another.
    get("hold?slow.js");
    page.goto(&format!("{url}lazy.html"));
    await_fetched(&page, ".redstone/revision");
    page.eval("begin()");
    await_fetched(&page, "words.js");
    edit("Third");
    page.wait_until("window.heard");
    get("release");
    page.wait_until("window.begin && !window.heard");
    page.eval("begin()");
    page.wait_for_text("Third");

    // After a restart, of which the page that was loading knows nothing.
    get("hold?env.mjs");
    page.eval("void location.assign('/')");
    wait_until("the page to have Vite's client", || get("held") == "1");
    get("restart");
    await_fetched(&page, ".redstone/revision");

    // An edit that the page does hear reloads nothing.
    let loads = page.loads();
    edit("Fourth");
    page.wait_for_text("Fourth");
    assert_eq!(page.loads(), loads);
}

#[test]
fn an_edit_that_lands_before_the_watcher_is_ready_is_not_missed() {
    let redstone = Redstone::start();
    let stuck = "import { readFileSync } from 'node:fs';
        console.log('The config has been read');
        while (readFileSync('vite.config.js', 'utf8').includes('readFileSync')) {
            await new Promise((resolve) => setTimeout(resolve, 20));
        }
        export default {};";
    vite_project(&redstone, stuck);
    redstone.put("app", "words.js", shows("Mode: ' + import.meta.env.MODE + '"));
    let mut starting = redstone.spawn(&["preview", "app"]);
    wait_until("Vite to start", || redstone.cli(&["logs", "app"]).stdout.contains("has been read"));
    redstone.put("app", "vite.config.js", "export default { mode: 'edited' };");
    let url = starting.finish().succeeded().json()["url"].take();
    Browser::launch().open(url.as_str().unwrap()).wait_for_text("Mode: edited");
}

#[test]
fn a_frame_without_third_party_cookies_follows_a_restart_of_the_dev_server() {
    let redstone = Redstone::prepare().set("preview.access", "private").started();
    let id = vite_project(&redstone, "export default {};");
    redstone.put("app", "words.js", shows("Word: ' + import.meta.env.VITE_WORD + '"));
    let console = set_up(&redstone, &Browser::launch());
    visit(&console, &format!("/projects/{id}"));
    let frame = console.frame(FRAME);
    frame.wait_for_text("Word: undefined");
    let is_blocked = frame.eval("!(localStorage instanceof Storage)");
    assert_eq!(is_blocked, true, "this browser must block third-party cookies");

    // The console loads a frame anew, with a new ticket, when it has reported an error.
    let ticket = "document.querySelector('iframe').src";
    let first = console.eval(ticket);
    redstone.put("app", ".env", "VITE_WORD=restarted");
    frame.wait_for_text("Word: restarted");
    redstone.put("app", "words.js", shows("Still following"));
    frame.wait_for_text("Still following");
    assert_eq!(console.eval(ticket), first);
}

#[test]
fn a_static_project_follows_every_save() {
    let redstone = Redstone::start();
    let html = |save: u32| format!("<p>Page {save}.</p><script src=js/app.js></script>");
    let script = |save: u32| format!("document.body.append('Script {save}.')");
    redstone.import("app", &[("index.html", &html(0)), ("js/app.js", &script(0))]);
    let page = Browser::launch().open(&redstone.preview("app"));
    for save in 1..=3 {
        redstone.put("app", "index.html", html(save));
        page.wait_for_text(&format!("Page {save}."));
        redstone.put("app", "js/app.js", script(save));
        page.wait_for_text(&format!("Script {save}."));
    }
}
