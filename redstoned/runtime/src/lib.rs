//! The runtime manager: installs, checks and previews, each in a sandbox.
//!
//! It runs nothing itself. It asks sandboxd for sandboxes, feeds them through their files doors,
//! and believes nothing that they say but the engine's exit status.

mod checks;
mod diagnosis;
mod doctor;
mod files_door;
mod install;
mod job;
mod job_queue;
mod layers;
mod outcome;
mod preview;
mod project;
mod reaper;
mod sandboxes;
mod shared;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use redstone_common::config::RedstonedSettings;
use redstone_common::ids::{PreviewId, ProjectId};
use redstone_common::{Code, Error, Result, blocking};
use redstone_proto::previewd::{FetchResponse, RouteTable};
use redstone_store::Db;
use redstone_workspace::{ProjectPath, Workspaces};
use tokio::sync::{broadcast, mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::checks::Check;
pub use crate::install::Package;
pub use crate::outcome::{Event, Job, Outcome, OutputFile, Progress, Secrets, Status};
pub use crate::preview::{PreviewState, PreviewStatus};
use crate::project::{Survey, View};
use crate::shared::Shared;
pub use crate::turns::Turns;

const FETCH_TIMEOUT: Duration = Duration::from_secs(30);
const FETCH_BYTES: u32 = 2 * 1024 * 1024;

pub struct Parts {
    pub db: Db,
    pub workspaces: Workspaces,
    pub settings: RedstonedSettings,
    /// The files of the project that the warm pool runs.
    pub starter: Vec<(ProjectPath, Vec<u8>)>,
}

#[derive(Clone, Debug)]
pub struct Detected {
    pub framework: &'static str,
    pub warnings: Vec<String>,
}

/// Dropping the future of any method that runs a job kills its sandbox.
#[derive(Clone)]
pub struct Runtime {
    shared: Arc<Shared>,
    _upkeep: Arc<AbortOnDropHandle<()>>,
}

impl Runtime {
    /// Waits for no helper.
    pub async fn start(parts: Parts) -> Result<Self> {
        let shared = Arc::new(Shared::new(parts));
        preview::adopt(&shared).await?;
        let tended = shared.clone();
        let upkeep = tokio::spawn(async move {
            let (shared, previews) = (&*tended, &tended.previews);
            let pool = async {
                if let Err(error) = previews.pool.keep_filled(shared).await {
                    tracing::warn!(%error, "there is no warm pool");
                }
            };
            tokio::join!(reaper::run(shared), previews.tick(), previews.watch_memory(shared), pool);
        });
        Ok(Self { shared, _upkeep: Arc::new(AbortOnDropHandle::new(upkeep)) })
    }

    /// Leaves the previews running, for a successor to adopt or sandboxd to remove.
    pub async fn shutdown(&self) {
        self.shared.previews.hand_over().await;
    }

    /// Fails with `InvalidManifest`, and the line and column, if a `package.json` is broken.
    pub async fn framework(&self, project: &ProjectId) -> Result<Detected> {
        let project = self.shared.project(project).await?;
        let survey = blocking(move || Survey::of(View::of(&project)?)).await?;
        Ok(Detected { framework: survey.framework.id, warnings: survey.warnings })
    }

    /// Installs first if that is needed.
    pub async fn run(
        &self,
        project: &ProjectId,
        job: Job,
        secrets: Secrets,
        progress: &Progress,
    ) -> Result<Outcome> {
        let project = &self.shared.project(project).await?;
        let check = Check { shared: &self.shared, project, job, secrets, progress, output: None };
        again_if_a_layer_was_lost(|| check.run()).await
    }

    /// Builds, and sends what the build made. The status is `Unavailable` if there is no build.
    pub async fn build_output(
        &self,
        project: &ProjectId,
        progress: &Progress,
        output: mpsc::Sender<OutputFile>,
    ) -> Result<Outcome> {
        let project = &self.shared.project(project).await?;
        let check = Check {
            shared: &self.shared,
            project,
            job: Job::Build,
            secrets: Secrets::Real,
            progress,
            output: Some(output),
        };
        again_if_a_layer_was_lost(|| check.run()).await
    }

    pub async fn change_packages(
        &self,
        project: &ProjectId,
        add: Vec<Package>,
        remove: Vec<String>,
        progress: &Progress,
    ) -> Result<Outcome> {
        let project = &self.shared.project(project).await?;
        again_if_a_layer_was_lost(|| {
            install::change_packages(&self.shared, project, add.clone(), remove.clone(), progress)
        })
        .await
    }

    /// Returns once the app answers, on the project as it is now. A preview that exists keeps its URL.
    pub async fn start_preview(
        &self,
        project: &ProjectId,
        progress: &Progress,
    ) -> Result<PreviewStatus> {
        again_if_a_layer_was_lost(|| preview::start(&self.shared, project, progress)).await?;
        match self.preview(project) {
            PreviewStatus { id: None, .. } => {
                Err(Error::new(Code::Cancelled, "the preview was stopped as it started"))
            }
            status => Ok(status),
        }
    }

    pub fn preview(&self, project: &ProjectId) -> PreviewStatus {
        preview::status(&self.shared, project)
    }

    pub async fn stop_preview(&self, project: &ProjectId) -> Result<()> {
        preview::stop(&self.shared, project).await
    }

    /// The preview's log so far, and its sequel, which ends when the preview is stopped.
    pub fn logs(&self, project: &ProjectId) -> (Vec<Event>, broadcast::Receiver<Event>) {
        let log = self.shared.previews.log(project);
        log.map_or_else(|| (Vec::new(), broadcast::channel(1).1), |log| log.follow())
    }

    /// GETs a path from a preview that [`Self::start_preview`] has just brought up.
    pub async fn fetch_preview(
        &self,
        project: &ProjectId,
        path: &str,
        accept: &str,
    ) -> Result<FetchResponse> {
        let id = self
            .preview(project)
            .id
            .ok_or_else(|| Error::new(Code::NotFound, "the project has no preview"))?;
        self.shared.previews.routes.fetch(&id, path, accept, FETCH_TIMEOUT, FETCH_BYTES).await
    }

    /// Call this when a project is deleted, once nothing new can find it.
    pub async fn forget(&self, project: &ProjectId) {
        preview::forget(&self.shared, project).await;
        // If this fails they find nothing any more, and go with their layers.
        let _ = self.shared.layers.forget_keys_of(project).await;
    }

    pub fn preview_states(&self) -> Vec<PreviewState> {
        self.shared.previews.states()
    }

    pub fn routes(&self) -> RouteTable {
        self.shared.previews.routes.table()
    }

    pub fn wake(&self, id: &PreviewId) -> Result<()> {
        self.shared.previews.wake(id)
    }
}

/// A layer that somebody pruned from the engine is forgotten by the first attempt, and installed by the second.
async fn again_if_a_layer_was_lost<T, F: Future<Output = Result<T>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    match attempt().await {
        Err(error) if error.code == Code::NotFound => attempt().await,
        result => result,
    }
}
