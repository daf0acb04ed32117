//! Writes a backup: a copy of the database, and each project that the copy lists.

use std::fs::File;
use std::io::Write;

use redstone_common::{Error, Result, home};
use redstone_store::Db;
use redstone_workspace::Workspaces;
use redstone_workspace::backup::{Projects, Writer};

use crate::catalog;

/// Blocks for as long as `sink` does, and holds up nothing else meanwhile.
pub fn write(db: &Db, workspaces: &Workspaces, sink: &mut dyn Write) -> Result<()> {
    let failed = |cause| Error::io("write the backup", cause);
    let scratch = tempfile::tempdir().map_err(failed)?;
    let copy = scratch.path().join("database");
    // The copy says which projects belong: one made after it is left out, and one deleted after it
    // is kept.
    let projects = Projects::hold(workspaces, || {
        db.copy_to(&copy)?;
        Db::open(&copy)?.call_blocking(|db| catalog::ready_ids(db))
    })?;
    let mut backup = Writer::new(sink)?;
    backup.file(in_data(home::DATABASE), File::open(&copy).map_err(failed)?)?;
    drop(scratch);
    projects.write(&mut backup, in_data(home::WORKSPACES))?;
    backup.finish().map(drop)
}

fn in_data(path: &str) -> &str {
    &path[home::DATA.len() + 1..]
}
