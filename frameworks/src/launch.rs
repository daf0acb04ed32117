//! What sandboxd tells a shim, as its one argument.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// An `Operation`, a `PackageManager` and a framework's id: the key into the table.
    pub operation: i32,
    pub package_manager: i32,
    pub framework: String,
    pub dependencies: Dependencies,
    pub places: Places,
    pub registry_url: String,
    /// Bundlers would size their thread pools by the host's cores.
    pub threads: u32,
    /// The most that Node's heap may take in a check. By itself it would stop at 2 GiB, whatever the limit.
    #[serde(default)]
    pub heap_mb: u32,
    /// The most that a sealer copies.
    pub max_layer_bytes: u64,
    pub max_layer_files: u64,
    /// `data.size_mb`.
    pub max_data_bytes: u64,
    /// Its job is yet to come, so there is time to prepare.
    #[serde(default)]
    pub is_standby: bool,
    /// The shim ends itself after this, in case no daemon is left to do it. In a standby it counts
    /// from the job.
    pub lifetime_s: u32,
}

/// How the operation gets the layer at [`Places::layer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dependencies {
    None,
    Linked,
    Copied,
}

/// Where things are, as the shim sees them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Places {
    pub project: PathBuf,
    pub layer: PathBuf,
    /// For a sealer alone: the layer that its install starts from.
    pub parent_layer: Option<PathBuf>,
    pub temp: PathBuf,
    /// The shim, its loader and the certificates to trust.
    pub support_files: PathBuf,
    /// pnpm, and the library that drives the browser.
    pub tools: PathBuf,
    /// Node, npm and a shell, in the form of `PATH`.
    pub programs: String,
    pub files_door: PathBuf,
    pub egress_door: PathBuf,
    pub preview_door: PathBuf,
    pub broker_door: Option<PathBuf>,
    /// `DATA_DIR`.
    pub data: Option<PathBuf>,
    /// For the database alone: the folder in which it makes its cluster.
    pub database: Option<PathBuf>,
    /// The folder of the database's socket, to which only the database can write.
    pub database_socket: Option<PathBuf>,
}
