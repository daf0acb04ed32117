//! The console loses no work, and a button acts once.

use redstone_model_server::{Gate, ModelServer, Protocol, Step};
use redstone_tests::{Browser, Page, Redstone, Value, http, json, wait_until};

use crate::console::{
    EDITOR, PROMPT, button, link, menu_item, open_place, set_up, type_file, visit,
};
use crate::projects::each;
use crate::tasks::{KEY, with_model, write};

pub const BOTH_VERSIONS: &str = "[aria-label='Both versions']";

pub fn in_dialog(name: &str) -> String {
    format!("dialog[open] >> nth=-1 >> {}", button(name))
}

pub fn open(redstone: &Redstone, project: &Value, tab: &str) -> Page {
    let page = set_up(redstone, &Browser::launch());
    visit(&page, &format!("/projects/{}/{tab}", project["id"].as_str().unwrap()));
    page
}

pub fn on_file(page: &Page, action: &str) {
    page.click(&button("Actions for this file"));
    page.click(&menu_item(action));
}

fn save(page: &Page) {
    page.click(&button("Save"));
    page.wait_for(&button("Saved"));
}

/// Recovers the newest version that met `fate`, once the open dialog shows that it holds `text`.
fn recover(page: &Page, fate: &str, text: &str) {
    page.click(&format!("dialog li button:has-text({fate:?}) >> nth=0"));
    page.wait_for(&format!("dialog {BOTH_VERSIONS} td:first-child:has-text({text:?})"));
    page.click(&in_dialog("Recover"));
    page.wait_until("!document.querySelector('dialog')");
    page.wait_for(&format!("{EDITOR}:has-text({text:?})"));
}

#[track_caller]
fn undo_key_leaves(page: &Page, text: &str) {
    page.wait_for(&format!("{EDITOR}:has-text({text:?})"));
    page.press(EDITOR, "Control+z");
    assert_eq!(page.text(EDITOR), text);
}

#[test]
fn no_version_of_a_file_is_lost_to_a_conflict_a_deletion_a_move_or_leaving() {
    let redstone = Redstone::prepare().started();
    let made = redstone.import("app", &[("index.html", "first")]);
    let page = open(&redstone, &made, "code");

    type_file(&page, "typed");
    page.press(EDITOR, "Control+z");
    assert_eq!(page.text(EDITOR), "first");
    type_file(&page, "saved");
    save(&page);
    redstone.put("app", "index.html", "outside");
    undo_key_leaves(&page, "outside");

    type_file(&page, "mine");
    redstone.put("app", "index.html", "theirs");
    page.press(EDITOR, "Control+s");
    page.wait_for(&format!("{BOTH_VERSIONS} tr:has-text('theirs'):has-text('mine')"));
    page.click(&button("Discard mine"));
    undo_key_leaves(&page, "theirs");
    on_file(&page, "Earlier versions…");
    recover(&page, "Edits discarded", "mine");

    redstone.put("app", "index.html", "theirs again");
    page.press(EDITOR, "Control+s");
    page.click(&button("Save mine anyway"));
    page.wait_for(&button("Saved"));
    assert_eq!(redstone.cat("app", "index.html"), "mine");
    on_file(&page, "Earlier versions…");
    recover(&page, "Replaced", "theirs again");
    assert_eq!(redstone.cat("app", "index.html"), "theirs again");

    on_file(&page, "Delete…");
    page.click(&in_dialog("Delete"));
    page.wait_for_text("No files yet");
    page.click(&button("Earlier versions and deleted files"));
    recover(&page, "Deleted", "theirs again");

    type_file(&page, "not saved");
    assert!(page.asks_before_closing());
    page.click(&button("Account"));
    page.click(&menu_item("Sign out"));
    page.wait_for("dialog:has-text('Sign out without saving'):has-text('index.html')");
    page.click(&in_dialog("Cancel"));

    page.click(&link("Code"));
    redstone.ok(&["mv", "app", "index.html", "moved.html"]);
    page.wait_for(&link("moved.html"));
    page.click(&button("Move my edits there"));
    save(&page);
    assert_eq!(redstone.cat("app", "moved.html"), "not saved");
    assert!(!page.asks_before_closing());
}

#[test]
fn a_secret_file_is_replaced_only_after_a_question_and_its_owner_says_what_is_secret() {
    let redstone = Redstone::prepare().started();
    let made = redstone.import("app", &[("index.html", "app"), ("keys.txt", "hush")]);
    redstone.put("app", ".env", "OLD=1");
    let page = open(&redstone, &made, "connections");
    let add = |answer: &str| {
        page.click(&button("Add a file"));
        page.fill("dialog [name=content]", "NEW=2");
        page.click(&in_dialog("Save"));
        page.wait_for_text("There is a .env already");
        page.click(&in_dialog(answer));
    };
    let make_ordinary = || {
        page.click(&format!("li:has-text('.env') >> {}", button("Make ordinary…")));
        page.click(&in_dialog("Make it ordinary"));
        page.wait_for_text("No secret files");
    };

    add("Cancel");
    assert_eq!(page.eval("document.querySelector('dialog [name=content]').value"), "NEW=2");
    page.click(&in_dialog("Cancel"));
    make_ordinary();
    assert_eq!(redstone.cat("app", ".env"), "OLD=1");

    open_place(&page, "Code");
    page.click(&link(".env"));
    page.wait_for(&format!("{EDITOR}:has-text('OLD=1')"));
    on_file(&page, "Make secret…");
    page.click(&in_dialog("Make it secret"));
    page.click(&link("Go to Connections"));
    redstone.cli(&["cat", "app", ".env"]).failed_with("SECRET_FILE");
    add("Replace it");
    page.wait_until("!document.querySelector('dialog')");
    make_ordinary();
    assert_eq!(redstone.cat("app", ".env"), "NEW=2");

    page.click(&button("Make a file secret…"));
    page.press("dialog select", "k");
    page.click(&in_dialog("Make it secret"));
    page.wait_for("li:has-text('keys.txt')");
    redstone.cli(&["cat", "app", "keys.txt"]).failed_with("SECRET_FILE");
}

