//! Makes and removes the folders in which other daemons bind a sandbox's doors.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use redstone_common::doors::Door;
use redstone_common::ids::SandboxId;
use redstone_common::{Code, Error, Result};

/// The door's daemon may bind, as the group that the folder inherits, and the sandbox may pass.
/// Sticky, so that the daemon cannot put a link in place of a file that the engine will mount.
const MODE: u32 = 0o1771;

pub fn make(id: &SandboxId, doors: &[Door]) -> Result<()> {
    for door in doors {
        DirBuilder::new().mode(MODE).create(door.folder(id)).map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::AlreadyExists => {
                    Error::new(Code::AlreadyExists, format!("sandbox {id} exists"))
                }
                _ => Error::io("make a door folder", cause),
            }
        })?;
    }
    Ok(())
}

pub fn remove(id: &SandboxId) -> Result<()> {
    Door::ALL.iter().try_for_each(|door| remove_entry(&door.folder(id)))
}

/// How many sandboxes there are, since each has a files door.
pub fn count() -> Result<usize> {
    Ok(fs::read_dir(Door::Files.root()).map_err(listing)?.count())
}

/// The sandboxes that have a door folder, after removing every entry that is not named for one.
pub fn take_inventory() -> Result<Vec<SandboxId>> {
    let mut ids = Vec::new();
    for door in Door::ALL {
        for entry in fs::read_dir(door.root()).map_err(listing)? {
            let entry = entry.map_err(listing)?;
            match entry.file_name().to_str().and_then(|name| name.parse().ok()) {
                Some(id) => ids.push(id),
                // One that cannot be removed must not keep every real orphan from being found.
                None => remove_entry(&entry.path())
                    .unwrap_or_else(|error| tracing::warn!(%error, "a stray door stays")),
            }
        }
    }
    Ok(ids)
}

fn listing(cause: io::Error) -> Error {
    Error::io("list the door folders", cause)
}

/// Follows no link.
fn remove_entry(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    };
    match removed {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove a door folder", cause))
        }
        _ => Ok(()),
    }
}
