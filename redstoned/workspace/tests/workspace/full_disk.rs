//! A real disk that fills up. Mounting one takes root.

use std::fs;

use nix::mount::{MsFlags, mount, umount};
use nix::sched::{CloneFlags, unshare};
use redstone_common::Code;
use redstone_common::ids::ProjectId;
use redstone_workspace::{Edit, Expect, Limits, Reason};

use crate::support::*;

#[test]
fn a_full_disk_gives_a_clear_error_and_damages_nothing() {
    let disk = tempfile::tempdir().unwrap();
    // The mount belongs to this thread alone, and goes with it.
    unshare(CloneFlags::CLONE_NEWNS).expect("this test needs root");
    let none = None::<&str>;
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_PRIVATE, none).unwrap();
    mount(Some("tmpfs"), disk.path(), Some("tmpfs"), MsFlags::empty(), Some("size=1m")).unwrap();
    fill_and_recover(disk.path());
    umount(disk.path()).unwrap();
}

fn fill_and_recover(disk: &std::path::Path) {
    let workspaces = open(disk, Limits::default()).unwrap();
    let files = |seed| [(path("a"), noise(seed, 50_000)), (path("b"), noise(seed + 1, 50_000))];
    let edits = |seed| {
        files(seed).map(|(path, content)| Edit::Write { path, content, expect: Expect::Any })
    };
    let project = workspaces.create(&ProjectId::random(), files(1)).unwrap();
    let other = workspaces.create(&ProjectId::random(), files(1)).unwrap();
    let first = project.snapshot(Reason::Requested).unwrap();
    project.apply(edits(3).into()).unwrap();
    put(&project, "empty", "").unwrap();
    let (tree, zip) = (project.tree().unwrap(), project.export_zip(Vec::new()).unwrap());
    fs::write(disk.join("filler"), vec![1; 1 << 20]).unwrap_err();
    let filler = fs::OpenOptions::new().write(true).open(disk.join("filler")).unwrap();
    let filled = filler.metadata().unwrap().len();

    // With no room at all, and with room for a part of each operation.
    for room in [0, 70_000] {
        filler.set_len(filled - room).unwrap();
        let new = ProjectId::random();
        for outcome in [
            project.apply(edits(5).into()),
            put(&project, "a", &"x".repeat(100_000)),
            project.apply_keeping_versions(edits(5).into()),
            project.snapshot(Reason::Requested).map(drop),
            project.restore(&first.id).map(drop),
            workspaces.create(&new, files(5)).map(drop),
            workspaces.import(&new, &zip[..]).map(drop),
            workspaces.fork(project.id(), &new).map(drop),
        ] {
            assert_refused(outcome, Code::DiskFull, "the disk is full; free some space");
        }
        let restarted = open(disk, Limits::default()).unwrap();
        assert_eq!(restarted.ids().unwrap().len(), 2);
        assert_eq!(restarted.project(project.id()).unwrap().tree().unwrap(), tree);
        assert_eq!(project.history().unwrap(), std::slice::from_ref(&first));
        assert_eq!(project.export_zip(Vec::new()).unwrap().len(), zip.len());
        if room == 0 {
            other.apply_keeping_versions(vec![delete("a")]).unwrap();
            fs::write(disk.join("filler-2"), vec![1; 1 << 20]).unwrap_err();
        }
    }

    workspaces.delete(other.id()).unwrap();
    filler.set_len(0).unwrap();
    project.restore(&first.id).unwrap();
    assert_eq!(project.read(&path("a")).unwrap(), noise(1, 50_000));
}
