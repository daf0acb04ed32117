//! SQLite files in the data folder.

mod connection;
mod copies;
mod search;

pub use connection::Sqlite;
pub use copies::{COMPANIONS, Copies, companion};
pub use search::find_all;
