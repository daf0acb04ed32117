//! A directory handle: the crate's only way to the disk (W3, W4).
//!
//! Each call names one entry of an open folder and follows no link, so nothing that is swapped in
//! along a path can redirect it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, SFlag, fchmodat, fstat, fstatat, mkdirat};
use nix::unistd::{UnlinkatFlags, fsync, syncfs, unlinkat};
use redstone_common::ids::random_hex;

const SAFELY: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC).union(OFlag::O_NONBLOCK);
const AS_FOLDER: OFlag = SAFELY.union(OFlag::O_DIRECTORY);

/// How many folders a removal keeps open at once.
const REMOVAL_DEPTH: usize = 40;

/// Up to this many files are flushed one by one. More are flushed with their whole file system,
/// which is faster but also waits for what other programs wrote.
const FEW_FILES: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Folder,
    /// A regular file with no other name.
    File,
    /// A link of either sort, a FIFO, a socket or a device.
    Special,
}

impl Kind {
    pub fn of(stat: &FileStat) -> Self {
        match SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT {
            SFlag::S_IFDIR => Self::Folder,
            SFlag::S_IFREG if stat.st_nlink <= 1 => Self::File,
            _ => Self::Special,
        }
    }
}

pub(crate) fn is_executable(stat: &FileStat) -> bool {
    stat.st_mode & 0o100 != 0
}

/// The error for an entry of [`Kind::Special`].
pub(crate) fn special() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "it is a link or a special file")
}

/// Turns "not found" into `None`.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[derive(Debug)]
pub(crate) struct Folder(OwnedFd);

impl Folder {
    /// Opens `handle` anew, since one that only names a folder can be neither listed nor flushed.
    pub fn reopen(handle: impl AsFd) -> io::Result<Self> {
        Ok(Self(openat(handle, ".", AS_FOLDER, Mode::empty())?))
    }

    pub fn open(&self, name: impl AsRef<OsStr>) -> io::Result<Self> {
        Ok(Self(openat(&self.0, name.as_ref(), AS_FOLDER, Mode::empty())?))
    }

    /// Opens the folder `name`, after making it if need be.
    pub fn ensure(&self, name: &str) -> io::Result<Self> {
        if let Some(folder) = optional(self.open(name))? {
            return Ok(folder);
        }
        fault_point()?;
        match mkdirat(&self.0, name, Mode::S_IRWXU) {
            Ok(()) | Err(Errno::EEXIST) => self.open(name),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Opens each name of `path` in turn. The empty path is this folder.
    pub fn descend(&self, path: &str) -> io::Result<Self> {
        self.follow(path, |folder, name| folder.open(name))
    }

    pub fn ensure_all(&self, path: &str) -> io::Result<Self> {
        self.follow(path, Self::ensure)
    }

    fn follow(&self, path: &str, step: fn(&Self, &str) -> io::Result<Self>) -> io::Result<Self> {
        let start = Self(self.0.try_clone()?);
        path.split_terminator('/').try_fold(start, |folder, name| step(&folder, name))
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in nix::dir::Dir::openat(&self.0, ".", AS_FOLDER, Mode::empty())? {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(OsStr::from_bytes(name).to_owned()),
            }
        }
        Ok(names)
    }

    pub fn stat(&self, name: impl AsRef<OsStr>) -> io::Result<Option<FileStat>> {
        optional(fstatat(&self.0, name.as_ref(), AtFlags::AT_SYMLINK_NOFOLLOW).map_err(Into::into))
    }

    pub fn kind(&self, name: impl AsRef<OsStr>) -> io::Result<Option<Kind>> {
        Ok(self.stat(name)?.as_ref().map(Kind::of))
    }

    /// Opens a plain file to read. The verdict is on the handle, which cannot be swapped.
    pub fn open_file(&self, name: &str) -> io::Result<(File, FileStat)> {
        let handle = match openat(&self.0, name, SAFELY | OFlag::O_NOCTTY, Mode::empty()) {
            Err(Errno::ELOOP | Errno::ENXIO | Errno::ENODEV) => return Err(special()),
            other => other?,
        };
        let stat = fstat(&handle)?;
        match Kind::of(&stat) {
            Kind::File => Ok((handle.into(), stat)),
            Kind::Folder => Err(ErrorKind::IsADirectory.into()),
            Kind::Special => Err(special()),
        }
    }

    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.open_file(name)?.0.read_to_end(&mut content)?;
        Ok(content)
    }

