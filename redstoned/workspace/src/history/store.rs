//! History on disk: immutable objects named by their hashes, and the log of snapshots.
//!
//! An object gets its name only once it is durable, and the log names a snapshot only after that.
//! So a crash leaves at worst objects that nothing uses, which the next snapshot sweeps away.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};

use redstone_common::{Error, Result};
use serde::{Deserialize, Serialize};

use super::listing;
use super::snapshot::Snapshot;
use crate::folder::{Flush, Folder, optional};
use crate::scan::Stamp;
use crate::source::cannot;
use crate::{Hash, Tree};

pub(crate) const LOG: &str = "snapshots.json";
pub(crate) const OBJECTS: &str = "objects";
const INCOMING: &str = "incoming";

/// The two kinds are named apart, so that no file's content can pass for a listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    File(Hash),
    Listing(Hash),
}

impl Object {
    pub fn name(self) -> String {
        match self {
            Self::File(hash) => hash.to_string(),
            Self::Listing(hash) => format!("{hash}.list"),
        }
    }

    fn from_name(name: &str) -> Option<Self> {
        match name.strip_suffix(".list") {
            Some(hash) => hash.parse().ok().map(Self::Listing),
            None => name.parse().ok().map(Self::File),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Log {
    /// The size of all objects that the snapshots use.
    pub bytes: u64,
    /// Newest first.
    pub snapshots: Vec<Snapshot>,
}

impl Log {
    pub fn read(private: &Folder) -> Result<Self> {
        let stored = optional(private.read(LOG)).map_err(cannot("read the history"))?;
        let log = stored.map_or_else(|| Ok(Self::default()), |json| serde_json::from_slice(&json));
        log.map_err(|error| Error::internal("read the history, which is damaged", error))
    }

    pub fn write(&self, private: &Folder) -> io::Result<()> {
        private.replace(LOG, &serde_json::to_vec(self)?)
    }
}

pub(crate) fn open_file(private: &Folder, hash: Hash) -> io::Result<File> {
    Ok(private.open(OBJECTS)?.open_file(&Object::File(hash).name())?.0)
}

/// What the store held after the last snapshot.
pub(crate) struct Inventory {
    objects: HashSet<Object>,
    stamp: Option<Stamp>,
}

pub(crate) struct Store<'a> {
    private: &'a Folder,
    objects: Folder,
}

impl<'a> Store<'a> {
    pub fn open(private: &'a Folder) -> io::Result<Self> {
        Ok(Self { private, objects: private.ensure(OBJECTS)? })
    }

    /// The objects on disk. They are listed anew only if the folder changed since `earlier`.
    pub fn list(&self, earlier: Option<Inventory>) -> io::Result<HashSet<Object>> {
        let stamp = self.stamp()?;
        if let Some(earlier) = earlier.filter(|earlier| earlier.stamp == stamp) {
            return Ok(earlier.objects);
        }
        let names = self.objects.names()?;
        Ok(names.iter().filter_map(|name| Object::from_name(name.to_str()?)).collect())
    }

    /// Removes those of the stored `objects` that are not live. What fails waits for the next time.
    pub fn sweep(
        &self,
        mut objects: HashSet<Object>,
        is_live: impl Fn(&Object) -> bool,
    ) -> Option<Inventory> {
        let mut dead = objects.extract_if(|object| !is_live(object));
        let swept = dead.try_for_each(|object| self.objects.remove_all(object.name()));
        let stamp = swept.and_then(|()| self.stamp());
        let stamp =
            stamp.inspect_err(|error| tracing::warn!(%error, "cannot remove unused history"));
        Some(Inventory { objects, stamp: stamp.ok()? })
    }

    fn stamp(&self) -> io::Result<Option<Stamp>> {
        Ok(self.private.stat(OBJECTS)?.as_ref().map(Stamp::of))
    }

    /// A root or a page, unless it is missing or damaged.
    pub fn listing(&self, hash: Hash) -> io::Result<Option<Vec<u8>>> {
        let content = optional(self.objects.read(&Object::Listing(hash).name()))?;
        Ok(content.filter(|content| Hash::of(content) == hash))
    }

    pub fn tree(&self, root: Hash) -> io::Result<Tree> {
        let damaged = || io::Error::other("it is damaged; choose another snapshot");
        let mut files = Vec::new();
        for page in listing::pages(&self.listing(root)?.ok_or_else(damaged)?) {
            for (path, entry) in listing::entries(&self.listing(page)?.ok_or_else(damaged)?) {
                let path = str::from_utf8(path).ok().and_then(|path| path.parse().ok());
                files.push((path.ok_or_else(damaged)?, entry));
            }
        }
        Ok(Tree::from_iter(files))
    }

    pub fn batch(&self) -> io::Result<Batch<'_>> {
        self.private.remove_all(INCOMING)?;
        let incoming = self.private.ensure(INCOMING)?;
        Ok(Batch { store: self, incoming, added: Vec::new(), flush: Flush::default() })
    }
}

/// New objects, which are discarded unless the batch is finished.
pub(crate) struct Batch<'a> {
    store: &'a Store<'a>,
    incoming: Folder,
    added: Vec<Object>,
    flush: Flush,
}

impl Batch<'_> {
    pub fn add(&mut self, object: Object, content: impl Read) -> io::Result<()> {
        let (Object::File(expected) | Object::Listing(expected)) = object;
        let file = self.incoming.create(&object.name(), false)?;
        expected.copy_checked(content, &file)?;
        self.flush.file(file);
        self.added.push(object);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        std::mem::take(&mut self.flush).finish(&self.incoming)?;
        for name in self.added.iter().map(|object| object.name()) {
            self.incoming.rename(&name, &self.store.objects, &name)?;
        }
        self.store.objects.sync()
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        // The next batch removes whatever this cannot.
        self.store.private.remove_all(INCOMING).ok();
    }
}
