//! The folder of all projects: making, finding, forking and deleting one.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use redstone_common::ids::ProjectId;
use redstone_common::{Result, lock};

use crate::draft::Draft;
use crate::edit::{Origin, Plan};

use crate::folder::{Folder, optional};
use crate::holds::{Deleted, Holds};
use crate::limits::Totals;
use crate::project::no_such_project;
use crate::scan::Contents;
use crate::secrets::key::{KEY_FILE, Key};
use crate::secrets::store::SecretStore;
use crate::source::{self, FILES, PRIVATE, cannot, failed};
use crate::staging::Staging;
use crate::{Edit, Entry, Environment, Expect, Limits, Project, ProjectPath, format, upgrade};

/// How many projects that nobody holds keep their cache, so that memory does not grow with the
/// number stored.
const IDLE_PROJECTS: usize = 16;

/// All projects. One process opens a folder once, and clones the result.
#[derive(Clone)]
pub struct Workspaces(Arc<Inner>);

struct Inner {
    root: Folder,
    key: Key,
    staging: Staging,
    limits: Limits,
    /// The most recently used comes first.
    open: Mutex<VecDeque<Project>>,
    holds: Holds,
}

impl Workspaces {
    /// Refuses data of a newer format, upgrades older data, and clears away what a crash left.
    pub fn open(dir: cap_std::fs::Dir, limits: Limits) -> Result<Self> {
        Self::open_with(dir, limits, None)
    }

