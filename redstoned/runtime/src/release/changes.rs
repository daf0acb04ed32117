//! What an owner may do to their app: publish, roll back, and change its settings.

use std::sync::Arc;

use redstone_common::ids::ProjectId;
use redstone_common::request_id::to_the_end;
use redstone_common::{Code, Error, Result};
use redstone_workspace::Environment::{Preview, Published};
use tokio::sync::OwnedMutexGuard;

use super::app::App;
use super::apps::Apps;
use super::build::{Build, Built};
use super::claims::{Publisher, Reservation};
use super::records::{self, Release};
use super::settings::Wishes;
use super::switch::{StartingData, Switch};
use crate::progress::Progress;

/// A publish or a rollback that has the app to itself, and its name.
struct Change {
    app: Arc<App>,
    wishes: Wishes,
    name: Reservation,
    _alone: OwnedMutexGuard<()>,
}

/// A release that is built and not yet live. Dropping it discards it.
pub struct Candidate {
    built: Built,
    data: StartingData,
    change: Change,
}

impl Candidate {
    /// What keeping it would add to its owner's storage.
    pub fn bytes(&self) -> u64 {
        let release = &self.built.release;
        let state = self.change.app.state();
        let is_shared = state.releases.iter().any(|other| other.packages == release.packages);
        release.bytes + if is_shared { 0 } else { release.packages_bytes }
    }
}

#[derive(Clone, Debug)]
pub struct RollbackPlan {
    pub to: Release,
    /// The moment that the data goes back to, unless it stays.
    pub data_as_of: Option<i64>,
    /// The live release has PostgreSQL, and this one has none.
    pub loses_postgres: bool,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub release: Release,
    pub notices: Vec<String>,
}

impl Apps {
    pub async fn build(
        &self,
        by: &Publisher,
        wishes: Wishes,
        copy_data: bool,
        progress: &Progress,
    ) -> Result<Candidate> {
        if copy_data && self.status(&by.project).was_published {
            return Err(Error::invalid(
                "only a first release starts with the preview's data; to replace the published \
                 app's, use `redstone data export` and `redstone data import --published`",
            ));
        }
        let change = self.begin(by, wishes).await?;
        let postgres = self.data.find(&by.project, Preview).await?.and_then(|data| data.postgres);
        let number = change.app.state().record.releases_made + 1;
        let follows = change.app.state().last_release().map_or(0, |last| last.number);
        let build = Build {
            services: &self.services,
            storage: &self.storage,
            project: &self.services.project(&by.project).await?,
            url: self.url(&change.name.name),
            author: &by.author,
            number,
            follows,
            postgres,
            kept: self.data.kept(&by.project).await?,
            progress,
        };
        let built = build.run().await?;
        let data = if copy_data { StartingData::Previews } else { StartingData::AsItIs };
        Ok(Candidate { built, data, change })
    }

    /// Once begun, it goes on if the caller stops waiting.
    pub async fn go_live(&self, candidate: Candidate, progress: &Progress) -> Result<Outcome> {
        let Candidate { built: Built { release, notices, layer, claims }, data, change } =
            candidate;
        let (apps, progress) = (self.clone(), progress.clone());
        to_the_end(async move {
            let _until_it_is_on_record = (layer, claims);
            Ok(Outcome { release: apps.finish(change, release, data, &progress).await?, notices })
        })
        .await
    }

    /// `wanted` is empty for the release before the live one.
    pub async fn plan_rollback(
        &self,
        project: &ProjectId,
        wanted: &str,
        with_data: bool,
    ) -> Result<RollbackPlan> {
        let live = self.status(project).live;
        let refuse = |code, message: &str| Err(Error::new(code, message));
        let to = match (wanted.trim(), &live) {
            ("", None) => return Err(not_published()),
            ("", Some(live)) => {
                let Some(before) = self.release_before(live) else {
                    let message = "no earlier release is kept; name one from `redstone releases`";
                    return refuse(Code::NotFound, message);
                };
                before
            }
            (wanted, _) => self.find_release(project, wanted)?,
        };
        let has_postgres = |release: &Release| release.manifest.postgres.is_some();
        let loses_postgres = live.as_ref().is_some_and(has_postgres) && !has_postgres(&to);
        if live.is_some_and(|live| live.id == to.id) {
            let message = "that release is live already; `redstone releases` lists the others";
            return refuse(Code::InvalidArgument, message);
        }
        let data_as_of = if with_data { self.data_as_of(&to).await? } else { None };
        if with_data && data_as_of.is_none() {
            let message = "the data that this release left is not kept; roll back without the data, \
                and see `redstone data history --published` for what is";
            return refuse(Code::NotFound, message);
        }
        Ok(RollbackPlan { to, data_as_of, loses_postgres })
    }

    /// When the release was last replaced, if the data of that moment is still kept.
    pub async fn data_as_of(&self, release: &Release) -> Result<Option<i64>> {
        let Some(id) = &release.data_snapshot else { return Ok(None) };
        match self.data.find_snapshot(&release.project, Published, id.as_str()).await {
            Err(error) if error.code == Code::NotFound => Ok(None),
            found => Ok(Some(found?.created_at)),
        }
    }

