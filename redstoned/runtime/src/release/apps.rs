//! All published apps: finds them, says how they are, and takes them over from an earlier redstoned.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use redstone_common::ids::{PreviewId, ProjectId, UserId};
use redstone_common::{Code, Error, Result, blocking, lock};
use tokio::sync::{Semaphore, broadcast};

use super::app::{App, AppState};
use super::name::AppName;
use super::records::{self, Release};
use super::settings::{Access, Settings};
use super::storage::Storage;
use crate::data::Data;
use crate::instance::{Instances, Request};
use crate::outcome::Event;
use crate::services::Services;

#[derive(Clone)]
pub struct Apps {
    pub(super) services: Arc<Services>,
    pub(super) instances: Arc<Instances>,
    pub(super) data: Data,
    pub(super) storage: Arc<Storage>,
    /// One for each app that has a server, of `apps.max_awake`.
    pub(super) slots: Arc<Semaphore>,
    /// Names that are about to be served.
    pub(super) reserved: Arc<Mutex<HashMap<AppName, ProjectId>>>,
    apps: Arc<Mutex<HashMap<ProjectId, Arc<App>>>>,
    by_route: Arc<Mutex<HashMap<PreviewId, ProjectId>>>,
    is_handed_over: Arc<AtomicBool>,
}

#[derive(Clone, Debug)]
pub struct AppStatus {
    pub state: AppState,
    pub settings: Settings,
    /// Empty unless it is served.
    pub url: String,
    pub live: Option<Release>,
    pub was_published: bool,
    /// Why its server last failed, if it has not answered since.
    pub error: Option<String>,
}

impl Apps {
    pub(crate) fn new(services: Arc<Services>, instances: Arc<Instances>, data: Data) -> Self {
        Self {
            storage: Arc::new(Storage::new(services.db.clone())),
            slots: Arc::new(Semaphore::new(services.settings.apps.max_awake as usize)),
            reserved: Arc::default(),
            apps: Arc::default(),
            by_route: Arc::default(),
            is_handed_over: Arc::default(),
            services,
            instances,
            data,
        }
    }

    /// Reads every stored app, and pins its layers, which must happen before anything is reaped.
    pub(super) async fn load(&self) -> Result<()> {
        for project in self.services.db.read(records::projects).await? {
            self.insert(project).await?;
        }
        Ok(())
    }

    async fn insert(&self, project: ProjectId) -> Result<Arc<App>> {
        let app = App::load(self.services.clone(), project.clone()).await?;
        if let Err(error) = app.reload_marks().await {
            tracing::warn!(%project, %error, "cannot read which files of an app are secret");
        }
        lock(&self.by_route).insert(app.route.clone(), project.clone());
        let app = lock(&self.apps).entry(project).or_insert_with(|| Arc::new(app)).clone();
        app.update(|_| ());
        Ok(app)
    }

    pub(super) async fn get_or_add(&self, project: &ProjectId) -> Result<Arc<App>> {
        if let Some(app) = self.get(project) {
            return Ok(app);
        }
        let id = project.clone();
        if !self.services.db.call(move |db| records::add(db, &id)).await? {
            return Err(redstone_store::project_deleted());
        }
        self.insert(project.clone()).await
    }

    pub(super) fn get(&self, project: &ProjectId) -> Option<Arc<App>> {
        lock(&self.apps).get(project).cloned()
    }

    pub(super) fn remove(&self, project: &ProjectId) -> Option<Arc<App>> {
        let app = lock(&self.apps).remove(project)?;
        lock(&self.by_route).remove(&app.route);
        Some(app)
    }

    pub(super) fn all(&self) -> Vec<Arc<App>> {
        lock(&self.apps).values().cloned().collect()
    }

    pub(super) fn by_route(&self, route: &PreviewId) -> Option<Arc<App>> {
        let project = lock(&self.by_route).get(route)?.clone();
        self.get(&project)
    }

    pub fn url(&self, name: &AppName) -> String {
        let settings = &self.services.settings;
        settings.origins.app_url(&settings.apps, name.as_str())
    }

