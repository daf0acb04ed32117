//! A running app and its data: what lasts, how it is ended, its migrations, and kept paths.

use redstone_proto::v1::ProjectRequest;
use redstone_proto::v1::runtime_client::RuntimeClient;
use redstone_tests::sql_app::SqlApp;
use redstone_tests::{
    Package, Redstone, Registry, Running, block_on, http, json, wait_for, wait_until,
};

use crate::previews::state;

/// Appends each POST to a file in `DATA_DIR`, and each SIGTERM too, after a while.
const DIARY: &str = r#"
const fs = require("fs");
const diary = `${process.env.DATA_DIR}/diary`;
const note = (word) => fs.appendFileSync(diary, `${word} `);
let stubborn = false;
process.once("SIGTERM", () => setTimeout(() => (note("ended"), stubborn || process.exit()), 200));
require("http").createServer((request, response) => {
  if (request.url === "/greeting") return response.end(process.env.GREETING ?? "none");
  if (request.url === "/stubborn") stubborn = true;
  else if (request.url === "/fill") try { fs.writeFileSync(`${diary}.big`, Buffer.alloc(32 << 20)); } catch {}
  else if (request.method === "POST") note(request.url.slice(1));
  response.end(fs.existsSync(diary) ? fs.readFileSync(diary) : "");
}).listen(process.env.PORT);
"#;

fn post(url: &str, path: &str) -> String {
    http::request("POST", &format!("{url}{path}"), &[], "").text()
}

fn warnings(redstone: &Redstone, project: &str) -> Vec<String> {
    let mut client = RuntimeClient::new(redstone.channel());
    let preview = block_on(client.get_preview(ProjectRequest { project: project.into() }));
    preview.unwrap().into_inner().warnings
}

/// With `preview.max_live` at 1, another preview's start does it.
fn put_to_sleep(redstone: &Redstone, project: &str) {
    if redstone.cli(&["show", "other"]).json()["id"].is_null() {
        redstone.import("other", &[("index.html", "other")]);
    }
    redstone.preview("other");
    assert_eq!(state(redstone, project), "asleep");
}

