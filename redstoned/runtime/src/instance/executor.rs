//! Carries out an instance's steps, and holds what they need. Any step may be dropped midway.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use redstone_common::{Code, Error, Result};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep};

use super::dev_server::DevServer;
use super::handle::Handle;
use super::machine::no_answer;
use super::messages::{Basis, Ending, Report, Step};
use super::migration;
use super::recipe::{Recipe, Started};
use super::record;
use super::roster::Roster;
use super::source::Source;
use super::supplier::Supplier;
use crate::data::Data;
use crate::install::{self, Occasion, Reading};
use crate::layers::Lease;
use crate::outcome::Event;
use crate::progress::Progress;
use crate::services::Services;
use crate::start_failure;

/// Edits come in bursts, and only the last can need an install.
const EDITS_SETTLE: Duration = Duration::from_millis(150);
/// Between attempts while a helper is away.
const RETRY: Duration = Duration::from_secs(1);

pub struct Executor {
    services: Arc<Services>,
    data: Data,
    roster: Arc<Roster>,
    handle: Arc<Handle>,
    server: Option<DevServer>,
    /// Let go of while asleep, since it caches the project's tree.
    supplier: Option<Supplier>,
    /// Keeps the layer of the last plan until a sandbox has it.
    planned_layer: Option<Lease>,
}

/// The state machine asks for no step on a sandbox while there is none.
fn required<T>(server: Option<T>) -> Result<T> {
    server.ok_or_else(|| Error::internal("run a preview", "it has no sandbox"))
}

impl Executor {
    pub fn new(
        data: Data,
        roster: Arc<Roster>,
        handle: Arc<Handle>,
        server: Option<DevServer>,
    ) -> Self {
        let services = data.services.clone();
        Self { services, data, roster, handle, server, supplier: None, planned_layer: None }
    }

    pub async fn perform(&mut self, step: Step) -> Report {
        match step {
            Step::Sleep => {
                (self.supplier, self.planned_layer) = (None, None);
                pending().await
            }
            Step::Watch(version) => {
                self.planned_layer = None;
                self.unless_it_exits(self.edited(version)).await
            }
            Step::AwaitExit => self.unless_it_exits(pending()).await,
            Step::Pause => self.unless_it_exits(sleep(RETRY).map(|()| Report::Paused)).await,
            Step::Attach(recipe) => Report::Attached(self.attach(&recipe).await.inspect_err(
                |error| tracing::info!(project = %self.handle.project, %error, "cannot adopt a preview's sandbox"),
            )),
            Step::Resume => Report::Thawed(self.set_frozen(false).await),
            Step::Thaw => Report::Thawed(async { required(self.server.as_mut())?.thaw().await }.await),
            Step::Freeze => {
                let _ = self.set_frozen(true).await;
                Report::Frozen
            }
            Step::Sync => {
                if let Some(server) = &self.server {
                    server.synced().await;
                }
                Report::Synced
            }
            Step::Publish => Report::Published(self.publish().await),
            Step::Plan(occasion, mut basis) => {
                let lease = self.server.as_ref().and_then(|server| server.data.clone());
                let recalled = async move { lease?.recalled().map(Some).await };
                let planned = tokio::select! {
                    biased;
                    Some(()) = recalled => None,
                    planned = self.plan(occasion, &mut basis) => Some(planned),
                };
                planned.map_or(Report::Recalled, |planned| Report::Planned(planned, basis))
            }
            Step::Create(recipe) => Report::Created(self.create(recipe).await),
            Step::Boot(started) => Report::Booted(self.boot(&started).await),
            Step::Probe => self.unless_it_exits(self.first_answer().map(Report::Answered)).await,
            Step::RememberCopy => {
                Report::Remembered(self.services.layers.set_needs_copy(&self.handle.project).await)
            }
            // What fails from here on is mended later: routes are sent again, and a stale record
            // adopts nothing.
            Step::Retire => {
                let _ = self.services.routes.publish().await;
                destroy(&mut self.server).await;
                Report::Destroyed
            }
            Step::Shut => {
                let _ = tokio::join!(self.services.routes.publish(), destroy(&mut self.server));
                let _ = save(&self.services, &self.handle, None).await;
                Report::Destroyed
            }
            Step::Close => {
                let _ = tokio::join!(self.services.routes.publish(), destroy(&mut self.server));
                self.supplier = None;
                Report::Closed
            }
            Step::Leave => {
                if let Some(server) = self.server.take() {
                    server.leave().await;
                }
                Report::Closed
            }
        }
    }

