//! The only way from a request to a project: found among those that its caller has a role in, judged
//! by the table of actions (U3), queued fairly and noted in the audit log (U7).

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use redstone_common::ids::{ProjectId, TaskId};
use redstone_common::{Code, Error, Held, Result, blocking, holding, lock, request_id};
use redstone_workspace::{self as workspace, ProjectPath, Workspaces};

use super::{Action, Activity, Admission, Caller, Queues, Role};
use crate::accounts::User;
use crate::accounts::audit::{Audit, Target};
use crate::catalog::{Catalog, Project, Reach};
use crate::names::quoted;

#[derive(Clone)]
pub struct Authority {
    catalog: Catalog,
    workspaces: Workspaces,
    queues: Queues,
    audit: Audit,
    pub activity: Activity,
}

/// An object that `caller` may do one named action to. Only [`Authority::authorize`] makes one.
#[derive(Clone)]
pub struct Authorized<T> {
    object: T,
    pub caller: Caller,
    pub role: Role,
    /// It lapses with the role that the action needs.
    pub admission: Admission,
    workspaces: Workspaces,
    deed: Arc<Mutex<Deed>>,
}

#[derive(Clone)]
struct Deed {
    action: Action,
    subject: Option<Subject>,
}

/// What in a project an action is about.
#[derive(Clone)]
pub enum Subject {
    File(ProjectPath),
    Task(TaskId),
    /// With the role that they get, unless they are removed.
    Member(User, Option<Role>),
}

/// The audit entry of a call that is under way.
struct PendingEntry {
    audit: Audit,
    activity: Activity,
    caller: Caller,
    project: ProjectId,
    deed: Option<Arc<Mutex<Deed>>>,
    turn: Option<Held>,
}

impl Authority {
    pub fn new(catalog: Catalog, workspaces: Workspaces, queues: Queues, audit: Audit) -> Self {
        Self { catalog, workspaces, queues, audit, activity: Activity::default() }
    }

    /// Runs `handler` on the project that `caller` means by an id or a name, or else by the id of
    /// one of its tasks.
    pub async fn authorize<T, Handling: Future<Output = Result<T>>>(
        &self,
        (caller, admission): (&Caller, &Admission),
        (project, task): (String, String),
        (action, is_on_published_app): (Action, bool),
        handler: impl FnOnce(Authorized<Project>) -> Handling,
    ) -> Result<T> {
        let mut turn = None;
        if let Some(queue) = action.queue() {
            turn = Some(self.queues.enter(queue, &caller.user.id).await);
        }
        // The request may have been long in coming, or in the queue.
        admission.check().await?;
        let (object, role) = self.find(caller, project, task).await?;
        let project = Authorized {
            object,
            caller: caller.clone(),
            role,
            admission: admission.clone(),
            workspaces: self.workspaces.clone(),
            deed: Arc::new(Mutex::new(Deed { action, subject: None })),
        };
        project.refine(action)?;
        if is_on_published_app {
            project.require(Role::Owner)?;
        }
        let mut entry = PendingEntry {
            audit: self.audit.clone(),
            activity: self.activity.clone(),
            caller: caller.clone(),
            project: project.id.clone(),
            deed: Some(project.deed.clone()),
            turn: turn.clone(),
        };
        let done = holding(turn, handler(project)).await;
        if done.is_err() {
            entry.deed = None;
        }
        if let Some(writing) = entry.take() {
            request_id::to_the_end(writing).await?;
        }
        done
    }

    /// A project or task that is out of the caller's reach is refused as a missing one is.
    async fn find(
        &self,
        caller: &Caller,
        project: String,
        task: String,
    ) -> Result<(Project, Role)> {
        let reach = Reach::of(caller);
        let (found, wanted) = match (project.as_str(), task.as_str()) {
            ("", "") => return Err(Error::invalid("say which project, by its id or its name")),
            ("", task) => {
                (self.catalog.find_by_task(reach, task).await?, format!("task {}", quoted(task)))
            }
            (project, _) => (
                self.catalog.find(reach, project).await?,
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

    /// Names the action more exactly, once the request has shown what it is, and judges that one.
    pub fn refine(&self, action: Action) -> Result<()> {
        self.judge(action)?;
        lock(&self.deed).action = action;
        Ok(())
    }

    /// Refuses an action that the call may yet turn into. The call now lapses as that action would.
    pub fn judge(&self, action: Action) -> Result<()> {
        self.caller.scope.allow(action.power())?;
        self.require(action.least_role())
    }

    /// For an answer that has more to say to some roles than to others.
    pub fn may(&self, action: Action) -> bool {
        self.role >= action.least_role() && self.caller.scope.allow(action.power()).is_ok()
    }

    /// An operator has an owner's rights in every project, but a copy that they make is not the owner's.
    pub fn is_callers_own(&self) -> bool {
        self.owner == self.caller.user.id
    }

    pub fn about(&self, subject: Subject) {
        lock(&self.deed).subject = Some(subject);
    }

    fn require(&self, least: Role) -> Result<()> {
        let owner = &self.owner_name;
        let refusal = match least {
            _ if self.role >= least => {
                self.admission.require(&self.id, least);
                return Ok(());
            }
            Role::Owner => format!("only the project's owner, {owner}, may do this"),
            _ => format!("you can only view this project; ask {owner} to make you an editor"),
        };
        Err(Error::new(Code::PermissionDenied, refusal))
    }
}

impl<T> Deref for Authorized<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl PendingEntry {
    /// Tells the project's watchers, and gives the work of writing the entry, if the action has one.
    fn take(&mut self) -> Option<impl Future<Output = Result<()>> + use<>> {
        let Deed { action, subject } = self.deed.take().map(|deed| lock(&deed).clone())?;
        let name = action.audited_as()?;
        let (audit, caller, id) = (self.audit.clone(), self.caller.clone(), self.project.clone());
        if action.power().changes() {
            let subject = subject.as_ref().map(|subject| match subject {
                Subject::File(path) => path.to_string(),
                Subject::Task(task) => task.to_string(),
                Subject::Member(user, _) => user.name.clone(),
            });
            self.activity.note(&id, &caller.user.name, name, subject.unwrap_or_default());
        }
        Some(holding(self.turn.take(), async move {
            let target = match &subject {
                Some(Subject::Member(user, role)) => {
                    Target::Member { project: &id, user, role: role.map_or("", Role::as_str) }
                }
                _ => Target::Project(&id),
            };
            audit.record(&caller.user.name, &caller.via, name, target).await;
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
