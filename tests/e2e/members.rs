//! People who work in one project, and tokens that are limited (U2, U3, U9).

use std::io::{BufRead, BufReader, Write};

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Api, Browser, Redstone, Run, Value, http, json, wait_for, wait_until};

use crate::console::{button, choose_password, set_up, visit};
use crate::fairness::{rest_of, wait_for_answer};
use crate::projects::each;
use crate::tasks::{KEY, with_model, write};
use crate::visitors::{ENDLESS_SERVER, Visitor};

const SECRET: &str = "canary-secret-value";

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Runs a command with the token in `made`.
fn run_as(redstone: &Redstone, made: &Value, arguments: &[&str]) -> Run {
    Run::of(
        redstone
            .command()
            .env("REDSTONE_TOKEN", text(&made["token"]))
            .arg("--json")
            .args(arguments),
    )
}

fn give(owner: &Api, site: &str, user: &str, role: &str) {
    owner.post(&format!("{site}/members"), json!({"user": user, "role": role})).ok();
}

fn status(api: &Api, task: &Value) -> Value {
    api.get(&format!("/tasks/{}", text(&task["id"]))).ok()["status"].take()
}

#[test]
fn the_command_line_shares_a_project_and_an_owner_who_adds_an_editor_is_warned() {
    let redstone = Redstone::start();
    let bob = redstone.ok(&["user", "add", "bob"]);
    let as_bob = |arguments: &[&str]| run_as(&redstone, &bob, arguments);
    redstone.import("shop", &[("index.html", "hello")]);
    as_bob(&["show", "shop"]).failed_with("NOT_FOUND");
    let add = |user, role| redstone.cli(&["member", "add", "shop", user, "--role", role]);
    add("nobody", "viewer").failed_with("NOT_FOUND");
    for (user, role) in [("admin", "editor"), ("bob", "owner"), ("bob", "boss"), ("bob", "")] {
        add(user, role).failed_with("INVALID_ARGUMENT");
    }
    assert_eq!(add("BOB", "Viewer").succeeded().json()["warning"], "");
    let listed = as_bob(&["ls"]).succeeded().json();
    assert_eq!([&listed[0]["role"], &listed[0]["owner"]], ["viewer", "admin"]);
    as_bob(&["snapshot", "shop"]).failed_with("PERMISSION_DENIED");

    let promoted = add("bob", "editor").succeeded();
    assert!(promoted.stderr.contains("can read the preview's unbound secrets"), "{promoted}");
    as_bob(&["snapshot", "shop"]).succeeded();
    let members = as_bob(&["member", "ls", "shop"]).succeeded().json();
    assert_eq!(
        [each(&members, "name"), each(&members, "role")],
        [["admin", "bob"], ["owner", "editor"]]
    );
    as_bob(&["member", "rm", "shop", "admin"]).failed_with("PERMISSION_DENIED");
    redstone.cli(&["member", "leave", "shop"]).failed_with("INVALID_ARGUMENT");

    let script =
        as_bob(&["token", "create", "--project", "shop", "--read-only"]).succeeded().json();
    assert_eq!((&script["project_name"], &script["read_only"]), (&json!("shop"), &json!(true)));
    run_as(&redstone, &script, &["show", "shop"]).succeeded();
    run_as(&redstone, &script, &["snapshot", "shop"]).failed_with("PERMISSION_DENIED");
    as_bob(&["member", "leave", "shop"]).succeeded();
    as_bob(&["show", "shop"]).failed_with("NOT_FOUND");
    redstone.cli(&["member", "rm", "shop", "bob"]).failed_with("NOT_FOUND");
    add("bob", "viewer").succeeded();
    run_as(&redstone, &script, &["show", "shop"]).failed_with("UNAUTHENTICATED");
    redstone.ok(&["member", "rm", "shop", "bob"]);
    let log = redstone.ok(&["audit"]);
    for action in ["member.add", "member.leave", "member.remove"] {
        assert!(each(&log, "action").contains(&action), "{action}");
    }
}

