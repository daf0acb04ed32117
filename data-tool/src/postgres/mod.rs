//! The app's PostgreSQL, as the app's own role, through its socket.

mod connection;
mod dump;
mod restore;
mod script;
mod wire;

pub use connection::Postgres;
pub use dump::{Dump, prepare_dump};
pub use restore::restore;
pub use wire::Server;
