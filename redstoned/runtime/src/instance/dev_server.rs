//! A dev server's sandbox, with the two tasks that attend it: one feeds it files, one reads its log.

use std::sync::Arc;
use std::time::Duration;

use redstone_common::doors::Door;
use redstone_common::{Code, Error, Result, request_id};
use redstone_proto::door::Commit;
use redstone_proto::sandboxd::Exit;
use redstone_proto::sandboxd::sandbox_event::Event as Relayed;
use redstone_workspace::Project;
use tokio::net::UnixListener;
use tokio::sync::{Notify, OwnedSemaphorePermit, oneshot, watch};
use tokio::task::JoinSet;

use super::withheld::WithheldFiles;
use crate::files_door::{DoorError, DoorResult, FilesDoor, Listing};
use crate::layers::Lease;
use crate::log::Log;
use crate::outcome::{Event, Secrets};
use crate::sandboxes::{SandboxHandle, from_sandboxd};

/// Also bounds what project code can cost redstoned by dialling the door again and again.
const REDIAL: Duration = Duration::from_millis(500);
const SYNC_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Liveness {
    Running,
    /// Without an exit if it went while the engine or sandboxd was away.
    Ended(Option<Exit>),
}

pub struct DevServer {
    pub sandbox: Arc<SandboxHandle>,
    pub slot: Option<OwnedSemaphorePermit>,
    /// A spare's connection to the pool. Its closing says that the sandbox has gone.
    pub pools_door: Option<FilesDoor>,
    feeder: Option<Arc<Feeder>>,
    liveness: watch::Sender<Liveness>,
    tasks: JoinSet<()>,
    _layer: Option<Lease>,
}

struct Feeder {
    project: Project,
    commit: Commit,
    withheld: Arc<WithheldFiles>,
    /// The version of the project that the sandbox has applied.
    applied: watch::Sender<Option<u64>>,
    /// Asks for a commit although nothing was edited.
    ping: Notify,
}

impl DevServer {
    pub fn new(sandbox: SandboxHandle, layer: Option<Lease>) -> Self {
        Self {
            sandbox: Arc::new(sandbox),
            slot: None,
            pools_door: None,
            feeder: None,
            liveness: watch::Sender::new(Liveness::Running),
            tasks: JoinSet::new(),
            _layer: layer,
        }
    }

    /// Opens the files door of a sandbox that is about to start, or has been adopted.
    pub fn feed(
        &mut self,
        project: Project,
        commit: Commit,
        withheld: Arc<WithheldFiles>,
    ) -> Result<()> {
        let listener = Door::Files.bind(&self.sandbox.id)?;
        let (applied, ping) = (watch::Sender::new(None), Notify::new());
        let feeder =
            self.feeder.insert(Arc::new(Feeder { project, commit, withheld, applied, ping }));
        self.tasks.spawn(request_id::carry(feeder.clone().serve(listener)));
        // A spare's shim redials at once, and finds the door that has just been opened.
        self.pools_door = None;
        Ok(())
    }

    /// Call this once the sandbox runs.
    pub fn follow(&mut self, log: Arc<Log>) {
        let (sandbox, liveness) = (self.sandbox.clone(), self.liveness.clone());
        self.tasks.spawn(request_id::carry(async move {
            liveness.send_replace(Liveness::Ended(follow(&sandbox, &log).await));
        }));
    }

    /// Cancel-safe.
    pub async fn ended(&self) -> Option<Exit> {
        let mut liveness = self.liveness.subscribe();
        loop {
            if let Liveness::Ended(exit) = *liveness.borrow_and_update() {
                return exit;
            }
            liveness.changed().await.ok()?;
        }
    }

    /// Waits until the sandbox says that it has every edit made so far. It may lie, so not for long.
    pub async fn synced(&self) {
        let Some(feeder) = &self.feeder else { return };
        let wanted = Some(*feeder.project.changes().borrow());
        let mut applied = feeder.applied.subscribe();
        tokio::select! {
            _ = tokio::time::timeout(SYNC_PATIENCE, applied.wait_for(|applied| *applied >= wanted)) => {}
            _ = self.ended() => {}
        }
    }

