//! Users, the secrets by which they are known, what they may use, and the record of what they did.

pub mod audit;
pub mod credentials;
mod passwords;
mod quotas;
mod throttle;
pub mod users;

use std::str::FromStr;

use redstone_common::Error;
use rusqlite::Row;
use rusqlite::types::FromSqlError;

pub use self::passwords::Passwords;
pub use self::quotas::Quotas;
pub use self::throttle::Throttle;
pub use self::users::User;

/// The typed id in one of a row's columns.
pub fn id_at<Id: FromStr<Err = Error>>(row: &Row, column: usize) -> rusqlite::Result<Id> {
    let parsed = row.get::<_, String>(column)?.parse();
    parsed.map_err(|cause: Error| FromSqlError::Other(cause.into()).into())
}
