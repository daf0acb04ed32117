//! After a failure, says which of the sandbox's limits was reached. The engine reports on memory.

use nix::sys::statvfs::{FsFlags, statvfs};
use redstone_frameworks::Places;

use crate::app_data;

/// Where cgroup v2 and v1 count the forks that they refused.
const PID_EVENTS: &[&str] = &["/sys/fs/cgroup/pids.events", "/sys/fs/cgroup/pids/pids.events"];

pub fn report(places: &Places) {
    let folders = [&places.project, &places.project.join("node_modules"), &places.temp];
    let mut filesystems = folders.into_iter().filter_map(|folder| statvfs(folder).ok());
    if filesystems.any(|fs| {
        let full =
            fs.blocks_available() * 100 < fs.blocks() || (fs.files() > 0 && fs.files_free() == 0);
        full && !fs.flags().contains(FsFlags::ST_RDONLY)
    }) {
        eprintln!("redstone: the sandbox reached its storage limit (sandbox.storage_mb)");
    }
    if app_data::is_full(places) {
        eprintln!("{}", app_data::FULL);
    }
    let mut events = PID_EVENTS.iter().filter_map(|file| std::fs::read_to_string(file).ok());
    if events.any(|counts| counts.trim() != "max 0") {
        eprintln!(
            "redstone: the sandbox reached its limit on processes and threads (sandbox.pids)"
        );
    }
}
