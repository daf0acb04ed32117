//! Settings: what an operator can write, and the share of it that each daemon is given.

mod sections;
mod shares;

pub use sections::*;
pub use shares::*;
