//! The data tool: views, queries, exports and imports an app's data, so that no daemon has to (T4).
//!
//! It runs in a sandbox that has one volume and no project code. All that it reads there is the
//! app's own work, and redstoned treats its answers as such.

mod archive;
mod browse;
mod csv;
mod database;
mod files;
mod folder;
mod link;
mod postgres;
mod query;
mod row_key;
mod sqlite;
mod statements;
mod tool;
mod value;

pub use tool::{Places, serve};
