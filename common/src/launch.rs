//! What the supervisor and a daemon agree on: who the daemons are, and what goes down the pipe.
//!
//! A daemon's standard input carries one length-prefixed [`Launch`]. After that, [`FINAL_STOP`] means
//! that the whole service is stopping, and the end of the pipe that the supervisor is dead.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::fd::RawFd;
use std::path::PathBuf;

use secrecy::zeroize::Zeroizing;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::config::Log;

pub const FINAL_STOP: u8 = b'.';

/// The supervisor's link to the folder of scheduled backups, by which redstoned's confinement finds it.
pub const BACKUPS_LINK: &str = "run/backups";

/// The exit status of a daemon that refuses its settings (`EX_CONFIG`).
pub const EXIT_BAD_SETTINGS: u8 = 78;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Daemon {
    Redstoned,
    Sandboxd,
    Egressd,
    Previewd,
    Brokerd,
}

impl Daemon {
    pub const ALL: [Daemon; 5] =
        [Self::Redstoned, Self::Sandboxd, Self::Egressd, Self::Previewd, Self::Brokerd];

    pub fn name(self) -> &'static str {
        match self {
            Self::Redstoned => "redstoned",
            Self::Sandboxd => "sandboxd",
            Self::Egressd => "egressd",
            Self::Previewd => "previewd",
            Self::Brokerd => "brokerd",
        }
    }

    /// Its internal socket, relative to the home.
    pub fn socket(self) -> PathBuf {
        format!("run/{self}.sock").into()
    }
}

impl std::fmt::Display for Daemon {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl std::str::FromStr for Daemon {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|daemon| daemon.name() == name).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Error::invalid(format!("there is no daemon {name:?}; the daemons are {names}"))
        })
    }
}

/// A socket that the supervisor binds and a daemon inherits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Listener {
    /// Each daemon's internal socket.
    Rpc,
    /// redstoned's public gRPC API.
    ApiSocket,
    /// redstoned's HTTP port.
    ApiTcp,
    /// Where redstoned asks egressd to CONNECT to a model provider.
    Models,
    /// previewd's port.
    PreviewTcp,
    /// previewd's port for plain HTTP, if `preview.http_port` is set.
    PlainHttp,
    /// Where redstoned asks egressd to CONNECT to the certificate authority.
    Acme,
    /// Where redstoned asks egressd to CONNECT to the identity provider.
    SignOn,
    /// Where brokerd asks egressd to CONNECT to a host that an owner approved.
    Connections,
    /// Where brokerd asks egressd to CONNECT to a registry, or to a host that builds may read.
    Downloads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
}

/// Who runs what. For an ordinary user, all of these are that user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accounts {
    pub supervisor: Account,
    /// The home's owner.
    pub operator: Account,
    /// In the order of [`Daemon::ALL`].
    pub daemons: [Account; Daemon::ALL.len()],
}

impl Accounts {
    pub fn shared(account: Account) -> Self {
        Self { supervisor: account, operator: account, daemons: [account; _] }
    }

    pub fn of(&self, daemon: Daemon) -> Account {
        self.daemons[daemon as usize]
    }

    pub fn are_separate(&self) -> bool {
        self.daemons.iter().all(|account| account.uid != self.supervisor.uid)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch<S> {
    pub settings: S,
    pub log: Log,
    pub accounts: Accounts,
    pub listeners: BTreeMap<Listener, RawFd>,
    /// Inherited descriptors that only need to stay open: the home's lock, the engine's socket.
    pub handles: Vec<RawFd>,
    /// Judge the settings and exit.
    pub check_only: bool,
    /// For sandboxd alone.
    pub engine: Option<EngineAccess>,
    /// For redstoned alone, if backups are scheduled: their folder, or why it cannot be used.
    pub backups: Option<Result<BackupFolder<RawFd>, String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackupFolder<Handle> {
    /// Only for telling people.
    pub path: String,
    pub handle: Handle,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum EngineAccess {
    /// A path to the engine's socket through an inherited handle, and the group that may use it.
    Socket { path: PathBuf, gid: Option<u32> },
    /// The `local` provider: no engine, but the right to run programs.
    Local,
}

impl<S: Serialize> Launch<S> {
    pub fn encode(&self) -> io::Result<Zeroizing<Vec<u8>>> {
        let json = Zeroizing::new(serde_json::to_vec(self)?);
        let length = u32::try_from(json.len()).map_err(io::Error::other)?;
        Ok(Zeroizing::new([&length.to_be_bytes()[..], &json].concat()))
    }
}

impl<S: DeserializeOwned> Launch<S> {
    pub fn read(mut pipe: impl Read) -> io::Result<Self> {
        const MAX_BYTES: u32 = 16 << 20;
        let mut length = [0; 4];
        pipe.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length);
        if length > MAX_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut json = Zeroizing::new(vec![0; length as usize]);
        pipe.read_exact(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}
