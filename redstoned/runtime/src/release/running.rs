//! Starts and stops an app's server. Every caller holds the app's turn.

use std::sync::Arc;
use std::time::{Duration, Instant};

use redstone_common::{Code, Error, Result};
use redstone_workspace::Environment::Published;
use tokio::sync::OwnedSemaphorePermit;

use super::app::{App, Server};
use super::apps::Apps;
use super::name::AppName;
use super::packages;
use super::records::{self, Release};
use crate::data::SnapshotReason;
use crate::instance::{self, Request};
use crate::progress::Progress;
use crate::routes::Gate;

/// How long new requests wait for those in flight. A stream of events never ends by itself.
const DRAINING: Duration = Duration::from_secs(15);

impl Apps {
    /// Takes over the server that an earlier redstoned left. It must go if it was started during a
    /// switch, or if its app is no longer served.
    pub(super) async fn adopt_server(&self, app: &App) -> Result<()> {
        let left = {
            let (mut state, name) = (app.state(), |name: &AppName| self.url(name));
            let url = state.record.settings.name.as_ref().map(name).unwrap_or_default();
            let sealed = state.served().and_then(|release| release.sealed(url));
            let started = state.record.sandbox.as_deref().and_then(instance::decode);
            let sealed = sealed.filter(|_| state.record.undo.is_none());
            state.stray =
                started.as_ref().filter(|_| sealed.is_none()).map(|it| it.sandbox.clone());
            sealed.zip(started)
        };
        let Some((sealed, started)) = left else { return Ok(()) };
        let log = app.log.open_for_server().await?;
        let (project, route) = (app.project.clone(), app.route.clone());
        let handle = self
            .instances
            .open_release(project, route, Arc::new(sealed), log, Some(started))
            .await?;
        let server = Server { handle, _slot: self.slots.clone().try_acquire_owned().ok() };
        app.update(|state| (state.server, state.gate) = (Some(server), Some(Gate::Inherited)));
        Ok(())
    }

    /// Returns once the server answers, with visitors still held. If it fails there is no server.
    pub(super) async fn start_server(
        &self,
        app: &App,
        release: &mut Release,
        name: &AppName,
        progress: &Progress,
    ) -> Result<()> {
        let started = self.try_server(app, release, name, progress).await;
        let (Err(Error { code: Code::NotFound, .. }), Some(copy)) =
            (&started, release.packages.clone())
        else {
            return started;
        };
        progress.step("Putting the release's packages back").await;
        let layer = packages::restore(&self.services, &app.project, &copy).await?;
        release.layer = Some((*layer).clone());
        let stored = release.clone();
        self.services.db.call(move |db| records::set_layer(db, &copy, &stored)).await?;
        app.reload().await?;
        self.try_server(app, release, name, progress).await
    }

    async fn try_server(
        &self,
        app: &App,
        release: &Release,
        name: &AppName,
        progress: &Progress,
    ) -> Result<()> {
        let Some(sealed) = release.sealed(self.url(name)) else { return Ok(()) };
        self.ensure_no_writer(app).await?;
        app.reload_marks().await?;
        app.update(|state| state.last_started = Instant::now());
        let (log, slot) = (app.log.open_for_server().await?, self.take_slot().await?);
        let (project, route) = (app.project.clone(), app.route.clone());
        let handle =
            self.instances.open_release(project, route, Arc::new(sealed), log, None).await?;
        let server = Server { handle: handle.clone(), _slot: Some(slot) };
        app.update(|state| (state.server, state.gate) = (Some(server), Some(Gate::Held)));
        let started = handle.start(progress).await;
        app.update(|state| state.last_started = Instant::now());
        if started.is_err() {
            self.stop_server(app).await;
        }
        started
    }

