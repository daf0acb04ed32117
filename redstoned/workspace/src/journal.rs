//! Changes several files so that a failure or a crash leaves all of them old or all new (W13).
//!
//! New content waits in `pending/new-N`. Once the list of paths is on disk as `pending/paths`, each
//! old file moves out to `pending/old-N` and each new one moves in. Removing the list commits.
//! While it exists, [`recover`] can move everything back, which takes no new space.

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;

use redstone_common::Result;
use serde::{Deserialize, Serialize};

use crate::folder::{Flush, Folder, Kind, optional, special};
use crate::source::{cannot, failed};
use crate::staging::Temporary;
use crate::{Entry, ProjectPath};

const PENDING: &str = "pending";
const PATHS: &str = "paths";

#[derive(Serialize, Deserialize)]
struct Step {
    path: ProjectPath,
    writes: bool,
}

/// After any error from a transaction, [`recover`] must run before the project is used again.
pub(crate) struct Transaction<'a> {
    root: &'a Folder,
    private: &'a Folder,
    steps: Vec<Step>,
    flush: Flush,
}

impl<'a> Transaction<'a> {
    pub fn new(root: &'a Folder, private: &'a Folder) -> Self {
        Self { root, private, steps: Vec::new(), flush: Flush::default() }
    }

    pub fn write(&mut self, path: &ProjectPath, entry: Entry, content: impl Read) -> Result<()> {
        let stage = || {
            let pending = self.private.ensure(PENDING)?;
            let file = pending.create(&new_slot(self.steps.len()), entry.executable)?;
            entry.hash.copy_checked(content, &file).map(|()| file)
        };
        let file = stage().map_err(failed("write", path))?;
        self.flush.file(file);
        self.steps.push(Step { path: path.clone(), writes: true });
        Ok(())
    }

    /// Like [`Self::write`], without a copy, for content that is durable already.
    pub fn take(&mut self, path: &ProjectPath, entry: Entry, staged: &Temporary) -> Result<()> {
        let mut stage = || {
            if entry.executable {
                let (file, _) = staged.folder.open_file(&staged.name)?;
                file.set_permissions(Permissions::from_mode(0o700))?;
                self.flush.file(file);
            }
            let pending = self.private.ensure(PENDING)?;
            staged.folder.rename(&staged.name, &pending, &new_slot(self.steps.len()))
        };
        stage().map_err(failed("write", path))?;
        self.steps.push(Step { path: path.clone(), writes: true });
        Ok(())
    }

    pub fn remove(&mut self, path: &ProjectPath) {
        self.steps.push(Step { path: path.clone(), writes: false });
    }

    pub fn commit(self) -> Result<()> {
        let Self { root, private, steps, flush } = self;
        let unsaved = cannot("save the change");
        flush.finish(root).map_err(unsaved)?;
        match steps.as_slice() {
            // One rename or removal is atomic by itself, and a removal then works on a full disk.
            [Step { path, writes }] => {
                let step = || match writes {
                    true => move_in(&private.open(PENDING)?, &new_slot(0), root, path),
                    false => root.descend(path.split().0)?.remove_file(path.file_name()),
                };
                step().map_err(failed("change", path))?;
                sync_folders(root, &steps).map_err(unsaved)?;
            }
            _ => exchange(root, private, &steps)?,
        }
        prune(root, steps.iter().filter(|step| !step.writes));
        Ok(())
    }
}

/// Removes files one by one, which takes no space.
pub(crate) fn remove_each<'a>(
    root: &Folder,
    private: &Folder,
    paths: impl IntoIterator<Item = &'a ProjectPath>,
) -> Result<()> {
    paths.into_iter().try_for_each(|path| {
        let mut transaction = Transaction::new(root, private);
        transaction.remove(path);
        transaction.commit()
    })
}

fn exchange(root: &Folder, private: &Folder, steps: &[Step]) -> Result<()> {
    let unsaved = cannot("save the change");
    let pending = private.ensure(PENDING).map_err(unsaved)?;
    let list = serde_json::to_vec(steps).map_err(|error| unsaved(error.into()))?;
    private.sync().and_then(|()| pending.replace(PATHS, &list)).map_err(unsaved)?;
    for (index, Step { path, .. }) in steps.iter().enumerate() {
        move_out(root, path, &pending, &old_slot(index)).map_err(failed("change", path))?;
    }
    for (index, Step { path, .. }) in writes(steps) {
        move_in(&pending, &new_slot(index), root, path).map_err(failed("write", path))?;
    }
    close(root, &pending, steps).map_err(unsaved)?;
    // The change stands whether or not this works, and `recover` takes what is left.
    private.remove_all(PENDING).ok();
    Ok(())
}

