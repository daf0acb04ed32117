//! Which Redstone a command talks to, and how it reaches one on another machine.

pub mod address;
pub mod logins;
pub mod target;
pub mod tls;
pub mod token;
pub mod transport;
