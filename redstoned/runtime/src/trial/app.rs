//! One trial: brings its data, server and browser into line with a plan, and uses them.

use std::sync::Arc;

use futures_util::FutureExt;
use redstone_common::metrics::{Held, Metric};
use redstone_common::{Code, Error, Result, blocking};
use redstone_proto::data_tool::from_tool::Message as ToolAnswer;
use redstone_proto::data_tool::request::Action;
use redstone_proto::door::Commit;
use redstone_workspace::Tree;
use tokio::sync::OwnedSemaphorePermit;

use super::browser::{Browser, BrowserAnswer, BrowserCommand, BrowserImage};
use super::plan::Plan;
use super::route::Route;
use super::server::Server;
use crate::data::{Data, DataCopy};
use crate::diagnosis;
use crate::instance::run_migration;
use crate::log::Log;
use crate::progress::Progress;
use crate::project::Migration;

const LOG_BYTES: usize = 16 << 10;
const VITE_KEEPS_ITS_OLD_CONFIG: &str = "server restart failed";

/// What the browser and the server had to say.
pub struct Sight {
    pub answer: BrowserAnswer,
    /// The last lines that the server has printed since the sight before this.
    pub printed: String,
    /// What was written to the data in earlier calls is gone.
    pub has_new_data: bool,
    /// The files that the app ran.
    pub tree: Arc<Tree>,
}

pub enum PageCheck {
    /// The app has no HTML page at `/`.
    NoPage,
    Seen(Box<Sight>),
}

/// Dropping it removes all that it has.
pub struct App {
    pub log: Arc<Log>,
    /// Its last run ended well without having served anything.
    pub is_a_script: bool,
    /// What was written to the data in earlier calls is gone, and the agent has yet to hear of it.
    pub has_new_data: bool,
    /// The agent has called it. Until then it has run only for early checks, and nobody would miss it.
    pub is_used: bool,
    /// The version of the project at the last early check.
    checked_early: Option<u64>,
    data: Data,
    route: Route,
    browser: Option<Browser>,
    server: Option<Server>,
    /// With the migration that has been run on it.
    copy: Option<(DataCopy, Option<Migration>)>,
    /// Why that migration failed, and on which version of the project.
    failed_migration: Option<(u64, Error)>,
    _slot: (OwnedSemaphorePermit, Held),
}

impl App {
    pub fn new(data: Data, slot: OwnedSemaphorePermit) -> Self {
        let (log, route) = (Arc::new(Log::new(LOG_BYTES)), Route::new(data.services.clone()));
        let (browser, server, copy, failed_migration, is_a_script, has_new_data) =
            Default::default();
        let _slot = (slot, Metric::Trials.hold());
        Self {
            log,
            is_a_script,
            has_new_data,
            is_used: false,
            checked_early: None,
            data,
            route,
            browser,
            server,
            copy,
            failed_migration,
            _slot,
        }
    }

    /// Returns once the app answers. `PreviewFailed` is the project's own fault.
    pub async fn run(&mut self, plan: Plan) -> Result<()> {
        self.is_a_script = false;
        let has_data = self.has_data_for(&plan);
        let mut server = match self.server.take() {
            Some(server)
                if has_data
                    && server.plan.recipe == plan.recipe
                    && server.ended().now_or_never().is_none() =>
            {
                server
            }
            outdated => {
                destroy(outdated).await;
                self.start_server(plan).await?
            }
        };
        let Err(error) = server.catch_up(&self.route).await else {
            self.server = Some(server);
            return Ok(());
        };
        let Plan { project, recipe, .. } = &server.plan;
        let needs_copy = !recipe.copy_layer && diagnosis::wrote_into_packages(&error.message);
        if needs_copy && recipe.layer.is_some() {
            self.data.services.layers.set_needs_copy(project.id()).await?;
        }
        self.is_a_script = server.has_finished();
        server.destroy().await;
        Err(error)
    }

    fn has_data_for(&self, plan: &Plan) -> bool {
        match &self.copy {
            Some((copy, migration)) => *migration == plan.recipe.migration && copy.is_current(),
            None => !plan.recipe.has_server(),
        }
    }

    async fn start_server(&mut self, plan: Plan) -> Result<Server> {
        let version = *plan.project.changes().borrow();
        let may_be_mended = self.failed_migration.as_ref().is_some_and(|(on, _)| *on != version);
        if may_be_mended || !self.has_data_for(&plan) {
            self.has_new_data |= self.copy.take().is_some() && self.is_used;
            self.failed_migration = None;
            if plan.recipe.has_server() {
                // Always a new copy, so that a migration is tried on what the preview would give it.
                let copy = self.data.copy_of_preview(plan.project.id()).await?;
                match self.migrate(&plan, &copy).await {
                    Err(error) if error.code != Code::PreviewFailed => return Err(error),
                    migrated => self.failed_migration = migrated.err().map(|it| (version, it)),
                }
                self.copy = Some((copy, plan.recipe.migration.clone()));
            }
        }
        if let Some((_, error)) = &self.failed_migration {
            return Err(error.clone());
        }
        let data = self.copy.as_ref().map(|(copy, _)| &*copy.lease);
        let server = Server::start(&self.data.services, plan, data, self.log.clone()).await?;
        self.route.publish(server.id(), self.browser.as_ref().map(|it| &it.id)).await?;
        Ok(server)
    }