/// Undoes a transaction that did not commit. It may itself be interrupted and run again.
pub(crate) fn recover(root: &Folder, private: &Folder) -> io::Result<()> {
    let Some(pending) = optional(private.open(PENDING))? else { return Ok(()) };
    if let Some(list) = optional(pending.read(PATHS))? {
        let steps: Vec<Step> = serde_json::from_slice(&list)?;
        for (index, step) in writes(&steps) {
            let slot = new_slot(index);
            // A filled slot tells a later run that what is at the path is the old file.
            if pending.stat(&slot)?.is_none() && !move_out(root, &step.path, &pending, &slot)? {
                pending.create(&slot, false)?;
            }
        }
        pending.sync()?;
        for (index, step) in steps.iter().enumerate() {
            if pending.stat(old_slot(index))?.is_some() {
                move_in(&pending, &old_slot(index), root, &step.path)?;
            }
        }
        close(root, &pending, &steps)?;
        prune(root, steps.iter());
    }
    private.remove_all(PENDING)
}

/// Whether an earlier transaction left files that are in the next one's way.
pub(crate) fn is_untidy(private: &Folder) -> io::Result<bool> {
    let Some(pending) = optional(private.open(PENDING))? else { return Ok(false) };
    Ok(!pending.names()?.is_empty())
}

fn close(root: &Folder, pending: &Folder, steps: &[Step]) -> io::Result<()> {
    sync_folders(root, steps)?;
    pending.remove_file(PATHS)?;
    pending.sync()
}

fn writes(steps: &[Step]) -> impl Iterator<Item = (usize, &Step)> {
    steps.iter().enumerate().filter(|(_, step)| step.writes)
}

fn new_slot(index: usize) -> String {
    format!("new-{index}")
}

fn old_slot(index: usize) -> String {
    format!("old-{index}")
}

fn existing_folder(root: &Folder, path: &str) -> io::Result<Option<Folder>> {
    match root.descend(path) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(None),
        other => optional(other),
    }
}

/// Returns whether there was a file to move.
fn move_out(root: &Folder, path: &ProjectPath, pending: &Folder, slot: &str) -> io::Result<bool> {
    let (folder, name) = path.split();
    let Some(folder) = existing_folder(root, folder)? else { return Ok(false) };
    if folder.kind(name)? != Some(Kind::File) {
        return Ok(false);
    }
    folder.rename(name, pending, slot).map(|()| true)
}

fn move_in(pending: &Folder, slot: &str, root: &Folder, path: &ProjectPath) -> io::Result<()> {
    let (folder, name) = path.split();
    let folder = root.ensure_all(folder)?;
    match folder.kind(name)? {
        Some(Kind::Special) => return Err(special()),
        Some(Kind::Folder) => remove_hollow(&folder, name.as_ref(), 512)?,
        Some(Kind::File) | None => {}
    }
    pending.rename(slot, &folder, name)
}

/// Removes a folder that holds nothing but other such folders.
fn remove_hollow(parent: &Folder, name: &std::ffi::OsStr, levels: usize) -> io::Result<()> {
    let folder = parent.open(name)?;
    for child in folder.names()? {
        if levels > 0 && folder.kind(&child)? == Some(Kind::Folder) {
            remove_hollow(&folder, &child, levels - 1)?;
        }
    }
    parent.remove_empty(name)
}

fn sync_folders(root: &Folder, steps: &[Step]) -> io::Result<()> {
    let folders: BTreeSet<_> = steps.iter().flat_map(|step| step.path.folders()).collect();
    let mut flush = Flush::default();
    for path in folders.into_iter().chain([""]) {
        existing_folder(root, path)?.into_iter().for_each(|folder| flush.folder(folder));
    }
    flush.finish(root)
}

/// Removes the folders that these steps emptied. One that stays is no part of the project's state.
fn prune<'a>(root: &Folder, steps: impl Iterator<Item = &'a Step>) {
    let folders: BTreeSet<_> = steps.flat_map(|step| step.path.folders()).collect();
    for folder in folders.into_iter().rev() {
        let (parent, name) = folder.rsplit_once('/').unwrap_or(("", folder));
        root.descend(parent).and_then(|parent| parent.remove_empty(name)).ok();
    }
}
