//! Drives the library through its public interface, on real file systems.
#![allow(clippy::unwrap_used)]

mod archives;
mod copies;
mod edits;
mod full_disk;
mod history;
mod import;
mod import_limits;
mod links;
mod masking;
mod model;
mod paths;
mod search;
mod secrets;
mod support;
