//! All that Redstone can be asked to do, whichever face asks.
//!
//! Each handler answers the RPC of its name. It gets the request after either `Authorized<Project>`
//! or, if the request names no project, the caller. `api.rs` has checked the access by then.

mod app_activity;
mod app_visitors;
mod archives;
mod audit;
mod connections;
mod data;
mod databases;
mod domains;
mod files;
mod git;
mod history;
mod issuing;
mod members;
mod monitoring;
mod oversight;
mod postgres;
mod projects;
mod releases;
mod runtime;
mod secrets;
mod server;
mod sessions;
mod shares;
mod sign_on;
mod tasks;
mod team;
mod team_apps;
mod tokens;
mod tool_answers;
mod tools;
mod users;
mod versions;

use std::sync::Arc;

use redstone_common::config::{PipedSecret, RedstonedSettings};
use redstone_common::{Error, Result, blocking, home};
use redstone_runtime::{Parts, Runtime};
use redstone_store::Db;
use redstone_workspace::{Limits, Workspaces};

pub use self::sessions::Session;
use crate::access::{Authority, Caller, Queues};
use crate::accounts::audit::{Audit, Target};
use crate::accounts::{Passwords, Quotas, Throttle};
use crate::backup::Schedule;
use crate::catalog::Catalog;
use crate::domains::Domains;
use crate::git::Remotes;
use crate::sign_on::SignOn;
use crate::tasks::{Models, Tasks};
use crate::team::Team;
use crate::tickets::Tickets;

#[derive(Clone)]
pub struct Service {
    pub settings: Arc<RedstonedSettings>,
    pub db: Db,
    pub authority: Authority,
    pub domains: Arc<Domains>,
    workspaces: Workspaces,
    catalog: Catalog,
    team: Team,
    models: Arc<Models>,
    tasks: Tasks,
    remotes: Remotes,
    quotas: Quotas,
    log: Audit,
    backups: Schedule,
    passwords: Passwords,
    throttle: Arc<Throttle>,
    sign_on: Option<Arc<SignOn>>,
    pub queues: Queues,
    pub runtime: Runtime,
    pub tickets: Arc<Tickets>,
}

impl Service {
    /// Opens the data under the working directory, and settles what the last run left unfinished.
    pub async fn start(settings: RedstonedSettings) -> Result<Self> {
        let (limits, key) = (limits(&settings), settings.secrets_key.clone());
        let (db, workspaces, catalog) = blocking(move || {
            let db = Db::open(home::DATABASE)?;
            let folder = std::fs::create_dir_all(home::WORKSPACES).and_then(|()| {
                cap_std::fs::Dir::open_ambient_dir(home::WORKSPACES, cap_std::ambient_authority())
            });
            let folder = folder.map_err(|cause| Error::io("open the projects' folder", cause))?;
            let workspaces =
                Workspaces::open_with(folder, limits, key.as_ref().map(PipedSecret::expose))?;
            Ok((db.clone(), workspaces.clone(), Catalog::open(db, workspaces)?))
        })
        .await?;
        let team = Team { db: db.clone(), workspaces: workspaces.clone() };
        let models = Arc::new(Models::new(&settings, team.clone()));
        let starter = |name| crate::starters::files(name, &crate::names::Name::like("app"));
        let starters = vec![starter("")?, starter("fullstack")?];
        let parts = Parts {
            db: db.clone(),
            workspaces: workspaces.clone(),
            settings: settings.clone(),
            starters,
        };
        let runtime = Runtime::start(parts).await?;
        let quotas =
            Quotas::new(db.clone(), workspaces.clone(), runtime.clone(), settings.quota.clone());
        let tasks = Tasks::start(
            db.clone(),
            &workspaces,
            runtime.clone(),
            quotas.clone(),
            models.clone(),
            team.clone(),
            &settings,
        )
        .await?;
        let remotes = Remotes::new(
            db.clone(),
            workspaces.clone(),
            runtime.clone(),
            quotas.clone(),
            tasks.clone(),
        );
        let log = Audit { db: db.clone(), keep_days: settings.accounts.audit_days };
        let queues = Queues::default();
        let service = Self {
            authority: Authority::new(
                catalog.clone(),
                workspaces.clone(),
                queues.clone(),
                log.clone(),
            ),
            log,
            backups: Schedule::default(),
            domains: Domains::start(db.clone(), &settings)?,
            sign_on: SignOn::new(&settings)?.map(Arc::new),
            settings: Arc::new(settings),
            db,
            workspaces,
            catalog,
            team,
            models,
            tasks,
            remotes,
            quotas,
            passwords: Passwords::default(),
            throttle: Arc::default(),
            queues,
            runtime,
            tickets: Arc::default(),
        };
        if let Err(error) = service.offer_setup().await {
            tracing::warn!("cannot make the admin's link: {error}");
        }
        // A crash may have come between disabling a user and stopping their previews.
        tokio::spawn(service.clone().stop_disabled_users());
        Ok(service)
    }

    pub async fn shutdown(&self) {
        self.tasks.shutdown().await;
        self.runtime.shutdown().await;
    }

    pub fn is_isolated(&self) -> bool {
        self.settings.sandbox.provider != "local"
    }

    async fn audit(&self, caller: &Caller, action: &'static str, target: Target<'_>) {
        self.log.record(&caller.user.name, &caller.via, action, target).await;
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
