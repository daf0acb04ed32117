//! An app's PostgreSQL server, as a sandbox that is started, watched and stopped.

mod adding;
mod wanted;

use std::time::Duration;

use redstone_common::ids::{ProjectId, SandboxId, VolumeId};
use redstone_common::images::ImageRole;
use redstone_common::{Code, Error, Result};
use redstone_frameworks::postgres::{NO_SPACE, OTHER_VERSION};
use redstone_proto::sandboxd::sandbox_config::Kind;
use redstone_proto::sandboxd::sandbox_event::Event as Relayed;
use redstone_proto::sandboxd::{self, Exit};

pub use self::wanted::wanted;
use crate::images;
use crate::progress::Progress;
use crate::sandboxes::{SandboxHandle, from_sandboxd};
use crate::services::Services;

/// Recovery replays at most the log, which is an eighth of the volume.
const START_PATIENCE: Duration = Duration::from_secs(120);
const REDIAL: Duration = Duration::from_millis(100);
/// How much of the server's log is kept, to say why it ended.
const LOG_BYTES: usize = 4096;

/// Dropping it destroys the sandbox, which loses nothing that was committed.
pub struct Database {
    sandbox: SandboxHandle,
}

impl Database {
    /// Makes the cluster if the volume has none, and returns once the server accepts connections.
    pub async fn start(
        services: &Services,
        project: &ProjectId,
        volume: &VolumeId,
        progress: &Progress,
    ) -> Result<Self> {
        let (project_id, volume_id) = (project.to_string(), volume.to_string());
        let kind = Kind::Database(sandboxd::Database { project_id, volume_id });
        let sandbox = images::create_sandbox(services, ImageRole::Postgres, kind, progress).await?;
        let database = Self { sandbox };
        let started = async {
            database.sandbox.start().await?;
            let ready = tokio::time::timeout(START_PATIENCE, database.follow(true)).await;
            let late = "PostgreSQL did not start within two minutes; try again";
            ready.unwrap_or_else(|_| Err(Error::new(Code::Unavailable, late)))
        };
        match started.await {
            Ok(()) => Ok(database),
            Err(error) => {
                database.sandbox.destroy().await;
                Err(error)
            }
        }
    }

    pub fn adopt(services: &Services, id: SandboxId) -> Self {
        Self { sandbox: services.sandboxes.adopt(id) }
    }

    pub fn id(&self) -> &SandboxId {
        &self.sandbox.id
    }

    pub async fn set_frozen(&self, frozen: bool) -> Result<()> {
        self.sandbox.set_frozen(frozen).await
    }

    /// Returns why, once the sandbox has ended. A server that crashes is restarted inside it.
    pub async fn ended(&self) -> Error {
        loop {
            if let Err(error) = self.follow(false).await {
                return error;
            }
        }
    }

    /// A fast shutdown spares the next start a recovery. If that fails, the server is killed.
    pub async fn stop(&self) {
        let _ = self.sandbox.stop().await;
        self.sandbox.destroy().await;
    }

    /// Fails when the sandbox ends. It outlives sandboxd and the engine's socket, so those are waited for.
    async fn follow(&self, until_ready: bool) -> Result<()> {
        loop {
            match self.listen(until_ready).await {
                Ok(outcome) => return outcome,
                Err(error) if error.code == Code::NotFound => return Err(ended_from_outside()),
                Err(_) => tokio::time::sleep(REDIAL).await,
            }
        }
    }

    async fn listen(&self, until_ready: bool) -> Result<Result<()>> {
        let (mut events, mut log) = (self.sandbox.follow().await?, Vec::new());
        loop {
            match events.message().await.map_err(from_sandboxd)?.and_then(|event| event.event) {
                // The shim writes nothing else there, and the server nothing at all.
                Some(Relayed::Stdout(bytes)) if until_ready && !bytes.is_empty() => {
                    return Ok(Ok(()));
                }
                Some(Relayed::Stderr(bytes)) => {
                    log.extend(bytes);
                    log.drain(..log.len().saturating_sub(LOG_BYTES));
                }
                Some(Relayed::Exit(exit)) => {
                    return Ok(Err(explain(&exit, &String::from_utf8_lossy(&log))));
                }
                Some(_) => {}
                None => return Err(Error::unavailable("sandboxd")),
            }
        }
    }
}

fn ended_from_outside() -> Error {
    Error::new(Code::Unavailable, "PostgreSQL's sandbox was ended; try again")
}

fn explain(exit: &Exit, log: &str) -> Error {
    let marks = ["redstone: ", "FATAL:", "PANIC:"];
    let last_words = |line| marks.iter().find_map(|mark| str::strip_prefix(line, mark));
    let why = log.lines().rev().find_map(last_words).unwrap_or("it gave no reason").trim();
    if exit.disk_full {
        let message =
            "PostgreSQL was stopped, since the host's disk is nearly full; free some space";
        Error::new(Code::DiskFull, message)
    } else if exit.volume_full || exit.code == i32::from(NO_SPACE) {
        let advice = "delete some of its files, restore a snapshot, or raise data.size_mb";
        Error::new(Code::DiskFull, format!("the app's data has no room for PostgreSQL; {advice}"))
    } else if exit.code == i32::from(OTHER_VERSION) {
        let advice = "pin an image of the data's version, as the manual's page on PostgreSQL says";
        Error::new(Code::InvalidConfig, format!("{why}; the data is untouched: {advice}"))
    } else if redstone_proto::door::ENDED_FROM_OUTSIDE.contains(&exit.code) {
        ended_from_outside()
    } else {
        let advice = "if this goes on, restore a snapshot of the data";
        Error::new(Code::Internal, format!("PostgreSQL has failed: {why}; {advice}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exit_is_explained_by_its_status_and_the_servers_last_complaint() {
        let log =
            "FATAL:  old\nPANIC:  could not locate a valid checkpoint record\nLOG:  shut down\n";
        let explained = |code: u8| explain(&Exit { code: code.into(), ..Exit::default() }, log);
        assert!(
            explained(1).message.contains("failed: could not locate a valid checkpoint record;")
        );
        assert_eq!(explained(NO_SPACE).code, Code::DiskFull);
        assert_eq!(explained(137).code, Code::Unavailable);
    }
}
