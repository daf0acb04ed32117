//! Project files, their history and their secrets, behind directory handles.
//!
//! Every call blocks. On disk:
//!
//! ```text
//! format                    the version of this layout
//! key                       what the secrets are encrypted with
//! .staging/                 uploads, and projects that are being made or deleted
//! <id>/project/             the source files
//! <id>/.redstone/           secrets, snapshots, previous versions and the journal, which no
//!                           project path can name
//! ```

pub mod backup;
#[cfg(test)]
mod crash_points;
mod draft;
mod edit;
mod environment;
#[cfg(test)]
mod faults;
mod folder;
mod format;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod generated;
mod hash;
mod history;
mod holds;
mod import;
mod journal;
mod limits;
mod moves;
mod path;
mod project;
mod readers;
mod revisions;
mod scan;
mod secrets;
mod source;
mod staged;
mod staging;
mod tree;
mod upgrade;
mod versions;
mod workspaces;
mod zip_writer;

pub use edit::{Edit, Expect};
pub use environment::Environment;
pub use generated::is_generated_folder;
pub use hash::Hash;
pub use history::{Reason, Snapshot};
pub use import::Imported;
pub use limits::Limits;
pub use path::ProjectPath;
pub use project::run_settings::RunSettings;
pub use project::{
    Diff, Hit, KnownKey, Listed, Project, Replacement, Restored, Search, Updated, Upload, Usage,
    diff_trees,
};
pub use secrets::{
    Binding, BoundSecret, KeyFormat, Masked, Masker, Overrides, SECRET_VALUE_BYTES, SecretName,
    check_secret_name,
};
pub use staged::Staged;
pub use tree::{Change, ChangeKind, Entry, Tree, changeset};
pub use versions::{Cause, Version};
pub use workspaces::Workspaces;
pub use zip_writer::ZipBuilder;
