//! The runtime manager: installs, checks and previews, each in a sandbox.
//!
//! It runs nothing itself. It asks sandboxd for sandboxes, feeds them through their files doors,
//! and believes nothing that they say but the engine's exit status.

mod checks;
mod connections;
mod data;
mod diagnosis;
mod doctor;
mod early_run;
mod files_door;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod git;
mod images;
mod install;
mod install_sandboxes;
mod instance;
mod job;
mod job_queue;
mod layers;
mod log;
mod lookahead;
mod outcome;
mod progress;
mod project;
mod reaper;
mod release;
mod report;
mod routes;
mod runtime;
mod sandboxes;
mod sealed;
mod services;
mod standbys;
mod start_failure;
mod trial;
mod volumes;

pub use redstone_workspace::Environment;

pub use crate::connections::{Answer, Connection, ConnectionState, Connections, SecretRequest};
pub use crate::data::{Data, DataLease, DataSnapshot, Exclusive, SnapshotReason, Volume};
pub use crate::doctor::Finding;
pub use crate::git::{Branch, GitAccess, GitSession, Repository};
pub use crate::install::Package;
pub use crate::instance::{InstanceState as PreviewState, PreviewStatus};
pub use crate::lookahead::Lookahead;
pub use crate::outcome::{Event, Job, Outcome, OutputFile, Secrets, Status};
pub use crate::progress::Progress;
pub use crate::project::git_packages::TOKEN as GIT_TOKEN;
pub use crate::release::{
    Access, AppName, AppSettings, AppState, AppStatus, Apps, Candidate, Counts, HeldReleases,
    Publisher, Release, RollbackPlan, Site, Statistics, Switched, Wishes,
};
pub use crate::report::{HostNeed, Report, VariableNeed};
pub use crate::runtime::{Detected, Parts, Runtime};
pub use crate::trial::{BrowserAnswer, BrowserCommand, PageCheck, Sight, Trials};
