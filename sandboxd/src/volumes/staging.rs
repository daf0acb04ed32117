//! The folder in which content is made before it takes its place, and waits to be erased after.
//!
//! Whatever is there and is not held is rubbish, so a crash at any point leaves only work for a sweep.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use redstone_common::home::VOLUMES;
use redstone_common::ids::{DataSnapshotId, VolumeId};
use redstone_common::lock;
use tokio::sync::Notify;

use super::content::{Content, ids_in, if_present};

#[derive(Clone, Default)]
pub struct Staging {
    held: Arc<Mutex<HashSet<String>>>,
    /// Rung when there may be rubbish.
    pub littered: Arc<Notify>,
}

/// A name in the staging folder, which no sweep touches while this lives.
pub struct Staged {
    pub content: Content,
    name: String,
    staging: Staging,
}

pub fn folder() -> PathBuf {
    Path::new(VOLUMES).join("staging")
}

impl Staging {
    fn hold(&self, name: String) -> io::Result<Staged> {
        fs::create_dir_all(folder())?;
        lock(&self.held).insert(name.clone());
        Ok(Staged { content: Content(folder().join(&name)), name, staging: self.clone() })
    }

    pub fn empty(&self) -> io::Result<Staged> {
        let staged = self.hold(DataSnapshotId::random().to_string())?;
        fs::create_dir(&staged.content.0).map(|()| staged)
    }

    /// Takes content out of its place, if it is there.
    pub fn take(&self, content: &Content) -> io::Result<Staged> {
        let staged = self.hold(DataSnapshotId::random().to_string())?;
        if_present(fs::rename(&content.0, &staged.content.0)).map(|_| staged)
    }

    /// The id for a volume that is rubbish too, once this is dropped.
    pub fn scratch_volume(&self) -> io::Result<(VolumeId, Staged)> {
        let volume = VolumeId::random();
        let mark = self.hold(volume.to_string())?;
        fs::create_dir(&mark.content.0).map(|()| (volume, mark))
    }

    /// What nothing holds: content under a `DataSnapshotId`, and marks under a `VolumeId`.
    pub fn rubbish<Id: std::str::FromStr + ToString>(&self) -> io::Result<Vec<(Id, Content)>> {
        let (ids, held) = (ids_in::<Id>(folder())?, lock(&self.held));
        let loose = ids.into_iter().map(|id| (id.to_string(), id));
        let loose = loose.filter(|(name, _)| !held.contains(name));
        Ok(loose.map(|(name, id)| (id, Content(folder().join(name)))).collect())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        lock(&self.staging.held).remove(&self.name);
        self.staging.littered.notify_one();
    }
}
