//! The only way from a request to a project: found among its caller's own (U3), queued fairly and
//! noted in the audit log (U7).

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Held, Result, blocking, holding, lock, request_id};
use redstone_workspace::{self as workspace, Workspaces};

use super::{Action, Admission, Caller, Queues};
use crate::accounts::audit::{Audit, Target};
use crate::catalog::{Catalog, Project};
use crate::names::quoted;

#[derive(Clone)]
pub struct Authority {
    catalog: Catalog,
    workspaces: Workspaces,
    queues: Queues,
    audit: Audit,
}

/// An object that `caller` may do one named action to. Only [`Authority::authorize`] makes one.
#[derive(Clone)]
pub struct Authorized<T> {
    object: T,
    pub caller: Caller,
    workspaces: Workspaces,
    action: Arc<Mutex<Action>>,
}

/// The audit entry of a call that is under way.
struct PendingEntry {
    audit: Audit,
    caller: Caller,
    project: ProjectId,
    action: Option<Arc<Mutex<Action>>>,
    turn: Option<Held>,
}

impl Authority {
    pub fn new(catalog: Catalog, workspaces: Workspaces, queues: Queues, audit: Audit) -> Self {
        Self { catalog, workspaces, queues, audit }
    }

    /// Runs `handler` on the project that `caller` means by an id or a name, or else by the id of
    /// one of its tasks.
    pub async fn authorize<T, Handling: Future<Output = Result<T>>>(
        &self,
        (caller, admission): (&Caller, &Admission),
        (project, task): (String, String),
        action: Action,
        handler: impl FnOnce(Authorized<Project>) -> Handling,
    ) -> Result<T> {
        let mut turn = None;
        if let Some(queue) = action.queue() {
            turn = Some(self.queues.enter(queue, &caller.user.id).await);
        }
        // The request may have been long in coming, or in the queue.
        admission.check().await?;
        let object = self.find(caller, project, task).await?;
        let (caller, action) = (caller.clone(), Arc::new(Mutex::new(action)));
        let mut entry = PendingEntry {
            audit: self.audit.clone(),
            caller: caller.clone(),
            project: object.id.clone(),
            action: Some(action.clone()),
            turn: turn.clone(),
        };
        let workspaces = self.workspaces.clone();
        let done = holding(turn, handler(Authorized { object, caller, workspaces, action })).await;
        if let Some(writing) = entry.take().filter(|_| done.is_ok()) {
            request_id::to_the_end(writing).await?;
        }
        done
    }

    /// Another user's project or task is refused as a missing one is.
    async fn find(&self, caller: &Caller, project: String, task: String) -> Result<Project> {
        let (owner, any_id) = (&caller.user.id, caller.is_operator());
        let (found, wanted) = match (project.as_str(), task.as_str()) {
            ("", "") => return Err(Error::invalid("say which project, by its id or its name")),
            ("", task) => (
                self.catalog.find_by_task(owner, any_id, task).await?,
                format!("task {}", quoted(task)),
            ),
            (project, _) => (
                self.catalog.find(owner, any_id, project).await?,
                format!("project {}; see `redstone ls`", quoted(project)),
            ),
        };
        found.ok_or_else(|| Error::new(Code::NotFound, format!("there is no {wanted}")))
    }
}

impl Authorized<Project> {
    /// Runs `work` on the project's files, off the async threads.
    pub async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&workspace::Project) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (workspaces, id) = (self.workspaces.clone(), self.id.clone());
        blocking(move || work(&workspaces.project(&id)?)).await
    }

    pub async fn files(&self) -> Result<workspace::Project> {
        self.with_files(|files| Ok(files.clone())).await
    }

    /// Names the action more exactly, once the request has shown what it is.
    pub fn refine(&self, action: Action) {
        *lock(&self.action) = action;
    }
}

impl<T> Deref for Authorized<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl PendingEntry {
    /// The work of writing the entry, if the action has one.
    fn take(&mut self) -> Option<impl Future<Output = Result<()>> + use<>> {
        let action = self.action.take().and_then(|action| lock(&action).audited_as())?;
        let (audit, caller, id) = (self.audit.clone(), self.caller.clone(), self.project.clone());
        Some(holding(self.turn.take(), async move {
            audit.record(&caller.user.name, &caller.via, action, Target::Project(&id)).await;
            Ok(())
        }))
    }
}

/// A call that is abandoned midway may still take effect, so it has an entry too.
impl Drop for PendingEntry {
    fn drop(&mut self) {
        if let (Some(writing), Ok(runtime)) = (self.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(writing);
        }
    }
}
