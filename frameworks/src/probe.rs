//! The limits of the sandboxes that `redstone doctor` runs. They are small, so that a probe may
//! reach them, and try for twice as much, without troubling the host.

pub const STORAGE_MB: u32 = 16;
/// Storage included.
pub const MEMORY_MB: u32 = 128;
pub const PIDS: u32 = 128;
pub const SECONDS: u32 = 60;

/// A name that can never resolve, and so that nobody has allowed.
pub const UNLISTED_HOST: &str = "doctor.redstone.invalid:443";
