//! Runs the agent's tasks in the background, and sees that each ends in a stored receipt.

mod claims;
mod events;
mod models;
mod preview_check;
mod receipt;
mod records;
mod workbench;

use std::time::Duration;

use redstone_agent::{Limits, Message, Model, Task, ToolCall};
use redstone_common::config::RedstonedSettings;
use redstone_common::ids::{ProjectId, TaskId};
use redstone_common::metrics::Metric;
use redstone_common::{Error, Result, blocking, request_id};
use redstone_proto::v1;
use redstone_runtime::Runtime;
use redstone_store::Db;
use redstone_workspace::{Project, Reason, Workspaces};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::claims::{Claim, Claims};
pub use self::models::Models;
use self::records::Records;
use self::workbench::Workbench;
pub use self::workbench::for_runtime;
use crate::accounts::Quotas;
use crate::streams::{Events, produce, send};
use crate::wire;

/// How soon a receipt that could not be stored, say on a full disk, is tried again.
const STORE_AGAIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Tasks {
    pub records: Records,
    runtime: Runtime,
    quotas: Quotas,
    limits: Limits,
    claims: Claims,
    running: TaskTracker,
    stopping: CancellationToken,
}

pub struct Assignment {
    pub project: Project,
    pub prompt: String,
    pub browser_errors: Vec<String>,
    pub model: Box<dyn Model>,
    pub new_conversation: bool,
}

impl Tasks {
    /// Marks each task that the last run left unfinished as interrupted.
    pub async fn start(
        db: Db,
        workspaces: &Workspaces,
        runtime: Runtime,
        quotas: Quotas,
        settings: &RedstonedSettings,
    ) -> Result<Self> {
        let records = Records(db);
        for mut task in records.unfinished().await? {
            receipt::interrupted(&mut task);
            let project = workspaces.project(&task.project_id.parse()?);
            // A full disk must not keep the service from starting: deleting is how it is mended.
            if let Err(error) = records.finish(with_changes(task, project).await).await {
                tracing::warn!("cannot mark a task as interrupted: {error}");
            }
        }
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
        let (claims, running, stopping) = Default::default();
        Ok(Self { records, runtime, quotas, limits, claims, running, stopping })
    }

    /// Interrupts every task, and waits for their receipts.
    pub async fn shutdown(&self) {
        self.stopping.cancel();
        self.running.close();
        self.running.wait().await;
    }

    /// Returns once the task is stored. From then on it depends on no caller.
    pub async fn begin(&self, assignment: Assignment) -> Result<v1::Task> {
        let (id, project) = (TaskId::random(), assignment.project.id());
        let claim = self.claims.claim(project, Some(id.clone()))?;
        let task = v1::Task {
            id: id.to_string(),
            project_id: project.to_string(),
            prompt: assignment.prompt.clone(),
            status: "running".into(),
            created_at: wire::time(redstone_store::now()),
            ..Default::default()
        };
        let (tasks, (stored, answer)) = (self.clone(), oneshot::channel());
        self.running.spawn(request_id::carry(async move {
            match tasks.records.begin(&task, assignment.new_conversation).await {
                Err(error) => drop(stored.send(Err(error))),
                Ok(conversation) => {
                    let _running = Metric::TasksRunning.hold();
                    stored.send(Ok(task.clone())).ok();
                    let receipt = tasks.work(&id, task, assignment, conversation, &claim).await;
                    tasks.store(receipt, &claim).await;
                }
            }
        }));
        answer.await.map_err(|cause| Error::internal("start the task", cause))?
    }

    async fn work(
        &self,
        id: &TaskId,
        mut task: v1::Task,
        Assignment { project, prompt, mut browser_errors, model, .. }: Assignment,
        conversation: Vec<Message>,
        claim: &Claim,
    ) -> v1::Task {
        let bench = Workbench::new(self, project.clone(), Some(Reason::BeforeTask(id.clone())));
        for error in &mut browser_errors {
            *error = bench.mask(std::mem::take(error)).await;
        }
        let (sender, published) = mpsc::unbounded_channel();
        let agent = async {
            // Both go as soon as the agent is done: the one holds a key, the other ends `store`.
            let (model, host) =
                (model, events::Host { events: sender, cancel: claim.cancel.clone() });
            let task = Task { model: &*model, project: &bench, host: &host, limits: self.limits };
            let working = task.run_with_errors(conversation, &prompt, &browser_errors);
            self.stopping.run_until_cancelled(working).await
        };
        match tokio::join!(agent, events::store(&self.records, id, published, &claim.news)).0 {
            Some(outcome) => receipt::add_outcome(&mut task, outcome),
            None => receipt::interrupted(&mut task),
        }
        bench.add_facts(&mut task);
        with_changes(task, Ok(project)).await
    }

    async fn store(&self, receipt: v1::Task, claim: &Claim) {
        Metric::Tasks.count(&receipt.status);
        tracing::info!(task = receipt.id, status = receipt.status, "a task ended");
        while let Err(error) = self.records.finish(receipt.clone()).await {
            tracing::warn!(task = receipt.id, "cannot store a receipt: {error}");
            tokio::select! {
                () = tokio::time::sleep(STORE_AGAIN) => {}
                () = claim.cancel.cancelled() => return,
                () = self.stopping.cancelled() => return,
            }
        }
    }

    /// Runs one tool for an agent elsewhere. Like a person's edit, it may happen during a task.
    pub async fn call_tool(
        &self,
        project: Project,
        call: &ToolCall,
        undo_point: bool,
    ) -> v1::ToolResult {
        let bench = Workbench::new(self, project, undo_point.then_some(Reason::BeforeEdits));
        let host =
            events::Host { events: mpsc::unbounded_channel().0, cancel: self.stopping.clone() };
        let result = redstone_agent::call_tool(&bench, &host, self.limits, call).await;
        let mut facts = v1::Task::default();
        bench.add_facts(&mut facts);
        v1::ToolResult {
            content: result.content,
            is_error: result.is_error,
            note: result.note.unwrap_or_default(),
            snapshot: facts.snapshot,
            masked_files: facts.masked_files,
        }
    }

    /// Cancels `task`, or with `None` whichever runs in the project, and waits for it to end.
    pub async fn cancel(&self, project: &ProjectId, task: Option<&TaskId>) {
        let holder = self.claims.holder(project);
        if let Some(mut holder) = holder.filter(|held| task.is_none() || held.task.as_ref() == task)
        {
            holder.cancel.cancel();
            while holder.news.changed().await.is_ok() {}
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
    ) -> Events<v1::TaskEvent> {
        let holder = self.claims.holder(project).filter(|held| held.task.as_ref() == Some(&task));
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

/// A receipt is worth having even if the project cannot be read.
async fn with_changes(mut task: v1::Task, project: Result<Project>) -> v1::Task {
    let mut whole = task.clone();
    let added = blocking(move || receipt::add_changes(&mut whole, &project?).map(|()| whole));
    added.await.unwrap_or_else(|error| {
        task.warnings.push(format!("The changes are not listed: {error}"));
        task
    })
}
