//! Whole copies of projects: a fork, and the projects' part of a backup.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::stat::FileStat;
use redstone_common::ids::ProjectId;
use redstone_common::{Code, Result};
use tar::{Builder, EntryType, Header};

use crate::folder::{is_executable, optional};
use crate::history::store::{LOG, OBJECTS};
use crate::limits::Totals;
use crate::project::Locked;
use crate::source::{self, FILES, PRIVATE, cannot, failed};
use crate::workspaces::{FORMAT, FORMAT_FILE};
use crate::{Project, Workspaces};

impl Workspaces {
    /// Makes the project `to` from the files of `from`, secret ones too, with an empty history.
    pub fn fork(&self, from: &ProjectId, to: &ProjectId) -> Result<Project> {
        let original = self.project(from)?;
        let original = original.lock_fresh()?;
        let mut draft = self.draft()?;
        let mut totals = Totals::default();
        for (path, entry) in original.state.contents.all() {
            self.limits().admit(&mut totals, path, entry.size)?;
            source::open(original.root, path)
                .and_then(|(file, _)| draft.add(path, entry.executable, file))
                .map_err(failed("copy", path))?;
        }
        drop(original);
        draft.publish(to)
    }

    /// Appends these projects, with their history and secret files, under the folder `prefix`.
    /// Unpacked, that folder can be opened as it is. Returns the ids that still existed.
    ///
    /// Each project is copied as of one moment, under its lock. Its edits wait for `archive`
    /// meanwhile, so write to a file or to a reader with a deadline.
    pub fn backup(
        &self,
        archive: &mut Builder<impl Write>,
        prefix: &str,
        ids: &[ProjectId],
    ) -> Result<Vec<ProjectId>> {
        let unwritten = cannot("write the backup");
        let mut archive = Archive(archive);
        archive.folder(prefix).map_err(unwritten)?;
        let format = format!("{FORMAT}\n");
        let mut format_header = header(EntryType::Regular, 0o600, format.len() as u64);
        let name = format!("{prefix}/{FORMAT_FILE}");
        archive.0.append_data(&mut format_header, name, format.as_bytes()).map_err(unwritten)?;

        let mut copied = Vec::new();
        for id in ids {
            let outcome = self.project(id).and_then(|project| {
                archive
                    .project(&project.lock_fresh()?, &format!("{prefix}/{id}"))
                    .map_err(unwritten)
            });
            match outcome {
                Ok(()) => copied.push(id.clone()),
                Err(error) if error.code == Code::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(copied)
    }
}

struct Archive<'a, W: Write>(&'a mut Builder<W>);

impl<W: Write> Archive<'_, W> {
    fn project(&mut self, project: &Locked, home: &str) -> io::Result<()> {
        self.folder(home)?;
        self.folder(&format!("{home}/{FILES}"))?;
        for (path, _) in project.state.contents.all() {
            self.file(&format!("{home}/{FILES}/{path}"), source::open(project.root, path)?)?;
        }
        let private = format!("{home}/{PRIVATE}");
        self.folder(&private)?;
        let Some(log) = optional(project.private.open_file(LOG))? else { return Ok(()) };
        self.file(&format!("{private}/{LOG}"), log)?;
        self.folder(&format!("{private}/{OBJECTS}"))?;
        let objects = project.private.ensure(OBJECTS)?;
        for name in objects.names()?.iter().filter_map(|name| name.to_str()) {
            self.file(&format!("{private}/{OBJECTS}/{name}"), objects.open_file(name)?)?;
        }
        Ok(())
    }

    fn folder(&mut self, name: &str) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Directory, 0o700, 0), name, io::empty())
    }

    fn file(&mut self, name: &str, (file, stat): (File, FileStat)) -> io::Result<()> {
        let mode = if is_executable(&stat) { 0o700 } else { 0o600 };
        let size = stat.st_size.unsigned_abs();
        let mut content = file.take(size);
        self.0.append_data(&mut header(EntryType::Regular, mode, size), name, &mut content)?;
        match content.limit() {
            0 => Ok(()),
            _ => Err(io::Error::other("a file shrank while it was copied; try again")),
        }
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());
    header
}
