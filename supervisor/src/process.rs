//! One daemon's process, from the supervisor's side: its command, its pipe, and how to end it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use redstone_common::launch::FINAL_STOP;
use redstone_common::{Error, Result, home};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::timeout;

use crate::engine::EngineSocket;
use crate::error::misconfigured;

/// One of Redstone's programs, which are installed side by side.
pub fn program(name: &str) -> Result<PathBuf> {
    let this = std::env::current_exe().map_err(|cause| Error::io("find this program", cause))?;
    let path = this.with_file_name(name);
    if !path.is_file() {
        let path = path.display();
        return Err(misconfigured(format!(
            "{path} is missing; install all of Redstone's programs in one folder"
        )));
    }
    Ok(path)
}

pub fn command(name: &str) -> Result<Command> {
    let mut command = Command::new(program(name)?);
    command.env_clear().env("TMPDIR", home::SCRATCH).env("MALLOC_ARENA_MAX", "2");
    // A group of its own keeps a terminal's Ctrl-C from it: the supervisor decides the order.
    command.process_group(0).kill_on_drop(true).stdin(Stdio::piped()).stdout(Stdio::null());
    Ok(command)
}

pub struct Process {
    child: Child,
    pipe: ChildStdin,
    pub engine: Option<EngineSocket>,
}

impl Process {
    pub fn new(mut child: Child, engine: Option<EngineSocket>) -> io::Result<Self> {
        let pipe = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, pipe, engine })
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    /// A daemon that does not read this is found out by not becoming ready.
    pub async fn send(&mut self, bytes: &[u8], patience: Duration) {
        let _ = timeout(patience, self.pipe.write_all(bytes)).await;
    }

    /// Waits for the end, and describes it.
    pub async fn ended(&mut self) -> String {
        self.child.wait().await.map_or_else(|cause| format!("was lost: {cause}"), describe)
    }

    pub async fn kill(mut self) {
        let _ = self.child.kill().await;
    }

    /// Ends it, for a successor to take over.
    pub async fn terminate(self, patience: Duration) {
        self.signal(Signal::SIGTERM);
        self.wait_or_kill(patience).await;
    }

    /// Ends it with no successor, and returns whether it finished its work.
    pub async fn stop_finally(mut self, patience: Duration) -> bool {
        self.send(&[FINAL_STOP], Duration::from_secs(1)).await;
        self.wait_or_kill(patience).await
    }

    async fn wait_or_kill(mut self, patience: Duration) -> bool {
        self.signal(Signal::SIGCONT);
        if let Ok(Ok(status)) = timeout(patience, self.child.wait()).await {
            return status.success();
        }
        tracing::warn!(pid = self.pid(), "a daemon did not stop within {patience:?}; killing it");
        self.kill().await;
        false
    }

    fn signal(&self, signal: Signal) {
        // There is a pid only until the child is reaped, so it cannot be somebody else's.
        if let Some(pid) = self.pid() {
            let _ = kill(Pid::from_raw(pid.cast_signed()), signal);
        }
    }
}

pub fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal().and_then(|number| Signal::try_from(number).ok())) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => format!("was killed by {signal}"),
        (None, None) => "was killed".into(),
    }
}
