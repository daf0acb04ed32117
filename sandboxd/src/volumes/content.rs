//! One state of a volume on disk: the live one, a snapshot, or one that is being made or erased.
//!
//! Each is a folder, so one rename puts it in place with all that belongs to it.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use redstone_common::home::{VOLUME_TEMPLATE, VOLUMES};
use redstone_common::ids::{DataSnapshotId, VolumeId};
use redstone_common::volume_paths::{self, DATABASE, FILES, FOLDERS, IMAGE};

use super::image_copy;
use crate::sandbox_spec::Form;

/// Names the volume whose uid owns the files. Its time is that of the last use.
const OWNER: &str = "owner";
/// The bytes in use, if nothing can have changed them since they were counted.
const USED: &str = "used";

#[derive(Clone, Debug)]
pub struct Content(pub PathBuf);

/// The size of new images, or nothing where the kernel cannot cap volumes.
pub fn template_bytes() -> Option<u64> {
    fs::metadata(VOLUME_TEMPLATE).ok().map(|template| template.len())
}

pub fn new_form() -> Form {
    if template_bytes().is_some() { Form::Image } else { Form::Folders }
}

/// The entries of `folder` that are named by an id of this type.
pub fn ids_in<Id: std::str::FromStr>(folder: impl AsRef<Path>) -> io::Result<Vec<Id>> {
    let Some(entries) = if_present(fs::read_dir(folder))? else { return Ok(Vec::new()) };
    let names: io::Result<Vec<_>> = entries.map(|entry| Ok(entry?.file_name())).collect();
    Ok(names?.iter().filter_map(|name| name.to_str()?.parse().ok()).collect())
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Content {
    pub fn live(volume: &VolumeId) -> Self {
        Self(volume_paths::live(volume))
    }

    pub fn snapshot(volume: &VolumeId, snapshot: &DataSnapshotId) -> Self {
        Self(volume_paths::folder(volume).join(snapshot.as_str()))
    }

    pub fn image(&self) -> PathBuf {
        self.0.join(IMAGE)
    }

    pub fn folders(&self) -> PathBuf {
        self.0.join(FOLDERS)
    }

    /// An empty one has none.
    pub fn form(&self) -> io::Result<Option<Form>> {
        Ok(match (self.image().try_exists()?, self.folders().try_exists()?) {
            (true, _) => Some(Form::Image),
            (_, true) => Some(Form::Folders),
            _ => None,
        })
    }

    pub fn owner(&self) -> io::Result<VolumeId> {
        fs::read_to_string(self.0.join(OWNER))?.trim().parse().map_err(io::Error::other)
    }

    pub fn set_owner(&self, owner: &VolumeId) -> io::Result<()> {
        let mut file = File::create_new(self.0.join(OWNER))?;
        writeln!(file, "{owner}")?;
        file.sync_all()
    }

    pub fn last_used(&self) -> Option<SystemTime> {
        fs::metadata(self.0.join(OWNER)).and_then(|owner| owner.modified()).ok()
    }

    pub fn mark_used(&self) -> io::Result<()> {
        File::open(self.0.join(OWNER))?.set_modified(SystemTime::now())
    }

    pub fn recorded_bytes(&self) -> Option<u64> {
        fs::read_to_string(self.0.join(USED)).ok()?.strip_suffix('\n')?.parse().ok()
    }

    /// Without a record, the bytes are counted again.
    pub fn record_bytes(&self, bytes: u64) {
        let _ = fs::write(self.0.join(USED), format!("{bytes}\n"));
    }

    pub fn forget_bytes(&self) -> io::Result<()> {
        if_present(fs::remove_file(self.0.join(USED))).map(drop)
    }

    /// What it takes on the host.
    pub fn disk_bytes(&self) -> u64 {
        match fs::metadata(self.image()) {
            Ok(image) => image.blocks() * 512,
            Err(_) => self.recorded_bytes().unwrap_or(0),
        }
    }

    /// Makes a folder into an empty volume.
    pub fn format(&self, form: Form, owner: &VolumeId) -> io::Result<()> {
        self.set_owner(owner)?;
        if form == Form::Image {
            return image_copy::copy(Path::new(VOLUME_TEMPLATE), &self.image())?.sync_all();
        }
        for (name, mode) in [("", 0o755), (FILES, 0o777), (DATABASE, 0o777)] {
            let folder = self.folders().join(name);
            fs::create_dir(&folder)?;
            fs::set_permissions(&folder, Permissions::from_mode(mode))?;
            File::open(folder)?.set_modified(SystemTime::UNIX_EPOCH)?;
        }
        File::open(self.folders())?.sync_all()
    }

    /// Whether nothing was ever made in its folders. Only their owner can set their times back.
    pub fn is_untouched(&self) -> bool {
        [FILES, DATABASE].iter().all(|name| {
            fs::metadata(self.folders().join(name)).is_ok_and(|folder| folder.mtime() == 0)
        })
    }

    /// Takes the place of `target` in one step. What was there is then here.
    pub fn swap_with(&self, target: &Content) -> io::Result<()> {
        let parent = target.0.parent().unwrap_or(Path::new(VOLUMES));
        fs::create_dir_all(parent)?;
        File::open(&self.0)?.sync_all()?;
        match renameat2(AT_FDCWD, &self.0, AT_FDCWD, &target.0, RenameFlags::RENAME_EXCHANGE) {
            Err(Errno::ENOENT) => fs::rename(&self.0, &target.0)?,
            swapped => swapped?,
        }
        [parent, Path::new(VOLUMES)].iter().try_for_each(|folder| File::open(folder)?.sync_all())
    }

    /// Removes it if that takes no look into an app's folders, and says whether it did.
    pub fn remove_if_bare(&self) -> io::Result<bool> {
        for name in [FILES, DATABASE] {
            match if_present(fs::remove_dir(self.folders().join(name))) {
                Err(cause) if cause.kind() == ErrorKind::DirectoryNotEmpty => return Ok(false),
                removed => removed?,
            };
        }
        if_present(fs::remove_dir_all(&self.0)).map(|_| true)
    }
}
