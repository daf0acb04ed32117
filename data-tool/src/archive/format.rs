//! The names in an export, its manifest, and what is said of one that is not right.

use std::fmt::Display;

use redstone_common::{Code, Error, Result};
use serde_json::{Value, json};

pub const MANIFEST: &str = "redstone-data.json";
pub const SQL: &str = "database.sql";
pub const FILES: &str = "files";
pub const CHECKSUMS: &str = "SHA256SUMS";

/// How many times a volume's cap its files may add up to, with their holes.
pub const FILES_TIMES_CAP: u64 = 8;

const VERSION: u64 = 1;

pub fn manifest(has_postgres: bool) -> String {
    format!("{:#}\n", json!({"format": VERSION, "postgres": has_postgres}))
}

pub fn check_manifest(content: &[u8]) -> Result<()> {
    match serde_json::from_slice::<Value>(content).unwrap_or_default()["format"].as_u64() {
        Some(VERSION) => Ok(()),
        Some(later) if later > VERSION => Err(Error::new(
            Code::NewerFormat,
            "this export was made by a newer Redstone; upgrade this one to import it",
        )),
        _ => Err(damaged(format!("{MANIFEST} names no format"))),
    }
}

pub fn damaged(cause: impl Display) -> Error {
    refused(format!("the file is damaged or cut short ({cause}); export or copy it again"))
}

pub fn refused(message: impl Into<String>) -> Error {
    Error::new(Code::InvalidArchive, message)
}
