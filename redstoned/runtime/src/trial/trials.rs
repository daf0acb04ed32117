//! The trials that exist: one for a project, used by one call at a time, and ended when idle.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use redstone_common::fair_queue::{FairQueue, Slot};
use redstone_common::ids::{ProjectId, SnapshotId};
use redstone_common::{Code, Error, Result, blocking, lock};
use redstone_frameworks::browser::TRIALS_FOR_EACH_JOB;
use redstone_proto::data_tool::from_tool::Message as ToolAnswer;
use redstone_proto::data_tool::request::Action;
use redstone_workspace::Project;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::app::{App, PageCheck, Sight};
use super::browser::{BrowserCommand, BrowserImage};
use super::plan::{Plan, may_have_page};
use crate::data::Data;
use crate::job_queue::{JobQueue, JobSlot};
use crate::outcome::Event;
use crate::progress::Progress;
use crate::project::{Migration, Survey, View};

const IDLE: Duration = Duration::from_secs(5 * 60);
const ROUND: Duration = Duration::from_secs(10);
/// How long an early check may keep a call waiting, and how long it may go on after an edit.
const EARLY_CHECK: Duration = Duration::from_secs(20);
const OUTDATED_CHECK: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(500);

/// A call that is given up takes its trial with it, since that may be in any state.
pub struct Trials {
    data: Data,
    slots: Arc<Semaphore>,
    turns: FairQueue<ProjectId>,
    /// Shares `slots` between the calls of different owners.
    calls: JobQueue,
    /// One trial at a time starts early, so that a burst of tasks leaves others the CPU.
    early_start: Semaphore,
    image: BrowserImage,
    /// The projects whose trial was ended without their agent's knowing.
    lost: Mutex<HashSet<ProjectId>>,
    /// Those that no call has, and since when.
    resting: Mutex<HashMap<ProjectId, (App, Instant)>>,
    /// Ends the call that has a project's turn.
    in_use: Mutex<HashMap<ProjectId, CancellationToken>>,
}

/// The right to use a project's trial.
struct Turn<'a> {
    trials: &'a Trials,
    project: &'a ProjectId,
    ended: CancellationToken,
    _slots: (JobSlot, Slot<ProjectId>),
}

impl Trials {
    pub(crate) fn new(data: Data) -> Self {
        let slots = TRIALS_FOR_EACH_JOB * data.services.settings.sandbox.max_jobs;
        let calls = JobQueue::new(data.services.db.clone(), slots as usize);
        let (slots, turns) = (Semaphore::new(slots as usize), FairQueue::new(usize::MAX, 1));
        let (image, lost, resting, in_use) = Default::default();
        let (slots, early_start) = (Arc::new(slots), Semaphore::new(1));
        Self { data, slots, turns, calls, early_start, image, lost, resting, in_use }
    }

    pub async fn browse(
        &self,
        project: &Project,
        command: &BrowserCommand,
        progress: &Progress,
    ) -> Result<Sight> {
        let turn = self.turn(project.id()).await?;
        let mut app = turn.take().await?;
        let seen = turn.unless_ended(async {
            self.run(&mut app, project).await?;
            app.browse(command, &self.image, progress).await
        });
        let seen = seen.await;
        turn.give_back(app);
        seen
    }

    pub async fn check_page(&self, project: &Project, progress: &Progress) -> Result<PageCheck> {
        let source = project.clone();
        if !blocking(move || Ok(may_have_page(&Survey::of(View::of(&source)?)?))).await? {
            return Ok(PageCheck::NoPage);
        }
        let turn = self.turn(project.id()).await?;
        let mut app = turn.take().await?;
        let checked = turn.unless_ended(async {
            let ran = self.run(&mut app, project).await;
            self.check(&mut app, ran, progress).await
        });
        let checked = checked.await;
        turn.give_back(app);
        checked
    }

