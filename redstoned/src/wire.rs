//! Small values as the public API writes them.

use redstone_proto::v1;
use redstone_workspace::Change;

/// Milliseconds since 1970 as RFC 3339, always of one length so that it sorts as text.
pub fn time(milliseconds: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

pub fn changes(changes: &[Change]) -> Vec<v1::Change> {
    let change =
        |one: &Change| v1::Change { path: one.path.to_string(), kind: one.kind.as_str().into() };
    changes.iter().map(change).collect()
}