#[test]
fn data_outlasts_sleep_a_stop_an_install_and_a_restart_each_of_which_sends_sigterm() {
    let registry = Registry::start();
    registry.publish(&Package::new("extra", "1.0.0"));
    let prepared = Redstone::prepare().registry(&registry).set("preview.max_live", 1);
    let mut redstone = prepared.set("data.size_mb", 16).started();
    let look =
        "node -p 'JSON.stringify([fs.readdirSync(process.env.DATA_DIR), process.env.GREETING])'";
    let manifest = json!({"scripts": {"start": "node server.js", "test": look}}).to_string();
    redstone.import("app", &[("package.json", &manifest), ("server.js", DIARY)]);
    let url = redstone.preview("app");
    assert_eq!(post(&url, "first"), "first ");

    put_to_sleep(&redstone, "app");
    assert_eq!(post(&url, "woken"), "first ended woken ");
    redstone.ok(&["packages", "add", "app", "extra"]);
    // The edit of the manifest restarts it, and then the new packages do.
    let diary = post(&redstone.preview("app"), "installed").replace("ended ended", "ended");
    assert_eq!(diary, "first ended woken ended installed ");

    let mut set = redstone.command();
    Running::with_input(set.args(["secret", "set", "app", "GREETING"]), b"hello")
        .finish()
        .succeeded();
    wait_until("the variable", || http::get(&format!("{url}greeting")).text() == "hello");
    assert!(http::get(&url).text().ends_with("installed ended "));
    let inspected = redstone.engine.docker(&["inspect", &redstone.containers()[0]]);
    assert!(!inspected.contains("GREETING"), "{inspected}");
    let tested = redstone.ok(&["run", "app", "test"]);
    assert!(tested["stdout"].as_str().unwrap().contains(r#"[[],"hello"]"#), "{tested}");

    // An app that ignores the signal is ended all the same.
    post(&url, "stubborn");
    redstone.ok(&["stop", "app"]);
    assert!(redstone.containers().is_empty());
    assert!(post(&redstone.preview("app"), "again").ends_with("installed ended ended again "));
    redstone.up();
    let url = redstone.preview("app");
    assert!(http::get(&url).text().ends_with("again ended "));

    assert!(warnings(&redstone, "app").is_empty());
    post(&url, "fill");
    wait_until("a warning", || warnings(&redstone, "app").concat().contains("data.size_mb"));
    wait_until("the log", || redstone.cli(&["logs", "app"]).stdout.contains("data.size_mb"));
}

/// Runs each file in `migrations` that it has not run yet, with no transaction, and counts its runs.
const MIGRATE: &str = r#"
const fs = require("fs");
const note = (word) => fs.appendFileSync(`${process.env.DATA_DIR}/diary`, `${word} `);
note("run");
for (const name of fs.readdirSync("migrations").sort()) {
  if (fs.readFileSync(`${process.env.DATA_DIR}/diary`, "utf8").includes(name)) continue;
  note(name);
  require(`./migrations/${name}`);
}
"#;

#[test]
fn migrations_run_when_they_change_and_one_that_fails_or_is_cut_short_leaves_the_data_alone() {
    let redstone = Redstone::prepare().set("preview.max_live", 1).started();
    let manifest = r#"{"scripts": {"start": "node server.js", "db:migrate": "node tool.js"}}"#;
    let files = [
        ("package.json", manifest),
        ("server.js", DIARY),
        ("tool.js", MIGRATE),
        ("migrations/1.js", ""),
    ];
    redstone.import("app", &files);
    let url = redstone.preview("app");
    let diary = || http::get(&url).text().replace("ended ", "");
    post(&url, "row");
    assert_eq!(diary(), "run 1.js row ");

    redstone.put("app", "README.md", "No migration.");
    put_to_sleep(&redstone, "app");
    assert_eq!(diary(), "run 1.js row ");
    redstone.put("app", "migrations/2.js", "");
    wait_until("the new migration", || diary() == "run 1.js row run 2.js ");

    redstone.put(
        "app",
        "migrations/3.js",
        "console.log('halfway'); throw new Error('no such column')",
    );
    let failure = redstone.cli(&["preview", "app"]).failed_with("PREVIEW_FAILED");
    let said = ["db:migrate", "halfway", "no such column", "the data is as it was"];
    assert!(said.iter().all(|words| failure.contains(words)), "{failure}");

    for daemon in ["sandboxd", "redstoned"] {
        let sign = format!("waiting for the end of {daemon}");
        let hangs = format!("console.log('{sign}'); setInterval(() => {{}}, 1000)");
        redstone.put("app", "migrations/3.js", hangs);
        let _starting = redstone.spawn(&["preview", "app"]);
        wait_until("it to hang", || redstone.cli(&["logs", "app"]).stdout.contains(&sign));
        redstone.kill_and_await_successor(daemon);
        // A start that was queued behind the first would hang in its turn.
        redstone.ok(&["stop", "app"]);
    }
    redstone.put("app", "migrations/3.js", "");
    let url = redstone.preview("app");
    let diary = || http::get(&url).text().replace("ended ", "");
    assert_eq!(diary(), "run 1.js row run 2.js run 3.js ");

    // The data stays ahead of code that is taken back.
    redstone.put("app", "migrations/3.js", "// Changed.");
    redstone.preview("app");
    redstone.put("app", "migrations/3.js", "");
    redstone.preview("app");
    assert_eq!(diary(), "run 1.js row run 2.js run 3.js run ");

    // A crash leaves the record of the server that was stopped for the migration. The undoing does
    // not wait for that one, and takes nothing that is written afterwards.
    let sign = "waiting in the fourth";
    let hangs = format!("console.log('{sign}'); setInterval(() => {{}}, 1000)");
    redstone.put("app", "migrations/4.js", hangs);
    wait_until("it to hang", || redstone.cli(&["logs", "app"]).stdout.contains(sign));
    redstone.kill_and_await_successor("redstoned");
    assert_eq!(state(&redstone, "app"), "asleep");
    redstone.put("app", "migrations/4.js", "");
    post(&redstone.preview("app"), "later");
    assert_eq!(diary(), "run 1.js row run 2.js run 3.js run run 4.js later ");

    // Other data has seen none of them.
    redstone.ok(&["data", "reset", "app"]);
    assert_eq!(diary(), "run 1.js 2.js 3.js 4.js ");
    redstone.ok(&["stop", "other"]);
    redstone.assert_no_leftovers(1);
}

/// As most Express apps do it: SQLite, a JSON file and uploads beside the code, and all of that served.
const IN_ITS_TREE: &str = r#"
const fs = require("fs");
const db = new (require("node:sqlite").DatabaseSync)("notes.db");
db.exec("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS notes (text)");
if (!fs.existsSync("uploads")) fs.mkdirSync("uploads");
require("http").createServer((request, response) => {
  const word = request.url.slice(1), words = JSON.parse(fs.readFileSync("words.json"));
  if (request.method === "POST") {
    db.prepare("INSERT INTO notes VALUES (?)").run(word);
    fs.writeFileSync(`uploads/${word}`, word);
    fs.writeFileSync("next.tmp", JSON.stringify([...words, word]));
    fs.renameSync("next.tmp", "words.json");
  } else if (word) return response.end(fs.readFileSync(word));
  const rows = db.prepare("SELECT text FROM notes").all().map((row) => row.text);
  response.end(JSON.stringify([rows, fs.readdirSync("uploads"), words]));
}).listen(process.env.PORT);
"#;

#[test]
fn an_app_that_writes_in_its_tree_is_noticed_and_keeps_those_paths_without_an_edit() {
    let redstone =
        Redstone::prepare().set("preview.max_live", 1).set("preview.freeze_after_s", 3).started();
    // Keeping the first path calls for this script, which must not cost the other two.
    let manifest = r#"{"scripts": {"migrate": "node -p 1"}}"#;
    let files =
        [("package.json", manifest), ("server.js", IN_ITS_TREE), ("words.json", r#"["seed"]"#)];
    redstone.import("app", &files);
    let url = redstone.preview("app");
    post(&url, "a");
    let told = wait_for("three warnings", || {
        http::get(&url);
        Some(warnings(&redstone, "app")).filter(|told| told.len() == 3)
    });
    let paths = ["notes.db", "uploads/", "words.json"];
    let log = redstone.cli(&["logs", "app"]).stdout;
    for (warning, path) in told.iter().zip(paths) {
        assert!(warning.contains("redstone data keep") && warning.ends_with(path), "{warning}");
        assert!(log.contains(warning), "{log}");
    }
    assert_eq!(redstone.ok(&["data", "status", "app"])["unkept_paths"], json!(paths));

    redstone.cli(&["data", "keep", "app", "../notes.db"]).failed_with("INVALID_PATH");
    redstone.cli(&["data", "keep", "app", "server.js"]).failed_with("INVALID_ARGUMENT");
    wait_until("the freeze", || state(&redstone, "app") == "frozen");
    for path in ["./notes.db", "uploads", "words.json"] {
        redstone.ok(&["data", "keep", "app", path]);
    }
    post(&redstone.preview("app"), "b");
    assert_eq!(redstone.cli(&["logs", "app"]).stdout.matches("Running the migrations").count(), 2);
    put_to_sleep(&redstone, "app");
    let all = json!([["a", "b"], ["a", "b"], ["seed", "a", "b"]]);
    assert_eq!(http::get(&url).json(), all);
    assert!(warnings(&redstone, "app").is_empty());
    assert_eq!(redstone.cat("app", "words.json"), r#"["seed"]"#);

    assert_eq!(http::get(&format!("{url}uploads/b")).text(), "b");
    for database in ["notes.db", "notes.db-wal", "words.json"] {
        let refused = http::get(&format!("{url}{database}"));
        assert_eq!(refused.header("redstone-preview"), Some("secret-file"), "{database}");
    }
    // Neither an edit of the seed nor a new redstoned, which sends it again, replaces the data.
    redstone.put("app", "words.json", "[]");
    redstone.kill_and_await_successor("redstoned");
    assert_eq!(http::get(&redstone.preview("app")).json(), all);
}

#[test]
fn a_database_freezes_sleeps_and_wakes_with_its_app_and_is_adopted_with_it() {
    let prepared = Redstone::prepare().set("preview.max_live", 1);
    let redstone = prepared.set("preview.freeze_after_s", 1).started();
    let app = SqlApp::start(&redstone, "app", true);
    app.sql("CREATE TABLE notes AS SELECT 'kept' AS text");
    let (database, rows) = (app.container(&redstone, true).unwrap(), json!([["kept"]]));
    let inspect = ["inspect", "--format={{.State.Paused}}", &database];
    wait_until("the freeze", || redstone.engine.docker(&inspect).trim() == "true");
    redstone.kill_and_await_successor("redstoned");
    assert_eq!(app.sql_once_back("SELECT text FROM notes"), rows);
    assert_eq!(app.container(&redstone, true).as_ref(), Some(&database));

    wait_until("the freeze", || redstone.engine.docker(&inspect).trim() == "true");
    assert_eq!(app.sql("SELECT text FROM notes"), rows);
    put_to_sleep(&redstone, "app");
    assert_eq!(app.container(&redstone, true), None);
    assert_eq!(app.sql("SELECT text FROM notes"), rows);
}
