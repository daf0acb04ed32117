//! A home whose `data/` is a small filesystem of its own.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use redstone_common::home;
use redstone_tests::{Redstone, http};

struct Disk(PathBuf);

impl Disk {
    fn mount(folder: PathBuf) -> Self {
        fs::create_dir_all(&folder).unwrap();
        mount(Some("tmpfs"), &folder, Some("tmpfs"), MsFlags::empty(), Some("size=16m")).unwrap();
        Self(folder)
    }

    fn fill(&self) {
        let mut filler = File::create(self.0.join("filler")).unwrap();
        let full = io::copy(&mut io::repeat(0), &mut filler).unwrap_err();
        assert_eq!(full.kind(), ErrorKind::StorageFull);
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = umount2(&self.0, MntFlags::MNT_DETACH);
    }
}

#[test]
fn a_backup_restores_into_a_mount_and_deleting_a_previewed_project_mends_it_when_full() {
    let old = Redstone::start();
    old.import("kept", &[("index.html", "first")]);
    old.import("large", &[("index.html", "large"), ("ballast.txt", &"x".repeat(2 << 20))]);
    let backup = old.scratch("backup.tar").to_str().unwrap().to_owned();
    old.ok(&["backup", &backup]);

    let mut redstone = Redstone::prepare();
    let disk = Disk::mount(redstone.home.join(home::DATA));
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
