//! Starting, following and cancelling the agent's tasks.

use redstone_common::{Code, Error, Result, blocking};
use redstone_proto::v1;

use super::Service;
use crate::accounts::audit::Target;
use crate::caller::Caller;
use crate::catalog::Record;
use crate::names::quoted;
use crate::paging;
use crate::streams::Events;
use crate::tasks::Assignment;

const PROMPT_BYTES: usize = 64 * 1024;
const BROWSER_ERRORS: usize = 20;

impl Service {
    pub async fn start_task(
        &self,
        caller: &Caller,
        request: v1::StartTaskRequest,
    ) -> Result<v1::Task> {
        let v1::StartTaskRequest { project, prompt, model, new_conversation, mut browser_errors } =
            request;
        // First, so that the caller's key is at once in a type that wipes it.
        let model = self.models.choose(model);
        let project = self.open(caller, &project).await?;
        if prompt.trim().is_empty() {
            return Err(Error::invalid("the prompt is empty; say what to build"));
        }
        if prompt.len() > PROMPT_BYTES {
            let advice = "put long material in a file of the project, and name that file";
            return Err(Error::invalid(format!("the prompt is longer than 64 KiB; {advice}")));
        }
        browser_errors.truncate(BROWSER_ERRORS);
        let (quotas, id) = (self.quotas.clone(), project.id().clone());
        let id = blocking(move || quotas.store(&id, || Ok(id.clone()))).await?;
        let assignment =
            Assignment { project, prompt, browser_errors, model: model?, new_conversation };
        let task = self.tasks.begin(assignment).await?;
        self.audit(caller, "task.start", Target::Project(&id)).await;
        tracing::info!(%caller, project = task.project_id, task = task.id, "started a task");
        Ok(task)
    }

    pub async fn get_task(&self, caller: &Caller, request: v1::TaskRequest) -> Result<v1::Task> {
        let project = self.find_by_task(caller, &request.project, &request.task).await?;
        self.tasks.records.get(&project.id, &request.task).await
    }

    pub async fn list_tasks(
        &self,
        caller: &Caller,
        request: v1::ListTasksRequest,
    ) -> Result<v1::TaskList> {
        let project = self.find(caller, &request.project).await?;
        let (after, size) = (paging::after(&request.page_token)?, paging::size(request.page_size));
        let found = self.tasks.records.list(&project.id, after, size + 1).await?;
        let (tasks, next_page_token) = paging::cut(found, size);
        Ok(v1::TaskList { tasks, next_page_token })
    }

    pub async fn watch_task(
        &self,
        caller: &Caller,
        request: v1::WatchTaskRequest,
    ) -> Result<Events<v1::TaskEvent>> {
        let project = self.find_by_task(caller, &request.project, &request.task).await?;
        let task = self.tasks.records.get(&project.id, &request.task).await?;
        Ok(self.tasks.watch(&project.id, task.id.parse()?, request.after))
    }

    pub async fn cancel_task(&self, caller: &Caller, request: v1::TaskRequest) -> Result<v1::Task> {
        let project = self.find_by_task(caller, &request.project, &request.task).await?;
        let task = self.tasks.records.get(&project.id, &request.task).await?;
        self.tasks.cancel(&project.id, Some(&task.id.parse()?)).await;
        self.audit(caller, "task.cancel", Target::Project(&project.id)).await;
        self.tasks.records.get(&project.id, &task.id).await
    }

    /// The named project, or else the task's. Another user's task is refused as a missing one is.
    async fn find_by_task(&self, caller: &Caller, project: &str, task: &str) -> Result<Record> {
        if !project.is_empty() || task.is_empty() {
            return self.find(caller, project).await;
        }
        let missing = || Error::new(Code::NotFound, format!("there is no task {}", quoted(task)));
        let project = self.tasks.records.project_of(task).await?.ok_or_else(missing)?;
        let found = self.find(caller, &project).await;
        found.map_err(|error| if error.code == Code::NotFound { missing() } else { error })
    }
}
