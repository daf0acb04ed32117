//! Published apps: sealed releases, each served at its app's fixed address (L1 to L4).
//!
//! `build` seals a release, and `switch` makes one live. A release with a server runs as an instance,
//! one for each time that it is awake. `policy` says when that is, and `upkeep` carries it out.

mod app;
mod app_log;
mod apps;
mod backup;
mod build;
mod changes;
mod claims;
mod launch;
mod name;
mod packages;
mod policy;
mod records;
mod running;
mod settings;
mod sources;
mod standalone;
mod storage;
mod switch;
mod takedown;
mod traffic;
mod upkeep;

pub use self::app::AppState;
pub use self::apps::{AppStatus, Apps};
pub use self::backup::HeldReleases;
pub use self::changes::{Candidate, Outcome as Switched, RollbackPlan};
pub use self::claims::Publisher;
pub use self::name::AppName;
pub use self::records::Release;
pub use self::settings::{Access, Settings as AppSettings, Wishes};
pub use self::sources::Site;
pub use self::traffic::{Counts, Statistics};
