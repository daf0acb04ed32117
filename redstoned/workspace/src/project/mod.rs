//! One project: its lock, its cached state, and the step that commits a change to its files.
//!
//! Each module below adds one group of operations.

mod bindings;
mod diff;
mod files;
mod folders;
mod history;
pub(crate) mod run_settings;
mod search;
mod secrets;
mod update;
mod upload;
mod usage;
mod variables;
mod versions;
pub(crate) mod view;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result, lock};
use tokio::sync::watch;

pub use self::bindings::KnownKey;
pub use self::diff::{Diff, diff_trees};
pub use self::files::Listed;
pub use self::history::Restored;
pub use self::search::{Hit, Search};
pub use self::update::{Replacement, Updated};
pub use self::upload::Upload;
pub use self::usage::Usage;
use crate::edit::{self, Origin, Steps};
use crate::folder::Folder;
use crate::history::store::{self, Inventory};
use crate::journal::{self, Transaction};
use crate::readers::Readers;
use crate::scan::Contents;
use crate::secrets::key::Key;
use crate::secrets::store::{SecretStore, VALUES};
use crate::source::{self, cannot, failed};
use crate::staging::Staging;
use crate::versions::{VERSIONS, Versions};
use crate::{Limits, ProjectPath, moves, upgrade};

/// A handle on a project. All handles of one id share one lock and one cache.
#[derive(Clone)]
pub struct Project(Arc<Inner>);

struct Inner {
    id: ProjectId,
    limits: Limits,
    root: Folder,
    private: Folder,
    key: Key,
    staging: Staging,
    changes: watch::Sender<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub contents: Contents,
    /// False until the first use, and from the start of a change until its success.
    in_order: bool,
    /// Whether `contents` was ever read from the disk.
    loaded: bool,
    inventory: Option<Inventory>,
    /// Read on first need.
    versions: Option<Versions>,
    readers: Readers,
    deleted: bool,
}

/// A project whose lock is held.
pub(crate) struct Locked<'a> {
    pub root: &'a Folder,
    pub private: &'a Folder,
    pub limits: &'a Limits,
    pub state: MutexGuard<'a, State>,
    key: &'a Key,
    changes: &'a watch::Sender<u64>,
}

impl Project {
    pub(crate) fn new(
        id: &ProjectId,
        root: Folder,
        private: Folder,
        key: Key,
        staging: Staging,
        limits: Limits,
    ) -> Self {
        let (changes, state) = (watch::Sender::new(0), Mutex::default());
        Self(Arc::new(Inner {
            id: id.clone(),
            limits,
            root,
            private,
            key,
            staging,
            changes,
            state,
        }))
    }

    pub fn id(&self) -> &ProjectId {
        &self.0.id
    }

    /// A counter that rises after every change of any kind, the project's deletion included.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.0.changes.subscribe()
    }

    pub(crate) fn lock(&self) -> Result<Locked<'_>> {
        self.lock_unsettled()?.settled()
    }

    /// Also notices what was changed on disk by hand.
    pub(crate) fn lock_fresh(&self) -> Result<Locked<'_>> {
        let mut project = self.lock_unsettled()?;
        if project.state.in_order { project.rescan() } else { project.recover() }?;
        Ok(project)
    }

    /// Only the lock, for a caller that does not depend on the project's files being in order.
    fn lock_unsettled(&self) -> Result<Locked<'_>> {
        let project = self.lock_even_if_deleted();
        if project.state.deleted { Err(no_such_project(self.id())) } else { Ok(project) }
    }

    pub(crate) fn lock_even_if_deleted(&self) -> Locked<'_> {
        let Inner { limits, root, private, key, changes, state, .. } = &*self.0;
        Locked { root, private, limits, key, changes, state: lock(state) }
    }

    /// Waits for the operation in progress, runs `detach`, and refuses every later operation.
    pub(crate) fn retire(&self, detach: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut project = self.lock_even_if_deleted();
        detach()?;
        project.state.deleted = true;
        project.announce();
        Ok(())
    }

    /// Whether anyone but the holder of this handle would notice if it were dropped.
    pub(crate) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1 || self.0.changes.receiver_count() > 0
    }
}

impl std::fmt::Debug for Project {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Project").field(self.id()).finish()
    }
}

