//! Previews: one keeper for each project that has one, and the room that they share.

mod keeper;
mod launch;
mod log;
mod record;
mod routes;
mod server;
mod state;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redstone_common::ids::{PreviewId, ProjectId};
use redstone_common::{Code, Error, Result, request_id, rpc};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};

use self::keeper::{Command, Keeper};
pub use self::log::Log;
use self::record::Record;
use self::routes::Routes;
pub use self::state::PreviewState;
use crate::turns::{Turns, lock};
use crate::{Event, Progress, Shared};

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
    ending: watch::Sender<Option<Ending>>,
}

impl Handle {
    fn is_live(&self) -> bool {
        matches!(self.status.borrow().0, PreviewState::Running | PreviewState::Frozen)
    }

    /// Returns once the keeper has finished.
    async fn end(&self, ending: Ending) {
        self.ending.send_replace(Some(ending));
        self.commands.closed().await;
    }
}

pub struct Previews {
    pub routes: Routes,
    handles: Mutex<HashMap<ProjectId, Arc<Handle>>>,
    /// Orders the making and ending of each project's keeper.
    turns: Turns<ProjectId>,
    slots: Arc<Semaphore>,
}

impl Previews {
    pub fn new(previewd: rpc::Channel, max_live: u32) -> Self {
        let slots = Arc::new(Semaphore::new(max_live as usize));
        Self {
            routes: Routes::new(previewd),
            handles: Mutex::default(),
            turns: Turns::new(1),
            slots,
        }
    }

    fn handle(&self, project: &ProjectId) -> Option<Arc<Handle>> {
        lock(&self.handles).get(project).cloned()
    }

    fn handles(&self) -> Vec<Arc<Handle>> {
        lock(&self.handles).values().cloned().collect()
    }

    pub fn log(&self, project: &ProjectId) -> Option<Arc<Log>> {
        self.handle(project).map(|handle| handle.log.clone())
    }

    pub fn project_of(&self, id: &PreviewId) -> Option<ProjectId> {
        lock(&self.handles)
            .values()
            .find(|handle| handle.id == *id)
            .map(|handle| handle.project.clone())
    }

    pub fn wake(&self, id: &PreviewId) -> Result<()> {
        let handle = self.project_of(id).and_then(|project| self.handle(&project));
        let handle =
            handle.ok_or_else(|| Error::new(Code::NotFound, "there is no such preview"))?;
        // A full queue means that the keeper is busy bringing it up.
        let _ = handle.commands.try_send(Command::Wake);
        Ok(())
    }

    /// A slot for one more sandbox. If none is free, the least recently used preview sleeps.
    async fn make_room(&self, log: &Log) -> Result<OwnedSemaphorePermit> {
        if let Ok(slot) = self.slots.clone().try_acquire_owned() {
            return Ok(slot);
        }
        log.push(Event::Step("Waiting for another preview to go to sleep".into()));
        let mut slot = std::pin::pin!(self.slots.clone().acquire_owned());
        loop {
            let activities = self.routes.activities().await?;
            let unused = |handle: &Arc<Handle>| {
                activities.get(handle.id.as_str()).map(|seen| (seen.open == 0, seen.quiet_ms))
            };
            if let Some(handle) =
                self.handles().into_iter().filter(|handle| handle.is_live()).max_by_key(unused)
            {
                let _ = handle.commands.try_send(Command::Sleep);
            }
            if let Ok(slot) = tokio::time::timeout(5 * TICK, &mut slot).await {
                return slot.map_err(|cause| Error::internal("find room for a preview", cause));
            }
        }
    }

    /// Tells keepers how idle their previews are, and sends previewd a table that it has missed.
    pub async fn tick(&self) {
        loop {
            let live: Vec<_> =
                self.handles().into_iter().filter(|handle| handle.is_live()).collect();
            let activities = match (self.routes.is_published(), live.is_empty()) {
                (true, true) => Ok(HashMap::new()),
                (true, false) => self.routes.activities().await,
                (false, _) => self.routes.publish().await,
            };
            // Without previewd's word a preview counts as in use, but it still ages.
            let activities = activities.unwrap_or_default();
            for handle in live
                .iter()
                .filter(|handle| handle.commands.capacity() == handle.commands.max_capacity())
            {
                let _ = handle.commands.try_send(Command::Tick(
                    activities.get(handle.id.as_str()).copied().unwrap_or_default(),
                ));
            }
            tokio::time::sleep(TICK).await;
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
    for record in record::load(&shared.db).await? {
        spawn_keeper(shared, record);
    }
    Ok(())
}

fn spawn_keeper(shared: &Arc<Shared>, Record { project, id, started }: Record) -> Arc<Handle> {
    let state = if started.is_some() { PreviewState::Starting } else { PreviewState::Asleep };
    shared.previews.routes.set(&id, state, started.as_ref().map(|started| &started.sandbox));
    let (sender, commands) = mpsc::channel(16);
    let handle = Arc::new(Handle {
        project: project.clone(),
        id,
        log: Arc::new(Log::new(shared.settings.sandbox.output_kb as usize * 1024)),
        status: watch::Sender::new((state, None)),
        commands: sender,
        ending: watch::Sender::new(None),
    });
    lock(&shared.previews.handles).insert(project, handle.clone());
    let keeper = Keeper {
        shared: shared.clone(),
        handle: handle.clone(),
        commands,
        server: None,
        project: None,
        failed_install: None,
        seen: u64::MAX,
        last_used: Instant::now(),
    };
    let adopted = started.map(|started| (shared.sandboxes.adopt(started.sandbox.clone()), started));
    tokio::spawn(request_id::carry(keeper.run(adopted)));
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
    let handle = {
        let _turn = shared.previews.turns.wait(project).await;
        match shared.previews.handle(project) {
            Some(handle) => handle,
            None => {
                let id = PreviewId::random();
                record::save(&shared.db, project, &id, None).await?;
                spawn_keeper(shared, Record { project: project.clone(), id, started: None })
            }
        }
    };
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
pub async fn stop(shared: Arc<Shared>, project: ProjectId) -> Result<()> {
    let _turn = shared.previews.turns.wait(&project).await;
    if let Some(handle) = shared.previews.handle(&project) {
        // First, so that a failure leaves a preview that works, and last, in case its keeper wrote again.
        record::delete(&shared.db, &project).await?;
        handle.end(Ending::Stop).await;
        lock(&shared.previews.handles).remove(&project);
    }
    record::delete(&shared.db, &project).await
}
