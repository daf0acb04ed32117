//! A project as it was at one moment, for a slow reader that must hold up nobody.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use redstone_common::Result;

use super::{Locked, Project};
use crate::readers::{Pinned, open_aside};
use crate::source::{self, failed};
use crate::zip_writer::{SOURCE_COMMENT, ZipStream};
use crate::{Entry, ProjectPath};

/// The files that it opens stay good without the lock, since none is written in place.
pub(crate) struct View {
    project: Project,
    pub pinned: Arc<Pinned>,
}

impl View {
    /// Of the source files, and of these files beside them. Drop it without the lock.
    pub fn new(
        project: &Project,
        mut locked: Locked,
        stored: HashSet<(&'static str, String)>,
    ) -> Self {
        let pinned = Arc::new(Pinned { tree: Arc::clone(&locked.state.contents.tree), stored });
        locked.state.readers.add(&pinned);
        Self { project: project.clone(), pinned }
    }

    pub fn open(&self, path: &ProjectPath, entry: &Entry) -> Result<File> {
        let project = self.project.lock_even_if_deleted().settled()?;
        let opened = match project.state.contents.tree.get(path) {
            Some(present) if present.hash == entry.hash => {
                source::open(project.root, path).map(|(file, _)| file)
            }
            _ => open_aside(project.private, entry),
        };
        opened.map_err(failed("copy", path))
    }

    pub fn open_stored(&self, folder: &str, name: &str) -> io::Result<File> {
        Ok(self.project.0.private.open(folder)?.open_file(name)?.0)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        let mut project = self.project.lock_even_if_deleted();
        project.state.readers.remove(&self.pinned);
        if project.state.in_order && !project.state.deleted {
            project.sweep();
        }
    }
}

impl Project {
    /// Writes the project as it is at the start of the call. Edits go on meanwhile.
    pub fn export_zip<W: Write>(&self, out: W) -> Result<W> {
        self.export_zip_with(&[], out)
    }

    /// With these texts too. A file of the project that is in their way is renamed `….original`.
    pub fn export_zip_with<W: Write>(&self, added: &[(&str, String)], out: W) -> Result<W> {
        let view = View::new(self, self.lock_fresh()?, HashSet::new());
        let mut zip = ZipStream::new(out);
        for (path, entry) in view.pinned.tree.iter() {
            // Its owner may have made it secret since the start.
            if self.is_secret(path)? {
                continue;
            }
            let file = view.open(path, entry)?;
            let mut name = path.to_string();
            while added.iter().any(|(taken, _)| *taken == name)
                || (name != path.as_str() && view.pinned.tree.contains_key(name.as_str()))
            {
                name += ".original";
            }
            zip.start(&name.parse()?, entry.executable, entry.size)
                .and_then(|out| entry.hash.copy_checked(file, out))
                .map_err(failed("export", path))?;
        }
        for (path, text) in added {
            let path = &path.parse()?;
            zip.start(path, false, text.len() as u64)
                .and_then(|out| out.write_all(text.as_bytes()))
                .map_err(failed("export", path))?;
        }
        zip.finish(SOURCE_COMMENT)
    }
}
