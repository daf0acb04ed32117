//! The one task that owns a project's preview. Every change of state happens here, in turn, which
//! is why no race can give a project two dev servers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use redstone_common::ids::RequestId;
use redstone_common::{Code, Error, Result, request_id};
use redstone_proto::previewd::Activity;
use redstone_workspace::Project;
use tokio::sync::{mpsc, oneshot};

use super::PreviewState::{self, Asleep, Failed, Frozen, Running, Starting, Stopped};
use super::launch::{answers, crash};
use super::record;
use super::server::{Adoptee, End, Server};
use super::{Ending, Handle};
use crate::install::Occasion;
use crate::layers::LayerKey;
use crate::{Event, Shared};

/// Edits come in bursts, and only the last can need an install.
const EDITS_SETTLE: Duration = Duration::from_millis(150);
/// Between attempts while a helper is away.
const RETRY: Duration = Duration::from_secs(1);

pub enum Command {
    /// Be running, on the project as it is now.
    Start(oneshot::Sender<Result<()>>, Option<RequestId>),
    /// A visitor is waiting.
    Wake,
    /// Another preview needs the room.
    Sleep,
}

pub struct Keeper {
    pub shared: Arc<Shared>,
    pub handle: Arc<Handle>,
    pub commands: mpsc::Receiver<Command>,
    pub ticks: mpsc::Receiver<Activity>,
    pub server: Option<Server>,
    /// Let go of while asleep, since it caches the project's tree.
    pub project: Option<Project>,
    /// What the project needed when an install last failed. It is not tried again unasked.
    pub failed_install: Option<([Option<LayerKey>; 2], Error)>,
    /// The version of the project at the last attempt to bring the server into line with it.
    pub seen: u64,
    /// The last sandbox seemed to be ended from outside as it started.
    pub was_cut_short: bool,
}

impl Keeper {
    pub async fn run(mut self, adoptee: Option<Adoptee>) {
        let mut ending = self.handle.ending.subscribe();
        let life = async {
            if let Some(adoptee) = adoptee
                && let Err(error) = self.adopt(adoptee).await
            {
                tracing::info!(project = %self.handle.project, %error, "a preview's sandbox is gone, so it sleeps");
                self.shut(Asleep, None).await;
            }
            loop {
                self.step().await;
            }
        };
        let ending = tokio::select! {
            ending = ending.wait_for(Option::is_some) => ending.ok().and_then(|ending| *ending),
            () = life => None,
        };
        match (ending, self.server.take()) {
            (Some(Ending::Handover), Some(server)) => server.leave().await,
            (Some(Ending::Handover), None) => {}
            (_, server) => {
                self.server = server;
                self.shut(Stopped, None).await;
            }
        }
    }

    pub fn state(&self) -> PreviewState {
        self.handle.status.borrow().0
    }

    /// Records the state and the route. previewd hears of it at the next publication.
    pub fn set(&self, state: PreviewState, error: Option<Error>) {
        debug_assert!(self.state().may_become(state), "{:?} cannot become {state:?}", self.state());
        let sandbox = self.server.as_ref().map(|server| &server.sandbox.id);
        self.shared.previews.routes.set(&self.handle.id, state, sandbox);
        self.handle.status.send_replace((state, error));
    }

    /// Moves to a state that has no sandbox.
    pub async fn shut(&mut self, state: PreviewState, error: Option<Error>) {
        let (server, Handle { project, id, .. }) = (self.server.take(), &*self.handle);
        self.shared.previews.routes.set(id, state, None);
        self.handle.is_busy.store(true, Relaxed);
        let destroyed = async {
            if let Some(server) = server {
                server.destroy().await;
            }
        };
        // What fails here is mended later: routes are sent again, and a stale record adopts nothing.
        let _ = tokio::join!(self.shared.previews.routes.publish(), destroyed);
        if state != Stopped {
            let _ = record::save(&self.shared.db, project, id, None).await;
        }
        self.project.take_if(|_| state != Failed);
        self.set(state, error);
        self.handle.is_busy.store(false, Relaxed);
    }

    async fn step(&mut self) {
        let watched = self.project.as_ref().filter(|_| matches!(self.state(), Running | Failed));
        let outcome = tokio::select! {
            Some(command) = self.commands.recv() => return self.obey(command).await,
            Some(activity) = self.ticks.recv() => return self.tick(activity).await,
            end = ended(&self.server) => Err(end),
            () = edited(watched, self.seen) => Ok(()),
        };
        match outcome {
            Ok(()) => drop(self.bring_up(Occasion::Following).await),
            Err(end) => self.after_end(end).await,
        }
    }

    async fn obey(&mut self, command: Command) {
        match (command, self.state()) {
            (Command::Start(reply, request), _) => {
                let start = self.bring_up(Occasion::Needed);
                let result =
                    request_id::scope(request.unwrap_or_else(RequestId::random), start).await;
                let _ = reply.send(result);
            }
            (Command::Wake, Frozen | Asleep) => drop(self.bring_up(Occasion::Following).await),
            (Command::Sleep, Running | Frozen) => self.shut(Asleep, None).await,
            _ => {}
        }
    }

