//! The file of stored logins, which only its user can read.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use redstone_common::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::token::Token;

const VERSION: u32 = 1;

/// All that it takes to call a Redstone elsewhere.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub url: Address,
    pub token: Token,
    /// The only certificates that are trusted for it, as PEM. With none, the system's are.
    pub authorities: Option<String>,
    /// The user has agreed to send the token in the clear.
    pub allow_http: bool,
    /// What `REDSTONE_HOME` named at the time.
    pub named_home: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored<Logins> {
    version: u32,
    logins: Logins,
}

/// A variable that is set and not empty.
pub fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn path() -> Option<PathBuf> {
    let named = variable("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = named.or_else(|| Some(PathBuf::from(variable("HOME")?).join(".config")))?;
    Some(folder.join("redstone/logins.json"))
}

/// The latest comes last.
pub fn all() -> Result<Vec<Login>> {
    path().map_or(Ok(Vec::new()), |path| read(&path))
}

fn read(path: &Path) -> Result<Vec<Login>> {
    let unusable = |code, problem: &str| Error::new(code, format!("{} {problem}", path.display()));
    let failed = |cause| Error::io(&format!("read {}", path.display()), cause);
    let absent = [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::PermissionDenied];
    let file = match File::open(path) {
        Err(cause) if absent.contains(&cause.kind()) => return Ok(Vec::new()),
        opened => opened.map_err(failed)?,
    };
    if file.metadata().map_err(failed)?.mode() & 0o077 != 0 {
        let problem = "holds tokens, and is open to other users; run `chmod 600` on it";
        return Err(unusable(Code::PermissionDenied, problem));
    }
    // Not in serde's words, which may quote a token.
    let damaged = |_| unusable(Code::InvalidConfig, "is damaged; delete it, and log in again");
    let stored: Stored<serde_json::Value> =
        serde_json::from_reader(io::BufReader::new(file)).map_err(damaged)?;
    if stored.version > VERSION {
        return Err(unusable(Code::NewerFormat, "comes from a newer redstone; use that one"));
    }
    serde_json::from_value(stored.logins).map_err(damaged)
}

/// Applies `change` whole or not at all, and returns its result with the file's path.
pub fn update<T>(change: impl FnOnce(&mut Vec<Login>) -> T) -> Result<(T, PathBuf)> {
    let homeless = "there is no folder for the login; set HOME or XDG_CONFIG_HOME, or use \
                    REDSTONE_URL with REDSTONE_TOKEN";
    let path = path().ok_or_else(|| Error::new(Code::InvalidConfig, homeless))?;
    let folder = path.parent().unwrap_or(&path);
    let failed = |cause| Error::io(&format!("write {}", path.display()), cause);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
    let turn = File::open(folder).map_err(failed)?;
    turn.lock().map_err(failed)?;

    let mut logins = read(&path)?;
    let result = change(&mut logins);
    let write = || {
        // It is made with mode 0600.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec_pretty(&Stored { version: VERSION, logins })?)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        turn.sync_all()
    };
    write().map_err(failed)?;
    Ok((result, path))
}