#[test]
fn a_token_for_one_project_sees_no_other_and_makes_nothing_wider() {
    let redstone = Redstone::prepare().set("preview.access", "private").started();
    let admin = Api::admin(&redstone);
    let [own, _] = ["own", "other"].map(|name| {
        let site = admin.new_site(name);
        admin.post(&format!("{site}/releases"), json!({"access": "team"})).ok();
        site
    });
    let [made, wide] = [json!({"project": "own", "name": "narrow"}), json!({})]
        .map(|limits| admin.post("/tokens", limits).ok());
    let narrow = admin.with_token(&made);
    assert_eq!(narrow.get("/session").ok()["admin"], false);
    for (list, field, name) in [
        ("/projects", "projects", "own"),
        ("/team-apps", "apps", "own"),
        ("/tokens", "tokens", "narrow"),
    ] {
        assert_eq!(each(&narrow.get(list).ok()[field], "name"), [name]);
        assert!(each(&admin.get(list).ok()[field], "name").len() > 1);
    }
    narrow.post("/tokens", json!({})).refused(403, "PERMISSION_DENIED");
    narrow.post("/tokens", json!({"read_only": true})).refused(403, "PERMISSION_DENIED");
    narrow.post("/tokens", json!({"project": "other"})).refused(404, "NOT_FOUND");
    narrow.send("DELETE", &format!("/tokens/{}", text(&wide["id"])), "").refused(404, "NOT_FOUND");
    narrow.post("/app-tickets", json!({"host": "other.localhost"})).refused(404, "NOT_FOUND");
    narrow.post("/app-tickets", json!({"host": "own.localhost"})).ok();

    let reader = narrow.post("/tokens", json!({"project": "own", "read_only": true})).ok();
    let preview = format!("{own}/preview");
    assert!(text(&narrow.post(&preview, json!({})).ok()["url"]).contains("ticket="));
    assert_eq!(http::get(text(&admin.with_token(&reader).get(&preview).ok()["url"])).status, 403);
    narrow.send("DELETE", &format!("/tokens/{}", text(&reader["id"])), "").ok();
    narrow.send("DELETE", &own, "").ok();
    narrow.get("/projects").refused(401, "UNAUTHENTICATED");
}

