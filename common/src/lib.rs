//! Typed ids, settings, errors, the daemon skeleton and self-confinement. No domain logic.

pub mod config;
pub mod doors;
pub mod error;
pub mod ids;

pub use error::{Code, Error, Result};
