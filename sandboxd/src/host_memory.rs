//! How much memory the host has left. redstoned, which decides what to do about it, sees no `/proc`.

use redstone_common::{Error, Result};

pub fn available() -> Result<u64> {
    let table = std::fs::read_to_string("/proc/meminfo")
        .map_err(|cause| Error::io("read /proc/meminfo", cause))?;
    let value =
        table.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.strip_suffix("kB"));
    let kib = value.and_then(|value| value.trim().parse::<u64>().ok());
    kib.map(|kib| kib * 1024)
        .ok_or_else(|| Error::internal("read /proc/meminfo", "it has no MemAvailable"))
}
