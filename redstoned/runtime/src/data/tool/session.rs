//! A running data tool. Dropping it destroys the sandbox, which also ends what it was doing.

use std::time::Duration;

use redstone_common::doors::Door;
use redstone_common::ids::ProjectId;
use redstone_common::images::ImageRole;
use redstone_common::request_id::carry;
use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::Request;
use redstone_proto::data_tool::request::Action;
use redstone_proto::sandboxd::sandbox_config::Kind;
use redstone_proto::sandboxd::sandbox_event::Event;
use redstone_proto::sandboxd::{DataTool, Exit};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::door::ToolDoor;
use crate::data::access::DataLease;
use crate::files_door::DoorError;
use crate::images;
use crate::progress::Progress;
use crate::sandboxes::{SandboxHandle, app_data, from_sandboxd};
use crate::services::Services;

const START: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(500);
/// How long the engine gets to say why a tool has hung up.
const LAST_WORD: Duration = Duration::from_secs(3);
/// The runtimes under which all sandboxes lock files in one kernel. The tool checks too, since the
/// engine's default may be another.
const SHARE_LOCKS: [&str; 3] = ["", "runc", "crun"];

pub struct Session {
    pub door: ToolDoor,
    pub started: Instant,
    pub read_only: bool,
    stop: DropGuard,
    /// Ends once the sandbox has been destroyed, with the error for a request that it cut short.
    ended: JoinHandle<Error>,
}

pub fn request(services: &Services, lease: &DataLease, action: Action, timeout_s: u32) -> Request {
    Request {
        has_postgres: lease.has_postgres(),
        shares_locks: SHARE_LOCKS.contains(&services.settings.sandbox.runtime.as_str()),
        is_alone: false,
        timeout_s,
        max_bytes: u64::from(services.settings.data.size_mb) << 20,
        action: Some(action),
    }
}

/// How much a download may hold. As text, data can be far larger than on disk.
pub fn download_bound(request: &Request) -> u64 {
    request.max_bytes * 32
}

impl Session {
    /// `keep` is let go only when the sandbox has gone.
    pub async fn start(
        services: &Services,
        project: &ProjectId,
        lease: &DataLease,
        keep: impl Send + 'static,
        read_only: bool,
    ) -> Result<Self> {
        let data = app_data(lease.volume(), lease.has_postgres());
        let kind = Kind::DataTool(DataTool { project_id: project.to_string(), data, read_only });
        let sandbox = match lease.has_postgres() {
            true => {
                images::create_sandbox(services, ImageRole::Postgres, kind, &Progress::none()).await
            }
            false => services.sandboxes.create(kind).await,
        }?;
        let listener = Door::Files.bind(&sandbox.id)?;
        let stopped = CancellationToken::new();
        let stop = stopped.clone().drop_guard();
        let mut ended = tokio::spawn(carry(async move {
            let exit = stopped.run_until_cancelled(run(&sandbox)).await;
            sandbox.destroy().await;
            if !sandbox.is_destroyed() {
                tokio::spawn(carry(destroy_later(sandbox, keep)));
            }
            exit.map_or_else(garbled, |exit| exit.map_or_else(|error| error, explain))
        }));
        let accepted = tokio::select! {
            accepted = timeout(START, listener.accept()) => accepted,
            error = &mut ended => return Err(error.unwrap_or_else(|_| garbled())),
        };
        let Ok(Ok((stream, _))) = accepted else { return Err(Error::unavailable("the data tool")) };
        Ok(Self { door: ToolDoor(stream), started: Instant::now(), read_only, stop, ended })
    }

    pub fn is_running(&self) -> bool {
        !self.ended.is_finished()
    }

    /// Returns once the sandbox has been destroyed, unless sandboxd is away.
    pub async fn close(self) {
        drop(self.stop);
        let _ = self.ended.await;
    }

    /// Closes it, and says why its request failed.
    pub async fn fail(mut self, error: DoorError) -> Error {
        let error = match error {
            DoorError::Failed(error) => error,
            DoorError::Broken => match timeout(LAST_WORD, &mut self.ended).await {
                Ok(error) => return error.unwrap_or_else(|_| garbled()),
                Err(_) => garbled(),
            },
        };
        self.close().await;
        error
    }
}

/// A tool outlives a sandboxd that dies, and may still be writing.
async fn destroy_later(sandbox: SandboxHandle, _keep: impl Send) {
    while !sandbox.is_destroyed() {
        sleep(RETRY).await;
        sandbox.destroy().await;
    }
}

async fn run(sandbox: &SandboxHandle) -> Result<Exit> {
    let mut events = sandbox.run().await?;
    loop {
        match events.message().await.map_err(from_sandboxd)?.and_then(|event| event.event) {
            Some(Event::Exit(exit)) => return Ok(exit),
            Some(_) => {}
            None => return Err(Error::unavailable("sandboxd")),
        }
    }
}

pub fn garbled() -> Error {
    Error::internal("read the app's data", "the data tool gave no proper answer")
}

fn explain(exit: Exit) -> Error {
    let (code, message) = match exit {
        Exit { volume_full: true, .. } => {
            (Code::DiskFull, "the app's data is past its size limit; raise data.size_mb")
        }
        Exit { disk_full: true, .. } => {
            (Code::DiskFull, "the server's disk is nearly full; free some space and try again")
        }
        Exit { out_of_memory: true, .. } => (
            Code::LimitExceeded,
            "this took more memory than a sandbox has (sandbox.memory_mb); ask for less",
        ),
        Exit { timed_out: true, .. } => (Code::LimitExceeded, "this took over an hour"),
        Exit { code, .. } => {
            let message = format!("the data tool ended early, with status {code}; try again");
            return Error::new(Code::Unavailable, message);
        }
    };
    Error::new(code, message)
}
