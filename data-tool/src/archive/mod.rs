//! An app's data as one file: a tar of a manifest, SQL, files and their checksums.

mod checksums;
mod export;
mod format;
mod import;
mod links;
mod unpack;

pub use export::export;
pub use import::import;
pub use unpack::Destination;
