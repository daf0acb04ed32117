//! Publishing from the console, and signing in to a published app through it, in real Chromium.

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::name_server::NameServer;
use redstone_tests::{Browser, Page, Redstone, http};

use crate::console::{PASSWORD, button, choose_password, export, link, open_place, set_up, visit};
use crate::console_data::{in_dialog, open_shop, value_of, wait_for_dialogs_to_close};
use crate::tasks::{KEY, with_model};

fn add_variable(page: &Page, name: &str, value: &str) {
    page.click(&button("Add a secret"));
    page.fill("dialog [name=name]", name);
    page.fill("dialog [name=value]", value);
    page.click(&in_dialog("Save"));
    wait_for_dialogs_to_close(page);
}

/// Returns the app's address, which ends in `/`.
fn publish_for_the_first_time(redstone: &Redstone, page: &Page) -> String {
    redstone.import("site", &[("index.html", "<h1>site</h1>")]);
    redstone.ok(&["publish", "site", "--name", "taken"]);
    open_place(page, "Connections");
    add_variable(page, "GREETING", "Good-morning-to");

    page.click(&button("Publish"));
    assert_eq!(value_of(page, "dialog [name=access]:checked"), "private");
    page.fill("dialog [name=name]", "taken");
    page.click("dialog [name=data]");
    page.click("dialog [name=secrets]");
    page.click(&in_dialog("Publish"));
    page.wait_for("dialog >> role=alert");
    assert!(!page.text("dialog").contains("Fix this"));
    page.fill("dialog [name=name]", "Our Shop");
    page.press("dialog [name=name]", "Enter");
    page.wait_for_text("Your app is live");
    let url = value_of(page, "dialog input").as_str().unwrap().trim_end_matches('/').to_owned();
    assert!(url.starts_with("http://our-shop."), "{url}");
    page.click(&in_dialog("Done"));
    page.wait_for(&button("Published"));
    url + "/"
}

/// Returns the colleague's tab, once the owner has opened the app to the team.
fn let_a_colleague_in(redstone: &Redstone, owner: &Page, browser: &Browser, url: &str) -> Page {
    let invitation = redstone.ok(&["user", "add", "bo"]);
    choose_password(&browser.another_profile().open(invitation["invite_url"].as_str().unwrap()));
    let visitor = browser.another_profile().open(&format!("{url}order?name=from-bo"));
    visitor.wait_for_text("Sign in to open this app");
    visitor.fill("[name=name]", "bo");
    visitor.fill("[name=password]", PASSWORD);
    visitor.press("[name=password]", "Enter");
    visitor.wait_for_text("You cannot open this app");
    visitor.assert_accessible();

    open_place(owner, "Published app");
    owner.click(&link("Settings"));
    owner.click("[name=access][value=team]");
    owner.fill("[name=open]", "/hooks\nno-slash");
    owner.click(&button("Save"));
    owner.wait_for("role=alert");
    assert_eq!(value_of(owner, "[name=open]"), "/hooks\nno-slash");
    owner.fill("[name=open]", "/hooks\n\n");
    owner.press(&button("Save"), "Enter");
    owner.wait_for_text("The settings are saved");
    assert_eq!(http::get(&format!("{url}hooks")).status, 200);
    assert_ne!(http::get(url).status, 200);

    visitor.goto(visitor.eval("location.href").as_str().unwrap());
    visitor.wait_for_text("Good-morning-to bo: 121 orders");
    visitor
}

