//! Reading and editing a project's source files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use redstone_common::{Code, Error, Result};

use super::{Locked, Project};
use crate::edit::{Plan, Steps};
use crate::folder::is_executable;
use crate::source::{self, failed};
use crate::{Edit, Entry, Hash, ProjectPath, Tree};

pub struct Listed {
    pub tree: Arc<Tree>,
    pub revision: String,
    /// The paths written or removed after the revision that was asked about, if they are known.
    pub changed: Option<BTreeSet<ProjectPath>>,
}

impl Project {
    /// The project's files, without secret files and generated trees. Free when nothing changed.
    pub fn tree(&self) -> Result<Arc<Tree>> {
        Ok(Arc::clone(&self.lock()?.state.contents.tree))
    }

    /// Like [`Self::tree`], but also notices what was changed on disk by hand.
    pub fn refresh(&self) -> Result<Arc<Tree>> {
        Ok(Arc::clone(&self.lock_fresh()?.state.contents.tree))
    }

    /// Like [`Self::refresh`], for a caller that has the files as of the revision `since`.
    pub fn list(&self, since: &str) -> Result<Listed> {
        let project = self.lock_fresh()?;
        let contents = &project.state.contents;
        Ok(Listed {
            tree: Arc::clone(&contents.tree),
            revision: contents.revisions.present(),
            changed: contents.revisions.changed_since(since),
        })
    }

    pub fn read(&self, path: &ProjectPath) -> Result<Vec<u8>> {
        let read = self.read_with(path, |file, size| {
            let mut content = Vec::with_capacity(size as usize);
            file.take(size).read_to_end(&mut content)?;
            Ok((Hash::of(&content), content))
        });
        read.map(|(content, _)| content)
    }

    /// A file to read at leisure. It stays as the entry says, since no file is written in place.
    pub fn open(&self, path: &ProjectPath) -> Result<(File, Entry)> {
        self.read_with(path, |mut file, size| {
            let (hash, _) = Hash::copy((&file).take(size), io::sink())?;
            file.rewind().map(|()| (hash, file))
        })
    }

    /// Makes all of the edits or none. When it returns, they are durable.
    pub fn apply(&self, edits: Vec<Edit>) -> Result<()> {
        let mut project = self.lock()?;
        let steps = project.plan(edits)?;
        project.commit(steps)
    }

    /// Opens the file under the lock, and lets `read`, which is told its size, run without it.
    fn read_with<T>(
        &self,
        path: &ProjectPath,
        read: impl FnOnce(File, u64) -> io::Result<(Hash, T)>,
    ) -> Result<(T, Entry)> {
        let project = self.lock()?;
        project.refuse_secret(path)?;
        let known = project.state.contents.tree.get(path).map(|entry| entry.hash);
        let opened = source::open(project.root, path).map_err(failed("read", path));
        drop(project);

        let outcome = opened.and_then(|(file, stat)| {
            let size = stat.st_size.unsigned_abs();
            self.0.limits.check_size(path, size)?;
            let (hash, result) = read(file, size).map_err(failed("read", path))?;
            Ok((result, Entry { hash, size, executable: is_executable(&stat) }))
        });
        let is_as_known = outcome.as_ref().ok().map(|(_, entry)| entry.hash) == known;
        let is_source = is_as_known || self.refresh()?.contains_key(path);
        outcome.and_then(|read| is_source.then_some(read).ok_or_else(|| source::not_found(path)))
    }
}

impl Locked<'_> {
    pub(super) fn refuse_secret(&self, path: &ProjectPath) -> Result<()> {
        if self.state.contents.secrets.is_secret(path) {
            let advice = "only the project's owner can set it, and nobody can read it back";
            let message = format!("{path} is a secret file: {advice}");
            return Err(Error::new(Code::SecretFile, message));
        }
        Ok(())
    }

    pub(super) fn plan(&mut self, edits: Vec<Edit>) -> Result<Steps> {
        let paths: Vec<_> = edits.iter().flat_map(Edit::paths).collect();
        self.prepare_to_change(&paths)?;
        let mut plan = Plan::new(&self.state.contents);
        edits.into_iter().try_for_each(|edit| plan.edit(edit))?;
        plan.check(self.limits)
    }

    /// An expectation is judged by the disk, so an edit never overwrites one made by hand.
    pub(super) fn prepare_to_change(&mut self, paths: &[&ProjectPath]) -> Result<()> {
        paths.iter().try_for_each(|path| self.refuse_secret(path))?;
        let mut stale = false;
        for path in paths {
            stale |= source::inspect(self.root, path)? != self.state.contents.get(path.as_str());
        }
        if stale { self.rescan() } else { Ok(()) }
    }
}
