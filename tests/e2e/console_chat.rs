//! The conversation and the preview, for someone who does not program: failures, retries, undoing, and scale.

use nix::sys::signal::Signal;
use redstone_common::home;
use redstone_model_server::{Fault, Gate, ModelServer, Protocol, Step};
use redstone_tests::{Api, Browser, Page, Redstone, Value, json, wait_until};

use crate::console::{
    FRAME, PASSWORD, PROMPT, ask, button, choose_password, link, menu_item, set_up, visit,
};
use crate::console_agent::{give_picture, property, reload};
use crate::projects::each;
use crate::tasks::{KEY, with_model, write};

const CHAT: &str = "[aria-label=Conversation]";
const LAST: &str = "article:last-of-type";
const SECRET: &str = "canary-7f3a9c1e5b";

fn open(page: &Page, project: &Value) {
    visit(page, &format!("/projects/{}", project["id"].as_str().unwrap()));
    page.wait_for(CHAT);
}

fn count(page: &Page, selector: &str) -> u64 {
    page.eval(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
}

fn wait_for_prompt(page: &Page, text: &str) {
    page.wait_until(&format!("document.querySelector({PROMPT:?})?.value === {}", json!(text)));
}

fn press_by_keyboard(page: &Page, selector: &str) {
    page.tab_to(selector);
    // Two Enters with no key between them count as one.
    page.key("Shift");
    page.key("Enter");
}

fn join(redstone: &Redstone, browser: &Browser, name: &str) -> Page {
    let made = redstone.ok(&["user", "add", name]);
    let page = browser.another_profile().open(made["invite_url"].as_str().unwrap());
    choose_password(&page);
    page
}

/// The whole of the last turn, once it shows `title`.
#[track_caller]
fn ending(page: &Page, title: &str) -> String {
    page.wait_for(&format!("{LAST} h3:text-is({title:?})"));
    page.text(LAST)
}

fn starts_a_project_only_with_its_task(redstone: &Redstone, model: &ModelServer, page: &Page) {
    page.wait_until("document.querySelector('option[value=static]')");
    page.press("[aria-label=Starter]", "p");
    page.fill(PROMPT, "Mine");
    page.click(&button("Kanban board"));
    page.click(&button("Habit tracker"));
    wait_for_prompt(page, "Mine\nA habit tracker with a weekly grid, streaks and a progress ring.");

    let too_long = "long ".repeat(14_000);
    ask(page, &too_long);
    page.wait_for("role=alert >> text=longer than 64 KiB");
    assert_eq!(redstone.ok(&["ls"]), json!([]));
    assert_eq!(property(page, PROMPT, "value"), too_long);

    model.script([write("list.txt", "milk"), Step::say("The list is there.")]);
    page.hold("**/tasks");
    ask(page, "Hi, please build me a to do list for my family");
    page.wait_for("[aria-label=Send][aria-disabled=true]");
    page.type_keys(" in green");
    page.release();
    ending(page, "Done");
    wait_for_prompt(page, "in green");
    assert_eq!(each(&redstone.ok(&["ls"]), "name"), ["To do list"]);
    page.assert_accessible();
}

fn undoes_past_a_task_that_changed_nothing(redstone: &Redstone, model: &ModelServer, page: &Page) {
    model.script([Step::say("It is green already.")]);
    page.hold("**/tasks");
    page.press(PROMPT, "End");
    page.key("Enter");
    page.type_keys(" and large");
    page.release();
    page.wait_for_text("It is green already.");
    wait_for_prompt(page, "and large");

    press_by_keyboard(page, &button("Undo"));
    page.wait_for("h3:text-is('Undone')");
    redstone.put("To do list", "by-hand.txt", "mine");
    reload(page);
    page.wait_for("h3:text-is('Undone')");
    assert!(!page.text(CHAT).contains("Undo\n"));
    let undone = || redstone.ok(&["tasks", "To do list"])[1]["undone"].clone();
    assert_eq!(undone(), true);
    redstone.ok(&["undo", "To do list"]);
    assert_eq!(undone(), false, "the undo was undone");
}

fn sees_a_crash_on_a_phone_and_retries_its_fix(
    redstone: &Redstone,
    model: &ModelServer,
    page: &Page,
) {
    redstone.put("To do list", "index.html", "<!doctype html><script>null.basket</script>");
    page.resize(390, 800);
    reload(page);
    page.wait_for(&format!("{CHAT} >> text=The app ran into an error."));
    page.wait_for("h3:text-is('The app has a problem')");
    page.click(&link("Show me"));
    model.script([Step::fault(Fault::Unauthorized)]);
    page.click(&button("Fix this"));
    page.resize(1280, 720);
    ending(page, "This task could not be finished");
    page.assert_accessible();

    reload(page);
    model.script([Step::say("It is the basket.")]);
    page.click_twice(&format!("{LAST} >> {}", button("Try again")), 120);
    page.wait_for_text("It is the basket.");
    let tasks = redstone.ok(&["tasks", "To do list"]);
    assert_eq!(each(&tasks, "status"), ["completed", "failed", "completed", "completed"]);
    assert_eq!(tasks[0]["browser_errors"], tasks[1]["browser_errors"]);
    assert!(model.last_transcript().user.last().unwrap().contains("reading 'basket'"));
}

fn loses_nothing_to_an_outage(redstone: &Redstone, model: &ModelServer, page: &Page) {
    page.fill(PROMPT, "Like this");
    give_picture(page, "paste", "sketch.png", "image/png");
    page.click(&button("Start afresh"));
    let is_whole = || {
        wait_for_prompt(page, "Like this");
        page.wait_for(&button("Remove sketch.png"));
        page.wait_for("role=button[name='Start afresh'][pressed]");
    };
    page.set_offline(true);
    press_by_keyboard(page, PROMPT);
    page.wait_for_text("Redstone does not answer");
    model.script([Step::say("Said meanwhile.")]);
    redstone.ok(&["ask", "To do list", "Anything new?", "--mode", "ask"]);
    page.set_offline(false);
    page.wait_for_text("Said meanwhile.");
    is_whole();

    page.eval("fetch('/api/v1/session', {method: 'DELETE'}).then(({status}) => status)");
    page.fill("[name=name]", "admin");
    page.fill("[name=password]", PASSWORD);
    page.press("[name=password]", "Enter");
    is_whole();
    reload(page);
    is_whole();

    model.script([Step::hang()]);
    page.press(PROMPT, "Enter");
    wait_until("the model to be asked", || model.held() == 1);
    let first = model.last_transcript();
    page.fill(PROMPT, "Typed meanwhile");
    redstone.signal("redstoned", Signal::SIGKILL);
    let said = ending(page, "Redstone restarted before this task was done");
    assert!(!said.contains("redstone") && !said.contains("stopped"), "{said}");
    wait_for_prompt(page, "Typed meanwhile");

    let may_answer = Gate::default();
    model.script([Step::say("Never said.").held_by(&may_answer)]);
    let asked = model.requests().len();
    press_by_keyboard(page, &format!("{LAST} >> {}", button("Try again")));
    wait_until("the model to be asked again", || model.requests().len() > asked);
    let second = model.last_transcript();
    assert_eq!((second.user, second.images), (first.user, first.images));
    press_by_keyboard(page, &button("Stop"));
    let said = ending(page, "This task was stopped");
    assert!(!said.contains("cancelled"), "{said}");
}

#[test]
fn a_conversation_keeps_what_was_typed_retries_the_same_request_and_says_each_ending_once() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let page = set_up(&redstone, &Browser::launch());
    starts_a_project_only_with_its_task(&redstone, &model, &page);
    undoes_past_a_task_that_changed_nothing(&redstone, &model, &page);
    sees_a_crash_on_a_phone_and_retries_its_fix(&redstone, &model, &page);
    loses_nothing_to_an_outage(&redstone, &model, &page);
}

