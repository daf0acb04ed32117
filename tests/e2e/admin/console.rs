//! The admin's screens, in real Chromium.

use redstone_tests::{Api, Browser, Page, Redstone, http, json, wait_until};

use super::{id_in, publish, text};
use crate::console::{button, choose_password, link, menu_item, set_up, visit};
use crate::projects::each;

const LONG_NAME: &str = "alexandria.featherstonehaugh@research.example.com";

fn in_dialog(name: &str) -> String {
    format!("dialog >> {}", button(name))
}

fn act_on(page: &Page, user: &str, item: &str) {
    page.click(&button(&format!("Actions for {user}")));
    page.click(&menu_item(item));
}

fn choose(page: &Page, name: &str, value: &str) {
    let select = format!("document.querySelector('select[name={name}]')");
    page.wait_until(&format!("[...{select}.options].some((option) => option.value === {value:?})"));
    page.eval(&format!(
        "{select}.value = {value:?}; {select}.dispatchEvent(new Event('change', {{bubbles: true}}))"
    ));
}

fn manages_users(redstone: &Redstone, page: &Page, ada: &Api) {
    visit(page, "/settings/users");
    page.wait_for("li:has-text('ada') >> text=1 of 50");
    page.wait_for("li:has-text('ada') >> text=Invitation not used yet");
    page.assert_accessible();
    page.resize(375, 700);
    let name = format!(
        "[...document.querySelectorAll('li span')].find((it) => it.textContent === {LONG_NAME:?})"
    );
    assert!(
        page.eval(&format!("{name}.offsetHeight")).as_u64().unwrap() < 50,
        "it takes over two lines"
    );
    page.resize(1280, 720);

    act_on(page, "ada", "Quotas…");
    page.wait_for("dialog >> text=1 in use");
    page.wait_until("document.querySelector('dialog option').text === 'Default (50)'");
    choose(page, "projects_mode", "none");
    choose(page, "previews_mode", "custom");
    page.fill("dialog [name=previews]", "3");
    page.assert_accessible();
    page.click_twice(&in_dialog("Save"), 100);
    page.wait_for_text("none allowed");
    ada.post("/projects", json!({"name": "more", "starter": "static"}))
        .refused(403, "QUOTA_EXCEEDED");
    assert_eq!(
        each(&redstone.ok(&["audit", "--action", "user.quotas"]), "details"),
        ["projects: default (50) to none, previews: default (8) to 3"]
    );

    let spare = ada.with_token(&ada.post("/tokens", json!({"name": "Old laptop"})).ok());
    act_on(page, "ada", "Tokens…");
    page.click(&format!("dialog li:has-text('Old laptop') >> {}", button("Revoke")));
    page.wait_for_text("Revoke Old laptop?");
    spare.get("/session").ok();
    page.click(&button("Revoke the token"));
    wait_until("the token to end", || spare.get("/session").status == 401);
    page.click(&in_dialog("Close"));
}

fn makes_tokens_and_links_that_can_be_told_apart(redstone: &Redstone, page: &Page) {
    let own = redstone.import("Notes", &[("index.html", "hello")]);
    page.click(&link("API tokens"));
    page.click(&button("New token"));
    page.fill("dialog [name=name]", "Nightly report");
    choose(page, "project", text(&own["id"]));
    choose(page, "seconds", "604800");
    page.click("dialog [name=read_only]");
    page.click_twice(&in_dialog("Create"), 100);
    page.wait_for_text("shown only this once");
    page.click(&in_dialog("Close"));
    let row = page.text("main li");
    let facts = ["Nightly report", "Only Notes", "Expires in 7 days", "Read-only"];
    assert!(facts.iter().all(|fact| row.contains(fact)), "{row}");
    assert_eq!(each(&redstone.ok(&["token", "ls"]), "project"), [text(&own["id"])]);

    visit(page, &format!("/projects/{}", text(&own["id"])));
    page.wait_for("iframe");
    redstone.ok(&["stop", "Notes"]);
    page.click(&button("Share"));
    page.fill("dialog [name=link_name]", "The client");
    page.click_twice(&button("Create a link"), 100);
    for said in ["shown only this once", "The client", "The preview is stopped, so its links"] {
        page.wait_for(&format!("dialog >> text={said}"));
    }
    assert_eq!(each(&redstone.ok(&["share", "ls", "Notes"]), "name"), ["The client"]);
    page.click(&in_dialog("Close"));
}

fn stops_an_app(page: &Page, url: &str) {
    visit(page, "/settings/apps");
    page.click(&button("Stop"));
    page.click(&button("Stop the app"));
    page.wait_for(&button("Start"));
    wait_until("the app to stop", || http::get(url).status == 404);
    page.assert_accessible();
    page.click(&button("Start"));
    wait_until("the app to answer", || http::get(url).status == 200);
}

