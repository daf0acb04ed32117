//! Decides which snapshots stay within the bounds of a history (W12), and which objects they need.

use std::collections::HashSet;
use std::io;

use redstone_common::Result;
use redstone_common::ids::SnapshotId;

use super::listing;
use super::snapshot::{Reason, Snapshot};
use super::store::{Log, Object};
use crate::limits::{exceeded, show_size};
use crate::source::cannot;
use crate::{Hash, Limits};

/// The objects that some snapshots use, each counted once.
pub(crate) struct Live<F> {
    read_listing: F,
    objects: HashSet<Object>,
    bytes: u64,
}

impl<F: Fn(Hash) -> io::Result<Option<Vec<u8>>>> Live<F> {
    pub fn new(read_listing: F) -> Self {
        Self { read_listing, objects: HashSet::new(), bytes: 0 }
    }

    pub fn contains(&self, object: &Object) -> bool {
        self.objects.contains(object)
    }

    pub fn log(&self, snapshots: Vec<Snapshot>) -> Log {
        Log { bytes: self.bytes, snapshots }
    }

    /// Adds a snapshot's objects, unless that would take the total past `bound`.
    pub fn add(&mut self, snapshot: &Snapshot, bound: u64) -> Result<bool> {
        let mut new = Vec::new();
        self.mark(snapshot.state, &mut new).map_err(cannot("read the history"))?;
        let bytes = self.bytes + new.iter().map(|(_, size)| size).sum::<u64>();
        if bytes > bound {
            for (object, _) in &new {
                self.objects.remove(object);
            }
            return Ok(false);
        }
        self.bytes = bytes;
        Ok(true)
    }

    fn mark(&mut self, root: Hash, new: &mut Vec<(Object, u64)>) -> io::Result<()> {
        for page in listing::pages(&self.visit(root, new)?) {
            for (_, entry) in listing::entries(&self.visit(page, new)?) {
                if self.objects.insert(Object::File(entry.hash)) {
                    new.push((Object::File(entry.hash), entry.size));
                }
            }
        }
        Ok(())
    }

    /// A listing's content the first time, and nothing after that. A damaged one counts as empty,
    /// so that it never stops new snapshots.
    fn visit(&mut self, hash: Hash, new: &mut Vec<(Object, u64)>) -> io::Result<Vec<u8>> {
        if !self.objects.insert(Object::Listing(hash)) {
            return Ok(Vec::new());
        }
        let content = (self.read_listing)(hash)?.unwrap_or_default();
        new.push((Object::Listing(hash), content.len() as u64));
        Ok(content)
    }

    /// The log that results from adding `new` to `older` (newest first). The snapshot `spare`,
    /// which a restore is about to read, stays as well.
    pub fn retain(
        &mut self,
        new: &Snapshot,
        older: Vec<Snapshot>,
        spare: Option<&SnapshotId>,
        limits: &Limits,
    ) -> Result<Log> {
        let mut all: Vec<_> = std::iter::once(new.clone()).chain(older).collect();
        let is_named = |snapshot: &Snapshot| matches!(snapshot.reason, Reason::Named(_));
        let stays = |snapshot: &Snapshot| {
            is_named(snapshot) || snapshot.id == new.id || Some(&snapshot.id) == spare
        };
        let mut kept = HashSet::new();
        for snapshot in all.iter().filter(|snapshot| stays(snapshot)) {
            self.add(snapshot, u64::MAX)?;
            kept.insert(snapshot.id.clone());
        }
        if is_named(new) {
            check_named(kept.len(), self.bytes, limits)?;
        }
        for snapshot in all.iter().filter(|snapshot| !stays(snapshot)) {
            if kept.len() >= limits.snapshots || !self.add(snapshot, limits.history_bytes)? {
                break;
            }
            kept.insert(snapshot.id.clone());
        }
        all.retain(|snapshot| kept.contains(&snapshot.id));
        Ok(self.log(all))
    }
}

/// Named snapshots leave one place free, so that there is always room for an automatic one.
fn check_named(count: usize, bytes: u64, limits: &Limits) -> Result<()> {
    let (full, setting) = if count >= limits.snapshots {
        (format!("fill all {} places", limits.snapshots), "history.snapshots")
    } else if bytes > limits.history_bytes {
        (format!("take more than {}", show_size(limits.history_bytes)), "history.size_mb")
    } else {
        return Ok(());
    };
    Err(exceeded(format!("named snapshots would {full}, so delete one first"), setting))
}
