//! Files that are written and read in parts.

use std::io::Read;

use redstone_common::{Code, Result};
use redstone_workspace::{Entry, Expect, Hash, Limits, Project};

use crate::support::*;

fn upload(project: &Project, name: &str, text: &str, expect: Expect) -> Result<Option<Entry>> {
    let mut upload = project.begin_upload(&path(name))?;
    text.as_bytes().chunks(2).try_for_each(|part| upload.write(part))?;
    project.finish_upload(upload, expect)
}

#[test]
fn an_upload_is_checked_as_an_edit_is_and_keeps_what_it_replaces() {
    let home = Home::new();
    let project = sample(&home);
    let entry = upload(&project, "src/run", "newer", Expect::Hash(Hash::of(b"#!/bin/sh")));
    let expected = Entry { hash: Hash::of(b"newer"), size: 5, executable: true };
    assert_eq!((entry.unwrap(), project.refresh().unwrap()["src/run"]), (Some(expected), expected));
    assert_eq!(project.versions(None).unwrap()[0].hash, Hash::of(b"#!/bin/sh"));

    let guess = Expect::Hash(Hash::of(b"A=1"));
    assert_refused(upload(&project, "src/run", "", guess), Code::Conflict, "changed");
    assert_refused(upload(&project, "src", "", Expect::Any), Code::InvalidPath, "a folder");
    assert_refused(upload(&project, ".env", "", guess), Code::InvalidArgument, "condition");
    assert_refused(upload(&project, ".env", "", Expect::Absent), Code::AlreadyExists, ".env");
    assert_eq!(upload(&project, ".env", "A=22", Expect::Any).unwrap(), None);
    assert_eq!(project.secret_files().unwrap(), [(path(".env"), "A=22".into())]);
    assert_eq!((project.versions(None).unwrap().len(), home.staged()), (1, 0));
}

#[test]
fn an_unfinished_upload_holds_up_nothing_and_leaves_nothing() {
    let home = Home::with(Limits { file_bytes: 4, ..Limits::default() });
    let project = home.project(&[("a", "old")]);
    assert_refused(upload(&project, "a", "12345", Expect::Any), Code::LimitExceeded, "file_mb");
    std::mem::forget(project.begin_upload(&path("a")).unwrap());
    assert_eq!(home.staged(), 1);
    assert_eq!(cat(&home.restart(&project, Limits::default()), "a"), "old");

    let slow = project.begin_upload(&path("a")).unwrap();
    home.workspaces.delete(project.id()).unwrap();
    assert_refused(project.finish_upload(slow, Expect::Any), Code::NotFound, "no project");
    home.assert_empty();
}

#[test]
fn an_open_file_stays_what_its_entry_says() {
    let home = Home::new();
    let project = home.project(&[("a", "old"), (".env", "")]);
    std::fs::write(home.on_disk(&project, "a"), "by hand").unwrap();
    let (mut file, entry) = project.open(&path("a")).unwrap();
    put(&project, "a", "new").unwrap();
    let mut content = Vec::new();
    file.read_to_end(&mut content).unwrap();
    assert_eq!((&content[..], entry.size, entry.hash), (&b"by hand"[..], 7, Hash::of(&content)));
    assert_refused(project.open(&path(".env")), Code::SecretFile, ".env");
}
