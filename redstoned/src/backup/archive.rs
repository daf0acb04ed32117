//! Writes a backup: a copy of the database, and each project that the copy lists, with its data
//! and its live release.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;

use redstone_common::{Error, Result, home};
use redstone_runtime::{Data, Environment, Runtime};
use redstone_store::Db;
use redstone_workspace::Workspaces;
use redstone_workspace::backup::{Projects, Writer};
use tokio::runtime::Handle;

use crate::catalog;
use crate::names::quoted;

pub struct Written {
    /// What was left out.
    pub notices: Vec<String>,
    /// All of some app's data was.
    pub is_partial: bool,
}

/// Blocks for as long as `sink` does, and holds up nothing else meanwhile.
pub fn write(
    db: &Db,
    workspaces: &Workspaces,
    running: &Runtime,
    may_be_partial: bool,
    sink: &mut dyn Write,
) -> Result<Written> {
    let failed = |cause| Error::io("write the backup", cause);
    let scratch = tempfile::tempdir().map_err(failed)?;
    let copy = scratch.path().join("database");
    let (runtime, mut apps) = (Handle::current(), Vec::new());
    let (data, releases) = (running.data(), runtime.block_on(running.apps().hold_for_backup()));
    let mut release_files = BTreeSet::new();
    // The copy says which projects belong: one made after it is left out, and one deleted after it
    // is kept.
    let projects = Projects::hold(workspaces, || {
        let _until_the_copy_is_read = runtime.block_on(data.hold_all(db))?;
        db.copy_to(&copy)?;
        let copy = Db::open(&copy)?;
        apps = runtime.block_on(data.hold_all(&copy))?;
        Data::detach(&copy)?;
        release_files = releases.keep_live(&copy)?;
        copy.call_blocking(|db| catalog::ready_ids(db))
    })?;
    let mut backup = Writer::new(sink)?;
    backup.file(in_data(home::DATABASE), File::open(&copy).map_err(failed)?)?;
    drop(scratch);
    projects.write(&mut backup, in_data(home::WORKSPACES))?;
    for path in &release_files {
        backup.file(in_data(&path.to_string_lossy()), File::open(path).map_err(failed)?)?;
    }
    let (mut notices, mut is_partial) = (Vec::new(), false);
    for app in apps {
        let export =
            runtime.block_on(data.export_held(&app, tempfile::tempfile().map_err(failed)?));
        let export = export.and_then(|export| match app.environment {
            Environment::Published => releases.check_data(&app.project).map(|()| export),
            Environment::Preview => Ok(export),
        });
        let (name, whose) = (quoted(&app.project_name), app.environment.as_str());
        let what = format!("the {whose} data of {name} ({})", app.project);
        match export {
            Ok(None) => {}
            Ok(Some(export)) => {
                notices.extend(export.notices.iter().map(|text| format!("In {what}: {text}")));
                backup.file(&app.entry(), export.file)?;
            }
            Err(error) if may_be_partial => {
                notices.push(format!("The backup lacks {what}: {error}"));
                is_partial = true;
            }
            Err(Error { code, message }) => {
                let refusal = format!("no backup was made, since it would lack {what}: {message}");
                return Err(Error::new(
                    code,
                    format!("{refusal}; `--partial` makes one without it"),
                ));
            }
        }
    }
    backup.finish().map(|_| Written { notices, is_partial })
}

fn in_data(path: &str) -> &str {
    &path[home::DATA.len() + 1..]
}
