//! Code, History, Logs and Data in real Chromium: alone, with others, through outages, and at size.

use std::fs;
use std::path::PathBuf;

use redstone_tests::{Browser, Page, Redstone, http, json, wait_until};

use crate::console::{
    EDITOR, PASSWORD, button, choose_password, link, menu_item, open_place, set_up, type_file,
    visit,
};
use crate::console_data::{open_shop, value_of, wait_for_dialogs_to_close};
use crate::console_safety::{BOTH_VERSIONS, in_dialog, on_file, open};
use crate::projects::each;

const SEARCH: &str = "[aria-label='Search all files']";
const LIST: &str = "section[aria-label=Files]";

fn row(path: &str) -> String {
    format!("{LIST} li > [title={path:?}]")
}

fn wait_for_editor(page: &Page, text: &str) {
    page.wait_for(&format!("{EDITOR}:has-text({text:?})"));
}

fn reload(page: &Page) {
    let address = page.eval("location.href");
    page.goto("about:blank");
    page.goto(address.as_str().unwrap());
}

fn count(page: &Page, selector: &str) -> u64 {
    page.eval(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
}

fn paths(redstone: &Redstone) -> Vec<String> {
    each(&redstone.ok(&["files", "app"]), "path").into_iter().map(String::from).collect()
}

/// A file on the user's own computer.
fn on_desktop(redstone: &Redstone, path: &str, content: &str) -> PathBuf {
    let file = redstone.scratch("desktop").join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, content).unwrap();
    file
}

fn name_it(page: &Page, path: &str) {
    page.fill("dialog [name=path]", path);
    page.key("Enter");
}

fn add(page: &Page, what: &str) {
    page.click(&button("Add files"));
    page.click(&menu_item(what));
}

fn on_folder(page: &Page, folder: &str, action: &str) {
    page.click(&row(folder));
    page.click(&button(&format!("Actions for the folder {folder}")));
    page.click(&menu_item(action));
}

fn upload_several(redstone: &Redstone, page: &Page) {
    let [taken, secret, new] =
        ["a.txt", ".env", "b.txt"].map(|name| on_desktop(redstone, name, "uploaded"));
    page.click(&row("docs"));
    page.upload_all("input[name=files]", &[&taken, &secret, &new]);
    assert_eq!(page.text("dialog ul"), "docs/a.txt");
    page.assert_accessible();
    page.click(&in_dialog("Skip it, upload the rest"));
    page.wait_for(
        "dialog:has-text('Uploaded 1 file to docs. Skipped 1') li:has-text('is a secret file')",
    );
    page.assert_accessible();
    page.click(&in_dialog("Done"));
    assert_eq!(paths(redstone), ["docs/a.txt", "docs/b.txt", "index.html"]);
    assert_eq!(redstone.cat("app", "docs/a.txt"), "old");

    // Only the version that the question was about may be replaced.
    page.upload_all("input[name=files]", &[&taken, &new]);
    page.wait_for(&in_dialog("Replace them"));
    redstone.put("app", "docs/b.txt", "saved meanwhile");
    page.click_twice(&in_dialog("Replace them"), 20);
    page.wait_for("dialog li:has-text('b.txt'):has-text('Someone else saved')");
    page.press(&in_dialog("Done"), "Enter");
    assert_eq!(redstone.cat("app", "docs/a.txt"), "uploaded");
    assert_eq!(redstone.cat("app", "docs/b.txt"), "saved meanwhile");
}

