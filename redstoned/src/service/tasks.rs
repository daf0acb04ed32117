//! Starting, following, answering and cancelling the agent's tasks, and what they cost.

use futures_util::{StreamExt, TryStreamExt};
use redstone_agent::{Element, Mode, Request};
use redstone_common::{Error, Result};
use redstone_proto::v1;

use super::Service;
use crate::access::{Action, Authorized, Caller, Subject};
use crate::catalog::Project;
use crate::names::quoted;
use crate::paging::Page;
use crate::streams::Events;
use crate::tasks::{Asked, Assignment, images, this_month};

const PROMPT_BYTES: usize = 64 * 1024;
const BROWSER_ERRORS: usize = 20;
const SOURCE_BYTES: usize = 1024;
const DESCRIPTION_BYTES: usize = 4096;

impl Service {
    pub async fn start_task(
        &self,
        project: Authorized<Project>,
        mut request: v1::StartTaskRequest,
    ) -> Result<v1::Task> {
        // First, so that the caller's key is at once in a type that wipes it.
        let model = self.models.choose(request.model.take()).await;
        let v1::StartTaskRequest { interactive, queue, .. } = request;
        let (Asked { request, images, new_conversation }, caller) =
            (self.asked(&project, request).await?, &project.caller);
        let assignment = Assignment {
            new_conversation,
            interactive,
            may_queue: queue,
            request,
            images,
            project: project.files().await?,
            user: caller.user.id.clone(),
            user_name: caller.user.name.clone(),
            admission: project.admission.clone(),
            model: model?,
        };
        let task = self.tasks.begin(assignment).await?;
        project.about(Subject::Task(task.id.clone()));
        tracing::info!(%caller, project = %project.id, task = %task.id, "started a task");
        Ok(self.tasks.view(task, &caller.user).into())
    }

    /// What `request` asks of the agent: in its own fields, or in those of the task that it retries.
    async fn asked(
        &self,
        project: &Authorized<Project>,
        mut request: v1::StartTaskRequest,
    ) -> Result<Asked> {
        let earlier = std::mem::take(&mut request.retry);
        if earlier.is_empty() {
            let (attached, afresh) =
                (std::mem::take(&mut request.images), request.new_conversation);
            let request = for_the_agent(request)?;
            let images = images::accept(attached.into_iter().map(|image| image.data).collect())?;
            return Ok(Asked::new(&project.files().await?, request, images, afresh).await);
        }
        let v1::StartTaskRequest { interactive, queue, .. } = request;
        let bare = v1::StartTaskRequest { interactive, queue, ..Default::default() };
        if (v1::StartTaskRequest { project: String::new(), ..request }) != bare {
            let allowed = "give only model, interactive and queue with it";
            return Err(Error::invalid(format!(
                "a retry sends the earlier request as it was; {allowed}"
            )));
        }
        Asked::again(&self.tasks.records, &project.id, &earlier).await
    }

    pub async fn get_task(
        &self,
        project: Authorized<Project>,
        request: v1::TaskRequest,
    ) -> Result<v1::Task> {
        self.describe_task(&project, &request.task).await
    }

    pub async fn list_tasks(
        &self,
        project: Authorized<Project>,
        request: v1::ListTasksRequest,
    ) -> Result<v1::TaskList> {
        let page = Page::of("tasks", &project.id, request.page_size, &request.page_token)?;
        let found = self.tasks.records.list(&project.id, page.after, page.size + 1).await?;
        let (tasks, next_page_token) = page.cut(found);
        let view = |task| self.tasks.view(task, &project.caller.user).into();
        Ok(v1::TaskList { tasks: tasks.into_iter().map(view).collect(), next_page_token })
    }

    pub async fn watch_task(
        &self,
        project: Authorized<Project>,
        request: v1::WatchTaskRequest,
    ) -> Result<Events<v1::TaskEvent>> {
        let task = self.tasks.records.get(&project.id, &request.task).await?;
        Ok(self.tasks.watch(&project.id, task.id, request.after).map_ok(Into::into).boxed())
    }

