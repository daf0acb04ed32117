//! All that Redstone can be asked to do, whichever face asks.
//!
//! Each method takes the [`Caller`] and a `redstone.v1` request, and gives that RPC's answer. Only
//! [`Service::find`] turns a caller's word for a project into a project.

mod archives;
mod files;
mod history;
mod monitoring;
mod projects;
mod runtime;
mod server;
mod sessions;
mod tasks;
mod tokens;
mod tools;
mod users;

use std::sync::Arc;

use redstone_common::config::RedstonedSettings;
use redstone_common::ids::UserId;
use redstone_common::{Error, Result, blocking, home, request_id};
use redstone_runtime::{Parts, Runtime, Turns};
use redstone_store::Db;
use redstone_workspace::{Limits, Project, Workspaces};
use tokio::sync::RwLock;

pub use self::sessions::Session;
use crate::accounts::audit::{Audit, Target};
use crate::accounts::{Passwords, Quotas, Throttle};
use crate::caller::Caller;
use crate::catalog::{Catalog, Record};
use crate::tasks::{Models, Tasks};
use crate::tickets::Tickets;

#[derive(Clone)]
pub struct Service {
    pub settings: Arc<RedstonedSettings>,
    db: Db,
    workspaces: Workspaces,
    catalog: Catalog,
    models: Arc<Models>,
    tasks: Tasks,
    quotas: Quotas,
    log: Audit,
    passwords: Passwords,
    throttle: Arc<Throttle>,
    /// A backup holds this alone, so that each project in its database is also in its archive.
    deleting: Arc<RwLock<()>>,
    /// An import or an export holds a thread for as long as its client takes, so each user gets a few.
    transfers: Arc<Turns<UserId>>,
    pub runtime: Runtime,
    pub tickets: Arc<Tickets>,
}

impl Service {
    /// Opens the data under the working directory, and settles what the last run left unfinished.
    pub async fn start(settings: RedstonedSettings) -> Result<Self> {
        let models = Arc::new(Models::new(&settings));
        let limits = limits(&settings);
        let (db, workspaces, catalog) = blocking(move || {
            let db = Db::open(home::DATABASE)?;
            let folder = std::fs::create_dir_all(home::WORKSPACES).and_then(|()| {
                cap_std::fs::Dir::open_ambient_dir(home::WORKSPACES, cap_std::ambient_authority())
            });
            let folder = folder.map_err(|cause| Error::io("open the projects' folder", cause))?;
            let workspaces = Workspaces::open(folder, limits)?;
            Ok((db.clone(), workspaces.clone(), Catalog::open(db, workspaces)?))
        })
        .await?;
        let starter = crate::starters::files("", &crate::names::Name::like("app"))?;
        let parts = Parts {
            db: db.clone(),
            workspaces: workspaces.clone(),
            settings: settings.clone(),
            starter,
        };
        let runtime = Runtime::start(parts).await?;
        let quotas =
            Quotas::new(db.clone(), workspaces.clone(), runtime.clone(), settings.quota.clone());
        let tasks =
            Tasks::start(db.clone(), &workspaces, runtime.clone(), quotas.clone(), &settings)
                .await?;
        let service = Self {
            log: Audit { db: db.clone(), keep_days: settings.accounts.audit_days },
            settings: Arc::new(settings),
            db,
            workspaces,
            catalog,
            models,
            tasks,
            quotas,
            passwords: Passwords::default(),
            throttle: Arc::default(),
            deleting: Arc::default(),
            transfers: Arc::new(Turns::new(4)),
            runtime,
            tickets: Arc::default(),
        };
        if let Err(error) = service.offer_setup().await {
            tracing::warn!("cannot make the admin's link: {error}");
        }
        Ok(service)
    }

    pub async fn shutdown(&self) {
        self.tasks.shutdown().await;
        self.runtime.shutdown().await;
    }

    pub fn is_isolated(&self) -> bool {
        self.settings.sandbox.provider != "local"
    }

    /// The project that `caller` means by an id or a name. Another user's is not found (U3).
    async fn find(&self, caller: &Caller, project: &str) -> Result<Record> {
        if project.is_empty() {
            return Err(Error::invalid("say which project, by its id or its name"));
        }
        let (catalog, project) = (self.catalog.clone(), project.to_owned());
        let (owner, any_id) = (caller.user.id.clone(), caller.is_operator());
        blocking(move || catalog.find(&owner, any_id, &project)).await
    }

    async fn audit(&self, caller: &Caller, action: &'static str, target: Target<'_>) {
        self.log.record(&caller.user.name, &caller.via, action, target).await;
    }

    /// Runs `work` on a project off the async threads, and notes its success in the audit log even if
    /// the caller has hung up by then.
    async fn change<T: Send + 'static>(
        &self,
        caller: &Caller,
        action: &'static str,
        project: Project,
        work: impl FnOnce(&Project) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (service, caller, id) = (self.clone(), caller.clone(), project.id().clone());
        request_id::to_the_end(async move {
            let done = blocking(move || work(&project)).await?;
            service.audit(&caller, action, Target::Project(&id)).await;
            Ok(done)
        })
        .await
    }

    /// That project's files and history.
    async fn open(&self, caller: &Caller, project: &str) -> Result<Project> {
        let (workspaces, record) = (self.workspaces.clone(), self.find(caller, project).await?);
        blocking(move || workspaces.project(&record.id)).await
    }
}

fn limits(settings: &RedstonedSettings) -> Limits {
    let (project, history) = (&settings.project, &settings.history);
    let bytes = |mebibytes| u64::from(mebibytes) << 20;
    Limits {
        project_bytes: bytes(project.size_mb),
        files: project.files as usize,
        depth: project.depth as usize,
        file_bytes: bytes(project.file_mb),
        snapshots: history.snapshots as usize,
        history_bytes: bytes(history.size_mb),
    }
}