fn drop_and_drag(redstone: &Redstone, page: &Page) {
    on_desktop(redstone, "photos/2026/june.txt", "one\ntwo\nA Sunny day");
    on_desktop(redstone, "photos/node_modules/x.js", "");
    let (photos, loose) = (redstone.scratch("desktop/photos"), on_desktop(redstone, "c.txt", "c"));
    page.click(&link("index.html"));
    wait_for_editor(page, "home");
    page.drop_files(&row("docs"), &[&photos, &loose]);
    page.wait_for_text("Uploaded 2 files to docs");
    page.drop_files(EDITOR, &[&loose]);
    page.wait_for_text("Uploaded 1 file to the top folder");
    page.wait_for("main h3:text-is('c.txt')");
    page.upload("input[name=folder]", &photos);
    page.wait_for(&row("photos/2026/june.txt"));

    page.drag(&row("index.html"), &row("photos"));
    page.wait_for(&row("photos/index.html"));
    page.click(&button("Move it back"));
    page.wait_for(&row("index.html"));
    let docs = ["docs/a.txt", "docs/b.txt", "docs/c.txt", "docs/photos/2026/june.txt"];
    let rest = ["index.html", "photos/2026/june.txt"];
    assert_eq!(paths(redstone), [&["c.txt"], &docs[..], &rest[..]].concat());
    assert_eq!(redstone.cat("app", "index.html"), "home");
}

fn make_move_and_delete(redstone: &Redstone, page: &Page) {
    add(page, "New file…");
    for (typed, complaint) in [
        ("../new.txt", "“../new.txt” is outside the project"),
        ("docs/", "Type the file's name"),
        ("./docs", "There is a folder “docs” already"),
        ("c.txt/x", "c.txt/x"),
    ] {
        name_it(page, typed);
        page.wait_for(&format!("dialog [role=alert]:has-text({complaint:?})"));
    }
    name_it(page, "./new.txt");
    page.wait_for("main h3:text-is('new.txt')");
    page.wait_for(EDITOR);

    add(page, "New folder…");
    name_it(page, "empty");
    page.wait_for(&row("empty"));
    page.wait_for("output:has-text('New files go in empty')");

    page.click(&row("docs/a.txt"));
    wait_for_editor(page, "uploaded");
    type_file(page, "not saved");
    on_folder(page, "docs", "Rename or move…");
    name_it(page, "empty/texts");
    page.wait_for("main h3:text-is('empty/texts/a.txt')");
    wait_for_editor(page, "not saved");
    page.key("Control+s");
    page.wait_for(&button("Saved"));
    assert_eq!(redstone.cat("app", "empty/texts/a.txt"), "not saved");

    let before = paths(redstone);
    on_folder(page, "empty", "Delete…");
    page.wait_for_text("Delete the folder empty and the 4 files in it?");
    page.click(&in_dialog("Delete"));
    wait_for_dialogs_to_close(page);
    assert_eq!(paths(redstone), ["c.txt", "index.html", "new.txt", "photos/2026/june.txt"]);
    redstone.ok(&["undo", "app"]);
    assert_eq!(paths(redstone), before);
    redstone.ok(&["mv", "app", "empty", "full", "--recursive"]);
    assert_eq!(redstone.ok(&["search", "app", "SUNNY", "--ignore-case"])["hits"][0]["line"], 3);
    redstone.cli(&["rm-file", "app", "full"]).failed_with("INVALID_PATH");
    redstone.ok(&["rm-file", "app", "full", "--recursive"]);
}

fn search_by_keyboard(page: &Page) {
    page.tab_to(SEARCH);
    page.type_keys("JUNE");
    page.wait_for(&link("photos/2026/june.txt"));
    page.key("Control+a");
    page.type_keys("sunny");
    page.wait_for_text("1 line with that text");
    page.assert_accessible();
    page.tab_to(&link("A Sunny day"));
    page.key("Enter");
    page.wait_for(".cm-focused .cm-activeLine:has-text('A Sunny day')");
}

#[test]
fn files_and_folders_are_uploaded_dropped_made_moved_deleted_and_found() {
    let redstone = Redstone::prepare().started();
    let made = redstone.import("app", &[("index.html", "home"), ("docs/a.txt", "old")]);
    let page = open(&redstone, &made, "code");
    upload_several(&redstone, &page);
    drop_and_drag(&redstone, &page);
    make_move_and_delete(&redstone, &page);
    search_by_keyboard(&page);
}

