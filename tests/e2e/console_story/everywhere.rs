//! What the frame and the shared pieces promise, whichever screen they hold.

use std::thread;

use nix::sys::signal::Signal;
use redstone_tests::{Api, Browser, Page, Redstone, Run, host, json, wait_until};

use crate::console::{
    EDITOR, FRAME, PASSWORD, PROMPT, button, choose_password, link, menu_item, open_place, set_up,
    type_file, visit,
};
use crate::console_data::{in_dialog, value_of, wait_for_dialogs_to_close};

fn open_site(redstone: &Redstone, browser: &Browser) -> Page {
    let made = redstone.import("site", &[("index.html", "<h1>the site</h1>")]);
    let page = set_up(redstone, browser);
    visit(&page, &format!("/projects/{}", made["id"].as_str().unwrap()));
    page.frame(FRAME).wait_for_text("the site");
    page
}

fn sign_in(page: &Page, name: &str) {
    page.fill("[name=name][autocomplete=username]", name);
    page.fill("[name=password]", PASSWORD);
    page.press("[name=password]", "Enter");
}

#[test]
fn nothing_typed_is_lost_to_an_outage_a_restart_or_the_end_of_a_session() {
    let mut redstone = Redstone::start();
    let browser = Browser::launch();
    let page = open_site(&redstone, &browser);
    page.fill(PROMPT, "half a thought");
    page.click(&button("Actions for site"));
    page.click(&menu_item("Run settings…"));
    page.fill("dialog [name=output]", "typed");
    let loads = page.loads();

    page.set_offline(true);
    page.click(&in_dialog("Save"));
    page.wait_for("dialog >> text=Redstone does not answer");
    page.wait_for("header >> text=Reconnecting");
    redstone.ok(&["rename", "site", "renamed"]);
    page.set_offline(false);
    page.wait_until("document.title === 'renamed · Redstone'");
    assert!(!page.text("header").contains("Reconnecting"));

    let killed = redstone.signal("redstoned", Signal::SIGKILL);
    wait_until("redstoned to end", || !host::is_alive(killed));
    redstone.wait_until_ready();
    redstone.ok(&["publish", "renamed"]);
    page.wait_for("header >> text=Published");

    let end_session = "fetch('/api/v1/session', {method: 'DELETE'}).then((answer) => answer.ok)";
    assert_eq!(page.eval(end_session), true);
    page.wait_for_text("Your session has ended");
    assert!(!page.text("body").contains("renamed"));
    page.assert_accessible();
    sign_in(&page, "admin");
    page.wait_for("dialog [name=output]");
    assert_eq!(value_of(&page, "dialog [name=output]"), "typed");
    assert_eq!((value_of(&page, PROMPT), page.loads()), (json!("half a thought"), loads));

    // Somebody else who signs in there finds none of it.
    let invitation = redstone.ok(&["user", "add", "bo"]);
    choose_password(&browser.another_profile().open(invitation["invite_url"].as_str().unwrap()));
    page.eval(end_session);
    page.wait_for_text("Your session has ended");
    sign_in(&page, "bo");
    page.wait_for_text("No such project");
    let left = "document.body.innerHTML + JSON.stringify(sessionStorage)";
    let left = page.eval(left).to_string();
    assert!(!left.contains("renamed") && !left.contains("half a thought"), "{left}");
}

/// Where each control is that shows now, but for a toast's own.
const CONTROLS: &str = "[...document.querySelectorAll('a, button, input, textarea, select')]
  .filter((control) => control.checkVisibility() && !control.closest('[data-toast]'))";

fn places_of(page: &Page, within: &str) -> String {
    let place = "(control) => Object.values(control.getBoundingClientRect().toJSON()).slice(0, 4)";
    page.eval("Promise.all(document.querySelector('dialog')?.getAnimations().map((it) => it.finished) ?? [])");
    page.eval(&format!("{CONTROLS}.filter((it) => it.closest({within:?})).map({place})"))
        .to_string()
}

fn assert_the_toast_covers_nothing(page: &Page) {
    let covered = format!(
        "{CONTROLS}.filter((control) => {{
           const {{x, y, width, height}} = control.getBoundingClientRect();
           const there = document.elementsFromPoint(x + width / 2, y + height / 2);
           return there.includes(control) && there[0].closest('[data-toast]');
         }}).map((control) => control.outerHTML)"
    );
    page.wait_for("[data-toast]");
    assert_eq!(page.eval(&covered), json!([]));
}

