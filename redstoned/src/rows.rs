//! Reads typed values from the database's rows.

use std::str::FromStr;

use redstone_common::Error;
use rusqlite::Row;
use rusqlite::types::FromSqlError;

/// The typed id in one of a row's columns.
pub fn id_at<Id: FromStr<Err = Error>>(row: &Row, column: usize) -> rusqlite::Result<Id> {
    let parsed = row.get::<_, String>(column)?.parse();
    parsed.map_err(|cause: Error| FromSqlError::Other(cause.into()).into())
}
