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

mod edit;
mod folder;
mod generated;
mod hash;
mod journal;
mod limits;
mod path;
mod project;
mod scan;
mod secret_names;
mod source;
mod tree;
mod workspaces;

pub use edit::{Edit, Expect};
pub use generated::is_generated_folder;
pub use hash::Hash;
pub use limits::Limits;
pub use path::ProjectPath;
pub use project::Project;
pub use tree::{Change, ChangeKind, Entry, Tree, changeset};
pub use workspaces::Workspaces;