#[test]
fn a_retry_sends_the_stored_request_whose_errors_are_masked() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let api = Api::admin(&redstone);
    let [site, other] = ["site", "other"].map(|name| format!("{}/tasks", api.new_site(name)));
    redstone.put("site", ".env", format!("TOKEN={SECRET}"));
    model.script([Step::say("One."), Step::say("Two.")]);
    let errors = [format!("{SECRET} is no function"), "a long one ".repeat(200)];
    let request = json!({
        "prompt": "why?", "mode": "ask", "browser_errors": errors, "new_conversation": true,
        "element": {"source": "index.html:1", "description": "h1"},
    });
    let id = api.post(&site, request).ok()["id"].take();
    let first = redstone.ok(&["task", "site"]);
    let asked = model.last_transcript().user;
    assert!(!first.to_string().contains(SECRET) && asked.concat().contains("is no function"));

    let second = redstone.ok(&["retry", "site"]);
    assert_eq!((&second["summary"], &second["mode"]), (&json!("Two."), &json!("ask")));
    assert_eq!(model.last_transcript().user, asked);
    api.post(&site, json!({"retry": id, "prompt": "else"})).refused(400, "INVALID_ARGUMENT");
    api.post(&other, json!({"retry": id})).refused(404, "NOT_FOUND");
}

