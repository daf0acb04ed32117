//! Data volumes: their caps, what a sandbox sees of them, and their snapshots.

use std::fs;

use redstone_common::home;
use redstone_tests::script_app::{ScriptApp, try_script};
use redstone_tests::{Redstone, Value, json, wait_for, wait_until};

const MIB: u64 = 1 << 20;

/// Writes 200 MiB at most, and gives the error and the bytes that it wrote.
pub const FILL: &str = "let bytes = 0, end; const file = fs.openSync(`${D}/large`, 'w');
    try { while (bytes < 200 << 20) bytes += fs.writeSync(file, Buffer.alloc(1 << 20, 1)); }
    catch (error) { end = error.code; } fs.closeSync(file); [end, bytes]";
const FILL_WITH_FILES: &str = "let files = 0, end; fs.mkdirSync(`${D}/many`);
    try { for (; files < 5000; files++) fs.writeFileSync(`${D}/many/${files}`, ''); }
    catch (error) { end = error.code; } fs.rmSync(`${D}/many`, { recursive: true }); [end, files]";
const LIST: &str = "fs.readdirSync(D).sort()";

/// Moves money between two rows, and adds a row that counts the moves, for as long as it runs.
const KEEP_WRITING: &str = "const db = new (require('node:sqlite').DatabaseSync)(`${D}/bank.db`);
    db.exec(`CREATE TABLE account AS SELECT 0 AS id, 0 AS sum UNION SELECT 1, 0; CREATE TABLE move (note)`);
    setInterval(() => db.exec(`BEGIN; UPDATE account SET sum = sum + 1 - 2 * id;
        INSERT INTO move VALUES (randomblob(3000)); COMMIT`), 1); globalThis.bank = db; 0";
const AUDIT: &str = "const db = new (require('node:sqlite').DatabaseSync)(`${D}/bank.db`);
    const one = (sql) => Object.values(db.prepare(sql).get())[0];
    [one('PRAGMA integrity_check'), one('SELECT sum(sum) FROM account'),
     one('SELECT max(sum) - (SELECT count(*) FROM move) FROM account'), one('SELECT count(*) FROM move')]";

fn status(redstone: &Redstone, project: &str) -> Value {
    redstone.ok(&["data", "status", project])
}

/// Takes a snapshot beside a writer, and uses it for a restore and for a fork.
fn assert_snapshots_are_of_one_moment(redstone: &Redstone) {
    let app = redstone.import_script_app("bank");
    app.run(KEEP_WRITING);
    let count = || app.run("bank.prepare('SELECT count(*) AS n FROM move').get().n").as_u64();
    let before = wait_for("some commits", || count().filter(|moves| *moves > 10));
    // Never synced, and open to its owner alone.
    app.run("fs.writeFileSync(`${D}/upload`, 'earlier', { mode: 0o600 })");
    let snapshot = redstone.ok(&["data", "snapshot", "bank"]);
    let after = count().unwrap();
    wait_until("the writer to go on", || count() > Some(after));
    app.run("fs.writeFileSync(`${D}/upload`, 'later')");

    let assert_as_it_was = |app: &ScriptApp| {
        let audit = app.run(AUDIT);
        assert_eq!(audit.as_array().unwrap()[..3], [json!("ok"), json!(0), json!(0)]);
        assert!((before..=after).contains(&audit[3].as_u64().unwrap()), "{audit}");
        let append =
            "fs.appendFileSync(`${D}/upload`, '!'); fs.readFileSync(`${D}/upload`, 'utf8')";
        assert_eq!(app.run(append), "earlier!");
    };
    redstone.ok(&["data", "restore", "bank", snapshot["id"].as_str().unwrap()]);
    redstone.ok(&["fork", "bank", "branch", "--with-data"]);
    assert_as_it_was(&app);
    assert_as_it_was(&redstone.script_app("branch"));

    let volumes = ["bank", "branch"].map(|name| redstone.script_app(name).volume());
    for (project, volume) in ["bank", "branch"].into_iter().zip(volumes) {
        redstone.ok(&["rm", project]);
        wait_until("its data to go", || !redstone.home.join(home::VOLUMES).join(&volume).exists());
    }
    let staging = redstone.home.join(home::VOLUMES).join("staging");
    wait_until("all to be erased", || staging.read_dir().unwrap().count() == 0);
}

fn assert_sees_only_its_own_files(redstone: &Redstone, app: &ScriptApp) {
    let beside = "[fs.readdirSync(`${D}/../database`), ...['..', '../database'].map((folder) => {
        try { fs.writeFileSync(`${D}/${folder}/x`, ''); } catch (error) { return error.code; } })]";
    let beside = app.run(beside);
    assert_eq!(beside[0], json!([]));
    assert!((1..3).all(|at| beside[at] == "EACCES" || beside[at] == "EROFS"), "{beside}");

    let script =
        "node -e 'console.log(fs.existsSync(`/data`), fs.readdirSync(process.env.DATA_DIR))'";
    let manifest = json!({"main": "index.js", "scripts": {"build": script}});
    redstone.put(app.name, "package.json", manifest.to_string());
    let build = redstone.ok(&["run", app.name, "build"]);
    assert!(build["stdout"].as_str().unwrap().ends_with("false []\n"), "{build}");
}

