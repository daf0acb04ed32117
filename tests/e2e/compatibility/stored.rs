//! What a released Redstone stored must open, whole, in this one.

use std::fs;
use std::path::{Path, PathBuf};

use redstone_common::home::DATABASE;
use redstone_model_server::{ModelServer, Step};
use redstone_tests::{Api, Redstone, Run, Value, host, http, json};

use super::apps::{self, Origin};
use super::recipe::{self, CREDENTIAL, PASSWORD, text};
use super::{releases, team};

#[test]
fn a_home_of_each_release_opens_with_nothing_lost() {
    fixtures().iter().for_each(|fixture| opens_whole(fixture, Origin::Home));
}

#[test]
fn a_backup_of_each_release_restores_with_nothing_lost() {
    fixtures().iter().for_each(|fixture| opens_whole(fixture, Origin::Backup));
}

#[test]
fn the_recipe_for_a_releases_fixture_works() {
    let scratch = host::scratch();
    let fixture = releases::being_recorded("stored", "").unwrap_or(scratch.path().into());
    recipe::record(&fixture);
    opens_whole(&fixture, Origin::Backup);
}

#[test]
fn what_0_1_0_stored_opens_whole() {
    let mut redstone = Redstone::prepare();
    restore(&redstone, &releases::folder("stored").join("0.1.0.tar.gz"));
    // Or the entries would one day pass `accounts.audit_days`.
    let database = rusqlite::Connection::open(redstone.home.join(DATABASE)).unwrap();
    database.execute("UPDATE audit SET at = unixepoch() * 1000", []).unwrap();
    drop(database);
    redstone.up();

    assert_eq!(redstone.cat("site", "index.js"), "require('./server.js');\n");
    assert_eq!(http::get(&redstone.preview("site")).text(), "second KEY=kept\n");
    let task = &redstone.ok(&["tasks", "site"])[0];
    assert_eq!(
        (task["prompt"].as_str(), task["status"].as_str()),
        (Some("say second"), Some("completed"))
    );
    redstone.ok(&["undo", "site"]);
    assert_eq!(redstone.cat("site", "page.txt"), "first");
    redstone.ok(&["restore", "site", "empty"]);
    assert_eq!(redstone.cat("site", "page.txt"), "");

    // Only its hash is in the fixture, and it opens nothing else.
    let token = include_str!("../../fixtures/stored/0.1.0.token").trim();
    let member = Api::anonymous(&redstone).with_token(&json!({"token": token}));
    let own = member.get("/projects").ok();
    assert_eq!(own["projects"].as_array().unwrap().len(), 1, "{own}");
    assert_eq!(own["projects"][0]["name"], "members-own");
    assert!(redstone.ok(&["audit"]).to_string().contains("user.create"));
}

fn fixtures() -> Vec<PathBuf> {
    let fixtures = Vec::from_iter(releases::recorded("stored").filter(|path| path.is_dir()));
    assert!(!fixtures.is_empty());
    fixtures
}

fn restore(redstone: &Redstone, packed: &Path) {
    let mut gunzip = redstone.program("sh");
    Run::of(gunzip.args(["-c", "gzip -dc \"$0\" > backup.tar"]).arg(packed)).succeeded();
    redstone.ok(&["restore-backup", "backup.tar"]);
}

fn unpack_home(redstone: &Redstone, fixture: &Path) {
    let mut tar = redstone.program("tar");
    tar.args(["--numeric-owner", "-xzf"]).arg(fixture.join("home.tar.gz"));
    Run::of(tar.arg("-C").arg(&redstone.home).arg("--exclude=redstone.toml")).succeeded();
}

/// A backup leaves the settings out, so both ways in take them from the home.
fn copy_settings(redstone: &Redstone, fixture: &Path) {
    let mut tar = redstone.program("tar");
    let file = Run::of(tar.arg("-xzOf").arg(fixture.join("home.tar.gz")).arg("redstone.toml"));
    let settings: Value = toml::from_str(&file.succeeded().stdout).unwrap();
    for (section, keys) in settings.as_object().unwrap() {
        for (key, value) in keys.as_object().unwrap() {
            redstone.configure(&format!("{section}.{key}"), value.clone());
        }
    }
}

