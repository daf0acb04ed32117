//! Previews: one keeper for each project that has one, and the room that they share.

mod keeper;
mod launch;
mod log;
mod pool;
mod record;
mod room;
mod routes;
mod server;
mod state;

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redstone_common::ids::{PreviewId, ProjectId};
use redstone_common::request_id::to_the_end;
use redstone_common::{Code, Error, Result, lock, request_id, rpc};
use redstone_proto::previewd::Activity;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use self::keeper::{Command, Keeper};
pub use self::log::Log;
use self::pool::Pool;
use self::record::Record;
use self::routes::Routes;
use self::server::Adoptee;
pub use self::state::PreviewState;
use crate::project::Files;
use crate::turns::Turns;
use crate::{Progress, Shared};

const TICK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct PreviewStatus {
    pub id: Option<PreviewId>,
    pub state: PreviewState,
    /// Empty while it is stopped.
    pub url: String,
    /// Why it failed, with the end of its log.
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Stop,
    /// redstoned is going, and its successor will adopt the sandbox.
    Handover,
}

/// The outside of a [`Keeper`].
struct Handle {
    project: ProjectId,
    id: PreviewId,
    log: Arc<Log>,
    status: watch::Sender<(PreviewState, Option<Error>)>,
    commands: mpsc::Sender<Command>,
    /// Apart from the commands, so that one that waits does not make the keeper look busy.
    ticks: mpsc::Sender<Activity>,
    ending: watch::Sender<Option<Ending>>,
    /// When it was last started, woken or edited, which previewd does not see.
    last_used: Mutex<Instant>,
    /// It is installing, starting or shutting, whatever its status says.
    is_busy: AtomicBool,
}

impl Handle {
    fn is_live(&self) -> bool {
        matches!(self.status.borrow().0, PreviewState::Running | PreviewState::Frozen)
    }

    fn mark_used(&self) {
        *lock(&self.last_used) = Instant::now();
    }

    /// Given for how long previewd has seen no use.
    fn unused_for(&self, unvisited_ms: u64) -> Duration {
        Duration::from_millis(unvisited_ms).min(lock(&self.last_used).elapsed())
    }

    /// It would obey a command without delay.
    fn is_listening(&self) -> bool {
        !self.is_busy.load(Relaxed) && self.commands.capacity() == self.commands.max_capacity()
    }

    /// Returns once the keeper has finished.
    async fn end(&self, ending: Ending) {
        self.ending.send_replace(Some(ending));
        self.commands.closed().await;
    }
}

pub struct Previews {
    pub routes: Routes,
    pub pool: Pool,
    handles: Mutex<HashMap<ProjectId, Arc<Handle>>>,
    /// Orders the making and ending of each project's keeper.
    turns: Turns<ProjectId>,
    slots: Arc<Semaphore>,
    /// What the host last had available beyond `preview.memory_reserve_mb`.
    memory_to_spare: AtomicU64,
}

impl Previews {
    pub fn new(previewd: rpc::Channel, max_live: u32, starter: Files) -> Self {
        Self {
            routes: Routes::new(previewd),
            pool: Pool::new(starter),
            handles: Mutex::default(),
            turns: Turns::new(1),
            slots: Arc::new(Semaphore::new(max_live as usize)),
            memory_to_spare: AtomicU64::new(0),
        }
    }

    fn handle(&self, project: &ProjectId) -> Option<Arc<Handle>> {
        lock(&self.handles).get(project).cloned()
    }

    fn handles(&self) -> Vec<Arc<Handle>> {
        lock(&self.handles).values().cloned().collect()
    }

    fn live(&self) -> Vec<Arc<Handle>> {
        lock(&self.handles).values().filter(|handle| handle.is_live()).cloned().collect()
    }

    pub fn log(&self, project: &ProjectId) -> Option<Arc<Log>> {
        self.handle(project).map(|handle| handle.log.clone())
    }

    pub fn states(&self) -> Vec<PreviewState> {
        lock(&self.handles).values().map(|handle| handle.status.borrow().0).collect()
    }

    pub fn wake(&self, id: &PreviewId) -> Result<()> {
        let handle = lock(&self.handles).values().find(|handle| handle.id == *id).cloned();
        let handle =
            handle.ok_or_else(|| Error::new(Code::NotFound, "there is no such preview"))?;
        // A full queue means that the keeper is busy bringing it up.
        let _ = handle.commands.try_send(Command::Wake);
        Ok(())
    }

