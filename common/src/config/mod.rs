//! Settings: what an operator can write, and the part of it that each daemon is given.

mod age;
mod daemons;
mod data;
mod load;
#[cfg(test)]
mod manual;
mod oidc;
mod parse;
mod preview;
mod registry;
mod sections;
mod unknown;
mod values;

pub use age::Age;
pub use daemons::*;
pub use load::{Loaded, load, load_strictly, read_secret_file, read_text};
pub use oidc::{DISCOVERY_PATH, GOOGLE, is_safe_for_sign_on};
pub use sections::*;

pub fn malformed(setting: &str, problem: &str) -> crate::Error {
    let message = format!("cannot use the setting {setting}: {problem}");
    crate::Error::new(crate::Code::InvalidConfig, message)
}
