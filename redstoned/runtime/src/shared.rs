//! What installs, checks and previews have in common.

use std::sync::Arc;

use redstone_common::config::RedstonedSettings;
use redstone_common::ids::{LayerId, ProjectId};
use redstone_common::{Code, Daemon, Error, Result, blocking, rpc};
use redstone_proto::sandboxd::sandbox_config::Kind;
use redstone_store::Db;
use redstone_workspace::{Project, Workspaces};

use crate::Parts;
use crate::files_door::Allowance;
use crate::job_queue::JobQueue;
use crate::layers::{LayerKey, Layers};
use crate::preview::Previews;
use crate::project::Survey;
use crate::sandboxes::{Sandbox, Sandboxes};
use crate::turns::Turns;

pub struct Shared {
    pub settings: Arc<RedstonedSettings>,
    pub db: Db,
    pub sandboxes: Sandboxes,
    pub egressd: rpc::Channel,
    pub layers: Layers,
    pub previews: Previews,
    /// One install at a time in a project, and one for each new layer.
    pub installs: Turns<ProjectId>,
    pub new_layers: Turns<LayerKey>,
    pub jobs: JobQueue,
    workspaces: Workspaces,
}

impl Shared {
    pub fn new(Parts { db, workspaces, settings, starter }: Parts) -> Self {
        let starter =
            starter.into_iter().map(|(path, content)| (path.to_string(), content)).collect();
        Self {
            sandboxes: Sandboxes::new(rpc::connect(Daemon::Sandboxd)),
            egressd: rpc::connect(Daemon::Egressd),
            layers: Layers::new(db.clone()),
            previews: Previews::new(
                rpc::connect(Daemon::Previewd),
                settings.preview.max_live,
                starter,
            ),
            installs: Turns::new(1),
            new_layers: Turns::new(1),
            jobs: JobQueue::new(db.clone(), settings.sandbox.max_jobs as usize),
            settings: Arc::new(settings),
            db,
            workspaces,
        }
    }

    pub async fn project(&self, id: &ProjectId) -> Result<Project> {
        let (workspaces, id) = (self.workspaces.clone(), id.clone());
        blocking(move || workspaces.project(&id)).await
    }

    /// Fails with `NotFound` if `layer`, which it reads, has been removed from the engine, after
    /// forgetting that layer.
    pub async fn create_sandbox(&self, kind: Kind, layer: Option<&LayerId>) -> Result<Sandbox> {
        match (self.sandboxes.create(kind).await, layer) {
            (Err(error), Some(layer)) if error.code == Code::NotFound => {
                self.layers.forget(layer).await?;
                Err(Error::new(
                    Code::NotFound,
                    "the installed packages are gone from the Docker engine; try again",
                ))
            }
            (created, _) => created,
        }
    }

    pub async fn copies_layer(&self, project: &ProjectId, survey: &Survey) -> Result<bool> {
        Ok(survey.writes_into_packages() || self.layers.needs_copy(project).await?)
    }

    /// What comes back from a sandbox is held to the limits of an upload.
    pub fn allowance(&self) -> Allowance {
        let limits = &self.settings.project;
        Allowance {
            files: limits.files.into(),
            file_bytes: u64::from(limits.file_mb) << 20,
            bytes: u64::from(limits.size_mb) << 20,
        }
    }
}
