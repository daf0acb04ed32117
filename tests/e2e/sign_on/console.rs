//! Single sign-on and invitations as people meet them, in real Chromium.

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::identity_provider::sign_in;
use redstone_tests::{Api, Browser, Page, Redstone, json};

use super::team::Team;
use crate::console::{
    EDITOR, FRAME, PASSWORD, PROMPT, ask, button, choose_password, link, menu_item, type_file,
    visit,
};
use crate::tasks::{KEY, with_model};

pub const HOME: &str = "What do you want to build?";
const CONTINUE: &str = "Continue with Acme ID";

/// It greets whoever Redstone says is there, and its page tells how its WebSocket is.
const SERVER: &str = r##"
const page = `<p id=socket></p><script>
  const socket = new WebSocket("ws://" + location.host + "/live");
  socket.onopen = socket.onclose = ({ type }) => (document.querySelector("#socket").innerText = "Socket: " + type);
</script>`;
const accept = (key) => require("crypto").hash("sha1", key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11", "base64");
require("http")
  .createServer(({ headers }, response) =>
    response.setHeader("content-type", "text/html").end(`<h1>Hello ${headers["redstone-user-email"]}</h1>${page}`))
  .on("upgrade", ({ headers }, socket) => socket.on("error", () => {}).write(
    "HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: websocket\r\n" +
    `Sec-WebSocket-Accept: ${accept(headers["sec-websocket-key"])}\r\n\r\n`))
  .listen(process.env.PORT);
"##;

pub fn signed_on(browser: &Browser, url: &str, login: &str) -> Page {
    let page = browser.open(url);
    page.click(&button(CONTINUE));
    sign_in(&page, login);
    page
}

/// The API, with the page's own session.
fn api_of(team: &Team, page: &Page) -> Api {
    let cookies = page.cookies();
    let session = cookies.as_array().unwrap().iter().find(|it| it["name"] == "redstone-session");
    let session = session.unwrap();
    assert_eq!(session["sameSite"], "Strict");
    let cookie = format!("redstone-session={}", session["value"].as_str().unwrap());
    team.nobody.with("cookie", &cookie).with("origin", &team.nobody.origin)
}

fn save(page: &Page, project: &str, path: &str, text: &str) {
    visit(page, &format!("{project}/code/{path}"));
    page.wait_for(&format!("{EDITOR} >> text={path}"));
    type_file(page, text);
    page.press(EDITOR, "Control+s");
}

#[test]
fn two_people_sign_on_work_together_and_one_is_removed_and_loses_all_that_was_open() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let team =
        Team::start(|redstone| with_model(redstone.set("preview.access", "private"), &model));
    let (console, adas) = (team.nobody.origin.as_str(), Browser::launch());
    let bobs = adas.another_profile();
    let [ada, bob] = [(&adas, "ada"), (&bobs, "bob")].map(|(browser, login)| {
        let page = signed_on(browser, console, login);
        page.wait_for_text(HOME);
        page
    });
    let api = api_of(&team, &ada);
    let project = api.new_site("rota");
    for (path, text) in
        [("package.json", "{}"), ("server.js", SERVER), ("a.txt", "a.txt"), ("b.txt", "b.txt")]
    {
        api.send("PUT", &format!("{project}/files/{path}"), text).ok();
    }

    visit(&ada, &project);
    ada.frame(FRAME).wait_for_text("Socket: open");
    ada.click(&button("Share"));
    ada.fill("dialog input[name=user]", "bob");
    ada.press("dialog select[name=role]", "e");
    ada.wait_for_text("An editor's code can read");
    ada.click(&button("Add"));
    ada.wait_for(&button("Remove bob"));
    ada.key("Escape");

    bob.goto("about:blank");
    bob.goto(console);
    bob.click("role=link[name=/rota/]");
    bob.frame(FRAME).wait_for_text("Socket: open");
    save(&bob, &project, "b.txt", "from bob");
    ada.wait_for_text("bob saved b.txt");
    save(&ada, &project, "a.txt", "from ada");
    bob.wait_for_text("ada saved a.txt");
    model.script([Step::say("It is a rota.")]);
    ask(&bob, "What is this?");
    ada.wait_for_text("bob started a task");
    ada.wait_for_text("It is a rota.");

    // What he opens here would outlast the console's screen, so only the server can end it.
    bob.click(&link("Preview"));
    let preview = api_of(&team, &bob).get(&format!("{project}/preview")).ok();
    let tab = bobs.open(preview["url"].as_str().unwrap());
    tab.wait_for_text("Socket: open");
    bob.eval(&format!(
        "fetch('/api/v1{project}/activity?follow=true').then((answer) => {{
            window.stream = answer.status;
            answer.text().finally(() => (window.stream = 'ended'));
        }})"
    ));
    ada.click(&button("Share"));
    ada.click(&button("Remove bob"));
    assert_eq!(bob.eval("window.stream"), 200);
    ada.click(&button("Remove"));

    bob.wait_for_text("No such project");
    bob.wait_until("window.stream === 'ended' && !document.querySelector('iframe')");
    tab.wait_for_text("Socket: close");
    assert_ne!(tab.goto(preview["origin"].as_str().unwrap()), 200);
    api_of(&team, &bob).get(&project).refused(404, "NOT_FOUND");
    assert_eq!(api.get(&format!("{project}/files/b.txt")).text(), "from bob");
    adas.open(api.get(&format!("{project}/preview")).ok()["url"].as_str().unwrap())
        .wait_for_text("Socket: open");

    // Someone who has never seen the console opens the published app.
    let id = project.rsplit('/').next().unwrap();
    let app = team.redstone.ok(&["publish", id, "--access", "team"]);
    let url = format!("{}week?day=3", app["url"].as_str().unwrap());
    let cat = signed_on(&adas.another_profile(), &url, "cat");
    cat.wait_for_text("Hello cat@acme.example");
    assert_eq!(cat.eval("location.href"), url.as_str());
}

