//! An owner gives an app a host and a key in the console, in real Chromium.

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::api_server::{API_KEY, ApiServer};
use redstone_tests::{Browser, Redstone, http, json, wait_until};

use crate::console::{ask, button, link, open_place, set_up, visit};
use crate::console_data::{in_dialog, value_of, wait_for_dialogs_to_close};
use crate::tasks::{KEY, with_model};

const SERVER: &str = r#"
require("node:http").createServer(async (_, response) => {
  const asked = fetch(`https://${process.env.API}/hello`, { headers: { authorization: `Bearer ${process.env.KEY}` } });
  const said = await asked.then((answer) => answer.text(), () => "nothing");
  response.setHeader("content-type", "text/html").end(`<h1>The API says ${said}</h1>`);
}).listen(process.env.PORT);
"#;

#[test]
fn an_owner_is_asked_for_a_host_and_a_key_and_the_app_shows_the_apis_answer() {
    let (api, model) = (ApiServer::named(&["api.test"]), ModelServer::start(Protocol::Chat, KEY));
    let redstone =
        Redstone::prepare().trusting(&api).set("connections.allow", json!(["api.stripe.com"]));
    let (redstone, host) = (with_model(redstone, &model), api.host("api.test"));
    let server = SERVER.replace("${process.env.API}", &host);
    let manifest = ("package.json", r#"{"scripts": {"start": "node server.js"}}"#);
    let made = redstone
        .import("app", &[manifest, ("server.js", &server), (".env", "PAY=sk_test_0123456789\n")]);
    let browser = Browser::launch();
    let page = set_up(&redstone, &browser);
    visit(&page, &format!("/projects/{}", made["id"].as_str().unwrap()));
    let preview_says =
        |words: &str| page.frame("iframe").wait_for_text(&format!("The API says {words}"));

    page.wait_for_text("in .env looks like a Stripe key");
    page.click(&button("Protect it"));
    wait_until("the binding", || {
        redstone.ok(&["secret", "ls", "app"])[1]["hosts"] == json!(["api.stripe.com"])
    });
    preview_says("nothing");
    page.wait_for_text(&format!("This app wants to reach {host}."));
    page.click(&button("Allow"));
    preview_says("stranger");

    let request = json!({"name": "KEY", "reason": "To greet <b>you</b>", "host": host});
    model.script([Step::call("request_secret", request), Step::say("It signs in now.")]);
    ask(&page, "Sign in to the API");
    page.wait_for_text("To greet <b>you</b>");
    page.click(&button("Enter it"));
    assert_eq!(value_of(&page, "dialog [name=hosts]"), host.as_str());
    page.fill("dialog [name=value]", &format!("{API_KEY}\n"));
    page.click(&in_dialog("Save"));
    page.wait_for_text("It signs in now.");
    preview_says("welcome");
    assert!(!format!("{:?}", model.requests()).contains(API_KEY));

    page.click(&button("Publish"));
    page.click("dialog [name=access][value=public]");
    page.click("dialog [name=secrets]");
    page.click(&in_dialog("Publish"));
    page.wait_for_text("Your app is live");
    let url = value_of(&page, "dialog input");
    page.click(&in_dialog("Done"));
    browser.open(url.as_str().unwrap()).wait_for_text("The API says welcome");

    open_place(&page, "Connections");
    page.wait_for_text("gets KEY, KEY (published)");
    page.click(&link("For the published app"));
    page.wait_for_text("that the published app reads");
    page.assert_accessible();
    page.click(&button(&format!("Remove {host}")));
    page.click(&in_dialog("Remove"));
    wait_for_dialogs_to_close(&page);
    wait_until("the published app to lose it", || {
        http::get(url.as_str().unwrap()).text().contains("nothing")
    });
}
