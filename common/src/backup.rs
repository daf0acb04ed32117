//! The frame of a backup: a tar of the home's `data/`, between two entries of its own.

/// Holds [`FORMAT`], in decimal.
pub const FIRST_ENTRY: &str = "redstone-backup";
/// Empty. A tar that was cut short between two entries would otherwise look whole.
pub const LAST_ENTRY: &str = "end";
pub const FORMAT: u32 = 1;
