//! Drives the library through its public interface, on real file systems.
#![allow(clippy::unwrap_used)]

mod archives;
mod backups;
mod bindings;
mod copies;
mod edits;
mod encryption;
mod folders;
mod full_disk;
mod history;
mod import;
mod import_limits;
mod links;
mod masking;
mod model;
mod overrides;
mod paths;
mod revisions;
mod search;
mod secrets;
mod streams;
mod support;
mod updates;
mod upgrade;
mod variables;
mod versions;
