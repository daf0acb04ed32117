//! Uploads that are too large, or that lie about their size.

use std::io::{self, Read};

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Result};
use redstone_workspace::{Imported, Limits};
use tar::EntryType;

use crate::archives::*;
use crate::support::*;

const SMALL: Limits = Limits {
    project_bytes: 3000,
    files: 4,
    depth: 1,
    file_bytes: 2000,
    snapshots: 10,
    history_bytes: 1 << 20,
};

/// Imports `start` followed by bytes without end, and returns how many of those were read.
fn endless(home: &Home, start: &[u8]) -> (Result<Imported>, u64) {
    let mut rest = io::repeat(b'a').take(u64::MAX);
    let outcome = home.workspaces.import(&ProjectId::random(), start.chain(&mut rest));
    (outcome, u64::MAX - rest.limit())
}

#[test]
fn an_import_past_a_limit_names_it_and_leaves_nothing() {
    let home = Home::with(SMALL);
    let text = "x".repeat(2001);
    let (most, half) = (&text[..2000], &text[..1000]);
    for (files, setting) in [
        (&[("a", &*text)][..], "project.file_mb"),
        (&[("a", most), ("src/build", most)], "project.size_mb"),
        (&[("a", ""), ("b", ""), ("c", ""), ("d", ""), ("e", "")], "project.files"),
        (&[("a", ""), ("b/c/d", "")], "project.depth"),
    ] {
        for archive in every_format(files) {
            assert_refused(home.import(&archive), Code::LimitExceeded, setting);
        }
    }
    home.assert_empty();
    home.import(&zip(&[("top/a", most), ("top/b/c", half), ("top/d", ""), ("top/e", "")])).unwrap();
}

#[test]
fn an_endless_upload_is_stopped_early() {
    let home = Home::with(SMALL);
    let huge = |name: &str, kind| header(name.as_bytes(), kind, 1 << 40).as_bytes().to_vec();
    for (start, code, words, most) in [
        (huge("a", EntryType::Regular), Code::LimitExceeded, "project.file_mb", 1 << 17),
        (huge("node_modules/a", EntryType::Regular), Code::LimitExceeded, "size_mb", 1 << 17),
        (huge("name", EntryType::GNULongName), Code::InvalidArchive, "too long", 2 << 20),
        (huge("pax", EntryType::XHeader), Code::InvalidArchive, "too long", 2 << 20),
        (b"PK\x03\x04".to_vec(), Code::LimitExceeded, "project.size_mb", 3 << 20),
    ] {
        let (outcome, read) = endless(&home, &start);
        assert_refused(outcome, code, words);
        assert!(read < most, "{words}: read {read}");
    }
    home.assert_empty();
}

#[test]
fn a_decompression_bomb_is_stopped_and_leaves_nothing() {
    let home = Home::with(SMALL);
    let zeros = "\0".repeat(0x0012_3456);
    let bomb = zip(&[("bomb", &zeros)]);
    assert_refused(home.import(&bomb), Code::LimitExceeded, "project.file_mb");
    let lying = patch(bomb, &0x0012_3456_u32.to_le_bytes(), &10_u32.to_le_bytes());
    assert_refused(home.import(&lying), Code::InvalidArchive, "damaged");
    let hidden = gzip(&tar(&[("node_modules/bomb", &*zeros); 5]));
    assert_refused(home.import(&hidden), Code::LimitExceeded, "unpacks to more than");
    home.assert_empty();
}

#[test]
fn the_list_of_entries_is_bounded() {
    let home = Home::with(SMALL);
    let names: Vec<_> = (0..200).map(|n| format!("dist/{n}{}", "a".repeat(6000))).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    let roomy = Home::with(Limits { project_bytes: 1 << 20, ..SMALL });
    assert_refused(roomy.import(&zip(&files)), Code::LimitExceeded, "project.files");

    let mut tar = tar::Builder::new(Vec::new());
    for name in &names {
        tar.append_data(&mut header(b"", EntryType::Regular, 0), name, io::empty()).unwrap();
    }
    assert_refused(home.import(&tar.into_inner().unwrap()), Code::LimitExceeded, "project.files");
}

#[test]
fn a_broken_upload_is_not_blamed_on_the_archive() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }
    let home = Home::new();
    let text: String = noise(1, 2000).iter().map(|byte| format!("{byte:x}")).collect();
    for archive in every_format(&[("a", &text)]) {
        let outcome =
            home.workspaces.import(&ProjectId::random(), archive.as_slice().chain(Broken));
        assert_refused(outcome, Code::Cancelled, "the upload broke off");
    }
    home.assert_empty();
}