    /// Says whether nobody is connected. It asks only once previewd has the route's new state, so
    /// no request slips in ahead of a freeze.
    async fn publish(&self) -> Result<bool> {
        let (routes, id) = (&self.services.routes, &self.handle.id);
        routes.publish().await?;
        Ok(routes.activities(&[id]).await?.get(id.as_str()).is_some_and(|seen| seen.open == 0))
    }

    async fn unless_it_exits(&self, work: impl Future<Output = Report>) -> Report {
        let Some(server) = &self.server else { return work.await };
        tokio::select! {
            biased;
            exit = server.ended() => {
                let (sandbox, last_output) = (server.sandbox.id.clone(), self.handle.log.tail());
                let server = self.handle.source.server();
                Report::Exited(Ending { sandbox, exit, last_output, server })
            }
            () = server.recalled() => Report::Recalled,
            report = work => report,
        }
    }

    async fn edited(&self, since: Option<u64>) -> Report {
        let Some(supplier) = self.supplier.as_ref().filter(|it| it.source.is_tree()) else {
            return pending().await;
        };
        supplier.changes().since(since).await;
        sleep(EDITS_SETTLE).await;
        Report::Edited
    }

    async fn open_project(&mut self) -> Result<Supplier> {
        let opened = self.services.project(&self.handle.project).await.map(|project| Supplier {
            data: self.data.clone(),
            project,
            source: self.handle.source.clone(),
        });
        // Nothing is watched if this fails, or the same edit would be reported again and again.
        self.supplier = opened.as_ref().ok().cloned();
        opened
    }

    /// Published apps are counted elsewhere.
    async fn take_slot(&self) -> Result<Option<OwnedSemaphorePermit>> {
        match self.handle.source {
            Source::Tree => {
                self.roster.take_slot(&self.services.routes, &self.handle.log).await.map(Some)
            }
            Source::Release(_) => Ok(None),
        }
    }

    async fn attach(&mut self, recipe: &Recipe) -> Result<()> {
        let supplier = self.open_project().await?;
        let Handle { withheld, log, .. } = &*self.handle;
        withheld.record(&supplier.project).await?;
        let slot = self.take_slot().await?;
        let server = required(self.server.as_mut())?;
        server.slot = slot;
        server.feed(supplier, recipe, withheld.clone(), log.clone()).await?;
        server.follow(log.clone(), !self.handle.source.is_tree());
        server.count_as_awake().await;
        Ok(())
    }

    async fn set_frozen(&self, frozen: bool) -> Result<()> {
        required(self.server.as_ref())?.set_frozen(frozen).await
    }

