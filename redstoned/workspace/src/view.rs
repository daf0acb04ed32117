//! A project as it was at one moment, for a slow reader that must not hold up edits.
//!
//! While a view lives, a change first sets aside each file that the view may still read.

use std::fs::File;
use std::io;
use std::sync::{Arc, Weak};

use redstone_common::Result;

use crate::edit::Steps;
use crate::project::Locked;
use crate::source::{self, failed};
use crate::{Entry, Project, ProjectPath, Tree};

const ASIDE: &str = "aside";

/// Owned by one view alone, unlike the tree in it.
pub(crate) struct Moment(Arc<Tree>);

pub(crate) struct View<'a> {
    project: &'a Project,
    moment: Arc<Moment>,
}

impl<'a> View<'a> {
    pub fn new(project: &'a Project) -> Result<Self> {
        let mut locked = project.lock_fresh()?;
        let moment = Arc::new(Moment(Arc::clone(&locked.state.contents.tree)));
        locked.state.views.push(Arc::downgrade(&moment));
        Ok(Self { project, moment })
    }

    pub fn tree(&self) -> &Tree {
        &self.moment.0
    }

    /// The handle stays good without the lock, since no file is written in place.
    pub fn open(&self, path: &ProjectPath, entry: &Entry) -> Result<File> {
        let project = self.project.lock()?;
        let opened =
            if project.state.contents.tree.get(path).is_some_and(|now| now.hash == entry.hash) {
                source::open(project.root, path)
            } else {
                project
                    .private
                    .open(ASIDE)
                    .and_then(|aside| aside.open_file(&entry.hash.to_string()))
            };
        Ok(opened.map_err(failed("export", path))?.0)
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        if let Ok(mut project) = self.project.lock() {
            project.state.views.retain(|view| view.as_ptr() != Arc::as_ptr(&self.moment));
            project.clear_aside();
        }
    }
}

impl Locked<'_> {
    pub fn set_aside(&self, steps: &Steps) {
        for moment in self.state.views.iter().filter_map(Weak::upgrade) {
            for path in steps.keys() {
                let now = self.state.contents.tree.get(path);
                if let Some(entry) =
                    moment.0.get(path).filter(|then| now.is_some_and(|now| now.hash == then.hash))
                {
                    // If this fails, so does the view's reader. The edit goes ahead.
                    self.copy_aside(path, entry).ok();
                }
            }
        }
    }

    fn copy_aside(&self, path: &ProjectPath, entry: &Entry) -> io::Result<u64> {
        let mut copy = self.private.ensure(ASIDE)?.create(&entry.hash.to_string(), false)?;
        io::copy(&mut source::open(self.root, path)?.0, &mut copy)
    }

    pub fn clear_aside(&self) {
        if self.state.views.is_empty() {
            self.private.remove_all(ASIDE).ok();
        }
    }
}
