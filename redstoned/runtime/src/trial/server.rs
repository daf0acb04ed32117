//! A trial's dev server, which gets the project's edits only when it is asked to catch up.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use redstone_common::doors::Door;
use redstone_common::ids::SandboxId;
use redstone_common::{Code, Error, Result};
use redstone_frameworks::{Framework, OnEdit, Operation};
use redstone_proto::door::Commit;
use redstone_proto::previewd::FetchResponse;
use redstone_workspace::{Change, Tree, changeset};
use tokio::time::{Instant, sleep, timeout};

use super::browser::BrowserAnswer;
use super::plan::Plan;
use super::route::Route;
use crate::connections::{Grant, Purpose};
use crate::data::DataLease;
use crate::files_door::{DoorError, DoorResult, FilesDoor};
use crate::instance::{DevServer, Ending, crash, no_answer};
use crate::log::Log;
use crate::outcome::Event;
use crate::services::Services;

/// The sandbox has the latest edit, but its dev server answers from a cache until its file watcher
/// has fired, and gives no sign of that.
const WATCHER_LAG: Duration = Duration::from_millis(750);
const ASK_AGAIN: Duration = Duration::from_millis(100);
/// How long the engine gets to say why a sandbox has hung up.
const LAST_WORD: Duration = Duration::from_secs(3);
const NAME: &str = "the dev server";

pub struct Server {
    pub plan: Plan,
    /// The files that it runs.
    pub tree: Arc<Tree>,
    /// What it answered for `/`, on those files.
    pub front_page: FetchResponse,
    /// The page check that those files passed before it was asked for, until the app is used.
    pub passed_early: Option<BrowserAnswer>,
    running: DevServer,
    door: FilesDoor,
    commit: Commit,
    /// That of the project, when the files were sent.
    version: Option<u64>,
    log: Arc<Log>,
    start_s: u32,
    _grant: Grant,
}

impl Server {
    /// The app runs once it has caught up.
    pub async fn start(
        services: &Services,
        plan: Plan,
        data: Option<&DataLease>,
        log: Arc<Log>,
    ) -> Result<Self> {
        let (project, recipe) = (plan.project.id(), &plan.recipe);
        let kind = recipe.kind(Some(project), data);
        let sandbox = services.create_sandbox(kind, recipe.layer.as_ref()).await?;
        let grant = services.connections.grants.open(&sandbox.id, project, Purpose::Trial).await;
        // Only the first connection is heard: the shim's, made before any project code runs.
        let listener = Door::Files.bind(&sandbox.id)?;
        let mut running = DevServer::new(sandbox, plan.layer.clone(), None);
        log.push(Event::Step(format!("Starting {NAME}")));
        running.start().await?;
        running.follow(log.clone(), false);
        let start_s = services.settings.timeout.start_s;
        let accepted = timeout(Duration::from_secs(start_s.into()), listener.accept()).await;
        let Ok(Ok((stream, _))) = accepted else { return Err(Error::unavailable("a sandbox")) };
        Ok(Self {
            commit: recipe.commit(data),
            plan,
            tree: Arc::default(),
            front_page: FetchResponse::default(),
            passed_early: None,
            running,
            door: FilesDoor::new(stream),
            version: None,
            log,
            start_s,
            _grant: grant,
        })
    }

    pub fn id(&self) -> &SandboxId {
        &self.running.sandbox.id
    }

    /// Whether it has the project as it is now.
    pub fn is_current(&self) -> bool {
        self.version == Some(*self.plan.project.changes().borrow())
    }

    /// Whether it would serve `tree` as a new server would. One that reloads by itself may keep an
    /// old configuration, and a project's own script may start anything.
    pub fn would_follow(&self, tree: &Tree) -> bool {
        let recipe = &self.plan.recipe;
        let reloads =
            Framework::by_id(&recipe.framework).is_none_or(|it| it.on_edit == OnEdit::HotReload);
        let is_plain = recipe.operation == Operation::Dev && recipe.scripts.is_empty();
        let is_followed = |Change { path, .. }: &Change| {
            is_plain && !path.file_name().contains("config.") && path.file_name() != "package.json"
        };
        !reloads || changeset(&self.tree, tree).iter().all(is_followed)
    }

    /// Returns once the app answers, on the project as it is now.
    pub async fn catch_up(&mut self, route: &Route) -> Result<()> {
        if self.is_current() {
            return Ok(());
        }
        let version = Some(*self.plan.project.changes().borrow());
        self.passed_early = None;
        let deadline = Instant::now() + Duration::from_secs(self.start_s.into());
        match tokio::time::timeout_at(deadline, self.send_files(route)).await {
            Ok(Ok(())) => {}
            Ok(Err(DoorError::Failed(error))) => return Err(error),
            Ok(Err(DoorError::Broken)) | Err(_) => {
                return Err(timeout(LAST_WORD, self.ended())
                    .await
                    .unwrap_or_else(|_| self.silent()));
            }
        }
        if std::mem::replace(&mut self.version, version).is_some() {
            sleep(WATCHER_LAG).await;
        }
        self.front_page = tokio::select! {
            answer = self.first_answer(route, deadline) => answer?,
            error = self.ended() => return Err(error),
        };
        Ok(())
    }

    async fn send_files(&mut self, route: &Route) -> DoorResult<()> {
        let Self { plan, door, commit, .. } = self;
        let listing = plan.listing().await?;
        let secret_paths = listing.secret_paths();
        route.withheld.before_sending(&plan.project, &secret_paths).await?;
        self.tree = plan.send(door, listing, commit.clone()).await?;
        door.await_applied().await?;
        Ok(route.withheld.after_applying(&plan.project, secret_paths).await?)
    }

    async fn first_answer(&self, route: &Route, deadline: Instant) -> Result<FetchResponse> {
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match route.front_page(left).await {
                // The server may have been about to crash or restart.
                Err(error) if error.code == Code::PreviewFailed => sleep(ASK_AGAIN).await,
                answer => return answer,
            }
        }
        Err(self.silent())
    }

    fn silent(&self) -> Error {
        no_answer(NAME, self.start_s, &self.log.tail())
    }

    /// Returns why, once the sandbox has ended. Cancel-safe.
    pub async fn ended(&self) -> Error {
        let exit = self.running.ended().await;
        let (sandbox, last_output) = (self.id().clone(), self.log.tail());
        crash(&Ending { sandbox, exit, last_output, server: NAME }).unwrap_or_else(|| {
            Error::new(Code::Unavailable, "the app's sandbox was ended from outside; try again")
        })
    }

    /// Whether it has ended with status 0, as a script does that serves nothing.
    pub fn has_finished(&self) -> bool {
        self.running.ended().now_or_never().flatten().is_some_and(|exit| exit.code == 0)
    }

    pub async fn destroy(mut self) {
        self.running.destroy().await;
    }
}
