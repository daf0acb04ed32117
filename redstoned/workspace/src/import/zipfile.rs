//! Reads a zip, from any system, by its central directory.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use redstone_common::{Error, Result};
use zip::ZipArchive;
use zip::result::ZipError;

use super::errors::{damaged, invalid, too_many_entries};
use super::select::{Index, Listed};
use super::unpack::unpack_entry;
use crate::Limits;
use crate::draft::Draft;
use crate::zip_writer::SOURCE_COMMENT;

/// Returns the warnings.
pub(super) fn unpack(upload: &File, limits: &Limits, draft: &mut Draft) -> Result<Vec<String>> {
    // The zip reader keeps the whole directory in memory.
    let budget = Cell::new(limits.index_bytes());
    let archive = ZipArchive::new(Budgeted { inner: BufReader::new(upload), budget: &budget });
    if budget.replace(u64::MAX) == 0 {
        return Err(match has_directory(upload) {
            Ok(true) => too_many_entries(limits),
            Ok(false) => damaged(io::ErrorKind::UnexpectedEof.into()),
            Err(error) => damaged(error),
        });
    }
    let mut archive = archive.map_err(unreadable)?;

    let mut index = Index::new(limits);
    for position in 0..archive.len() {
        let entry = archive.by_index_data(position).map_err(unreadable)?;
        let utf8 = str::from_utf8(entry.name_raw()).ok();
        let name = match utf8 {
            Some(name) => name.replace('\\', "/"),
            None => match entry.name() {
                Ok(name) => name.replace('\\', "/"),
                Err(_) => String::from_utf8_lossy(entry.name_raw()).replace('\\', "/"),
            },
        };
        let mode = entry.unix_mode().unwrap_or(0);
        if name.ends_with('/') || mode & 0o170_000 == 0o040_000 {
            continue;
        }
        if entry.encrypted() {
            return Err(invalid("the zip has a password; make it again without one".to_owned()));
        }
        index.add(Listed {
            position,
            name,
            is_guessed: utf8.is_none(),
            is_file: matches!(mode & 0o170_000, 0 | 0o100_000),
            size: entry.size(),
            executable: mode & 0o100 != 0,
        })?;
    }
    let mut selection = index.select(archive.comment() != SOURCE_COMMENT.as_bytes())?;
    if archive.has_duplicate_names() {
        selection.warnings.push("some names occur twice; the last of each was kept".to_owned());
    }
    for file in &selection.files {
        unpack_entry(draft, file, archive.by_index(file.position).map_err(unreadable)?)?;
    }
    Ok(selection.warnings)
}

/// The reader also spends its budget searching a zip that was cut short for the directory's end.
fn has_directory(mut upload: &File) -> io::Result<bool> {
    const LONGEST_END: u64 = 22 + u16::MAX as u64;
    let mut tail = Vec::new();
    upload.seek(SeekFrom::Start(upload.metadata()?.len().saturating_sub(LONGEST_END)))?;
    upload.read_to_end(&mut tail)?;
    Ok(tail.windows(4).any(|bytes| bytes == b"PK\x05\x06"))
}

fn unreadable(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => damaged(error),
        ZipError::InvalidArchive(problem) => damaged(io::Error::other(problem)),
        other => invalid(format!("cannot read the zip ({other}); make it again with Deflate")),
    }
}

/// Fails once its budget of bytes is spent.
struct Budgeted<'a, R> {
    inner: R,
    budget: &'a Cell<u64>,
}

impl<R: Read> Read for Budgeted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.budget.get() == 0 {
            return Err(io::Error::other("the directory is too large"));
        }
        let length = self.inner.read(buffer)?;
        self.budget.set(self.budget.get().saturating_sub(length as u64));
        Ok(length)
    }
}

impl<R: Seek> Seek for Budgeted<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }

    /// Unlike a seek, this keeps the buffer.
    fn stream_position(&mut self) -> io::Result<u64> {
        self.inner.stream_position()
    }
}