    /// Does that ahead of the call, if there is room. An app that may call outside hosts is left
    /// alone, since each visit to it could cost its owner something.
    pub(crate) async fn check_page_early(&self, project: &Project) -> Option<()> {
        let (id, connections) = (project.id(), &self.data.services.connections);
        let (place, crowded) = (self.turns.enter(id).await, self.calls.crowded());
        let turn = self.begin_turn(id, (self.calls.enter_if_free(id).await?, place));
        let mut changes = project.changes();
        let version = *changes.borrow_and_update();
        let is_wanted =
            lock(&self.resting).get(id).is_none_or(|(app, _)| app.wants_early_check(version));
        if !is_wanted || connections.has_hosts_for_the_agent(id).await.ok()? {
            return None;
        }
        let plan = Plan::at_hand(&self.data, project).await.ok()??;
        let must_start = lock(&self.resting).get(id).is_none_or(|(app, _)| !app.has_server());
        let _alone = must_start.then(|| self.early_start.try_acquire()).transpose().ok()?;
        let resting = lock(&self.resting).remove(id).map(|(app, _)| app);
        let new =
            || Some(App::new(self.data.clone(), self.slots.clone().try_acquire_owned().ok()?));
        let mut app = resting.or_else(new)?;
        tokio::select! {
            _ = turn.unless_ended(app.check_early(plan, version)) => {}
            () = changes.changed().then(|_| sleep(OUTDATED_CHECK)) => return None,
            () = sleep(EARLY_CHECK) => return None,
            () = crowded => return None,
        }
        turn.give_back(app);
        Some(())
    }

    /// The page check on the files of a snapshot, in a trial of its own.
    pub async fn check_page_at(
        &self,
        project: &Project,
        snapshot: SnapshotId,
    ) -> Result<PageCheck> {
        let turn = self.turn(project.id()).await?;
        let checking = async {
            let Some(plan) = Plan::of_snapshot(&self.data, project, snapshot).await? else {
                return Ok(PageCheck::NoPage);
            };
            let mut app = self.new_app().await?;
            let ran = app.run(plan).await;
            let checked = self.check(&mut app, ran, &Progress::none()).await;
            app.close().await;
            checked
        };
        turn.unless_ended(checking).await
    }

    /// If so, the data may no longer suit the snapshot's code.
    pub async fn has_migrated_since(
        &self,
        project: &Project,
        snapshot: SnapshotId,
    ) -> Result<bool> {
        let project = project.clone();
        blocking(move || {
            let migration = |view| Survey::of(view).map(|survey| Migration::of(&survey, &[]));
            Ok(migration(View::at(&project, &snapshot)?)? != migration(View::of(&project)?)?)
        })
        .await
    }

    /// It works on the data even if the app does not start. Also says whether that data is new.
    pub async fn ask_data_tool(
        &self,
        project: &Project,
        action: Action,
    ) -> Result<(ToolAnswer, bool)> {
        let turn = self.turn(project.id()).await?;
        let mut app = turn.take().await?;
        let answer = turn.unless_ended(async {
            match self.run(&mut app, project).await {
                Err(error) if !app.has_data() => Err(error),
                _ => app.ask_data_tool(action).await,
            }
        });
        let answer = answer.await.map(|answer| (answer, std::mem::take(&mut app.has_new_data)));
        turn.give_back(app);
        answer
    }

    /// What the app has printed, and why it does not run if it does not.
    pub async fn log(&self, project: &Project) -> Result<(Vec<Event>, Option<Error>)> {
        let turn = self.turn(project.id()).await?;
        let mut app = turn.take().await?;
        let failure = turn.unless_ended(self.run(&mut app, project)).await.err();
        let events = app.log.follow().0;
        turn.give_back(app);
        Ok((events, failure))
    }

    /// Ends a call that is under way too. The next call gets a new trial, with a new copy of the data.
    pub async fn end(&self, project: &ProjectId) {
        if let Some(app) = self.withdraw(project) {
            app.close().await;
        }
    }

    /// The same, without waiting for the engine to remove its sandboxes.
    pub fn dismiss(&self, project: &ProjectId) {
        self.withdraw(project);
    }

    fn withdraw(&self, project: &ProjectId) -> Option<App> {
        lock(&self.lost).remove(project);
        let in_use = lock(&self.in_use);
        in_use.get(project).inspect(|call| call.cancel());
        lock(&self.resting).remove(project).map(|(app, _)| app)
    }

