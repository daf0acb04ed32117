//! Makes, finds and ends each project's preview, and tells all of them of time and of memory.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redstone_common::fair_queue::FairQueue;
use redstone_common::ids::{PreviewId, ProjectId};
use redstone_common::request_id::to_the_end;
use redstone_common::{Code, Error, Result};
use redstone_workspace::Environment;

use super::dev_server::DevServer;
use super::handle::{Handle, Message};
use super::machine::Origin;
use super::messages::Request;
use super::phase::InstanceState;
use super::pool::{Pool, Spare};
use super::recipe::Started;
use super::record::{self, Record};
use super::roster::{EVICTION_TIME, Roster};
use super::shell;
use super::source::Source;
use crate::data::Data;
use crate::log::Log;
use crate::progress::Progress;
use crate::routes::Activities;
use crate::sealed::Sealed;
use crate::services::Services;

const TICK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct PreviewStatus {
    pub id: Option<PreviewId>,
    pub state: InstanceState,
    /// Empty while it is stopped.
    pub url: String,
    /// Why it failed, with the end of its log.
    pub error: Option<String>,
    /// What is behind `error`, in a word. Empty if there is none.
    pub cause: &'static str,
}

pub struct Instances {
    services: Arc<Services>,
    data: Data,
    roster: Arc<Roster>,
    pool: Pool,
    /// Orders the making and ending of each project's preview.
    locks: FairQueue<ProjectId>,
}

impl Instances {
    /// Tracks every stored preview's sandbox, which must happen before anything is reaped.
    pub async fn adopt(data: Data) -> Result<Self> {
        let services = data.services.clone();
        let roster = Arc::new(Roster::new(services.settings.preview.max_live));
        for Record { project, id, started } in record::load(&services.db).await? {
            let adoptee = adoptee(&data, &project, Environment::Preview, started).await?;
            shell::spawn(&data, &roster, project, id, Source::Tree, new_log(&services), adoptee);
        }
        let pool = Pool::new(data.clone());
        Ok(Self { services, data, roster, pool, locks: FairQueue::new(usize::MAX, 1) })
    }

    pub fn status(&self, project: &ProjectId) -> PreviewStatus {
        let Some(handle) = self.roster.get(project) else {
            let state = InstanceState::Stopped;
            return PreviewStatus { id: None, state, url: String::new(), error: None, cause: "" };
        };
        let status = handle.status.borrow();
        PreviewStatus {
            id: Some(handle.id.clone()),
            state: status.state,
            url: self.services.settings.origins.preview_url(&handle.id),
            error: status.error.as_ref().map(|error| error.message.clone()),
            cause: status.error.as_ref().map_or("", crate::diagnosis::cause),
        }
    }

    pub fn states(&self) -> Vec<InstanceState> {
        self.roster.matching(|_| true).iter().map(|handle| handle.state()).collect()
    }

    pub fn log(&self, project: &ProjectId) -> Option<Arc<Log>> {
        self.roster.get(project).map(|handle| handle.log.clone())
    }

    pub async fn start(self: &Arc<Self>, project: &ProjectId, progress: &Progress) -> Result<()> {
        to_the_end(self.clone().open(project.clone())).await?.start(progress).await
    }

    /// Gives a project a URL, and with it a spare from the pool if one fits.
    async fn open(self: Arc<Self>, project: ProjectId) -> Result<Arc<Handle>> {
        let (_lock, services) = (self.locks.enter(&project).await, &self.services);
        if let Some(handle) = self.roster.get(&project) {
            return Ok(handle);
        }
        let spare = self.pool.take_for(&services.project(&project).await?).await?;
        let id = spare.as_ref().map_or_else(PreviewId::random, |spare| spare.id.clone());
        let started = spare.as_ref().map(|spare| &spare.started);
        let saved = record::save(&services.db, &project, &id, started).await;
        saved.inspect_err(|_| services.routes.table().set(&id, None))?;
        let adoptee = spare.map(|Spare { started, server, .. }| (Origin::Spare(started), server));
        Ok(shell::spawn(
            &self.data,
            &self.roster,
            project,
            id,
            Source::Tree,
            new_log(services),
            adoptee,
        ))
    }

    /// One run of a release's server, which the caller starts and ends. It takes no preview's slot,
    /// and is never frozen or evicted. `started` is a sandbox that an earlier redstoned left.
    pub async fn open_release(
        &self,
        project: ProjectId,
        id: PreviewId,
        release: Arc<Sealed>,
        log: Arc<Log>,
        started: Option<Started>,
    ) -> Result<Arc<Handle>> {
        let adoptee = adoptee(&self.data, &project, Environment::Published, started).await?;
        let source = Source::Release(release);
        Ok(shell::spawn(&self.data, &self.roster, project, id, source, log, adoptee))
    }

    pub fn project_of(&self, id: &PreviewId) -> Option<ProjectId> {
        self.roster.matching(|handle| handle.id == *id).pop().map(|handle| handle.project.clone())
    }

