//! The exports that a restored backup brought, which wait in the home until they are imported.
//!
//! While an app has one, that file is its data. It is opaque here: only the data tool reads it (T4).

use std::fs::{self, File};
use std::io::{self, ErrorKind};

use redstone_common::ids::ProjectId;
use redstone_common::{Error, Result, blocking, home};
use redstone_workspace::Environment;

const FOLDER: &str = "restored";

/// From the home's `data/`, as a backup names it.
pub fn name(project: &ProjectId, environment: Environment) -> String {
    format!("{FOLDER}/{project}-{}.tar", environment.as_str())
}

pub fn path(project: &ProjectId, environment: Environment) -> String {
    format!("{}/{}", home::DATA, name(project, environment))
}

pub async fn open(project: &ProjectId, environment: Environment) -> Result<Option<File>> {
    let path = path(project, environment);
    blocking(move || if_there(File::open(&path), "read", &path)).await
}

pub async fn size(project: &ProjectId, environment: Environment) -> Result<Option<u64>> {
    let path = path(project, environment);
    blocking(move || if_there(fs::metadata(&path).map(|file| file.len()), "read", &path)).await
}

/// Durably: if the file came back after a crash, it would replace what the app has written since.
pub async fn remove(project: &ProjectId, environment: Environment) -> Result<()> {
    let (path, folder) = (path(project, environment), format!("{}/{FOLDER}", home::DATA));
    blocking(move || {
        let removed = fs::remove_file(&path).and_then(|()| File::open(folder)?.sync_all());
        if_there(removed, "remove", &path).map(drop)
    })
    .await
}

fn if_there<T>(result: io::Result<T>, verb: &str, path: &str) -> Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(|cause| Error::io(&format!("{verb} {path}"), cause)),
    }
}
