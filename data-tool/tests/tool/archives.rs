//! Exports, and what an import makes of whole, damaged and foreign files.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tar::EntryType;

use crate::rig::{Rig, assert_fails};

fn furnished() -> Rig {
    let rig = Rig::new();
    rig.put(".kept/uploads/a\\b\n.png", [0, 1, 2]);
    rig.put(OsStr::from_bytes(b"caf\xe9"), "");
    rig.put("long".repeat(40), "x".repeat(700));
    rig.put("run.sh", "#!/bin/sh");
    fs::create_dir(rig.data.join("empty")).unwrap();
    symlink("../run.sh", rig.data.join(".kept/run")).unwrap();
    for (path, mode) in [("run.sh", 0o750), ("empty", 0o700)] {
        fs::set_permissions(rig.data.join(path), Permissions::from_mode(mode)).unwrap();
    }
    rig
}

/// Each path, with its mode and content.
fn tree(folder: &Path) -> Vec<String> {
    let mut all = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, mode) = (entry.path(), entry.metadata().unwrap().permissions().mode());
        let content = fs::read(&path).map_err(|_| tree(&path));
        all.push(format!("{:?} {mode:o} {content:?}", entry.file_name()));
    }
    all.sort();
    all
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

/// A tar whose names no library has checked.
fn tar_of(name: &str, kind: EntryType, content: &[u8]) -> Vec<u8> {
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_link_name("../outside").unwrap();
    header.set_mode(0o644);
    header.set_size(content.len() as u64);
    header.set_cksum();
    tar.append(&header, content).unwrap();
    tar.into_inner().unwrap()
}

#[test]
fn an_export_comes_back_whole_also_gzipped_or_packed_again() {
    let mut rig = furnished();
    let expected = tree(&rig.data);
    symlink("/etc/passwd", rig.data.join("link")).unwrap();
    let (export, summary) = rig.export();
    assert!(summary.files == 4 && summary.notices[0].contains("\"link\""), "{summary:?}");

    fs::write(rig.root.path().join("export.tar"), &export).unwrap();
    let script = "mkdir x && cd x && tar xpf ../export.tar && sha256sum --check --quiet --strict \
        SHA256SUMS && tar cf ../dot.tar . && cd .. && tar czf folder.tgz --format=pax x";
    assert!(
        Command::new("sh").args(["-c", script]).current_dir(&rig.root).status().unwrap().success()
    );
    let [dot, folder] =
        ["dot.tar", "folder.tgz"].map(|name| fs::read(rig.root.path().join(name)).unwrap());
    for file in [gzip(&export), export, dot, folder] {
        let mut empty = Rig::new();
        assert_eq!(empty.import(&file).unwrap().files, 4);
        assert_eq!(tree(&empty.data), expected);
    }
}

#[test]
fn holes_and_links_into_the_folder_survive_and_a_huge_sparse_file_is_named() {
    let (mut rig, mut empty) = (Rig::new(), Rig::new());
    (rig.request.max_bytes, empty.request.max_bytes) = (1 << 20, 1 << 20);
    for (name, length) in [("a/map", 4 << 20), ("huge", 1 << 30)] {
        rig.put(name, "start");
        fs::File::options().write(true).open(rig.data.join(name)).unwrap().set_len(length).unwrap();
    }
    symlink(rig.data.canonicalize().unwrap().join("a/map"), rig.data.join("a/latest")).unwrap();
    let (export, summary) = rig.export();
    assert!(summary.notices[0].ends_with("[\"huge\"]"), "{summary:?}");
    empty.import(&export).unwrap();
    let expected = fs::read(rig.data.join("a/map")).unwrap();
    drop(rig);
    assert!(fs::read(empty.data.join("a/latest")).unwrap() == expected);
}

