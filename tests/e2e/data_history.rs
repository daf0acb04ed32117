//! The life of an app's data: snapshots, undo, forks, import, quotas, and the only ways it ends (T5).

use std::fs;
use std::path::Path;

use nix::sys::signal::Signal;
use redstone_common::home;
use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Api, Redstone, Run, SmallDisk, Value, diary, json, wait_until};

use crate::projects::each;
use crate::tasks::{KEY, with_model, write};

const NOTHING: [&str; 0] = [];

fn id(result: &Value) -> &str {
    result["id"].as_str().unwrap()
}

fn reasons(redstone: &Redstone, project: &str) -> Vec<String> {
    let history = redstone.ok(&["data", "history", project]);
    each(&history, "reason").into_iter().map(String::from).collect()
}

/// Whether sandboxd stores anything under this id.
pub fn is_stored(redstone: &Redstone, id: &str) -> bool {
    let mut find = redstone.program("find");
    find.arg(redstone.home.join(home::VOLUMES)).args([
        "-maxdepth",
        "3",
        "-name",
        &format!("*{id}*"),
    ]);
    !Run::of(&mut find).stdout.is_empty()
}

fn change_while_stopped(redstone: &mut Redstone, sql: &str) {
    redstone.stop();
    let database = rusqlite::Connection::open(redstone.home.join(home::DATABASE)).unwrap();
    database.execute_batch(sql).unwrap();
    drop(database);
    redstone.up();
}