    /// Tells keepers how idle their previews are, and sends previewd a table that it has missed.
    pub async fn tick(&self) {
        loop {
            let live = self.live();
            let activities = match (self.routes.is_published(), live.is_empty()) {
                (true, true) => Ok(HashMap::new()),
                (true, false) => self.routes.activities().await,
                (false, _) => self.routes.publish().await,
            };
            // Without previewd's word a preview counts as in use, but it still ages.
            let activities = activities.unwrap_or_default();
            for handle in live.iter().filter(|handle| handle.is_listening()) {
                let activity = activities.get(handle.id.as_str()).copied().unwrap_or_default();
                let _ = handle.ticks.try_send(activity);
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn end(&self, project: &ProjectId) {
        if let Some(handle) = self.handle(project) {
            handle.end(Ending::Stop).await;
            lock(&self.handles).remove(project);
        }
    }

    pub async fn hand_over(&self) {
        futures_util::future::join_all(
            self.handles().iter().map(|handle| handle.end(Ending::Handover)),
        )
        .await;
    }
}

/// Tracks every stored preview's sandbox, which must happen before anything is reaped.
pub async fn adopt(shared: &Arc<Shared>) -> Result<()> {
    for Record { project, id, started } in record::load(&shared.db).await? {
        let adoptee = started.map(|started| Adoptee {
            sandbox: shared.sandboxes.adopt(started.sandbox.clone()),
            layer: started.recipe.layer.clone().map(|id| shared.layers.lease(id)),
            started,
            pools_door: None,
        });
        spawn_keeper(shared, project, id, adoptee);
    }
    Ok(())
}

/// Gives a project a URL, and with it a spare from the pool if one fits.
async fn open(shared: Arc<Shared>, project: ProjectId) -> Result<Arc<Handle>> {
    let _turn = shared.previews.turns.wait(&project).await;
    if let Some(handle) = shared.previews.handle(&project) {
        return Ok(handle);
    }
    let spare = shared.previews.pool.take_for(&shared, &shared.project(&project).await?).await?;
    let (id, adoptee) = spare.unzip();
    let id = id.unwrap_or_else(PreviewId::random);
    let started = adoptee.as_ref().map(|adoptee| &adoptee.started);
    let saved = record::save(&shared.db, &project, &id, started).await;
    saved.inspect_err(|_| shared.previews.routes.set(&id, PreviewState::Stopped, None))?;
    Ok(spawn_keeper(&shared, project, id, adoptee))
}

fn spawn_keeper(
    shared: &Arc<Shared>,
    project: ProjectId,
    id: PreviewId,
    adoptee: Option<Adoptee>,
) -> Arc<Handle> {
    let state = if adoptee.is_some() { PreviewState::Starting } else { PreviewState::Asleep };
    shared.previews.routes.set(&id, state, adoptee.as_ref().map(|adoptee| &adoptee.sandbox.id));
    let (sender, commands) = mpsc::channel(16);
    let (ticker, ticks) = mpsc::channel(1);
    let handle = Arc::new(Handle {
        project: project.clone(),
        id,
        log: Arc::new(Log::new(shared.settings.sandbox.output_kb as usize * 1024)),
        status: watch::Sender::new((state, None)),
        commands: sender,
        ticks: ticker,
        ending: watch::Sender::new(None),
        last_used: Mutex::new(Instant::now()),
        is_busy: AtomicBool::new(false),
    });
    lock(&shared.previews.handles).insert(project, handle.clone());
    let keeper = Keeper {
        shared: shared.clone(),
        handle: handle.clone(),
        commands,
        ticks,
        server: None,
        project: None,
        failed_install: None,
        seen: u64::MAX,
        was_cut_short: false,
    };
    tokio::spawn(request_id::carry(keeper.run(adoptee)));
    handle
}

pub fn status(shared: &Shared, project: &ProjectId) -> PreviewStatus {
    let Some(handle) = shared.previews.handle(project) else {
        return PreviewStatus {
            id: None,
            state: PreviewState::Stopped,
            url: String::new(),
            error: None,
        };
    };
    let (state, error) = handle.status.borrow().clone();
    let url = shared.settings.origins.preview_url(&handle.id);
    PreviewStatus {
        id: Some(handle.id.clone()),
        state,
        url,
        error: error.map(|error| error.message),
    }
}

/// Returns once the app answers. The start goes on if the caller stops waiting.
pub async fn start(shared: &Arc<Shared>, project: &ProjectId, progress: &Progress) -> Result<()> {
    let handle = to_the_end(open(shared.clone(), project.clone())).await?;
    let ended = || match *handle.ending.borrow() {
        Some(Ending::Handover) => Error::unavailable("redstoned"),
        _ => Error::new(Code::Cancelled, "the preview was stopped while it was starting"),
    };
    let ((_, mut feed), (reply, mut started)) = (handle.log.follow(), oneshot::channel());
    handle
        .commands
        .send(Command::Start(reply, request_id::current()))
        .await
        .map_err(|_| ended())?;
    let progress = progress.aside();
    loop {
        tokio::select! {
            biased;
            result = &mut started => {
                for event in std::iter::from_fn(|| feed.try_recv().ok()).take(64) {
                    progress.send(event).await;
                }
                return result.map_err(|_| ended())?;
            }
            event = feed.recv() => match event {
                Ok(event) => progress.send(event).await,
                Err(RecvError::Lagged(_) | RecvError::Closed) => {}
            },
        }
    }
}

/// Idempotent. Once this returns, the URL never resolves again.
pub async fn stop(shared: &Arc<Shared>, project: &ProjectId) -> Result<()> {
    to_the_end(close(shared.clone(), project.clone())).await
}

async fn close(shared: Arc<Shared>, project: ProjectId) -> Result<()> {
    let _turn = shared.previews.turns.wait(&project).await;
    // First, so that a failure leaves a preview that works, and last, in case its keeper wrote again.
    record::delete(&shared.db, &project).await?;
    shared.previews.end(&project).await;
    record::delete(&shared.db, &project).await
}

/// Stops the preview of a project that is being deleted, even on a full disk. Its record goes with
/// the project's.
pub async fn forget(shared: &Shared, project: &ProjectId) {
    let _turn = shared.previews.turns.wait(project).await;
    shared.previews.end(project).await;
}
