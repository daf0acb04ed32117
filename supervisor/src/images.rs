//! Runs set-up for each of redstoned's requests for an image, as systemd does for the packaged service.
//!
//! The connection becomes set-up's standard streams, so the supervisor reads none of it.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use redstone_common::launch::Accounts;
use redstone_common::{Daemon, Error, Home, Result, home};
use tokio::net::UnixListener;
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use crate::{listeners, process};

/// Serves until it is dropped.
pub struct ImageSocket {
    _task: AbortOnDropHandle<()>,
}

/// Ends set-up with the programs that it runs, unless it has ended.
struct Group(tokio::process::Child);

impl ImageSocket {
    pub fn open(home: &Home, accounts: &Accounts) -> Result<Self> {
        let (path, home) = (Path::new(home::IMAGES_SOCKET), home.clone());
        let listener = listeners::bind_unix(path, accounts.of(Daemon::Redstoned))?;
        let listener = UnixListener::from_std(listener);
        let listener = listener.map_err(|cause| Error::io("listen for image requests", cause))?;
        let task = tokio::spawn(async move {
            // One at a time, so that redstoned cannot multiply privileged processes.
            while let Ok((request, _)) = listener.accept().await {
                if let Err(cause) = answer(request, &home).await {
                    tracing::warn!("cannot run set-up for an image: {cause}");
                }
            }
        });
        Ok(Self { _task: AbortOnDropHandle::new(task) })
    }
}

async fn answer(request: tokio::net::UnixStream, home: &Home) -> io::Result<()> {
    let request = request.into_std()?;
    request.set_nonblocking(false)?;
    let request = OwnedFd::from(request);
    let mut command = Command::new(process::program("redstone").map_err(io::Error::other)?);
    command.args(["image", "serve"]).process_group(0);
    // The operator may have given these relative to another folder.
    command.env("REDSTONE_HOME", home.path()).env("REDSTONE_CONFIG", home.config_path());
    command.stdin(request.try_clone()?).stdout(request.try_clone()?).stderr(request);
    Group(command.spawn()?).0.wait().await.map(drop)
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(pid) = self.0.id() {
            let _ = killpg(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL);
        }
    }
}

impl Drop for ImageSocket {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(home::IMAGES_SOCKET);
    }
}