    /// When all are taken, the published app that has been unused for longest sleeps.
    async fn take_slot(&self) -> Result<OwnedSemaphorePermit> {
        if let Ok(slot) = self.slots.clone().try_acquire_owned() {
            return Ok(slot);
        }
        let mut others = self.all();
        others.retain(|app| {
            let state = app.state();
            state.server.is_some() && !state.record.settings.always_on
        });
        others.sort_by_cached_key(|app| app.state().unused_for());
        loop {
            if let Ok(slot) = self.slots.clone().try_acquire_owned() {
                return Ok(slot);
            }
            let Some(other) = others.pop() else {
                let most = self.services.settings.apps.max_awake;
                let message = format!(
                    "all {most} places for published apps that are awake are in use \
                     (apps.max_awake); try again, or ask an admin for more"
                );
                return Err(Error::new(Code::Unavailable, message));
            };
            if let Ok(_turn) = other.turn.try_lock() {
                self.put_to_sleep(&other).await;
            }
        }
    }

    /// Makes new requests wait, and returns once those in flight have ended.
    pub(super) async fn hold_visitors(&self, app: &App) -> Result<()> {
        app.update(|state| state.gate = Some(Gate::Held));
        self.services.routes.publish().await?;
        self.services.routes.drain(&app.route, DRAINING).await
    }

    /// If previewd is away, it hears of this when it is back.
    pub(super) async fn admit_visitors(&self, app: &App) {
        app.update(|state| state.gate = state.server.as_ref().map(|_| Gate::Open));
        let _ = self.services.routes.publish().await;
    }

    /// The server gets SIGTERM, and a bounded time to end.
    pub(super) async fn stop_server(&self, app: &App) {
        let handle = app.state().server.as_ref().map(|server| server.handle.clone());
        let Some(handle) = handle.filter(|_| self.check_in_charge().is_ok()) else { return };
        let sandbox = self.services.routes.table().sandbox_of(&app.route);
        handle.end(Request::Stop).await;
        app.update(|state| (state.server, state.stray) = (None, sandbox));
        if self.ensure_no_writer(app).await.is_err() {
            return;
        }
        // A stale record adopts nothing.
        let project = app.project.clone();
        let _ = self.services.db.call(move |db| records::forget_sandbox(db, &project)).await;
    }

    /// A volume has one writer, and a server that was stopped while sandboxd was away still runs.
    pub(super) async fn ensure_no_writer(&self, app: &App) -> Result<()> {
        self.check_in_charge()?;
        let Some(stray) = app.state().stray.clone() else { return Ok(()) };
        self.services.sandboxes.destroy(&stray).await?;
        app.update(|state| state.stray = None);
        Ok(())
    }

    /// Fails no request: one that comes meanwhile wakes the app again.
    pub(super) async fn put_to_sleep(&self, app: &App) {
        let _ = self.hold_visitors(app).await;
        self.stop_server(app).await;
        self.admit_visitors(app).await;
    }

    /// Takes the data back to before a switch that did not finish. There must be no server.
    pub(super) async fn undo_switch(&self, app: &App) -> Result<()> {
        // Not from memory: a switch that reported a failure may have been committed all the same.
        app.reload().await?;
        let Some(undo) = app.state().record.undo.clone() else { return Ok(()) };
        self.ensure_no_writer(app).await?;
        let postgres = app.state().last_release().map(|release| release.manifest.postgres);
        let exclusive = self.data.exclusive(&app.project, Published).await?;
        // Its owner may have written to the data meanwhile. A full disk must not stop the undo.
        let reason = SnapshotReason::BeforeRestore;
        let _ = self.data.snapshot_held(&exclusive, reason, Some(&undo.snapshot)).await;
        match self.data.restore_held(&exclusive, &undo.snapshot).await {
            Err(error) if error.code == Code::NotFound => {
                let notice = "The data could not be put back, since its snapshot has been deleted";
                app.log.note(notice.into()).await;
            }
            restored => restored?,
        }
        if let Some(postgres) = postgres {
            exclusive.set_postgres(postgres).await?;
        }
        if let Some(digest) = &undo.migrated {
            exclusive.finish_migration(digest).await?;
        }
        let project = app.project.clone();
        self.services.db.call(move |db| records::set_undo(db, &project, None)).await?;
        app.reload().await
    }
}
