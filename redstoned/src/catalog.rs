//! The table of projects, kept in agreement with their folders across any crash.
//!
//! A row is written before its folder is made and removed after its folder is gone, and a project
//! exists only while its row says `ready`. So all that a crash can leave is a row in another state,
//! which [`Catalog::open`] clears away. A call that is not async blocks.

use redstone_common::ids::{ProjectId, UserId};
use redstone_common::{Code, Error, Result};
use redstone_store::Db;
use redstone_workspace::Workspaces;
use rusqlite::{Connection, params};

use crate::access::{Caller, Role, members};
use crate::accounts::users::FIRST_ADMIN;
use crate::names::{Name, quoted};
use crate::rows::id_at;

const READY: &str = "SELECT id, name, created_at, rowid, owner,
    coalesce((SELECT name FROM users WHERE users.id = owner), '') FROM projects WHERE state = 'ready'";

#[derive(Clone)]
pub struct Catalog {
    db: Db,
    workspaces: Workspaces,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    pub id: ProjectId,
    pub owner: UserId,
    pub owner_name: String,
    /// Unique among its owner's projects.
    pub name: String,
    pub created_at: i64,
    /// Rises with each new project.
    pub order: i64,
}

/// The projects that a lookup can find: those that `user` has a role in.
#[derive(Clone)]
pub struct Reach {
    user: UserId,
    only: Option<ProjectId>,
    /// Any other too, by its id and as its owner.
    is_operators: bool,
}

impl Reach {
    pub fn of(caller: &Caller) -> Self {
        Self { is_operators: caller.is_operator(), ..Self::on_behalf_of(&caller.user.id, caller) }
    }

    /// That of `user`, within the limits of the caller's token.
    pub fn on_behalf_of(user: &UserId, caller: &Caller) -> Self {
        Self { user: user.clone(), only: caller.scope.project.clone(), is_operators: false }
    }

