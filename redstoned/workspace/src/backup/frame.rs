//! The frame of a backup: a tar of the home's `data/`, between two entries of its own.
//!
//! The first holds the format, in decimal. The last holds the BLAKE3 hash, in hex, of every byte
//! before its content, and only the tar's closing zeros follow. In format 1 the last is empty.
//! From format 3 it may hold apps' data, which an earlier Redstone would unpack and never import.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Component, Path};

use redstone_common::{Code, Error, Result};
use tar::{Archive, Builder, EntryType, Header};

use crate::Hash;
use crate::hash::Hashing;
use crate::source::cannot;

const FIRST_ENTRY: &str = "redstone-backup";
const LAST_ENTRY: &str = "end";
const FORMAT: u32 = 3;
const FORMAT_WITHOUT_CHECKSUM: u32 = 1;

const BLOCK: usize = 512;
const CHECKSUM_BYTES: u64 = 65;

/// Unless it is finished, what it wrote does not restore.
pub struct Writer<W: Write>(Builder<Hashing<W>>);

impl<W: Write> Writer<W> {
    pub fn new(sink: W) -> Result<Self> {
        let mut writer = Self(Builder::new(Hashing::new(sink)));
        writer.bytes(FIRST_ENTRY, format!("{FORMAT}\n").as_bytes())?;
        Ok(writer)
    }

    pub fn file(&mut self, name: &str, file: File) -> Result<()> {
        let size = file.metadata().map_err(unwritten)?.len();
        self.entry(name, false, size, file)
    }

    pub fn finish(mut self) -> Result<W> {
        let mut header = header(EntryType::Regular, 0o600, CHECKSUM_BYTES);
        header.set_path(LAST_ENTRY).map_err(unwritten)?;
        header.set_cksum();
        let sink = self.0.get_mut();
        sink.write_all(header.as_bytes()).map_err(unwritten)?;
        sink.write_all(&checksum_block(sink.hash())).map_err(unwritten)?;
        Ok(self.0.into_inner().map_err(unwritten)?.into_inner())
    }

    pub(super) fn folder(&mut self, name: &str) -> Result<()> {
        let mut header = header(EntryType::Directory, 0o700, 0);
        self.0.append_data(&mut header, name, io::empty()).map_err(unwritten)
    }

    pub(super) fn bytes(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.entry(name, false, content.len() as u64, content)
    }

    pub(super) fn entry(
        &mut self,
        name: &str,
        executable: bool,
        size: u64,
        content: impl Read,
    ) -> Result<()> {
        let mut header = header(EntryType::Regular, if executable { 0o700 } else { 0o600 }, size);
        let mut content = content.take(size);
        self.0.append_data(&mut header, name, &mut content).map_err(unwritten)?;
        if content.limit() == 0 { Ok(()) } else { Err(changed()) }
    }
}

pub enum Item<'a> {
    Folder,
    File { executable: bool, content: &'a mut dyn Read },
}

/// Visits what a backup holds, by paths that stay inside `data/`. The checksum comes last, so none
/// of it can be trusted until this returns.
pub fn read(backup: impl Read, mut visit: impl FnMut(&Path, Item) -> Result<()>) -> Result<()> {
    let mut archive = Archive::new(Hashing::new(backup));
    let mut entries = archive.entries().map_err(|_| damaged())?.map_while(io::Result::ok);
    let first = entries.next().filter(|entry| *entry.path_bytes() == *FIRST_ENTRY.as_bytes());
    let format = first.and_then(|entry| io::read_to_string(entry.take(16)).ok());
    let format = match format.and_then(|text| text.trim().parse::<u32>().ok()) {
        Some(known @ (FORMAT_WITHOUT_CHECKSUM..=FORMAT)) => known,
        None | Some(0) => return Err(damaged()),
        Some(newer) => {
            let message = format!(
                "the backup has format {newer} and this Redstone reads up to {FORMAT}; upgrade it"
            );
            return Err(Error::new(Code::NewerFormat, message));
        }
    };
    let last_size = loop {
        let mut entry = entries.next().ok_or_else(damaged)?;
        let path = entry.path().map_err(|_| damaged())?.into_owned();
        if path == Path::new(LAST_ENTRY) {
            break entry.size();
        }
        let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        let executable = entry.header().mode().map_err(|_| damaged())? & 0o100 != 0;
        match entry.header().entry_type() {
            EntryType::Directory if stays_inside => visit(&path, Item::Folder)?,
            EntryType::Regular if stays_inside => {
                visit(&path, Item::File { executable, content: &mut entry })?;
            }
            _ => return Err(damaged()),
        }
    };
    if (format, last_size) == (FORMAT_WITHOUT_CHECKSUM, 0) {
        return Ok(());
    }
    let backup = archive.into_inner();
    let mut expected = checksum_block(backup.hash());
    expected.resize(3 * BLOCK, 0);
    let mut rest = Vec::new();
    backup.take(expected.len() as u64).read_to_end(&mut rest).map_err(|_| damaged())?;
    if rest == expected { Ok(()) } else { Err(damaged()) }
}

fn checksum_block(hash: Hash) -> Vec<u8> {
    let mut block = format!("{hash}\n").into_bytes();
    block.resize(BLOCK, 0);
    block
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
    header
}

pub(super) fn unwritten(error: io::Error) -> Error {
    cannot("write the backup")(error)
}

pub(super) fn changed() -> Error {
    Error::new(Code::Conflict, "a file changed on disk while the backup copied it; try again")
}

fn damaged() -> Error {
    let message = "this is not a whole backup: it is damaged or cut short; use a file as \
                   `redstone backup` wrote it";
    Error::new(Code::InvalidArchive, message)
}