#[test]
fn a_restore_and_a_reset_first_save_the_data_and_snapshots_stay_within_their_bound() {
    let mut redstone = Redstone::prepare().set("data.snapshots", 4).started();
    redstone.import("app", &diary::FILES);
    let empty = redstone.ok(&["data", "snapshot", "app"]);
    assert_eq!(empty["bytes"], 0);
    diary::write(&redstone, "app", "one");
    let first = redstone.ok(&["data", "snapshot", "app"]);
    diary::write(&redstone, "app", "two");

    let url = redstone.preview("app");
    let restored = redstone.ok(&["data", "restore", "app", id(&first)]);
    assert_eq!(restored["id"], first["id"]);
    assert_eq!(diary::read(&redstone, "app"), ["one"]);
    assert_eq!(redstone.preview("app"), url);
    redstone.ok(&["data", "reset", "app"]);
    assert_eq!(diary::read(&redstone, "app"), NOTHING);
    assert_eq!(
        reasons(&redstone, "app"),
        ["before_reset", "before_restore", "requested", "requested"]
    );

    // The published app's history is its own.
    assert_eq!(redstone.ok(&["data", "history", "app", "--published"]), json!([]));
    redstone.cli(&["data", "restore", "app", id(&first), "--published"]).failed_with("NOT_FOUND");
    let saved = restored["saved"].as_str().unwrap();
    redstone.ok(&["data", "restore", "app", saved]);
    assert_eq!(diary::read(&redstone, "app"), ["one", "two"]);

    // Automatic snapshots make way for requested ones, which go only when they are deleted.
    redstone.ok(&["data", "snapshot", "app"]);
    let refusal = redstone.cli(&["data", "snapshot", "app"]).failed_with("LIMIT_EXCEEDED");
    assert!(refusal.contains("rm-snapshot"), "{refusal}");
    // The last restore replaced nothing, so the reset's is the last that saved data.
    assert_eq!(reasons(&redstone, "app"), ["requested", "before_reset", "requested", "requested"]);
    redstone.cli(&["data", "restore", "app", saved]).failed_with("NOT_FOUND");
    wait_until("the dropped snapshot to go", || !is_stored(&redstone, saved));
    assert!(is_stored(&redstone, id(&first)));
    redstone.ok(&["data", "rm-snapshot", "app", id(&first)]);
    wait_until("the deleted snapshot to go", || !is_stored(&redstone, id(&first)));
    redstone.ok(&["data", "snapshot", "app"]);

    // A day later, only the app that has written gets a snapshot.
    redstone.import("idle", &diary::FILES);
    diary::read(&redstone, "idle");
    change_while_stopped(&mut redstone, "UPDATE projects SET created_at = created_at - 90000000");
    wait_until("a daily snapshot", || reasons(&redstone, "app")[0] == "daily");
    assert_eq!(reasons(&redstone, "idle"), NOTHING);
    assert_eq!(redstone.ok(&["data", "status", "idle"])["bytes"], 0);

    let audit = redstone.ok(&["audit"]);
    for action in ["data.snapshot", "data.restore", "data.reset", "data.delete_snapshot"] {
        assert!(each(&audit, "action").contains(&action), "{action}");
    }
    let metrics = redstone.ok(&["metrics"])["text"].take();
    let mut lines = metrics.as_str().unwrap().lines();
    assert!(lines.any(|line| line.contains(r#"of="snapshots""#) && !line.ends_with(" 0")));
}

#[test]
fn undo_takes_the_data_back_only_when_asked_and_a_fork_copies_it_only_when_asked() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    redstone.import("app", &diary::FILES);
    let task = |file: &str| {
        model.script([write(file, "text"), Step::say("Done.")]);
        redstone.ok(&["ask", "app", "write a file"])
    };
    task("a.txt");
    assert_eq!(reasons(&redstone, "app"), NOTHING);
    assert_eq!(redstone.ok(&["undo", "app"])["data_snapshot"], Value::Null);

    diary::write(&redstone, "app", "before");
    let second = task("b.txt");
    assert_eq!(redstone.ok(&["data", "history", "app"])[0]["task"], second["id"]);
    diary::write(&redstone, "app", "after");
    let said = Run::of(redstone.command().args(["undo", "app"])).succeeded().stdout;
    assert!(said.contains("redstone data restore app ds") && said.contains("discards"), "{said}");
    assert_eq!(diary::read(&redstone, "app"), ["before", "after"]);

    task("c.txt");
    diary::write(&redstone, "app", "last");
    redstone.ok(&["undo", "app", "--with-data"]);
    assert_eq!(diary::read(&redstone, "app"), ["before", "after"]);
    redstone.ok(&["undo", "app", "--with-data"]);
    assert_eq!(redstone.cat("app", "c.txt"), "text");
    assert_eq!(diary::read(&redstone, "app"), ["before", "after", "last"]);

    let said = Run::of(redstone.command().args(["fork", "app", "bare"])).succeeded().stdout;
    assert!(said.contains("without the data"), "{said}");
    assert_eq!(diary::read(&redstone, "bare"), NOTHING);
    assert_eq!(redstone.ok(&["fork", "app", "twin", "--with-data"])["with_data"], true);
    diary::write(&redstone, "twin", "own");
    assert_eq!(diary::read(&redstone, "twin"), ["before", "after", "last", "own"]);
    assert_eq!(diary::read(&redstone, "app"), ["before", "after", "last"]);
}

#[test]
fn an_import_that_is_damaged_too_large_or_over_the_quota_changes_nothing() {
    let mut redstone = Redstone::start();
    for name in ["source", "app"] {
        redstone.import(name, &diary::FILES);
        diary::write(&redstone, name, &format!("of-{name}"));
    }
    redstone.ok(&["data", "export", "source", "small.tar"]);
    diary::weigh(&redstone, "source", 20);
    let api = Api::admin(&redstone);
    let large = api.get("/projects/source/data/export");
    fs::write(redstone.scratch("large.tar"), &large.body).unwrap();

    let small = fs::read(redstone.scratch("small.tar")).unwrap();
    let at = small.windows(9).position(|bytes| bytes == b"of-source").unwrap();
    let mut flipped = small.clone();
    flipped[at] ^= 1;
    for damaged in [&flipped[..], &small[..at + 512], b""] {
        fs::write(redstone.scratch("damaged.tar"), damaged).unwrap();
        redstone.cli(&["data", "import", "app", "damaged.tar"]).failed_with("INVALID_ARCHIVE");
    }

    redstone.ok(&["user", "set", "admin", "--storage-mb", "32"]);
    for refused in [
        &["data", "import", "app", "large.tar"][..],
        &["data", "snapshot", "source"],
        &["fork", "source", "copy", "--with-data"],
    ] {
        redstone.cli(refused).failed_with("QUOTA_EXCEEDED");
    }
    assert_eq!(each(&redstone.ok(&["ls"]), "name"), ["app", "source"]);
    // A reset works at the quota, and its snapshot counts until it is deleted.
    let saved = redstone.ok(&["data", "reset", "source"]);
    redstone.cli(&["data", "import", "source", "large.tar"]).failed_with("QUOTA_EXCEEDED");
    redstone.ok(&["data", "rm-snapshot", "source", id(&saved)]);
    redstone.ok(&["data", "import", "source", "large.tar"]);
    redstone.ok(&["user", "set", "admin", "--storage-mb", "0"]);

    redstone.configure("data.size_mb", 16);
    redstone.up();
    let refusal =
        redstone.cli(&["data", "import", "app", "large.tar"]).failed_with("LIMIT_EXCEEDED");
    assert!(refusal.contains("data.size_mb"), "{refusal}");
    assert_eq!(diary::read(&redstone, "app"), ["of-app"]);
    assert_eq!(reasons(&redstone, "app"), NOTHING);

    let imported = Api::admin(&redstone).send("POST", "/projects/app/data/import", &small).ok();
    assert_eq!(diary::read(&redstone, "app"), ["of-source"]);
    redstone.ok(&["data", "restore", "app", imported["saved"].as_str().unwrap()]);
    assert_eq!(diary::read(&redstone, "app"), ["of-app"]);
    wait_until("the scratch volumes to go", || {
        redstone.query("SELECT id FROM data_removals", []).is_empty()
    });
}

#[test]
fn without_room_for_a_snapshot_nothing_is_discarded_and_a_task_still_runs() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = Redstone::prepare().set("data.disk_reserve_mb", 16);
    let disk = SmallDisk::mount(redstone.home.join(home::VOLUMES), 256);
    let redstone = with_model(redstone, &model);
    redstone.import("app", &diary::FILES);
    let earlier = redstone.ok(&["data", "snapshot", "app"]);
    diary::write(&redstone, "app", "precious");

    redstone.ok(&["stop", "app"]);
    redstone.assert_no_leftovers(0);
    disk.fill();
    for command in [&["data", "reset", "app"][..], &["data", "restore", "app", id(&earlier)]] {
        let refusal = redstone.cli(command).failed_with("DISK_FULL");
        assert!(refusal.contains("the data is as it was"), "{refusal}");
    }
    let refusal = redstone.cli(&["backup", "backup.tar"]).failed_with("DISK_FULL");
    assert!(refusal.contains("\"app\"") && !redstone.scratch("backup.tar").exists(), "{refusal}");
    model.script([write("a.txt", "text"), Step::say("Done.")]);
    let task = redstone.ok(&["ask", "app", "write a file"]);
    assert!(task["warnings"].to_string().contains("an undo cannot take it back"), "{task}");
    assert_eq!(redstone.cat("app", "a.txt"), "text");

    disk.remove_filler();
    assert_eq!(diary::read(&redstone, "app"), ["precious"]);
    redstone.ok(&["data", "reset", "app"]);
}

#[test]
fn data_goes_with_its_project_even_after_a_crash_and_stays_when_the_database_is_lost() {
    let mut redstone = Redstone::start();
    let [deleted, cut_short, kept] = ["deleted", "cut-short", "kept"].map(|name| {
        redstone.import(name, &diary::FILES);
        diary::write(&redstone, name, name);
        [
            redstone.script_app(name).volume(),
            id(&redstone.ok(&["data", "snapshot", name])).to_owned(),
        ]
    });
    let stored =
        |redstone: &Redstone, ids: &[String; 2]| ids.each_ref().map(|id| is_stored(redstone, id));
    assert_eq!(stored(&redstone, &deleted), [true; 2]);

    redstone.signal("sandboxd", Signal::SIGKILL);
    redstone.ok(&["rm", "deleted"]);
    wait_until("the data to go", || stored(&redstone, &deleted) == [false; 2]);
    let begun = "UPDATE projects SET state = 'deleting' WHERE name = 'cut-short'";
    change_while_stopped(&mut redstone, begun);
    wait_until("the data to go", || stored(&redstone, &cut_short) == [false; 2]);

    redstone.stop();
    let database = redstone.home.join(home::DATABASE);
    let aside = redstone.scratch("database");
    move_database(&database, &aside);
    redstone.up();
    assert_eq!(diary::read(&redstone, "recovered"), NOTHING);
    redstone.assert_no_leftovers(1);
    assert_eq!(stored(&redstone, &kept), [true; 2]);
    redstone.stop();
    move_database(&aside, &database);
    redstone.up();
    assert_eq!(diary::read(&redstone, "kept"), ["kept"]);
}

fn move_database(from: &Path, to: &Path) {
    for ending in ["", "-wal", "-shm"] {
        let [from, to] = [from, to].map(|path| format!("{}{ending}", path.display()));
        let _ = fs::remove_file(&to);
        assert!(fs::rename(from, to).is_ok() || !ending.is_empty());
    }
}
