//! Connects a command to the service that runs in a home.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use super::client::{self, Channel};
use crate::home::{API_SOCKET, CONTROL_SOCKET, Home, SYSTEM_CONFIG};
use crate::{Code, Error, Result};

impl Home {
    /// A channel to the public API. Calls have no deadline, but fail if redstoned hangs.
    pub async fn connect_api(&self) -> Result<Channel> {
        self.connect(API_SOCKET).await
    }

    /// A channel to the supervisor.
    pub async fn connect_control(&self) -> Result<Channel> {
        self.connect(CONTROL_SOCKET).await
    }

    async fn connect(&self, socket: &'static str) -> Result<Channel> {
        // A socket's address holds 108 bytes; a path through a handle on the home always fits.
        let handle = OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(self.path());
        let handle = Arc::new(handle.map_err(|cause| self.unreachable(&cause))?);
        let dial =
            move || client::dial(format!("/proc/self/fd/{}/{socket}", handle.as_raw_fd()).into());
        dial().await.map_err(|cause| self.unreachable(&cause))?;
        let connector = tower::service_fn(move |_| dial());
        Ok(client::without_deadline(client::endpoint().connect_with_connector_lazy(connector)))
    }

    fn unreachable(&self, cause: &io::Error) -> Error {
        let home = self.path().display();
        match cause.kind() {
            ErrorKind::PermissionDenied => Error::new(
                Code::PermissionDenied,
                format!(
                    "the Redstone in {home} answers only to root and to that folder's owner; use sudo"
                ),
            ),
            ErrorKind::NotFound | ErrorKind::ConnectionRefused
                if self.config_path() == Path::new(SYSTEM_CONFIG) =>
            {
                Error::new(
                    Code::Unavailable,
                    "Redstone is not running; start it with `systemctl start redstone` or `redstone up`",
                )
            }
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => Error::new(
                Code::Unavailable,
                format!("Redstone is not running in {home}; start it with `redstone up`"),
            ),
            _ => Error::new(Code::Unavailable, format!("cannot reach Redstone in {home}: {cause}")),
        }
    }
}