#[test]
fn a_members_copy_and_build_have_no_secret_host_or_data_and_no_side_door_leads_to_one() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = Redstone::prepare().set("connections.allow", json!(["*.example.com"]));
    let redstone = with_model(redstone, &model);
    let [ada, bob, vic] = ["ada", "bob", "vic"].map(|name| Api::member(&redstone, name));
    let site = ada.new_site("shop");
    let at = |rest: &str| format!("{site}/{rest}");
    let put = |api: &Api, path: &str, content: &str| {
        api.send("PUT", &at(&format!("files/{path}")), content)
    };
    give(&ada, &site, "bob", "editor");
    give(&ada, &site, "vic", "viewer");

    model.script([write("plan.txt", "made secret later"), Step::say("Done.")]);
    let task = bob.post(&at("tasks"), json!({"prompt": "plan"})).ok();
    let task = format!("/tasks/{}", text(&task["id"]));
    vic.get(&format!("{task}/events")).events();
    let seen = vic.get(&task).ok();
    assert!(seen["user"] == "bob" && text(&seen["diff"]).contains("made secret later"), "{seen}");
    ada.post(&at("move"), json!({"source": "plan.txt", "destination": "moved.txt"})).ok();
    ada.post(&at("secret-file"), json!({"path": "moved.txt", "secret": true})).ok();
    assert!(!vic.get(&task).text().contains("made secret later"));

    put(&ada, "config/.env", &format!("IN_FILE={SECRET}")).ok();
    ada.post(&at("secrets"), json!({"name": "PLAIN", "value": SECRET})).ok();
    let bound =
        json!({"name": "GIT_TOKEN", "value": "one-long-token", "hosts": ["git.example.com"]});
    ada.post(&at("secrets"), bound).ok();
    for path in ["config/.env", ".npmrc", "moved.txt"] {
        put(&bob, path, "mine").refused(403, "PERMISSION_DENIED");
    }
    for (source, destination) in [("config/.env", "out.txt"), ("index.html", ".env")] {
        let moved = bob.post(&at("move"), json!({"source": source, "destination": destination}));
        assert_eq!(moved.json()["error"]["code"], "SECRET_FILE");
    }
    put(&bob, "config/a.txt", "a").ok();
    bob.send("DELETE", &at("files/config?recursive=true"), "").ok();
    let names = |api: &Api| api.get(&at("connections")).ok()["connections"][0]["secrets"].take();
    assert_eq!([names(&ada), names(&bob)], [json!(["GIT_TOKEN"]), json!([])]);

    for (user, secrets, hosts) in [(&ada, 4, 1), (&bob, 0, 0), (&vic, 0, 0)] {
        let copy = format!("/projects/{}", text(&user.post(&at("fork"), json!({})).ok()["id"]));
        let count =
            |list: &str| user.get(&format!("{copy}/{list}")).ok()[list].as_array().unwrap().len();
        assert_eq!((count("secrets"), count("connections"), count("members")), (secrets, hosts, 1));
        assert_eq!(user.get(&format!("{copy}/files/index.html")).status, 200);
    }

    // A zip's names are not compressed.
    let build = "const fs = require('fs'); fs.mkdirSync('dist');
        fs.writeFileSync('dist/variable-' + process.env.PLAIN, 'x');
        fs.writeFileSync('dist/file-' + fs.readFileSync('config/.env', 'utf8').trim(), 'x');";
    put(&ada, "build.js", build).ok();
    put(&ada, "server.js", "console.log('it is', process.env.PLAIN); process.exit(1)").ok();
    put(
        &ada,
        "package.json",
        r#"{"scripts": {"build": "node build.js", "dev": "node server.js"}}"#,
    )
    .ok();
    for (user, is_real) in [(&ada, true), (&bob, false)] {
        let zip = user.get(&at("export?build=true")).text();
        assert!(zip.contains("variable-") && zip.contains("file-IN_FILE="), "{zip}");
        let found = [format!("variable-{SECRET}"), format!("IN_FILE={SECRET}")];
        assert_eq!(found.map(|name| zip.contains(&name)), [is_real; 2]);
    }
    let started = vic.with("accept", "text/event-stream").post(&at("preview"), json!({})).text();
    assert!(started.contains("it is") && !started.contains(SECRET), "{started}");
    let shows_it = |api: &Api| api.get(&at("preview")).text().contains(SECRET);
    assert_eq!([shows_it(&vic), bob.get(&at("logs")).text().contains(SECRET)], [false, true]);
}

