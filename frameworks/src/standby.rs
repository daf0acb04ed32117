//! What the parts of Redstone agree on about standbys: sandboxes that are started ahead of their job.

use std::time::Duration;

use redstone_proto::sandboxd::{Operation, PackageManager};

use crate::table::Argv;

/// How many jobs may have sandboxes standing by, for each of `sandbox.max_jobs`.
pub const FOR_EACH_JOB: u32 = 2;
/// How long one may wait.
pub const LONGEST_WAIT: Duration = Duration::from_secs(2 * 3600);

/// What a standby runs on an empty project, so that Node has compiled npm by the time of the job.
pub fn rehearsal(manager: PackageManager, operation: Operation) -> Option<Argv> {
    match (manager, operation) {
        (_, Operation::Seal | Operation::Typecheck) => None,
        (PackageManager::Npm, Operation::Install) => Some(&["npm", "install", "--offline"]),
        (PackageManager::Npm, _) => Some(&["npm", "run", "--if-present", "build"]),
        _ => None,
    }
}
