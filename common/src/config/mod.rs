//! Settings: what an operator can write, and the share of it that each daemon is given.

mod load;
#[cfg(test)]
mod manual;
mod parse;
mod preview;
mod sections;
mod shares;

pub use load::{Loaded, load};
pub use sections::*;
pub use shares::*;
