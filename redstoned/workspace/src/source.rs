//! Opens a project's files by path, and words each failure without a host path (W6).

use std::fs::File;
use std::io::{self, ErrorKind};

use nix::sys::stat::FileStat;
use redstone_common::{Code, Error, Result};

use crate::folder::{Folder, is_executable};
use crate::{Entry, Hash, ProjectPath};

/// The two folders of a project.
pub(crate) const FILES: &str = "project";
pub(crate) const PRIVATE: &str = ".redstone";

pub(crate) fn open(root: &Folder, path: &ProjectPath) -> io::Result<(File, FileStat)> {
    let (folder, name) = path.split();
    root.descend(folder)?.open_file(name)
}

pub(crate) fn entry_of(file: File, stat: &FileStat) -> io::Result<Entry> {
    let (hash, size) = Hash::copy(file, io::sink())?;
    Ok(Entry { hash, size, executable: is_executable(stat) })
}

/// The plain file that is at `path` now, if any. A link or special file there is an error.
pub(crate) fn inspect(root: &Folder, path: &ProjectPath) -> Result<Option<Entry>> {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound};
    match open(root, path).and_then(|(file, stat)| entry_of(file, &stat)) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => Ok(None),
        other => other.map(Some).map_err(failed("change", path)),
    }
}

pub(crate) fn failed<'a>(verb: &'a str, path: &'a ProjectPath) -> impl Fn(io::Error) -> Error + 'a {
    move |error| {
        let error = match error.downcast() {
            Ok(carried) => return carried,
            Err(error) => error,
        };
        let reason = match error.kind() {
            ErrorKind::InvalidData => {
                let problem = "its content changed on disk meanwhile, or is damaged";
                return Error::new(Code::Conflict, format!("cannot {verb} {path}: {problem}"));
            }
            ErrorKind::NotFound => return not_found(path),
            ErrorKind::NotADirectory => "one of its folders is a file or a link",
            ErrorKind::IsADirectory | ErrorKind::DirectoryNotEmpty => "it is a folder",
            ErrorKind::Unsupported => "it is a link or a special file",
            _ => return Error::io(&format!("{verb} {path}"), error),
        };
        Error::new(Code::InvalidPath, format!("cannot {verb} {path}: {reason}"))
    }
}

/// Lets a finished error pass through a reader, for [`failed`] to take out again.
pub(crate) fn carry(error: Error) -> io::Error {
    io::Error::other(error)
}

pub(crate) fn not_found(path: &ProjectPath) -> Error {
    Error::new(Code::NotFound, format!("the project has no file {path}"))
}

/// Words a failure that concerns no one file. `action` completes "cannot …".
pub(crate) fn cannot(action: &'static str) -> impl Fn(io::Error) -> Error + Copy {
    move |error| Error::io(action, error)
}
