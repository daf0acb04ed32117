//! Where the fixtures of each release are kept.

use std::fs;
use std::path::PathBuf;

use redstone_tests::host;

/// `kind` is `released` or `stored`.
pub fn folder(kind: &str) -> PathBuf {
    host::repository().join("tests/fixtures").join(kind)
}

pub fn recorded(kind: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder(kind)).unwrap().map(|entry| entry.unwrap().path())
}

/// Where to keep what this run records, if `RECORD_RELEASE` names a release.
pub fn being_recorded(kind: &str, extension: &str) -> Option<PathBuf> {
    let path = folder(kind).join(std::env::var("RECORD_RELEASE").ok()? + extension);
    assert!(!path.exists(), "{} is there already, and is never made again", path.display());
    Some(path)
}