#[test]
fn hard_links_cannot_swell_an_export_without_bound() {
    let mut rig = Rig::new();
    rig.request.max_bytes = 1 << 20;
    rig.put("0", vec![1; 512 << 10]);
    for name in 1..80 {
        fs::hard_link(rig.data.join("0"), rig.data.join(name.to_string())).unwrap();
    }
    rig.put("ordinary", "last");
    let (_, summary) = rig.export();
    assert!(summary.files == 15 && summary.notices[0].contains("Left out (66)"), "{summary:?}");
}

#[test]
fn an_import_refuses_what_escapes_links_overflows_or_is_something_else() {
    let bomb = gzip(&tar_of("files/zeros", EntryType::Regular, &vec![0; 9 << 20]));
    let large = tar_of("files/ones", EntryType::Regular, &vec![1; 2 << 20]);
    for (content, code, words) in [
        (tar_of("files/../../escaped", EntryType::Regular, b""), "INVALID_ARCHIVE", "leads out"),
        (tar_of("/escaped", EntryType::Regular, b""), "INVALID_ARCHIVE", "leads out"),
        (tar_of("files/l", EntryType::Symlink, b""), "INVALID_ARCHIVE", "a link"),
        (tar_of("files/l", EntryType::Link, b""), "INVALID_ARCHIVE", "a link"),
        (tar_of("files/p", EntryType::Fifo, b""), "INVALID_ARCHIVE", "special file"),
        (tar_of("package.json", EntryType::Regular, b""), "INVALID_ARCHIVE", "has no place"),
        (tar_of("files/a", EntryType::Regular, b""), "INVALID_ARCHIVE", "no SHA256SUMS"),
        (
            tar_of("redstone-data.json", EntryType::Regular, b"{\"format\": 2}"),
            "NEWER_FORMAT",
            "upgrade",
        ),
        (large, "LIMIT_EXCEEDED", "data.size_mb"),
        (bomb, "LIMIT_EXCEEDED", "data.size_mb"),
        (b"PK\x03\x04".into(), "INVALID_ARCHIVE", "zip"),
        (b"\xff\xfe-\0-\0".into(), "INVALID_ARCHIVE", "UTF-16"),
        (b"id,name\n1,ada\n".into(), "INVALID_ARCHIVE", "is not an export"),
        (Vec::new(), "INVALID_ARCHIVE", "is not an export"),
    ] {
        let mut rig = Rig::new();
        rig.request.max_bytes = 1 << 20;
        assert_fails(rig.import(&content), code, words);
        assert!(!rig.root.path().join("escaped").exists());
    }
}

#[test]
fn a_sqlite_file_is_imported_only_if_it_is_sound() {
    let source = Rig::with_sqlite("CREATE TABLE t AS SELECT 7 AS a, zeroblob(20000)");
    let file = fs::read(source.data.join("app.db")).unwrap();
    assert_fails(Rig::new().import(&file[..file.len() - 4096]), "INVALID_ARCHIVE", "damaged");
    let mut rig = Rig::new();
    assert!(rig.import(&file).unwrap().notices[0].contains("app.sqlite"));
    assert_eq!(rig.read("SELECT a FROM t"), Ok(json!([[7]])));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..Default::default() })]

    #[test]
    fn damage_is_refused_or_makes_no_difference(
        place: prop::sample::Index,
        flip in prop::option::of(1..=255u8),
        is_gzipped: bool,
    ) {
        let (mut source, mut empty) = (furnished(), Rig::new());
        let (export, _) = source.export();
        let mut file = if is_gzipped { gzip(&export) } else { export };
        let place = place.index(file.len());
        match flip {
            Some(bits) => file[place] ^= bits,
            None => file.truncate(place),
        }
        match empty.import(&file) {
            Ok(_) => prop_assert_eq!(tree(&empty.data), tree(&source.data)),
            // The format's number is read before the checksums, which a later format may change.
            Err(failure) if failure.code == "NEWER_FORMAT" => prop_assert!(tree(&empty.data).is_empty()),
            Err(failure) => prop_assert_eq!(&*failure.code, "INVALID_ARCHIVE", "{}", failure.message),
        }
    }
}