    async fn tick(&mut self, activity: Activity) {
        let Some(server) = &self.server else { return };
        let idle = self.handle.unused_for(activity.idle_ms);
        match (
            self.state(),
            self.state().after(idle, server.started.age(), &self.shared.settings.preview),
        ) {
            (_, Asleep) => self.shut(Asleep, None).await,
            (Running, Frozen) => self.freeze().await,
            _ => {}
        }
    }

    async fn freeze(&mut self) {
        let (Some(server), routes) = (&self.server, &self.shared.previews.routes) else { return };
        routes.set(&self.handle.id, Frozen, Some(&server.sandbox.id));
        let activities = routes.publish().await.unwrap_or_default();
        if activities.get(self.handle.id.as_str()).is_some_and(|activity| activity.open == 0) {
            // Even if this fails it may have frozen, so a thaw must come before any use.
            let _ = server.sandbox.set_frozen(true).await;
            self.set(Frozen, None);
        } else {
            self.set(Running, None);
            let _ = routes.publish().await;
        }
    }

    async fn after_end(&mut self, end: End) {
        match crash(end, &self.handle.log) {
            Some(error) => self.fail(error).await,
            None => self.shut(Asleep, None).await,
        }
    }

    async fn fail(&mut self, error: Error) {
        let headline = error.message.lines().next().unwrap_or_default();
        self.handle.log.push(Event::Notice(headline.trim_end_matches(':').to_owned()));
        // The project is not at fault for a helper or a layer that has gone, so the next visitor
        // tries again.
        let is_blameless = matches!(error.code, Code::Unavailable | Code::NotFound);
        self.shut(if is_blameless { Asleep } else { Failed }, Some(error)).await;
    }

    /// Gets to `Running` on what the project now needs. If that cannot be installed, a server that
    /// runs stays as it is.
    async fn bring_up(&mut self, occasion: Occasion) -> Result<()> {
        self.handle.mark_used();
        self.handle.is_busy.store(true, Relaxed);
        let result = self.try_bring_up(occasion).await;
        self.handle.mark_used();
        self.handle.is_busy.store(false, Relaxed);
        let Err(error) = &result else { return result };
        if self.state() == Starting || error.code == Code::PreviewFailed {
            self.fail(error.clone()).await;
        }
        if error.code == Code::Unavailable && occasion == Occasion::Following {
            // Try again soon, even without another edit.
            self.seen = u64::MAX;
            tokio::time::sleep(RETRY).await;
        }
        result
    }

    async fn try_bring_up(&mut self, occasion: Occasion) -> Result<()> {
        if self.state() == Frozen {
            self.thaw().await?;
        }
        if self.server.is_none() {
            self.set(Starting, None);
        }
        let project = self.shared.project(&self.handle.project).await?;
        self.seen = *project.changes().borrow();
        self.project = Some(project.clone());
        let planned = self.plan(&project, occasion).await?;
        if let Some(server) =
            self.server.as_ref().filter(|server| server.started.recipe == planned.recipe)
        {
            server.synced().await;
            // A caller is not given a URL that nothing serves.
            if occasion == Occasion::Following
                || answers(&self.shared, &self.handle, server).await?
            {
                return Ok(());
            }
        }
        self.launch(project, planned).await
    }

    async fn thaw(&mut self) -> Result<()> {
        let Some(server) = &self.server else { return Ok(()) };
        let open = async || {
            server.synced().await;
            self.set(Running, None);
            self.shared.previews.routes.publish().await.map(drop)
        };
        // A sandbox runs well before the engine says so, and its visitor need not wait for that.
        let open_early = async {
            server.heard_from().await;
            let _ = open().await;
            std::future::pending().await
        };
        let thawed = tokio::select! {
            thawed = server.sandbox.set_frozen(false) => thawed,
            never = open_early => never,
        };
        if thawed.is_ok() {
            return open().await;
        }
        self.shut(Asleep, None).await;
        Ok(())
    }

    async fn adopt(&mut self, adoptee: Adoptee) -> Result<()> {
        let Adoptee { sandbox, started, layer, pools_door } = adoptee;
        let project = self.shared.project(&self.handle.project).await?;
        self.project = Some(project.clone());
        let slot = self.shared.previews.make_room(&self.handle.log).await?;
        let server = self.server.insert(Server::attend(sandbox, started, project, layer, slot)?);
        let may_be_frozen = pools_door.is_none();
        // The shim redials at once, and finds the door that has just been opened.
        drop(pools_door);
        server.follow(self.handle.log.clone());
        while may_be_frozen && let Err(error) = server.sandbox.set_frozen(false).await {
            if tokio::time::timeout(RETRY, server.ended()).await.is_ok() {
                return Err(Error::new(Code::NotFound, "the sandbox has ended"));
            }
            while let Ok(command) = self.commands.try_recv() {
                if let Command::Start(reply, _) = command {
                    let _ = reply.send(Err(error.clone()));
                }
            }
        }
        server.synced().await;
        self.set(Running, None);
        let _ = self.shared.previews.routes.publish().await;
        Ok(())
    }
}

async fn ended(server: &Option<Server>) -> End {
    match server {
        Some(server) => server.ended().await,
        None => std::future::pending().await,
    }
}

/// Returns when the project has moved on from version `seen`.
async fn edited(project: Option<&Project>, seen: u64) {
    let Some(project) = project else { return std::future::pending().await };
    let _ = project.changes().wait_for(|version| *version != seen).await;
    tokio::time::sleep(EDITS_SETTLE).await;
}
