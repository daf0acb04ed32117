//! The helpers, stores and queues that installs, checks and instances all work with.

use std::sync::Arc;

use redstone_common::config::RedstonedSettings;
use redstone_common::fair_queue::FairQueue;
use redstone_common::ids::{LayerId, ProjectId};
use redstone_common::{Code, Daemon, Error, Result, blocking, rpc};
use redstone_proto::sandboxd::sandbox_config::Kind;
use redstone_store::Db;
use redstone_workspace::{Project, Workspaces};

use crate::connections::Connections;
use crate::files_door::Allowance;
use crate::job_queue::JobQueue;
use crate::layers::{LayerKey, Layers};
use crate::project::{Files, Survey};
use crate::routes::Routes;
use crate::sandboxes::{SandboxHandle, Sandboxes};
use crate::standbys::Standbys;
use crate::volumes::Volumes;

pub struct Services {
    pub settings: Arc<RedstonedSettings>,
    pub db: Db,
    pub sandboxes: Sandboxes,
    pub volumes: Volumes,
    pub egressd: rpc::Channel,
    pub connections: Connections,
    pub layers: Layers,
    pub routes: Routes,
    /// One install at a time in a project, and one for each new layer.
    pub installs: FairQueue<ProjectId>,
    pub new_layers: FairQueue<LayerKey>,
    pub jobs: JobQueue,
    pub standbys: Standbys,
    /// The files of each starter that the warm pool runs.
    pub starters: Vec<Files>,
    workspaces: Workspaces,
}

impl Services {
    pub fn new(
        db: Db,
        workspaces: Workspaces,
        settings: RedstonedSettings,
        starters: Vec<Files>,
    ) -> Result<Self> {
        let settings = Arc::new(settings);
        let (sandboxes, layers) =
            (Sandboxes::new(rpc::connect(Daemon::Sandboxd)), Layers::new(db.clone()));
        Ok(Self {
            connections: Connections::new(db.clone(), workspaces.clone(), settings.clone())?,
            standbys: Standbys::new(sandboxes.clone(), layers.clone(), &settings),
            sandboxes,
            volumes: Volumes::new(rpc::connect(Daemon::Sandboxd)),
            egressd: rpc::connect(Daemon::Egressd),
            layers,
            starters,
            routes: Routes::new(rpc::connect(Daemon::Previewd)),
            installs: FairQueue::new(usize::MAX, 1),
            new_layers: FairQueue::new(usize::MAX, 1),
            jobs: JobQueue::new(db.clone(), settings.sandbox.max_jobs as usize),
            settings,
            db,
            workspaces,
        })
    }

    pub async fn project(&self, id: &ProjectId) -> Result<Project> {
        let (workspaces, id) = (self.workspaces.clone(), id.clone());
        blocking(move || workspaces.project(&id)).await
    }

    /// Fails with `NotFound` if `layer`, which it reads, has been removed from the engine, after
    /// forgetting that layer.
    pub async fn create_sandbox(
        &self,
        kind: Kind,
        layer: Option<&LayerId>,
    ) -> Result<SandboxHandle> {
        self.forget_if_lost(layer, self.sandboxes.create(kind).await).await
    }

    /// The same for sandboxes that were `created` by other means.
    pub async fn forget_if_lost<T>(
        &self,
        layer: Option<&LayerId>,
        created: Result<T>,
    ) -> Result<T> {
        match (created, layer) {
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

/// A layer that somebody pruned from the engine is forgotten by the first attempt, and installed by the second.
pub async fn again_if_a_layer_was_lost<T, F: Future<Output = Result<T>>>(
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    match attempt().await {
        Err(error) if error.code == Code::NotFound => attempt().await,
        result => result,
    }
}
