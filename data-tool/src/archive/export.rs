//! Writes an export. The volume must be a copy, which nothing else uses.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use cap_std::fs::{Metadata, MetadataExt};
use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::Transferred;
use tar::{Builder, EntryType, Header};

use super::checksums::{Checksums, Digesting};
use super::format::{CHECKSUMS, FILES, FILES_TIMES_CAP, MANIFEST, SQL, manifest};
use super::links::portable;
use crate::folder::{Folder, failed};
use crate::link::unsent;
use crate::postgres::{Dump, Server, prepare_dump};

/// A tar gives a file's size before its content. A dump larger than this is made twice for that.
const DUMP_IN_MEMORY: u64 = 32 << 20;
const MAX_PATH_BYTES: usize = 2048;
const MAX_NAMED_IN_NOTICE: usize = 10;

struct Export<'a> {
    tar: Builder<&'a mut dyn Write>,
    checksums: Checksums,
    summary: Transferred,
}

pub fn export(
    folder: &Folder,
    server: Option<&Server>,
    max_bytes: u64,
    to: &mut dyn Write,
) -> Result<Transferred> {
    let summary = Transferred { postgres: server.is_some(), ..Transferred::default() };
    let mut export = Export { tar: Builder::new(to), checksums: Checksums::default(), summary };
    export.add_made(MANIFEST, manifest(server.is_some()).as_bytes())?;
    if let Some(server) = server {
        export.add_database(server)?;
    }
    // One share is for the ordinary files, which may come last.
    export.add_files(folder, max_bytes * (FILES_TIMES_CAP - 1))?;
    let checksums = export.checksums.text();
    export.add_made(CHECKSUMS, &checksums)?;
    export.tar.finish().map_err(unsent)?;
    Ok(export.summary)
}

impl Export<'_> {
    fn add_database(&mut self, server: &Server) -> Result<()> {
        let unread = |cause| Error::internal("read from pg_dump", cause);
        let epilogue = prepare_dump(server)?;
        let (mut dump, mut start) = (Dump::start(server)?, Vec::new());
        (&mut dump).take(DUMP_IN_MEMORY).read_to_end(&mut start).map_err(unread)?;
        let rest = io::copy(&mut dump, &mut io::sink()).map_err(unread)?;
        dump.finish()?;
        let size = (start.len() + epilogue.len()) as u64 + rest;
        self.summary.bytes += size;
        if rest == 0 {
            start.extend(epilogue.bytes());
            return self.add_made(SQL, &start);
        }
        let mut dump = Dump::start(server)?;
        let content = (&mut dump).chain(epilogue.as_bytes());
        self.add(Path::new(SQL), header(EntryType::Regular, size, 0o644, now()), content)?;
        dump.finish()
    }

    /// What an import would refuse is left out, so that no app can spoil a whole server's backup.
    fn add_files(&mut self, folder: &Folder, mut bytes_left: u64) -> Result<()> {
        let (mut waiting, mut left_out) = (vec![PathBuf::new()], Vec::new());
        while let Some(path) = waiting.pop() {
            let (name, unread) =
                (Path::new(FILES).join(&path), |cause| failed("read", &path, cause));
            let found = folder.stat(&path).map_err(unread)?;
            let (mode, modified) = (found.mode(), found.mtime().max(0) as u64);
            let link = folder.dir.read_link_contents(&path).ok();
            if path.as_os_str().len() > MAX_PATH_BYTES {
                left_out.push(path);
            } else if found.is_dir() {
                allow(folder, &path, mode, 0o500).map_err(unread)?;
                let mut header = header(EntryType::Directory, 0, mode, modified);
                self.tar.append_data(&mut header, name, io::empty()).map_err(unsent)?;
                waiting.extend(folder.list(&path).map_err(unread)?.into_iter().rev());
            } else if found.is_file() && fits(&found, bytes_left) {
                allow(folder, &path, mode, 0o400).map_err(unread)?;
                let header = header(EntryType::Regular, found.len(), mode, modified);
                self.add(&name, header, folder.open(&path).map_err(unread)?)?;
                self.summary.files += 1;
                self.summary.bytes += found.len();
                bytes_left = bytes_left.saturating_sub(found.len());
            } else if let Some(target) = link.and_then(|to| portable(&path, &to, &folder.path)) {
                let mut header = header(EntryType::Symlink, 0, mode, modified);
                self.tar.append_link(&mut header, name, target).map_err(unsent)?;
            } else {
                left_out.push(path);
            }
        }
        if !left_out.is_empty() {
            let (count, named) = (left_out.len(), left_out.len().min(MAX_NAMED_IN_NOTICE));
            self.summary.notices.push(format!(
                "An export holds no link that leads out of the data folder, no special file, no \
                 huge sparse or hard-linked one, and no path over {MAX_PATH_BYTES} bytes. Left out ({count}): {:?}",
                &left_out[..named]
            ));
        }
        Ok(())
    }

    fn add_made(&mut self, name: &str, content: &[u8]) -> Result<()> {
        let header = header(EntryType::Regular, content.len() as u64, 0o644, now());
        self.add(Path::new(name), header, content)
    }

    fn add(&mut self, name: &Path, mut header: Header, mut content: impl Read) -> Result<()> {
        let unwritten = |cause| Error::internal(&format!("export {name:?}"), cause);
        let size = header.size().map_err(unwritten)?;
        let mut read = Digesting::new((&mut content).take(size));
        self.tar.append_data(&mut header, name, &mut read).map_err(unwritten)?;
        let is_short = read.bytes < size;
        self.checksums.add(name, read);
        if is_short || content.read(&mut [0]).map_err(unwritten)? > 0 {
            let message = format!("{name:?} changed while it was exported; try again");
            return Err(Error::new(Code::Conflict, message));
        }
        Ok(())
    }
}

/// Only a file with holes or with several names is ever left out for its size.
fn fits(file: &Metadata, bytes_left: u64) -> bool {
    file.len() <= bytes_left || file.nlink() == 1 && file.len() <= file.blocks() * 512
}

/// The app may have taken away its own right to read, which as the owner the tool can give back.
fn allow(folder: &Folder, path: &Path, mode: u32, needed: u32) -> io::Result<()> {
    if mode & needed == needed {
        return Ok(());
    }
    fs::set_permissions(folder.path.join(path), Permissions::from_mode(mode | needed))
}

fn header(kind: EntryType, size: u64, mode: u32, modified: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(mode & 0o777);
    header.set_mtime(modified);
    header.set_uid(0);
    header.set_gid(0);
    header
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
