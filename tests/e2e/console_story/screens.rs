//! axe-core on each screen and its dialogs. The tests of the admin's pages, of git and of a task's
//! states check those where they make them.

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Browser, Page, Redstone, json};

use crate::console::{ask, button, link, menu_item, open_place, setup_link, visit};
use crate::console_data::{in_dialog, open_shop, wait_for_dialogs_to_close};
use crate::tasks::{KEY, with_model, write};

#[track_caller]
fn check(page: &Page) {
    page.wait_until(
        "![...document.querySelectorAll('[aria-label=Loading]')].some((it) => it.checkVisibility())",
    );
    page.assert_accessible();
}

#[track_caller]
fn check_and_close(page: &Page) {
    page.wait_for("dialog");
    check(page);
    page.key("Escape");
    wait_for_dialogs_to_close(page);
}

/// The screen, once its first button is there, and the dialog of each button.
#[track_caller]
fn screen_with_dialogs(page: &Page, buttons: &[&str]) {
    page.wait_for(&button(buttons[0]));
    check(page);
    for name in buttons {
        page.press(&button(name), "Enter");
        check_and_close(page);
    }
}

/// The menu, and the dialog of each of its items whose name ends in an ellipsis.
#[track_caller]
fn menu_with_dialogs(page: &Page, name: &str) {
    let open = || {
        page.click(&button(name));
        page.wait_for("[role=menuitem]:focus");
    };
    open();
    check(page);
    let items = "[...document.querySelectorAll(':popover-open [role=menuitem]')]";
    let items = page.eval(&format!("{items}.map((item) => item.innerText.trim())"));
    page.key("Escape");
    for item in items.as_array().unwrap().iter().filter_map(|item| item.as_str()) {
        // An upload opens the browser's own dialog.
        if item.ends_with('…') && !item.starts_with("Upload") {
            page.press(&button(name), "Space");
            page.click(&menu_item(item));
            check_and_close(page);
        }
    }
}

fn the_code_and_the_data(page: &Page) {
    open_place(page, "Code");
    page.click(&link("server.js"));
    page.wait_for(".cm-content");
    screen_with_dialogs(page, &["Earlier versions and deleted files"]);
    menu_with_dialogs(page, "Add files");
    menu_with_dialogs(page, "Actions for this file");

    open_place(page, "Data");
    screen_with_dialogs(page, &["Open row 1", "Add a row", "Filter…", "Add PostgreSQL…"]);
    page.click(&link("SQL"));
    page.fill("[aria-label=SQL]", "select * from orders limit 3");
    page.press("[aria-label=SQL]", "Control+Enter");
    page.wait_for_text("customer 3");
    check(page);
    page.click(&link("Files"));
    check(page);
    page.click(&link("Snapshots"));
    page.click(&button("Take a snapshot"));
    page.wait_for_text("Taken on request");
    screen_with_dialogs(page, &["Import…", "Reset…", "Restore…"]);

    open_place(page, "History");
    screen_with_dialogs(page, &["Save a snapshot"]);
}

fn the_published_app(redstone: &Redstone, page: &Page) {
    open_place(page, "Published app");
    screen_with_dialogs(page, &["Publish the app…"]);
    page.click(&button("Publish"));
    page.click(&in_dialog("Publish"));
    page.wait_for_text("Your app is live");
    check_and_close(page);
    redstone.put("shop", "notes.txt", "for the second release");
    redstone.ok(&["publish", "shop"]);
    redstone.put("shop", "notes.txt", "not published");
    screen_with_dialogs(page, &["Publish changes"]);
    page.click(&link("Releases"));
    page.click("a:has-text('Release 1')");
    screen_with_dialogs(page, &["Roll back to this…", "Delete this release"]);
    page.click(&link("Domains"));
    screen_with_dialogs(page, &["Add a domain"]);
    page.click(&link("Settings"));
    screen_with_dialogs(page, &["Unpublish…"]);
    page.click(&link("Show its data"));
    page.wait_for_text("the published app's real data");
    check(page);
}

#[test]
fn no_screen_or_dialog_has_a_serious_fault_in_either_theme_at_either_width() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = Redstone::prepare().set("connections.allow", json!(["api.test"]));
    let redstone = with_model(redstone, &model);
    let browser = Browser::launch();
    let stranger = browser.another_profile().open(&redstone.api_url());
    stranger.wait_for_text("no account yet");
    check(&stranger);
    stranger.goto(&setup_link(&redstone));
    stranger.wait_for(&button("Create account"));
    check(&stranger);
    let page = open_shop(&redstone, &browser);
    stranger.goto("about:blank");
    stranger.goto(&redstone.api_url());
    stranger.wait_for(&button("Sign in"));
    check(&stranger);
    stranger.close();

    model.script([
        write("notes.txt", "a note"),
        Step::call(
            "request_secret",
            json!({"name": "KEY", "reason": "To pay", "host": "api.test"}),
        ),
        Step::say("It is **ready**."),
    ]);
    ask(&page, "Take payments");
    screen_with_dialogs(&page, &["Enter it"]);
    page.click(&button("Enter it"));
    page.fill("dialog [name=value]", "a-key-of-some-length");
    page.click(&in_dialog("Save"));
    page.wait_for(&button("Undo"));
    screen_with_dialogs(&page, &["Share", "Instructions"]);
    for menu in ["Actions for shop", "Account", "Restart or stop"] {
        menu_with_dialogs(&page, menu);
    }
    menu_with_dialogs(&page, "More");

    the_code_and_the_data(&page);
    the_published_app(&redstone, &page);

    redstone.put("shop", ".env", "A=b");
    open_place(&page, "Connections");
    let secrets =
        ["Delete .env", "Add a file", "Make a file secret…", "Add a secret", "Add a host"];
    screen_with_dialogs(&page, &secrets);
    open_place(&page, "Logs");
    check(&page);
    open_place(&page, "Git");
    screen_with_dialogs(&page, &["Connect a repository"]);

    visit(&page, "/projects/none");
    page.wait_for_text("No such project");
    check(&page);
    visit(&page, "/");
    page.wait_for("[aria-label='Published apps']");
    screen_with_dialogs(&page, &["New", "Import"]);
    page.click(&button("Import"));
    page.click(&in_dialog("From git"));
    check_and_close(&page);
    for section in ["model", "instructions", "account", "tokens"] {
        visit(&page, &format!("/settings/{section}"));
        page.wait_for(&format!("a[href$={section}][aria-current=page]"));
        check(&page);
    }
}