#[test]
fn an_owner_publishes_shares_watches_and_rolls_back_an_app_in_the_console() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let browser = Browser::launch();
    let page = open_shop(&redstone, &browser);
    let url = publish_for_the_first_time(&redstone, &page);
    let visitor = let_a_colleague_in(&redstone, &page, &browser, &url);

    page.click(&link("Data"));
    page.wait_for_text("of 120 rows");
    page.click(&link("Published data"));
    page.wait_for_text("the published app's real data");
    page.wait_for_text("of 121 rows");

    assert_eq!(visitor.goto(&format!("{url}order?name=from-bo")), 500);
    open_place(&page, "Published app");
    page.wait_for("figure[aria-label=Errors] >> text='1'");
    page.wait_for("[aria-label='Errors in the published app'] >> text=UNIQUE constraint failed");
    page.assert_accessible();
    model.script([Step::say("A name can order only once.")]);
    page.click(&button("Fix this"));
    page.wait_for_text("A name can order only once.");
    assert!(model.last_transcript().user.concat().contains("UNIQUE constraint failed"));
    assert!(!page.text("article").contains("UNIQUE"), "the error is not in the user's own words");
    open_place(&page, "Logs");
    page.click(&link("For the published app"));
    page.wait_for("role=log >> text=UNIQUE constraint failed");

    let working = redstone.cat("shop", "server.js");
    redstone.put("shop", "server.js", "throw new Error('out of order');");
    page.click(&button("Publish changes"));
    page.press(&in_dialog("Publish changes"), "Enter");
    page.wait_for("dialog >> text=out of order");
    page.wait_for(&in_dialog("Fix this"));
    page.assert_accessible();
    assert_eq!(visitor.goto(&url), 200);
    redstone.put("shop", "server.js", working.replace(" orders</h1>", " sales</h1>"));
    page.click(&in_dialog("Publish changes"));
    page.click(&in_dialog("Done"));
    visitor.goto(&format!("{url}order?name=later"));
    visitor.wait_for_text("122 sales");

    open_place(&page, "Published app");
    page.click(&link("Releases"));
    page.wait_for_text(" sales</h1>");
    page.click("a:has-text('Release 1')");
    page.click(&button("Roll back to this…"));
    page.wait_for_text("Nothing is discarded");
    page.click("dialog [name=data]");
    page.wait_for_text("All that people have added, changed or uploaded since");
    page.click(&in_dialog("Roll back with the data"));
    page.wait_for_text("Release 1 is live");
    visitor.goto(&url);
    visitor.wait_for_text("121 orders");
    page.wait_for(&button("Publish changes"));
    page.click("a:has-text('Release 2')");
    page.click(&button("Delete this release"));
    page.click(&in_dialog("Delete"));
    page.wait_until("!document.body.innerText.includes('Release 2')");

    page.click(&link("Settings"));
    page.click(&link("Show its secrets"));
    page.click(&button("Delete GREETING"));
    page.click(&in_dialog("Delete"));
    page.wait_for_text("No secrets");
    page.click(&link("For the preview"));
    page.wait_for(&button("Delete GREETING"));

    open_place(&page, "Published app");
    page.click(&link("Settings"));
    page.click(&button("Unpublish…"));
    page.click(&in_dialog("Unpublish"));
    page.wait_for(&button("Publish"));
    assert_eq!(http::get(&format!("{url}hooks")).status, 404);

    let zip = redstone.scratch("standalone.zip");
    export(&page, "standalone", &zip);
    assert!(String::from_utf8_lossy(&std::fs::read(zip).unwrap()).contains("Dockerfile"));
}

#[test]
fn the_console_shows_a_domains_records_and_follows_its_state() {
    let dns = NameServer::start();
    dns.point("*.apps.test", [127, 0, 0, 1]);
    let redstone = dns.asked_by(Redstone::prepare()).set("apps.domain", "apps.test").started();
    let made = redstone.import("site", &[("index.html", "<h1>the app</h1>")]);
    redstone.ok(&["publish", "site", "--access", "public"]);
    let page = set_up(&redstone, &Browser::launch());
    visit(&page, &format!("/projects/{}/published/domains", made["id"].as_str().unwrap()));

    page.click(&button("Add a domain"));
    page.fill("dialog [name=host]", "*.example.com");
    page.click(&in_dialog("Add"));
    page.wait_for("dialog >> role=alert");
    page.fill("dialog [name=host]", "crm.example.com");
    page.press("dialog [name=host]", "Enter");
    page.wait_for_text("Waiting for DNS");

    let [name, value] = ["Name", "Value"]
        .map(|part| value_of(&page, &format!("[aria-label='{part} of the TXT record']")));
    dns.set_text(name.as_str().unwrap(), value.as_str().unwrap());
    dns.point("crm.example.com", [127, 0, 0, 3]);
    page.click(&button("Check now"));
    page.wait_for_text("Points elsewhere");
    dns.point("crm.example.com", [127, 0, 0, 1]);
    page.wait_for(&link("crm.example.com"));
    let url = format!("http://crm.example.com:{}/", redstone.preview_port());
    assert_eq!(http::get(&url).text(), "<h1>the app</h1>");

    page.click(&button("Remove crm.example.com"));
    page.click(&in_dialog("Remove"));
    page.wait_for_text("No domains");
    assert_eq!(http::get(&url).status, 404);
}
