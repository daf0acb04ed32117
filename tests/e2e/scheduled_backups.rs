//! Backups that the service makes by itself, in a folder outside its home (T6).

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use redstone_tests::{Api, Redstone, SmallDisk, Value, diary, wait_for, wait_until};

use crate::projects::each;

fn once_it_is(redstone: &Redstone, state: &str) -> Value {
    let probe = || Some(redstone.ok(&["backups"])).filter(|backups| backups["state"] == state);
    wait_for(&format!("the backups to be {state}"), probe)
}

fn folder_of(backups: &Value) -> PathBuf {
    backups["folder"].as_str().unwrap().into()
}

fn names_in(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn scheduled_backups_are_checked_rotated_and_restored() {
    let mut old = Redstone::start();
    assert_eq!(old.ok(&["status"])["backups"]["state"], "off");
    old.import("app", &diary::FILES);
    diary::write(&old, "app", "a-line-to-keep");
    let dir = old.scratch("not/made/yet");
    old.configure("backup.dir", dir.to_str().unwrap());
    old.configure("backup.keep", 2);
    old.ok(&["reload"]);
    let first = once_it_is(&old, "ok");
    let (folder, name) = (folder_of(&first), each(&first["files"], "name")[0].to_owned());
    assert_eq!(folder.parent(), Some(&*dir));
    assert_eq!(fs::metadata(folder.join(&name)).unwrap().mode() & 0o777, 0o600);
    assert!(old.metric("backup_time_seconds", "") > 1e9);
    Api::member(&old, "ada").get("/backups").refused(403, "PERMISSION_DENIED");

    // The handle that redstoned holds has nothing above it.
    let identity = |path: PathBuf| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    let handles = fs::read_dir(format!("/proc/{}/fd", old.daemon("redstoned")["pid"])).unwrap();
    let mut handles = handles.map(|entry| entry.unwrap().path());
    let handle = handles.find(|path| identity(path.clone()) == identity(folder.clone())).unwrap();
    assert_eq!(identity(handle.join("..")), identity(folder.clone()));

    // After a restart the next one is due, since the first now looks old.
    old.stop();
    let others = ["by-hand.tar", "redstone-20010101T000000Z.tar.gz"];
    let earlier = ["redstone-20010102T000000Z.tar", "redstone-20010103T000000Z.tar"];
    for other in others.iter().chain(&[earlier[0], ".unfinished"]) {
        fs::write(folder.join(other), "").unwrap();
    }
    fs::rename(folder.join(&name), folder.join(earlier[1])).unwrap();
    old.up();
    let second = once_it_is(&old, "ok");
    let newest = each(&second["files"], "name")[0].to_owned();
    assert_eq!(names_in(&folder), [others[0], others[1], earlier[1], &newest]);
    old.ok(&["restart", "redstoned"]);
    assert_eq!(once_it_is(&old, "ok")["files"], second["files"], "none is made before it is due");
    old.stop();

    let mut new =
        Redstone::prepare().set("backup.dir", dir.to_str().unwrap()).set("backup.keep", 1);
    new.ok(&["restore-backup", folder.join(&newest).to_str().unwrap()]);
    new.up();
    assert!(format!("{:?}", diary::read(&new, "app")).contains("a-line-to-keep"));
    assert_ne!(folder_of(&once_it_is(&new, "ok")), folder);
    assert_eq!(names_in(&folder).len(), 4, "another home's backups are not its own");

    let moved_to = |dir: &str, state| {
        new.configure("backup.dir", new.home.join(dir).to_str().unwrap());
        new.ok(&["reload"]);
        once_it_is(&new, state)
    };
    assert!(
        moved_to("data/backups", "failed")["failure"].to_string().contains("home's own folders")
    );
    assert_eq!(names_in(&folder_of(&moved_to("backups", "ok"))).len(), 1);
}

#[test]
fn a_full_disk_fails_a_scheduled_backup_with_a_warning_and_costs_no_earlier_one() {
    let mut redstone = Redstone::prepare().set("backup.every", "1s").set("backup.keep", 1);
    let disk = SmallDisk::mount(redstone.scratch("disk"), 8);
    redstone.configure("backup.dir", redstone.scratch("disk").to_str().unwrap());
    redstone.up();
    let folder = folder_of(&once_it_is(&redstone, "ok"));

    // No backup that holds this fits on the disk.
    redstone.import("large", &[("ballast.txt", &"x".repeat(9 << 20))]);
    let failed = once_it_is(&redstone, "failed");
    assert!(failed["failure"].as_str().unwrap().contains("the disk is full"), "{failed}");
    let kept = each(&failed["files"], "name");
    wait_until("only the last good one to be there", || names_in(&folder) == kept);
    Redstone::prepare().ok(&["restore-backup", folder.join(kept[0]).to_str().unwrap()]);
    for command in ["status", "doctor"] {
        let warnings = redstone.cli(&[command]).json()["warnings"].to_string();
        assert!(warnings.contains("The last scheduled backup failed"), "{warnings}");
    }
    assert!(redstone.metric("backups_total", "failed") >= 1.0);

    redstone.ok(&["rm", "large"]);
    assert_ne!(each(&once_it_is(&redstone, "ok")["files"], "name"), kept);
    assert!(!redstone.ok(&["status"])["warnings"].to_string().contains("backup"));
    redstone.stop();
    drop(disk);
}