#[test]
fn demotion_and_removal_end_a_members_tasks_streams_uploads_and_visits() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare().set("preview.access", "private"), &model);
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|name| Api::member(&redstone, name));
    let (site, bobs) = (ada.new_site("app"), bob.new_site("own"));
    let at = |rest: &str| format!("{site}/{rest}");
    ada.send("PUT", &at("files/package.json"), "{}").ok();
    ada.send("PUT", &at("files/server.js"), ENDLESS_SERVER).ok();
    give(&ada, &site, "bob", "editor");
    give(&ada, &site, "eve", "editor");
    let enter = |api: &Api| Visitor::follows(&api.post(&at("preview"), json!({})).ok()["url"]);
    let (bobs_visit, adas_visit, unspent) =
        (enter(&bob), enter(&ada), bob.get(&at("preview")).ok()["url"].take());

    model.script([Step::hang(), Step::hang()]);
    let ask = |api: &Api| api.post(&at("tasks"), json!({"prompt": "go", "queue": true})).ok();
    let (running, eves, queued) = (ask(&bob), ask(&eve), ask(&bob));
    wait_until("the model to be asked", || model.held() == 1);
    let [log, activity] =
        ["logs", "activity"].map(|it| bob.begin("GET", &at(&format!("{it}?follow=true")), 0));
    let mut upload = bob.begin("PUT", &at("files/late.txt"), 2);
    upload.write_all(b"a").unwrap();
    [&log, &activity].into_iter().for_each(wait_for_answer);

    give(&ada, &site, "bob", "viewer");
    assert!(String::from_utf8_lossy(&rest_of(log)).contains("PERMISSION_DENIED"));
    assert!(rest_of(upload).starts_with(b"HTTP/1.1 403"));
    for task in [&running, &queued] {
        wait_until("the task to end", || status(&bob, task) == "cancelled");
    }
    wait_until("the next task to start", || status(&bob, &eves) == "running");
    assert_eq!(bobs_visit.get().status, 200);

    ada.send("DELETE", &at("members/bob"), "").ok();
    assert_ne!(http::get(text(&unspent)).status, 303);
    assert!(String::from_utf8_lossy(&rest_of(activity)).contains("no longer shared"));
    bobs_visit.loses_access();
    bob.get(&site).refused(404, "NOT_FOUND");
    bob.get(&bobs).ok();
    assert_eq!((adas_visit.get().status, status(&ada, &eves)), (200, json!("running")));

    redstone.ok(&["user", "set", "eve", "--disabled", "true"]);
    wait_until("a disabled member's task to end", || status(&ada, &eves) == "cancelled");
    assert_eq!(ada.get(&at("members")).ok()["members"][1]["disabled"], true);
    Api::admin(&redstone).send("DELETE", "/users/eve", "").ok();
    assert_eq!(each(&ada.get(&at("members")).ok()["members"], "name"), ["ada"]);
}

#[test]
fn where_previews_are_public_removing_a_member_gives_the_preview_a_new_address() {
    let redstone = Redstone::start();
    let [ada, bob] = ["ada", "bob"].map(|name| Api::member(&redstone, name));
    let site = ada.new_site("site");
    give(&ada, &site, "bob", "viewer");
    let old = bob.post(&format!("{site}/preview"), json!({})).ok()["url"].take();
    assert_eq!(http::get(text(&old)).status, 200);
    ada.send("DELETE", &format!("{site}/members/bob"), "").ok();
    assert_ne!(http::get(text(&old)).status, 200);
    let new = wait_for("the preview to be back", || {
        Some(ada.get(&format!("{site}/preview")).ok()).filter(|it| it["state"] == "running")
    });
    assert_eq!(http::get(text(&new["url"])).status, 200);
}

#[test]
fn a_project_is_handed_over_with_its_app_live_its_name_and_within_the_heirs_quota() {
    let redstone = Redstone::start();
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|name| Api::member(&redstone, name));
    let (site, _) = (ada.new_site("shop"), bob.new_site("shop"));
    let at = |rest: &str| format!("{site}/{rest}");
    let url = ada.post(&at("releases"), json!({"access": "public"})).ok()["url"].take();
    let share = ada.post(&at("shares"), json!({})).ok();
    give(&ada, &site, "bob", "viewer");
    let hand_over = |from: &Api, to: &str| from.post(&at("owner"), json!({"user": to}));
    hand_over(&bob, "bob").refused(403, "PERMISSION_DENIED");
    redstone.ok(&["user", "set", "bob", "--projects", "1"]);
    hand_over(&ada, "bob").refused(403, "QUOTA_EXCEEDED");
    redstone.ok(&["user", "set", "bob", "--projects", "2"]);

    let moved = redstone.ok(&["member", "transfer", site.rsplit('/').next().unwrap(), "bob"]);
    assert_eq!([&moved["name"], &moved["owner"]], ["shop-2", "bob"]);
    let members = ada.get(&at("members")).ok()["members"].take();
    assert_eq!(
        [each(&members, "name"), each(&members, "role")],
        [["bob", "ada"], ["owner", "editor"]]
    );
    ada.post(&at("releases"), json!({})).refused(403, "PERMISSION_DENIED");
    assert_eq!(http::get(text(&share["url"])).status, 403);
    assert_eq!(bob.get(&at("shares")).ok()["shares"], json!([]));
    let listed = eve.get("/team-apps").ok()["apps"][0].take();
    assert_eq!([&listed["url"], &listed["owner"], &listed["project_id"]], [text(&url), "bob", ""]);
    redstone.ok(&["user", "set", "ada", "--disabled", "true"]);
    assert_eq!(http::get(text(&url)).status, 200);
    redstone.ok(&["user", "set", "ada", "--disabled", "false"]);

    bob.send("PATCH", &at("app"), json!({"access": "private"}).to_string()).ok();
    let enter = |api: &Api| api.post("/app-tickets", json!({"host": "shop.localhost"})).status;
    assert_eq!([enter(&bob), enter(&ada)], [200, 404]);
    assert_eq!(eve.get("/team-apps").ok()["apps"], json!([]));
    assert_eq!(redstone.ok(&["team-apps"]), json!([]));
}

