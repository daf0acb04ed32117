//! The checks of U8, providers' habits, and settings that are wrong.

use redstone_tests::identity_provider::CLIENT_SECRET;
use redstone_tests::{Redstone, Value, json};

use super::team::{Team, Trip};

#[test]
fn a_token_or_a_return_that_fails_any_one_check_signs_nobody_in() {
    let team = Team::start(|redstone| redstone.set("oidc.admin_group", "it").started());
    let refused = |trip: &Trip, problem: &str| {
        let answer = trip.finish();
        assert_eq!(answer.header("set-cookie"), None, "{problem}");
        let message = answer.json()["error"]["message"].to_string();
        assert!(answer.status != 200 && message.contains(problem), "{problem}: {answer:?}");
    };
    // Each twin is signed again too, so that only the one claim differs.
    let sound = json!({"spoil": {}, "signsWithForeignKey": false, "spoilProfile": null});
    for (fault, problem) in [
        (json!({"spoil": {"iss": "https://other.example"}}), "another issuer"),
        (json!({"spoil": {"aud": "another-client"}}), "another audience"),
        (json!({"spoil": {}, "signsWithForeignKey": true}), "no signature"),
        (json!({"spoil": {"exp": 1_000_000_000}}), "expired"),
        (json!({"spoil": {"nonce": "another"}}), "nonce"),
        (json!({"spoilProfile": {"sub": "another"}}), "another subject"),
    ] {
        team.provider.change(fault);
        refused(&team.trip("eve"), problem);
        team.provider.change(sound.clone());
        team.sign_on("ada").ok();
    }

    // The state holds once, and only with the cookie of the browser that set out.
    let (own, other) = (team.trip("ada"), team.trip("eve"));
    for browser in [team.nobody.clone(), own.browser.clone()] {
        refused(&Trip { browser, answer: other.answer.clone() }, "another browser");
    }
    let session = team.nobody.with_session(&own.finish());
    assert_eq!(session.get("/session").ok()["name"], "ada");
    refused(&own, "another browser");

    // PKCE: somebody else's code is of no use in one's own sign-in.
    for (field, value, problem) in [
        ("code", &other.answer["code"], "invalid_grant"),
        ("state", &json!("0".repeat(32)), "another browser"),
        ("iss", &json!("https://other.example"), "another issuer"),
        ("error", &json!("access_denied"), "cancelled"),
    ] {
        let mut trip = team.trip("ada");
        trip.answer[field] = value.clone();
        refused(&trip, problem);
    }
    team.redstone.cli(&["user", "reset", "eve"]).failed_with("NOT_FOUND");
    team.sign_on("eve").ok();
    assert!(!team.redstone.log().contains(CLIENT_SECRET));
}

#[test]
fn providers_differ_in_keys_hosts_and_claims_and_wrong_settings_are_named() {
    let team = Team::start(Redstone::started);
    let (provider, redstone) = (&team.provider, &team.redstone);
    for alg in ["RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA", "RS256"] {
        provider.change(json!({"alg": alg}));
        assert_eq!(team.sign_on("ada").ok()["email"], "ada@acme.example", "{alg}");
    }
    provider.change(json!({"rotate": true}));
    team.sign_on("ada").ok();

    // Its tokens and keys move to another host, behind TLS, and it takes the secret only in a form.
    provider.change(json!({"otherHost": true, "auth": "client_secret_post"}));
    let verdict = || -> Value {
        let checks = redstone.cli(&["doctor"]).json()["checks"].take();
        checks.as_array().unwrap().iter().find(|check| check["name"] == "sign-on").unwrap().clone()
    };
    let unlisted = verdict();
    assert!(
        unlisted["ok"] == false && unlisted.to_string().contains("oidc.extra_hosts"),
        "{unlisted}"
    );
    let failure = || team.sign_on("ada").refused(503, "UNAVAILABLE");
    team.reconfigure(
        json!({"oidc.extra_hosts": [provider.other_host], "oidc.client_secret": "wrong"}),
    );
    assert!(failure().contains("certificate"));
    team.reconfigure(json!({"egress.ca_file": provider.certificates.ca_file}));
    assert!(failure().contains("oidc.client_secret"));
    team.reconfigure(json!({"oidc.client_secret": CLIENT_SECRET}));
    assert_eq!(verdict()["ok"], true);
    team.sign_on("ada").ok();

    // A client without a secret works only where the provider expects none, and then rests on PKCE.
    team.reconfigure(json!({"oidc.client_secret": ""}));
    assert!(failure().contains("oidc.client_secret"));
    provider.change(json!({"auth": "none"}));
    let (mut own, other) = (team.trip("ada"), team.trip("eve"));
    own.answer["code"] = other.answer["code"].clone();
    assert!(own.finish().refused(401, "UNAUTHENTICATED").contains("invalid_grant"));
    assert_eq!(team.sign_on("ada").ok()["name"], "ada");
    assert_eq!(verdict()["ok"], true);
    redstone.configure("oidc.client_secret", CLIENT_SECRET);

    let personal = "https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0";
    for (name, bad, good, named) in [
        ("oidc.issuer", "http://id.example", provider.issuer.as_str(), "https"),
        (
            "oidc.issuer",
            "https://accounts.google.com",
            provider.issuer.as_str(),
            "oidc.allowed_domains",
        ),
        ("oidc.issuer", personal, provider.issuer.as_str(), "your own tenant"),
        ("oidc.client_id", "", "redstone", "oidc.client_id"),
        ("api.trusted_proxies", "proxy.example", "127.0.0.1", "api.trusted_proxies"),
    ] {
        redstone.configure(name, bad);
        let message = redstone.cli(&["config", "check"]).failed_with("INVALID_CONFIG");
        assert!(message.contains(named), "{message}");
        redstone.configure(name, good);
    }
    assert!(!redstone.ok(&["config", "check"]).to_string().contains(CLIENT_SECRET));
}
