//! Snapshots, going back, backups, and what a SIGKILL leaves of them.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use redstone_tests::{Redstone, Run, Running, Value, host, http, json, wait_for, wait_until};

use crate::projects::each;

#[test]
fn a_restore_reaches_the_live_preview_and_can_be_undone_and_redone() {
    let redstone = Redstone::start();
    redstone.import("site", &[("index.html", "first\n")]);
    redstone.cli(&["undo", "site"]).failed_with("NOT_FOUND");
    let first = redstone.ok(&["snapshot", "site", "launch"])["id"].clone();
    redstone.put("site", "index.html", "second\n");
    redstone.put("site", "new.txt", "new\n");
    redstone.put("site", ".env", "KEY=hunter22");
    let diff = redstone.ok(&["diff", "site"]);
    assert!(diff["diff"].as_str().unwrap().contains("-first\n+second\n"), "{diff}");
    let changes =
        json!([{"path": "index.html", "kind": "modified"}, {"path": "new.txt", "kind": "added"}]);
    assert_eq!(diff["changes"], changes);

    let url = redstone.preview("site");
    let shows = |text: &str| wait_until(text, || http::get(&url).text().contains(text));
    shows("second");
    assert_eq!(redstone.ok(&["restore", "site", "launch"])["id"], first);
    shows("first");
    assert_eq!(each(&redstone.ok(&["files", "site"]), "path"), [".env", "index.html"]);
    redstone.ok(&["undo", "site"]);
    shows("second");
    redstone.ok(&["undo", "site"]);
    shows("first");
    let history = redstone.ok(&["history", "site"]);
    assert_eq!(each(&history, "reason"), ["before_undo", "before_undo", "before_restore", "named"]);

    redstone.import("other", &[("index.html", "other")]);
    redstone.cli(&["restore", "other", first.as_str().unwrap()]).failed_with("NOT_FOUND");
}

#[test]
fn a_file_that_a_person_replaces_or_deletes_can_be_recovered() {
    let mut redstone = Redstone::start();
    redstone.import("site", &[("index.html", "first"), ("notes.txt", "notes"), (".env", "A=1")]);
    redstone.put("site", "index.html", "second");
    redstone.put("site", ".env", "A=2");
    redstone.ok(&["rm-file", "site", "notes.txt"]);
    redstone.ok(&["rm-file", "site", ".env"]);
    assert_eq!(redstone.ok(&["history", "site"]), json!([]));

    redstone.up();
    let versions = redstone.ok(&["versions", "site"]);
    assert_eq!(each(&versions, "path"), ["notes.txt", "index.html"]);
    assert_eq!(each(&versions, "reason"), ["deleted", "replaced"]);
    let ids = each(&versions, "id");
    assert_eq!(redstone.ok(&["cat", "site", "index.html", "--at", ids[1]])["content"], "first");
    redstone.import("other", &[("index.html", "other")]);
    for (project, id) in [("other", ids[0]), ("site", "1")] {
        redstone.cli(&["recover", project, id]).failed_with("NOT_FOUND");
    }
    for id in ids {
        redstone.ok(&["recover", "site", id]);
    }
    assert_eq!(
        ["index.html", "notes.txt"].map(|path| redstone.cat("site", path)),
        ["first", "notes"]
    );
    let overwritten = redstone.ok(&["versions", "site", "index.html"]);
    redstone.ok(&["recover", "site", each(&overwritten, "id")[0]]);
    assert_eq!(redstone.cat("site", "index.html"), "second");
}

#[test]
fn a_backup_of_a_running_service_starts_in_a_new_home() {
    let old = Redstone::start();
    old.import("site", &[("index.html", "first")]);
    old.ok(&["snapshot", "site", "launch"]);
    old.put("site", "index.html", "second");
    old.put("site", ".env", "KEY=hunter22");
    old.preview("site");
    let file = old.scratch("backup.tar").to_str().unwrap().to_owned();
    old.ok(&["backup", &file]);
    old.cli(&["restore-backup", &file]).failed_with("ALREADY_EXISTS");

    let mut new = Redstone::prepare();
    new.ok(&["restore-backup", &file]);
    new.up();
    let listed = |redstone: &Redstone| {
        let mut projects = redstone.ok(&["ls"]);
        // The restored one is still starting.
        projects[0]["preview"].take();
        projects
    };
    assert_eq!(listed(&new), listed(&old));
    for command in [&["files", "site"], &["history", "site"]] {
        assert_eq!(new.ok(command), old.ok(command));
    }
    new.ok(&["restore", "site", "launch"]);
    assert!(http::get(&new.preview("site")).text().contains("first"));
    assert!(http::get(&old.preview("site")).text().contains("second"));
}