    pub fn wake(&self, id: &PreviewId) -> Result<()> {
        let handle = self.roster.matching(|handle| handle.id == *id).pop();
        let handle =
            handle.ok_or_else(|| Error::new(Code::NotFound, "there is no such preview"))?;
        handle.send(Message::Request(Request::Wake));
        Ok(())
    }

    pub fn retire(&self, project: &ProjectId) {
        if let Some(handle) = self.roster.get(project) {
            handle.send(Message::Request(Request::Retire));
        }
    }

    pub async fn publish_secret_marks(&self, project: &ProjectId) -> Result<()> {
        let Some(handle) = self.roster.get(project) else { return Ok(()) };
        handle.withheld.publish(&self.services.project(project).await?).await
    }

    /// Idempotent. Once this returns, the URL never resolves again.
    pub async fn stop(self: &Arc<Self>, project: &ProjectId) -> Result<()> {
        let (this, project) = (self.clone(), project.clone());
        to_the_end(async move {
            let _lock = this.locks.enter(&project).await;
            // First, so that a failure leaves a preview that works, and last, in case it wrote again.
            record::delete(&this.services.db, &project).await?;
            this.end(&project).await;
            record::delete(&this.services.db, &project).await
        })
        .await
    }

    /// Stops the preview of a project that is being deleted, even on a full disk. Its record goes
    /// with the project's.
    pub async fn forget(&self, project: &ProjectId) {
        let _lock = self.locks.enter(project).await;
        self.end(project).await;
    }

    async fn end(&self, project: &ProjectId) {
        if let Some(handle) = self.roster.get(project) {
            handle.end(Request::Stop).await;
            self.roster.remove(project);
        }
    }

    pub async fn hand_over(&self) {
        let handles = self.roster.matching(|_| true);
        join_all(handles.iter().map(|handle| handle.end(Request::HandOver))).await;
    }

    /// Never returns.
    pub async fn maintain(&self) {
        tokio::join!(self.tick(), self.watch_memory(), self.pool.keep_filled());
    }

    /// Tells instances how idle they are, and sends previewd a table that it has missed.
    async fn tick(&self) {
        let routes = &self.services.routes;
        loop {
            if !routes.table().is_published() {
                let _ = routes.publish().await;
            }
            let live = self.roster.live();
            let activities = match live.is_empty() {
                true => Ok(Activities::new()),
                false => routes.activities(&Vec::from_iter(live.iter().map(|it| &it.id))).await,
            };
            // Without previewd's word a preview counts as in use, but it still ages.
            let activities = activities.unwrap_or_default();
            for handle in live {
                let activity = activities.get(handle.id.as_str());
                let idle_ms = self.services.connections.upkeep.idle_ms(
                    (&handle.project, Environment::Preview),
                    activity.map_or(0, |activity| activity.idle_ms),
                    self.services.settings.preview.freeze_after_s,
                );
                handle.send(Message::Unvisited(idle_ms));
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// Standbys and spares go first. The last preview stays, since its next visitor would only wake it.
    async fn watch_memory(&self) {
        let reserve = u64::from(self.services.settings.preview.memory_reserve_mb) << 20;
        let mut has_warned = false;
        loop {
            let available = self.services.sandboxes.available_memory().await;
            // `redstone status` shows a sandboxd that is away.
            if let Err(error) = &available
                && error.code != Code::Unavailable
                && !std::mem::replace(&mut has_warned, true)
            {
                tracing::warn!("previews will not sleep when memory is short: {error}");
            }
            if let Ok(available) = available {
                self.pool.set_memory_to_spare(available.saturating_sub(reserve));
                self.services.standbys.set_memory_to_spare(available.saturating_sub(reserve));
                if available < reserve && !self.pool.is_empty() {
                    self.pool.discard(|_| true);
                } else if available < reserve && self.roster.live().len() > 1 {
                    tracing::warn!(
                        "memory is short (preview.memory_reserve_mb), so a preview sleeps"
                    );
                    let _ = self.roster.evict_one(&self.services.routes).await;
                }
            }
            tokio::time::sleep(EVICTION_TIME).await;
        }
    }
}

fn new_log(services: &Services) -> Arc<Log> {
    Arc::new(Log::new(services.settings.sandbox.output_kb as usize * 1024))
}

/// Tracks a sandbox that an earlier redstoned left, with its layer and its data.
async fn adoptee(
    data: &Data,
    project: &ProjectId,
    environment: Environment,
    started: Option<Started>,
) -> Result<Option<(Origin, DevServer)>> {
    let Some(started) = started else { return Ok(None) };
    // That server was stopped for the migration. Its lease would put off the undoing, which would
    // then take with it all that others had written meanwhile.
    if data.find(project, environment).await?.is_some_and(|volume| volume.is_migrating()) {
        return Ok(None);
    }
    let lease = match started.recipe.has_server() {
        true => data.inherited_lease(project, environment).await?,
        false => None,
    };
    let sandbox = data.services.sandboxes.adopt(started.sandbox.clone());
    let layer = started.recipe.layer.clone().map(|id| data.services.layers.lease(id));
    Ok(Some((Origin::EarlierRedstoned(started), DevServer::new(sandbox, layer, lease))))
}
