//! The table of frameworks, and the only source of a sandbox's commands.
//!
//! redstoned reads it to recognise a project, sandboxd to refuse what is not in it, and the shim to
//! learn what to run. No caller, project or model can add to a sandbox's argv. The name of a script
//! that the owner chose goes through the files door, and is an argument only inside the sandbox.

pub mod browser;
mod commands;
mod launch;
pub mod postgres;
pub mod probe;
pub mod standby;
mod start_script;
mod table;

pub use commands::{GIT_PACKAGES, MIGRATION_SCRIPTS, Step, lockfile, migration, program, steps};
pub use launch::{Dependencies, Launch, Places};
pub use redstone_proto::sandboxd::{Operation, PackageManager};
pub use start_script::{DEFAULT_START, plain_node_command};
pub use table::{FRAMEWORKS, Framework, NODE, OnEdit, STATIC};

/// Whether the operation is a server, which runs until it is stopped.
pub fn serves(operation: Operation) -> bool {
    matches!(
        operation,
        Operation::Dev | Operation::DevScript | Operation::StartScript | Operation::Serve
    )
}

/// Whether the operation works in a sealer's scratch volume, to become a layer.
pub fn installs(operation: Operation) -> bool {
    matches!(operation, Operation::Install | Operation::ProjectScripts)
}