fn the_editor_is_as_it_was_left(redstone: &Redstone, page: &Page) {
    redstone.put("shop", "notes.txt", "first");
    redstone.ok(&["snapshot", "shop"]);
    open_place(page, "Code");
    page.click(&link("notes.txt"));
    wait_for_editor(page, "first");
    type_file(page, "second");
    open_place(page, "Preview");
    open_place(page, "Code");
    wait_for_editor(page, "second");
    page.press(EDITOR, "Control+z");
    assert_eq!(page.text(EDITOR), "first");

    type_file(page, "third");
    page.press(SEARCH, "Control+s");
    page.wait_for(&button("Saved"));
    assert_eq!(redstone.cat("shop", "notes.txt"), "third");

    type_file(page, "fourth");
    open_place(page, "History");
    page.wait_for_text("third");
    page.key("Control+s");
    page.wait_for_text("fourth");
    redstone.put("shop", "notes.txt", "fifth, from elsewhere");
    page.wait_for_text("fifth, from elsewhere");
}

fn a_cleared_log_stays_cleared(redstone: &Redstone, page: &Page) {
    // The shop prints the error that a second order of one customer meets.
    let complain = || http::get(&format!("{}order?name=customer+1", redstone.preview("shop")));
    let complaints = || page.text("role=log").matches("Error: UNIQUE").count();
    complain();
    open_place(page, "Logs");
    page.wait_for("role=log >> text=errstr");
    page.click(&button("Clear"));
    open_place(page, "History");
    open_place(page, "Logs");
    page.wait_for_text("Nothing new since you cleared it");
    reload(page);
    page.wait_for_text("Nothing new since you cleared it");
    complain();
    page.wait_for("role=log >> text=errstr");
    assert_eq!(complaints(), 1);
    page.click(&button("Show cleared lines"));
    assert_eq!(complaints(), 2);
}

fn outages_lose_nothing(redstone: &Redstone, page: &Page) {
    open_place(page, "Code");
    wait_for_editor(page, "fifth");
    type_file(page, "typed offline");
    page.set_offline(true);
    page.key("Control+s");
    page.wait_for_text("Your edits are still here, but not saved");
    redstone.put("shop", "meanwhile.txt", "");
    page.set_offline(false);
    page.wait_for(&link("meanwhile.txt"));

    open_place(page, "Data");
    page.click(&link("SQL"));
    page.fill("[aria-label=SQL]", "select 42");
    page.click(&link("Tables"));
    page.click(&button("Open row 1"));
    page.fill("dialog [name=note]", "half a note");

    page.eval("fetch('/api/v1/session', {method: 'DELETE'}).then((answer) => answer.ok)");
    page.click(&in_dialog("Save"));
    page.fill("[name=name]", "admin");
    page.fill("[name=password]", PASSWORD);
    page.key("Enter");
    page.wait_for(&in_dialog("Save"));
    assert_eq!(value_of(page, "dialog [name=note]"), "half a note");
    reload(page);
    page.wait_for(&in_dialog("Save"));

    redstone.ok(&["restart", "redstoned"]);
    redstone.put("shop", "after.txt", "");
    page.click(&in_dialog("Save"));
    page.wait_for("tbody >> text=half a note");
    page.click(&link("SQL"));
    assert_eq!(value_of(page, "[aria-label=SQL]"), "select 42");
    open_place(page, "Code");
    page.wait_for(&link("after.txt"));
    page.click(&button("Save"));
    page.wait_for(&button("Saved"));
    assert_eq!(redstone.cat("shop", "notes.txt"), "typed offline");
}

