//! A project's secrets: where they are stored, and what stands in for their values.

mod dotenv;
mod mask;
mod pattern;
pub(crate) mod store;
pub(crate) mod values;
pub(crate) mod variable;

pub use self::mask::{Masked, Masker};
pub use self::store::{Overrides, SecretName};
pub use self::variable::VALUE_BYTES as SECRET_VALUE_BYTES;
