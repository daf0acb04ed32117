//! After a failure, says which of the sandbox's limits was reached.

use nix::sys::statvfs::{FsFlags, statvfs};
use redstone_frameworks::Places;

use crate::app_data;

/// Where cgroup v2 and v1 count the forks that they refused.
const PID_EVENTS: &[&str] = &["/sys/fs/cgroup/pids.events", "/sys/fs/cgroup/pids/pids.events"];
/// With cgroup v2 the engine can miss a kill for memory, if the sandbox ends right after it.
const MEMORY_EVENTS: &str = "/sys/fs/cgroup/memory.events";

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
    let counts = std::fs::read_to_string(MEMORY_EVENTS).unwrap_or_default();
    if counts.lines().any(|line| line.starts_with("oom_kill ") && line != "oom_kill 0") {
        eprintln!("redstone: the sandbox reached its memory limit (sandbox.memory_mb)");
    }
    let mut events = PID_EVENTS.iter().filter_map(|file| std::fs::read_to_string(file).ok());
    if events.any(|counts| counts.trim() != "max 0") {
        eprintln!(
            "redstone: the sandbox reached its limit on processes and threads (sandbox.pids)"
        );
    }
}