    async fn migrate(&self, plan: &Plan, copy: &DataCopy) -> Result<()> {
        let (project, progress) = (plan.project.id(), Progress::into_log(self.log.clone()));
        let lease = &*copy.lease;
        lease.start_database(&progress).await?;
        let is_due = |migration: &&Migration| {
            migration.is_due(&lease.migrated()) && (lease.has_postgres() || !migration.needs_server)
        };
        if let Some(migration) = plan.recipe.migration.as_ref().filter(is_due) {
            let send = |mut door, commit| async move {
                let commit = Commit { observe: true, ..commit };
                plan.send(&mut door, plan.listing().await?, commit).await?;
                Ok(door)
            };
            let (services, recipe) = (&*self.data.services, &plan.recipe);
            run_migration(services, Some(project), lease, recipe, migration, &progress, send)
                .await?;
        }
        Ok(())
    }

    /// An API, say, has none: it answers `/` with JSON, or with a 404.
    pub fn has_page(&self) -> bool {
        self.server.as_ref().is_some_and(|Server { front_page, .. }| match front_page.status {
            200..300 => front_page.content_type.to_ascii_lowercase().contains("html"),
            400..500 => false,
            _ => true,
        })
    }

    /// Once the agent uses it, a visit that it did not ask for could change its data or close its page.
    pub fn wants_early_check(&self, version: u64) -> bool {
        !self.is_used && self.checked_early != Some(version)
    }

    /// Checks `/`, and keeps a pass for the call that asks for it.
    pub async fn check_early(&mut self, plan: Plan, version: u64) -> Result<()> {
        self.checked_early = Some(version);
        let project = plan.project.clone();
        if let Some(server) = &self.server {
            let source = project.clone();
            if !server.would_follow(&*blocking(move || source.tree()).await?) {
                destroy(self.server.take()).await;
            }
        }
        self.log.clear();
        let browser = match self.browser.take().filter(Browser::is_running) {
            Some(browser) => browser,
            None => Browser::start_if_at_hand(&self.data.services, project.id()).await?,
        };
        self.browser = Some(browser);
        self.run(plan).await?;
        let Some(browser) = self.has_page().then(|| self.browser.take()).flatten() else {
            return Ok(());
        };
        Metric::EarlyChecks.count("started");
        let answer = self.ask(browser, &BrowserCommand::Check { path: "/".into() }).await?;
        if self.log.tail().contains(VITE_KEEPS_ITS_OLD_CONFIG) {
            destroy(self.server.take()).await;
        }
        if let Some(server) = &mut self.server {
            server.passed_early = Some(answer).filter(|it| !it.failed && it.inconclusive.is_none());
        }
        Ok(())
    }

    /// Call this before each call. What early checks have left counts only if the last one passed,
    /// so that no fault that the agent hears of comes from files that it has since mended.
    pub async fn take_into_use(&mut self, has_gained_hosts: bool) {
        let current =
            self.server.as_ref().filter(|server| server.is_current() && !has_gained_hosts);
        let is_sound = current.is_some_and(|it| it.passed_early.is_some() || !self.has_page());
        if !std::mem::replace(&mut self.is_used, true) && !is_sound {
            destroy(self.server.take()).await;
            (self.copy, self.failed_migration) = (None, None);
            self.log.clear();
        }
    }

    async fn ask(&mut self, browser: Browser, command: &BrowserCommand) -> Result<BrowserAnswer> {
        let server = self.server.as_ref().ok_or_else(not_running)?;
        self.route.publish(server.id(), Some(&browser.id)).await?;
        let answer;
        (answer, self.browser) = tokio::select! {
            answered = browser.ask(command) => answered?,
            error = server.ended() => return Err(error),
        };
        Ok(answer)
    }

    /// Call this after [`Self::run`].
    pub async fn browse(
        &mut self,
        command: &BrowserCommand,
        image: &BrowserImage,
        progress: &Progress,
    ) -> Result<Sight> {
        let server = self.server.as_mut().ok_or_else(not_running)?;
        let (project, tree) = (server.plan.project.id().clone(), server.tree.clone());
        let answer = match (server.passed_early.take(), command) {
            (Some(passed), BrowserCommand::Check { path }) if path == "/" => {
                Metric::EarlyChecks.count("used");
                passed
            }
            _ => {
                let browser = match self.browser.take().filter(Browser::is_running) {
                    Some(browser) => browser,
                    None => Browser::start(&self.data.services, &project, image, progress).await?,
                };
                self.ask(browser, command).await?
            }
        };
        // A picture has no place for words, so they wait for the next sight.
        let (printed, has_new_data) = match command {
            BrowserCommand::Screenshot { .. } => Default::default(),
            _ => (self.log.take_lines(), std::mem::take(&mut self.has_new_data)),
        };
        Ok(Sight { answer, printed, has_new_data, tree })
    }

    /// Where the server's SQLite file cannot be shared, the server stops until the next call.
    pub async fn ask_data_tool(&mut self, action: Action) -> Result<ToolAnswer> {
        self.server.iter_mut().for_each(|server| server.passed_early = None);
        let Some((copy, _)) = &self.copy else {
            return Err(Error::new(Code::NotFound, "the app has no server, and so no database"));
        };
        if let Some(answer) = copy.ask_tool(action.clone(), self.server.is_none()).await? {
            return Ok(answer);
        }
        destroy(self.server.take()).await;
        copy.ask_tool(action, true).await?.ok_or_else(|| Error::unavailable("the data tool"))
    }

    pub fn has_server(&self) -> bool {
        self.server.is_some()
    }

    pub fn has_data(&self) -> bool {
        self.copy.is_some()
    }

    /// As dropping it, but waits for the server to have gone.
    pub async fn close(mut self) {
        self.browser = None;
        destroy(self.server.take()).await;
    }
}

fn not_running() -> Error {
    Error::unavailable("the app")
}

async fn destroy(server: Option<Server>) {
    if let Some(server) = server {
        server.destroy().await;
    }
}
