//! A home whose `data/` is a small filesystem of its own.

use redstone_common::home;
use redstone_tests::{Redstone, SmallDisk, http};

#[test]
fn a_backup_restores_into_a_mount_and_deleting_a_previewed_project_mends_it_when_full() {
    let old = Redstone::start();
    old.import("kept", &[("index.html", "first")]);
    old.import("large", &[("index.html", "large"), ("ballast.txt", &"x".repeat(2 << 20))]);
    let backup = old.scratch("backup.tar").to_str().unwrap().to_owned();
    old.ok(&["backup", &backup]);

    let mut redstone = Redstone::prepare();
    let disk = SmallDisk::mount(redstone.home.join(home::DATA), 16);
    redstone.ok(&["restore-backup", &backup]);
    redstone.up();
    let url = redstone.preview("large");

    disk.fill();
    redstone.cli(&["new", "more"]).failed_with("DISK_FULL");
    assert_eq!(redstone.cat("kept", "index.html"), "first");
    assert!(http::get(&url).text().contains("large"));

    redstone.ok(&["rm", "large"]);
    redstone.assert_no_leftovers(0);
    assert_eq!(http::get(&url).status, 404);
    redstone.put("kept", "index.html", "second");
    assert_eq!(redstone.cat("kept", "index.html"), "second");
}
