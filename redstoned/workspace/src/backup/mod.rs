//! Backups: the archive with its checksum, and the projects' part of it.

mod frame;
mod projects;

pub use self::frame::{Item, Writer, read};
pub use self::projects::Projects;
