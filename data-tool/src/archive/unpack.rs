//! Fills an empty volume, within its cap. Whoever asked throws the volume away if this fails.

use std::cell::Cell;
use std::fs::Permissions;
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use cap_std::fs::OpenOptions;
use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::Transferred;
use tar::{Archive, EntryType};

use super::checksums::{Checksums, Digesting};
use super::format::{
    CHECKSUMS, FILES, FILES_TIMES_CAP, MANIFEST, SQL, check_manifest, damaged, refused,
};
use super::links::stays_inside;
use crate::folder::{Folder, failed};
use crate::postgres::{self, Server};

/// The tar reader keeps an entry's long name and attributes in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// What a file or a folder costs besides its content, so that their number is bounded too.
const ENTRY_BYTES: u64 = 256;
const MAX_LIST_BYTES: u64 = 128 << 20;
/// As text, a database can be larger than on disk, where it is compressed.
const SQL_TIMES_CAP: u64 = 16;

static ZEROS: [u8; 64 << 10] = [0; 64 << 10];

pub struct Destination<'a> {
    pub folder: &'a Folder,
    pub server: Option<&'a Server>,
    pub max_bytes: u64,
    pub timeout_s: u32,
}

pub struct Unpacking<'a> {
    to: &'a Destination<'a>,
    /// What it takes of the volume, and how long its files are.
    charged: u64,
    file_bytes: u64,
    pub summary: Transferred,
}

impl<'a> Unpacking<'a> {
    pub fn new(to: &'a Destination<'a>) -> Self {
        Self { to, charged: 0, file_bytes: 0, summary: Transferred::default() }
    }

    /// Takes the entries in any order, so that an export may be unpacked and packed again.
    pub fn tar(&mut self, input: impl Read) -> Result<()> {
        let allowed = Cell::new(MAX_HEADER_BYTES);
        let mut archive = Archive::new(Metered { inner: input, allowed: &allowed });
        let (mut checksums, mut listed, mut has_manifest) = (Checksums::default(), None, false);
        let (mut wrapper, mut folders, mut sql_result) = (PathBuf::new(), Vec::new(), Ok(()));
        let mut links = Vec::new();
        for (index, entry) in archive.entries().map_err(damaged)?.enumerate() {
            let mut entry = entry.map_err(damaged)?;
            let (kind, size) = (entry.header().entry_type(), entry.size());
            let mode = entry.header().mode().map_err(damaged)? & 0o777;
            let modified = entry.header().mtime().unwrap_or_default();
            let path = plain(&entry.path().map_err(damaged)?)?;
            let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
            if index == 0 && kind.is_dir() && !path.starts_with(FILES) {
                wrapper.clone_from(&path);
            }
            let name = path.strip_prefix(&wrapper).unwrap_or(&path);
            self.charge(ENTRY_BYTES)?;
            allowed.set(size.saturating_add(MAX_HEADER_BYTES));
            let mut content = Digesting::new(&mut entry);
            match (kind, name.strip_prefix(FILES).ok(), name.to_str()) {
                (EntryType::Directory, _, Some("")) | (EntryType::XGlobalHeader, ..) => {}
                (EntryType::Directory, Some(inside), _) => {
                    let made = self.to.folder.dir.create_dir_all(Path::new(".").join(inside));
                    made.map_err(|cause| self.unwritten(inside, cause))?;
                    folders.push((inside.to_owned(), mode));
                }
                (EntryType::Regular, Some(inside), _) => {
                    self.file(inside, mode, modified, &mut content)?
                }
                (EntryType::Symlink, Some(inside), _) if stays_inside(inside, &target) => {
                    self.charge((inside.as_os_str().len() + target.as_os_str().len()) as u64)?;
                    links.push((inside.to_owned(), target));
                }
                (EntryType::Regular, _, Some(MANIFEST)) if !has_manifest => {
                    check_manifest(&whole(&mut content)?)?;
                    has_manifest = true;
                }
                (EntryType::Regular, _, Some(CHECKSUMS)) => listed = Some(whole(&mut content)?),
                (EntryType::Regular, _, Some(SQL)) if !self.summary.postgres => {
                    // Damage explains a failed statement better than the server can.
                    sql_result = match self.sql(&mut content) {
                        Err(error) if error.code != Code::InvalidArchive => return Err(error),
                        result => result,
                    };
                    let mut rest = (&mut content).take(self.to.max_bytes * SQL_TIMES_CAP);
                    io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
                }
                (EntryType::Regular | EntryType::Directory, ..) => return Err(no_export(&path)),
                _ => {
                    return Err(refused(format!(
                        "{path:?} is a link that may lead out of the data folder, or a special file; remove it"
                    )));
                }
            }
            if kind.is_file() && content.bytes < size {
                return Err(damaged(format!("it ends inside {name:?}")));
            }
            if kind.is_file() && name != Path::new(CHECKSUMS) {
                checksums.add(name, content);
            }
            allowed.set(MAX_HEADER_BYTES);
        }
        // The checksum of a gzip comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
        let missing = |name: &str| damaged(format!("it has no {name}"));
        checksums.check(&listed.ok_or_else(|| missing(CHECKSUMS))?)?;
        if !has_manifest {
            return Err(missing(MANIFEST));
        }
        sql_result?;
        self.make_links(links)?;
        self.set_modes(folders)
    }

