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
use tokio::sync::{Notify, OwnedSemaphorePermit, watch};
use tokio::task::JoinSet;

use super::Log;
use super::record::Started;
use crate::files_door::{DoorError, DoorResult, FilesDoor};
use crate::layers::Lease;
use crate::sandboxes::{Sandbox, from_sandboxd};
use crate::{Event, Secrets};

/// Also bounds what project code can cost redstoned by dialling the door again and again.
const REDIAL: Duration = Duration::from_millis(500);
const SYNC_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub enum End {
    Exited(Exit),
    /// It went while the engine or sandboxd was away.
    Lost,
}

/// A dev server that runs already: a spare, or one that an earlier redstoned left.
pub struct Adoptee {
    pub sandbox: Sandbox,
    pub started: Started,
    pub layer: Option<Lease>,
    /// A spare's connection to the pool. Its closing says that the sandbox has gone.
    pub pools_door: Option<FilesDoor>,
}

pub struct Server {
    pub sandbox: Arc<Sandbox>,
    pub started: Started,
    pub project: Project,
    /// The version of the project that the sandbox has applied.
    applied: watch::Receiver<Option<u64>>,
    /// Asks for a commit although nothing was edited.
    roll_call: Arc<Notify>,
    end: watch::Sender<Option<End>>,
    tasks: JoinSet<()>,
    _layer: Option<Lease>,
    _slot: OwnedSemaphorePermit,
}

impl Server {
    /// Opens the files door of a sandbox that is about to start, or has been adopted.
    pub fn attend(
        sandbox: Sandbox,
        started: Started,
        project: Project,
        layer: Option<Lease>,
        slot: OwnedSemaphorePermit,
    ) -> Result<Self> {
        let listener = Door::Files.bind(&sandbox.id)?;
        let commit = Commit {
            app_dir: started.recipe.app_folder.clone(),
            at_root: started.recipe.at_root,
            collect_output: false,
        };
        let (report, applied) = watch::channel(None);
        let (mut tasks, roll_call) = (JoinSet::new(), Arc::<Notify>::default());
        let feeding = feed(listener, project.clone(), commit, report, roll_call.clone());
        tasks.spawn(request_id::carry(feeding));
        let (sandbox, end) = (Arc::new(sandbox), watch::Sender::new(None));
        Ok(Self {
            sandbox,
            started,
            project,
            applied,
            roll_call,
            end,
            tasks,
            _layer: layer,
            _slot: slot,
        })
    }

    /// Call this once the sandbox runs.
    pub fn follow(&mut self, log: Arc<Log>) {
        let (sandbox, end) = (self.sandbox.clone(), self.end.clone());
        self.tasks.spawn(request_id::carry(async move {
            end.send_replace(Some(follow(&sandbox, &log).await));
        }));
    }

    /// Cancel-safe.
    pub async fn ended(&self) -> End {
        self.end
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|end| *end)
            .unwrap_or(End::Lost)
    }

    /// Waits until the sandbox says that it has every edit made so far. It may lie, so not for long.
    pub async fn synced(&self) {
        let (wanted, mut applied) = (Some(*self.project.changes().borrow()), self.applied.clone());
        tokio::select! {
            _ = tokio::time::timeout(SYNC_PATIENCE, applied.wait_for(|applied| *applied >= wanted)) => {}
            _ = self.ended() => {}
        }
    }

    /// Returns when the sandbox next speaks, which a frozen one cannot. It may never.
    pub async fn heard_from(&self) {
        let mut applied = self.applied.clone();
        applied.mark_unchanged();
        self.roll_call.notify_one();
        let _ = applied.changed().await;
    }

    pub async fn destroy(mut self) {
        self.tasks.shutdown().await;
        if let Some(sandbox) = Arc::into_inner(self.sandbox) {
            sandbox.destroy().await;
        }
    }

    /// Leaves it running, for the next redstoned to adopt.
    pub async fn leave(mut self) {
        self.tasks.shutdown().await;
        if let Some(sandbox) = Arc::into_inner(self.sandbox) {
            sandbox.leave();
        }
    }
}

/// Serves one connection at a time, so project code that dials the door only waits behind the shim.
async fn feed(
    listener: UnixListener,
    project: Project,
    commit: Commit,
    applied: watch::Sender<Option<u64>>,
    roll_call: Arc<Notify>,
) {
    loop {
        if let Ok((stream, _)) = listener.accept().await
            && let Err(DoorError::Failed(error)) =
                keep_current(FilesDoor::new(stream), &project, &commit, &applied, &roll_call).await
        {
            tracing::warn!(project = %project.id(), %error, "cannot send files to a preview");
        }
        tokio::time::sleep(REDIAL).await;
    }
}

async fn keep_current(
    mut door: FilesDoor,
    project: &Project,
    commit: &Commit,
    applied: &watch::Sender<Option<u64>>,
    roll_call: &Notify,
) -> DoorResult<()> {
    let mut changes = project.changes();
    loop {
        let version = *changes.borrow_and_update();
        door.send_project(project, Some(Secrets::Real)).await?;
        door.commit(commit.clone()).await?;
        door.await_applied().await?;
        applied.send_replace(Some(version));
        tokio::select! {
            Ok(()) = changes.changed() => {}
            () = roll_call.notified() => {}
            () = door.interruption() => return Ok(()),
        }
    }
}

async fn follow(sandbox: &Sandbox, log: &Log) -> End {
    let mut interrupted = false;
    loop {
        match relay(sandbox, log, interrupted).await {
            Ok(exit) => return End::Exited(exit),
            Err(error) if error.code == Code::NotFound => return End::Lost,
            Err(_) => interrupted = true,
        }
        tokio::time::sleep(REDIAL).await;
    }
}

async fn relay(sandbox: &Sandbox, log: &Log, mut replayed: bool) -> Result<Exit> {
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
