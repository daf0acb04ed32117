//! The table of projects, kept in agreement with their folders across any crash.
//!
//! A row is written before its folder is made and removed after its folder is gone, and a project
//! exists only while its row says `ready`. So all that a crash can leave is a row in another state,
//! which [`Catalog::open`] clears away. Every call blocks.

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result};
use redstone_proto::v1;
use redstone_store::Db;
use redstone_workspace::Workspaces;
use rusqlite::{Connection, OptionalExtension, params};

use crate::names::{Name, quoted};

const READY: &str = "SELECT id, name, created_at, rowid FROM projects WHERE state = 'ready'";

#[derive(Clone)]
pub struct Catalog {
    db: Db,
    workspaces: Workspaces,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub id: ProjectId,
    pub name: String,
    pub created_at: i64,
    /// Rises with each new project.
    pub order: i64,
}

pub enum Naming {
    Exactly(Name),
    /// This name if it is free, and otherwise this name with a number.
    Like(Name),
}

impl Naming {
    /// The `given` name, or if that is empty one like `otherwise`.
    pub fn choose(given: &str, otherwise: &str) -> Result<Self> {
        match given {
            "" => Ok(Self::Like(Name::like(otherwise))),
            given => Name::parse(given).map(Self::Exactly),
        }
    }
}

impl Catalog {
    pub fn open(db: Db, workspaces: Workspaces) -> Result<Self> {
        let catalog = Self { db, workspaces };
        let all = "SELECT id, state = 'ready' FROM projects";
        let rows: Vec<(ProjectId, bool)> = catalog.db.call_blocking(|db| {
            db.prepare(all)?.query_map([], |row| Ok((id_in(row)?, row.get(1)?)))?.collect()
        })?;
        for (id, _) in rows.iter().filter(|(_, ready)| !ready) {
            catalog.discard(id);
        }
        // No crash leaves a folder without a row, but a lost database does. It is someone's work.
        let known: std::collections::HashSet<_> = rows.into_iter().map(|(id, _)| id).collect();
        for id in catalog.workspaces.ids()?.iter().filter(|id| !known.contains(id)) {
            tracing::warn!(project = %id, "a project's folder is not in the database; adding it");
            catalog.db.call_blocking(|db| {
                let transaction = db.transaction()?;
                begin(&transaction, id)?;
                publish(&transaction, id, &Naming::Like(Name::like("recovered")))?;
                transaction.commit()
            })?;
        }
        Ok(catalog)
    }

    /// The project with this id or name.
    pub fn find(&self, project: &str) -> Result<Record> {
        let sql = format!("{READY} AND id = ?1 UNION ALL {READY} AND name = ?1");
        let found = self.db.call_blocking(|db| {
            db.prepare_cached(&sql)?.query_row([project.trim()], record).optional()
        })?;
        found.ok_or_else(|| {
            let message = format!("there is no project {}; see `redstone ls`", quoted(project));
            Error::new(Code::NotFound, message)
        })
    }

    /// Newest first.
    pub fn list(&self, before: Option<i64>, most: usize) -> Result<Vec<Record>> {
        let sql = format!("{READY} AND rowid < ?1 ORDER BY rowid DESC LIMIT ?2");
        let bounds = [before.unwrap_or(i64::MAX), i64::try_from(most).unwrap_or(i64::MAX)];
        self.db.call_blocking(|db| db.prepare_cached(&sql)?.query_map(bounds, record)?.collect())
    }

    /// Adds a project whose folder `fill` makes.
    pub fn add<T>(
        &self,
        naming: &Naming,
        fill: impl FnOnce(&Workspaces, &ProjectId) -> Result<T>,
    ) -> Result<(Record, T)> {
        // The index decides. This only spares an upload that is bound to fail.
        if let Naming::Exactly(name) = naming
            && self.find(name.as_str()).is_ok()
        {
            return Err(taken(name));
        }
        let id = ProjectId::random();
        self.db.call_blocking(|db| begin(db, &id))?;
        let made = fill(&self.workspaces, &id).and_then(|filled| {
            let (Naming::Exactly(name) | Naming::Like(name)) = naming;
            let published = self.db.call_blocking(|db| publish(db, &id, naming));
            Ok((published.map_err(or_taken(name))?, filled))
        });
        made.inspect_err(|_| self.discard(&id))
    }

    pub fn rename(&self, id: &ProjectId, name: &Name) -> Result<Record> {
        let sql = "UPDATE projects SET name = ?2 WHERE id = ?1";
        let renamed = self.db.call_blocking(|db| db.execute(sql, [id.as_str(), name.as_str()]));
        renamed.map_err(or_taken(name))?;
        self.find(id.as_str())
    }

    /// From here on the project is not found, and a restart would finish deleting it.
    pub fn withdraw(&self, id: &ProjectId) -> Result<()> {
        let sql = "UPDATE projects SET state = 'deleting' WHERE id = ?1";
        match self.db.call_blocking(|db| db.execute(sql, [id.as_str()])) {
            // Deleting is how a full disk is mended, so the folder goes first instead.
            Err(error) if error.code == Code::DiskFull => Ok(()),
            other => other.map(drop),
        }
    }

    pub fn remove(&self, id: &ProjectId) -> Result<()> {
        self.workspaces.delete(id)?;
        let sql = "DELETE FROM projects WHERE id = ?1";
        self.db.call_blocking(|db| db.execute(sql, [id.as_str()])).map(drop)
    }

