//! Everyone's published apps, as admins oversee them: by their address, and never by their project's name.

use redstone_common::ids::{ProjectId, UserId};
use rusqlite::{Connection, OptionalExtension, Row};

use crate::rows::id_at;

/// One that is stopped stays listed when it is unpublished, or nobody could let it run again.
const SELECT: &str = "SELECT project_id, apps.name, users.name, online, stopped
    FROM apps JOIN projects ON projects.id = project_id JOIN users ON users.id = projects.owner
    WHERE (online OR stopped) AND projects.state = 'ready'";

pub struct Hosted {
    pub project: ProjectId,
    pub name: String,
    /// The owner's name.
    pub owner: String,
    pub is_published: bool,
    pub is_stopped: bool,
}

/// In the order of their names, and then of their projects' ids.
pub fn list(db: &Connection, owner: Option<&UserId>) -> rusqlite::Result<Vec<Hosted>> {
    let sql = format!("{SELECT} AND coalesce(users.id = ?1, 1) ORDER BY apps.name, project_id");
    db.prepare_cached(&sql)?.query_map([owner.map(UserId::as_str)], read)?.collect()
}

/// An id wins over a name that imitates it, and a published app over one that had its name before.
pub fn find(db: &Connection, name_or_id: &str) -> rusqlite::Result<Option<Hosted>> {
    let sql = format!(
        "{SELECT} AND ?1 IN (project_id, apps.name) ORDER BY project_id = ?1 DESC, online DESC"
    );
    db.query_row(&sql, [name_or_id.trim().to_ascii_lowercase()], read).optional()
}

pub fn set_stopped(db: &Connection, project: &ProjectId, stopped: bool) -> rusqlite::Result<()> {
    let sql = "UPDATE apps SET stopped = ?2 WHERE project_id = ?1";
    db.execute(sql, (project.as_str(), stopped)).map(drop)
}

fn read(row: &Row) -> rusqlite::Result<Hosted> {
    Ok(Hosted {
        project: id_at(row, 0)?,
        name: row.get(1)?,
        owner: row.get(2)?,
        is_published: row.get(3)?,
        is_stopped: row.get(4)?,
    })
}
