//! What a server or a migration gets of its app's data, and what the shim reports of its use.

use std::io;

use nix::sys::statvfs::statvfs;
use redstone_frameworks::Places;
use redstone_proto::door::{Commit, Observation};

use crate::database;
use crate::kept::Kept;
use crate::plan::Plan;

pub const FULL: &str = "redstone: the app's data has reached its limit (data.size_mb), so its writes \
    fail; delete some of it, or raise the limit";
/// A filesystem refuses writes a little before its last block is taken.
const MARGIN_BYTES: u64 = 256 * 1024;

/// Call this once, before the first command.
pub async fn prepare(plan: &Plan, commit: &Commit) -> io::Result<Kept> {
    let places = &plan.launch.places;
    let mut kept = Kept::new(&places.project, places.data.as_deref());
    let due = kept.due(&commit.kept);
    kept.link(due, false);
    if commit.postgres {
        plan.database_variables.replace(database::client::open(places).await?);
    }
    Ok(kept)
}

pub fn is_full(places: &Places) -> bool {
    places.data.as_ref().and_then(|data| statvfs(data).ok()).is_some_and(|fs| {
        fs.blocks_available() * fs.fragment_size() < MARGIN_BYTES
            || (fs.files() > 0 && fs.files_free() == 0)
    })
}

pub fn observation(places: &Places, kept: &Kept, unkept: Vec<String>) -> Observation {
    Observation { unkept, unmoved: kept.unmoved.clone(), data_is_full: is_full(places) }
}
