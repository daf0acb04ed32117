//! The table of users, and what one may be called.

use redstone_common::config::Quota;
use redstone_common::ids::{ProjectId, UserId};
use redstone_common::{Code, Error, Result};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::limits::{Allowance, Limit, PerQuota};
use crate::rows::id_at;

/// Made by the migration, without a password. Operators act as this user, who is always an admin.
pub const FIRST_ADMIN: &str = "us0000000000000000";
const MAX_NAME: usize = 64;
const SELECT: &str = "SELECT id, name, admin, disabled, password IS NOT NULL, created_at,
    quota_projects, quota_storage_mb, quota_previews,
    (SELECT max(expires_at) FROM credentials
        WHERE user = users.id AND kind = 'invite' AND expires_at > unixepoch() * 1000),
    (SELECT email FROM identities WHERE user = users.id)
    FROM users";

#[derive(Clone, Debug, PartialEq)]
pub struct User {
    pub id: UserId,
    pub name: String,
    pub admin: bool,
    pub disabled: bool,
    pub has_password: bool,
    pub created_at: i64,
    /// The limits that were set for this user alone.
    pub limits: PerQuota<Limit>,
    /// When their invitation or reset link ends, if one is waiting to be used.
    pub link_expires_at: Option<i64>,
    /// They have an identity at the single sign-on provider.
    pub sign_on: bool,
    /// From that provider. It may be empty.
    pub email: String,
}

/// `None` leaves a field as it is.
#[derive(Default)]
pub struct Changes {
    pub admin: Option<bool>,
    pub disabled: Option<bool>,
    pub limits: PerQuota<Option<Limit>>,
}

impl User {
    pub fn is_first_admin(&self) -> bool {
        self.id.as_str() == FIRST_ADMIN
    }

    pub fn allowance(&self, defaults: &Quota) -> Allowance {
        self.limits.allowance(self.admin, defaults)
    }
}

/// ASCII only, so that no two names look alike in a list or in the audit log.
pub fn parse_name(text: &str) -> Result<String> {
    let name = text.trim();
    let valid = name.len() <= MAX_NAME
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._@+-".contains(c))
        && name.to_ascii_lowercase().parse::<UserId>().is_err();
    valid.then(|| name.to_owned()).ok_or_else(|| {
        Error::invalid(format!(
            "a user's name has 1 to {MAX_NAME} ASCII letters, digits and ._@+- signs, starts with \
             a letter or a digit, and does not have the form of an id"
        ))
    })
}

/// By id or by name.
pub fn find(db: &Connection, user: &str) -> rusqlite::Result<Option<User>> {
    let sql = format!("{SELECT} WHERE id = ?1 OR name = ?1");
    db.prepare_cached(&sql)?.query_row([user.trim()], read).optional()
}

pub fn owner_of(db: &Connection, project: &ProjectId) -> rusqlite::Result<Option<User>> {
    let sql = format!("{SELECT} WHERE id = (SELECT owner FROM projects WHERE id = ?1)");
    db.prepare_cached(&sql)?.query_row([project.as_str()], read).optional()
}

pub fn list(db: &Connection, after: &str, most: usize) -> rusqlite::Result<Vec<User>> {
    let sql = format!("{SELECT} WHERE name > ?1 ORDER BY name LIMIT ?2");
    db.prepare(&sql)?.query_map(params![after, most as i64], read)?.collect()
}

pub fn add(db: &Connection, name: &str, admin: bool) -> rusqlite::Result<UserId> {
    let sql = "INSERT INTO users (id, name, admin, created_at) VALUES (?1, ?2, ?3, ?4)";
    let id = UserId::random();
    db.execute(sql, params![id.as_str(), name, admin, redstone_store::now()]).map(|_| id)
}

pub fn update(db: &Connection, id: &UserId, to: &Changes) -> rusqlite::Result<()> {
    let sql = "UPDATE users SET admin = coalesce(?2, admin), disabled = coalesce(?3, disabled)
        WHERE id = ?1";
    db.execute(sql, params![id.as_str(), to.admin, to.disabled])?;
    for (name, limit) in to.limits.named() {
        if let Some(limit) = limit {
            let sql = format!("UPDATE users SET quota_{name} = ?2 WHERE id = ?1");
            db.execute(&sql, params![id.as_str(), limit.stored()])?;
        }
    }
    Ok(())
}

pub fn set_admin(db: &Connection, id: &UserId, admin: bool) -> rusqlite::Result<()> {
    update(db, id, &Changes { admin: Some(admin), ..Changes::default() })
}

pub fn rename(db: &Connection, id: &UserId, name: &str) -> rusqlite::Result<()> {
    db.execute("UPDATE users SET name = ?2 WHERE id = ?1", [id.as_str(), name]).map(drop)
}

pub fn remove(db: &Connection, id: &UserId) -> rusqlite::Result<()> {
    db.execute("DELETE FROM users WHERE id = ?1", [id.as_str()]).map(drop)
}

/// The hash, unless the user has none.
pub fn password(db: &Connection, id: &UserId) -> rusqlite::Result<Option<String>> {
    let sql = "SELECT password FROM users WHERE id = ?1";
    db.query_row(sql, [id.as_str()], |row| row.get(0)).optional().map(Option::flatten)
}

pub fn set_password(db: &Connection, id: &UserId, hash: &str) -> rusqlite::Result<()> {
    db.execute("UPDATE users SET password = ?2 WHERE id = ?1", [id.as_str(), hash]).map(drop)
}

pub fn clear_password(db: &Connection, id: &UserId) -> rusqlite::Result<()> {
    db.execute("UPDATE users SET password = NULL WHERE id = ?1", [id.as_str()]).map(drop)
}

pub fn or_taken(name: &str) -> impl Fn(Error) -> Error {
    move |error| match error.code {
        Code::AlreadyExists => Error::new(error.code, format!("a user is already called {name}")),
        _ => error,
    }
}

fn read(row: &Row) -> rusqlite::Result<User> {
    let email: Option<String> = row.get(10)?;
    Ok(User {
        id: id_at(row, 0)?,
        name: row.get(1)?,
        admin: row.get(2)?,
        disabled: row.get(3)?,
        has_password: row.get(4)?,
        created_at: row.get(5)?,
        limits: PerQuota { projects: row.get(6)?, storage_mb: row.get(7)?, previews: row.get(8)? },
        link_expires_at: row.get(9)?,
        sign_on: email.is_some(),
        email: email.unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_name_is_plain_and_is_no_id() {
        for good in ["ada", "Ada.L", "ada+ci@example.com", "7"] {
            assert_eq!(parse_name(&format!(" {good} ")).unwrap(), good);
        }
        let (id, long) = (FIRST_ADMIN.to_uppercase(), "x".repeat(65));
        for bad in ["", "-a", "a b", "<b>", "a\nb", "аda", FIRST_ADMIN, &id, &long] {
            assert!(parse_name(bad).is_err(), "{bad:?}");
        }
    }
}
