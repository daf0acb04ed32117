//! Settings: what an operator can write, and the share of it that each daemon is given.

mod load;
#[cfg(test)]
mod manual;
mod parse;
mod preview;
mod sections;
mod shares;

pub use load::{Loaded, load, read_text};
pub use parse::all_settings;
pub use sections::*;
pub use shares::*;
