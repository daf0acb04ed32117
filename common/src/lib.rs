//! Typed ids, settings, errors, the daemon skeleton and self-confinement. No domain logic.

pub mod address;
pub mod approvable;
mod blocking;
pub mod build_host;
pub mod config;
pub mod confine;
pub mod daemon;
pub mod doors;
pub mod error;
pub mod fair_queue;
pub mod health;
pub mod home;
pub mod ids;
pub mod images;
pub mod launch;
pub mod logging;
pub mod metrics;
pub mod open_path;
pub mod proxies;
pub mod relay;
pub mod request_id;
pub mod rpc;
pub mod spreadsheet;
mod sys;
pub mod target;
pub mod tunnel;
pub mod volume_paths;

pub use blocking::{Held, blocking, held, holding, lock};
pub use error::{Code, Error, Result};
pub use home::Home;
pub use launch::{Daemon, Listener};
pub use sys::disk_calls;