fn opens_whole(fixture: &Path, origin: Origin) {
    let recorded = fs::read_to_string(fixture.join("answers.json")).unwrap();
    let recorded: Value = serde_json::from_str(&recorded).unwrap();
    let model = recipe::model();
    let mut redstone = recipe::home_for(&model);
    copy_settings(&redstone, fixture);
    match origin {
        Origin::Home => unpack_home(&redstone, fixture),
        Origin::Backup => restore(&redstone, &fixture.join("backup.tar.gz")),
    }
    // The first start migrates, and the second reads what the first one wrote.
    redstone.up();
    redstone.up();

    answers_are_the_same(&redstone, &recorded);
    credentials_hold(&redstone, &recorded["credentials"]);
    the_preview_wakes_with_its_secret_files(&redstone, &recorded);
    packages_are_installed_again(&redstone);
    history_restores(&redstone);
    the_conversation_continues(&redstone, &model, &recorded["conversation"]);
    // Release 83539a2 has none.
    if let Some(apps) = recorded.get("apps") {
        apps::hold(&redstone, apps, origin);
    }
    if let Some(team) = recorded.get("team") {
        team::hold(&redstone, team);
    }
}

/// Notes where `now` lacks a part of `then`, or differs from it. An object may gain fields.
fn compare(place: &str, then: &Value, now: &Value, losses: &mut Vec<String>) {
    match (then, now) {
        (Value::Object(fields), Value::Object(_)) => {
            // A provider's own words are never stored (K6).
            for (name, field) in fields.iter().filter(|(name, _)| *name != "provider_explanation") {
                compare(&format!("{place}.{name}"), field, &now[name], losses);
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            for (index, (then, now)) in then.iter().zip(now).enumerate() {
                compare(&format!("{place}[{index}]"), then, now, losses);
            }
        }
        _ if then == now => {}
        _ => losses.push(format!("{place} was {then}, and is {now}")),
    }
}

fn answers_are_the_same(redstone: &Redstone, recorded: &Value) {
    let mut losses = Vec::new();
    for (command, then) in recorded["commands"].as_object().unwrap() {
        compare(&format!("`{command}`"), then, &recipe::answer(redstone, command), &mut losses);
    }
    let admin = Api::anonymous(redstone).with_token(&recorded["credentials"]["admin"]);
    for (task, then) in recorded["events"].as_object().unwrap() {
        let now = admin.get(&format!("/tasks/{task}/events")).events();
        compare(&format!("the events of {task}"), then, &now.into(), &mut losses);
    }
    // The log is newest first, and has grown since.
    let audit = redstone.ok(&["audit", "-n", "1000"]);
    let (then, now) = (&recorded["audit"], audit.as_array().unwrap());
    let oldest = &now[now.len().saturating_sub(then.as_array().unwrap().len())..];
    compare("the audit log", then, &oldest.into(), &mut losses);
    assert!(losses.is_empty(), "{}", losses.join("\n"));
}

fn credentials_hold(redstone: &Redstone, credentials: &Value) {
    let anonymous = Api::anonymous(redstone);
    let token = |name: &str| anonymous.with_token(&credentials[name]);
    let session = |name: &str| anonymous.with("cookie", text(&credentials[name]["cookie"]));
    for ada in [token("ada"), token("expiring"), session("ada")] {
        assert_eq!(ada.get("/session").ok()["name"], "ada");
        ada.get("/projects/notes").ok();
        ada.get("/projects/shop").refused(404, "NOT_FOUND");
    }
    for ended in [token("revoked"), token("bob"), session("bob")] {
        ended.get("/projects").refused(401, "UNAUTHENTICATED");
    }
    anonymous.sign_in("bob", PASSWORD).refused(401, "UNAUTHENTICATED");
    redstone.ok(&["user", "set", "bob", "--disabled", "false"]);
    session("bob").get("/projects").refused(401, "UNAUTHENTICATED");
    for name in ["admin", "ada", "bob"] {
        anonymous.sign_in(name, PASSWORD).ok();
    }
    let accept = json!({"code": credentials["invitation"], "password": PASSWORD});
    assert_eq!(anonymous.post("/setup", accept).ok()["name"], "cy");
}

fn the_preview_wakes_with_its_secret_files(redstone: &Redstone, recorded: &Value) {
    let open = |link: &str| {
        http::get(&format!("{}{}", redstone.api_url(), text(&recorded["credentials"][link])))
    };
    assert_eq!(open("revoked_share").header("location"), None);
    let origin = format!("{}:{}", text(&recorded["preview"]), redstone.preview_port());
    let shared = open("share");
    let entrance = shared.header("location").unwrap_or_else(|| panic!("{shared:?}"));
    assert!(entrance.starts_with(&origin), "{entrance} is not at {origin}");
    let cookie = recipe::cookies_from(entrance);
    let page = http::request("GET", &format!("{origin}/"), &[("cookie", &cookie)], "");
    assert_eq!(page.ok(), recorded["secret_files"]);

    redstone.ok(&["fork", "shop", "copy"]);
    for (path, content) in recorded["secret_files"].as_object().unwrap() {
        redstone.put("shop", path, text(content));
        for project in ["shop", "copy"] {
            redstone.cli(&["cat", project, path]).failed_with("SECRET_FILE");
        }
    }
    redstone.ok(&["stop", "shop"]);
}

/// The database names a layer that this engine does not have.
fn packages_are_installed_again(redstone: &Redstone) {
    let notes = redstone.ok(&["ls", "--user", "ada"]);
    let built = redstone.ok(&["run", text(&notes[0]["id"]), "build"]);
    assert!(text(&built["stdout"]).contains("paint@1.2.0 OWNER=canary-ada-3f19"), "{built}");
}

fn history_restores(redstone: &Redstone) {
    let files = redstone.ok(&["files", "shop"]);
    redstone.ok(&["restore", "shop", "imported"]);
    assert!(redstone.cat("shop", "config.js").contains("'red'"));
    redstone.ok(&["undo", "shop"]);
    assert_eq!(redstone.ok(&["files", "shop"]), files);
}

fn the_conversation_continues(redstone: &Redstone, model: &ModelServer, recorded: &Value) {
    let turns = |kind: &str| Vec::from_iter(recorded[kind].as_array().unwrap().iter().map(text));
    let (_, after) = turns("results")[0].split_once(MASK).unwrap();
    let old_mask = format!("{MASK}{}]]", after.split_once("]]").unwrap().0);
    // A model goes by what it read earlier, and so writes the mask that it saw then.
    let content = format!("exports.apiKey = '{old_mask}';\nexports.colour = 'pink';\n");
    model.script([
        Step::call("write_file", json!({"path": "config.js", "content": content})),
        Step::call("read_file", json!({"path": "config.js"})),
        Step::say("Done."),
    ]);
    redstone.ok(&["ask", "shop", "and now pink"]);
    model.assert_finished();
    assert!(redstone.cat("shop", "config.js").contains(CREDENTIAL));

    let sent = model.last_transcript();
    for (kind, now) in [("user", sent.user.concat()), ("results", sent.results.concat())] {
        for turn in turns(kind) {
            assert!(without_masks(&now).contains(&without_masks(turn)), "no {turn:?} in {now:?}");
        }
        assert!(!now.contains(CREDENTIAL) && !now.contains("canary"), "{now}");
    }
    let request = model.requests().pop().unwrap().body.to_string();
    assert!(request.contains("The shop is green."), "{request}");
}

const MASK: &str = "[[masked:";

/// What a mask looks like depends on a key, which a release may change.
fn without_masks(text: &str) -> String {
    let mut parts = text.split(MASK);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + part.split_once("]]").map_or(part, |(_, rest)| rest))
}
