//! Keeps what slow readers of a project have yet to read, so that no change waits for them.
//!
//! A change first sets aside each source file that a reader needs, and no sweep removes a stored
//! file that one needs.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::sync::Arc;

use crate::folder::Folder;
use crate::{Entry, Hash, ProjectPath, Tree, source};

const ASIDE: &str = "aside";

/// What one reader needs.
pub(crate) struct Pinned {
    pub tree: Arc<Tree>,
    /// Files that lie beside the tree, each by its folder and its name.
    pub stored: HashSet<(&'static str, String)>,
}

#[derive(Default)]
pub(crate) struct Readers(Vec<Arc<Pinned>>);

impl Readers {
    pub fn add(&mut self, pinned: &Arc<Pinned>) {
        self.0.push(Arc::clone(pinned));
    }

    pub fn remove(&mut self, pinned: &Arc<Pinned>) {
        self.0.retain(|other| !Arc::ptr_eq(other, pinned));
    }

    pub fn need(&self, folder: &'static str, name: &str) -> bool {
        self.0.iter().any(|pinned| pinned.stored.contains(&(folder, name.to_owned())))
    }

    /// Call before the file at `path`, which is `entry`, changes or goes. If this fails, so does
    /// the reader, and the change goes ahead.
    pub fn set_aside(&self, root: &Folder, private: &Folder, path: &ProjectPath, entry: &Entry) {
        let copy = || {
            let mut copy = private.ensure(ASIDE)?.create(&entry.hash.to_string(), false)?;
            io::copy(&mut source::open(root, path)?.0, &mut copy)
        };
        let mut needed = self.0.iter().filter_map(|pinned| pinned.tree.get(path));
        if needed.any(|needed| needed.hash == entry.hash) {
            copy().ok();
        }
    }

    /// Removes the copies that no reader needs, so that readers who overlap cannot pile them up.
    pub fn sweep_aside(&self, private: &Folder) -> io::Result<()> {
        if self.0.is_empty() || private.stat(ASIDE)?.is_none() {
            return private.remove_all(ASIDE);
        }
        let files = self.0.iter().flat_map(|pinned| pinned.tree.values());
        let needed: HashSet<Hash> = files.map(|entry| entry.hash).collect();
        private.sweep(ASIDE, |name| name.parse::<Hash>().is_ok_and(|hash| needed.contains(&hash)))
    }
}

pub(crate) fn open_aside(private: &Folder, entry: &Entry) -> io::Result<File> {
    Ok(private.open(ASIDE)?.open_file(&entry.hash.to_string())?.0)
}