    pub fn sql(&mut self, input: impl Read) -> Result<()> {
        let server = self.to.server.ok_or_else(|| {
            let message = "this file holds a PostgreSQL database, and the project has none; run \
                `redstone db add PROJECT` first";
            Error::new(Code::UnsupportedOperation, message)
        })?;
        self.summary.postgres = true;
        let mut input = BufReader::new(input.take(self.to.max_bytes * SQL_TIMES_CAP));
        let count = postgres::restore(server, self.to.timeout_s, &mut input);
        let left = input.get_ref().limit();
        self.summary.bytes += self.to.max_bytes * SQL_TIMES_CAP - left;
        match count {
            _ if left == 0 => Err(self.too_large()),
            Err(error) if error.code == Code::DiskFull => Err(self.too_large()),
            Ok(0) => Err(refused("the file holds no SQL statement")),
            other => other.map(drop),
        }
    }

    pub fn file(
        &mut self,
        path: &Path,
        mode: u32,
        modified: u64,
        mut content: impl Read,
    ) -> Result<()> {
        let dir = &self.to.folder.dir;
        let created = dir
            .create_dir_all(Path::new(".").join(path.parent().unwrap_or(path)))
            .and_then(|()| dir.open_with(path, OpenOptions::new().write(true).create_new(true)));
        let file = created.map_err(|cause| self.unwritten(path, cause))?.into_std();
        let (mut buffer, mut size) = (vec![0; ZEROS.len()], 0);
        while let length @ 1.. = content.read(&mut buffer).map_err(damaged)? {
            let part = &buffer[..length];
            // Zeros become holes, as they may have been.
            if part != &ZEROS[..length] {
                self.charge(length as u64)?;
                file.write_all_at(part, size).map_err(|cause| self.unwritten(path, cause))?;
            }
            size += length as u64;
            self.file_bytes += length as u64;
            if self.file_bytes > self.to.max_bytes * FILES_TIMES_CAP {
                return Err(self.too_large());
            }
        }
        self.summary.bytes += size;
        self.summary.files += 1;
        let modified = UNIX_EPOCH + Duration::from_secs(modified.min(u32::MAX.into()));
        file.set_len(size)
            .and_then(|()| file.set_modified(modified))
            .and_then(|()| file.set_permissions(Permissions::from_mode(mode)))
            .map_err(|cause| self.unwritten(path, cause))
    }

    /// After the files, so that nothing is written through one.
    fn make_links(&self, links: Vec<(PathBuf, PathBuf)>) -> Result<()> {
        for (path, target) in links {
            let made = match self.to.folder.is_behind_link(&path) {
                true => Err(ErrorKind::NotADirectory.into()),
                false => self.to.folder.dir.symlink(target, &path),
            };
            made.map_err(|cause| self.unwritten(&path, cause))?;
        }
        Ok(())
    }

    /// Last, and the deepest first, since a mode may forbid writing. The data folder keeps its own.
    fn set_modes(&self, mut folders: Vec<(PathBuf, u32)>) -> Result<()> {
        folders.sort();
        for (path, mode) in folders.iter().rev().filter(|(path, _)| !path.as_os_str().is_empty()) {
            // The folder was made before any link, so its path leads through none.
            std::fs::set_permissions(self.to.folder.path.join(path), Permissions::from_mode(*mode))
                .map_err(|cause| self.unwritten(path, cause))?;
        }
        Ok(())
    }

    fn charge(&mut self, bytes: u64) -> Result<()> {
        self.charged += bytes;
        if self.charged > self.to.max_bytes { Err(self.too_large()) } else { Ok(()) }
    }

    fn too_large(&self) -> Error {
        let cap = self.to.max_bytes >> 20;
        let message = format!("the data does not fit in an app's {cap} MB; raise data.size_mb");
        Error::new(Code::LimitExceeded, message)
    }

    fn unwritten(&self, path: &Path, cause: io::Error) -> Error {
        match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => self.too_large(),
            ErrorKind::AlreadyExists | ErrorKind::NotADirectory | ErrorKind::NotFound => {
                damaged(format!("{path:?} clashes with another of its paths"))
            }
            _ => failed("write", path, cause),
        }
    }
}

fn plain(path: &Path) -> Result<PathBuf> {
    let name = |part| match part {
        Component::Normal(name) => Ok(name),
        _ => Err(refused(format!("the path {path:?} leads out of the data folder"))),
    };
    path.components().filter(|part| *part != Component::CurDir).map(name).collect()
}

fn whole(content: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    content.take(MAX_LIST_BYTES).read_to_end(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

fn no_export(path: &Path) -> Error {
    refused(format!(
        "{path:?} has no place in an export of an app's data; import a file that `redstone data \
         export` made"
    ))
}

struct Metered<'a, R> {
    inner: R,
    allowed: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let left = self.allowed.get().checked_sub(length as u64);
        self.allowed.set(left.ok_or_else(|| io::Error::other("too much lies between its files"))?);
        Ok(length)
    }
}