#[test]
fn a_member_cannot_escape_their_quota_by_handing_projects_to_an_admin() {
    let redstone = Redstone::prepare().set("quota.projects", 1).started();
    let ada = Api::member(&redstone, "ada");
    let hand_over = |site: &str| ada.post(&format!("{site}/owner"), json!({"user": "admin"}));
    hand_over(&ada.new_site("first")).ok();
    let second = ada.new_site("second");
    hand_over(&second).refused(403, "QUOTA_EXCEEDED");
    redstone.ok(&["member", "transfer", second.rsplit('/').next().unwrap(), "admin"]);
}

#[test]
fn members_see_each_others_saves_and_tasks_by_name_as_they_happen() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let (admin, made) = (Api::admin(&redstone), redstone.ok(&["user", "add", "bob"]));
    let (bob, site) = (admin.with_token(&made), admin.new_site("shop"));
    let browser = Browser::launch();
    let owners = set_up(&redstone, &browser);
    let bobs = browser.another_profile().open(text(&made["invite_url"]));
    choose_password(&bobs);

    visit(&owners, &site);
    owners.click(&button("Share"));
    owners.fill("dialog [name=user]", "bob");
    owners.press("dialog [name=role]", "e");
    owners.wait_for_text("can read the preview's unbound secrets");
    owners.click(&format!("dialog >> {}", button("Add")));
    owners.wait_for("[aria-label='Role of bob']");
    owners.assert_accessible();
    assert_eq!(bob.get(&site).ok()["role"], "editor");

    let mut activity =
        BufReader::new(admin.begin("GET", &format!("{site}/activity?follow=true"), 0)).lines();
    let mut next = || {
        let line = activity.find_map(|line| Some(line.unwrap().strip_prefix("data: ")?.to_owned()));
        let entry: Value = serde_json::from_str(&line.unwrap()).unwrap();
        ["user", "action", "subject"].map(|field| text(&entry[field])).join(" ")
    };
    bob.send("PUT", &format!("{site}/files/notes.txt"), "hello").ok();
    while next() != "bob file.write notes.txt" {}
    owners.wait_for_text("bob saved notes.txt");

    visit(&bobs, &site);
    bobs.wait_until(
        "performance.getEntriesByType('resource').some(({ name }) => name.includes('/activity'))",
    );
    model.script([Step::say("All is well.")]);
    admin.post(&format!("{site}/tasks"), json!({"prompt": "look around", "mode": "ask"})).ok();
    bobs.wait_for_text("admin started a task");
    bobs.wait_for_text("All is well.");

    owners.click(&button("Remove bob"));
    owners.click("role=button[name='Remove' s]");
    bobs.wait_for_text("No such project");
    while next() != "admin member.remove bob" {}
}
