//! A project's secrets: where they are stored, and what stands in for their values.

mod dotenv;
mod mask;
mod pattern;
pub(crate) mod store;
pub(crate) mod values;

pub use self::mask::{Masked, Masker};
pub use self::store::Overrides;
