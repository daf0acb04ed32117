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
mod tasks;

use std::sync::Arc;

use redstone_common::config::RedstonedSettings;
use redstone_common::{Error, Result, home};
use redstone_runtime::{Parts, Runtime};
use redstone_store::Db;
use redstone_workspace::{Limits, Project, Workspaces};
use tokio::sync::RwLock;

use crate::blocking::blocking;
use crate::caller::Caller;
use crate::catalog::{Catalog, Record};
use crate::tasks::{Models, Tasks};
use crate::tickets::Tickets;

#[derive(Clone)]
pub struct Service {
    settings: Arc<RedstonedSettings>,
    db: Db,
    workspaces: Workspaces,
    catalog: Catalog,
    models: Arc<Models>,
    tasks: Tasks,
    /// A backup holds this alone, so that each project in its database is also in its archive.
    deleting: Arc<RwLock<()>>,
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
        let tasks = Tasks::start(db.clone(), &workspaces, runtime.clone(), &settings).await?;
        let (settings, deleting, tickets) = (Arc::new(settings), Arc::default(), Arc::default());
        Ok(Self { settings, db, workspaces, catalog, models, tasks, deleting, runtime, tickets })
    }

    pub async fn shutdown(&self) {
        self.tasks.shutdown().await;
        self.runtime.shutdown().await;
    }

    pub fn is_isolated(&self) -> bool {
        self.settings.sandbox.provider != "local"
    }

    /// The project that `caller` means by an id or a name.
    async fn find(&self, caller: &Caller, project: &str) -> Result<Record> {
        let Caller::Operator { .. } = caller;
        if project.is_empty() {
            return Err(Error::invalid("say which project, by its id or its name"));
        }
        let (catalog, project) = (self.catalog.clone(), project.to_owned());
        blocking(move || catalog.find(&project)).await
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