fn assert_capped_by_the_kernel(redstone: &Redstone) {
    let [full, other] = ["full", "other"].map(|name| redstone.import_script_app(name));
    let files = full.run(FILL_WITH_FILES);
    assert!(files[0] == "ENOSPC" && (900..1024).contains(&files[1].as_u64().unwrap()), "{files}");
    let bytes = full.run(FILL);
    let written = bytes[1].as_u64().unwrap();
    assert!(bytes[0] == "ENOSPC" && (8 * MIB..16 * MIB).contains(&written), "{bytes}");
    let seen = status(redstone, "full");
    assert!(seen["kernel_capped"] == true && seen["full"] == true, "{seen}");
    assert!((15 * MIB..=16 * MIB).contains(&seen["bytes"].as_u64().unwrap()), "{seen}");

    assert_eq!(other.run(LIST), json!([]));
    other.run("fs.writeFileSync(`${D}/own`, Buffer.alloc(4 << 20))");
    assert_eq!([full.run(LIST), other.run(LIST)], [json!(["large"]), json!(["own"])]);
    assert_ne!(full.run("process.getuid()"), other.run("process.getuid()"));
    let (mounts, volume) = (fs::read_to_string("/proc/self/mounts").unwrap(), other.volume());
    let mount = mounts.lines().find(|mount| mount.contains(&format!("{volume}/_data"))).unwrap();
    assert!(mount.contains("nosuid,nodev"), "{mount}");
    assert_sees_only_its_own_files(redstone, &other);
}

#[test]
fn the_kernel_caps_a_volume_which_only_its_app_sees_and_which_grows_with_the_setting() {
    let redstone = Redstone::prepare().set("data.size_mb", 16).started();
    assert_capped_by_the_kernel(&redstone);
    let (full, idle) = (redstone.script_app("full"), redstone.import_script_app("idle"));
    let digest = "require('crypto').hash('sha1', fs.readFileSync(`${D}/large`))";
    let before = full.run(digest);
    idle.run("fs.writeFileSync(`${D}/brief`, 'x'); fs.rmSync(`${D}/brief`)");
    idle.stop();
    redstone.assert_no_leftovers(2);
    let folder = redstone.home.join(home::VOLUMES).join(idle.volume());
    wait_until("an empty volume to take no disk", || !folder.exists());

    for (size_mb, cap_mb) in [(48, 48), (20, 48)] {
        full.stop();
        redstone.configure("data.size_mb", size_mb);
        redstone.ok(&["reload"]);
        assert_eq!(full.run(digest), before);
        assert_eq!(status(&redstone, "full")["cap_bytes"], cap_mb * MIB);
    }
    assert_eq!(full.run("fs.appendFileSync(`${D}/large`, Buffer.alloc(20 << 20))"), Value::Null);
    let checks = redstone.ok(&["doctor"])["checks"].to_string();
    assert!(checks.contains("the kernel caps each app's data at 20 MiB"), "{checks}");
}

#[test]
fn a_snapshot_beside_a_writer_is_of_one_moment_and_a_restore_and_a_fork_can_write_to_it() {
    let redstone = Redstone::start();
    assert_snapshots_are_of_one_moment(&redstone);
    redstone.assert_no_leftovers(0);
}

#[test]
fn under_gvisor_a_volume_is_capped_and_its_snapshots_are_of_one_moment() {
    let redstone = Redstone::prepare().set("sandbox.runtime", "runsc");
    let redstone = redstone.set("data.size_mb", 16).started();
    assert_capped_by_the_kernel(&redstone);
    redstone.configure("data.size_mb", 256);
    redstone.ok(&["reload"]);
    assert_snapshots_are_of_one_moment(&redstone);
}

#[test]
fn an_ordinary_users_app_keeps_its_data_and_is_stopped_past_the_cap() {
    let mut redstone = Redstone::prepare().set("data.size_mb", 64);
    redstone.up_as_an_ordinary_user();
    let doctor = redstone.ok(&["doctor"]);
    for told in [&redstone.ok(&["status"])["warnings"], &doctor["checks"]] {
        assert!(told.to_string().contains("checked every few seconds"), "{told}");
    }
    assert_snapshots_are_of_one_moment(&redstone);

    let [full, other] = ["full", "other"].map(|name| redstone.import_script_app(name));
    other.run("fs.writeFileSync(`${D}/own`, 'kept')");
    assert_sees_only_its_own_files(&redstone, &other);
    assert_eq!(status(&redstone, "other")["kernel_capped"], false);
    // A folder that its owner may not read is counted too.
    let hide = "fs.mkdirSync(`${D}/a`); fs.writeFileSync(`${D}/a/b`, Buffer.alloc(70 << 20, 1)); \
        fs.chmodSync(`${D}/a`, 0)";
    try_script(&full.url(), hide);
    wait_until("the app to be stopped", || redstone.log().contains("volume_full"));
    let refusal = wait_for("a refusal", || {
        let preview = redstone.cli(&["preview", "full"]).json();
        preview["error"]["message"]
            .as_str()
            .filter(|it| it.contains("takes 71 MB"))
            .map(String::from)
    });
    assert!(refusal.contains("data.size_mb"), "{refusal}");
    assert_eq!(other.run(LIST), json!(["own"]));
    redstone.ok(&["data", "reset", "full"]);
    assert_eq!(full.run(LIST), json!([]));
}
