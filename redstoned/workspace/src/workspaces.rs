//! The folder of all projects: its format version, and making, finding and deleting a project.

use std::collections::{HashSet, VecDeque};
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex};

use redstone_common::ids::{ProjectId, random_hex};
use redstone_common::{Code, Error, Result, lock};

use crate::edit::{Origin, Plan};
use crate::folder::{Flush, Folder, optional};
use crate::project::no_such_project;
use crate::scan::Contents;
use crate::source::{FILES, PRIVATE, cannot, failed};
use crate::{Edit, Expect, Limits, Project, ProjectPath};

pub(crate) const FORMAT_FILE: &str = "format";
pub(crate) const FORMAT: u32 = 1;
const STAGING: &str = ".staging";

/// How many projects that nobody holds keep their cache, so that memory does not grow with the
/// number stored.
const IDLE_PROJECTS: usize = 16;

/// All projects. One process opens a folder once, and clones the result.
#[derive(Clone)]
pub struct Workspaces(Arc<Shared>);

struct Shared {
    root: Folder,
    staging: Folder,
    limits: Limits,
    /// The most recently used comes first.
    open: Mutex<VecDeque<Project>>,
}

impl Workspaces {
    /// Refuses data of a newer format, and clears away what a crash left half made.
    pub fn open(dir: cap_std::fs::Dir, limits: Limits) -> Result<Self> {
        let unopened = cannot("open the projects' folder");
        let root = Folder::reopen(&dir).map_err(unopened)?;
        match optional(root.read(FORMAT_FILE)).map_err(unopened)? {
            Some(stored) => check_format(&stored)?,
            None => {
                root.replace(FORMAT_FILE, format!("{FORMAT}\n").as_bytes()).map_err(unopened)?
            }
        }
        let staging = root.ensure(STAGING).map_err(unopened)?;
        for name in staging.names().map_err(unopened)? {
            discard(&staging, name);
        }
        Ok(Self(Arc::new(Shared { root, staging, limits, open: Mutex::default() })))
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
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
        draft.publish(id)
    }

    pub fn project(&self, id: &ProjectId) -> Result<Project> {
        let mut open = lock(&self.0.open);
        let cached = open.iter().position(|project| project.id() == id);
        let project = match cached.and_then(|index| open.remove(index)) {
            Some(project) => project,
            None => {
                let home = optional(self.0.root.open(id.as_str()));
                let home = home.map_err(cannot("open the project"))?;
                let home = home.ok_or_else(|| no_such_project(id))?;
                Project::open(id, &home, self.0.limits).map_err(cannot("open the project"))?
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
    pub fn delete(&self, id: &ProjectId) -> Result<()> {
        let Shared { root, staging, open, .. } = &*self.0;
        let trash = random_hex(8);
        let detach = || {
            let mut open = lock(open);
            match optional(root.rename(id.as_str(), staging, &trash)) {
                Ok(_) => {}
                // Even a rename can need space, and deleting is how a full disk is mended.
                Err(_) => root.remove_all(id.as_str())?,
            }
            open.retain(|project| project.id() != id);
            Ok(())
        };
        // A project too damaged to open can still be deleted.
        let detached = match self.project(id) {
            Ok(project) => project.retire(detach),
            Err(_) => detach(),
        };
        detached.and_then(|()| root.sync()).map_err(cannot("delete the project"))?;
        discard(staging, trash);
        Ok(())
    }

    pub fn ids(&self) -> Result<Vec<ProjectId>> {
        let names = self.0.root.names().map_err(cannot("list the projects"))?;
        let mut ids: Vec<_> = names.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
        ids.sort();
        Ok(ids)
    }

    pub(crate) fn draft(&self) -> Result<Draft<'_>> {
        let name = random_hex(8);
        let root = self.0.staging.ensure_all(&format!("{name}/{FILES}"));
        let root = root.inspect_err(|_| discard(&self.0.staging, &name));
        let root = root.map_err(cannot("make the project"))?;
        Ok(Draft { workspaces: self, name, root, flush: Flush::default(), folders: HashSet::new() })
    }
}

fn check_format(stored: &[u8]) -> Result<()> {
    match String::from_utf8_lossy(stored).trim().parse::<u32>() {
        Ok(FORMAT) => Ok(()),
        Ok(newer) if newer > FORMAT => Err(Error::new(
            Code::NewerFormat,
            format!(
                "the projects are stored in format {newer}, and this Redstone reads format \
                 {FORMAT}; upgrade Redstone, or restore a backup that this version made"
            ),
        )),
        _ => Err(Error::internal("open the projects' folder", "its `format` file is damaged")),
    }
}

fn discard(staging: &Folder, name: impl AsRef<std::ffi::OsStr>) {
    if let Err(error) = staging.remove_all(name) {
        tracing::warn!(%error, "cannot remove a discarded project; the next start tries again");
    }
}

/// A project under construction, which goes away unless it is published.
pub(crate) struct Draft<'a> {
    workspaces: &'a Workspaces,
    name: String,
    root: Folder,
    flush: Flush,
    /// Those that `flush` already has.
    folders: HashSet<String>,
}

impl Draft<'_> {
    /// A file without a name, on the projects' disk.
    pub fn scratch_file(&self) -> io::Result<std::fs::File> {
        let file = self.root.create("scratch", false)?;
        self.root.remove_file("scratch").map(|()| file)
    }

    /// Returns the size of the new file.
    pub fn add(
        &mut self,
        path: &ProjectPath,
        executable: bool,
        mut content: impl Read,
    ) -> io::Result<u64> {
        let (folder, name) = path.split();
        let mut file = self.root.ensure_all(folder)?.create(name, executable)?;
        let size = io::copy(&mut content, &mut file)?;
        self.flush.file(file);
        for folder in path.folders() {
            if self.flush.is_selective() && self.folders.insert(folder.to_owned()) {
                self.flush.folder(self.root.descend(folder)?);
            }
        }
        Ok(size)
    }

    pub fn publish(mut self, id: &ProjectId) -> Result<Project> {
        let Shared { root, staging, .. } = &*self.workspaces.0;
        let flush = std::mem::take(&mut self.flush);
        let publish = || {
            let home = staging.open(&self.name)?;
            home.ensure(PRIVATE)?;
            flush.finish(&home)?;
            self.root.sync()?;
            home.sync()?;
            staging.rename(&self.name, root, id.as_str())?;
            root.sync()
        };
        publish().map_err(|error| match error.kind() {
            ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists => {
                Error::new(Code::AlreadyExists, format!("the project {id} already exists"))
            }
            _ => Error::io("make the project", error),
        })?;
        self.workspaces.project(id)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        discard(&self.workspaces.0.staging, &self.name);
    }
}
