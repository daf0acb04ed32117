//! Makes a project from an uploaded tar, tar.gz or zip (W16).
//!
//! Which entries belong to the project depends on all of their names. So the upload is spooled and
//! listed first, and only then are the chosen entries, known to be within the limits, unpacked.

mod select;
mod tarball;
mod zipfile;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result};

use self::select::{Chosen, Index};
use crate::limits::{exceeded, show_size};
use crate::source::{cannot, carry, failed};
use crate::workspaces::Draft;
use crate::{Limits, Project, Workspaces};

#[derive(Debug)]
pub struct Imported {
    pub project: Project,
    /// What was left out, guessed or kept secret, a sentence each.
    pub warnings: Vec<String>,
}

/// Archives also hold generated trees, so they may be some times larger than a project.
impl Limits {
    /// The largest upload that an import takes.
    fn upload_bytes(&self) -> u64 {
        self.project_bytes.saturating_mul(4).saturating_add(self.index_bytes() * 2)
    }

    fn unpacked_bytes(&self) -> u64 {
        self.upload_bytes().saturating_mul(2)
    }

    /// Memory for the list of an archive's entries.
    fn index_bytes(&self) -> u64 {
        (self.files as u64).clamp(1 << 10, 1 << 30) << 10
    }
}

impl Workspaces {
    /// The project appears whole or not at all. If all of a zip or a tar.gz is in one folder, that
    /// folder becomes the root. A plain tar, which is how a folder is sent, is taken as it is.
    pub fn import(&self, id: &ProjectId, mut upload: impl Read) -> Result<Imported> {
        let limits = self.limits();
        let mut start = Vec::new();
        upload.by_ref().take(512).read_to_end(&mut start).map_err(interrupted)?;
        let format = sniff(&start)?;
        let mut draft = self.draft()?;
        let mut file = draft.scratch_file().map_err(cannot("store the upload"))?;
        let upload = start.as_slice().chain(upload);
        let mut spool = Spool { upload, file: &file, size: 0, limit: limits.upload_bytes() };

        let warnings = match format {
            Format::Zip => {
                io::copy(&mut spool, &mut io::sink()).map_err(damaged)?;
                zipfile::unpack(&file, limits, &mut draft)?
            }
            Format::Tar { gzip } => {
                let selection = tarball::list(spool, gzip, limits)?.select(gzip)?;
                file.rewind().map_err(cannot("read the upload"))?;
                tarball::unpack(&file, gzip, limits, &selection.files, &mut draft)?;
                selection.warnings
            }
        };
        // Closed first, so that publishing does not flush it to the disk.
        drop(file);
        Ok(Imported { project: draft.publish(id)?, warnings })
    }
}

enum Format {
    Zip,
    Tar { gzip: bool },
}

fn sniff(start: &[u8]) -> Result<Format> {
    match start {
        _ if start.get(257..262) == Some(b"ustar") => Ok(Format::Tar { gzip: false }),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Format::Zip),
        [0x1f, 0x8b, ..] => Ok(Format::Tar { gzip: true }),
        _ if start.iter().all(|byte| *byte == 0) => Err(no_files()),
        _ => Err(invalid("the upload is not a zip, tar.gz or tar archive".to_owned())),
    }
}

/// Passes an upload on, keeping a copy of it in a file of bounded size.
struct Spool<'a, R> {
    upload: R,
    file: &'a File,
    size: u64,
    limit: u64,
}

impl<R: Read> Read for Spool<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.upload.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::Interrupted => error,
            _ => carry(interrupted(error)),
        })?;
        self.size += length as u64;
        if self.size > self.limit {
            return Err(carry(too_large("is", self.limit)));
        }
        let stored = self.file.write_all(&buffer[..length]);
        stored.map_err(|error| carry(Error::io("store the upload", error)))?;
        Ok(length)
    }
}

/// Unpacks one entry, reading no further than the size that was checked against the limits.
fn unpack_entry(draft: &mut Draft, file: &Chosen, content: impl Read) -> Result<()> {
    struct Blamed<R>(R);
    impl<R: Read> Read for Blamed<R> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer).map_err(|error| carry(damaged(error)))
        }
    }
    let mut content = Blamed(content);
    let size = draft.add(&file.path, file.executable, content.by_ref().take(file.size));
    let size = size.map_err(failed("import", &file.path))?;
    // Reading to the end is also what makes a zip check its checksum.
    if size != file.size || content.read(&mut [0]).map_err(damaged)? != 0 {
        let path = &file.path;
        return Err(invalid(format!("the archive is damaged: {path} is not of its stated size")));
    }
    Ok(())
}

fn invalid(message: String) -> Error {
    Error::new(Code::InvalidArchive, message)
}

fn no_files() -> Error {
    invalid("there are no files to import".to_owned())
}

fn damaged(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| {
        let cause = crate::path::quote(&error.to_string());
        invalid(format!("the archive is damaged or cut short ({cause}); make it again"))
    })
}

fn interrupted(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| {
        Error::new(Code::Cancelled, format!("the upload broke off: {error}"))
    })
}

fn too_large(verb: &str, limit: u64) -> Error {
    let problem =
        format!("the archive {verb} more than {}, so leave out node_modules", show_size(limit));
    exceeded(problem, "project.size_mb")
}

fn too_many_entries(limits: &Limits) -> Error {
    let problem = format!(
        "the archive has far more than {} entries, so leave out node_modules",
        limits.files
    );
    exceeded(problem, "project.files")
}
