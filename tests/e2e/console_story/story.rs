//! From a new server to a colleague in the published app, with nothing but the console.

use redstone_model_server::{MODELS, ModelServer, Protocol, Step};
use redstone_tests::api_server::ApiServer;
use redstone_tests::{Browser, Page, Redstone, json};

use super::hands::Hands;
use crate::console::{FRAME, PASSWORD, PROMPT, button, link, menu_item, setup_link};
use crate::console_data::{in_dialog, value_of, wait_for_dialogs_to_close};
use crate::tasks::{KEY, write};

const MANIFEST: &str = r#"{"type": "module", "scripts": {"start": "node server.js"}}"#;

/// It calls an outside API, keeps rows, and knows by a cookie who has signed it.
const SERVER: &str = r#"import { createServer } from "node:http";
import { DatabaseSync } from "node:sqlite";
const db = new DatabaseSync(`${process.env.DATA_DIR}/app.sqlite`, { timeout: 5000 });
db.exec("create table if not exists guests (id integer primary key, name text not null)");
createServer(async (request, response) => {
  const name = new URL(request.url, "http://app").searchParams.get("name");
  if (name) {
    db.prepare("insert into guests (name) values (?)").run(name);
    return response.writeHead(303, { location: "/", "set-cookie": "signed=yes" }).end();
  }
  const said = await fetch("https://HOST/hello").then((answer) => answer.text(), () => "nothing");
  const guests = db.prepare("select name from guests").all().map((guest) => guest.name);
  response.setHeader("content-type", "text/html").end(`<title>Guests</title>
    <h1>Hello ${request.headers["redstone-user-name"] ?? "there"}</h1>
    <p>The API says ${said}</p><p>Guests: ${guests.join(" and ")}</p>
    <p>${request.headers.cookie?.includes("signed=yes") ? "Thank you for signing" : ""}</p>
    <form><input name="name" aria-label="Name"><button>Sign</button></form>`);
}).listen(process.env.PORT);
"#;

fn choose_password(hands: Hands, page: &Page, verb: &str) {
    hands.write(page, "[name=new_password]", PASSWORD);
    hands.write(page, "[name=repeated]", PASSWORD);
    hands.press(page, &button(verb));
    page.wait_for_text("What do you want to build?");
}

fn set_up_a_model(hands: Hands, page: &Page, model: &ModelServer) {
    hands.press(page, &link("Set up a model"));
    hands.write(page, "form[aria-label=\"The server's model\"] [name=api_key]", KEY);
    hands.press(page, &button("List models"));
    hands.press(page, &format!("li > button:has-text({:?})", MODELS[1]));
    model.script([Step::call("list_files", json!({}))]);
    hands.press(page, &button("Test and save"));
    page.wait_for_text("and can call tools");
    hands.press(page, &link("Back"));
}

fn prompt_and_approve_a_host(hands: Hands, page: &Page, model: &ModelServer, host: &str) {
    model.script([
        write("server.js", &SERVER.replace("HOST", host)),
        write("package.json", MANIFEST),
        Step::call("request_connection", json!({"host": host, "reason": "For the greeting"})),
        Step::say("Your guest book is ready."),
    ]);
    hands.select(page, "[aria-label=Starter]", "Plain");
    hands.write(page, PROMPT, "Build me a guest book");
    hands.press(page, &button("Send"));
    page.wait_for_text(&format!("This app wants to reach {host}."));
    hands.press(page, &button("Allow"));
    page.wait_for_text("Your guest book is ready.");
    page.wait_for(&button("Undo"));
    page.frame(FRAME).wait_for_text("The API says stranger");
    model.assert_finished();
}

fn add_data(hands: Hands, page: &Page) {
    let app = page.frame(FRAME);
    hands.write(&app, "[name=name]", "Ada");
    hands.press(&app, &button("Sign"));
    app.wait_for_text("Thank you for signing");

    hands.press(page, &link("Data"));
    page.wait_for("td:text-is('Ada')");
    hands.press(page, &button("Add a row"));
    hands.write(page, "dialog [name=name]", "Grace");
    hands.press(page, &in_dialog("Add"));
    wait_for_dialogs_to_close(page);
    hands.press(page, &link("Preview"));
    app.wait_for_text("Guests: Ada and Grace");
}

/// Returns the app's address.
fn publish_for_the_team(hands: Hands, page: &Page) -> String {
    hands.press(page, &button("Publish"));
    hands.choose_next(page, "access");
    hands.tick(page, "dialog [name=data]");
    hands.press(page, &in_dialog("Publish"));
    page.wait_for_text("Your app is live");
    let url = value_of(page, "dialog input").as_str().unwrap().to_owned();
    hands.press(page, &in_dialog("Done"));
    page.wait_for(&button("Published"));
    url
}

/// Returns the invitation's link.
fn invite(hands: Hands, page: &Page, name: &str) -> String {
    hands.press(page, &button("Account"));
    hands.press(page, &menu_item("Settings"));
    hands.press(page, &link("Users"));
    hands.press(page, &button("Invite"));
    hands.write(page, "dialog [name=name]", name);
    hands.press(page, &button("Create the link"));
    page.wait_for("[aria-label='Invitation link']");
    value_of(page, "[aria-label='Invitation link']").as_str().unwrap().to_owned()
}

fn tell(hands: Hands, allows_third_party_cookies: bool) {
    let (api, model) = (ApiServer::named(&["api.test"]), ModelServer::start(Protocol::Chat, KEY));
    // The operator has to allow servers on loopback, as they need not public ones.
    let redstone = Redstone::prepare().trusting(&api).set("ai.base_url", model.base_url());
    let redstone = redstone.set("preview.access", "private").started();
    let chromium = Browser::launch();
    let profile = || match allows_third_party_cookies {
        true => chromium.profile_with_third_party_cookies(),
        false => chromium.another_profile(),
    };

    let page = profile().open(&setup_link(&redstone));
    hands.write(&page, "[name=name]", "ada");
    choose_password(hands, &page, "Create account");
    set_up_a_model(hands, &page, &model);
    prompt_and_approve_a_host(hands, &page, &model, &api.host("api.test"));
    let keeps_a_cookie =
        "document.cookie = 'probe=1; SameSite=None; Secure'; document.cookie.includes('probe')";
    assert_eq!(page.frame(FRAME).eval(keeps_a_cookie), allows_third_party_cookies);
    add_data(hands, &page);
    let url = publish_for_the_team(hands, &page);

    let colleague = profile().open(&invite(hands, &page, "bo"));
    choose_password(hands, &colleague, "Join");
    colleague.wait_for(&format!("[aria-label='Published apps'] a[href={url:?}]"));
    hands.press(&colleague, &button("Account"));
    hands.press(&colleague, &menu_item("Sign out"));
    colleague.wait_for_text("Sign in to Redstone");
    colleague.goto(&url);
    colleague.wait_for_text("Sign in to open this app");
    hands.write(&colleague, "[name=name]", "bo");
    hands.write(&colleague, "[name=password]", PASSWORD);
    hands.press(&colleague, &button("Sign in"));
    for words in ["Hello bo", "The API says stranger", "Guests: Ada and Grace"] {
        colleague.wait_for_text(words);
    }
}

#[test]
fn a_new_user_goes_from_no_model_to_a_colleague_in_the_app_with_third_party_cookies() {
    tell(Hands::Pointer, true);
}

#[test]
fn the_same_story_works_with_third_party_cookies_blocked() {
    tell(Hands::Pointer, false);
}

#[test]
fn the_same_story_works_by_keyboard_alone() {
    tell(Hands::Keyboard, false);
}
