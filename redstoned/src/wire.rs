//! Small values as the public API writes them.

use redstone_proto::v1;
use redstone_workspace::{Change, Entry, ProjectPath};

/// Milliseconds since 1970 as RFC 3339, always of one length so that it sorts as text.
pub fn time(milliseconds: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

pub fn changes(changes: &[Change]) -> Vec<v1::Change> {
    let change =
        |one: &Change| v1::Change { path: one.path.to_string(), kind: one.kind.as_str().into() };
    changes.iter().map(change).collect()
}

pub fn source_file(path: &ProjectPath, entry: &Entry) -> v1::File {
    let (path, hash) = (path.to_string(), entry.hash.to_string());
    v1::File { path, size: entry.size, hash, executable: entry.executable, secret: false }
}

/// Only its path is told.
pub fn secret_file(path: &ProjectPath) -> v1::File {
    v1::File { path: path.to_string(), secret: true, ..Default::default() }
}
