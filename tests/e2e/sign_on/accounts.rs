//! Whose account a sign-on reaches, who is let in, and what becomes of passwords.

use redstone_tests::{Api, Redstone, json};

use super::team::{Team, code_in};
use crate::console::PASSWORD;

#[test]
fn an_account_follows_its_issuer_and_subject_and_never_an_email_address() {
    let team = Team::start(Redstone::started);
    let (nobody, admin) = (&team.nobody, Api::admin(&team.redstone));
    let ada = team.sign_on("ada").ok();
    assert_eq!([&ada["name"], &ada["admin"]], [&json!("ada"), &json!(false)]);
    let people = json!({
        "ada": {"email": "lovelace@acme.example"},
        "eve": {"email": "ada@acme.example"},
        "root": {"preferred_username": "admin"},
    });
    team.provider.change(json!({"people": people}));
    let again = team.sign_on("ada").ok();
    assert!(again["id"] == ada["id"] && again["email"] == "lovelace@acme.example", "{again}");
    assert_eq!(team.sign_on("eve").ok()["name"], "ada-2");
    assert_eq!(team.sign_on("root").ok()["name"], "admin-2");

    // Linking takes a session that lasts to the end, its password, and an identity that is free.
    let bob = admin.post("/users", json!({"name": "bob", "password": PASSWORD})).ok();
    let link =
        |api: &Api, password: &str| api.post("/session/sign-on", json!({"password": password}));
    let session = nobody.with_session(&nobody.sign_in("bob", PASSWORD));
    link(&admin, PASSWORD).refused(400, "INVALID_ARGUMENT");
    link(&session, "not the password").refused(403, "PERMISSION_DENIED");
    team.follow(&link(&session, PASSWORD), "ada").finish().refused(409, "CONFLICT");
    let late = team.follow(&link(&session, PASSWORD), "robert");
    session.send("DELETE", "/session", "").ok();
    late.finish().refused(401, "UNAUTHENTICATED");
    let session = nobody.with_session(&nobody.sign_in("bob", PASSWORD));
    team.follow(&link(&session, PASSWORD), "robert").finish().ok();

    // An identity that is replaced or unlinked loses the sessions that it began.
    let replaced = nobody.with_session(&team.sign_on("robert"));
    assert_eq!(replaced.get("/session").ok()["id"], bob["id"]);
    let session = nobody.with_session(&team.follow(&link(&session, PASSWORD), "bobby").finish());
    replaced.get("/session").refused(401, "UNAUTHENTICATED");
    let unlinked = nobody.with_session(&team.sign_on("bobby"));
    assert_eq!(unlinked.get("/session").ok()["id"], bob["id"]);
    assert_eq!(session.send("DELETE", "/session/sign-on", "").ok()["sign_on"], false);
    unlinked.get("/session").refused(401, "UNAUTHENTICATED");
    session.get("/session").ok();
    let robert = nobody.with_session(&team.sign_on("robert"));
    assert_eq!(robert.get("/session").ok()["name"], "robert");
    robert.send("DELETE", "/session/sign-on", "").refused(409, "CONFLICT");

    // Only somebody who has shown that it is theirs is told that an account is disabled.
    for name in ["ada", "bob"] {
        team.redstone.ok(&["user", "set", name, "--disabled", "true"]);
    }
    for answer in [team.sign_on("ada"), nobody.sign_in("bob", PASSWORD)] {
        assert!(answer.refused(401, "UNAUTHENTICATED").contains("disabled"));
    }
    assert!(nobody.sign_in("bob", "a guess").refused(401, "UNAUTHENTICATED").contains("wrong"));
    let actions = team.actions_on("ada");
    assert_eq!(actions[..2], ["user.join", "session.sign_on"]);
    assert_eq!(actions[actions.len() - 2..], ["user.disable", "session.refuse"]);

    let other = redstone_tests::identity_provider::IdentityProvider::start();
    other.admit(&team.redstone);
    team.reconfigure(json!({"oidc.issuer": other.issuer}));
    assert_eq!(Team { provider: other, ..team }.sign_on("robert").ok()["name"], "robert-2");
}

