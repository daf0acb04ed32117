//! Backups: the archive, and the schedule that keeps some in a folder.

mod archive;
mod folder;
mod schedule;

pub use self::archive::write;
pub use self::schedule::{Health, Schedule};
