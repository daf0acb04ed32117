//! Takes one task from its request, through the queue and the agent, to a stored receipt.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use redstone_agent::{self as agent, Briefing, Outcome, Request};
use redstone_common::ids::{TaskId, UserId};
use redstone_common::metrics::Metric;
use redstone_common::{Error, Result, blocking, request_id};
use redstone_runtime::Progress;
use redstone_workspace::{Masker, Project, Reason, Tree};
use tokio::sync::{mpsc, oneshot};

use super::agent_project::AgentProject;
use super::claims::{Claim, Claimant};
use super::events::{self, Driver};
use super::explanations::KeyOwner;
use super::images::Image;
use super::masking::{mask_by, mask_element};
use super::models::Chosen;
use super::spending::Tab;
use super::stored::{Element, Event, Receipt, Status, Task};
use super::{Tasks, briefing, receipt};
use crate::access::Admission;

const WAITING: &str = "Waiting for other tasks to end. This one will start by itself.";
/// How soon a receipt that could not be stored, say on a full disk, is tried again.
const STORE_AGAIN: Duration = Duration::from_secs(5);

pub struct Assignment {
    pub project: Project,
    pub user: UserId,
    pub user_name: String,
    pub admission: Admission,
    /// Without its briefing and its images. Of its parts, only the browser's errors are masked yet.
    pub request: Request,
    /// They are stored with the task, so that none is in memory while it waits.
    pub images: Vec<Image>,
    pub model: Chosen,
    pub new_conversation: bool,
    /// A person is there to answer the agent.
    pub interactive: bool,
    pub may_queue: bool,
}

/// What holds at the moment that a task has its project.
struct Start {
    owner: UserId,
    files: Arc<Tree>,
    tab: Tab,
}

impl Tasks {
    /// Returns once the task is stored. From then on it depends on no connection.
    pub async fn begin(&self, mut assignment: Assignment) -> Result<Task> {
        let Assignment { project, user, may_queue, .. } = &assignment;
        let (id, project) = (TaskId::random(), project.clone());
        let claimant = Claimant { task: id.clone(), user: user.clone(), may_queue: *may_queue };
        let claim = self.claims.claim(project.id(), Some(claimant))?;
        let is_first = claim.has_turn();
        // For a queued task too, so that what would fail at its turn is refused now.
        let start = self.prepare(&id, &assignment).await?;
        if let Some(pointed_at) = assignment.request.element.take() {
            let project = project.clone();
            let masking = blocking(move || Ok(mask_element(&project.masker()?, pointed_at)));
            assignment.request.element = Some(masking.await?);
        }
        let images = std::mem::take(&mut assignment.images);
        let Assignment { request, model, .. } = &assignment;
        let task = Task {
            id,
            project_id: project.id().clone(),
            user: assignment.user_name.clone(),
            prompt: request.prompt.clone(),
            created_at: crate::wire::time(redstone_store::now()),
            status: if is_first { Status::Running } else { Status::Queued },
            mode: request.mode,
            model: model.name.clone(),
            priced: model.prices.are_set(),
            image_count: images.len() as u32,
            element: request.element.clone().map(Element::from),
            browser_errors: request.browser_errors.clone(),
            new_conversation: assignment.new_conversation,
            receipt: Receipt::default(),
        };
        let (tasks, (stored, answer)) = (self.clone(), oneshot::channel());
        self.running.spawn(request_id::carry(async move {
            let begun = tasks.records.insert(&task, images, assignment.new_conversation).await;
            let is_stored = begun.is_ok();
            stored.send(begun.map(|()| task.clone())).ok();
            let admission = assignment.admission.clone();
            let mut running = pin!(async {
                if is_stored && is_first {
                    tasks.run(task, assignment, start, &claim).await;
                } else if is_stored {
                    drop(start);
                    tasks.run_in_turn(task, assignment, &claim).await;
                }
            });
            tokio::select! {
                () = &mut running => {}
                () = admission.loss_of_role() => {
                    claim.holder.cancel.cancel();
                    running.await;
                }
            }
        }));
        answer.await.map_err(|cause| Error::internal("start the task", cause))?
    }

    async fn prepare(&self, task: &TaskId, assignment: &Assignment) -> Result<Start> {
        let Assignment { project, user, model, images, .. } = assignment;
        let tab = self.spending.tab(task, (!model.is_own_key).then_some(user), model.prices)?;
        let owner = self.records.owner_of(project.id()).await?;
        let (quotas, project) = (self.quotas.clone(), project.clone());
        let bytes = 1 + images.iter().map(|image| image.file.len() as u64).sum::<u64>();
        let files =
            blocking(move || quotas.grow(project.id(), bytes, || project.refresh())).await?;
        Ok(Start { owner, files, tab })
    }

    async fn run_in_turn(&self, mut task: Task, mut assignment: Assignment, claim: &Claim) {
        let queued = Metric::TasksQueued.hold();
        tokio::select! {
            biased;
            () = self.stopping.cancelled() => receipt::interrupted(&mut task),
            () = claim.holder.cancel.cancelled() => receipt::cancelled_before_start(&mut task),
            () = claim.turn() => match self.take_turn(&mut task, &mut assignment).await {
                Ok(start) => {
                    drop(queued);
                    claim.news.send_replace(());
                    return self.run(task, assignment, start, claim).await;
                }
                Err(error) => receipt::failed_to_start(&mut task, error),
            },
        }
        task.receipt.never_started = true;
        drop((queued, assignment));
        self.store(task, None, claim).await;
    }