const KILLS: u32 = 100;

/// Each kill lands at a seeded fraction of the time that the same command takes undisturbed.
#[test]
fn redstoned_killed_during_writes_imports_and_restores_leaves_the_old_state_or_the_new() {
    let redstone = Redstone::start();
    let states = ["a", "b"].map(|name| {
        let content = name.repeat(20_000);
        let paths = Vec::from_iter((0..30).map(|n| format!("{}/{n}.txt", ["both", name][n % 2])));
        let files = Vec::from_iter(paths.iter().map(|path| (path.as_str(), content.as_str())));
        host::write_files(&redstone.scratch(name), &files);
        redstone.ok(&["import", name]);
        (files.iter().map(|file| file.0.to_owned()).collect::<Vec<_>>(), content)
    });
    let [a, b] = ["a", "b"].map(|name| redstone.ok(&["files", name]));
    redstone.ok(&["fork", "a", "restored"]);
    redstone.ok(&["snapshot", "restored", "a"]);
    for path in states[0].0.iter().filter(|path| path.starts_with("a/")) {
        redstone.ok(&["rm-file", "restored", path]);
    }
    states[1].0.iter().for_each(|path| redstone.put("restored", path, &states[1].1));
    redstone.ok(&["snapshot", "restored", "b"]);
    redstone.import("written", &[("file", "")]);

    let (mut seed, mut usual, mut cut_short) = (1u32, [Duration::ZERO; 3], 0);
    for round in 0..KILLS + 3 {
        let (kind, name) = (round as usize % 3, format!("round-{round}"));
        let observe = || match kind {
            0 => Value::from(redstone.cat("written", "file")),
            1 => Some(redstone.cli(&["files", &name]).json()).filter(Value::is_array).into(),
            _ => redstone.ok(&["files", "restored"]),
        };
        let (old, text) = (observe(), name.repeat(50_000));
        let (arguments, new) = match kind {
            0 => (vec!["put", "written", "file"], Value::from(text.as_str())),
            1 => (vec!["import", "b", "--name", &name], b.clone()),
            _ if old == a => (vec!["restore", "restored", "b"], b.clone()),
            _ => (vec!["restore", "restored", "a"], a.clone()),
        };
        let pid = wait_for("redstoned", || redstone.daemon("redstoned")["pid"].as_i64());
        let (began, input) = (Instant::now(), if kind == 0 { text.as_bytes() } else { b"" });
        let mut command = Running::with_input(redstone.command().args(arguments), input);
        if round < 3 {
            command.finish().succeeded();
            usual[kind] = began.elapsed();
            continue;
        }
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        std::thread::sleep(usual[kind].mul_f64(f64::from(seed) / f64::from(u32::MAX)));
        kill(Pid::from_raw(pid as i32), Signal::SIGKILL).unwrap();
        // Asking for it skips the supervisor's growing pause after each crash.
        redstone.ok(&["restart", "redstoned"]);
        let Run { status, stderr, .. } = command.finish();
        let now = observe();
        assert!(now == new || (now == old && status == 3), "round {round}: {status} {stderr}");
        cut_short += u32::from(status != 0);
    }
    println!("{cut_short} of {KILLS} kills cut a call short");
    assert!(cut_short > 0);

    let listed = redstone.ok(&["ls"]);
    let folders = fs::read_dir(redstone.home.join("data/workspaces")).unwrap();
    let folders = folders.map(|folder| folder.unwrap().file_name().into_string().unwrap());
    let ids = BTreeSet::from_iter(each(&listed, "id").into_iter().map(String::from));
    assert_eq!(BTreeSet::from_iter(folders.filter(|name| name.starts_with("pr"))), ids);
    assert!(!each(&listed, "name").iter().any(|name| name.starts_with("recovered")));
}
