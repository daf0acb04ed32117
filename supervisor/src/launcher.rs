//! Starts a daemon with its own settings and its listeners, and with nothing else.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use redstone_common::launch::{Accounts, BackupFolder, EXIT_BAD_SETTINGS, EngineAccess, Launch};
use redstone_common::{Daemon, Error, Result};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;

use crate::engine::EngineSocket;
use crate::error::misconfigured;
use crate::listeners::Listeners;
use crate::plan::{DaemonSettings, Plan};
use crate::process::{self, Process};
use crate::{accounts, backup_folder};

pub struct Launcher {
    pub plan: watch::Sender<Arc<Plan>>,
    pub accounts: Accounts,
    pub listeners: Listeners,
    /// Last, so that the ports are free before the home is.
    pub lock: File,
}

impl Launcher {
    pub fn plan(&self) -> Arc<Plan> {
        self.plan.borrow().clone()
    }

    pub async fn start(&self, daemon: Daemon) -> Result<Process> {
        let (plan, command) = (self.plan(), process::command(daemon.name())?);
        let failed = |cause| Error::io(&format!("start {daemon}"), cause);
        let backups = match daemon {
            Daemon::Redstoned => backup_folder::open(&plan.config.backup, self.accounts).await,
            _ => None,
        };
        let (mut process, launch) = self.spawn(daemon, &plan, backups, command).map_err(failed)?;
        process.send(&launch.encode().map_err(failed)?, start_patience(&plan)).await;
        Ok(process)
    }

    /// Not async: no other child may be spawned while the inheritable copies exist.
    fn spawn(
        &self,
        daemon: Daemon,
        plan: &Plan,
        backups: Option<Result<BackupFolder<OwnedFd>, String>>,
        mut command: tokio::process::Command,
    ) -> io::Result<(Process, Launch<DaemonSettings>)> {
        let mut copies = Vec::new();
        let mut pass = |descriptor: BorrowedFd| {
            let copy = nix::unistd::dup(descriptor)?;
            let number = copy.as_raw_fd();
            copies.push(copy);
            Ok::<_, io::Error>(number)
        };
        let mut launch = bare_launch(daemon, plan, self.accounts);
        launch.handles.push(pass(self.lock.as_fd())?);
        for (listener, socket) in self.listeners.of(daemon) {
            launch.listeners.insert(listener, pass(socket)?);
        }
        launch.backups = match backups {
            Some(Ok(BackupFolder { path, handle })) => {
                Some(Ok(BackupFolder { path, handle: pass(handle.as_fd())? }))
            }
            Some(Err(why)) => Some(Err(why)),
            None => None,
        };
        let mut engine = None;
        if let DaemonSettings::Sandboxd(settings) = &mut launch.settings {
            launch.engine = Some(if plan.is_isolated() {
                let socket = engine.insert(EngineSocket::open(&settings.sandbox.docker_socket)?);
                let number = pass(socket.handle.as_fd())?;
                launch.handles.push(number);
                settings.docker_socket = format!("/proc/self/fd/{number}").into();
                EngineAccess::Socket { path: settings.docker_socket.clone(), gid: socket.gid() }
            } else {
                settings.docker_socket = "/dev/null".into();
                command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
                EngineAccess::Local
            });
        }
        Ok((Process::new(command.spawn()?, engine)?, launch))
    }
}

pub fn start_patience(plan: &Plan) -> Duration {
    Duration::from_secs(plan.config.supervisor.start_s.into())
}

fn bare_launch(daemon: Daemon, plan: &Plan, accounts: Accounts) -> Launch<DaemonSettings> {
    Launch {
        settings: plan.settings_of(daemon),
        log: plan.log.clone(),
        accounts,
        listeners: BTreeMap::new(),
        handles: Vec::new(),
        check_only: false,
        engine: None,
        backups: None,
    }
}

/// Has each daemon judge its own settings, so that the supervisor needs none of their code.
pub async fn check(plan: &Plan) -> Result<()> {
    for daemon in Daemon::ALL {
        let accounts = Accounts::shared(accounts::current());
        let launch = Launch { check_only: true, ..bare_launch(daemon, plan, accounts) };
        let mut command = process::command(daemon.name())?;
        let ask = async {
            let mut child = command.stderr(Stdio::piped()).spawn()?;
            if let Some(pipe) = &mut child.stdin {
                // If it exits without reading, its status tells more than a broken pipe does.
                let _ = pipe.write_all(&launch.encode()?).await;
            }
            child.wait_with_output().await
        };
        let answer = tokio::time::timeout(start_patience(plan), ask).await;
        let answer = answer.unwrap_or_else(|late| Err(late.into()));
        let answer = answer.map_err(|cause| Error::io(&format!("run {daemon}"), cause))?;
        let complaint = String::from_utf8_lossy(answer.stderr.trim_ascii());
        if answer.status.code() == Some(EXIT_BAD_SETTINGS.into()) {
            return Err(misconfigured(complaint));
        } else if !answer.status.success() {
            let cause = format!("it {}: {complaint}", process::describe(answer.status));
            return Err(Error::internal(&format!("run {daemon}"), cause));
        }
    }
    Ok(())
}
