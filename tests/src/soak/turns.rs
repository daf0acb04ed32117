//! Two apps wake in turn between kills, so that each gets loop devices that the other has had.

use nix::sys::signal::Signal::SIGKILL;

use crate::script_app::{READ_ALL, write_synced};
use crate::{Redstone, Value, json, wait_until};

/// Panics if an app finds anything but its own files, or if a device or a mount is left over.
pub fn run(turns: usize) {
    let mut redstone = Redstone::start();
    let (names, mut written) = (["one", "two"], [Vec::new(), Vec::new()]);
    for name in names {
        redstone.import_script_app(name);
    }
    for turn in 0..turns {
        let (name, written) = (names[turn % 2], &mut written[turn % 2]);
        assert_eq!(redstone.script_app(name).run(READ_ALL), json!(written), "turn {turn}");
        let file = format!("{name}{turn:04}");
        assert_eq!(redstone.script_app(name).run(&write_synced(&file)), Value::Null);
        written.push(file);
        // Five ways, so that each app meets them all.
        match turn % 5 {
            0 => drop(redstone.signal("sandboxd", SIGKILL)),
            1 => drop(redstone.engine.docker(&["kill", &redstone.containers()[0]])),
            2 => drop(redstone.signal("redstoned", SIGKILL)),
            way => {
                redstone.kill_supervisor();
                if way == 4 {
                    // The device is now free for the other app, while the engine's volume remains.
                    redstone.engine.docker(&["kill", &redstone.containers()[0]]);
                    let has_image = |trace: &String| trace.contains("live/image");
                    wait_until("a free device", || !redstone.attachments().iter().any(has_image));
                }
                redstone.up();
            }
        }
        wait_until("the app to stop", || redstone.cli(&["stop", name]).status == 0);
        redstone.assert_no_leftovers(0);
    }
    for (name, written) in names.into_iter().zip(written) {
        assert_eq!(redstone.script_app(name).run(READ_ALL), json!(written));
    }
    assert_ne!(redstone.attachments(), [""; 0]);
    redstone.ok(&["down"]);
    assert_eq!(redstone.attachments(), [""; 0]);
    println!("in {turns} turns, each app found its own files and no others");
}
