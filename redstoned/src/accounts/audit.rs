//! The audit log: who did what to which object, and never any content (U7).

use redstone_common::Result;
use redstone_common::ids::{CredentialId, ProjectId};
use redstone_proto::v1;
use redstone_store::Db;
use rusqlite::{Connection, Row, params};

use super::{User, Via};
use crate::wire;

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// All that an entry can say of its object. No variant takes free text.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Server,
    Project(&'a ProjectId),
    Credential(&'a CredentialId),
    User(&'a User),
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

    /// Newest first, each with its sort key.
    pub async fn list(
        &self,
        before: Option<i64>,
        most: usize,
    ) -> Result<Vec<(i64, v1::AuditEntry)>> {
        let sql = "SELECT number, at, user, action, target, via FROM audit WHERE number < ?1
            ORDER BY number DESC LIMIT ?2";
        let (before, most) = (before.unwrap_or(i64::MAX), most as i64);
        self.db
            .read(move |db| db.prepare(sql)?.query_map(params![before, most], read)?.collect())
            .await
    }
}

fn read(row: &Row) -> rusqlite::Result<(i64, v1::AuditEntry)> {
    let number: i64 = row.get(0)?;
    let entry = v1::AuditEntry {
        id: number.to_string(),
        at: wire::time(row.get(1)?),
        user: row.get(2)?,
        action: row.get(3)?,
        target: row.get(4)?,
        via: row.get(5)?,
    };
    Ok((number, entry))
}
