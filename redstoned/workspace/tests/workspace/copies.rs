//! Export, fork and backup.

use std::fs;
use std::io::{self, Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use redstone_common::Code;
use redstone_common::ids::ProjectId;
use redstone_workspace::{Limits, Project, Reason, ZipBuilder};

use crate::support::*;

/// All in one folder, which an import of any other zip would strip.
fn sample(home: &Home) -> Project {
    let files =
        [("src/run", b"#!/bin/sh".to_vec()), ("src/é b", noise(1, 300_000)), ("src/z", vec![])];
    let files = files.map(|(name, content)| (path(name), content));
    let project = home.workspaces.create(&ProjectId::random(), files).unwrap();
    fs::set_permissions(home.on_disk(&project, "src/run"), fs::Permissions::from_mode(0o755))
        .unwrap();
    project.set_secret_file(&path(".env"), "A=1".into()).unwrap();
    project
}

#[test]
fn export_then_import_gives_the_same_bytes_and_executable_bits() {
    let home = Home::new();
    let project = sample(&home);
    let imported = home.import(&project.export_zip(Vec::new()).unwrap()).unwrap();
    assert!(project.tree().unwrap()["src/run"].executable);
    assert_eq!(imported.project.tree().unwrap(), project.tree().unwrap());
    assert_eq!(imported.project.secret_paths().unwrap(), []);
    assert!(imported.warnings.is_empty());
}

#[test]
fn an_export_shows_one_moment_and_holds_up_no_edit() {
    struct Meddling(Vec<u8>, Option<Project>);
    impl Write for Meddling {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if let Some(project) = self.1.take() {
                project.apply(vec![write("b", "2"), delete("c"), write("d", "")]).unwrap();
                put(&project, "b", "3").unwrap();
            }
            self.0.write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let home = Home::new();
    let files = [(path("a"), noise(1, 300_000)), (path("b"), "1".into()), (path("c"), "1".into())];
    let project = home.workspaces.create(&ProjectId::random(), files).unwrap();
    let before = project.tree().unwrap();
    let zip = project.export_zip(Meddling(Vec::new(), Some(project.clone()))).unwrap().0;
    assert_eq!(home.import(&zip).unwrap().project.tree().unwrap(), before);
    assert_eq!(cat(&project, "b"), "3");
    assert!(!home.on_disk(&project, "../.redstone/aside").exists());
}

#[test]
fn build_output_is_checked_as_an_upload_is() {
    let mut zip = ZipBuilder::new(Vec::new(), Limits::default());
    assert_eq!(zip.add("assets/a.js", false, b"a").unwrap(), None);
    assert_eq!(zip.add("node_modules/server", true, b"b").unwrap(), None);
    for refused in ["../up", "/root", r"a\b", ".env", "assets/a.js", "assets", "assets/a.js/b"] {
        assert!(zip.add(refused, false, b"x").unwrap().is_some(), "{refused}");
    }
    let mut zip = zip::ZipArchive::new(Cursor::new(zip.finish().unwrap())).unwrap();
    assert_eq!(zip.len(), 2);
    assert_eq!(zip.by_name("node_modules/server").unwrap().unix_mode(), Some(0o100_755));
}

#[test]
fn an_unfinished_zip_does_not_pass_for_a_whole_one() {
    let mut written = Vec::new();
    let mut zip = ZipBuilder::new(&mut written, Limits { files: 1, ..Limits::default() });
    zip.add("a", false, &noise(1, 300_000)).unwrap();
    assert_refused(zip.add("b", false, b""), Code::LimitExceeded, "project.files");
    drop(zip);
    assert!(!written.is_empty() && zip::ZipArchive::new(Cursor::new(written)).is_err());
}

#[test]
fn a_fork_has_the_files_and_goes_its_own_way() {
    let home = Home::new();
    let project = sample(&home);
    project.snapshot(Reason::Requested).unwrap();
    let fork = home.workspaces.fork(project.id(), &ProjectId::random()).unwrap();
    assert_eq!(fork.tree().unwrap(), project.tree().unwrap());
    assert_eq!(fork.secret_files().unwrap(), project.secret_files().unwrap());
    assert_eq!(fork.history().unwrap(), []);
    put(&fork, "src/z", "changed").unwrap();
    assert_eq!(cat(&project, "src/z"), "");
}

#[test]
fn a_backup_taken_during_edits_is_consistent() {
    let home = Home::with(Limits { snapshots: 3, ..Limits::default() });
    let (busy, still, empty) =
        (home.project(&[("a", ""), ("b", "")]), sample(&home), home.project(&[]));
    busy.snapshot(Reason::Requested).unwrap();
    let ids = [busy.id().clone(), still.id().clone(), empty.id().clone(), ProjectId::random()];
    let done = AtomicBool::new(false);
    let backup = || {
        let mut tar = tar::Builder::new(Vec::new());
        let copied = home.workspaces.backup(&mut tar, "workspaces", &ids);
        (copied, tar.into_inner())
    };
    let backups: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..2000).take_while(|_| !done.load(Ordering::Relaxed)) {
                let text = round.to_string();
                busy.apply(vec![write("a", &text), write("b", &text)]).unwrap();
                busy.snapshot(Reason::Requested).unwrap();
            }
        });
        let backups = (0..10).map(|_| backup()).collect();
        done.store(true, Ordering::Relaxed);
        backups
    });

    for (copied, tar) in backups {
        assert_eq!(copied.unwrap(), ids[..3]);
        let host = tempfile::tempdir_in("/dev/shm").unwrap();
        tar::Archive::new(&tar.unwrap()[..]).unpack(&host).unwrap();
        let restored = open(&host.path().join("workspaces"), Limits::default()).unwrap();
        let [busy, copy, empty] = [0, 1, 2].map(|index| restored.project(&ids[index]).unwrap());
        assert_eq!(copy.tree().unwrap(), still.tree().unwrap());
        assert_eq!(copy.secret_files().unwrap(), still.secret_files().unwrap());
        assert!(names(&empty).is_empty());
        assert_eq!(cat(&busy, "a"), cat(&busy, "b"));
        for snapshot in busy.history().unwrap() {
            busy.restore(&snapshot.id).unwrap();
            assert_eq!(cat(&busy, "a"), cat(&busy, "b"));
        }
    }
}
