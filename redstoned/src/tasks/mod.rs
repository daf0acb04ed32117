//! Runs the agent's tasks in the background, and sees that each ends in a stored receipt.

mod agent_project;
mod briefing;
mod calls;
mod claims;
mod crawl;
mod events;
mod explanations;
pub mod images;
mod lifecycle;
mod masking;
mod meter;
mod models;
mod preview_check;
mod questions;
mod receipt;
mod records;
mod retry;
mod spending;
mod stored;
#[cfg(test)]
mod tests;
mod trial;
mod undone;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use redstone_agent::{self as agent, Limits, ToolCall};
use redstone_common::Result;
use redstone_common::config::RedstonedSettings;
use redstone_common::fair_queue::FairQueue;
use redstone_common::ids::{ProjectId, TaskId, UserId};
use redstone_runtime::{Progress, Runtime};
use redstone_store::Db;
use redstone_workspace::{Project, Reason, Tree, Workspaces};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::agent_project::AgentProject;
pub use self::agent_project::for_runtime;
pub use self::calls::SessionKey;
use self::calls::{CallResult, Sessions};
use self::claims::{Claim, Claims};
use self::events::Driver;
use self::explanations::Explanations;
pub use self::lifecycle::Assignment;
pub use self::masking::{END_CUT, START_CUT, mask_output, unfinished};
use self::meter::StorageMeter;
pub use self::models::{Models, has_own_key};
use self::records::Records;
pub use self::retry::Asked;
use self::spending::Spending;
pub use self::spending::this_month;
use self::stored::{NumberedEvent, Receipt, Status, Task};
use self::trial::AgentTrial;
use self::wire::TaskView;
pub use self::wire::tool_list;
use crate::accounts::{Quotas, User};
use crate::streams::{Events, produce, send};
use crate::team::Team;

#[derive(Clone)]
pub struct Tasks {
    pub records: Records,
    pub spending: Spending,
    runtime: Runtime,
    quotas: Quotas,
    models: Arc<Models>,
    team: Team,
    limits: Limits,
    claims: Claims,
    queue: FairQueue<UserId>,
    sessions: Sessions,
    explanations: Explanations,
    running: TaskTracker,
    stopping: CancellationToken,
}

impl Tasks {
    /// Marks each task that the last run left unfinished as interrupted.
    pub async fn start(
        db: Db,
        workspaces: &Workspaces,
        runtime: Runtime,
        quotas: Quotas,
        models: Arc<Models>,
        team: Team,
        settings: &RedstonedSettings,
    ) -> Result<Self> {
        let agent = &settings.agent;
        let time = Duration::from_secs(agent.timeout_s.into());
        let limits = Limits {
            steps: agent.steps,
            time,
            tokens: agent.tokens,
            repair_rounds: agent.repair_rounds,
            // The runtime already bounds each sandbox, by the `timeout` settings.
            sandbox_call: time,
            ..Limits::default()
        };
        let slots = agent.max_tasks as usize;
        let tasks = Self {
            records: Records(db.clone()),
            spending: Spending::new(db, agent),
            runtime,
            quotas,
            models,
            team,
            limits,
            claims: Claims::default(),
            queue: FairQueue::new(slots, slots.div_ceil(2)),
            sessions: Sessions::default(),
            explanations: Explanations::default(),
            running: TaskTracker::new(),
            stopping: CancellationToken::new(),
        };
        // A full disk must not keep the service from starting: deleting is how it is mended.
        for mut task in tasks.records.unfinished().await? {
            tasks.mark_interrupted(&mut task).await;
            let project = workspaces.project(&task.project_id);
            let task = receipt::with_changes(task, project).await;
            if let Err(error) = tasks.records.finish(task, None).await {
                tracing::warn!("cannot mark a task as interrupted: {error}");
            }
        }
        if let Err(error) = tasks.spending.forget_past_years().await {
            tracing::warn!("cannot forget old costs: {error}");
        }
        Ok(tasks)
    }

    /// Interrupts every task, and waits for their receipts.
    pub async fn shutdown(&self) {
        self.stopping.cancel();
        self.running.close();
        self.running.wait().await;
    }

