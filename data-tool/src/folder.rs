//! The data folder, through a handle that no link or path can lead out of.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};
use nix::fcntl::OFlag;
use redstone_common::{Code, Error, Result};

use crate::database::volume_full;

pub const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";

pub struct Folder {
    pub dir: Dir,
    /// For SQLite, which opens files by their names.
    pub path: PathBuf,
}

impl Folder {
    pub fn new(path: &Path) -> io::Result<Self> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        Ok(Self { dir, path: path.canonicalize()? })
    }

    /// A path as a person gives it, in its plain form. None of its folders may be a link.
    pub fn checked(&self, path: &str) -> Result<PathBuf> {
        let given = Path::new(path);
        let inside = given.strip_prefix(&self.path).unwrap_or(given);
        let plain: PathBuf = inside.iter().filter(|name| *name != ".").collect();
        if plain.is_absolute()
            || path.contains('\0')
            || plain.iter().any(|name| name == "..")
            || self.is_behind_link(&plain)
        {
            let message = format!("{path:?} is not a path inside the data folder");
            return Err(Error::new(Code::InvalidPath, message));
        }
        Ok(plain)
    }

    pub fn is_behind_link(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|above| self.stat(above).is_ok_and(|found| found.is_symlink()))
    }

    pub fn stat(&self, path: &Path) -> io::Result<Metadata> {
        self.dir.symlink_metadata(Path::new(".").join(path))
    }

    /// Opens a regular file, and never waits for a pipe.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let special = || io::Error::new(ErrorKind::InvalidInput, "it is not a regular file");
        if !self.stat(path)?.is_file() {
            return Err(special());
        }
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(OFlag::O_NONBLOCK.bits());
        let file = self.dir.open_with(path, &options)?.into_std();
        if file.metadata()?.is_file() { Ok(file) } else { Err(special()) }
    }

    /// The paths in one folder, in order.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let entries = self.dir.read_dir(Path::new(".").join(folder))?;
        let mut paths: Vec<_> =
            entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect::<io::Result<_>>()?;
        paths.sort();
        Ok(paths)
    }

    /// Closing a file drops this process's locks on it, so no database may be open meanwhile.
    pub fn is_sqlite(&self, path: &Path) -> bool {
        let mut header = [0; SQLITE_HEADER.len()];
        let read = self.open(path).and_then(|mut file| file.read_exact(&mut header));
        read.is_ok() && header[..] == *SQLITE_HEADER
    }
}

/// `verb` completes "cannot … PATH".
pub fn failed(verb: &str, path: &Path, cause: io::Error) -> Error {
    let cannot = format!("cannot {verb} {path:?} in the data folder");
    match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            Error::new(Code::NotFound, format!("there is no {path:?} in the data folder"))
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => volume_full(),
        ErrorKind::DirectoryNotEmpty => Error::invalid(format!("{cannot}: empty it first")),
        ErrorKind::InvalidInput | ErrorKind::InvalidFilename | ErrorKind::PermissionDenied => {
            Error::invalid(format!("{cannot}: {cause}"))
        }
        _ => Error::new(Code::Internal, format!("{cannot}: {cause}")),
    }
}