    pub async fn cancel_task(
        &self,
        project: Authorized<Project>,
        request: v1::TaskRequest,
    ) -> Result<v1::Task> {
        let task = self.tasks.records.get(&project.id, &request.task).await?;
        project.about(Subject::Task(task.id.clone()));
        self.tasks.cancel(&project.id, Some(&task.id)).await;
        self.describe_task(&project, task.id.as_str()).await
    }

    pub async fn answer_task(
        &self,
        project: Authorized<Project>,
        request: v1::AnswerTaskRequest,
    ) -> Result<v1::Task> {
        let task = self.tasks.records.get(&project.id, &request.task).await?;
        project.about(Subject::Task(task.id.clone()));
        self.tasks.answer(&task, request.question, &request.answer)?;
        self.describe_task(&project, task.id.as_str()).await
    }

    pub async fn get_task_screenshot(
        &self,
        project: Authorized<Project>,
        request: v1::TaskRequest,
    ) -> Result<v1::Image> {
        let task = self.tasks.records.get(&project.id, &request.task).await?;
        self.tasks.records.screenshot(&task.id).await.map(Into::into)
    }

    pub async fn get_task_image(
        &self,
        project: Authorized<Project>,
        request: v1::TaskImageRequest,
    ) -> Result<v1::Image> {
        let task = self.tasks.records.get(&project.id, &request.task).await?;
        self.tasks.records.attachment(&task, request.number).await.map(Into::into)
    }

    pub async fn get_spending(
        &self,
        caller: &Caller,
        _: v1::GetSpendingRequest,
    ) -> Result<v1::Spending> {
        let (spending, month) = (&self.tasks.spending, this_month());
        Ok(v1::Spending {
            spent: spending.of_user(&caller.user.id, &month).await?,
            month,
            monthly_budget: spending.monthly_budget,
            task_budget: spending.task_budget,
        })
    }

    async fn describe_task(&self, project: &Authorized<Project>, task: &str) -> Result<v1::Task> {
        let mut task = self.tasks.records.get(&project.id, task).await?;
        if !project.may(Action::ListSecrets) {
            // The owner may have made one of its files secret since.
            let paths = Vec::from_iter(task.receipt.changes.iter().map(|it| it.path.clone()));
            let began = task.created_at.parse().map_or(0, jiff::Timestamp::as_millisecond);
            let shows_a_secret = project.with_files(move |files| {
                let mut paths = paths.iter().filter_map(|path| path.parse().ok());
                paths.try_fold(false, |any, path| Ok(any || files.has_become_secret(&path, began)?))
            });
            if shows_a_secret.await? {
                (task.receipt.diff, task.receipt.diff_truncated) = (String::new(), true);
            }
        }
        Ok(self.tasks.view(task, &project.caller.user).into())
    }
}

fn for_the_agent(request: v1::StartTaskRequest) -> Result<Request> {
    let v1::StartTaskRequest { prompt, mode, element, mut browser_errors, .. } = request;
    if prompt.trim().is_empty() {
        return Err(Error::invalid("the prompt is empty; say what to build"));
    }
    if prompt.len() > PROMPT_BYTES {
        let advice = "put long material in a file of the project, and name that file";
        return Err(Error::invalid(format!("the prompt is longer than 64 KiB; {advice}")));
    }
    let named = Mode::ALL.into_iter().find(|known| known.as_str() == mode);
    let mode = named.or(mode.is_empty().then(Mode::default)).ok_or_else(|| {
        Error::invalid(format!("there is no mode {}; use build, plan or ask", quoted(&mode)))
    })?;
    let v1::Element { source, description } = element.unwrap_or_default();
    if source.len() > SOURCE_BYTES || description.len() > DESCRIPTION_BYTES {
        return Err(Error::invalid(format!(
            "an element's source has at most {SOURCE_BYTES} bytes, and its description \
             {DESCRIPTION_BYTES}"
        )));
    }
    let element = Some(Element { source, description }).filter(|it| *it != Element::default());
    browser_errors.truncate(BROWSER_ERRORS);
    Ok(Request { mode, element, browser_errors, ..Request::new(prompt) })
}