    /// Those of `projects` that are within it, each with its role.
    fn filter(
        &self,
        db: &Connection,
        projects: impl Iterator<Item = rusqlite::Result<Project>>,
    ) -> rusqlite::Result<Vec<(Project, Role)>> {
        let mut within = Vec::new();
        for project in projects {
            let project = project?;
            let role = if self.only.as_ref().is_some_and(|only| *only != project.id) {
                None
            } else if self.is_operators || project.owner == self.user {
                Some(Role::Owner)
            } else {
                members::role(db, &project.id, &self.user)?
            };
            within.extend(role.map(|role| (project, role)));
        }
        Ok(within)
    }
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
            db.prepare(all)?.query_map([], |row| Ok((id_at(row, 0)?, row.get(1)?)))?.collect()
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
                begin(&transaction, id, FIRST_ADMIN)?;
                publish(&transaction, id, &Naming::Like(Name::like("recovered")))?;
                transaction.commit()
            })?;
        }
        Ok(catalog)
    }

    /// By its id or its name. A name means the user's own project, or else a shared one.
    pub async fn find(&self, reach: Reach, project: &str) -> Result<Option<(Project, Role)>> {
        let sql = format!(
            "{READY} AND id = ?1 UNION ALL {READY} AND name = ?1 AND owner = ?2
            UNION ALL {READY} AND name = ?1 AND id IN (SELECT project FROM members WHERE user = ?2)"
        );
        let (user, keys) =
            (reach.user.clone(), [project.trim().to_owned(), reach.user.to_string()]);
        let finding = move |db: &Connection| {
            reach.filter(db, db.prepare_cached(&sql)?.query_map(keys, record)?)
        };
        let mut found = self.db.read(finding).await?;
        if found.iter().any(|(project, _)| project.owner == user) {
            found.retain(|(project, _)| project.owner == user);
        }
        if found.len() > 1 {
            let each = found.iter().map(|(it, _)| format!("{} is {}'s", it.id, it.owner_name));
            let (name, each) = (quoted(project), Vec::from_iter(each).join(", "));
            return Err(Error::invalid(format!(
                "several projects called {name} are shared with you; use an id: {each}"
            )));
        }
        Ok(found.pop())
    }

    /// By the id of one of the project's tasks.
    pub async fn find_by_task(&self, reach: Reach, task: &str) -> Result<Option<(Project, Role)>> {
        let sql = format!("{READY} AND id = (SELECT project FROM tasks WHERE id = ?1)");
        let keys = [task.to_owned()];
        let finding = move |db: &Connection| {
            reach.filter(db, db.prepare_cached(&sql)?.query_map(keys, record)?)
        };
        Ok(self.db.read(finding).await?.pop())
    }

    /// Newest first.
    pub async fn list(
        &self,
        reach: Reach,
        before: Option<i64>,
        most: usize,
    ) -> Result<Vec<(Project, Role)>> {
        let sql = format!(
            "{READY} AND id IN (SELECT project FROM roles WHERE user = ?3) AND id = coalesce(?4, id)
            AND rowid < ?1 ORDER BY rowid DESC LIMIT ?2"
        );
        let only = reach.only.as_ref().map(ProjectId::to_string);
        let keys = (before.unwrap_or(i64::MAX), most as i64, reach.user.to_string(), only);
        self.db
            .read(move |db| reach.filter(db, db.prepare_cached(&sql)?.query_map(keys, record)?))
            .await
    }

    pub async fn of_disabled_users(&self) -> Result<Vec<ProjectId>> {
        let sql = format!("{READY} AND owner IN (SELECT id FROM users WHERE disabled)");
        self.db
            .read(move |db| db.prepare(&sql)?.query_map([], |row| id_at(row, 0))?.collect())
            .await
    }

    /// Adds a project whose folder `fill` makes.
    pub fn add<T>(
        &self,
        owner: &UserId,
        naming: &Naming,
        fill: impl FnOnce(&Workspaces, &ProjectId) -> Result<T>,
    ) -> Result<(Project, T)> {
        // The index decides. This only spares an upload that is bound to fail.
        if let Naming::Exactly(name) = naming
            && self.db.call_blocking(|db| has_one_called(db, owner, name))?
        {
            return Err(taken(name));
        }
        let id = ProjectId::random();
        self.db.call_blocking(|db| begin(db, &id, owner.as_str()))?;
        let made = fill(&self.workspaces, &id).and_then(|filled| {
            let (Naming::Exactly(name) | Naming::Like(name)) = naming;
            let published = self.db.call_blocking(|db| publish(db, &id, naming));
            Ok((published.map_err(or_taken(name))?, filled))
        });
        made.inspect_err(|_| self.discard(&id))
    }

    pub async fn rename(&self, project: &Project, name: &Name) -> Result<Project> {
        let sql = "UPDATE projects SET name = ?2 WHERE id = ?1";
        let values = [project.id.to_string(), name.as_str().to_owned()];
        self.db.call(move |db| db.execute(sql, values)).await.map_err(or_taken(name))?;
        Ok(Project { name: name.as_str().into(), ..project.clone() })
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

fn has_one_called(db: &Connection, owner: &UserId, name: &Name) -> rusqlite::Result<bool> {
    let sql = format!("{READY} AND name = ?1 AND owner = ?2");
    db.prepare_cached(&sql)?.exists([name.as_str(), owner.as_str()])
}

fn begin(db: &Connection, id: &ProjectId, owner: &str) -> rusqlite::Result<()> {
    let sql = "INSERT INTO projects (id, name, state, created_at, owner)
        VALUES (?1, '', 'creating', ?2, ?3)";
    db.execute(sql, params![id.as_str(), redstone_store::now(), owner]).map(drop)
}

fn publish(db: &Connection, id: &ProjectId, naming: &Naming) -> rusqlite::Result<Project> {
    let (Naming::Exactly(wanted) | Naming::Like(wanted)) = naming;
    let (mut name, mut number) = (wanted.as_str().to_owned(), 1);
    let sibling = "name = ?1 AND owner = (SELECT owner FROM projects WHERE id = ?2)";
    let mut named = db.prepare_cached(&format!("{READY} AND {sibling}"))?;
    // A name that Redstone picks must not take over that of a project which is shared with the owner.
    let theirs =
        "SELECT project FROM roles WHERE user = (SELECT owner FROM projects WHERE id = ?2)";
    let mut in_use = db.prepare_cached(&format!("{READY} AND name = ?1 AND id IN ({theirs})"))?;
    while matches!(naming, Naming::Like(_)) && in_use.exists([&name, id.as_str()])? {
        number += 1;
        name = format!("{}-{number}", wanted.as_str());
    }
    db.execute(
        "UPDATE projects SET state = 'ready', name = ?2 WHERE id = ?1",
        [id.as_str(), &name],
    )?;
    named.query_row([&name, id.as_str()], record)
}

/// Gives a user's projects to the first admin, under free names. Call it in a transaction.
pub fn bequeath(db: &Connection, user: &UserId) -> rusqlite::Result<Vec<ProjectId>> {
    const HAND_OVER: &str =
        "UPDATE projects SET owner = ?2, state = replace(state, 'ready', 'creating')
        WHERE owner = ?1";
    let mut owned = db.prepare(&format!("{READY} AND owner = ?1"))?;
    let owned: Vec<_> = owned.query_map([user.as_str()], record)?.collect::<Result<_, _>>()?;
    // Nobody has asked for their apps to be served in the admin's name.
    let theirs = "SELECT id FROM projects WHERE owner = ?1";
    db.execute(
        &format!("UPDATE apps SET online = 0 WHERE project_id IN ({theirs})"),
        [user.as_str()],
    )?;
    db.execute(HAND_OVER, [user.as_str(), FIRST_ADMIN])?;
    let again = |old: Project| publish(db, &old.id, &Naming::Like(Name::like(&old.name)));
    owned.into_iter().map(|old| again(old).map(|new| new.id)).collect()
}

/// Gives a project to `heir` under a free name, with the claims on its app's name and its domains.
/// Call it in a transaction.
pub fn hand_over(db: &Connection, id: &ProjectId, heir: &UserId) -> rusqlite::Result<Project> {
    // An app that is offline may have lost its name to another.
    const APP_NAME: &str = "UPDATE app_names SET user_id = ?2
        WHERE name = (SELECT name FROM apps WHERE project_id = ?1)
        AND user_id = (SELECT owner FROM projects WHERE id = ?1)
        AND name NOT IN (SELECT name FROM apps WHERE online AND project_id != ?1)";
    const DOMAINS: &str = "UPDATE domain_holders SET user_id = ?2
        WHERE host IN (SELECT host FROM domains WHERE project_id = ?1 AND verified_at IS NOT NULL)";
    const OWNER: &str = "UPDATE projects SET owner = ?2, state = 'creating' WHERE id = ?1";
    let old = db.query_row(&format!("{READY} AND id = ?1"), [id.as_str()], record)?;
    for sql in [APP_NAME, DOMAINS, OWNER] {
        db.execute(sql, [id.as_str(), heir.as_str()])?;
    }
    publish(db, id, &Naming::Like(Name::like(&old.name)))
}

pub fn ready_ids(db: &Connection) -> rusqlite::Result<Vec<ProjectId>> {
    db.prepare(READY)?.query_map([], |row| id_at(row, 0))?.collect()
}

fn record(row: &rusqlite::Row) -> rusqlite::Result<Project> {
    Ok(Project {
        id: id_at(row, 0)?,
        owner: id_at(row, 4)?,
        owner_name: row.get(5)?,
        name: row.get(1)?,
        created_at: row.get(2)?,
        order: row.get(3)?,
    })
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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn open(folder: &Path) -> Catalog {
        let dir = cap_std::fs::Dir::open_ambient_dir(folder, cap_std::ambient_authority()).unwrap();
        let workspaces = Workspaces::open(dir, Default::default()).unwrap();
        Catalog::open(Db::open(folder.join("db")).unwrap(), workspaces).unwrap()
    }

    fn admin() -> UserId {
        FIRST_ADMIN.parse().unwrap()
    }

    fn find(catalog: &Catalog, project: &str) -> Project {
        block_on(catalog.find(reach(&admin()), project)).unwrap().unwrap().0
    }

    fn reach(user: &UserId) -> Reach {
        Reach { user: user.clone(), only: None, is_operators: false }
    }

    fn block_on<T>(work: impl Future<Output = T>) -> T {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(work)
    }

    fn add(catalog: &Catalog, naming: Naming) -> Result<Project> {
        catalog
            .add(&admin(), &naming, |workspaces, id| workspaces.create(id, []))
            .map(|(record, _)| record)
    }

    fn names(catalog: &Catalog) -> Vec<String> {
        block_on(catalog.list(reach(&admin()), None, 100))
            .unwrap()
            .into_iter()
            .map(|(record, _)| record.name)
            .collect()
    }

    #[test]
    fn a_name_means_one_project() {
        let folder = tempfile::tempdir().unwrap();
        let (catalog, shop) = (open(folder.path()), || Name::like("shop"));
        let first = add(&catalog, Naming::Exactly(shop())).unwrap();
        assert_eq!(add(&catalog, Naming::Exactly(shop())).unwrap_err().code, Code::AlreadyExists);
        let second = add(&catalog, Naming::Like(shop())).unwrap();
        assert_eq!(
            block_on(catalog.rename(&second, &shop())).unwrap_err().code,
            Code::AlreadyExists
        );
        assert_eq!(names(&catalog), ["shop-2", "shop"]);
        assert_eq!(find(&catalog, "shop"), first);
        assert_eq!(find(&catalog, second.id.as_str()), second);
    }

    #[test]
    fn a_name_means_ones_own_project_or_else_the_only_shared_one() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = open(folder.path());
        let [ada, bob, eve] = ["ada", "bob", "eve"].map(|name| {
            catalog.db.call_blocking(|db| crate::accounts::users::add(db, name, false)).unwrap()
        });
        let shop_of = |owner: &UserId| {
            let naming = Naming::Exactly(Name::like("shop"));
            catalog.add(owner, &naming, |workspaces, id| workspaces.create(id, [])).unwrap().0
        };
        let share = |project: &Project| {
            catalog
                .db
                .call_blocking(|db| members::set(db, &project.id, &eve, Role::Viewer))
                .unwrap();
        };
        let meant = |reach: Reach| block_on(catalog.find(reach, "shop"));
        let (adas, bobs) = (shop_of(&ada), shop_of(&bob));
        assert_eq!(meant(reach(&eve)), Ok(None));
        share(&adas);
        let gift = shop_of(&admin()).id;
        assert_eq!(
            catalog.db.call_blocking(|db| hand_over(db, &gift, &eve)).unwrap().name,
            "shop-2"
        );
        assert_eq!(meant(reach(&eve)), Ok(Some((adas, Role::Viewer))));
        share(&bobs);
        assert_eq!(meant(reach(&eve)).unwrap_err().code, Code::InvalidArgument);
        let own = shop_of(&eve);
        assert_eq!(meant(reach(&eve)), Ok(Some((own, Role::Owner))));
        let limited = Reach { only: Some(bobs.id.clone()), ..reach(&eve) };
        assert_eq!(meant(limited), Ok(Some((bobs, Role::Viewer))));
    }

    #[test]
    fn handing_over_moves_the_claims_that_are_in_use_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = open(folder.path());
        let id = add(&catalog, Naming::Like(Name::like("shop"))).unwrap().id;
        let claims = format!(
            "INSERT INTO apps (project_id, route, name, online) VALUES ('{id}', 'r', 'live', 1);
            INSERT INTO app_names VALUES ('live', '{FIRST_ADMIN}'), ('former', '{FIRST_ADMIN}');
            INSERT INTO domains (host, project_id, proof, created_at, verified_at)
            VALUES ('proved.test', '{id}', 'a', 0, 1), ('wished.test', '{id}', 'b', 0, NULL);
            INSERT INTO domain_holders SELECT host, '{FIRST_ADMIN}' FROM domains;"
        );
        let held = "SELECT name FROM app_names WHERE user_id = ?1
            UNION ALL SELECT host FROM domain_holders WHERE user_id = ?1";
        let held: Result<Vec<String>> = catalog.db.call_blocking(|db| {
            db.execute_batch(&claims)?;
            let heir = crate::accounts::users::add(db, "ada", false)?;
            assert_eq!(hand_over(db, &id, &heir)?.owner_name, "ada");
            db.prepare(held)?.query_map([heir.as_str()], |row| row.get(0))?.collect()
        });
        assert_eq!(held.unwrap(), ["live", "proved.test"]);
    }

    #[test]
    fn losing_a_race_for_a_name_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let (catalog, shop) = (open(folder.path()), || Naming::Exactly(Name::like("shop")));
        let loser = catalog.add(&admin(), &shop(), |workspaces, id| {
            add(&catalog, shop()).and_then(|_| workspaces.create(id, []))
        });
        assert_eq!(loser.unwrap_err().code, Code::AlreadyExists);
        assert_eq!(catalog.workspaces.ids().unwrap(), [find(&catalog, "shop").id]);
    }

    #[test]
    fn a_start_settles_every_state_that_a_crash_can_leave() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = open(folder.path());
        let kept = add(&catalog, Naming::Like(Name::like("kept"))).unwrap();
        for has_folder in [false, true] {
            let half_made = ProjectId::random();
            catalog.db.call_blocking(|db| begin(db, &half_made, FIRST_ADMIN)).unwrap();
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
        assert_eq!(find(&open(folder.path()), "recovered").id, id);
    }
}
