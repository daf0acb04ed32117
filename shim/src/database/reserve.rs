//! Space that is held back on the volume. A server whose log meets a full volume crashes, and needs
//! room to recover before anybody can delete a row.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::statvfs::statvfs;

const MIB: u64 = 1 << 20;
/// A segment of the log, and the small files of a start.
const LEAST: u64 = 2 * MIB;

pub struct Reserve {
    folder: PathBuf,
    wanted: u64,
}

impl Reserve {
    pub fn new(folder: &Path, cap: u64) -> Self {
        Self { folder: folder.into(), wanted: (cap / 64).clamp(6 * MIB, 32 * MIB) }
    }

    pub fn release(&self) {
        let _ = fs::remove_file(self.folder.join("reserve"));
    }

    /// The blocks are never written, so they cost a sparse image nothing. The server runs without
    /// them too.
    pub fn take(&self) {
        if let Ok(file) = File::create(self.folder.join("reserve")) {
            let bytes = share(self.wanted, self.free_bytes());
            let _ = fallocate(&file, FallocateFlags::empty(), 0, bytes as i64);
        }
    }

    pub fn is_volume_full(&self) -> bool {
        self.free_bytes() < LEAST
    }

    fn free_bytes(&self) -> u64 {
        let volume = statvfs(&self.folder).ok().filter(|fs| fs.files() == 0 || fs.files_free() > 0);
        volume.map_or(0, |fs| fs.blocks_available() * fs.fragment_size())
    }
}

/// Half of what is free stays so, to delete with, as long as the next recovery has its least.
fn share(wanted: u64, free: u64) -> u64 {
    wanted.min((free / 2).max(LEAST).min(free))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tight_volume_is_shared_between_deleting_and_the_next_recovery() {
        let taken = [900, 8, 3, 1, 0].map(|free| share(16 * MIB, free * MIB) / MIB);
        assert_eq!(taken, [16, 4, 2, 1, 0]);
    }
}
