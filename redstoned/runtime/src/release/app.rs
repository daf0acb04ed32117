//! One published app as redstoned holds it. Its route and its status follow from its state.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use redstone_common::ids::{PreviewId, ProjectId, SandboxId};
use redstone_common::{Code, Error, Result, blocking, lock};
use redstone_proto::previewd::Published;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit};

use super::app_log::AppLog;
use super::name::AppName;
use super::policy::{self, Server as Presence, Situation};
use super::records::{self, Record, Release};
use super::settings::Access;
use crate::instance::{Handle, InstanceState, Request, file_lists};
use crate::layers::Lease;
use crate::routes::{AppRoute, FileLists, Gate};
use crate::services::Services;

/// Between attempts while a helper is away.
const RETRY: Duration = Duration::from_secs(1);
/// How long a wake may keep a change by the owner waiting, which may well be its cure.
const SLOW_WAKE: Duration = Duration::from_secs(10);
/// For the paths that previewd is told to withhold. All apps' lists share one table.
const LISTS_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppState {
    Unpublished,
    Suspended,
    Starting,
    Switching,
    Running,
    Asleep,
    Failed,
}

impl AppState {
    pub const ALL: [Self; 7] = [
        Self::Unpublished,
        Self::Suspended,
        Self::Starting,
        Self::Switching,
        Self::Running,
        Self::Asleep,
        Self::Failed,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unpublished => "unpublished",
            Self::Suspended => "suspended",
            Self::Starting => "starting",
            Self::Switching => "switching",
            Self::Running => "running",
            Self::Asleep => "asleep",
            Self::Failed => "failed",
        }
    }
}

pub struct App {
    pub project: ProjectId,
    pub route: PreviewId,
    pub log: AppLog,
    /// Held to start or stop its server, or to change its record.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    /// Held for the whole of a publish or a rollback.
    pub change: Arc<tokio::sync::Mutex<()>>,
    /// How many wait in [`Self::take_turn`].
    waiting: AtomicUsize,
    services: Arc<Services>,
    state: Mutex<State>,
}

pub struct State {
    pub record: Record,
    /// Newest first.
    pub releases: Vec<Release>,
    /// The release that is being switched to, and the name that it is to have.
    pub incoming: Option<(Release, AppName)>,
    /// How many switches have begun.
    pub switches: u64,
    pub server: Option<Server>,
    /// The sandbox of its last server, until sandboxd has said that it is gone.
    pub stray: Option<SandboxId>,
    /// What visitors get while it has a server, or is between two.
    pub gate: Option<Gate>,
    pub is_wanted: bool,
    /// As previewd last said.
    pub unvisited: Duration,
    pub last_started: Instant,
    pub trouble: Option<Trouble>,
    lists: Option<FileLists>,
    /// Keep the layers of its releases from eviction.
    _pins: Vec<Lease>,
}

pub struct Server {
    pub handle: Arc<Handle>,
    pub _slot: Option<OwnedSemaphorePermit>,
}

pub struct Trouble {
    /// In a row, for which the app is to blame.
    pub failures: u32,
    pub error: Option<Error>,
    pub retry_at: Instant,
}

impl App {
    pub async fn load(services: Arc<Services>, project: ProjectId) -> Result<Self> {
        let id = project.clone();
        let record = services.db.read(move |db| records::app(db, &id)).await?;
        let app = Self {
            route: record.route.clone(),
            log: AppLog::new(services.clone(), project.clone()),
            turn: Arc::default(),
            change: Arc::default(),
            waiting: AtomicUsize::new(0),
            state: Mutex::new(State {
                record,
                releases: Vec::new(),
                incoming: None,
                switches: 0,
                server: None,
                stray: None,
                gate: None,
                is_wanted: false,
                unvisited: Duration::MAX,
                last_started: Instant::now(),
                trouble: None,
                lists: None,
                _pins: Vec::new(),
            }),
            project,
            services,
        };
        app.reload().await?;
        Ok(app)
    }

    /// Call this after each change to its records.
    pub async fn reload(&self) -> Result<()> {
        let (services, id) = (&self.services, self.project.clone());
        let read = move |db: &_| Ok((records::app(db, &id)?, records::releases(db, &id)?));
        let (record, releases) = services.db.read(read).await?;
        let layers = releases.iter().filter_map(|release| release.layer.clone());
        let pins = layers.map(|layer| services.layers.lease(layer)).collect();
        self.update(|state| (state.record, state.releases, state._pins) = (record, releases, pins));
        Ok(())
    }

    /// Lists for previewd the secret files that its server has, that its builds had, and that have
    /// been marked since (W7). If they do not fit, no visitor is served.
    pub async fn reload_marks(&self) -> Result<()> {
        let project = self.services.project(&self.project).await?;
        let built_with = {
            let state = self.state();
            let incoming = state.incoming.as_ref().map(|(release, _)| release);
            let releases = state.last_release().into_iter().chain(incoming);
            Vec::from_iter(releases.flat_map(|release| release.manifest.secret_files.clone()))
        };
        let listed = blocking(move || {
            let marks = project.secret_overrides()?;
            let mut secret = BTreeSet::from_iter(built_with.into_iter().chain(marks.secret));
            secret.extend(project.published_secret_files()?.into_iter().map(|(path, _)| path));
            let tree = project.tree()?;
            Ok(file_lists(&secret, &marks.source, tree.keys(), LISTS_BYTES))
        });
        let lists = listed.await?;
        self.update(|state| state.lists = lists.as_ref().ok().cloned());
        lists.map(drop)
    }

