//! Keeps the files of a deleted project for the backups that have yet to copy it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};

use redstone_common::ids::ProjectId;
use redstone_common::lock;

use crate::Project;
use crate::staging::Temporary;

/// A deleted project, whose files go when the last of its holders lets go.
pub(crate) struct Deleted {
    /// `None` if its files could not be kept.
    pub project: Option<Project>,
    pub folder: Temporary,
}

/// What one backup needs.
#[derive(Default)]
pub(crate) struct Hold {
    /// `None` stands for every project.
    pub wanted: Option<HashSet<ProjectId>>,
    pub deleted: HashMap<ProjectId, Arc<Deleted>>,
}

impl Hold {
    /// Dropping the result may remove a whole project, so unlock the hold first.
    pub fn release(&mut self, id: &ProjectId) -> Option<Arc<Deleted>> {
        if let Some(wanted) = &mut self.wanted {
            wanted.remove(id);
        }
        self.deleted.remove(id)
    }
}

#[derive(Default)]
pub(crate) struct Holds(Mutex<Vec<Weak<Mutex<Hold>>>>);

impl Holds {
    pub fn begin(&self) -> Arc<Mutex<Hold>> {
        let (hold, mut all) = (Arc::default(), lock(&self.0));
        all.retain(|hold| hold.strong_count() > 0);
        all.push(Arc::downgrade(&hold));
        hold
    }

    pub fn offer(&self, id: &ProjectId, deleted: &Arc<Deleted>) {
        for hold in lock(&self.0).iter().filter_map(Weak::upgrade) {
            let mut hold = lock(&hold);
            if hold.wanted.as_ref().is_none_or(|wanted| wanted.contains(id)) {
                hold.deleted.insert(id.clone(), Arc::clone(deleted));
            }
        }
    }
}
