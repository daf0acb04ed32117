//! Custom domains: who may have one, what its DNS says, and its certificate.

mod acme;
mod dns;
mod domain;
mod host;
mod keeper;
pub mod store;
mod tunnel;

pub use self::domain::{Domain, State};
pub use self::host::Host;
pub use self::keeper::Domains;