#[test]
fn going_back_skips_an_undone_state_and_asks_before_it_removes_later_edits() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare().set("agent.repair_rounds", 0), &model);
    let manifest = r#"{"scripts": {"typecheck": "node --check app.js"}}"#;
    let made = redstone.import("app", &[("package.json", manifest), ("app.js", "'first'")]);
    let script = |content: &str, ending: Step| {
        let read = Step::call("read_file", json!({"path": "app.js"}));
        model.script([read, write("app.js", content), ending]);
    };
    for passing in ["'works'", "crash()"] {
        script(passing, Step::say("Done."));
        redstone.ok(&["ask", "app", "rewrite it"]);
    }
    redstone.ok(&["undo", "app"]);
    redstone.put("app", "before.txt", "by hand");
    let may_finish = Gate::default();
    script("'broken", Step::say("Done.").held_by(&may_finish));
    redstone.ok(&["ask", "app", "break it", "--detach"]);
    wait_until("the task to have written", || model.held() == 1);
    redstone.put("app", "during.txt", "by hand");
    may_finish.open();

    let page = open(&redstone, &made, "history");
    let is_asked_about = |files: &str, after: &str, answer: &str| {
        page.click(&button(after));
        assert_eq!(page.text("dialog ul"), files);
        page.click(&in_dialog(answer));
    };
    is_asked_about("before.txt\nduring.txt", "Last working state", "Cancel");
    assert_eq!(redstone.cat("app", "before.txt"), "by hand");
    is_asked_about("before.txt\nduring.txt", "Last working state", "Go back anyway");
    page.wait_for_text("Restored 3 files");
    assert_eq!(redstone.cat("app", "app.js"), "'works'");
    page.click(&button("Take it back"));
    wait_until("the restore to be taken back", || redstone.cat("app", "app.js") == "'broken");

    redstone.put("app", "app.js", "'mended by hand'");
    redstone.put("app", "later.txt", "by hand");
    is_asked_about("app.js\nduring.txt\nlater.txt", "Undo", "Cancel");
    page.click("[aria-label=History] a:has-text('break it')");
    is_asked_about("app.js\nduring.txt\nlater.txt", "Restore to before", "Cancel");
    assert_eq!(redstone.cat("app", "app.js"), "'mended by hand'");
}

#[test]
fn a_double_press_acts_once_and_a_public_preview_gets_a_new_address() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare().set("preview.access", "public"), &model);
    let page = set_up(&redstone, &Browser::launch());

    model.script([Step::say("The first is done.")]);
    page.wait_until("document.querySelector('option[value=static]')");
    page.press("[aria-label=Starter]", "p");
    page.fill(PROMPT, "Notes");
    page.press_twice(PROMPT, "Enter");
    page.wait_for_text("Worked for");
    assert_eq!(each(&redstone.ok(&["ls"]), "name"), ["Notes"]);

    let may_finish = Gate::default();
    model.script([Step::say("The second is done.").held_by(&may_finish)]);
    page.fill(PROMPT, "go on");
    page.click_twice(&button("Send"), 180);
    wait_until("the model to be asked", || model.held() == 1);
    may_finish.open();
    page.wait_for_text("The second is done.");

    for _ in 0..3 {
        redstone.ok(&["share", "create", "Notes"]);
    }
    page.wait_for("iframe");
    page.click(&button("Share"));
    page.wait_for_text("Only a new address shuts them out");
    page.click_twice(&format!("{} >> nth=0", button("Revoke")), 180);
    page.click_twice(&button("Revoke the link"), 180);
    wait_until("a link to be revoked", || {
        each(&redstone.ok(&["share", "ls", "Notes"]), "id").len() < 3
    });

    let address = || redstone.ok(&["preview", "Notes"])["url"].as_str().unwrap().to_owned();
    let old = address();
    assert_eq!(http::get(&old).status, 200);
    page.click(&button("Restart at a new address…"));
    page.click(&in_dialog("Change the address"));
    page.wait_for_text("The preview has a new address");
    assert_eq!([http::get(&old).status, http::get(&address()).status], [404, 200]);
    assert_eq!(each(&redstone.ok(&["share", "ls", "Notes"]), "id").len(), 2);
}