#[test]
fn domains_and_groups_decide_who_enters_and_turning_passwords_off_locks_no_operator_out() {
    let team = Team::start(|redstone| {
        let redstone = redstone.set("oidc.allowed_domains", json!(["acme.example"]));
        let redstone = redstone.set("oidc.allowed_groups", json!(["dev"]));
        redstone.set("oidc.admin_group", "it").set("oidc.allow_passwords", false).started()
    });
    let (nobody, admin) = (&team.nobody, Api::admin(&team.redstone));
    let ada_is = |claims| {
        team.provider.change(json!({"people": {"ada": claims}}));
        team.sign_on("ada")
    };
    for in_token in [false, true] {
        team.provider.change(json!({"claimsInToken": in_token}));
        for (claims, problem) in [
            (json!({"groups": ["dev"], "email": "ada@other.example"}), "other.example"),
            (json!({"groups": ["dev"], "email_verified": false}), "vouch"),
            (json!({"groups": ["sales"]}), "group"),
            (json!({}), "group"),
        ] {
            assert!(ada_is(claims).refused(403, "PERMISSION_DENIED").contains(problem));
        }
        let ada = nobody.with_session(&ada_is(json!({"groups": ["/it"]})));
        let issued = nobody.with_token(&ada.post("/tokens", json!({"user": "admin"})).ok());
        issued.get("/users").ok();
        assert_eq!(ada_is(json!({"groups": ["dev"]})).ok()["admin"], false);
        ada.get("/users").refused(403, "PERMISSION_DENIED");
        issued.get("/users").refused(401, "UNAUTHENTICATED");
    }

    // A member who has only a password gets to their account by a reset link and the provider.
    let bob = admin.post("/users", json!({"name": "bob", "password": PASSWORD})).ok();
    let bobs_token = nobody.with_token(&admin.post("/tokens", json!({"user": "bob"})).ok());
    let [right, wrong] = [PASSWORD, "a guess"]
        .map(|password| nobody.sign_in("bob", password).refused(401, "UNAUTHENTICATED"));
    assert!(right.contains("turned off") && right == wrong, "{right}, and {wrong}");
    let reset = team.redstone.ok(&["user", "reset", "bob"]);
    let code = code_in(&reset);
    let expected = json!({"user": "bob", "reset": true, "passwords": false, "sign_on": true});
    assert_eq!(nobody.post("/invitation", json!({"code": code})).ok(), expected);
    nobody
        .post("/setup", json!({"code": code, "password": PASSWORD}))
        .refused(401, "UNAUTHENTICATED");
    team.provider.change(json!({"people": {"robert": {"groups": ["dev"]}}}));
    let trips =
        ["robert"; 2].map(|it| team.follow(&nobody.post("/sign-on", json!({"invite": code})), it));
    let linked = trips[0].finish().ok();
    assert!(linked["id"] == bob["id"] && linked["has_password"] == false, "{linked}");
    trips[1].finish().refused(401, "UNAUTHENTICATED");
    nobody.post("/invitation", json!({"code": code})).refused(401, "UNAUTHENTICATED");
    bobs_token.get("/session").ok();

    // His next link is used by someone in the admins' group, which leaves him no admin's token.
    let reset = team.redstone.ok(&["user", "reset", "bob"]);
    team.provider.change(json!({"people": {"boss": {"groups": ["it"]}}}));
    let begun = nobody.post("/sign-on", json!({"invite": code_in(&reset)}));
    assert_eq!(team.follow(&begun, "boss").finish().ok()["admin"], true);
    bobs_token.get("/users").refused(401, "UNAUTHENTICATED");

    // The first admin keeps a password, and no group demotes them.
    let reset = team.redstone.ok(&["user", "reset"]);
    nobody.post("/sign-on", json!({"invite": code_in(&reset)})).refused(400, "INVALID_ARGUMENT");
    nobody.post("/setup", json!({"code": code_in(&reset), "password": PASSWORD})).ok();
    let first = nobody.with_session(&nobody.sign_in("admin", PASSWORD));
    team.provider.change(json!({"people": {"root": {"groups": ["dev"]}}}));
    let begun = first.post("/session/sign-on", json!({"password": PASSWORD}));
    assert_eq!(team.follow(&begun, "root").finish().ok()["admin"], true);
    let reset = team.redstone.ok(&["user", "reset"]);
    let again = nobody.post("/setup", json!({"code": code_in(&reset), "password": PASSWORD}));
    assert_eq!(again.ok()["sign_on"], false);

    drop(team.provider);
    nobody.sign_in("admin", PASSWORD).ok();
}
