//! What follows from the `[data]` settings, for the processes that must agree on it.

use super::Data;

impl Data {
    /// What must stay free of a disk this large. A small one would otherwise always count as full.
    pub fn reserve_bytes(&self, disk_bytes: u64) -> u64 {
        (u64::from(self.disk_reserve_mb) << 20).min(disk_bytes / 4)
    }
}
