//! Settings: what an operator can write, and the part of it that each daemon is given.

mod daemons;
mod data;
mod load;
#[cfg(test)]
mod manual;
mod parse;
mod preview;
mod sections;
mod unknown;
mod values;

pub use daemons::*;
pub use load::{Loaded, load, load_strictly, read_text};
pub use sections::*;
