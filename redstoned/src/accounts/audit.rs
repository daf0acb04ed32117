//! The audit log: who did what to which object, and never any content (U7).

use redstone_common::Result;
use redstone_common::ids::{CredentialId, ProjectId};
use redstone_store::Db;
use rusqlite::{Connection, Row, params};

use super::{User, Via};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// All that an entry can say of its object. No variant takes free text.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Server,
    Project(&'a ProjectId),
    Credential(&'a CredentialId),
    User(&'a User),
}

pub struct Entry {
    /// Rises with each new entry.
    pub number: i64,
    pub at: i64,
    pub user: String,
    pub action: String,
    pub target: String,
    pub via: String,
}

#[derive(Clone)]
pub struct Audit {
    pub db: Db,
    pub keep_days: u32,
}

impl Audit {
    /// A failure is only logged: on a full disk, a project must still be deletable.
    pub async fn record(&self, user: &str, via: &Via, action: &'static str, target: Target<'_>) {
        const INSERT: &str =
            "INSERT INTO audit (at, user, action, target, via) VALUES (?1, ?2, ?3, ?4, ?5)";
        let target = match target {
            Target::Server => String::new(),
            Target::Project(id) => id.to_string(),
            Target::Credential(id) => id.to_string(),
            Target::User(user) => user.name.clone(),
        };
        let now = redstone_store::now();
        let entry = (now, user.to_owned(), action, target.clone(), via.to_string());
        let oldest = now - i64::from(self.keep_days) * DAY_MS;
        let work = move |db: &mut Connection| {
            let db = db.transaction()?;
            db.prepare_cached("DELETE FROM audit WHERE at < ?1")?.execute([oldest])?;
            db.prepare_cached(INSERT)?.execute(entry)?;
            db.commit()
        };
        if let Err(error) = self.db.call(work).await {
            tracing::warn!(user, %via, action, object = target, "not in the audit log: {error}");
        }
    }

    /// Newest first.
    pub async fn list(&self, before: Option<i64>, most: usize) -> Result<Vec<Entry>> {
        let sql = "SELECT number, at, user, action, target, via FROM audit WHERE number < ?1
            ORDER BY number DESC LIMIT ?2";
        let (before, most) = (before.unwrap_or(i64::MAX), most as i64);
        self.db
            .read(move |db| db.prepare(sql)?.query_map(params![before, most], read)?.collect())
            .await
    }
}

fn read(row: &Row) -> rusqlite::Result<Entry> {
    let (number, at, user, action, target, via) = row.try_into()?;
    Ok(Entry { number, at, user, action, target, via })
}
