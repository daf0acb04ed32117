//! How much memory the host has left. redstoned, which decides what to do about it, sees no `/proc`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use redstone_common::{Error, Result};

/// A Landlock rule would not do. It sticks to an inode, and procfs makes a new one for this file
/// once the kernel has dropped its caches, as it does when memory is short.
static TABLE: LazyLock<io::Result<File>> = LazyLock::new(|| File::open("/proc/meminfo"));

/// Must come before confinement, which closes `/proc`.
pub fn open() {
    LazyLock::force(&TABLE);
}

pub fn available() -> Result<u64> {
    let failed = |cause: &dyn std::fmt::Display| Error::internal("read /proc/meminfo", cause);
    let mut table = [0; 4096];
    let file = TABLE.as_ref().map_err(|cause| failed(cause))?;
    let length = file.read_at(&mut table, 0).map_err(|cause| failed(&cause))?;
    let table = String::from_utf8_lossy(&table[..length]);
    let value =
        table.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.strip_suffix("kB"));
    let kib = value.and_then(|value| value.trim().parse::<u64>().ok());
    kib.map(|kib| kib * 1024).ok_or_else(|| failed(&"it has no MemAvailable"))
}
