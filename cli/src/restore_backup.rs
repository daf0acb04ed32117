//! `redstone restore-backup`: unpacks a backup as the data of a new home, whole or not at all.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Component, Path};

use redstone_common::backup::{FIRST_ENTRY, FORMAT, LAST_ENTRY};
use redstone_common::{Code, Error, Home, Result, home};

use crate::client::local_failure;
use crate::output::{Exit, Output};

const DRAFT: &str = ".restoring-";

pub fn run(file: &Path, out: &Output) -> Result<Exit> {
    let home = Home::locate()?;
    let backup = File::open(file).map_err(|cause| local_failure("read", file, cause))?;
    out.step(format!("Restoring {}", file.display()));
    restore(BufReader::new(backup), &home)?;
    let path = home.path().to_string_lossy();
    let text = format!(
        "Restored the backup in {path}; start it with `redstone up`, or the packaged service with `systemctl start redstone`"
    );
    Ok(out.result(&serde_json::json!({ "home": path }), text))
}

fn restore(backup: impl Read, home: &Home) -> Result<()> {
    let data = home.path().join(home::DATA);
    // It may be a filesystem of its own, or hold what an interrupted restore left.
    let is_data = |name: &str| name != "lost+found" && !name.starts_with(DRAFT);
    let mut present = fs::read_dir(&data).into_iter().flatten().flatten();
    if present.any(|entry| is_data(&entry.file_name().to_string_lossy())) {
        let advice = "set REDSTONE_HOME to a new folder, or stop Redstone and move that one away";
        let message = format!("{} already holds data; {advice}", data.display());
        return Err(Error::new(Code::AlreadyExists, message));
    }
    home.create()?;
    let failed = |cause| local_failure("write", &data, cause);
    let is_new = DirBuilder::new().mode(0o700).create(&data).is_ok();
    let restored = tempfile::Builder::new().prefix(DRAFT).tempdir_in(&data).map_err(failed);
    let restored = restored.and_then(|draft| {
        unpack(backup, draft.path())?;
        move_up(draft.path(), &data).map_err(failed)
    });
    if is_new && restored.is_err() {
        let _ = fs::remove_dir(&data);
    }
    restored
}

/// The database goes last, since it is what says that the projects exist.
fn move_up(draft: &Path, data: &Path) -> io::Result<()> {
    let folder = File::open(data)?;
    nix::unistd::syncfs(&folder)?;
    let names = fs::read_dir(draft)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort_by_key(|name| Path::new(home::DATABASE).ends_with(name));
    names.iter().try_for_each(|name| fs::rename(draft.join(name), data.join(name)))?;
    folder.sync_all()
}

fn unpack(backup: impl Read, into: &Path) -> Result<()> {
    let damaged = || {
        let message = "this is not a whole backup; use a file that `redstone backup` wrote";
        Error::new(Code::InvalidArchive, message)
    };
    let mut archive = tar::Archive::new(backup);
    let mut entries = archive.entries().map_err(|_| damaged())?.map_while(io::Result::ok);
    let first = entries.next().filter(|entry| *entry.path_bytes() == *FIRST_ENTRY.as_bytes());
    let format = first.and_then(|entry| io::read_to_string(entry.take(16)).ok());
    match format.and_then(|text| text.trim().parse::<u32>().ok()).ok_or_else(damaged)? {
        ..=FORMAT => {}
        newer => {
            let message = format!(
                "the backup has format {newer} and this Redstone reads up to {FORMAT}; upgrade it"
            );
            return Err(Error::new(Code::NewerFormat, message));
        }
    }
    for mut entry in entries {
        let path = entry.path().map_err(|_| damaged())?.into_owned();
        if path == Path::new(LAST_ENTRY) {
            return Ok(());
        }
        let kind = entry.header().entry_type();
        let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        if !stays_inside || !(kind.is_file() || kind.is_dir()) {
            return Err(damaged());
        }
        place(&mut entry, &into.join(&path)).map_err(|e| local_failure("restore", &path, e))?;
    }
    Err(damaged())
}

fn place(entry: &mut tar::Entry<impl Read>, path: &Path) -> io::Result<()> {
    let make = |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder);
    if entry.header().entry_type().is_dir() {
        return make(path);
    }
    path.parent().map_or(Ok(()), make)?;
    let mode = 0o600 | (entry.header().mode()? & 0o100);
    io::copy(entry, &mut File::options().write(true).create_new(true).mode(mode).open(path)?)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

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
            (backup(&[(FIRST_ENTRY, "2\n"), file, last]), Code::NewerFormat),
        ];
        for (bytes, code) in refused {
            assert_eq!(restore(&bytes[..], &home).unwrap_err().code, code);
            assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
        }
        let whole = backup(&[first, file, last]);
        fs::create_dir_all(home.path().join(home::DATA).join("lost+found")).unwrap();
        restore(&whole[..], &home).unwrap();
        assert_eq!(fs::read_to_string(home.path().join(home::DATABASE)).unwrap(), "rows");
        assert_eq!(restore(&whole[..], &home).unwrap_err().code, Code::AlreadyExists);
    }
}
