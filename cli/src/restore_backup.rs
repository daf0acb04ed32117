//! `redstone restore-backup`: unpacks a backup as the data of a new home, whole or not at all.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use redstone_common::{Code, Error, Home, Result, home};
use redstone_workspace::backup::{self, Item};

use crate::client::local_failure;
use crate::output::{Exit, Output};

pub fn run(file: &Path, out: &Output) -> Result<Exit> {
    let home = Home::locate()?;
    let backup = File::open(file).map_err(|cause| local_failure("read", file, cause))?;
    out.step(format!("Restoring {}", file.display()));
    check_first(&backup)?;
    restore(BufReader::new(backup), &home)?;
    let path = home.path().to_string_lossy();
    let text = format!(
        "Restored the backup in {path}; start it with `redstone up`, or the packaged service with `systemctl start redstone`"
    );
    Ok(out.result(&serde_json::json!({ "home": path }), text))
}

fn restore(backup: impl Read, home: &Home) -> Result<()> {
    let data = home.path().join(home::DATA);
    if fs::read_dir(&data).into_iter().flatten().flatten().any(|e| e.file_name() != "lost+found") {
        let advice = "set REDSTONE_HOME to a new folder, or stop Redstone and move that one away";
        let message = format!("{} already holds data; {advice}", data.display());
        return Err(Error::new(Code::AlreadyExists, message));
    }
    home.create()?;
    let failed = |cause| local_failure("write", &data, cause);
    // A folder that is there already may be a mount, which no rename can replace or enter.
    let is_there = data.is_dir();
    let beside = if is_there { &data } else { home.path() };
    let draft = tempfile::Builder::new().prefix(".restoring-").tempdir_in(beside);
    let (draft, folder) = (draft.map_err(failed)?, File::open(beside).map_err(failed)?);
    let unpacked = draft.path().join(home::DATA);
    unpack(backup, &unpacked)?;
    nix::unistd::syncfs(&folder).map_err(|cause| failed(cause.into()))?;
    let moved =
        if is_there { move_entries(&unpacked, &data) } else { fs::rename(&unpacked, &data) };
    moved.and_then(|()| folder.sync_all()).map_err(failed)
}

/// Replaces nothing, in case the service has been started meanwhile. The database goes last, since
/// it is what says that the restore is whole.
fn move_entries(from: &Path, to: &Path) -> io::Result<()> {
    let names = fs::read_dir(from)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort_by_key(|name| Path::new(home::DATABASE).ends_with(name));
    for name in names {
        let (old, new) = (from.join(&name), to.join(&name));
        renameat2(AT_FDCWD, &old, AT_FDCWD, &new, RenameFlags::RENAME_NOREPLACE)?;
    }
    Ok(())
}

/// Checks a backup that can be read twice. One from a pipe is checked only as it is unpacked.
fn check_first(mut backup: &File) -> Result<()> {
    if backup.rewind().is_ok() {
        backup::read(BufReader::new(backup), |_, _| Ok(()))?;
        backup.rewind().map_err(|cause| Error::io("read the backup", cause))?;
    }
    Ok(())
}

fn unpack(backup: impl Read, into: &Path) -> Result<()> {
    backup::read(backup, |path, item| {
        place(item, &into.join(path)).map_err(|cause| local_failure("restore", path, cause))
    })
}

fn place(item: Item, path: &Path) -> io::Result<()> {
    let make = |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder);
    let Item::File { executable, content } = item else { return make(path) };
    path.parent().map_or(Ok(()), make)?;
    let mode = if executable { 0o700 } else { 0o600 };
    io::copy(content, &mut File::options().write(true).create_new(true).mode(mode).open(path)?)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_ENTRY: &str = "redstone-backup";
    const LAST_ENTRY: &str = "end";

    fn backup(entries: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, content) in entries {
            let mut header = tar::Header::new_gnu();
            // Not `set_path`, which would refuse the bad names itself.
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            header.set_cksum();
            archive.append(&header, content.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    #[test]
    fn only_a_whole_backup_is_restored_and_only_into_a_new_home() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().join("home"));
        let (first, file, last) = ((FIRST_ENTRY, "1\n"), ("redstone.db", "rows"), (LAST_ENTRY, ""));
        let refused = [
            (backup(&[first, file]), Code::InvalidArchive),
            (backup(&[file, last]), Code::InvalidArchive),
            (backup(&[first, ("../escape", "x"), last]), Code::InvalidArchive),
            (backup(&[(FIRST_ENTRY, "2\n"), file, last]), Code::InvalidArchive),
            (backup(&[(FIRST_ENTRY, "4\n"), file, last]), Code::NewerFormat),
        ];
        for (bytes, code) in refused {
            assert_eq!(restore(&bytes[..], &home).unwrap_err().code, code);
            assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
        }
        let whole = backup(&[first, file, last]);
        restore(&whole[..], &home).unwrap();
        assert_eq!(fs::read_to_string(home.path().join(home::DATABASE)).unwrap(), "rows");
        assert_eq!(restore(&whole[..], &home).unwrap_err().code, Code::AlreadyExists);
    }

    #[test]
    fn a_folder_that_is_there_is_filled_in_place_and_nothing_in_it_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (home, data) = (Home::at(folder.path()), folder.path().join(home::DATA));
        fs::create_dir_all(data.join("lost+found")).unwrap();
        let whole = backup(&[(FIRST_ENTRY, "1\n"), ("redstone.db", "rows"), (LAST_ENTRY, "")]);
        restore(&whole[..], &home).unwrap();
        assert_eq!(fs::read_dir(&data).unwrap().count(), 2);

        let late = tempfile::tempdir_in(&folder).unwrap();
        fs::write(late.path().join("redstone.db"), "other rows").unwrap();
        move_entries(late.path(), &data).unwrap_err();
        assert_eq!(fs::read_to_string(home.path().join(home::DATABASE)).unwrap(), "rows");
    }
}