    /// Makes a file that did not exist: nothing is ever written in place.
    pub fn create(&self, name: &str, executable: bool) -> io::Result<File> {
        fault_point()?;
        let mode = Mode::from_bits_truncate(if executable { 0o700 } else { 0o600 });
        let flags = SAFELY | OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL;
        Ok(openat(&self.0, name, flags, mode)?.into())
    }

    /// Gives the file `name` this content, atomically and durably.
    pub fn replace(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let draft = format!("{name}.new");
        optional(self.remove_file(&draft))?;
        let mut file = self.create(&draft, false)?;
        file.write_all(content)?;
        file.sync_all()?;
        self.rename(&draft, self, name)?;
        self.sync()
    }

    pub fn rename(&self, name: impl AsRef<OsStr>, to: &Self, new_name: &str) -> io::Result<()> {
        fault_point()?;
        Ok(renameat(&self.0, name.as_ref(), &to.0, new_name)?)
    }

    pub fn remove_file(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        fault_point()?;
        Ok(unlinkat(&self.0, name.as_ref(), UnlinkatFlags::NoRemoveDir)?)
    }

    pub fn remove_empty(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        fault_point()?;
        Ok(unlinkat(&self.0, name.as_ref(), UnlinkatFlags::RemoveDir)?)
    }

    /// Removes `name` and all that it holds, however deep and whatever its permissions (W15).
    pub fn remove_all(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        self.remove_below(name.as_ref(), None, 0)
    }

    fn remove_below(&self, name: &OsStr, top: Option<&Self>, depth: usize) -> io::Result<()> {
        let Some(stat) = self.stat(name)? else { return Ok(()) };
        if Kind::of(&stat) != Kind::Folder {
            return self.remove_file(name);
        }
        if stat.st_mode & 0o700 != 0o700 {
            let unlock = |links| fchmodat(&self.0, name, Mode::S_IRWXU, links);
            match unlock(FchmodatFlags::NoFollowSymlink) {
                // Before 2.39, glibc needs /proc for that, and a confined daemon has none.
                Err(Errno::EOPNOTSUPP) if self.kind(name)? == Some(Kind::Folder) => {
                    unlock(FchmodatFlags::FollowSymlink)?;
                }
                other => other?,
            }
        }
        if let Some(top) = top.filter(|_| depth == REMOVAL_DEPTH) {
            // Lifted to the top, where a later round finds it.
            return self.rename(name, top, &random_hex(8));
        }
        let folder = self.open(name)?;
        loop {
            let children = folder.names()?;
            if children.is_empty() {
                return self.remove_empty(name);
            }
            for child in children {
                folder.remove_below(&child, top.or(Some(&folder)), depth + 1)?;
            }
        }
    }

    /// Removes from the folder `name`, if there is one, each entry that is not needed.
    pub fn sweep(&self, name: &str, is_needed: impl Fn(&str) -> bool) -> io::Result<()> {
        let Some(folder) = optional(self.open(name))? else { return Ok(()) };
        let names = folder.names()?;
        let mut unneeded = names.iter().filter(|name| !name.to_str().is_some_and(&is_needed));
        unneeded.try_for_each(|name| folder.remove_all(name))
    }

    /// Makes this folder's list of names durable.
    pub fn sync(&self) -> io::Result<()> {
        Ok(fsync(&self.0)?)
    }

    /// Makes everything on this file system durable.
    pub fn sync_everything(&self) -> io::Result<()> {
        Ok(syncfs(&self.0)?)
    }
}

/// Makes a batch of files and folders durable in the cheapest way for its size.
#[derive(Default)]
pub(crate) struct Flush {
    handles: Vec<OwnedFd>,
    many: bool,
}

impl Flush {
    pub fn file(&mut self, file: File) {
        self.many |= self.handles.len() == FEW_FILES;
        if !self.many {
            self.handles.push(file.into());
        }
    }

    pub fn folder(&mut self, folder: Folder) {
        self.file(folder.0.into());
    }

    /// Whether it still matters which files and folders are named.
    pub fn is_selective(&self) -> bool {
        !self.many
    }

    pub fn finish(self, within: &Folder) -> io::Result<()> {
        if self.many {
            return within.sync_everything();
        }
        Ok(self.handles.iter().try_for_each(fsync)?)
    }
}

/// Comes before each change to the disk, so that tests can fail or stop at every one.
fn fault_point() -> io::Result<()> {
    #[cfg(test)]
    crate::faults::reach()?;
    Ok(())
}
