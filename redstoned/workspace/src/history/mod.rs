//! Snapshots as they are stored (W12).

pub(crate) mod listing;
pub(crate) mod retention;
mod snapshot;
pub(crate) mod store;

pub use self::snapshot::{Reason, Snapshot};