#[test]
fn news_errors_and_waiting_cover_no_control_and_move_none() {
    let redstone = Redstone::start();
    let page = open_site(&redstone, &Browser::launch());
    redstone.import("taken", &[("index.html", "")]);

    let frame = places_of(&page, "nav, header");
    page.click(&button("Actions for site"));
    page.click(&menu_item("Rename…"));
    page.fill("dialog [name=name]", "taken");
    let form = places_of(&page, "dialog");
    page.hold("**/api/v1/projects/*");
    page.click_twice(&in_dialog("Rename"), 100);
    page.wait_for("dialog [aria-disabled=true]:focus");
    page.key("Enter");
    assert_eq!(places_of(&page, "dialog"), form);
    page.release();
    page.wait_for("dialog >> role=alert");
    assert_eq!(places_of(&page, "dialog"), form);
    assert_eq!(page.requests().iter().filter(|sent| sent.starts_with("PATCH")).count(), 1);
    page.key("Escape");

    redstone.ok(&["publish", "site"]);
    page.wait_for(&button("Published"));
    assert_eq!(places_of(&page, "nav, header"), frame);

    open_place(&page, "Published app");
    page.click(&link("Settings"));
    for width in [1280, 900, 390] {
        page.resize(width, 720);
        page.press(&button("Save"), "Space");
        assert_the_toast_covers_nothing(&page);
        let with_toast = places_of(&page, "nav, header");
        page.click(&button("Dismiss"));
        assert_eq!(places_of(&page, "nav, header"), with_toast);
    }

    // On a phone, what is out of sight is marked on the way to it.
    open_place(&page, "Code");
    page.click(&link("index.html"));
    type_file(&page, "<h1>not saved</h1>");
    open_place(&page, "Chat");
    page.wait_for("nav a[title='Edits are not saved']:visible");
    visit(&page, "/");
    page.click(&link("Unsaved edits"));
    page.wait_for(&format!("{EDITOR} >> text=not saved"));
    redstone.put("site", "package.json", r#"{"scripts": {"start": "node missing.js"}}"#);
    page.wait_for("nav a[title='The app has a problem']:visible");
}

fn offered(page: &Page, within: &str) -> String {
    let names = "map((it) => it.innerText.split('\\n')[0].trim())";
    page.eval(&format!("[...document.querySelectorAll({within:?})].filter((it) => it.checkVisibility()).{names}.join()"))
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn each_role_is_offered_only_what_it_may_do() {
    let redstone = Redstone::start();
    let browser = Browser::launch();
    let made = redstone.import("site", &[("index.html", "<h1>the site</h1>")]);
    let invitation = redstone.ok(&["user", "add", "bo"]);
    redstone.ok(&["member", "add", "site", "bo", "--role", "viewer"]);
    let page = browser.open(invitation["invite_url"].as_str().unwrap());
    choose_password(&page);
    page.wait_for("[aria-label='Shared with you'] >> text=You can view · from admin");
    page.assert_accessible();
    page.click(&link("site"));
    page.frame(FRAME).wait_for_text("the site");

    let everything = || {
        let mut all = offered(&page, "nav[aria-label=Project] a, header > div > button");
        for menu in ["More", "Actions for site"] {
            page.press(&button(menu), "Space");
            page.wait_for("role=menuitem");
            all += &format!(" | {}", offered(&page, "[role=menuitem]"));
            page.key("Escape");
        }
        all
    };
    assert_eq!(everything(), "Share,Preview,Code,History | Git | Duplicate…,Export…");
    visit(&page, &format!("/projects/{}/connections", made["id"].as_str().unwrap()));
    page.wait_for("a[aria-label=Preview][aria-current=page]");
    page.assert_accessible();

    redstone.ok(&["member", "add", "site", "bo", "--role", "editor"]);
    page.wait_for(&link("Data"));
    assert_eq!(
        everything(),
        "Share,Preview,Code,Data,History | Logs,Git \
         | Duplicate…,Export…,Update from an archive…,What it needs…,Run settings…"
    );
    for place in ["Code", "Data", "History", "Logs", "Git"] {
        open_place(&page, place);
        page.wait_until("!document.querySelector('[aria-label=Loading]')");
    }
    let refused: Vec<_> = page.errors().into_iter().filter(|it| it.contains("403")).collect();
    assert!(refused.is_empty(), "{:?}", page.requests());
}

#[test]
fn an_import_says_once_that_the_app_needs_postgresql() {
    let redstone = Redstone::start();
    let (folder, archive) = (redstone.scratch("crm"), redstone.scratch("crm.tar"));
    std::fs::create_dir(&folder).unwrap();
    for (name, text) in [
        ("package.json", r#"{"scripts": {"dev": "node server.js"}}"#),
        ("server.js", "require('http').createServer((_, to) => to.end('lonely')).listen(3000)"),
        (".env.example", "DATABASE_URL=postgres://localhost/app\n"),
    ] {
        std::fs::write(folder.join(name), text).unwrap();
    }
    Run::of(host::command("tar").arg("-cf").arg(&archive).arg("-C").arg(folder).arg("."))
        .succeeded();
    let page = set_up(&redstone, &Browser::launch());
    page.click(&button("Import"));
    page.upload("dialog [type=file]", &archive);
    page.click(&in_dialog("Import"));
    page.wait_for(&in_dialog("Add PostgreSQL"));
    page.frame(FRAME).wait_for_text("lonely");

    let says_it_once = || {
        let text = page.text("body");
        assert!(text.matches(".env.example").count() == 1 && !text.contains("redstone "), "{text}");
    };
    says_it_once();
    page.click(&in_dialog("Done"));
    wait_for_dialogs_to_close(&page);
    page.wait_for(&button("Add PostgreSQL"));
    says_it_once();
}

#[test]
fn a_thousand_projects_cost_one_request_and_a_dozen_cards() {
    let redstone = Redstone::start();
    let api = &Api::admin(&redstone);
    thread::scope(|scope| {
        for start in 0..4 {
            scope.spawn(move || {
                for number in (start..1000).step_by(4) {
                    api.new_site(&format!("Site {number:03}"));
                }
            });
        }
    });
    let page = set_up(&redstone, &Browser::launch());
    let cards =
        || page.eval("document.querySelectorAll('[aria-label=\"Your projects\"] li').length");
    page.wait_for_text("12 of 1,000");
    assert_eq!(cards(), 12);
    page.click(&button("Show more"));
    page.wait_for_text("60 of 1,000");
    page.fill("[type=search]", "site 00");
    page.wait_for(&link("Site 000"));
    assert_eq!(cards(), 10);

    // The list is asked for again now and then, but always as one page, and no card asks for anything.
    let mut asked: Vec<_> =
        page.requests().into_iter().filter(|it| it.contains("/projects")).collect();
    asked.dedup();
    assert_eq!(asked.len(), 1, "{asked:?}");
}