    pub fn status(&self, project: &ProjectId) -> AppStatus {
        let Some(app) = self.get(project) else {
            return AppStatus {
                state: AppState::Unpublished,
                settings: Settings::default(),
                url: String::new(),
                live: None,
                was_published: false,
                error: None,
            };
        };
        let state = app.state();
        let name = state.record.settings.name.as_ref().filter(|_| state.served().is_some());
        let error = state.trouble.as_ref().and_then(|trouble| trouble.error.as_ref());
        AppStatus {
            state: state.summary(),
            settings: state.record.settings.clone(),
            url: name.map(|name| self.url(name)).unwrap_or_default(),
            live: state.last_release().filter(|_| state.record.is_online).cloned(),
            was_published: state.record.release.is_some(),
            error: error.map(|error| error.message.clone()),
        }
    }

    pub fn states(&self) -> Vec<AppState> {
        self.all().iter().map(|app| app.state().summary()).collect()
    }

    /// Whether the project's source or run settings differ from the release's.
    pub async fn has_changed_since(&self, release: &Release) -> Result<bool> {
        let project = self.services.project(&release.project).await?;
        let (source, settings) = (release.manifest.source, release.manifest.run_settings.clone());
        blocking(move || {
            Ok(records::digest(&*project.tree()?) != source || project.run_settings()? != settings)
        })
        .await
    }

    /// Newest first.
    pub fn releases(&self, project: &ProjectId) -> Vec<Release> {
        self.get(project).map(|app| app.state().releases.clone()).unwrap_or_default()
    }

    /// The one that it replaced, or else the newest before that. One in between was rolled back.
    pub fn release_before(&self, release: &Release) -> Option<Release> {
        self.releases(&release.project).into_iter().find(|other| other.number <= release.follows)
    }

    /// By its id or its number.
    pub fn find_release(&self, project: &ProjectId, wanted: &str) -> Result<Release> {
        let wanted = wanted.trim();
        let number = wanted.trim_start_matches(['#', 'v']).parse().ok();
        let mut releases = self.releases(project).into_iter();
        releases.find(|one| one.id.as_str() == wanted || Some(one.number) == number).ok_or_else(
            || {
                let message =
                    "the project has no such release; `redstone releases` lists those it has";
                Error::new(Code::NotFound, message)
            },
        )
    }

    /// The app's log so far, and its sequel.
    pub async fn logs(
        &self,
        project: &ProjectId,
    ) -> Result<(Vec<Event>, broadcast::Receiver<Event>)> {
        match self.get(project) {
            Some(app) => Ok(app.log.open().await?.follow()),
            None => Ok((Vec::new(), broadcast::channel(1).1)),
        }
    }

    /// The project whose app is served under `name`.
    pub fn project_named(&self, name: &AppName) -> Option<ProjectId> {
        let has_it = |app: &Arc<App>| {
            let record = &app.state().record;
            record.is_online && record.settings.name.as_ref() == Some(name)
        };
        self.all().into_iter().find(has_it).map(|app| app.project.clone())
    }

    pub fn route_of(&self, project: &ProjectId) -> Option<PreviewId> {
        self.get(project).map(|app| app.route.clone())
    }

    /// Whether `user` may be signed in to the app with this route.
    pub fn admits(&self, route: &PreviewId, user: &UserId) -> bool {
        self.by_route(route).is_some_and(|app| {
            let state = app.state();
            let is_shared = state.record.settings.access != Access::Private;
            state.served().is_some() && (is_shared || state.record.owner == *user)
        })
    }

    /// What a user's releases take on the disk. Blocks.
    pub fn bytes_of(&self, owner: &UserId) -> Result<u64> {
        self.services.db.call_blocking(|db| records::bytes_of(db, owner))
    }

    /// Call this when a file has been marked as secret. It returns once previewd refuses the file.
    pub(crate) async fn publish_secret_marks(&self, project: &ProjectId) -> Result<()> {
        let Some(app) = self.get(project) else { return Ok(()) };
        app.reload_marks().await?;
        self.services.routes.publish().await
    }

    /// Fails once the servers have been left to the next redstoned.
    pub(super) fn check_in_charge(&self) -> Result<()> {
        match self.is_handed_over.load(Ordering::SeqCst) {
            true => Err(Error::unavailable("redstoned")),
            false => Ok(()),
        }
    }

    /// Leaves the servers running, for a successor to adopt or sandboxd to remove.
    pub(crate) async fn hand_over(&self) {
        self.is_handed_over.store(true, Ordering::SeqCst);
        let leave = |app: Arc<App>| async move {
            let handle = app.state().server.as_ref().map(|server| server.handle.clone());
            if let Some(handle) = handle {
                handle.end(Request::HandOver).await;
            }
            let _ = app.log.save().await;
        };
        join_all(self.all().into_iter().map(leave)).await;
    }
}
