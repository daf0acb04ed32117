//! Export and fork.

use std::io::Cursor;

use redstone_common::Code;
use redstone_common::ids::ProjectId;
use redstone_workspace::{Limits, Reason};

use crate::support::*;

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
    let home = Home::new();
    let files = [(path("a"), noise(1, 300_000)), (path("b"), "1".into()), (path("c"), "1".into())];
    let project = home.workspaces.create(&ProjectId::random(), files).unwrap();
    let before = project.tree().unwrap();
    let reader = Meddling::after(0, || {
        project.apply(vec![write("b", "2"), delete("c"), write("d", "")]).unwrap();
        put(&project, "b", "3").unwrap();
    });
    let zip = project.export_zip(reader).unwrap().written;
    assert_eq!(home.import(&zip).unwrap().project.tree().unwrap(), before);
    assert_eq!(cat(&project, "b"), "3");
    assert!(!home.on_disk(&project, "../.redstone/aside").exists());
}

#[test]
fn build_output_is_checked_as_an_upload_is() {
    let home = Home::new();
    let mut zip = home.project(&[]).zip_builder(Vec::new()).unwrap();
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
    let home = Home::with(Limits { files: 1, ..Limits::default() });
    let mut zip = home.project(&[]).zip_builder(&mut written).unwrap();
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
fn an_export_leaves_no_copy_behind_for_one_that_overlaps_it() {
    let home = Home::new();
    let project = sample(&home);
    let slow = Meddling::after(0, || {
        for text in ["1", "2", "3"] {
            put(&project, "new", text).unwrap();
            project.export_zip(Meddling::after(0, || put(&project, "new", "").unwrap())).unwrap();
        }
        put(&project, "src/é b", "").unwrap();
        let aside = std::fs::read_dir(home.on_disk(&project, "../.redstone/aside")).unwrap();
        assert_eq!(aside.count(), 1);
    });
    project.export_zip(slow).unwrap();
}