    fn access(
        &self,
        project: Project,
        undo_point: Option<Reason>,
        at_start: Option<Arc<Tree>>,
        progress: Progress,
    ) -> AgentProject {
        let Self { runtime, quotas, records, .. } = self.clone();
        let (meter, facts) =
            (StorageMeter::new(quotas.clone(), project.id().clone()), Default::default());
        AgentProject {
            trial: AgentTrial::new(runtime.clone(), project.clone(), progress),
            page: Default::default(),
            lookahead: runtime.lookahead(project.clone()),
            project,
            runtime,
            quotas,
            records,
            meter,
            undo_point,
            at_start,
            facts,
            interactive: false,
        }
    }

    /// Runs one tool for an agent elsewhere. Like a person's edit, it may happen during a task.
    pub async fn call_tool(
        &self,
        project: Project,
        call: &ToolCall,
        undo_point: bool,
        session: SessionKey,
    ) -> CallResult {
        let session = (session, project.id().clone());
        let undo_point = undo_point.then_some(Reason::BeforeEdits);
        let access = self.access(project, undo_point, None, Progress::none());
        let events = mpsc::unbounded_channel().0;
        let driver = Driver { events, cancel: &self.stopping, questions: None, tab: None };
        let seen = self.sessions.seen(&session);
        let result = agent::call_tool(&access, &driver, self.limits, seen, call).await;
        if let Some(sighting) = &result.sighting {
            self.sessions.note(session, sighting);
        }
        let mut facts = Receipt::default();
        access.add_facts(&mut facts).await;
        CallResult { result, snapshot: facts.snapshot, masked_files: facts.masked_files }
    }

    /// A stored task, with what only memory holds of it and `user` may see.
    pub fn view(&self, mut task: Task, user: &User) -> TaskView {
        let holder = self.claims.holder(&task.project_id, &task.id);
        let question = holder.filter(|_| task.status == Status::Running).and_then(|holder| {
            task.receipt.answers = holder.questions.answers();
            holder.questions.open()
        });
        let explanation = self.explanations.shown_to(&user.id, user.admin, &task.id);
        TaskView { task, question, explanation }
    }

    pub fn answer(&self, task: &Task, question: u32, answer: &str) -> Result<()> {
        let holder = self.claims.holder(&task.project_id, &task.id);
        holder.map(|holder| holder.questions).unwrap_or_default().answer(question, answer)
    }

    /// Cancels `task`, or with `None` all that run or are queued in the project, and waits for that.
    pub async fn cancel(&self, project: &ProjectId, task: Option<&TaskId>) {
        let holders = match task {
            Some(task) => Vec::from_iter(self.claims.holder(project, task)),
            None => self.claims.line(project),
        };
        // From the back, so that none gets its turn because the one before it has ended.
        holders.iter().rev().for_each(|holder| holder.cancel.cancel());
        for mut holder in holders {
            while holder.news.changed().await.is_ok() {}
        }
    }

    /// Ends the instance that an agent elsewhere has left running. A task ends its own.
    pub async fn end_unclaimed_trial(&self, project: &ProjectId) {
        if self.claims.line(project).is_empty() {
            self.runtime.trials().end(project).await;
        }
    }

    /// Keeps tasks out of a project for as long as the result lives.
    pub fn exclude(&self, project: &ProjectId) -> Result<Claim> {
        self.claims.claim(project, None)
    }

    pub fn watch(
        &self,
        project: &ProjectId,
        task: TaskId,
        mut after: u32,
    ) -> Events<NumberedEvent> {
        let holder = self.claims.holder(project, &task);
        let (records, mut news) = (self.records.clone(), holder.map(|holder| holder.news));
        produce(|to| async move {
            loop {
                let events = records.events(&task, after).await?;
                if events.is_empty() {
                    let Some(running) = &mut news else { return Ok(()) };
                    if running.changed().await.is_err() {
                        news = None;
                    }
                }
                for event in events {
                    after = event.sequence;
                    send(&to, event).await?;
                }
            }
        })
    }
}