fn reads_the_audit_log(redstone: &Redstone, page: &Page, site: &str) {
    page.click(&link("Audit log"));
    for said in
        ["ada's app shop", "Notes", "admin's token “Nightly report”", "default (50) to none"]
    {
        page.wait_for(&format!("tbody >> text={said}"));
    }
    let fits =
        "(it) => it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().right <= 1280";
    assert_eq!(
        page.eval(&format!("[...document.querySelectorAll('main, th, td')].every({fits})")),
        true
    );
    assert!(!page.text("main").contains("canary") && !page.text("main").contains(id_in(site)));
    page.assert_accessible();

    let rows = |count| {
        page.wait_until(&format!("document.querySelectorAll('tbody tr').length === {count}"))
    };
    choose(page, "project_id", id_in(site));
    rows(4);
    choose(page, "user", "admin");
    rows(2);
    choose(page, "action", "app.stop");
    rows(1);
    page.click(&button("Export"));
    page.download(&menu_item("CSV"), &redstone.scratch("log.csv"));
    let csv = std::fs::read_to_string(redstone.scratch("log.csv")).unwrap();
    assert!(
        csv.starts_with('\u{feff}') && csv.lines().count() == 2 && csv.contains("app.stop"),
        "{csv}"
    );
    page.fill("[name=until]", "2001-01-01");
    page.wait_for_text("No entry matches");
}

fn deletes_a_user(page: &Page, url: &str) {
    page.click(&link("Users"));
    act_on(page, "ada", "Delete…");
    let said = page.text("dialog");
    assert!(said.contains("Their project passes to admin") && said.contains(url), "{said}");
    assert_eq!(http::get(url).status, 200);
    page.click(&in_dialog("Delete"));
    page.wait_for_text("Deleted ada");
    assert_eq!(http::get(url).status, 404);
}

#[test]
fn an_admin_sets_quotas_stops_an_app_reads_the_log_and_deletes_a_user() {
    let redstone = Redstone::start();
    let page = set_up(&redstone, &Browser::launch());
    let (ada, _) = (Api::member(&redstone, "ada"), Api::member(&redstone, LONG_NAME));
    let (site, url) = publish(&ada, "shop");
    manages_users(&redstone, &page, &ada);
    makes_tokens_and_links_that_can_be_told_apart(&redstone, &page);
    stops_an_app(&page, &url);
    reads_the_audit_log(&redstone, &page, &site);
    deletes_a_user(&page, &url);
}

#[test]
fn an_open_tab_follows_its_users_role_and_the_servers_state() {
    let mut redstone = Redstone::prepare();
    std::fs::write(redstone.scratch("a-file"), "").unwrap();
    redstone.configure("backup.dir", redstone.scratch("a-file").to_str().unwrap());
    redstone.up();
    let invited = redstone.ok(&["user", "add", "ada"]);
    let page = Browser::launch().open(text(&invited["invite_url"]));
    choose_password(&page);
    visit(&page, "/settings/users");
    page.wait_for_text("This page is for admins");
    let (loads, set_admin) =
        (page.loads(), |to| redstone.ok(&["user", "set", "ada", "--admin", to]));
    set_admin("true");

    page.click(&button("Actions for admin"));
    let offered = page.text("[role=menu]:popover-open");
    assert!(
        ["Disable", "Delete", "Make a"].iter().all(|item| !offered.contains(item)),
        "{offered}"
    );
    page.click(&menu_item("Quotas…"));
    page.click(&in_dialog("Cancel"));
    let reset = redstone.ok(&["user", "reset", "ada"]);

    page.click(&link("Backup failed"));
    page.wait_for_text("The last scheduled backup failed");
    assert!(!page.text("main").contains('`'));
    page.assert_accessible();
    page.download(&button("Download one now"), &redstone.scratch("backup.tar"));
    Redstone::prepare().ok(&["restore-backup", redstone.scratch("backup.tar").to_str().unwrap()]);

    page.click(&link("Users"));
    page.wait_for("li:has-text('ada') >> text=Reset pending");
    act_on(&page, "ada", "Cancel the link…");
    page.click(&in_dialog("Cancel the link"));
    page.wait_until("!document.body.innerText.includes('Reset pending')");
    let code = text(&reset["invite_url"]).split_once('=').unwrap().1;
    let attempt = json!({"code": code, "password": "another password"});
    Api::anonymous(&redstone).post("/setup", attempt).refused(401, "UNAUTHENTICATED");

    // The tab is kept from learning of the demotion until it has tried the download.
    page.click(&link("Backups"));
    page.wait_for(&button("Download one now"));
    page.hold("**/api/v1/session");
    set_admin("false");
    page.click(&button("Download one now"));
    page.wait_for_text("The backup was not downloaded");
    page.release();
    page.wait_for_text("This page is for admins");
    let shown = page.text("body");
    assert!(!shown.contains("Audit log") && !shown.contains("Backup failed"), "{shown}");

    // What the tab had fetched is gone: with the users held back, it has none to show.
    page.hold("**/api/v1/users?*");
    visit(&page, "/settings/users");
    set_admin("true");
    page.wait_for(&button("Invite"));
    assert!(!page.text("main").contains("First admin"));
    page.release();
    page.wait_for_text("First admin");

    page.click(&link("Health"));
    page.wait_for("text=Running");
    redstone.stop();
    page.wait_for_text("Redstone cannot be reached");
    assert!(!page.text("main").contains("Running"));
    page.assert_accessible();
    assert_eq!(page.loads(), loads);
}