    /// Once begun, it goes on if the caller stops waiting.
    pub async fn roll_back(
        &self,
        by: &Publisher,
        (wanted, with_data): (&str, bool),
        progress: &Progress,
    ) -> Result<RollbackPlan> {
        // First, so that a project with nothing to go back to is not given an app.
        self.plan_rollback(&by.project, wanted, with_data).await?;
        let change = self.begin(by, Wishes::default()).await?;
        let plan = self.plan_rollback(&by.project, wanted, with_data).await?;
        let snapshot = plan.to.data_snapshot.clone().filter(|_| with_data);
        let data = snapshot.map_or(StartingData::AsItIs, StartingData::Snapshot);
        let (apps, to, progress) = (self.clone(), plan.to.clone(), progress.clone());
        to_the_end(async move { apps.finish(change, to, data, &progress).await }).await?;
        Ok(plan)
    }

    pub async fn delete_release(&self, project: &ProjectId, wanted: &str) -> Result<Release> {
        let (release, apps) = (self.find_release(project, wanted)?, self.clone());
        let app = self.get(project).ok_or_else(not_published)?;
        let alone = app.change.clone().try_lock_owned().map_err(|_| busy())?;
        if self.status(project).live.is_some_and(|live| live.id == release.id) {
            let message = "that release is live; publish, roll back or unpublish first";
            return Err(Error::new(Code::Conflict, message));
        }
        to_the_end(async move {
            let (_alone, _turn, id) = (alone, app.take_turn().await, release.id.clone());
            apps.services.db.call(move |db| records::remove_release(db, &id)).await?;
            apps.storage.untidy.notify_one();
            app.reload().await.map(|()| release)
        })
        .await
    }

    async fn begin(&self, by: &Publisher, wishes: Wishes) -> Result<Change> {
        let app = self.get_or_add(&by.project).await?;
        let _alone = app.change.clone().try_lock_owned().map_err(|_| busy())?;
        self.check_always_on(&app, &wishes)?;
        let known = app.state().record.settings.name.clone();
        let name = match (&wishes.name, known) {
            (Some(name), _) => self.reserve(by, name.clone(), by.is_admin).await?,
            (None, Some(name)) => self.reserve(by, name, false).await?,
            (None, None) => self.reserve(by, self.suggest_name(by).await?, false).await?,
        };
        Ok(Change { app, wishes, name, _alone })
    }

    async fn finish(
        &self,
        mut change: Change,
        to: Release,
        data: StartingData,
        progress: &Progress,
    ) -> Result<Release> {
        let (app, name) = (change.app.clone(), change.name.name.clone());
        let _turn = app.take_turn().await;
        change.wishes.name = Some(name.clone());
        let was_live = app.state().served().map(|release| release.number);
        let switch = Switch { to, name, wishes: change.wishes.clone(), data };
        let switched = self.switch(&app, switch, progress).await;
        // The oldest release may have gone.
        self.storage.untidy.notify_one();
        switched.map_err(|error| {
            let outcome = was_live.map_or("nothing was published".into(), |number| {
                format!("release {number} stays live, with its data as it was")
            });
            Error::new(error.code, format!("{outcome}: {}", error.message))
        })
    }

    /// Some places must be left for the apps that wake.
    fn check_always_on(&self, app: &App, wishes: &Wishes) -> Result<()> {
        let is_on = |other: &&Arc<App>| {
            let record = &other.state().record;
            other.project != app.project && record.is_online && record.settings.always_on
        };
        let most = (self.services.settings.apps.max_awake as usize * 3).div_ceil(4);
        let record = app.state().record.clone();
        let has_its_place = record.is_online && record.settings.always_on;
        let needs_a_place = wishes.always_on.unwrap_or(record.settings.always_on) && !has_its_place;
        if needs_a_place && self.all().iter().filter(is_on).count() >= most {
            let message = format!(
                "{most} apps are always on, which is three quarters of apps.max_awake; let this \
                 one sleep with --no-always-on, or ask an admin for more"
            );
            return Err(Error::new(Code::LimitExceeded, message));
        }
        Ok(())
    }

    pub async fn change_settings(&self, by: &Publisher, mut wishes: Wishes) -> Result<()> {
        let app = self.get(&by.project).filter(|app| app.state().record.is_online);
        let app = app.ok_or_else(not_published)?;
        self.check_always_on(&app, &wishes)?;
        wishes.name.take_if(|name| app.state().record.settings.name.as_ref() == Some(name));
        let renaming = match wishes.name.clone() {
            Some(name) => {
                let alone = app.change.clone().try_lock_owned().map_err(|_| busy())?;
                Some((self.reserve(by, name, by.is_admin).await?, alone))
            }
            None => None,
        };
        let apps = self.clone();
        to_the_end(async move {
            let _turn = app.take_turn().await;
            let settings = wishes.applied_to(&app.state().record.settings);
            let project = app.project.clone();
            let saving = apps.services.db.call(move |db| {
                let db = db.transaction()?;
                records::save_settings(&db, &project, &settings).and_then(|()| db.commit())
            });
            saving.await?;
            app.reload().await?;
            if renaming.is_some() {
                // Its `APP_URL` has changed.
                apps.put_to_sleep(&app).await;
            }
            apps.services.routes.publish().await
        })
        .await
    }
}

fn not_published() -> Error {
    Error::new(Code::NotFound, "the project is not published; publish it with `redstone publish`")
}

fn busy() -> Error {
    let message = "the app is being published or rolled back; try again when that has ended";
    Error::new(Code::Conflict, message)
}