/// Its page says which process served it.
const SERVER: &str = "const run = Math.random();\
    require('http').createServer((_, reply) => reply.setHeader('content-type', 'text/html')\
    .end(`<!doctype html><title>App</title><h1>Run ${run}</h1>`)).listen(process.env.PORT)";
const MANIFEST: &str = r#"{"scripts": {"start": "node server.js"}}"#;

fn restarts_at_its_address_and_warns_before_stopping(browser: &Browser, page: &Page) {
    let origin = || page.eval(&format!("new URL(document.querySelector({FRAME:?}).src).origin"));
    let (run, address) = (page.frame(FRAME).text("h1"), origin());
    // In a tab of its own, since this profile gives a frame no storage.
    let in_a_tab = |script| browser.open(origin().as_str().unwrap()).eval(script);
    in_a_tab("localStorage.setItem('basket', 'milk')");
    page.hold("**/restart");
    press_by_keyboard(page, &button("Restart or stop"));
    press_by_keyboard(page, &menu_item("Restart the app"));
    page.wait_for_text("Restarting the app");
    page.release();
    assert_ne!(page.frame(FRAME).text("h1"), run);
    assert_eq!(origin(), address);
    assert_eq!(in_a_tab("localStorage.getItem('basket')"), "milk");

    page.click(&button("Restart or stop"));
    page.click(&menu_item("Stop the preview…"));
    page.wait_for("dialog:has-text('new address'):has-text('only in the browser')");
    page.click(&format!("dialog >> {}", button("Cancel")));
    assert_eq!(origin(), address);
}

#[test]
fn a_preview_restarts_at_its_address_and_a_failure_gets_the_remedy_of_its_cause() {
    let limits = Redstone::prepare().set("quota.previews", 1).set("sandbox.memory_mb", 192);
    let redstone = limits.started();
    let browser = Browser::launch();
    let made = redstone.ok(&["user", "add", "ada"]);
    let ada = Api::anonymous(&redstone).with_token(&made);
    let page = browser.open(made["invite_url"].as_str().unwrap());
    choose_password(&page);
    let [shop, site] = ["shop", "site"].map(|name| ada.new_site(name));
    let serve = |code: &str| ada.send("PUT", &format!("{shop}/files/server.js"), code).ok();
    serve(SERVER);
    ada.send("PUT", &format!("{shop}/files/package.json"), MANIFEST).ok();
    ada.send("DELETE", &format!("{shop}/files/index.html"), "").ok();
    visit(&page, &shop);
    restarts_at_its_address_and_warns_before_stopping(&browser, &page);
    let id = shop.rsplit('/').next().unwrap();
    let address = || ada.get(&format!("{shop}/preview")).ok()["origin"].take();
    let before = address();
    assert_eq!(redstone.ok(&["preview", id, "--restart"])["origin"], before);

    visit(&page, &site);
    page.wait_for_text("Too many previews are running");
    page.wait_for(&button("Stop the preview of shop"));
    assert!(!page.text("main").contains("Fix this"));
    page.assert_accessible();
    page.click(&button("Stop the preview of shop"));
    page.click(&button("Stop it"));
    page.wait_for(FRAME);
    ada.send("DELETE", &format!("{site}/preview"), "").ok();

    serve(
        "console.log('Line with some words in it, and more of them than before or after it\\n'.repeat(40)); process.exit(1)",
    );
    visit(&page, &shop);
    page.wait_for(&button("Fix this"));
    let log = page.text("details pre");
    assert!(log.starts_with("[earlier output left out]\nLine with"), "{log}");
    assert_ne!(address(), before);
    page.assert_accessible();

    serve("for (const all = []; ; ) all.push(Buffer.alloc(1 << 24, 1))");
    page.wait_for_text("The app ran out of memory");
    assert!(!page.text("main").contains("Fix this"));
    assert_eq!(ada.get(&format!("{shop}/preview")).ok()["cause"], "memory");
}

