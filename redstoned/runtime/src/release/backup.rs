//! What a backup holds of published apps: each live release with its packages (T6).

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result};
use redstone_store::Db;

use super::apps::Apps;
use super::records;
use super::storage::{HeldFiles, packages_path};
use crate::sealed::bundle::Part;

pub struct HeldReleases {
    apps: Apps,
    /// How many switches each app had finished.
    switches: HashMap<ProjectId, u64>,
    _files: HeldFiles,
}

impl Apps {
    /// Call this before the database is copied.
    pub async fn hold_for_backup(&self) -> HeldReleases {
        let _files = self.storage.hold().await;
        let switches = self.all().into_iter().map(|app| {
            let state = app.state();
            (app.project.clone(), state.switches - u64::from(state.incoming.is_some()))
        });
        HeldReleases { apps: self.clone(), switches: switches.collect(), _files }
    }
}

impl HeldReleases {
    /// Leaves only the live releases in the database's `copy`, and returns the paths of their
    /// files. Blocks.
    pub fn keep_live(&self, copy: &Db) -> Result<BTreeSet<PathBuf>> {
        let stored = copy.call_blocking(|db| {
            records::keep_only_live(db)?;
            records::stored(db)
        })?;
        let paths = stored.iter().flat_map(|(id, packages)| {
            let parts = [Part::Source, Part::Output].map(|part| part.path(id));
            parts.into_iter().chain(packages.iter().map(packages_path))
        });
        Ok(paths.filter(|path| path.exists()).collect())
    }

    /// Fails unless the published data, as it has just been read, is that of the release in the copy.
    pub fn check_data(&self, project: &ProjectId) -> Result<()> {
        let before = self.switches.get(project).copied().unwrap_or(0);
        if self.apps.get(project).is_some_and(|app| app.state().switches != before) {
            let message = "it was being published or rolled back meanwhile; try again";
            return Err(Error::new(Code::Conflict, message));
        }
        Ok(())
    }
}
