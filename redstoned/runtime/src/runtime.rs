//! All that redstoned may ask of the runtime manager.

use std::sync::Arc;
use std::time::Duration;

use redstone_common::config::RedstonedSettings;
use redstone_common::ids::{PreviewId, ProjectId};
use redstone_common::request_id::to_the_end;
use redstone_common::{Code, Error, Result, blocking};
use redstone_frameworks::STATIC;
use redstone_proto::previewd::{FetchResponse, RouteTable};
use redstone_store::Db;
use redstone_workspace::{Project, ProjectPath, RunSettings, Workspaces};
use tokio::sync::{broadcast, mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::checks::Check;
use crate::connections::Connections;
use crate::data::Data;
use crate::doctor::Finding;
use crate::git::{GitAccess, GitSession, Repository};
use crate::install::{self, Package};
use crate::instance::{InstanceState, Instances, PreviewStatus};
use crate::lookahead::Lookahead;
use crate::outcome::{Event, Job, Outcome, OutputFile, Secrets};
use crate::progress::Progress;
use crate::project::{Files, Survey, View};
use crate::release::Apps;
use crate::report::{self, Report};
use crate::services::{Services, again_if_a_layer_was_lost};
use crate::standbys::AFTER_A_JOB;
use crate::trial::Trials;
use crate::{doctor, reaper};

const FETCH_TIMEOUT: Duration = Duration::from_secs(30);
const FETCH_BYTES: u32 = 2 * 1024 * 1024;

pub struct Parts {
    pub db: Db,
    pub workspaces: Workspaces,
    pub settings: RedstonedSettings,
    /// The files of each project that the warm pool runs.
    pub starters: Vec<Vec<(ProjectPath, Vec<u8>)>>,
}

#[derive(Clone, Debug)]
pub struct Detected {
    pub framework: &'static str,
    pub warnings: Vec<String>,
}

/// Dropping the future of any method that runs a job kills its sandbox.
#[derive(Clone)]
pub struct Runtime {
    services: Arc<Services>,
    data: Data,
    instances: Arc<Instances>,
    apps: Apps,
    trials: Arc<Trials>,
    _upkeep: Arc<AbortOnDropHandle<()>>,
}

impl Runtime {
    /// Waits for no helper.
    pub async fn start(Parts { db, workspaces, settings, starters }: Parts) -> Result<Self> {
        let starters = starters.into_iter().map(|files| {
            Files::from_iter(files.into_iter().map(|(path, content)| (path.to_string(), content)))
        });
        let services = Arc::new(Services::new(db, workspaces, settings, starters.collect())?);
        let data = Data::adopt(services.clone()).await?;
        let spares = data.spares().await?;
        let instances = Arc::new(Instances::adopt(data.clone()).await?);
        let apps = Apps::new(services.clone(), instances.clone(), data.clone());
        apps.adopt().await?;
        let trials = Arc::new(Trials::new(data.clone()));
        let upkeep = tokio::spawn({
            let (apps, trials) = (apps.clone(), trials.clone());
            let (services, data, instances) = (services.clone(), data.clone(), instances.clone());
            async move {
                tokio::join!(
                    reaper::run(&services),
                    services.connections.upkeep.run(|id| services.sandboxes.is_tracked(id)),
                    data.tidy(spares),
                    data.maintain(),
                    instances.maintain(),
                    apps.maintain(),
                    trials.maintain()
                );
            }
        });
        Ok(Self {
            services,
            data,
            instances,
            apps,
            trials,
            _upkeep: Arc::new(AbortOnDropHandle::new(upkeep)),
        })
    }

    pub fn apps(&self) -> &Apps {
        &self.apps
    }

    pub fn connections(&self) -> &Connections {
        &self.services.connections
    }

    pub fn trials(&self) -> &Trials {
        &self.trials
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Makes a file or folder that the app writes in its own tree last, with what a running preview
    /// has written there. Returns the path as it is listed.
    pub async fn keep(&self, project: &ProjectId, path: &str) -> Result<String> {
        let (this, project, path) = (self.clone(), project.clone(), path.to_owned());
        to_the_end(async move {
            let path = this.data.add_kept(&project, &path).await?;
            use InstanceState::{Frozen, Running, Starting};
            if matches!(this.preview(&project).state, Starting | Running | Frozen) {
                // If the app then fails, its status says why, and the path is kept all the same.
                let _ = this.instances.start(&project, &Progress::none()).await;
            }
            this.data.confirm_kept(&project, &path).await?;
            Ok(path)
        })
        .await
    }

    /// Whether the project runs code of its own, and so gets `DATA_DIR`.
    pub async fn has_server(&self, project: &ProjectId) -> Result<bool> {
        Ok(self.framework(project).await?.framework != STATIC.id)
    }

    /// Leaves the previews running, for a successor to adopt or sandboxd to remove.
    pub async fn shutdown(&self) {
        tokio::join!(self.instances.hand_over(), self.apps.hand_over(), self.trials.end_all());
    }

    /// Fails with `InvalidManifest`, and the line and column, if a `package.json` is broken.
    pub async fn framework(&self, project: &ProjectId) -> Result<Detected> {
        let files = self.services.project(project).await?;
        let mut survey = blocking(move || Survey::of(View::of(&files)?)).await?;
        survey.warnings.extend(self.data().postgres_offer(project).await);
        Ok(Detected { framework: survey.framework.id, warnings: survey.warnings })
    }

    /// What was found in the project, and what it seems to need.
    pub async fn report(&self, project: &ProjectId) -> Result<Report> {
        report::of(&self.data, project).await
    }

    /// Refuses settings that do not fit the project. A preview that runs follows the change.
    pub async fn configure(
        &self,
        project: &ProjectId,
        change: impl FnOnce(&mut RunSettings) + Send + 'static,
    ) -> Result<()> {
        let files = self.services.project(project).await?;
        blocking(move || crate::project::configure(&files, change)).await
    }

    /// Starts git in a sandbox that reaches only `repository`.
    pub async fn git(
        &self,
        project: &ProjectId,
        repository: &Repository,
        access: GitAccess,
        progress: &Progress,
    ) -> Result<GitSession> {
        GitSession::start(self.services.clone(), project, repository, access, progress).await
    }

    /// Installs first if that is needed.
    pub async fn run(
        &self,
        project: &ProjectId,
        job: Job,
        secrets: Secrets,
        progress: &Progress,
    ) -> Result<Outcome> {
        let project = &self.services.project(project).await?;
        let check =
            Check { services: &self.services, project, job, secrets, progress, output: None };
        check.run(None).await
    }

    /// For one task of the agent's.
    pub fn lookahead(&self, project: Project) -> Lookahead {
        Lookahead::new(self.services.clone(), self.trials.clone(), project)
    }

    /// Builds, and sends what the build made. The status is `Unavailable` if there is no build.
    pub async fn build_output(
        &self,
        project: &ProjectId,
        secrets: Secrets,
        progress: &Progress,
        output: mpsc::Sender<OutputFile>,
    ) -> Result<Outcome> {
        let project = &self.services.project(project).await?;
        let check = Check {
            services: &self.services,
            project,
            job: Job::Build,
            secrets,
            progress,
            output: Some(output),
        };
        check.run(None).await
    }

    pub async fn change_packages(
        &self,
        project: &ProjectId,
        add: Vec<Package>,
        remove: Vec<String>,
        progress: &Progress,
    ) -> Result<Outcome> {
        let (services, project) = (self.services.clone(), self.services.project(project).await?);
        let changing = again_if_a_layer_was_lost(|| {
            install::change_packages(&services, &project, add.clone(), remove.clone(), progress)
        });
        let outcome = changing.await?;
        tokio::spawn(
            async move { install::order_a_standby(&services, &project, AFTER_A_JOB).await },
        );
        Ok(outcome)
    }

    /// Returns once the app answers, on the project as it is now. A preview that exists keeps its URL.
    pub async fn start_preview(
        &self,
        project: &ProjectId,
        progress: &Progress,
    ) -> Result<PreviewStatus> {
        let started = again_if_a_layer_was_lost(|| self.instances.start(project, progress)).await;
        if let Err(mut error) = started {
            if error.code == Code::PreviewFailed
                && let Some(offer) = self.data().postgres_offer(project).await
            {
                error.message = format!("{}\n{offer}", error.message.trim_end());
            }
            return Err(error);
        }
        match self.preview(project) {
            PreviewStatus { id: None, .. } => {
                Err(Error::new(Code::Cancelled, "the preview was stopped as it started"))
            }
            status => Ok(status),
        }
    }

    pub fn preview(&self, project: &ProjectId) -> PreviewStatus {
        self.instances.status(project)
    }

    pub fn project_of_preview(&self, id: &PreviewId) -> Option<ProjectId> {
        self.instances.project_of(id)
    }

    /// Ends the preview's sandbox but keeps its URL, so that the next start makes another.
    pub fn retire_preview(&self, project: &ProjectId) {
        self.instances.retire(project);
    }

    pub async fn stop_preview(&self, project: &ProjectId) -> Result<()> {
        self.instances.stop(project).await
    }

    /// Call this when a file has been marked as secret. It returns once previewd refuses the file.
    pub async fn publish_secret_marks(&self, project: &ProjectId) -> Result<()> {
        self.apps.publish_secret_marks(project).await?;
        self.instances.publish_secret_marks(project).await
    }

    /// The preview's log so far, and its sequel, which ends when the preview is stopped.
    pub fn logs(&self, project: &ProjectId) -> (Vec<Event>, broadcast::Receiver<Event>) {
        let log = self.instances.log(project);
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
        self.services.routes.fetch(&id, path, accept, FETCH_TIMEOUT, FETCH_BYTES).await
    }

    /// Call this when a project is deleted, once nothing new can find it.
    pub async fn forget(&self, project: &ProjectId) {
        tokio::join!(
            self.instances.forget(project),
            self.apps.forget(project),
            self.trials.end(project)
        );
        self.services.standbys.forget(project);
        self.data.forget(project).await;
        // If this fails they find nothing any more, and go with their layers.
        let _ = self.services.layers.forget_keys_of(project).await;
    }

    /// Runs the probes of `redstone doctor`. Fails only if no sandbox can be run.
    pub async fn probe_sandboxes(&self) -> Result<Vec<Finding>> {
        doctor::probe_sandboxes(&self.services).await
    }

    pub fn preview_states(&self) -> Vec<InstanceState> {
        self.instances.states()
    }

    pub fn routes(&self) -> RouteTable {
        self.services.routes.table().whole()
    }

    pub fn wake(&self, id: &PreviewId) -> Result<()> {
        if self.apps.wake(id) { Ok(()) } else { self.instances.wake(id) }
    }
}
