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
    include_str!("../migrations/007_volumes.sql"),
    include_str!("../migrations/008_data_snapshots.sql"),
    include_str!("../migrations/009_releases.sql"),
    include_str!("../migrations/010_domains.sql"),
    include_str!("../migrations/011_connections.sql"),
    include_str!("../migrations/012_steering.sql"),
    include_str!("../migrations/013_team.sql"),
    include_str!("../migrations/014_git.sql"),
    include_str!("../migrations/015_members.sql"),
    include_str!("../migrations/016_sign_on.sql"),
    include_str!("../migrations/017_admin.sql"),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgrade_learns_who_made_each_credential_and_voids_a_former_admins_links() {
        let mut db = Connection::open_in_memory().unwrap();
        STEPS[..3].iter().for_each(|step| db.execute_batch(step).unwrap());
        let earlier = "PRAGMA user_version = 3; PRAGMA foreign_keys = ON;
            INSERT INTO users (id, name, admin, created_at)
            VALUES ('a', 'ada', 1, 0), ('e', 'eve', 0, 0), ('m', 'max', 0, 0);
            INSERT INTO credentials (id, kind, hash, user, name, created_at) VALUES
            ('by-eve', 'invite', x'', 'a', '', 10), ('by-ada', 'invite', x'', 'm', '', 20),
            ('given', 'token', x'', 'm', '', 30), ('own', 'token', x'', 'm', '', 40);
            INSERT INTO audit (at, user, action, target, via) VALUES
            (9, 'eve', 'user.reset', 'ada', ''), (19, 'ada', 'user.reset', 'max', ''),
            (31, 'ada', 'token.create', 'given', ''), (41, 'max', 'token.create', 'own', '');";
        db.execute_batch(earlier).unwrap();
        apply(&mut db).unwrap();
        let sql = "SELECT group_concat(id || ':' || coalesce(admin, ''), ' ' ORDER BY number)
            FROM credentials LEFT JOIN issuers ON credential = id";
        let kept: String = db.query_row(sql, [], |row| row.get(0)).unwrap();
        assert_eq!(kept, "by-ada:a given:a own:");
    }
}
