//! Taking access away ends all that it opened.

use std::io::Write;
use std::time::Duration;

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Api, Redstone, Value, http, json, wait_until};

use crate::fairness::{LARGE_BYTES, incompressible, rest_of, wait_for_answer};
use crate::projects::each;
use crate::tasks::{KEY, with_model};

const PASSWORD: &str = "canary-horse-battery";

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Uses the one-time link in an answer.
fn accept(nobody: &Api, user: &Value) -> http::Response {
    let code = text(&user["invite_url"]).split_once('=').unwrap().1;
    nobody.post("/setup", json!({"code": code, "password": PASSWORD}))
}

fn update(admin: &Api, user: &str, change: Value) -> Value {
    admin.send("PATCH", &format!("/users/{user}"), change.to_string()).ok()
}

#[test]
fn a_revoked_token_or_a_demotion_ends_its_downloads_and_stores_no_upload() {
    let redstone = Redstone::start();
    let (nobody, operator) = (Api::anonymous(&redstone), Api::admin(&redstone));
    let made = redstone.ok(&["token", "create"]);
    let doomed = nobody.with_token(&made);
    let demoted = nobody.with_token(&redstone.ok(&["user", "add", "ada", "--admin"]));
    let site = doomed.new_site("site");
    let large = format!("{site}/files/large.bin");
    doomed.send("PUT", &large, incompressible()).ok();

    let paths = [large.clone(), format!("{site}/export"), "/backup".into()];
    let mut downloads = Vec::from_iter(paths.iter().map(|path| doomed.begin("GET", path, 0)));
    downloads.push(demoted.begin("GET", "/backup", 0));
    let spared = operator.begin("GET", &large, 0);
    downloads.iter().chain([&spared]).for_each(wait_for_answer);
    let [mut finishing, stalled] = ["late.txt", "stalled.txt"].map(|name| {
        let mut upload = doomed.begin("PUT", &format!("{site}/files/{name}"), 2);
        upload.write_all(b"a").unwrap();
        upload
    });

    update(&operator, "ada", json!({"admin": false}));
    redstone.ok(&["token", "revoke", text(&made["id"])]);
    finishing.write_all(b"b").unwrap();
    for upload in [finishing, stalled] {
        assert!(rest_of(upload).starts_with(b"HTTP/1.1 401"));
    }
    // A download that is not read shows no sign of its end, so wait out the time that U2 allows.
    std::thread::sleep(Duration::from_secs(5));
    for download in downloads {
        assert!(rest_of(download).len() < LARGE_BYTES);
    }
    assert!(rest_of(spared).len() > LARGE_BYTES);
    operator.get(&format!("{site}/files/late.txt")).refused(404, "NOT_FOUND");
    let log = redstone.ok(&["audit"]);
    assert_eq!(each(&log, "action").iter().filter(|action| **action == "file.write").count(), 1);
}

#[test]
fn disabling_a_user_stops_their_task_and_preview_and_ends_their_sessions_for_good() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let (nobody, admin) = (Api::anonymous(&redstone), Api::admin(&redstone));
    let bob =
        nobody.with_session(&accept(&nobody, &admin.post("/users", json!({"name": "bob"})).ok()));
    let site = bob.new_site("site");
    let url = bob.post(&format!("{site}/preview"), json!({})).ok()["url"].take();
    let own = admin.post(&format!("{}/preview", admin.new_site("own")), json!({})).ok();
    model.script([Step::hang()]);
    let task = bob.post(&format!("{site}/tasks"), json!({"prompt": "go"})).ok();
    wait_until("the model to be asked", || model.held() == 1);
    assert_eq!(http::get(text(&url)).status, 200);

    update(&admin, "bob", json!({"disabled": true}));
    assert_ne!(http::get(text(&url)).status, 200);
    assert_eq!(http::get(text(&own["url"])).status, 200);
    update(&admin, "bob", json!({"disabled": false}));
    bob.get("/projects").refused(401, "UNAUTHENTICATED");
    let bob = nobody.with_session(&nobody.sign_in("bob", PASSWORD));
    assert_eq!(bob.get(&format!("/tasks/{}", text(&task["id"]))).ok()["status"], "cancelled");
    assert_eq!(bob.get(&format!("{site}/preview")).ok()["state"], "stopped");
}