    /// From now on the secrets open only with `operators_key`, if there is one.
    pub fn open_with(
        dir: cap_std::fs::Dir,
        limits: Limits,
        operators_key: Option<&str>,
    ) -> Result<Self> {
        let unopened = cannot("open the projects' folder");
        let root = Folder::reopen(&dir).map_err(unopened)?;
        let key = format::claim(&root, operators_key)?;
        let staging = Staging::open(&root).map_err(unopened)?;
        let (open, holds) = Default::default();
        let workspaces = Self(Arc::new(Inner { root, key, staging, limits, open, holds }));
        for id in workspaces.ids()? {
            if let Err(error) = workspaces.upgrade(&id) {
                tracing::warn!(project = %id, %error, "cannot upgrade; its next use tries again");
            }
        }
        Ok(workspaces)
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Encrypts a secret that belongs to no project, as those of projects are.
    pub fn encrypt(&self, plain: &[u8]) -> io::Result<Vec<u8>> {
        self.0.key.encrypt(plain)
    }

    pub fn decrypt(&self, stored: Vec<u8>) -> io::Result<Vec<u8>> {
        self.0.key.decrypt(stored)
    }

    /// Makes a project, which appears whole or not at all. Secret files may be among `files`.
    pub fn create(
        &self,
        id: &ProjectId,
        files: impl IntoIterator<Item = (ProjectPath, Vec<u8>)>,
    ) -> Result<Project> {
        let empty = Contents::default();
        let mut plan = Plan::new(&empty);
        for (path, content) in files {
            plan.edit(Edit::Write { path, content, expect: Expect::Absent })?;
        }
        let steps = plan.check(self.limits())?;
        let mut draft = self.draft()?;
        for (path, new) in steps {
            if let Some((_, Origin::Bytes(content))) = new {
                draft.add(&path, false, &content[..]).map_err(failed("write", &path))?;
            }
        }
        self.publish(draft, id)
    }

    /// Makes the project `to` from the files of `from`, secret ones too, with an empty history.
    pub fn fork(&self, from: &ProjectId, to: &ProjectId) -> Result<Project> {
        self.copy(from, to, SecretStore::for_fork)
    }

    /// The same, without any secret file or variable.
    pub fn fork_source(&self, from: &ProjectId, to: &ProjectId) -> Result<Project> {
        self.copy(from, to, SecretStore::without_secrets)
    }

    /// Of the secrets, only those are copied that `keep` lists.
    fn copy(
        &self,
        from: &ProjectId,
        to: &ProjectId,
        keep: fn(&SecretStore) -> SecretStore,
    ) -> Result<Project> {
        let original = self.project(from)?;
        let original = original.lock_fresh()?;
        let contents = &original.state.contents;
        let kept = keep(&contents.secrets);
        let mut draft = self.draft_with(kept.clone())?;
        let mut totals = Totals::default();
        let value_of = |entry: &Entry| contents.secrets.read_value(original.private, entry.hash);
        for (path, entry) in contents.tree.iter().chain(kept.files()) {
            self.limits().admit(&mut totals, path, entry.size)?;
            let mut add = |content: &mut dyn io::Read| draft.add(path, entry.executable, content);
            match contents.tree.contains_key(path) {
                true => source::open(original.root, path).and_then(|(mut file, _)| add(&mut file)),
                false => value_of(entry).and_then(|value| add(&mut &value[..])),
            }
            .map_err(failed("copy", path))?;
        }
        for (name, entry) in kept.of(Environment::Preview) {
            if let Some(name) = name.variable() {
                value_of(&entry)
                    .and_then(|value| draft.add_variable(name, &value[..]))
                    .map_err(cannot("copy a secret"))?;
            }
        }
        drop(original);
        self.publish(draft, to)
    }

    pub fn project(&self, id: &ProjectId) -> Result<Project> {
        let mut open = lock(&self.0.open);
        let cached = open.iter().position(|project| project.id() == id);
        let project = match cached.and_then(|index| open.remove(index)) {
            Some(project) => project,
            None => {
                let (root, private) = self.folders(id)?;
                let Inner { key, staging, limits, .. } = &*self.0;
                Project::new(id, root, private, key.clone(), staging.clone(), *limits)
            }
        };
        open.push_front(project.clone());
        let mut idle = 0;
        open.retain(|project| {
            project.is_in_use() || {
                idle += 1;
                idle <= IDLE_PROJECTS
            }
        });
        Ok(project)
    }

    /// Deletes a project and its history. Deleting one that is not there succeeds.
    ///
    /// It does not wait for a backup. The files stay on disk until each backup has copied them.
    pub fn delete(&self, id: &ProjectId) -> Result<()> {
        let Inner { root, staging, open, holds, .. } = &*self.0;
        // A project too damaged to open can still be deleted.
        let project = self.project(id).ok();
        let deleted = Arc::new(Deleted { project, folder: staging.temporary() });
        let detach = || {
            let mut open = lock(open);
            let trash = &deleted.folder;
            match optional(root.rename(id.as_str(), &trash.folder, &trash.name)) {
                Ok(Some(())) => holds.offer(id, &deleted),
                Ok(None) => {}
                // Even a rename can need space, and deleting is how a full disk is mended.
                Err(_) => {
                    let lost = Deleted { project: None, folder: staging.temporary() };
                    holds.offer(id, &Arc::new(lost));
                    root.remove_all(id.as_str())?;
                }
            }
            open.retain(|project| project.id() != id);
            Ok(())
        };
        let detached = match &deleted.project {
            Some(project) => project.retire(detach),
            None => detach(),
        };
        detached.and_then(|()| root.sync()).map_err(cannot("delete the project"))
    }

    pub fn ids(&self) -> Result<Vec<ProjectId>> {
        let names = self.0.root.names().map_err(cannot("list the projects"))?;
        let mut ids: Vec<_> = names.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
        ids.sort();
        Ok(ids)
    }

    /// As it is stored: wrapped, if the operator has a key.
    pub(crate) fn stored_key(&self) -> io::Result<Vec<u8>> {
        self.0.root.read(KEY_FILE)
    }

    pub(crate) fn holds(&self) -> &Holds {
        &self.0.holds
    }

    pub(crate) fn draft(&self) -> Result<Draft> {
        self.draft_with(SecretStore::new(self.0.key.clone()))
    }

    pub(crate) fn draft_with(&self, secrets: SecretStore) -> Result<Draft> {
        Draft::new(&self.0.staging, secrets)
    }

    pub(crate) fn publish(&self, draft: Draft, id: &ProjectId) -> Result<Project> {
        draft.publish(&self.0.root, id)?;
        self.project(id)
    }

    /// A project's source files, and what lies beside them.
    fn folders(&self, id: &ProjectId) -> Result<(Folder, Folder)> {
        let open = || -> io::Result<_> {
            let Some(home) = optional(self.0.root.open(id.as_str()))? else { return Ok(None) };
            Ok(Some((home.open(FILES)?, home.ensure(PRIVATE)?)))
        };
        open().map_err(cannot("open the project"))?.ok_or_else(|| no_such_project(id))
    }

    fn upgrade(&self, id: &ProjectId) -> Result<()> {
        let (root, private) = self.folders(id)?;
        upgrade::secret_store(&root, &private, &self.0.key).map(drop)
    }
}
