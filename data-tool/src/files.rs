//! Lists and deletes the files in the data folder.

use std::path::Path;

use cap_std::fs::{Metadata, MetadataExt};
use redstone_common::{Error, Result};
use redstone_proto::data_tool::{File, Files, ListFiles, file};

use crate::folder::{Folder, failed};
use crate::sqlite::{COMPANIONS, companion};

pub fn list(folder: &Folder, asked: &ListFiles) -> Result<Files> {
    let inside = folder.checked(&asked.folder)?;
    let unlisted = |cause| failed("list", &inside, cause);
    if !folder.stat(&inside).map_err(unlisted)?.is_dir() {
        return Err(Error::invalid(format!("{inside:?} is not a folder")));
    }
    let mut paths = folder.list(&inside).map_err(unlisted)?;
    paths.retain(|path| *path.to_string_lossy() > *asked.after);
    paths.sort_by_cached_key(|path| path.to_string_lossy().into_owned());
    // The app may remove a file meanwhile.
    let files = paths.iter().filter_map(|path| Some(describe(path, &folder.stat(path).ok()?)));
    Ok(Files { files: files.take(asked.limit as usize).collect() })
}

/// A SQLite file goes with its companions: a stale log would damage the next file of that name.
pub fn delete(folder: &Folder, path: &Path) -> Result<Files> {
    if path.as_os_str().is_empty() {
        return Err(Error::invalid("name a file; `redstone data reset` deletes all of them"));
    }
    let undeleted = |cause| failed("delete", path, cause);
    let found = folder.stat(path).map_err(undeleted)?;
    let name = path.to_string_lossy();
    let mut owners = COMPANIONS.iter().filter_map(|suffix| name.strip_suffix(suffix));
    if let Some(owner) = owners.find(|owner| folder.is_sqlite(Path::new(owner))) {
        return Err(Error::invalid(format!(
            "{name:?} is part of the database {owner:?}, which would be damaged without it"
        )));
    }
    let is_sqlite = folder.is_sqlite(path);
    let removed =
        if found.is_dir() { folder.dir.remove_dir(path) } else { folder.dir.remove_file(path) };
    removed.map_err(undeleted)?;
    for other in COMPANIONS.map(|suffix| companion(path, suffix)) {
        if is_sqlite && folder.stat(&other).is_ok() {
            folder.dir.remove_file(&other).map_err(|cause| failed("delete", &other, cause))?;
        }
    }
    Ok(Files { files: vec![describe(path, &found)] })
}

fn describe(path: &Path, found: &Metadata) -> File {
    let kind = match found.file_type() {
        kind if kind.is_file() => file::Kind::File,
        kind if kind.is_dir() => file::Kind::Folder,
        kind if kind.is_symlink() => file::Kind::Link,
        _ => file::Kind::Other,
    };
    File {
        path: path.to_string_lossy().into(),
        kind: kind.into(),
        size: if found.is_file() { found.len() } else { 0 },
        modified_s: found.mtime(),
    }
}
