//! What a capped volume costs: commits, a snapshot, and the start of an app that never writes.
//!
//! The baseline is a Redstone that an ordinary user runs, whose volumes are plain folders.

use redstone_tests::sql_app::SqlApp;
use redstone_tests::{Redstone, http};

use crate::report::{alone, compare, in_turns, milliseconds};

const ROUNDS: usize = 41;
const COMMITS: u32 = 200;

pub fn costs() {
    let (capped, mut plain) = (Redstone::start(), Redstone::prepare());
    plain.up_as_an_ordinary_user();
    for journal in ["WAL", "DELETE"] {
        sqlite_commits([&capped, &plain], journal);
    }
    postgres_commits([&capped, &plain]);
    starts([&capped, &plain]);
    snapshots(&capped);
}

fn per_second(milliseconds: f64) -> f64 {
    f64::from(COMMITS) * 1000.0 / milliseconds
}

fn sqlite_commits(redstones: [&Redstone; 2], journal: &str) {
    let open = format!(
        "globalThis.db = new (require('node:sqlite').DatabaseSync)(`${{D}}/bench.db`);
         db.exec('PRAGMA journal_mode = {journal}; PRAGMA synchronous = FULL; CREATE TABLE t (x)')"
    );
    let commit = format!(
        "const began = performance.now();
         for (let n = 0; n < {COMMITS}; n++) db.exec('INSERT INTO t VALUES (randomblob(200))');
         performance.now() - began"
    );
    let name = journal.to_lowercase();
    let apps = redstones.map(|redstone| redstone.import_script_app(&name));
    apps.iter().for_each(|app| assert!(app.run(&open).is_null()));
    let rate = |app: usize| per_second(apps[app].run(&commit).as_f64().unwrap());
    let [ours, baseline] = in_turns(ROUNDS, [&mut |_| rate(0), &mut |_| rate(1)]);
    compare(&format!("SQLite commits a second, {journal} journal"), &ours, &baseline, "0.8 ×");
    apps.iter().for_each(|app| app.stop());
}

fn postgres_commits(redstones: [&Redstone; 2]) {
    let apps = redstones.map(|redstone| SqlApp::start(redstone, "postgres", true));
    apps.iter().for_each(|app| drop(app.sql("CREATE TABLE t (x text)")));
    let commit = format!(
        "DO $$ BEGIN FOR n IN 1..{COMMITS} LOOP INSERT INTO t VALUES (repeat('x', 200)); COMMIT; \
         END LOOP; END $$"
    );
    let rate = |app: usize| per_second(milliseconds(|| drop(apps[app].sql(&commit))));
    let [ours, baseline] = in_turns(ROUNDS, [&mut |_| rate(0), &mut |_| rate(1)]);
    compare("PostgreSQL commits a second", &ours, &baseline, "0.8 ×");
    redstones.iter().for_each(|redstone| drop(redstone.ok(&["stop", "postgres"])));
}

fn starts(redstones: [&Redstone; 2]) {
    let apps = redstones.map(|redstone| redstone.import_script_app("idle"));
    let start = |at: usize| {
        let time =
            milliseconds(|| assert_eq!(http::get(&redstones[at].preview("idle")).status, 200));
        apps[at].stop();
        redstones[at].assert_no_leftovers(0);
        time
    };
    let [ours, baseline] = in_turns(ROUNDS / 2, [&mut |_| start(0), &mut |_| start(1)]);
    compare("Start of a server that never writes, ms", &ours, &baseline, "1 ×");
}

fn snapshots(redstone: &Redstone) {
    let fill =
        "fs.writeFileSync(`${D}/large`, require('crypto').randomBytes(100e6), { flush: true })";
    assert!(redstone.import_script_app("large").run(fill).is_null());
    let mut take = |_| milliseconds(|| drop(redstone.ok(&["data", "snapshot", "large"])));
    let [ours] = in_turns(11, [&mut take]);
    alone("`redstone data snapshot` of 100 MB while the app runs, ms", &ours, "500");
}
