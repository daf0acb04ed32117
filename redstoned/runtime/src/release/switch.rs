//! Makes a release the live one, failing no request and losing no write (L2).
//!
//! Visitors are held from before the old server stops until one transaction has made the new release
//! live. All that time `apps.undo` names a snapshot of the data, so after a failure or a crash the
//! data goes back to it and the old release serves again. No visitor has seen anything since.

use std::time::Duration;

use redstone_common::ids::DataSnapshotId;
use redstone_common::{Code, Error, Result};
use redstone_workspace::Environment::Published;

use super::app::App;
use super::apps::Apps;
use super::name::AppName;
use super::records::{self, Release, Undo};
use super::settings::Wishes;
use crate::data::SnapshotReason;
use crate::progress::Progress;

const PAGE_PATIENCE: Duration = Duration::from_secs(30);

/// The data that a release starts on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StartingData {
    AsItIs,
    Previews,
    Snapshot(DataSnapshotId),
}

pub struct Switch {
    pub to: Release,
    pub name: AppName,
    pub wishes: Wishes,
    pub data: StartingData,
}

impl Apps {
    /// The caller holds the app's turn, and does not drop this future.
    pub(super) async fn switch(
        &self,
        app: &App,
        mut switch: Switch,
        progress: &Progress,
    ) -> Result<Release> {
        self.undo_switch(app).await?;
        let had_server = app.state().server.is_some();
        app.update(|state| {
            state.incoming = Some((switch.to.clone(), switch.name.clone()));
            state.switches += 1;
        });
        let switched = self.try_switch(app, &mut switch, progress).await;
        let number = switch.to.number;
        match &switched {
            Ok(()) => {
                app.update(|state| state.trouble = None);
                app.log.note(format!("Release {number} is live")).await;
            }
            Err(_) => {
                app.log.note(format!("Release {number} did not go live")).await;
                if let Err(error) = self.go_back(app, had_server, progress).await {
                    app.update(|state| state.note_failure(error));
                }
            }
        }
        app.update(|state| state.incoming = None);
        // If this fails, the lists from before hold more than is needed, or nobody is served.
        let _ = app.reload_marks().await;
        self.admit_visitors(app).await;
        switched.map(|()| switch.to)
    }

    async fn try_switch(&self, app: &App, switch: &mut Switch, progress: &Progress) -> Result<()> {
        let Switch { to, name, wishes, data } = switch;
        if app.state().record.is_suspended || self.get(&app.project).is_none() {
            let message = "an admin has stopped the app or disabled its owner, or its project has been deleted";
            return Err(Error::new(Code::PermissionDenied, message));
        }
        app.reload_marks().await.map_err(as_its_failure)?;
        if to.is_static() {
            self.services.routes.load_site(&to.id).await?;
        }
        let old = app.state().last_release().cloned();
        let has_server = |release: &Release| !release.is_static();
        if has_server(to) || old.as_ref().is_some_and(has_server) || *data != StartingData::AsItIs {
            progress.step("Holding new requests").await;
            self.hold_visitors(app).await?;
            self.stop_server(app).await;
            progress.step("Saving the data").await;
            self.prepare_data(app, to, data).await?;
        }
        if has_server(to) {
            progress.step(format!("Starting release {}", to.number)).await;
            self.start_server(app, to, name, progress).await.map_err(as_its_failure)?;
            let must_work = old.is_some_and(|old| !old.page_failed) && !to.page_failed;
            to.page_failed = self.front_page_fails(app, must_work, progress).await?;
        }
        progress.step("Going live").await;
        let (release, settings) = (to.clone(), wishes.applied_to(&app.state().record.settings));
        let others = self.services.settings.apps.releases - 1;
        self.services.db.call(move |db| records::go_live(db, &release, &settings, others)).await?;
        app.reload().await
    }

    async fn prepare_data(&self, app: &App, to: &Release, data: &StartingData) -> Result<()> {
        self.ensure_no_writer(app).await?;
        let exclusive = self.data.exclusive(&app.project, Published).await?;
        let wanted = match data {
            StartingData::Snapshot(id) => Some(id),
            StartingData::AsItIs | StartingData::Previews => None,
        };
        let before = self.data.snapshot_held(&exclusive, SnapshotReason::BeforeRelease, wanted);
        let undo =
            Undo { snapshot: before.await?.id, migrated: exclusive.record().await?.migrated };
        let (project, had_migrations) = (app.project.clone(), undo.migrated.is_some());
        self.services.db.call(move |db| records::set_undo(db, &project, Some(undo))).await?;
        app.reload().await?;
        match data {
            StartingData::AsItIs => {}
            StartingData::Previews => self.data.copy_into(&exclusive, &app.project).await?,
            StartingData::Snapshot(id) => self.data.restore_held(&exclusive, id).await?,
        }
        exclusive.set_postgres(to.manifest.postgres).await?;
        // The data has had this release's migrations, and most tools refuse to see later ones.
        let goes_back = app.state().last_release().is_some_and(|live| to.number < live.number);
        match to.migration().filter(|_| wanted.is_some() || goes_back && had_migrations) {
            Some(migration) => exclusive.finish_migration(&migration.digest).await,
            None => Ok(()),
        }
    }

    /// An app may have no front page, or one that needs a visitor. But one that worked and now fails
    /// is a broken release.
    async fn front_page_fails(&self, app: &App, must_work: bool, news: &Progress) -> Result<bool> {
        let page = self.services.routes.fetch(&app.route, "/", "text/html", PAGE_PATIENCE, 0);
        let status = page.await.map_err(as_its_failure)?.status;
        if status < 500 {
            return Ok(false);
        }
        let problem = format!("the release answers GET / with status {status}");
        if must_work {
            let output = app.log.open().await?.tail();
            let message = format!("{problem}, where the last one did not fail:\n{output}");
            return Err(Error::new(Code::ReleaseFailed, message));
        }
        news.notices(&[format!("{problem}; see `redstone logs --published`")]).await;
        Ok(true)
    }

    async fn go_back(&self, app: &App, had_server: bool, progress: &Progress) -> Result<()> {
        self.check_in_charge()?;
        app.reload().await?;
        if app.state().record.undo.is_some() {
            progress.step("Putting the data back").await;
            self.stop_server(app).await;
            self.undo_switch(app).await?;
        }
        let old = {
            let state = app.state();
            let is_due = had_server && state.server.is_none();
            state.served().cloned().zip(state.record.settings.name.clone()).filter(|_| is_due)
        };
        let Some((mut old, name)) = old else { return Ok(()) };
        progress.step(format!("Starting release {} again", old.number)).await;
        self.start_server(app, &mut old, &name, &Progress::none()).await
    }
}

fn as_its_failure(error: Error) -> Error {
    match error.code {
        Code::PreviewFailed => Error::new(Code::ReleaseFailed, error.message),
        _ => error,
    }
}
