//! Single sign-on at a console with TLS and a name, beside other hosts of its site, in real Chromium.

use redstone_tests::certificates::Certificates;
use redstone_tests::identity_provider::sign_in;
use redstone_tests::{Browser, Page, Value, json};

use super::console::{HOME, signed_on};
use super::team::Team;
use crate::console::{link, visit};

const HOST: &str = "redstone.acme.test";
const SESSION: &str = "__Host-redstone-session";

fn cookie(page: &Page, name: &str) -> Value {
    let all = page.cookies();
    let found = all.as_array().unwrap().iter().find(|cookie| cookie["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {all}")).clone()
}

fn who(page: &Page) -> Value {
    page.eval("fetch('/api/v1/session').then((answer) => answer.json()).then(({ name }) => name)")
}

#[test]
fn behind_tls_a_session_is_the_consoles_alone_and_no_link_steers_or_replaces_it() {
    let own = Certificates::for_names(&[HOST]);
    let team = Team::start(|redstone| {
        let redstone = redstone.set("api.cert_file", own.cert_file.to_str().unwrap());
        let redstone = redstone.set("api.key_file", own.key_file.to_str().unwrap());
        redstone.set("oidc.admin_group", "it").started()
    });
    let console = team.nobody.origin.replace("127.0.0.1", HOST);
    team.reconfigure(json!({"api.public_url": console}));
    team.provider.change(json!({"redirect": format!("{console}/sign-on")}));

    let browser = Browser::launch();
    let ada = signed_on(&browser, &console, "ada");
    ada.wait_for_text(HOME);
    for name in [SESSION, "__Host-redstone-sign-on"] {
        let set = cookie(&ada, name);
        assert!(set["secure"] == true && set["httpOnly"] == true && set["domain"] == HOST, "{set}");
    }

    // A sign-in elsewhere finds her in the admins' group, and the open tab follows.
    visit(&ada, "/settings/users");
    ada.wait_for_text("This page is for admins");
    let loads = ada.loads();
    team.provider.change(json!({"people": {"ada": {"groups": ["it"]}}}));
    signed_on(&browser.another_profile(), &console, "ada").wait_for_text(HOME);
    ada.wait_for(&link("Users"));
    assert_eq!(ada.loads(), loads);

    // A link to the sign-on page leads only to a page of the console.
    let eve = browser.another_profile().open(&format!("{console}/sign-on?next=/api/v1/session"));
    sign_in(&eve, "eve");
    eve.wait_until("location.host.startsWith('redstone.') && location.pathname !== '/sign-on'");
    assert_eq!(eve.eval("location.href"), format!("{console}/"));

    // Nor does it replace a session, although the provider would answer at once.
    let session = cookie(&ada, SESSION);
    let linked = browser.open(&format!("{console}/sign-on?next=/%23/settings/account"));
    linked.wait_for_text("The account ada signs in");
    assert_eq!(cookie(&ada, SESSION), session);

    // Another host of the site sets a name that has the prefix only once a Unicode space is trimmed.
    let name = format!("\u{2000}{SESSION}");
    let value = cookie(&eve, SESSION)["value"].as_str().unwrap().to_owned();
    let sibling = team.provider.issuer.replace("localhost", "wiki.acme.test");
    let planted = json!(format!("{name}={value}; Domain=acme.test; Path=/api"));
    browser
        .open(&format!("{sibling}/.well-known/openid-configuration"))
        .eval(&format!("document.cookie = {planted}"));
    assert_eq!(cookie(&ada, &name)["value"], value);
    assert_eq!([who(&ada), who(&eve)], ["ada", "eve"]);
}