    pub(crate) async fn end_all(&self) {
        self.end_resting(|_| true).await;
    }

    pub(crate) async fn maintain(&self) {
        loop {
            sleep(ROUND).await;
            self.end_resting(|since| since.elapsed() > IDLE).await;
        }
    }

    async fn end_resting(&self, is_due: impl Fn(Instant) -> bool) {
        let due: Vec<_> = lock(&self.resting).extract_if(|_, (_, since)| is_due(*since)).collect();
        let missed = due.iter().filter(|(_, (app, _))| app.is_used);
        lock(&self.lost).extend(missed.map(|(project, _)| project.clone()));
        join_all(due.into_iter().map(|(_, (app, _))| app.close())).await;
    }

    /// A second attempt has what the first found missing: a lost layer, or a copy to write into.
    async fn run(&self, app: &mut App, project: &Project) -> Result<()> {
        let plan = Plan::of_present(&self.data, project).await?;
        let tried = plan.recipe.clone();
        let Err(error) = app.run(plan).await else { return Ok(()) };
        let plan = Plan::of_present(&self.data, project).await?;
        if plan.recipe == tried { Err(error) } else { app.run(plan).await }
    }

    async fn check(
        &self,
        app: &mut App,
        ran: Result<()>,
        progress: &Progress,
    ) -> Result<PageCheck> {
        if !app.is_a_script {
            ran?;
        }
        if !app.has_page() {
            return Ok(PageCheck::NoPage);
        }
        let command = BrowserCommand::Check { path: "/".into() };
        Ok(PageCheck::Seen(Box::new(app.browse(&command, &self.image, progress).await?)))
    }

    async fn turn<'a>(&'a self, project: &'a ProjectId) -> Result<Turn<'a>> {
        let place = self.turns.enter(project).await;
        Ok(self.begin_turn(project, (self.calls.enter(project, &Progress::none()).await?, place)))
    }

    fn begin_turn<'a>(
        &'a self,
        project: &'a ProjectId,
        slots: (JobSlot, Slot<ProjectId>),
    ) -> Turn<'a> {
        let ended = CancellationToken::new();
        lock(&self.in_use).insert(project.clone(), ended.clone());
        Turn { trials: self, project, ended, _slots: slots }
    }

    /// Where there is no room, the trial that has rested longest makes way, and first one that is unused.
    async fn new_app(&self) -> Result<App> {
        let mut slot = std::pin::pin!(self.slots.clone().acquire_owned());
        loop {
            if self.slots.available_permits() == 0 {
                let oldest =
                    lock(&self.resting).values().map(|(app, since)| (app.is_used, *since)).min();
                self.end_resting(|since| oldest.is_some_and(|(_, oldest)| since == oldest)).await;
            }
            if let Ok(slot) = timeout(LOOK_AGAIN, &mut slot).await {
                let slot = slot.map_err(|cause| Error::internal("start a trial", cause))?;
                return Ok(App::new(self.data.clone(), slot));
            }
        }
    }
}

impl Turn<'_> {
    async fn take(&self) -> Result<App> {
        let resting = lock(&self.trials.resting).remove(self.project);
        let mut app = match resting {
            Some((app, _)) => app,
            None => self.unless_ended(self.trials.new_app()).await?,
        };
        app.has_new_data |= lock(&self.trials.lost).remove(self.project);
        let connections = &self.trials.data.services.connections;
        let has_gained_hosts =
            !app.is_used && connections.has_hosts_for_the_agent(self.project).await?;
        app.take_into_use(has_gained_hosts).await;
        Ok(app)
    }

    async fn unless_ended<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let ended = || Error::new(Code::Cancelled, "your instance of the app was ended; try again");
        self.ended.run_until_cancelled(Box::pin(work)).await.ok_or_else(ended)?
    }

    fn give_back(self, app: App) {
        let _no_end_meanwhile = lock(&self.trials.in_use);
        if !self.ended.is_cancelled() {
            lock(&self.trials.resting).insert(self.project.clone(), (app, Instant::now()));
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.trials.in_use).remove(self.project);
    }
}