#[test]
fn an_invitation_a_link_and_an_expired_session_each_lead_back_to_the_same_account() {
    let team = Team::start(Redstone::started);
    let invited = team.redstone.ok(&["user", "add", "grace", "--admin"]);
    let (browser, url) = (Browser::launch(), invited["invite_url"].as_str().unwrap());
    let page = browser.open(url);
    page.wait_for_text("the account grace");
    page.assert_accessible();
    choose_password(&page);
    let used = browser.open(url);
    used.wait_for_text("This link no longer works");
    assert_eq!(used.eval("document.querySelector('input')"), json!(null));
    used.close();

    visit(&page, "/settings/account");
    let link_to_provider = || {
        page.fill("[name=password]", PASSWORD);
        page.click(&button("Link to Acme ID"));
    };
    link_to_provider();
    page.click(&button("Cancel"));
    page.wait_for_text("was cancelled");
    page.assert_accessible();
    page.click(&link("Try again"));
    link_to_provider();
    sign_in(&page, "hopper");
    page.wait_for_text("signs in with Acme ID as hopper@acme.example");

    // The tab follows a demotion and a promotion, and outlasts its session, without loading anything.
    let loads = page.loads();
    page.click(&link("Users"));
    page.wait_for("li >> text=Single sign-on");
    team.redstone.ok(&["user", "set", "grace", "--admin", "false"]);
    page.wait_until("!document.querySelector('a[href$=\"settings/users\"]')");
    team.redstone.ok(&["user", "set", "grace", "--admin", "true"]);
    page.wait_for("li >> text=Single sign-on");
    visit(&page, "/");
    page.fill(PROMPT, "half a thought");
    api_of(&team, &page).send("DELETE", "/session", "").ok();
    page.wait_for_text("Your session has ended");
    page.click(&button(CONTINUE));
    page.wait_for_text(HOME);
    assert_eq!(page.eval(&format!("document.querySelector({PROMPT:?}).value")), "half a thought");
    assert_eq!(
        (page.loads(), &api_of(&team, &page).get("/session").ok()["name"]),
        (loads, &json!("grace"))
    );

    // After signing out, the provider asks who is there. Without passwords only its button is left.
    team.reconfigure(json!({"oidc.allow_passwords": false}));
    page.click(&button("Account"));
    page.click(&menu_item("Sign out"));
    page.wait_for(&button("Sign in as the first admin"));
    assert_eq!(page.eval("document.querySelector('input')"), json!(null));
    page.click(&button(CONTINUE));
    sign_in(&page, "hopper");
    page.wait_for_text(HOME);

    // From the console's other loopback name, sign-on moves to the one that the provider knows.
    let elsewhere =
        format!("{}/#/settings/account", team.nobody.origin.replace("127.0.0.1", "localhost"));
    signed_on(&browser.another_profile(), &elsewhere, "ada")
        .wait_for_text("The account ada signs in");
}
