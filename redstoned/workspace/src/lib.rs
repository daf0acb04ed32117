//! Project files and their history, behind directory handles.
//!
//! Every call blocks. On disk:
//!
//! ```text
//! format                    the version of this layout
//! .staging/                 projects that are being made or deleted
//! <id>/project/             the user's files
//! <id>/.redstone/           history and the journal, which no project path can name
//! ```

mod copy;
#[cfg(test)]
mod crash_points;
mod edit;
mod export;
mod folder;
mod generated;
mod hash;
mod history;
mod import;
mod journal;
mod limits;
mod path;
mod project;
mod scan;
mod search;
mod secrets;
mod source;
mod tree;
mod usage;
mod view;
mod workspaces;

pub use edit::{Edit, Expect};
pub use export::ZipBuilder;
pub use generated::is_generated_folder;
pub use hash::Hash;
pub use history::{Diff, Reason, Restored, Snapshot};
pub use import::Imported;
pub use limits::Limits;
pub use path::ProjectPath;
pub use project::Project;
pub use search::{Hit, Search};
pub use secrets::{Masked, Masker};
pub use tree::{Change, ChangeKind, Entry, Tree, changeset};
pub use usage::Usage;
pub use workspaces::Workspaces;
