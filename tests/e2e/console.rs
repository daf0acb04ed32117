//! The web console as people use it, in real Chromium with a scripted model.

use std::path::Path;

use redstone_model_server::{Gate, ModelServer, Protocol, Step};
use redstone_tests::{Browser, Page, Redstone, json, wait_for, wait_until};

use crate::tasks::{KEY, with_model, write};

pub const FRAME: &str = "iframe[title=Preview]";
pub const PROMPT: &str = "textarea[aria-label]";
pub const EDITOR: &str = ".cm-content";
pub const PASSWORD: &str = "correct horse battery";

pub fn button(name: &str) -> String {
    format!("role=button[name={name:?}]")
}

pub fn link(name: &str) -> String {
    format!("role=link[name={name:?}]")
}

pub fn menu_item(name: &str) -> String {
    format!("role=menuitem[name={name:?}]")
}

/// Goes to a tab of a project's screen, or to a place under More, at any width.
pub fn open_place(page: &Page, name: &str) {
    let bar = "role=navigation[name='Project']";
    page.wait_for(bar);
    let tabs = "[...document.querySelectorAll('nav[aria-label=Project] a')]";
    let is_tab =
        format!("{tabs}.some((tab) => tab.checkVisibility() && tab.ariaLabel === {name:?})");
    if page.eval(&is_tab) == true {
        page.click(&format!("{bar} >> {}", link(name)));
    } else {
        page.click(&format!("{bar} >> {}", button("More")));
        page.click(&menu_item(name));
    }
}

/// Saves one kind of export as `file`.
pub fn export(page: &Page, kind: &str, file: &Path) {
    page.click("header >> role=button[name=/^Actions for/]");
    page.click(&menu_item("Export…"));
    page.click(&format!("dialog [name=kind][value={kind}]"));
    page.download(&format!("dialog >> {}", button("Download")), file);
}

pub fn ask(page: &Page, prompt: &str) {
    page.fill(PROMPT, prompt);
    page.click(&button("Send"));
}

pub fn visit(page: &Page, place: &str) {
    page.eval(&format!("location.hash = {}", json!(place)));
}

pub fn choose_password(page: &Page) {
    page.fill("[name=new_password]", PASSWORD);
    page.fill("[name=repeated]", PASSWORD);
    page.press("[name=repeated]", "Enter");
    page.wait_for_text("What do you want to build?");
}

/// The link that the service printed, which makes the first admin.
pub fn setup_link(redstone: &Redstone) -> String {
    wait_for("the set-up link", || {
        let log = redstone.log();
        log.split([' ', '\n', '"']).find(|word| word.contains("/#setup=")).map(String::from)
    })
}

pub fn set_up(redstone: &Redstone, browser: &Browser) -> Page {
    let page = browser.open(&setup_link(redstone));
    page.fill("[name=name]", "admin");
    choose_password(&page);
    page
}

pub fn type_file(page: &Page, text: &str) {
    page.press(EDITOR, "Control+a");
    page.fill(EDITOR, text);
}

fn app(heading: &str, on_click: &str) -> String {
    format!(
        "export default function App() {{ return <h1 onClick={{() => {on_click}}}>{heading}</h1>; }}"
    )
}

fn invite_and_sign_in(admin: &Page, browser: &Browser) -> Page {
    visit(admin, "/settings/users");
    admin.click(&button("Invite"));
    admin.fill("dialog [name=name]", "member");
    admin.click(&button("Create the link"));
    admin.wait_for("[aria-label='Invitation link']");
    let url = admin.eval("document.querySelector(`[aria-label='Invitation link']`).value");
    let page = browser.open(url.as_str().unwrap());
    choose_password(&page);
    page.click(&button("Account"));
    page.click(&menu_item("Sign out"));
    page.fill("[name=name]", "member");
    page.fill("[name=password]", "not the password");
    page.press("[name=password]", "Enter");
    page.wait_for("role=alert");
    page.fill("[name=password]", PASSWORD);
    page.press("[name=password]", "Enter");
    page.wait_for_text("No projects yet");
    page
}

