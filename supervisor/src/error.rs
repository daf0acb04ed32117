//! The error for whatever the operator has to mend in the settings or on the host.

use redstone_common::{Code, Error};

pub fn misconfigured(message: impl Into<String>) -> Error {
    Error::new(Code::InvalidConfig, message)
}
