//! Settings: what an operator can write, and the share of it that each daemon is given.

mod preview;
mod sections;
mod shares;

pub use sections::*;
pub use shares::*;