    fn discard(&self, id: &ProjectId) {
        if let Err(error) = self.remove(id) {
            tracing::warn!(project = %id, "{error}; the next start tries again");
        }
    }
}

fn begin(db: &Connection, id: &ProjectId) -> rusqlite::Result<()> {
    let sql = "INSERT INTO projects (id, name, state, created_at) VALUES (?1, '', 'creating', ?2)";
    db.execute(sql, params![id.as_str(), redstone_store::now()]).map(drop)
}

fn publish(db: &Connection, id: &ProjectId, naming: &Naming) -> rusqlite::Result<Record> {
    let (Naming::Exactly(wanted) | Naming::Like(wanted)) = naming;
    let (mut name, mut number) = (wanted.as_str().to_owned(), 1);
    let mut named = db.prepare_cached(&format!("{READY} AND name = ?1"))?;
    while matches!(naming, Naming::Like(_)) && named.exists([&name])? {
        number += 1;
        name = format!("{}-{number}", wanted.as_str());
    }
    db.execute(
        "UPDATE projects SET state = 'ready', name = ?2 WHERE id = ?1",
        [id.as_str(), &name],
    )?;
    named.query_row([&name], record)
}

pub fn ready_ids(db: &Connection) -> rusqlite::Result<Vec<ProjectId>> {
    db.prepare(READY)?.query_map([], id_in)?.collect()
}

/// The project id in a row's first column.
fn id_in(row: &rusqlite::Row) -> rusqlite::Result<ProjectId> {
    let parsed = ProjectId::try_from(row.get::<_, String>(0)?);
    parsed.map_err(|cause| rusqlite::types::FromSqlError::Other(cause.into()).into())
}

fn record(row: &rusqlite::Row) -> rusqlite::Result<Record> {
    Ok(Record { id: id_in(row)?, name: row.get(1)?, created_at: row.get(2)?, order: row.get(3)? })
}

fn taken(name: &Name) -> Error {
    let name = quoted(name.as_str());
    Error::new(
        Code::AlreadyExists,
        format!("a project is already called {name}; pick another name"),
    )
}

fn or_taken(name: &Name) -> impl Fn(Error) -> Error {
    move |error| if error.code == Code::AlreadyExists { taken(name) } else { error }
}

impl From<Record> for v1::Project {
    fn from(Record { id, name, created_at, .. }: Record) -> Self {
        Self { id: id.to_string(), name, created_at: crate::wire::time(created_at) }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn open(folder: &Path) -> Catalog {
        let dir = cap_std::fs::Dir::open_ambient_dir(folder, cap_std::ambient_authority()).unwrap();
        let workspaces = Workspaces::open(dir, Default::default()).unwrap();
        Catalog::open(Db::open(folder.join("db")).unwrap(), workspaces).unwrap()
    }

    fn add(catalog: &Catalog, naming: Naming) -> Result<Record> {
        catalog.add(&naming, |workspaces, id| workspaces.create(id, [])).map(|(record, _)| record)
    }

    fn names(catalog: &Catalog) -> Vec<String> {
        catalog.list(None, 100).unwrap().into_iter().map(|record| record.name).collect()
    }

    #[test]
    fn a_name_means_one_project() {
        let folder = tempfile::tempdir().unwrap();
        let (catalog, shop) = (open(folder.path()), || Name::like("shop"));
        let first = add(&catalog, Naming::Exactly(shop())).unwrap();
        assert_eq!(add(&catalog, Naming::Exactly(shop())).unwrap_err().code, Code::AlreadyExists);
        let second = add(&catalog, Naming::Like(shop())).unwrap();
        assert_eq!(catalog.rename(&second.id, &shop()).unwrap_err().code, Code::AlreadyExists);
        assert_eq!(names(&catalog), ["shop-2", "shop"]);
        assert_eq!(catalog.find("shop").unwrap(), first);
        assert_eq!(catalog.find(second.id.as_str()).unwrap(), second);
    }

    #[test]
    fn losing_a_race_for_a_name_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let (catalog, shop) = (open(folder.path()), || Naming::Exactly(Name::like("shop")));
        let loser = catalog.add(&shop(), |workspaces, id| {
            add(&catalog, shop()).and_then(|_| workspaces.create(id, []))
        });
        assert_eq!(loser.unwrap_err().code, Code::AlreadyExists);
        assert_eq!(catalog.workspaces.ids().unwrap(), [catalog.find("shop").unwrap().id]);
    }

    #[test]
    fn a_start_settles_every_state_that_a_crash_can_leave() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = open(folder.path());
        let kept = add(&catalog, Naming::Like(Name::like("kept"))).unwrap();
        for has_folder in [false, true] {
            let half_made = ProjectId::random();
            catalog.db.call_blocking(|db| begin(db, &half_made)).unwrap();
            let half_gone = add(&catalog, Naming::Like(Name::like("gone"))).unwrap().id;
            catalog.withdraw(&half_gone).unwrap();
            match has_folder {
                true => drop(catalog.workspaces.create(&half_made, []).unwrap()),
                false => catalog.workspaces.delete(&half_gone).unwrap(),
            }
        }
        let catalog = open(folder.path());
        assert_eq!(names(&catalog), ["kept"]);
        assert_eq!(catalog.workspaces.ids().unwrap(), [kept.id]);
    }

    #[test]
    fn a_folder_that_the_database_forgot_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let id = ProjectId::random();
        open(folder.path()).workspaces.create(&id, []).unwrap();
        assert_eq!(open(folder.path()).find("recovered").unwrap().id, id);
    }
}
