//! The gateway to model providers: one [`redstone_agent::Model`] over four wire protocols.
//!
//! It resolves no name, dials no address and opens no file. Every request goes through a tunnel
//! that `egressd` grants, with TLS inside it, so that `egressd` never sees a key.
//!
//! ```text
//! let gateway = Gateway::new(settings, models_socket, roots);
//! let model = gateway.model(None)?;          // or Some(choice), for a key sent with a request
//! let report = model.probe().await?;         // `redstone ai test`
//! ```

mod bounds;
mod client;
mod error;
mod explanation;
mod failure;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod generated;
mod key;
mod link;
mod listing;
mod probe;
mod redaction;
mod response;
mod retry;
mod selection;
mod tunnel;
mod wait;
mod wire;

pub use bounds::Bounds;
pub use client::{Client, Gateway};
pub use error::{Code, Error};
pub use key::ApiKey;
pub use listing::ListedModel;
pub use probe::Probe;
pub use selection::{Choice, Provider, Settings};
