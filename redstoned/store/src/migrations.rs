//! The schema, as the list of steps that build it. A released step never changes: add another.

use redstone_common::{Code, Error, Result};
use rusqlite::Connection;

#[rustfmt::skip]
const STEPS: &[&str] = &[
    include_str!("../migrations/001_projects.sql"),
    include_str!("../migrations/002_runtimes.sql"),
    include_str!("../migrations/003_accounts.sql"),
    include_str!("../migrations/004_issuers.sql"),
    include_str!("../migrations/005_tasks.sql"),
    include_str!("../migrations/006_layers.sql"),
];

/// The newest format that this build can read.
pub const FORMAT: u32 = STEPS.len() as u32;

fn format(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

pub fn refuse_newer(connection: &Connection) -> Result<()> {
    match format(connection).map_err(crate::errors::classify)? {
        ..=FORMAT => Ok(()),
        found => Err(Error::new(
            Code::NewerFormat,
            format!(
                "the database has format {found} and this Redstone reads up to {FORMAT}; \
                 run the newer Redstone that wrote it, or restore an older backup"
            ),
        )),
    }
}

/// Applies the missing steps, all or none.
pub fn apply(connection: &mut Connection) -> rusqlite::Result<()> {
    let done = format(connection)?;
    if done == FORMAT {
        return Ok(());
    }
    let transaction = connection.transaction()?;
    for step in STEPS.iter().skip(done as usize) {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "user_version", FORMAT)?;
    transaction.commit()
}