#[test]
fn what_an_admin_made_for_others_ends_with_their_rights() {
    let redstone = Redstone::start();
    let (nobody, first) = (Api::anonymous(&redstone), Api::admin(&redstone));
    let losses = [Some(json!({"admin": false})), Some(json!({"disabled": true})), None];
    for (name, loss) in ["ada", "bob", "eve"].into_iter().zip(losses) {
        let admin = nobody.with_token(&redstone.ok(&["user", "add", name, "--admin"]));
        let link = update(&admin, "admin", json!({"reset": true}));
        let token = nobody.with_token(&admin.post("/tokens", json!({"user": "admin"})).ok());
        let offspring = nobody.with_token(&token.post("/tokens", json!({})).ok());
        offspring.get("/session").ok();
        let undo = json!({"admin": true, "disabled": false}).to_string();
        let mut withheld = admin.begin("PATCH", &format!("/users/{name}"), undo.len());
        admin.get("/session").ok();
        match loss {
            Some(change) => {
                update(&first, name, change);
                withheld.write_all(undo.as_bytes()).unwrap();
                assert!(rest_of(withheld).starts_with(b"HTTP/1.1 40"));
                update(&first, name, json!({"admin": true, "disabled": false}));
                admin.get("/session").ok();
            }
            None => drop(first.send("DELETE", &format!("/users/{name}"), "").ok()),
        }
        accept(&nobody, &link).refused(401, "UNAUTHENTICATED");
        token.get("/projects").refused(401, "UNAUTHENTICATED");
        offspring.get("/projects").refused(401, "UNAUTHENTICATED");
    }

    let made = redstone.ok(&["token", "create"]);
    let link = update(&nobody.with_token(&made), "ada", json!({"reset": true}));
    redstone.ok(&["token", "revoke", text(&made["id"])]);
    accept(&nobody, &link).refused(401, "UNAUTHENTICATED");
    accept(&nobody, &update(&first, "ada", json!({"reset": true}))).ok();
}

#[test]
fn a_token_makes_nothing_that_outlives_it() {
    let redstone = Redstone::start();
    let made = redstone.ok(&["token", "create", "--valid", "1h"]);
    let brief = Api::anonymous(&redstone).with_token(&made);
    let shares = format!("{}/shares", brief.new_site("site"));
    for path in ["/tokens", &shares] {
        let end =
            |seconds| brief.post(path, json!({"valid_seconds": seconds})).ok()["expires_at"].take();
        assert_eq!([&end(0), &end(7200)], [&made["expires_at"]; 2]);
        assert!(text(&end(60)) < text(&made["expires_at"]));
    }
    assert_eq!(Api::admin(&redstone).post("/tokens", json!({})).ok()["expires_at"], "");
}

#[test]
fn where_previews_are_public_revoking_a_link_says_so_and_offers_a_new_address() {
    let redstone = Redstone::start();
    redstone.import("site", &[("index.html", "hello")]);
    let url = redstone.preview("site");
    let share = || redstone.ok(&["share", "create", "site"])["id"].take();
    let revoked = redstone.cli(&["share", "revoke", "site", text(&share())]).succeeded();
    assert!(revoked.stderr.contains("Only a new address shuts them out"), "{revoked}");
    assert_eq!(http::get(&url).status, 200);
    redstone.ok(&["share", "revoke", "site", text(&share()), "--new-address"]);
    assert_ne!(redstone.preview("site"), url);
    assert_ne!(http::get(&url).status, 200);
}