impl Locked<'_> {
    /// With whatever a crash or a failure left half done put in order.
    pub fn settled(mut self) -> Result<Self> {
        if !self.state.in_order {
            self.recover()?;
        }
        Ok(self)
    }

    fn recover(&mut self) -> Result<()> {
        self.state.in_order = false;
        journal::recover(self.root, self.private).map_err(cannot("undo an interrupted change"))?;
        self.state.contents.secrets = upgrade::secret_store(self.root, self.private, self.key)?;
        self.rescan()?;
        self.state.in_order = true;
        self.sweep();
        Ok(())
    }

    /// A secret file that it finds in the project's folder moves to the store.
    fn rescan(&mut self) -> Result<()> {
        let scan = self.state.contents.rescan(self.root);
        let scan = scan.map_err(cannot("list the project's files"))?;
        if std::mem::replace(&mut self.state.loaded, true) && scan.has_changed {
            self.announce();
        }
        if scan.secret_files.is_empty() {
            return Ok(());
        }
        let was_in_order = std::mem::replace(&mut self.state.in_order, false);
        let mut secrets = self.state.contents.secrets.clone();
        for (path, entry) in &scan.secret_files {
            if secrets.files().get(path) != Some(entry) {
                secrets.copy_in(self.root, self.private, path)?;
            }
        }
        if secrets.files() != self.state.contents.secrets.files() {
            self.commit_secrets(secrets)?;
        }
        journal::remove_each(self.root, self.private, scan.secret_files.keys())?;
        self.state.in_order = was_in_order;
        Ok(())
    }

    fn commit(&mut self, steps: Steps) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        moves::record(self.private, &edit::moves(&steps)).map_err(cannot("save the change"))?;
        steps.keys().for_each(|path| self.set_aside(path));
        self.state.in_order = false;
        if let Err(error) = self.transact(&steps) {
            // If this fails too, the next operation tries again before it does anything else.
            self.recover().ok();
            return Err(error);
        }
        for (path, new) in steps {
            self.state.contents.set(path, new.map(|(entry, _)| entry));
        }
        self.state.in_order = !journal::is_untidy(self.private).unwrap_or(true);
        self.announce();
        Ok(())
    }

    fn transact(&self, steps: &Steps) -> Result<()> {
        let mut transaction = Transaction::new(self.root, self.private);
        for (path, new) in steps {
            let Some((entry, origin)) = new else {
                transaction.remove(path);
                continue;
            };
            match origin {
                Origin::Bytes(bytes) => transaction.write(path, *entry, &bytes[..]),
                Origin::Open(file) => transaction.write(path, *entry, file),
                Origin::Staged(file) => transaction.take(path, *entry, file),
                Origin::History => {
                    let file = store::open_file(self.private, entry.hash).map_err(|error| {
                        Error::io(&format!("find {path} in the history"), error)
                    })?;
                    transaction.write(path, *entry, file)
                }
                Origin::Unpacked(root) => {
                    let (file, _) = source::open(root, path).map_err(failed("read", path))?;
                    transaction.write(path, *entry, file)
                }
                Origin::File(from) => {
                    let (file, _) = source::open(self.root, from).map_err(failed("read", from))?;
                    transaction.write(path, *entry, file)
                }
            }?;
        }
        transaction.commit()
    }

    fn commit_secrets(&mut self, secrets: SecretStore) -> Result<()> {
        let was_in_order = std::mem::replace(&mut self.state.in_order, false);
        secrets.write(self.private)?;
        self.state.contents.secrets = secrets;
        self.state.in_order = was_in_order;
        self.sweep();
        self.announce();
        Ok(())
    }

    /// Call before the source file at `path` changes or goes.
    fn set_aside(&self, path: &ProjectPath) {
        if let Some(entry) = self.state.contents.tree.get(path) {
            self.state.readers.set_aside(self.root, self.private, path, entry);
        }
    }

    /// Removes the secret values, versions and copies that nothing needs. What it cannot remove
    /// waits for the next time.
    fn sweep(&self) {
        let State { contents, versions, readers, .. } = &*self.state;
        let copies = readers.sweep_aside(self.private);
        let values = contents.secrets.sweep(self.private, |name| readers.need(VALUES, name));
        let versions = versions.as_ref().map_or(Ok(()), |versions| {
            let is_needed = |name: &str| versions.has_file(name) || readers.need(VERSIONS, name);
            self.private.sweep(VERSIONS, is_needed)
        });
        if let Err(error) = copies.and(values).and(versions) {
            tracing::warn!(%error, "cannot remove unused copies, secrets or versions");
        }
    }

    fn announce(&self) {
        self.changes.send_modify(|count| *count += 1);
    }
}

pub(crate) fn no_such_project(id: &ProjectId) -> Error {
    Error::new(Code::NotFound, format!("there is no project {id}"))
}
