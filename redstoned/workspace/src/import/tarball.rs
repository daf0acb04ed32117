//! Reads a tar or tar.gz, with bounds on what the archive's own headers can ask for.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use flate2::bufread::GzDecoder;
use redstone_common::Result;
use tar::EntryType;

use super::errors::{damaged, too_large};
use super::select::{Chosen, Index, Listed};
use super::unpack::unpack_entry;
use crate::Limits;
use crate::draft::Draft;
use crate::source::carry;

/// The tar reader keeps an entry's long name and attributes in memory.
const MAX_HEADERS: u64 = 1 << 20;

pub(super) fn list(upload: impl Read, gzip: bool, limits: &Limits) -> Result<Index<'_>> {
    let mut index = Index::new(limits);
    walk(upload, gzip, limits, |entry, _| index.add(entry))?;
    Ok(index)
}

pub(super) fn unpack(
    upload: impl Read,
    gzip: bool,
    limits: &Limits,
    files: &[Chosen],
    draft: &mut Draft,
) -> Result<()> {
    let mut files = files.iter().peekable();
    walk(upload, gzip, limits, |entry, content| {
        let chosen = files.next_if(|file| file.position == entry.position);
        chosen.map_or(Ok(()), |file| unpack_entry(draft, file, content))
    })
}

fn walk(
    upload: impl Read,
    gzip: bool,
    limits: &Limits,
    mut visit: impl FnMut(Listed, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let upload = BufReader::with_capacity(64 << 10, upload);
    let inner: Box<dyn Read> =
        if gzip { Box::new(Members(Some(GzDecoder::new(upload)))) } else { Box::new(upload) };
    let (total, allowed) = (limits.unpacked_bytes(), Cell::new(MAX_HEADERS));
    let mut archive = tar::Archive::new(Metered { inner, allowed: &allowed, left: total, total });
    for (position, entry) in archive.entries().map_err(damaged)?.enumerate() {
        let mut entry = entry.map_err(damaged)?;
        let size = entry.size();
        allowed.set(size.saturating_add(MAX_HEADERS));
        let (kind, raw_name) = (entry.header().entry_type(), entry.path_bytes());
        if !(kind.is_dir() || kind.is_pax_global_extensions() || raw_name.ends_with(b"/")) {
            let name = str::from_utf8(&raw_name);
            let listed = Listed {
                position,
                is_guessed: name.is_err(),
                name: name.map_or_else(
                    |_| raw_name.iter().copied().map(char::from).collect(),
                    String::from,
                ),
                is_file: matches!(
                    kind,
                    EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse
                ),
                size,
                executable: entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0),
            };
            visit(listed, &mut entry)?;
        }
        if size > total {
            return Err(too_large("unpacks to", total));
        }
        // Skipped here, so that none of this entry's allowance is left for the next one's headers.
        if !kind.is_gnu_sparse() {
            io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
            allowed.set(MAX_HEADERS);
        } else {
            let stored = entry.header().entry_size().map_err(damaged)?;
            allowed.set(stored.min(limits.file_bytes) + MAX_HEADERS);
        }
    }
    // The checksum of a gzip comes last, and an upload may yet turn out to be broken.
    let Metered { inner, left, .. } = archive.into_inner();
    io::copy(&mut inner.take(left), &mut io::sink()).map_err(damaged)?;
    Ok(())
}

/// Bounds what is read for one entry and in all, and takes an early end for an error: the tar
/// reader would accept an archive that is cut between two entries.
struct Metered<'a, R> {
    inner: R,
    allowed: &'a Cell<u64>,
    left: u64,
    total: u64,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        if length == 0 && !buffer.is_empty() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let left = self.left.checked_sub(length as u64);
        self.left = left.ok_or_else(|| carry(too_large("unpacks to", self.total)))?;
        let allowed = self.allowed.get().checked_sub(length as u64);
        self.allowed.set(allowed.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(length)
    }
}

/// Reads gzip members one after another, and stops at the padding that BSD tar puts after them.
struct Members<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let has_next = member.get_mut().fill_buf()?.first() == Some(&0x1f);
            self.0 =
                self.0.take().filter(|_| has_next).map(|last| GzDecoder::new(last.into_inner()));
        }
        Ok(0)
    }
}
