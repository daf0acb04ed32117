//! Data volumes while processes are killed, the database is lost, or the host's disk fills.

use std::fs;

use nix::sys::signal::Signal::SIGKILL;
use redstone_common::home;
use redstone_tests::script_app::{READ_ALL, try_script, write_synced};
use redstone_tests::{
    Redstone, Run, Running, SmallDisk, Value, host, json, soak, wait_for, wait_until,
};

use super::volumes::FILL;

/// Asks the supervisor to freeze a volume, as the user in its first argument, and holds the call.
const FREEZE: &str = r#"
const [uid, volume] = process.argv.slice(1);
process.seteuid(Number(uid));
const createConnection = () => require("net").connect("run/disks.sock");
const session = require("http2").connect("http://supervisor", { createConnection });
const path = "/redstone.internal.supervisor.Disks/Freeze";
const call = session.request({ ":method": "POST", ":path": path, "content-type": "application/grpc" });
call.on("data", () => console.log("frozen")).on("close", () => session.close());
call.end(Buffer.concat([Buffer.from([0, 0, 0, 0, volume.length + 2, 10, volume.length]), Buffer.from(volume)]));
"#;

#[test]
fn two_apps_that_wake_in_turn_between_kills_never_see_each_others_data() {
    soak::turns::run(6);
}

#[test]
fn no_death_leaves_a_volume_frozen_and_a_lost_database_costs_no_data() {
    let mut redstone = Redstone::start();
    redstone.import_script_app("app").run(&write_synced("kept"));
    let (volume, container) =
        (redstone.script_app("app").volume(), redstone.containers().remove(0));
    let freeze = |redstone: &Redstone, daemon: &str, volume: &str| {
        let (mut node, uid) = (host::command("node"), redstone.daemon(daemon)["uid"].to_string());
        Running::start(node.current_dir(&redstone.home).args(["-e", FREEZE, &uid, volume]))
    };
    for (daemon, volume) in [("redstoned", volume.as_str()), ("sandboxd", "../run/disks")] {
        assert_eq!(freeze(&redstone, daemon, volume).finish().stdout, "");
    }
    for kills_the_supervisor in [false, true] {
        let mut caller = freeze(&redstone, "sandboxd", &volume);
        wait_until("the freeze", || caller.stdout().contains("frozen"));
        let script = "echo begun; printf kept > /data/files/kept";
        let mut docker = redstone.engine.command();
        let mut writer = Running::start(docker.args(["exec", &container, "sh", "-c", script]));
        wait_until("the writer", || writer.stdout().contains("begun"));
        assert!(!writer.has_ended());
        match kills_the_supervisor {
            true => redstone.kill_supervisor(),
            false => caller.signal(SIGKILL),
        }
        writer.finish().succeeded();
    }

    let (data, aside) = (redstone.home.join(home::DATA), redstone.scratch("aside"));
    fs::rename(&data, &aside).unwrap();
    redstone.up();
    redstone.assert_no_leftovers(0);
    redstone.stop();
    fs::remove_dir_all(&data).unwrap();
    Run::of(host::command("mv").args([aside, data])).succeeded();
    redstone.up();
    assert_eq!(redstone.script_app("app").run(READ_ALL), json!(["kept"]));
}

#[test]
fn a_writer_is_stopped_before_the_hosts_disk_fills_and_a_full_one_corrupts_nothing() {
    let redstone = Redstone::prepare().set("data.size_mb", 512);
    let disk = SmallDisk::mount(redstone.home.join(home::VOLUMES), 256);
    let redstone = redstone.started();
    let [greedy, quiet] = ["greedy", "quiet"].map(|name| redstone.import_script_app(name));
    quiet.run(&(write_synced("kept") + "; globalThis.mark = 1"));

    // A quarter of so small a disk is its reserve.
    try_script(&greedy.url(), FILL);
    wait_until("the writer to be stopped", || redstone.log().contains("disk_full"));
    let refusal = wait_for("a refusal", || {
        let preview = redstone.cli(&["preview", "greedy"]).json();
        let message = preview["error"]["message"].as_str();
        message.filter(|it| it.contains("MB are free")).map(String::from)
    });
    assert!(refusal.contains("data.disk_reserve_mb"), "{refusal}");
    redstone.cli(&["data", "snapshot", "quiet"]).failed_with("DISK_FULL");
    assert_eq!(quiet.run("globalThis.mark"), 1, "an app that does not write runs on");
    redstone.ok(&["rm", "greedy"]);
    wait_until("room", || redstone.cli(&["data", "snapshot", "quiet"]).status == 0);

    // Something else now takes all that is left.
    let (url, mut acknowledged) = (quiet.url(), vec!["kept".to_owned()]);
    disk.fill();
    for name in (0..200).map(|number| format!("late{number:03}")) {
        match try_script(&url, &write_synced(&name)) {
            Some(Value::Null) => acknowledged.push(name),
            _ => break,
        }
    }
    assert!(acknowledged.len() < 200, "no write failed");
    disk.remove_filler();
    wait_until("the app to write again", || quiet.run(&write_synced("recovered")).is_null());
    let found = quiet.run(READ_ALL);
    assert!(acknowledged.iter().all(|name| found.as_array().unwrap().contains(&json!(name))));

    quiet.stop();
    redstone.assert_no_leftovers(0);
    let image = redstone.home.join(home::VOLUMES).join(quiet.volume()).join("live/image");
    Run::of(host::command("/sbin/e2fsck").arg("-fn").arg(image)).succeeded();
}