    /// A sandbox runs well before the engine says so, and its visitor need not wait for that. If
    /// the engine then reports a failure, the sandbox counts as lost.
    pub async fn thaw(&mut self) -> Result<()> {
        let (sandbox, liveness) = (self.sandbox.clone(), self.liveness.clone());
        let (report, thawed) = oneshot::channel();
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(request_id::carry(async move {
            if let Err(Err(_unheard)) = report.send(sandbox.set_frozen(false).await) {
                liveness.send_replace(Liveness::Ended(None));
            }
        }));
        tokio::select! {
            biased;
            Ok(thawed) = thawed => thawed?,
            () = self.heard_from() => {}
        }
        self.synced().await;
        Ok(())
    }

    /// Returns when the sandbox next speaks, which a frozen one cannot. It may never.
    async fn heard_from(&self) {
        let Some(feeder) = &self.feeder else { return std::future::pending().await };
        let mut applied = feeder.applied.subscribe();
        feeder.ping.notify_one();
        let _ = applied.changed().await;
    }

    pub async fn destroy(&mut self) {
        self.tasks.shutdown().await;
        self.sandbox.destroy().await;
    }

    /// Leaves it running for the next redstoned to adopt, and safe from this one's reaper.
    pub async fn leave(mut self) {
        self.tasks.shutdown().await;
        std::mem::forget(self.sandbox);
    }
}

impl Feeder {
    /// Serves one connection at a time, so project code that dials the door only waits behind the shim.
    async fn serve(self: Arc<Self>, listener: UnixListener) {
        loop {
            if let Ok((stream, _)) = listener.accept().await
                && let Err(DoorError::Failed(error)) =
                    self.keep_current(FilesDoor::new(stream)).await
            {
                tracing::warn!(project = %self.project.id(), %error, "cannot send files to a preview");
            }
            tokio::time::sleep(REDIAL).await;
        }
    }

    async fn keep_current(&self, mut door: FilesDoor) -> DoorResult<()> {
        let Self { project, commit, withheld, applied, ping } = self;
        let mut changes = project.changes();
        loop {
            let version = *changes.borrow_and_update();
            let listing = Listing::of(project, Some(Secrets::Real)).await?;
            let secret_paths = listing.secret_paths();
            withheld.before_sending(project, &secret_paths).await?;
            door.send_project(project, listing).await?;
            door.commit(commit.clone()).await?;
            door.await_applied().await?;
            withheld.after_applying(project, secret_paths).await?;
            applied.send_replace(Some(version));
            tokio::select! {
                Ok(()) = changes.changed() => {}
                () = ping.notified() => {}
                () = door.interruption() => return Ok(()),
            }
        }
    }
}

async fn follow(sandbox: &SandboxHandle, log: &Log) -> Option<Exit> {
    let mut interrupted = false;
    loop {
        match relay(sandbox, log, interrupted).await {
            Ok(exit) => return Some(exit),
            Err(error) if error.code == Code::NotFound => return None,
            Err(_) => interrupted = true,
        }
        tokio::time::sleep(REDIAL).await;
    }
}

async fn relay(sandbox: &SandboxHandle, log: &Log, mut replayed: bool) -> Result<Exit> {
    let mut events = sandbox.follow().await?;
    loop {
        let event =
            match events.message().await.map_err(from_sandboxd)?.and_then(|event| event.event) {
                Some(Relayed::Stdout(bytes)) => Event::Stdout(bytes),
                Some(Relayed::Stderr(bytes)) => Event::Stderr(bytes),
                Some(Relayed::Exit(exit)) => return Ok(exit),
                _ => return Err(Error::unavailable("sandboxd")),
            };
        if std::mem::take(&mut replayed) {
            log.rewind();
        }
        log.push(event);
    }
}
