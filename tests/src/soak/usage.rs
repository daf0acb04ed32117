//! The descriptors and memory of one process, as `/proc` shows them.

use std::fs;

use crate::wait::{DEADLINE, within};

/// Connections between daemons are made on first use, so the count at rest varies a little.
const SPARE_DESCRIPTORS: usize = 3;
/// The allocator keeps some of what a busy spell needed.
const SPARE_KIB: u64 = 8 * 1024;

pub struct Usage {
    descriptors: Vec<String>,
    /// Resident and anonymous: what the process allocated, without its program's pages.
    memory_kib: u64,
}

impl Usage {
    pub fn of(pid: u32) -> Self {
        let entries = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
        let targets = entries.filter_map(|entry| fs::read_link(entry.path()).ok());
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let memory = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        Self {
            descriptors: targets.map(|target| target.display().to_string()).collect(),
            memory_kib: memory.trim_end_matches("kB").trim().parse().unwrap(),
        }
    }

    /// Waits until the process is back at this usage, and prints both.
    pub fn assert_flat(&self, pid: u32, name: &str, kills: u32) {
        let is_flat = |now: &Self| {
            now.descriptors.len() <= self.descriptors.len() + SPARE_DESCRIPTORS
                && now.memory_kib <= self.memory_kib + SPARE_KIB
        };
        let now = within(DEADLINE, || Some(Self::of(pid)).filter(is_flat));
        let now = now.unwrap_or_else(|| Self::of(pid));
        println!(
            "{name:<10} through {kills:>3} kills: descriptors {} -> {}, memory {} -> {} KiB",
            self.descriptors.len(),
            now.descriptors.len(),
            self.memory_kib,
            now.memory_kib
        );
        assert!(is_flat(&now), "{name} leaks; it holds {:#?}", now.descriptors);
    }
}
