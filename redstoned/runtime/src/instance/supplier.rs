//! All that an instance's sandboxes get through their files doors: code, secrets and kept paths.

use std::collections::BTreeSet;

use redstone_common::{Result, blocking};
use redstone_proto::door::{Commit, Observation};
use redstone_workspace::{Project, ProjectPath};
use tokio::sync::watch;

use super::source::Source;
use crate::data::{Data, loss_warning};
use crate::files_door::{DoorResult, FilesDoor, Listing};
use crate::outcome::Secrets;

/// Folders whose files are meant for visitors.
const PUBLIC_FOLDERS: [&str; 3] = ["public", "static", "www"];

#[derive(Clone)]
pub struct Supplier {
    pub data: Data,
    pub project: Project,
    pub source: Source,
}

/// What is about to be sent.
pub struct Batch {
    listing: Listing,
    kept: Vec<String>,
}

/// Tells of a change to the project, to its secrets or to how its data is set up.
pub struct Changes {
    project: watch::Receiver<u64>,
    data: watch::Receiver<u64>,
}

impl Changes {
    /// It only rises.
    pub fn version(&mut self) -> u64 {
        *self.project.borrow_and_update() + *self.data.borrow_and_update()
    }

    /// Returns once the version is another. Cancel-safe.
    pub async fn since(&mut self, version: Option<u64>) {
        while Some(self.version()) == version {
            tokio::select! {
                Ok(()) = self.project.changed() => {}
                Ok(()) = self.data.changed() => {}
                else => std::future::pending().await,
            }
        }
    }
}

impl Batch {
    /// The secret files, and the kept ones: those are databases, whatever their names.
    pub fn withheld_paths(&self) -> BTreeSet<ProjectPath> {
        let is_public = |path: &str| path.split('/').any(|name| PUBLIC_FOLDERS.contains(&name));
        let kept = self.kept.iter().filter(|path| !path.ends_with('/') && !is_public(path));
        let mut paths = self.listing.secret_paths();
        paths.extend(kept.filter_map(|path| path.parse::<ProjectPath>().ok()));
        paths
    }
}

impl Supplier {
    pub fn changes(&self) -> Changes {
        Changes { project: self.project.changes(), data: self.data.revisions(self.project.id()) }
    }

    pub async fn batch(&self) -> Result<Batch> {
        let listing = Listing::of(&self.project, Some(Secrets::Real)).await?;
        Ok(Batch { listing, kept: self.data.kept(self.project.id()).await? })
    }

    /// Sends what the door has not had yet.
    pub async fn send(&self, door: &mut FilesDoor, batch: Batch, commit: Commit) -> DoorResult<()> {
        door.send_project(&self.project, batch.listing).await?;
        let (project, environment) = (self.project.clone(), self.source.environment());
        door.send_variables(&blocking(move || project.variables(environment)).await?).await?;
        door.commit(Commit { kept: batch.kept, observe: true, ..commit }).await
    }

    pub async fn send_all(&self, door: &mut FilesDoor, commit: Commit) -> DoorResult<()> {
        self.send(door, self.batch().await?, commit).await
    }

    /// Records what a sandbox says of the app's writes, and returns the warnings that follow.
    pub async fn observe(&self, observation: &Observation, is_edited: bool) -> Result<Vec<String>> {
        let (project, environment) = (self.project.id(), self.source.environment());
        let unkept = self.data.observe(project, environment, observation, is_edited).await?;
        Ok(unkept.iter().map(|path| loss_warning(project, path)).collect())
    }
}