#[test]
fn members_see_who_asked_and_only_the_controls_of_their_role() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let allowed = Redstone::prepare().set("connections.allow", json!(["api.example.test"]));
    let redstone = with_model(allowed, &model);
    let project = redstone.import("site", &[("index.html", "<!doctype html><h1>Site</h1>")]);
    let browser = Browser::launch();
    let owner = set_up(&redstone, &browser);
    let [editor, viewer] = [("eve", "editor"), ("val", "viewer")].map(|(name, role)| {
        let page = join(&redstone, &browser, name);
        redstone.ok(&["member", "add", "site", name, "--role", role]);
        open(&page, &project);
        page
    });
    open(&owner, &project);

    let wish = json!({"host": "api.example.test", "reason": "For the weather"});
    model.script([
        Step::say("I need a host.").and_call("request_connection", wish),
        Step::fault(Fault::Unauthorized),
    ]);
    ask(&editor, "Show the weather");
    for (page, author) in [(&owner, "eve"), (&viewer, "eve"), (&editor, "You")] {
        page.wait_for(&format!("article:has-text('I need a host.') >> text={author:?}"));
    }
    editor
        .wait_for_text("access to api.example.test. Only admin, who owns the project, can approve");
    assert!(!editor.text(CHAT).contains("Allow"));
    owner.click(&button("Allow"));

    editor.wait_for(&button("Try again"));
    editor.wait_for(&button("Restart or stop"));
    ending(&viewer, "This task could not be finished");
    viewer.wait_for_text("You can view this project, but not change it");
    viewer.frame(FRAME).wait_for_text("Site");
    let controls =
        "textarea, button[aria-label='Restart or stop'], [aria-label='Point at an element']";
    assert_eq!([count(&viewer, controls), count(&editor, controls)], [0, 3]);
    assert!(!viewer.text(CHAT).contains("Try again"));
    viewer.assert_accessible();
}

/// Gives the project's one task 499 successors, which real ones would take a minute to do.
fn multiply_tasks(redstone: &Redstone) {
    const COPY: &str =
        "WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < 500)
        INSERT INTO tasks (id, project, running, task, version, turn)
        SELECT format('tk%016x', n), project, 0,
            json_set(task, '$.id', format('tk%016x', n), '$.prompt', 'Wish ' || n), version, n
        FROM numbers, tasks ORDER BY n";
    let database = rusqlite::Connection::open(redstone.home.join(home::DATABASE)).unwrap();
    assert_eq!(database.execute(COPY, []), Ok(499));
}

#[test]
fn a_conversation_of_500_tasks_is_read_to_its_start_with_bounded_work() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let project = redstone.import("site", &[("index.html", "<h1>Site</h1>")]);
    model.script([Step::say("It has **one** page."), Step::say("The newest answer.")]);
    redstone.ok(&["ask", "site", "Wish 1", "--mode", "ask"]);
    multiply_tasks(&redstone);
    let page = set_up(&redstone, &Browser::launch());
    open(&page, &project);
    page.wait_for("article >> text='Wish 500'");

    let wishes = "[...document.querySelectorAll('article')].map((turn) => Number(/\\d+/.exec(turn.innerText)))";
    let shown = || serde_json::from_value::<Vec<u32>>(page.eval(wishes)).unwrap();
    while let first @ 2.. = shown()[0] {
        page.eval("document.querySelector('article').parentElement.parentElement.scrollTo(0, 0)");
        let top = format!(
            "[...document.querySelectorAll('article')].find((turn) => turn.innerText.includes('Wish {first}\\n')).getBoundingClientRect().top"
        );
        let before = page.eval(&top).as_f64().unwrap();
        // From the page, since a second real click on one spot would count as a double click.
        page.eval("document.querySelector('article').previousElementSibling.click()");
        page.wait_for(&format!("article >> text='Wish {}'", first - 1));
        assert!((page.eval(&top).as_f64().unwrap() - before).abs() < 2.0, "the page jumped");
        let wishes = shown();
        assert!(
            wishes.len() <= 60 && wishes.windows(2).all(|two| two[1] == two[0] + 1),
            "{wishes:?}"
        );
    }
    assert!(count(&page, "*") < 2000);

    let about_tasks = || {
        let all = page.requests().into_iter();
        Vec::from_iter(all.filter(|request| request.contains("/tasks")))
    };
    let so_far = about_tasks().len();
    wait_until("a poll", || about_tasks().len() > so_far);
    page.fill(PROMPT, "One more");
    let polls = &about_tasks()[so_far..];
    assert!(polls.iter().all(|poll| poll.ends_with("page_token=")), "{polls:?}");
    press_by_keyboard(&page, &button("Show later tasks"));
    page.wait_for("article >> text='Wish 80'");

    press_by_keyboard(&page, PROMPT);
    page.wait_for_text("The newest answer.");
    assert_eq!(count(&page, "article"), 30);
}