    async fn plan(&mut self, occasion: Occasion, basis: &mut Basis) -> Result<Recipe> {
        let supplier = self.open_project().await?;
        if let Source::Release(release) = &supplier.source {
            self.planned_layer = release.layer.clone().map(|id| self.services.layers.lease(id));
            return Ok(Recipe::of_release(release));
        }
        let project = &supplier.project;
        basis.version = Some(supplier.changes().version());
        self.handle.withheld.record(project).await?;
        let kept = self.data.kept(project.id()).await?;
        if let Some(server) = self.server.as_ref().filter(|_| !kept.is_empty()) {
            // It must have moved a newly kept path to the data before it is replaced.
            server.synced().await;
        }
        let services = &*self.services;
        let reading = Reading::of(services, project).await?;
        let needs = reading.fingerprint(project);
        if let Some((failed, error)) = &basis.failed_install
            && (failed, occasion) == (&needs, Occasion::Following)
            && !reading.is_installed(services, project).await?
        {
            return Err(error.clone());
        }
        let progress = Progress::into_log(self.handle.log.clone());
        let prepared = install::prepare(services, project, &reading, occasion, &progress).await?;
        if !prepared.outcome.passed() {
            if self.server.is_some() {
                let notice = "the install failed, so the preview keeps the packages that it had";
                progress.notices(&[notice.into()]).await;
            }
            let error =
                Error::new(Code::InstallFailed, start_failure::of_install(&prepared.outcome));
            basis.failed_install = Some((needs, error.clone()));
            return Err(error);
        }
        basis.failed_install = None;
        let copy_layer = services.copies_layer(project.id(), &reading.survey).await?;
        self.planned_layer = prepared.layer;
        let mut recipe =
            Recipe::new(&reading.survey, self.planned_layer.as_deref(), copy_layer, &kept);
        // Migrating for a newly kept path ends the sandbox, and with it all that is not kept yet.
        if let Some(present) = self.server.as_ref().and_then(|server| server.migration.clone())
            && recipe
                .migration
                .as_ref()
                .is_some_and(|new| *new != present && new.has_files_of(&present))
            && !self.data.unkept(project.id()).await?.is_empty()
        {
            recipe.migration = Some(present);
        }
        Ok(recipe)
    }

    async fn create(&mut self, recipe: Recipe) -> Result<Started> {
        let Handle { project, log, source, .. } = &*self.handle;
        let slot = self.take_slot().await?;
        let (supplier, progress) =
            (required(self.supplier.as_ref())?, Progress::into_log(log.clone()));
        let lease = match recipe.has_server() {
            true => Some(migration::lease_migrated(supplier, &recipe, &progress).await?),
            false => None,
        };
        let kind = match source {
            Source::Tree => recipe.kind(Some(project), lease.as_ref()),
            Source::Release(_) => recipe.release_kind(project, lease.as_ref()),
        };
        let database = async {
            let Some(lease) = &lease else { return Ok(()) };
            lease.start_database(&progress).await
        };
        let (sandbox, ()) =
            tokio::try_join!(self.services.create_sandbox(kind, recipe.layer.as_ref()), database)?;
        log.push(Event::Step(format!("Starting {}", source.server())));
        let started = Started { sandbox: sandbox.id.clone(), recipe, at_ms: redstone_store::now() };
        let server = DevServer::new(sandbox, self.planned_layer.clone(), lease);
        self.server.insert(server).slot = slot;
        Ok(started)
    }

    async fn boot(&mut self, started: &Started) -> Result<()> {
        let (supplier, server) = required(self.supplier.clone().zip(self.server.as_mut()))?;
        let (services, handle) = (&self.services, &self.handle);
        server.feed(supplier, &started.recipe, handle.withheld.clone(), handle.log.clone()).await?;
        tokio::try_join!(
            server.start(),
            services.routes.publish(),
            save(services, handle, Some(started)),
        )?;
        server.follow(handle.log.clone(), false);
        Ok(())
    }

    /// Any HTTP response counts: an app's error page is still the app.
    async fn first_answer(&self) -> Result<()> {
        let limit = self.services.settings.timeout.start_s;
        let deadline = Instant::now() + Duration::from_secs(limit.into());
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match self.services.routes.fetch(&self.handle.id, "/", "text/html", left, 0).await {
                // The server may have been about to crash or restart.
                Err(error) if error.code == Code::PreviewFailed => {
                    sleep(Duration::from_millis(100)).await
                }
                answer => return answer.map(drop),
            }
        }
        Err(no_answer(self.handle.source.server(), limit, &self.handle.log.tail()))
    }
}

async fn save(services: &Services, handle: &Handle, started: Option<&Started>) -> Result<()> {
    match handle.source {
        Source::Tree => record::save(&services.db, &handle.project, &handle.id, started).await,
        Source::Release(_) => record::save_release(&services.db, &handle.project, started).await,
    }
}

/// The server stays in its place until it has gone, so that a stop that cuts in can finish this.
async fn destroy(server: &mut Option<DevServer>) {
    if let Some(server) = server {
        server.destroy().await;
    }
    *server = None;
}
