//! Files and folders that belong to no project yet, or to none any more. A start clears them away.

use std::ffi::OsStr;
use std::io;
use std::sync::Arc;

use redstone_common::ids::random_hex;

use crate::folder::Folder;

const STAGING: &str = ".staging";

#[derive(Clone)]
pub(crate) struct Staging(Arc<Folder>);

impl Staging {
    pub fn open(root: &Folder) -> io::Result<Self> {
        let folder = root.ensure(STAGING)?;
        folder.names()?.iter().for_each(|name| discard(&folder, name));
        Ok(Self(Arc::new(folder)))
    }

    pub fn temporary(&self) -> Temporary {
        Temporary { folder: Arc::clone(&self.0), name: random_hex(8) }
    }
}

/// A free name. Whatever has it when this is dropped is removed.
pub(crate) struct Temporary {
    pub folder: Arc<Folder>,
    pub name: String,
}

impl Drop for Temporary {
    fn drop(&mut self) {
        discard(&self.folder, self.name.as_ref());
    }
}

fn discard(staging: &Folder, name: &OsStr) {
    if let Err(error) = staging.remove_all(name) {
        tracing::warn!(%error, "cannot remove discarded files; the next start tries again");
    }
}
