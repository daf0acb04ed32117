//! The `local` provider, which runs project code on the host and says so.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::sync::mpsc;

use redstone_tests::{Package, Redstone, http, json, wait_until};

use super::rig::{Rig, command_lines};

fn isolated(redstone: &Redstone) -> [bool; 2] {
    let health = http::get(&format!("{}/api/health", redstone.api_url())).json();
    [health, redstone.ok(&["status"])].map(|answer| answer["isolated"].as_bool().unwrap())
}

#[test]
fn the_local_provider_runs_only_by_name_is_shown_as_unisolated_and_serves_no_preview() {
    let mut redstone = Redstone::prepare().started();
    assert_eq!(isolated(&redstone), [true; 2]);
    redstone.stop();

    // It stands for the engine's socket, and has its usual mode.
    let socket = redstone.scratch("docker.sock");
    let (engine, (dialled, calls)) = (UnixListener::bind(&socket).unwrap(), mpsc::channel());
    std::thread::spawn(move || engine.incoming().try_for_each(|_| dialled.send(())));
    fs::set_permissions(&socket, fs::Permissions::from_mode(0o660)).unwrap();
    fs::set_permissions(redstone.scratch(""), fs::Permissions::from_mode(0o755)).unwrap();
    let redstone = redstone.set("sandbox.provider", "local");
    let rig = Rig::start(redstone.env("DOCKER_HOST", &format!("unix://{}", socket.display())));
    assert_eq!(isolated(&rig), [false; 2]);

    let made = json!({"postinstall": "echo made by a script > made.txt"});
    rig.registry.publish(&Package::new("plain", "1.0.0").field("scripts", made));
    let mark = format!("600.{}2", rig.listener.local_addr().unwrap().port());
    let scripts = json!({"test": format!("echo REPORT && sleep {mark}")});
    rig.hostile_app("app", json!({"dependencies": {"plain": "1"}, "scripts": scripts}));
    let build = rig.build("app", "cat node_modules/plain/made.txt && exit 3");
    assert!(build["stdout"].as_str().unwrap().ends_with("made by a script\n"), "{build:#}");
    assert_eq!(build["exit_code"], 3);
    assert_eq!(build["hosts_allowed"], json!([rig.registry.authority()]));

    rig.time_out("app");
    wait_until("its processes to end", || !command_lines().any(|line| line.contains(&mark)));

    // With a single uid, only Landlock 9 keeps a process from a socket.
    let confinement = &rig.daemon("sandboxd")["confinement"];
    if confinement["own_uid"] == true || confinement["landlock_abi"].as_u64() >= Some(9) {
        let dial = rig.build("app", &format!("node -e 'net.connect({socket:?})'"));
        assert!(dial["stderr"].as_str().unwrap().contains("EACCES"), "{dial:#}");
    }
    let message = rig.cli(&["preview", "app"]).failed_with("UNSUPPORTED_OPERATION");
    assert!(message.contains("sandbox.provider"), "{message}");
    assert!(calls.try_recv().is_err(), "something has dialled the engine");
    assert_eq!(rig.home.join("run/local").read_dir().unwrap().count(), 1, "only the layer stays");
}
