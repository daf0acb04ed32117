//! What an app's PostgreSQL, its clients and redstoned agree on.

pub const ROLE: &str = "app";
pub const DATABASE: &str = "app";
pub const PORT: u16 = 5432;
/// In the folder of the database's socket.
pub const SOCKET: &str = ".s.PGSQL.5432";

/// The shim's standard output, each time that the server begins to accept connections.
pub const READY: &str = "ready";
/// The shim's status if the cluster is of another major version than the image.
pub const OTHER_VERSION: u8 = 78;
/// The shim's status if the server cannot start for lack of space.
pub const NO_SPACE: u8 = 73;
