//! Carries out `policy` for every app: wakes it, puts it to sleep, and starts it again after a crash.

use std::sync::Arc;
use std::time::Duration;

use redstone_common::ids::{PreviewId, ProjectId};
use redstone_common::{Code, Error, Result, request_id};
use redstone_workspace::Environment;

use super::app::App;
use super::apps::Apps;
use super::policy::{self, Move};
use crate::instance::InstanceState;
use crate::progress::Progress;
use crate::routes::{Activities, Gate};

const TICK: Duration = Duration::from_secs(1);
/// What a killed redstoned can lose of the statistics. The engine replays the log.
const SAVING: Duration = Duration::from_secs(10);

impl Apps {
    /// Call this before anything is reaped.
    pub(crate) async fn adopt(&self) -> Result<()> {
        self.load().await?;
        for app in self.all() {
            self.adopt_server(&app).await?;
        }
        Ok(())
    }

    /// Never returns.
    pub(crate) async fn maintain(&self) {
        tokio::join!(self.tick(), self.save(), self.storage.keep_tidy());
    }

    /// A visitor waits. Returns whether this is an app's route.
    pub(crate) fn wake(&self, route: &PreviewId) -> bool {
        let Some(app) = self.by_route(route) else { return false };
        app.update(|state| (state.is_wanted, state.unvisited) = (true, Duration::ZERO));
        self.attend(app);
        true
    }

    /// Gives an app that is awake a new server, and with it its secrets as they are now. It fails
    /// no request.
    pub async fn restart(&self, project: &ProjectId) {
        let (apps, Some(app)) = (self.clone(), self.get(project)) else { return };
        let _ = request_id::to_the_end(async move {
            let _turn = app.take_turn().await;
            let was_up =
                app.update(|state| state.trouble.take().is_some() || state.server.is_some());
            if was_up {
                apps.put_to_sleep(&app).await;
                app.update(|state| state.is_wanted = true);
            }
            app.log.mask_in_place();
            apps.settle(&app).await;
            Ok(())
        })
        .await;
    }

    async fn tick(&self) {
        loop {
            let apps = self.all();
            let activities = match apps.is_empty() {
                true => Activities::new(),
                false => self.services.routes.activities(&[]).await.unwrap_or_default(),
            };
            for app in apps {
                let activity = activities.get(app.route.as_str());
                // Without previewd's word an app counts as in use.
                let idle_ms = self.services.connections.upkeep.idle_ms(
                    (&app.project, Environment::Published),
                    activity.map_or(0, |seen| seen.idle_ms),
                    self.services.settings.apps.sleep_after_s,
                );
                app.update(|state| {
                    state.unvisited = Duration::from_millis(idle_ms);
                    // In case its call to wake the app came while redstoned was away.
                    state.is_wanted |= state.gate.is_none() && activity.is_some_and(|a| a.open > 0);
                    let server = state.server.as_ref().map(|server| server.handle.state());
                    if (state.gate, server) == (Some(Gate::Inherited), Some(InstanceState::Running))
                    {
                        state.gate = Some(Gate::Open);
                    }
                });
                self.attend(app);
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn save(&self) {
        loop {
            tokio::time::sleep(SAVING).await;
            let apps = self.all();
            for app in &apps {
                if let Err(error) = app.log.save().await {
                    tracing::warn!(project = %app.project, %error, "cannot store an app's log");
                }
            }
            if !apps.is_empty() {
                let _ = self.collect_traffic().await;
            }
        }
    }

    fn next_move(&self, app: &App) -> Option<Move> {
        self.check_in_charge().ok().filter(|()| !app.is_awaited())?;
        let sleep_after = Duration::from_secs(self.services.settings.apps.sleep_after_s.into());
        policy::next_move(app.state().situation(sleep_after))
    }

    /// Whoever has the app's turn is left to finish, and the next tick looks again.
    fn attend(&self, app: Arc<App>) {
        if self.next_move(&app).is_some()
            && let Ok(turn) = app.turn.clone().try_lock_owned()
        {
            let apps = self.clone();
            tokio::spawn(request_id::carry(async move {
                apps.settle(&app).await;
                drop(turn);
            }));
        }
    }

    /// Ends, since each failure but the first is followed by a pause.
    async fn settle(&self, app: &App) {
        while let Some(next) = self.next_move(app) {
            if let Err(error) = self.make(next, app).await {
                tracing::info!(project = %app.project, code = error.code.as_str(), "an app is down");
                app.update(|state| state.note_failure(error));
            }
            self.admit_visitors(app).await;
        }
    }

    async fn make(&self, next: Move, app: &App) -> Result<()> {
        match next {
            Move::Undo => self.undo_switch(app).await,
            Move::Sleep => {
                app.update(|state| state.is_wanted = false);
                self.put_to_sleep(app).await;
                app.log.note("Asleep until the next request".into()).await;
                Ok(())
            }
            Move::NoteEnd => {
                let server = app.state().server.as_ref().map(|server| server.handle.clone());
                let error = server.and_then(|handle| handle.status.borrow().error.clone());
                self.stop_server(app).await;
                let ended = || Error::new(Code::ReleaseFailed, "the server was ended from outside");
                Err(error.unwrap_or_else(ended))
            }
            Move::Start => {
                let live = {
                    let state = app.state();
                    state.served().cloned().zip(state.record.settings.name.clone())
                };
                let (mut release, name) =
                    live.ok_or_else(|| Error::internal("start an app", "it has no name"))?;
                self.start_server(app, &mut release, &name, &Progress::none()).await?;
                app.update(|state| {
                    state.is_wanted = false;
                    state.trouble.iter_mut().for_each(|trouble| trouble.error = None);
                });
                Ok(())
            }
        }
    }
}