    /// The caller's access, their quota and the server's model may all have changed meanwhile.
    async fn take_turn(&self, task: &mut Task, assignment: &mut Assignment) -> Result<Start> {
        assignment.admission.check().await?;
        if !assignment.model.is_own_key {
            assignment.model = self.models.choose(None).await?;
        }
        let start = self.prepare(&task.id, assignment).await?;
        task.model = assignment.model.name.clone();
        (task.status, task.priced) = (Status::Running, assignment.model.prices.are_set());
        self.records.start_queued(task, assignment.new_conversation).await?;
        Ok(start)
    }

    async fn run(&self, mut task: Task, assignment: Assignment, start: Start, claim: &Claim) {
        let Assignment { project, user, request, model, interactive, .. } = assignment;
        let (Start { owner, files, tab }, id) = (start, task.id.clone());
        let (_running, mut slot) = (Metric::TasksRunning.hold(), self.queue.join(&owner));
        let (is_own_key, prices) = (model.is_own_key, model.prices);
        let ((sender, published), (progress, reported)) =
            (mpsc::unbounded_channel(), mpsc::channel(16));
        let undo_point = Some(Reason::BeforeTask(id.clone()));
        let access = self.access(project, undo_point, Some(files), Progress::new(progress));
        let access = AgentProject { interactive, ..access };
        let mut notes = Receipt::default();
        let working = async {
            // Both go as soon as the agent is done: the one holds a key, the other ends `storing`.
            let (model, events) = (model, sender);
            let (cancel, questions) = (&claim.holder.cancel, &claim.holder.questions);
            if slot.is_waiting() {
                events.send(Event::Warning(WAITING.into())).ok();
            }
            let preparing = async {
                slot.admission().await;
                // One that an agent elsewhere left has an older copy of the data.
                access.trial.end().await;
                self.complete(&task, request, &access, &mut notes).await
            };
            let Some(request) = cancel.run_until_cancelled(preparing).await.transpose()? else {
                return Ok(None);
            };
            let conversation = self.records.conversation(access.project.id()).await?;
            let questions = interactive.then_some(questions);
            let driver = Driver { events, cancel, questions, tab: Some(&tab) };
            let (model, limits) = (&*model.model, self.limits);
            let task = agent::Task { model, project: &access, driver: &driver, limits };
            let running = driver.relay_while(reported, task.run(conversation, request));
            Ok(Some(self.runtime.connections().during_a_task(access.project.id(), running).await))
        };
        let storing =
            events::store(&self.records, &access.meter, &tab, &id, published, &claim.news);
        match tokio::join!(self.stopping.run_until_cancelled(working), storing).0 {
            Some(Ok(Some(mut outcome))) => {
                let Outcome { usage, explanation, .. } = &mut outcome;
                if let Some(explanation) = explanation.take() {
                    let owner = if is_own_key { KeyOwner::User(user) } else { KeyOwner::Admins };
                    self.explanations.keep(id, owner, explanation);
                }
                tab.note(*usage).await;
                receipt::add_outcome(&mut task, outcome, prices);
            }
            Some(Ok(None)) => receipt::cancelled_before_start(&mut task),
            Some(Err(error)) => receipt::failed_to_start(&mut task, error),
            None => self.mark_interrupted(&mut task).await,
        }
        Metric::TaskCost.add(if is_own_key { "own" } else { "server" }, task.receipt.cost);
        access.lookahead.stop().await;
        self.runtime.trials().dismiss(access.project.id());
        access.add_facts(&mut task.receipt).await;
        receipt::add_notes(&mut task.receipt, notes);
        task.receipt.answers = claim.holder.questions.answers();
        let screenshot = access.trial.screenshot().and_then(Image::recognise);
        let task = receipt::with_changes(task, Ok(access.project.clone())).await;
        drop((access, slot));
        self.store(task, screenshot, claim).await;
    }

    /// Adds the images and the briefing. `notes` is for the receipt.
    async fn complete(
        &self,
        task: &Task,
        mut request: Request,
        access: &AgentProject,
        notes: &mut Receipt,
    ) -> Result<Request> {
        // A secret may have been added since the request was stored.
        for error in &mut request.browser_errors {
            let mask = |masker: &Masker, error: &str| masker.mask(error).text;
            *error = mask_by(&access.project, mask, std::mem::take(error)).await;
        }
        for number in 1..=task.image_count {
            request.images.push(self.records.attachment(task, number).await?.into());
        }
        let (map, instructions) = briefing::gather(&self.runtime, &access.project).await?;
        notes.warnings.extend(instructions.warning);
        notes.masked_files.extend(instructions.masked_file);
        let team_instructions = self.team.instructions().await?;
        let briefing = Briefing { map, project_instructions: instructions.text, team_instructions };
        Ok(Request { briefing, ..request })
    }

    /// The agent left no count, so the cost is what was charged as it went.
    pub(super) async fn mark_interrupted(&self, task: &mut Task) {
        receipt::interrupted(task);
        task.receipt.cost = self.spending.of_task(&task.id).await.unwrap_or_default();
    }

    async fn store(&self, task: Task, screenshot: Option<Image>, claim: &Claim) {
        Metric::Tasks.count(task.status.as_str());
        tracing::info!(task = task.id.as_str(), status = task.status.as_str(), "a task ended");
        while let Err(error) = self.records.finish(task.clone(), screenshot.clone()).await {
            tracing::warn!(task = task.id.as_str(), "cannot store a receipt: {error}");
            tokio::select! {
                () = tokio::time::sleep(STORE_AGAIN) => {}
                () = claim.holder.cancel.cancelled() => return,
                () = self.stopping.cancelled() => return,
            }
        }
    }
}