    /// Goes ahead of the upkeep. Do not drop this future.
    pub async fn take_turn(&self) -> OwnedMutexGuard<()> {
        self.waiting.fetch_add(1, SeqCst);
        let mut turn = std::pin::pin!(self.turn.clone().lock_owned());
        loop {
            if let Ok(turn) = tokio::time::timeout(SLOW_WAKE, &mut turn).await {
                self.waiting.fetch_sub(1, SeqCst);
                return turn;
            }
            let waking = {
                let state = self.state();
                let server = state.server.as_ref().filter(|_| state.incoming.is_none());
                server.map(|server| server.handle.clone())
            };
            if let Some(handle) = waking.filter(|it| it.state() == InstanceState::Starting) {
                handle.end(Request::Stop).await;
            }
        }
    }

    pub fn is_awaited(&self) -> bool {
        self.waiting.load(SeqCst) > 0
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// previewd hears of the route at the next publication.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let changed = change(&mut state);
        self.services.routes.table().set_app(&self.route, Some(state.route(&self.project)));
        changed
    }
}

impl State {
    /// The release that last went live, whether or not it is served.
    pub fn last_release(&self) -> Option<&Release> {
        self.releases.iter().find(|release| Some(&release.id) == self.record.release.as_ref())
    }

    pub fn served(&self) -> Option<&Release> {
        self.last_release().filter(|_| self.record.is_online && !self.record.is_suspended)
    }

    pub fn unused_for(&self) -> Duration {
        self.unvisited.min(self.last_started.elapsed())
    }

    fn is_pausing(&self) -> bool {
        self.trouble.as_ref().is_some_and(|trouble| Instant::now() < trouble.retry_at)
    }

    fn failures(&self) -> u32 {
        self.trouble.as_ref().map_or(0, |trouble| trouble.failures)
    }

    pub fn situation(&self, sleep_after: Duration) -> Situation {
        Situation {
            is_served: self.served().is_some_and(|release| !release.is_static()),
            always_on: self.record.settings.always_on,
            server: match self.server.as_ref().map(|server| server.handle.state()) {
                None => Presence::Absent,
                Some(InstanceState::Starting | InstanceState::Running) => Presence::Present,
                Some(_) => Presence::Ended,
            },
            is_wanted: self.is_wanted,
            is_idle: self.unused_for() >= sleep_after,
            has_failed: self.trouble.as_ref().is_some_and(|trouble| trouble.error.is_some()),
            is_pausing: self.is_pausing(),
            must_undo: self.record.undo.is_some(),
        }
    }

    /// The server did not start, or has ended.
    pub fn note_failure(&mut self, error: Error) {
        let (failures, pause) = match error.code {
            Code::Unavailable => (self.failures(), RETRY),
            _ => {
                let failures = policy::count_failure(self.failures(), self.last_started.elapsed());
                (failures, policy::pause(failures))
            }
        };
        self.is_wanted &= !policy::turns_visitors_away(failures);
        let retry_at = Instant::now() + pause;
        self.trouble = Some(Trouble { failures, error: Some(error), retry_at });
    }

    pub fn summary(&self) -> AppState {
        let has_failed = self.trouble.as_ref().is_some_and(|trouble| trouble.error.is_some());
        match (self.served(), &self.server) {
            (Some(_), _) if self.incoming.is_some() => AppState::Switching,
            (None, _) if self.record.is_online => AppState::Suspended,
            (None, _) => AppState::Unpublished,
            (Some(release), _) if release.is_static() => AppState::Running,
            (_, Some(server)) if server.handle.state() == InstanceState::Running => {
                AppState::Running
            }
            (_, Some(_)) if self.failures() <= 1 => AppState::Starting,
            _ if has_failed => AppState::Failed,
            (_, Some(_)) => AppState::Starting,
            (_, None) => AppState::Asleep,
        }
    }

    fn route(&self, project: &ProjectId) -> AppRoute {
        let settings = &self.record.settings;
        let name = match (self.served(), &self.incoming) {
            (Some(_), _) => settings.name.as_ref(),
            (None, incoming) => incoming.as_ref().map(|(_, name)| name),
        };
        let site = self.served().filter(|release| release.is_static());
        let gate = match self.gate {
            _ if self.lists.is_none() => Gate::Failed,
            // What a visitor wrote now would be undone.
            Some(_) if self.record.undo.is_some() => Gate::Held,
            Some(gate) => gate,
            None if self.served().is_none() => Gate::Held,
            None if site.is_some() => Gate::Open,
            None if self.is_pausing() && policy::turns_visitors_away(self.failures()) => {
                Gate::Failed
            }
            None => Gate::Asleep,
        };
        let published = name.map(|name| Published {
            project_id: project.to_string(),
            name: name.to_string(),
            is_public: settings.access == Access::Public,
            open_paths: settings.open_paths.clone(),
            static_release_id: site.filter(|_| gate == Gate::Open).map(|site| site.id.to_string()),
        });
        AppRoute { published, gate, lists: self.lists.clone().unwrap_or_default() }
    }
}