#[test]
fn a_new_user_builds_breaks_fixes_undoes_and_exports_an_app_that_no_other_user_sees() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let browser = Browser::launch();
    let admin = set_up(&redstone, &browser);
    let page = invite_and_sign_in(&admin, &browser.another_profile());
    let preview = page.frame(FRAME);

    let (may_write, may_finish) = (Gate::default(), Gate::default());
    model.script([
        Step::say("First a look.").and_call("read_file", json!({"path": "src/App.tsx"})),
        write("src/App.tsx", &app("Hello from the model", "null")).held_by(&may_write),
        Step::say("The greeting is **ready**.").held_by(&may_finish),
    ]);
    ask(&page, "Build me a greeting card with a heading");
    preview.wait_for_text("Your app starts here");
    may_write.open();
    preview.wait_for_text("Hello from the model");

    page.fill(PROMPT, "half a thought");
    let address = page.eval("location.href");
    page.goto("about:blank");
    page.goto(address.as_str().unwrap());
    page.wait_for(&button("Stop"));
    page.wait_for_text("Write");
    assert_eq!(page.text("article").matches("First a look.").count(), 1);
    assert_eq!(page.eval(&format!("document.querySelector({PROMPT:?}).value")), "half a thought");
    may_finish.open();
    page.wait_for_text("Build passed");
    assert_eq!(page.text("article strong"), "ready");
    assert_eq!(page.eval("document.title"), "Greeting card · Redstone");

    let broken = app("Edited by hand", "JSON.parse('null').missing");
    page.click(&link("Code"));
    type_file(&page, &broken);
    page.press(EDITOR, "Control+s");
    page.wait_for(&button("Saved"));
    page.click(&link("Preview"));
    preview.click("text=Edited by hand");
    page.wait_for_text("reading 'missing'");

    model.script([
        Step::call("read_file", json!({"path": "src/App.tsx"})),
        write("src/App.tsx", &app("Mended", "null")),
        Step::say("It is fixed."),
    ]);
    page.click(&button("Fix this"));
    page.wait_for("article:nth-of-type(2) >> text=Build passed");
    page.wait_until("!document.body.innerText.includes('The app ran into')");
    preview.wait_for_text("Mended");
    assert!(model.last_transcript().user.concat().contains("reading 'missing'"));
    model.assert_finished();

    page.click(&format!("article:nth-of-type(2) >> {}", link("Review")));
    page.wait_for_text("JSON.parse('null').missing");
    page.click(&link("Preview"));
    page.click(&button("Undo"));
    preview.wait_for_text("Edited by hand");
    page.wait_for_text("Undone");

    let zip = redstone.scratch("exported.zip");
    export(&page, "source", &zip);
    let copy = redstone.ok(&["import", zip.to_str().unwrap()]);
    let copy = copy["id"].as_str().unwrap();
    assert_eq!(redstone.cat(copy, "src/App.tsx"), broken);

    // The copy is the admin's, as is all that the command line makes.
    visit(&page, &format!("/projects/{copy}"));
    page.wait_for_text("No such project");
    let second = redstone.ok(&["user", "add", "second"]);
    let other = browser.another_profile().open(second["invite_url"].as_str().unwrap());
    choose_password(&other);
    other.wait_for_text("No projects yet");
    other.goto(address.as_str().unwrap());
    other.wait_for_text("No such project");
    assert!(!other.text("body").contains("reeting"));
}

#[test]
fn the_editor_keeps_a_newer_change_and_a_task_can_be_stopped() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let made = redstone.import("notes", &[("index.html", "<h1>one</h1>\r\n")]);
    let page = set_up(&redstone, &Browser::launch());
    visit(&page, &format!("/projects/{}/code", made["id"].as_str().unwrap()));

    type_file(&page, "<h1>mine</h1>\n");
    // The content security policy must have let the editor's style sheet in.
    page.wait_until(
        "[...document.querySelectorAll('div')].some(({shadowRoot}) => shadowRoot \
         && getComputedStyle(shadowRoot.querySelector('.cm-scroller')).display === 'flex')",
    );
    redstone.put("notes", "index.html", "<h1>theirs</h1>\r\n");
    page.press(EDITOR, "Control+s");
    page.wait_for_text("changed while you were editing it");
    assert_eq!(redstone.cat("notes", "index.html"), "<h1>theirs</h1>\r\n");
    page.click(&button("Save mine anyway"));
    page.wait_for(&button("Saved"));
    let saved = redstone.cat("notes", "index.html");
    assert!(saved.starts_with("<h1>mine</h1>\r\n"), "{saved:?}");

    open_place(&page, "Connections");
    page.click(&button("Add a file"));
    page.fill("dialog [name=content]", "TOKEN=hush-hush-hush");
    page.fill("dialog [name=path]", "keys.txt");
    page.click(&button("Save"));
    page.wait_for_text("would be an ordinary file");
    redstone.cli(&["cat", "notes", "keys.txt"]).failed_with("NOT_FOUND");
    page.fill("dialog [name=path]", ".env");
    page.click(&button("Save"));
    page.wait_for(&button("Replace"));

    model.script([Step::hang()]);
    ask(&page, "think for ever");
    wait_until("the model to be asked", || model.held() == 1);
    page.click(&button("Stop"));
    page.wait_for_text("This task was stopped");

    let loaded = "performance.getEntriesByType('resource').filter((entry) => entry.initiatorType !== 'iframe')";
    let origins =
        page.eval(&format!("[...new Set({loaded}.map(({{name}}) => new URL(name).origin))]"));
    assert_eq!(origins, json!([page.eval("location.origin")]));
}
