//! Packs a local folder as a tar for import. The service judges every entry; this only avoids
//! sending what it would skip unread.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use redstone_common::Result;
use redstone_workspace::is_generated_folder;
use tar::{EntryType, Header};

use super::transfer::local_failure;

pub fn pack(root: &Path, sink: &mut dyn Write) -> Result<()> {
    let mut archive = tar::Builder::new(sink);
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let here = root.join(&folder);
        let unlisted = |cause| local_failure("read", &here, cause);
        let is_package_root = folder.as_os_str().is_empty() || here.join("package.json").is_file();
        for entry in fs::read_dir(&here).map_err(unlisted)? {
            let entry = entry.map_err(unlisted)?;
            let (name, kind) = (entry.file_name(), entry.file_type().map_err(unlisted)?);
            if !kind.is_dir() {
                append(&mut archive, &entry.path(), &folder.join(name), kind)
                    .map_err(|cause| local_failure("read", &entry.path(), cause))?;
            } else if !is_generated(&name, is_package_root) {
                folders.push(folder.join(name));
            } else if !is_generated(&name, false) {
                // One placeholder in it has the service say that the folder was left out.
                append(&mut archive, &entry.path(), &folder.join(name).join("unread"), kind)
                    .map_err(|cause| local_failure("pack", &entry.path(), cause))?;
            }
        }
    }
    archive.finish().map_err(|cause| local_failure("pack", root, cause))
}

fn is_generated(name: &OsStr, is_package_root: bool) -> bool {
    name.to_str().is_some_and(|name| is_generated_folder(name, is_package_root))
}

fn append(
    archive: &mut tar::Builder<impl Write>,
    source: &Path,
    name: &Path,
    kind: fs::FileType,
) -> io::Result<()> {
    let mut header = Header::new_gnu();
    if !kind.is_file() {
        // Sent empty, so that the service names it among what it left out.
        header.set_entry_type(if kind.is_symlink() { EntryType::Symlink } else { EntryType::Fifo });
        header.set_size(0);
        return archive.append_data(&mut header, name, io::empty());
    }
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let file = File::options().read(true).custom_flags(flags.bits()).open(source)?;
    let found = file.metadata()?;
    header.set_size(found.len());
    header.set_mode(found.mode() & 0o777);
    let mut content = file.take(found.len());
    archive.append_data(&mut header, name, &mut content)?;
    match content.limit() {
        0 => Ok(()),
        _ => Err(io::Error::other("it changed while it was being read; try again")),
    }
}
