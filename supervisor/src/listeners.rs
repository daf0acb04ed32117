//! Binds every socket once. They outlive each daemon, so a caller waits for a restart to finish.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use nix::fcntl::{F_SETFL, OFlag, fcntl};
use nix::sys::socket::{Backlog, accept, listen, setsockopt, sockopt};
use redstone_common::Daemon::{self, Brokerd, Egressd, Previewd, Redstoned, Sandboxd};
use redstone_common::config::Config;
use redstone_common::launch::{Account, Accounts};
use redstone_common::{Error, Listener, Result, home};

use crate::error::misconfigured;
use crate::layout::if_present;
use crate::origins::Ports;

pub struct Listeners {
    pub ports: Ports,
    sockets: Vec<(Daemon, Listener, OwnedFd)>,
}

impl Listeners {
    pub fn bind(config: &Config, accounts: &Accounts) -> Result<Self> {
        let (api, api_port) = bind_tcp("api.port", config.api.listen, config.api.port)?;
        let (preview, preview_port) =
            bind_tcp("preview.port", config.preview.listen, config.preview.port)?;
        let mut sockets = vec![
            (Redstoned, Listener::ApiTcp, api.into()),
            (Previewd, Listener::PreviewTcp, preview.into()),
        ];
        if config.preview.http_port != 0 {
            let (plain, _) =
                bind_tcp("preview.http_port", config.preview.listen, config.preview.http_port)?;
            sockets.push((Previewd, Listener::PlainHttp, plain.into()));
        }
        // Each socket file belongs to its one caller. The daemon checks that caller again.
        let unix: [(_, _, PathBuf, _); _] = [
            (Redstoned, Listener::ApiSocket, home::API_SOCKET.into(), accounts.operator),
            (Redstoned, Listener::Rpc, Redstoned.socket(), accounts.of(Previewd)),
            (Sandboxd, Listener::Rpc, Sandboxd.socket(), accounts.of(Redstoned)),
            (Previewd, Listener::Rpc, Previewd.socket(), accounts.of(Redstoned)),
            (Egressd, Listener::Rpc, Egressd.socket(), accounts.of(Redstoned)),
            (Egressd, Listener::Models, home::MODELS_SOCKET.into(), accounts.of(Redstoned)),
            (Egressd, Listener::Acme, home::ACME_SOCKET.into(), accounts.of(Redstoned)),
            (Egressd, Listener::SignOn, home::SIGN_ON_SOCKET.into(), accounts.of(Redstoned)),
            (Egressd, Listener::Connections, home::CONNECTIONS_SOCKET.into(), accounts.of(Brokerd)),
            (Egressd, Listener::Downloads, home::DOWNLOADS_SOCKET.into(), accounts.of(Brokerd)),
            (Brokerd, Listener::Rpc, Brokerd.socket(), accounts.of(Redstoned)),
        ];
        for (daemon, listener, path, caller) in unix {
            sockets.push((daemon, listener, bind_unix(&path, caller)?.into()));
        }
        Ok(Self { ports: Ports { api: api_port, preview: preview_port }, sockets })
    }

    pub fn of(&self, daemon: Daemon) -> impl Iterator<Item = (Listener, BorrowedFd<'_>)> {
        let owned = self.sockets.iter().filter(move |(owner, ..)| *owner == daemon);
        owned.map(|(_, listener, socket)| (*listener, socket.as_fd()))
    }

    /// Closes, unread, the connections that wait for a daemon which will not be back soon.
    pub fn turn_away(&self, daemon: Daemon) {
        const AT_ONCE: usize = 256;
        for (_, socket) in self.of(daemon) {
            // The daemon shared the flag, and may have cleared it.
            if fcntl(socket, F_SETFL(OFlag::O_NONBLOCK)).is_ok() {
                (0..AT_ONCE).map_while(|_| accept(socket).ok()).for_each(drop);
            }
        }
    }
}

/// Replaces any socket that a dead supervisor left: the caller holds the home's lock.
pub fn bind_unix(path: &Path, caller: Account) -> Result<UnixListener> {
    let bind = || {
        if_present(fs::remove_file(path))?;
        let listener = UnixListener::bind(path)?;
        listener.set_nonblocking(true)?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        lchown(path, Some(caller.uid), Some(caller.gid))?;
        Ok(listener)
    };
    bind().map_err(|cause| Error::io(&format!("listen on {}", path.display()), cause))
}

/// Removes the socket files, for a home that archives and copies cleanly.
pub fn remove_files() {
    let others = [
        home::API_SOCKET,
        home::MODELS_SOCKET,
        home::ACME_SOCKET,
        home::SIGN_ON_SOCKET,
        home::CONNECTIONS_SOCKET,
        home::DOWNLOADS_SOCKET,
        home::CONTROL_SOCKET,
        home::DISKS_SOCKET,
    ]
    .map(PathBuf::from);
    for path in Daemon::ALL.map(Daemon::socket).into_iter().chain(others) {
        let _ = fs::remove_file(path);
    }
}

fn bind_tcp(setting: &str, address: IpAddr, port: u16) -> Result<(TcpListener, u16)> {
    let address = SocketAddr::new(address, port);
    let bind = || {
        let listener = TcpListener::bind(address)?;
        listen(&listener, Backlog::MAXCONN)?;
        // Accepted connections inherit it.
        setsockopt(&listener, sockopt::TcpNoDelay, &true)?;
        let port = listener.local_addr()?.port();
        Ok((listener, port))
    };
    bind().map_err(|cause: io::Error| {
        let section = setting.split('.').next().unwrap_or(setting);
        let advice = match cause.kind() {
            ErrorKind::AddrNotAvailable => {
                format!("set {section}.listen to an address of this host")
            }
            _ if setting.ends_with("http_port") => {
                format!("set {setting} to another port, or to 0 for none")
            }
            _ => format!("set {setting} to another port, or to 0 for any free one"),
        };
        misconfigured(format!("cannot listen on {address}: {cause}; {advice}"))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_taken_port_names_its_setting_and_waiting_callers_can_be_turned_away() {
        let loopback = IpAddr::from([127, 0, 0, 1]);
        let (listener, port) = bind_tcp("api.port", loopback, 0).unwrap();
        assert!(bind_tcp("api.port", loopback, port).unwrap_err().message.contains("api.port"));

        let mut caller = std::net::TcpStream::connect((loopback, port)).unwrap();
        let sockets = vec![(Redstoned, Listener::ApiTcp, listener.into())];
        let listeners = Listeners { ports: Ports { api: port, preview: 0 }, sockets };
        listeners.turn_away(Redstoned);
        assert_eq!(caller.read(&mut [0]).unwrap_or(0), 0);
    }
}
