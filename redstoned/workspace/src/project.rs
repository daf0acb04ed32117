//! One project: its lock, its cached state, and the reading and editing of its files.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result, lock};
use tokio::sync::watch;

use crate::edit::{Origin, Plan, Steps};
use crate::folder::Folder;
use crate::history::store;
use crate::journal::{self, Transaction};
use crate::scan::Contents;
use crate::source::{self, FILES, PRIVATE, cannot, failed, refuse_secret};
use crate::view::Moment;
use crate::{Edit, Hash, Limits, ProjectPath, Tree};

/// A handle on a project. All handles of one id share one lock and one cache.
#[derive(Clone)]
pub struct Project(Arc<Shared>);

struct Shared {
    id: ProjectId,
    limits: Limits,
    root: Folder,
    private: Folder,
    changes: watch::Sender<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub contents: Contents,
    /// False until the first use, and from the start of a change until its success.
    in_order: bool,
    /// Whether `contents` was ever read from the disk.
    pub loaded: bool,
    pub inventory: Option<store::Inventory>,
    pub views: Vec<Weak<Moment>>,
    deleted: bool,
}

/// A project whose lock is held.
pub(crate) struct Locked<'a> {
    pub root: &'a Folder,
    pub private: &'a Folder,
    pub limits: &'a Limits,
    pub state: MutexGuard<'a, State>,
    changes: &'a watch::Sender<u64>,
}

impl Project {
    pub(crate) fn open(id: &ProjectId, home: &Folder, limits: Limits) -> io::Result<Self> {
        Ok(Self(Arc::new(Shared {
            id: id.clone(),
            limits,
            root: home.open(FILES)?,
            private: home.ensure(PRIVATE)?,
            changes: watch::Sender::new(0),
            state: Mutex::default(),
        })))
    }

    pub fn id(&self) -> &ProjectId {
        &self.0.id
    }

    /// The project's files, without secret files and generated trees. Free when nothing changed.
    pub fn tree(&self) -> Result<Arc<Tree>> {
        Ok(Arc::clone(&self.lock()?.state.contents.tree))
    }

    /// Like [`Self::tree`], but also notices what was changed on disk by hand.
    pub fn refresh(&self) -> Result<Arc<Tree>> {
        Ok(Arc::clone(&self.lock_fresh()?.state.contents.tree))
    }

    pub fn read(&self, path: &ProjectPath) -> Result<Vec<u8>> {
        refuse_secret(path)?;
        let mut project = self.lock()?;
        let content = source::read(project.root, path, project.limits);
        let known = project.state.contents.tree.get(path).map(|entry| entry.hash);
        if content.as_deref().ok().map(Hash::of) != known {
            project.rescan()?;
        }
        let is_source = project.state.contents.tree.contains_key(path);
        content
            .and_then(|content| is_source.then_some(content).ok_or_else(|| source::not_found(path)))
    }

    /// The secret files with their real content, for a dev server or a build.
    pub fn secret_files(&self) -> Result<Vec<(ProjectPath, Vec<u8>)>> {
        let mut project = self.lock()?;
        project.secret_files().or_else(|_| {
            project.rescan()?;
            project.secret_files()
        })
    }

    /// Makes all of the edits or none. When it returns, they are durable.
    pub fn apply(&self, edits: Vec<Edit>) -> Result<()> {
        edits.iter().flat_map(Edit::paths).try_for_each(refuse_secret)?;
        self.lock()?.apply(edits)
    }

    /// A counter that rises after every change of any kind, the project's deletion included.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.0.changes.subscribe()
    }

    pub(crate) fn lock(&self) -> Result<Locked<'_>> {
        let mut project = self.lock_unsettled()?;
        if !project.state.in_order {
            project.recover()?;
        }
        Ok(project)
    }

    /// Also notices what was changed on disk by hand.
    pub(crate) fn lock_fresh(&self) -> Result<Locked<'_>> {
        let mut project = self.lock_unsettled()?;
        if project.state.in_order { project.rescan() } else { project.recover() }?;
        Ok(project)
    }

    /// Only the lock, for a caller that does not depend on the project's files being in order.
    pub(crate) fn lock_unsettled(&self) -> Result<Locked<'_>> {
        let Shared { id, limits, root, private, changes, state } = &*self.0;
        let project = Locked { root, private, limits, changes, state: lock(state) };
        if project.state.deleted { Err(no_such_project(id)) } else { Ok(project) }
    }

    /// Waits for the operation in progress, runs `detach`, and refuses every later operation.
    pub(crate) fn retire(&self, detach: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut state = lock(&self.0.state);
        detach()?;
        *state = State { deleted: true, ..State::default() };
        self.0.changes.send_modify(|count| *count += 1);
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
    fn recover(&mut self) -> Result<()> {
        journal::recover(self.root, self.private).map_err(cannot("undo an interrupted change"))?;
        self.clear_aside();
        self.rescan()?;
        self.state.in_order = true;
        Ok(())
    }

    pub fn rescan(&mut self) -> Result<()> {
        let changed =
            self.state.contents.rescan(self.root).map_err(cannot("list the project's files"))?;
        if std::mem::replace(&mut self.state.loaded, true) && changed {
            self.changes.send_modify(|count| *count += 1);
        }
        Ok(())
    }

    pub fn secret_files(&self) -> Result<Vec<(ProjectPath, Vec<u8>)>> {
        let paths = self.state.contents.secrets.keys();
        paths.map(|path| Ok((path.clone(), source::read(self.root, path, self.limits)?))).collect()
    }

    pub fn apply(&mut self, edits: Vec<Edit>) -> Result<()> {
        // An expectation is judged by the disk, so an edit never overwrites one made by hand.
        let mut stale = false;
        for path in edits.iter().flat_map(Edit::paths) {
            stale |= source::inspect(self.root, path)? != self.state.contents.get(path.as_str());
        }
        if stale {
            self.rescan()?;
        }
        let mut plan = Plan::new(&self.state.contents);
        edits.into_iter().try_for_each(|edit| plan.edit(edit))?;
        let steps = plan.check(self.limits)?;
        self.commit(steps)
    }

    pub fn commit(&mut self, steps: Steps) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        self.set_aside(&steps);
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
        self.changes.send_modify(|count| *count += 1);
        Ok(())
    }

    fn transact(&self, steps: &Steps) -> Result<()> {
        let mut transaction = Transaction::new(self.root, self.private);
        for (path, new) in steps {
            match new {
                None => transaction.remove(path),
                Some((entry, Origin::Bytes(bytes))) => {
                    transaction.write(path, *entry, &bytes[..])?
                }
                Some((entry, Origin::History)) => {
                    let file = store::open_file(self.private, entry.hash).map_err(|error| {
                        Error::io(&format!("find {path} in the history"), error)
                    })?;
                    transaction.write(path, *entry, file)?;
                }
                Some((entry, Origin::File(from))) => {
                    let (file, _) = source::open(self.root, from).map_err(failed("read", from))?;
                    transaction.write(path, *entry, file)?;
                }
            }
        }
        transaction.commit()
    }
}

pub(crate) fn no_such_project(id: &ProjectId) -> Error {
    Error::new(Code::NotFound, format!("there is no project {id}"))
}
