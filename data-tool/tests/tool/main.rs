//! The tool through its door, on real SQLite files and a real PostgreSQL, without a sandbox.

#![allow(clippy::unwrap_used)]

mod archives;
mod files;
mod postgres;
mod rig;
mod sqlite;
mod tables;
