//! A repository in the console, in real Chromium.

use redstone_tests::api_server::API_KEY;
use redstone_tests::git_server::GitServer;
use redstone_tests::{Browser, Redstone};

use super::subjects;
use crate::console::{button, choose_password, menu_item, open_place, set_up};
use crate::console_data::in_dialog;

#[test]
fn a_person_imports_pulls_settles_a_conflict_and_pushes() {
    let server = GitServer::start();
    let repository = server.repository("site");
    repository.commit("Begin", &[("index.html", "<h1>Hello</h1>\n")]);
    let (redstone, browser) =
        (Redstone::prepare().trusting(&server.api).started(), Browser::launch());
    let page = set_up(&redstone, &browser);
    page.click(&button("Import"));
    page.click(&button("From git"));
    page.fill("dialog [name=url]", &repository.url);
    page.fill("dialog [name=token]", API_KEY);
    page.click(&in_dialog("Import"));
    page.click(&in_dialog("Done"));

    let archive = redstone.scratch("site.zip");
    redstone.import("draft", &[("index.html", "<h1>Mine</h1>\n"), ("about.html", "About")]);
    redstone.ok(&["export", "draft", archive.to_str().unwrap()]);
    page.click(&button("Actions for site"));
    page.click(&menu_item("Update from an archive…"));
    page.upload("dialog [name=archive]", &archive);
    page.click(&in_dialog("Update"));
    page.wait_for_text("Updated 2 files");

    repository.commit("Greet <b>them</b>", &[("index.html", "<h1>Theirs</h1>\n")]);
    open_place(&page, "Git");
    page.wait_for_text("2 changed files to push");
    page.wait_for_text("Greet <b>them</b>");
    page.click(&button("Pull"));
    let both = page.text("[aria-label='Both versions']");
    assert!(both.contains("<h1>Mine</h1>") && both.contains("<h1>Theirs</h1>"), "{both}");
    page.assert_accessible();
    page.click_twice(&button("Take theirs"), 100);
    page.wait_for_text("Yours stays under Earlier versions");
    assert_eq!(redstone.ok(&["versions", "site", "index.html"]).as_array().unwrap().len(), 1);
    page.wait_for_text("1 changed file to push");
    page.click(&button("Push…"));
    page.click(&in_dialog("Push"));
    page.wait_for_text("Nothing to push");
    assert_eq!(subjects(&repository, "main"), ["Begin", "Greet <b>them</b>", "Edit about.html"]);

    let invited = redstone.ok(&["user", "add", "bo"]);
    let editor = browser.another_profile().open(invited["invite_url"].as_str().unwrap());
    choose_password(&editor);
    redstone.ok(&["member", "add", "site", "bo", "--role", "editor"]);
    editor.goto(page.eval("location.href").as_str().unwrap());
    editor.wait_for(&button("Pull"));
    for owners in ["Push…", "Change…", "Disconnect", "a token"] {
        assert!(page.text("main").contains(owners) && !editor.text("main").contains(owners));
    }
}