#[test]
fn work_outlasts_a_change_of_tab_a_lost_connection_an_ended_session_and_a_restart() {
    let redstone = Redstone::start();
    let page = open_shop(&redstone, &Browser::launch());
    the_editor_is_as_it_was_left(&redstone, &page);
    a_cleared_log_stays_cleared(&redstone, &page);
    outages_lose_nothing(&redstone, &page);
}

#[track_caller]
fn file_actions(page: &Page) -> String {
    page.click(&button("Actions for this file"));
    let actions = page.text("role=menu[name='Actions for this file']");
    page.key("Escape");
    actions.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn two_people_see_each_others_saves_and_each_is_offered_only_what_their_role_allows() {
    let redstone = Redstone::prepare().started();
    let made = redstone.import("app", &[("index.html", "first")]);
    let place = |name: &str| format!("/projects/{}/{name}", made["id"].as_str().unwrap());
    let browser = Browser::launch();
    let owner = set_up(&redstone, &browser);
    let invited = redstone.ok(&["user", "add", "bo"]);
    let bo = browser.another_profile().open(invited["invite_url"].as_str().unwrap());
    choose_password(&bo);
    redstone.ok(&["member", "add", "app", "bo", "--role", "editor"]);
    redstone.ok(&["snapshot", "app"]);
    for page in [&owner, &bo] {
        visit(page, &place("code"));
        wait_for_editor(page, "first");
        let follows =
            |request: &String| request.contains("/activity?") && request.contains("follow=true");
        wait_until("the page to follow the project", || page.requests().iter().any(follows));
    }

    type_file(&bo, "by bo");
    bo.key("Control+s");
    wait_for_editor(&owner, "by bo");
    owner.wait_for_text("Changed by bo");

    type_file(&owner, "by the owner");
    type_file(&bo, "by bo again");
    bo.key("Control+s");
    owner.wait_for_text("bo changed this file while you were editing it");
    owner.wait_for(&format!("{BOTH_VERSIONS} tr:has-text('by bo again'):has-text('by the owner')"));
    owner.assert_accessible();
    owner.key("Control+s");
    owner.click(&button("Save mine anyway"));
    wait_for_editor(&bo, "by the owner");
    bo.wait_for_text("Changed by admin");
    on_file(&bo, "Earlier versions…");
    bo.wait_for(&format!("dialog {BOTH_VERSIONS} td:first-child:has-text('by bo again')"));
    bo.key("Escape");

    assert!(file_actions(&owner).contains("Make secret"));
    assert_eq!(
        file_actions(&bo),
        "Discard my edits Rename or move… Download Earlier versions… Delete…"
    );
    redstone.ok(&["data", "snapshot", "app"]);
    for (page, deletes) in [(&owner, 1), (&bo, 0)] {
        visit(page, &place("data/snapshots"));
        page.wait_for(&button("Restore…"));
        assert_eq!(count(page, "[aria-label='Delete the snapshot']"), deletes);
    }
    visit(&bo, &place("data/published/snapshots"));
    bo.wait_for_text("before each task");
    visit(&owner, &place("git"));
    owner.wait_for(&button("Connect a repository"));
    visit(&bo, &place("git"));
    bo.wait_for_text("The project's owner can connect one");
    visit(&bo, &place("history"));
    bo.wait_for(&button("Restore"));

    redstone.ok(&["member", "add", "app", "bo", "--role", "viewer"]);
    bo.wait_until("![...document.querySelectorAll('main button')].some((each) => /Restore|Undo/.test(each.innerText))");
    open_place(&bo, "Code");
    bo.wait_for_text("View only");
    bo.press(EDITOR, "x");
    assert_eq!(bo.text(EDITOR), "by the owner");
    assert_eq!(file_actions(&bo), "Download Earlier versions…");
    assert_eq!(count(&bo, "[aria-label='Add files'], [draggable=true]"), 0);
    assert!(bo.requests().iter().all(|request| !request.contains("published=true")));
    bo.assert_accessible();
}

fn requests_for(page: &Page, part: &str) -> usize {
    page.requests().iter().filter(|request| request.contains(part)).count()
}

#[test]
fn twenty_thousand_files_are_fetched_once_and_drawn_a_screenful_at_a_time() {
    let redstone = Redstone::prepare().started();
    let names: Vec<_> = (1..20_000).map(|n| format!("all/{n}.txt")).collect();
    let mut files: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    files.push(("note.txt", "first"));
    let made = redstone.import("app", &files);
    let page = open(&redstone, &made, "code/note.txt");
    let is_light = || assert!(count(&page, "main *") < 2000, "{}", count(&page, "main *"));

    page.press(&row("note.txt"), "Home");
    page.key("ArrowRight");
    page.wait_for(&row("all/10.txt"));
    is_light();
    page.key("End");
    page.key("ArrowUp");
    page.key("Enter");
    page.wait_for("main h3:text-is('all/19999.txt')");
    is_light();
    let pages = requests_for(&page, "/files?page_size=1000&page_token=");
    assert_eq!(pages, 19);

    type_file(&page, "a needle");
    page.key("Control+s");
    page.wait_for(&button("Saved"));
    redstone.ok(&["mv", "app", "note.txt", "moved.txt"]);
    page.wait_for(&row("moved.txt"));
    assert_eq!(requests_for(&page, "/files?page_size=1000&page_token="), pages);

    page.fill(SEARCH, ".txt");
    page.wait_for_text("The first 30 of 20,000 files with that name");
    is_light();
    page.fill(SEARCH, "NEEDLE");
    page.wait_for(&link("a needle"));

    redstone.ok(&["rm-file", "app", "all", "--recursive"]);
    open_place(&page, "History");
    page.wait_for_text("19,999 files changed since then");
    is_light();
}

#[test]
fn a_table_of_a_million_rows_costs_one_request_and_fifty_rows_for_each_step() {
    let redstone = Redstone::start();
    let page = open_shop(&redstone, &Browser::launch());
    let fill = "with recursive n(i) as (select 121 union all select i + 1 from n where i < 1000000) \
                insert into orders select i, 'customer ' || i, null from n";
    redstone.ok(&["db", "query", "shop", fill, "--write"]);
    let mut steps = 0;
    let mut shows = |first: &str, range: &str| {
        page.wait_for(&format!("tbody tr:first-child td:nth-child(3):text-is({first:?})"));
        page.wait_for(&format!("output:text-is({range:?})"));
        steps += 1;
        assert!(count(&page, "tbody tr") <= 50);
        assert_eq!(requests_for(&page, "/databases/rows"), steps);
    };
    let headings =
        || page.eval("[...document.querySelectorAll('th')].map((each) => each.offsetLeft)");

    open_place(&page, "Data");
    shows("customer 1", "1–50 of 1,000,000 rows");
    let at_first = headings();
    page.click(&button("Last page"));
    shows("customer 999951", "999,951–1,000,000 of 1,000,000 rows");
    page.click(&button("Previous page"));
    shows("customer 999901", "999,901–999,950 of 1,000,000 rows");
    page.click(&button("customer"));
    shows("customer 1", "1–50 of 1,000,000 rows");
    page.press(&button("customer"), "Enter");
    shows("customer 999999", "1–50 of 1,000,000 rows");
    page.fill("[aria-label='Search the rows']", "er 7777");
    shows("customer 777799", "1–50 of 111 rows");
    assert_eq!(headings(), at_first);

    page.click(&button("Filter…"));
    page.press("dialog [name=operator]", "ArrowDown");
    page.fill("dialog [name=value]", "7777");
    page.click(&in_dialog("Filter"));
    shows("customer 7777", "1 row");
    open_place(&page, "Preview");
    open_place(&page, "Data");
    page.wait_for("output:text-is('1 row')");
    assert_eq!(value_of(&page, "[aria-label='Search the rows']"), json!("er 7777"));
}
