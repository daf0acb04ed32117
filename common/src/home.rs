//! The home: the one folder that holds an installation's state.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::{Code, Error, Result};

// Relative to the home, which is the working directory of the supervisor and of every daemon.
/// redstoned's alone.
pub const DATA: &str = "data";
pub const DATABASE: &str = "data/redstone.db";
pub const WORKSPACES: &str = "data/workspaces";
pub const RELEASES: &str = "data/releases";
/// redstoned's `TMPDIR`, emptied at each start of the service.
pub const SCRATCH: &str = "data/tmp";
pub const DOORS: &str = "doors";
/// Apps' data, which is sandboxd's alone.
pub const VOLUMES: &str = "volumes";
/// What `redstone setup` prepares for sandboxes.
pub const TOOLS: &str = "tools";
pub const IMAGE_PINS: &str = "tools/images";
pub const RUN: &str = "run";
/// The supervisor's: a link to the loop device of each attached volume, and the template.
pub const DISKS: &str = "run/disks";
/// The image of an empty volume. It is missing where the kernel cannot cap volumes.
pub const VOLUME_TEMPLATE: &str = "run/disks/template";
/// The shim, its libraries and the trust store, as every sandbox sees them.
pub const SUPPORT_FILES: &str = "run/kit";
/// Where the `local` provider works.
pub const LOCAL: &str = "run/local";
/// Locked for as long as any process of the service lives.
pub const LOCK: &str = "run/lock";
pub const API_SOCKET: &str = "run/api.sock";
pub const CONTROL_SOCKET: &str = "run/control.sock";
pub const DISKS_SOCKET: &str = "run/disks.sock";
pub const IMAGES_SOCKET: &str = "run/images.sock";
pub const MODELS_SOCKET: &str = "run/models.sock";
pub const ACME_SOCKET: &str = "run/acme.sock";
pub const SIGN_ON_SOCKET: &str = "run/sign-on.sock";
pub const CONNECTIONS_SOCKET: &str = "run/connections.sock";
pub const DOWNLOADS_SOCKET: &str = "run/downloads.sock";
/// The supervisor's: the key of brokerd's certificate authority.
pub const AUTHORITY_KEY: &str = "run/authority.key";
/// previewd's copies of static releases. They have no names, and so go with its process.
pub const SITES: &str = "run/sites";

const SYSTEM_HOME: &str = "/var/lib/redstone";
pub(crate) const SYSTEM_CONFIG: &str = "/etc/redstone/redstone.toml";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    path: PathBuf,
    config: PathBuf,
}

impl Home {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { config: path.join("redstone.toml"), path }
    }

    /// The home that `REDSTONE_HOME` names, or this user's usual one.
    pub fn locate() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|v| !v.is_empty()).map(PathBuf::from);
        let absolute = |path: PathBuf| {
            std::path::absolute(path).map_err(|cause| Error::io("find the current folder", cause))
        };
        let usual = || match nix::unistd::geteuid().is_root() {
            true => Some(PathBuf::from(SYSTEM_HOME)),
            false => variable("XDG_DATA_HOME")
                .filter(|data| data.is_absolute())
                .or_else(|| Some(variable("HOME")?.join(".local/share")))
                .map(|data| data.join("redstone")),
        };
        let path = variable("REDSTONE_HOME").or_else(usual).ok_or_else(|| {
            Error::new(Code::InvalidConfig, "HOME is not set; set REDSTONE_HOME to a folder")
        })?;
        let mut home = Self::at(absolute(path)?);
        if let Some(config) = variable("REDSTONE_CONFIG").map(absolute).transpose()? {
            home.config = if config.is_dir() { config.join("redstone.toml") } else { config };
        } else if home.path == Path::new(SYSTEM_HOME) && home.has_system_config() {
            home.config = SYSTEM_CONFIG.into();
        }
        Ok(home)
    }

    /// The package makes only the folder, and set-up then writes the file.
    fn has_system_config(&self) -> bool {
        let file = Path::new(SYSTEM_CONFIG);
        file.exists() || file.parent().is_some_and(Path::is_dir) && !self.config.exists()
    }

    /// The home whose service a command should talk to. For a user who has named none and has none
    /// of their own, that is the host's, if it runs.
    pub fn locate_service() -> Result<Self> {
        let (own, system) = (Self::locate()?, Self::at(SYSTEM_HOME));
        let is_named = std::env::var_os("REDSTONE_HOME").is_some_and(|name| !name.is_empty());
        let falls_back = !is_named && !own.path.exists() && system.path.join(API_SOCKET).exists();
        Ok(if falls_back { system } else { own })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where `redstone.toml` is, or will be.
    pub fn config_path(&self) -> &Path {
        &self.config
    }

    /// Makes the folder if it is missing.
    pub fn create(&self) -> Result<()> {
        let create = || {
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            DirBuilder::new().recursive(true).mode(0o700).create(&self.path)
        };
        create().map_err(|cause| {
            let (path, advice) = (self.path.display(), "set REDSTONE_HOME to a folder of yours");
            Error::new(
                Code::InvalidConfig,
                format!("cannot make the home {path}: {cause}; {advice}"),
            )
        })
    }
}
