//! Writes the audit log: who did what to which object, and never any content (U7).

use redstone_common::config::Quota;
use redstone_common::ids::{CredentialId, ProjectId};
use redstone_store::Db;
use rusqlite::Connection;

use super::{User, Via};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// All that an entry can say of its object. No variant takes free text.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Server,
    Project(&'a ProjectId),
    /// `role` is empty for someone who was removed.
    Member {
        project: &'a ProjectId,
        user: &'a User,
        role: &'static str,
    },
    Credential(&'a CredentialId),
    User(&'a User),
    Quotas {
        before: &'a User,
        after: &'a User,
        defaults: &'a Quota,
    },
}

#[derive(Clone)]
pub struct Audit {
    pub db: Db,
    pub keep_days: u32,
}

impl Audit {
    /// A failure is only logged: on a full disk, a project must still be deletable.
    pub async fn record(&self, user: &str, via: &Via, action: &'static str, target: Target<'_>) {
        const INSERT: &str = "INSERT INTO audit (at, user, action, kind, target, details, via)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
        let ((kind, object), details) = (target.object(), target.details());
        let now = redstone_store::now();
        let entry =
            (now, user.to_owned(), action, kind, object.clone(), details.clone(), via.to_string());
        let oldest = now - i64::from(self.keep_days) * DAY_MS;
        let work = move |db: &mut Connection| {
            let db = db.transaction()?;
            db.prepare_cached("DELETE FROM audit WHERE at < ?1")?.execute([oldest])?;
            db.prepare_cached(INSERT)?.execute(entry)?;
            db.commit()
        };
        if let Err(error) = self.db.call(work).await {
            tracing::warn!(user, %via, action, object, details, "not in the audit log: {error}");
        }
    }
}

impl Target<'_> {
    /// Its kind, and its id or name.
    fn object(self) -> (&'static str, String) {
        match self {
            Self::Server => ("server", String::new()),
            Self::Project(project) | Self::Member { project, .. } => {
                ("project", project.to_string())
            }
            Self::Credential(id) => ("token", id.to_string()),
            Self::User(user) | Self::Quotas { after: user, .. } => ("user", user.name.clone()),
        }
    }

    fn details(self) -> String {
        match self {
            Self::Member { user, role: "", .. } => format!("user: {}", user.name),
            Self::Member { user, role, .. } => format!("user: {}, role: {role}", user.name),
            Self::Quotas { before, after, defaults } => {
                let words = |user: &User| {
                    let pairs =
                        user.limits.named().into_iter().zip(user.allowance(defaults).named());
                    pairs.map(|((name, limit), (_, in_force))| (name, limit.describe(in_force)))
                };
                let changed = words(before).zip(words(after)).filter(|(old, new)| old != new);
                let changes =
                    changed.map(|((name, old), (_, new))| format!("{name}: {old} to {new}"));
                changes.collect::<Vec<_>>().join(", ")
            }
            _ => String::new(),
        }
    }
}
