//! The table of members: who has which role in each project.

use redstone_common::ids::{ProjectId, UserId};
use rusqlite::{Connection, OptionalExtension, Result, Row};

use super::Role;
use crate::rows::id_at;

pub struct Member {
    pub id: UserId,
    pub name: String,
    pub role: Role,
    pub is_disabled: bool,
}

pub fn role(db: &Connection, project: &ProjectId, user: &UserId) -> Result<Option<Role>> {
    let mut query = db.prepare_cached("SELECT role FROM roles WHERE project = ?1 AND user = ?2")?;
    query.query_row([project.as_str(), user.as_str()], |row| id_at(row, 0)).optional()
}

/// The owner, and then the members by name.
pub fn list(db: &Connection, project: &ProjectId) -> Result<Vec<Member>> {
    let sql = "SELECT id, name, role, disabled FROM roles JOIN users ON id = user
        WHERE project = ?1 ORDER BY role != 'owner', name";
    let read = |row: &Row| {
        Ok(Member {
            id: id_at(row, 0)?,
            name: row.get(1)?,
            role: id_at(row, 2)?,
            is_disabled: row.get(3)?,
        })
    };
    db.prepare_cached(sql)?.query_map([project.as_str()], read)?.collect()
}

pub fn projects_of(db: &Connection, user: &UserId) -> Result<Vec<ProjectId>> {
    let mut query = db.prepare("SELECT project FROM members WHERE user = ?1")?;
    query.query_map([user.as_str()], |row| id_at(row, 0))?.collect()
}

pub fn set(db: &Connection, project: &ProjectId, user: &UserId, role: Role) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO members (project, user, role) VALUES (?1, ?2, ?3)";
    db.execute(sql, [project.as_str(), user.as_str(), role.as_str()]).map(drop)
}

pub fn remove(db: &Connection, project: &ProjectId, user: &UserId) -> Result<()> {
    let sql = "DELETE FROM members WHERE project = ?1 AND user = ?2";
    db.execute(sql, [project.as_str(), user.as_str()]).map(drop)
}
