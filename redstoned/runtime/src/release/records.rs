//! What is stored of apps and releases. One transaction makes a release live.

use redstone_common::ids::{DataSnapshotId, LayerId, PreviewId, ProjectId, ReleaseId, UserId};
use redstone_frameworks::{Operation, PackageManager};
use redstone_workspace::{Hash, ProjectPath, RunSettings, Tree};
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde::{Deserialize, Serialize};

use super::name::{AppName, Standing};
use super::settings::Settings;
use crate::project::{Migration, Script};
use crate::sealed::Sealed;

const VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct Record {
    pub route: PreviewId,
    pub owner: UserId,
    pub settings: Settings,
    pub release: Option<ReleaseId>,
    pub releases_made: u32,
    pub is_online: bool,
    /// Its owner is disabled, or an admin has stopped it.
    pub is_suspended: bool,
    pub undo: Option<Undo>,
    pub sandbox: Option<String>,
}

/// The published data as it was before a switch.
#[derive(Clone, Debug)]
pub struct Undo {
    pub snapshot: DataSnapshotId,
    /// The digest of the migrations that it had had.
    pub migrated: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Release {
    pub id: ReleaseId,
    pub project: ProjectId,
    pub number: u32,
    /// The number of the release that was live when it was published, or 0.
    pub follows: u32,
    pub created_at: i64,
    pub author: String,
    pub bytes: u64,
    pub(super) manifest: Manifest,
    pub(super) packages: Option<LayerId>,
    pub packages_bytes: u64,
    pub(super) layer: Option<LayerId>,
    pub(super) page_failed: bool,
    pub(super) data_snapshot: Option<DataSnapshotId>,
}

/// The JSON in `releases.manifest`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u32,
    pub framework: String,
    /// Equal for equal source.
    pub source: Hash,
    /// Those that it was made under.
    #[serde(default)]
    pub run_settings: RunSettings,
    pub serving: Serving,
    /// The major version of its PostgreSQL.
    pub postgres: Option<u32>,
    /// Those that its build was given, and the copies that it made of them.
    pub secret_files: Vec<ProjectPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub(super) enum Serving {
    Site {
        folder: String,
    },
    Server {
        by_script: bool,
        pnpm: bool,
        /// Yarn 1.
        #[serde(default)]
        yarn: bool,
        #[serde(default)]
        yarn_berry: bool,
        copy_layer: bool,
        app_folder: String,
        at_root: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        scripts: Vec<Script>,
        port: Option<u16>,
        migration: Option<Migration>,
    },
}

impl Manifest {
    pub fn new(
        framework: &str,
        source: &Tree,
        run_settings: RunSettings,
        serving: Serving,
        postgres: Option<u32>,
        secret_files: Vec<ProjectPath>,
    ) -> Self {
        let (framework, source) = (framework.to_owned(), digest(source));
        Self { version: VERSION, framework, source, run_settings, serving, postgres, secret_files }
    }
}

pub fn digest(tree: &Tree) -> Hash {
    let mut hasher = blake3::Hasher::new();
    for (path, entry) in tree {
        hasher.update(path.as_str().as_bytes()).update(&[0, entry.executable.into()]);
        hasher.update(entry.hash.as_bytes());
    }
    Hash::from_bytes(hasher.finalize().into())
}

impl Release {
    pub fn framework(&self) -> &str {
        &self.manifest.framework
    }

    pub fn is_static(&self) -> bool {
        matches!(self.manifest.serving, Serving::Site { .. })
    }

    pub(super) fn migration(&self) -> Option<&Migration> {
        match &self.manifest.serving {
            Serving::Site { .. } => None,
            Serving::Server { migration, .. } => migration.as_ref(),
        }
    }

    /// None if it has no server.
    pub(super) fn sealed(&self, url: String) -> Option<Sealed> {
        let Serving::Server {
            by_script,
            pnpm,
            yarn,
            yarn_berry,
            copy_layer,
            app_folder,
            at_root,
            scripts,
            port,
            migration,
        } = self.manifest.serving.clone()
        else {
            return None;
        };
        Some(Sealed {
            id: self.id.clone(),
            operation: if by_script { Operation::StartScript } else { Operation::Serve },
            framework: self.manifest.framework.clone(),
            manager: match (pnpm, yarn, yarn_berry) {
                (true, ..) => PackageManager::Pnpm,
                (_, true, _) => PackageManager::Yarn,
                (.., true) => PackageManager::YarnBerry,
                _ => PackageManager::Npm,
            },
            layer: self.layer.clone(),
            copy_layer,
            app_folder,
            at_root,
            scripts,
            port,
            migration,
            url: url.trim_end_matches('/').to_owned(),
        })
    }
}

fn unreadable(index: usize, cause: impl ToString) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(index, Type::Text, cause.to_string().into())
}

pub(super) fn parsed<T: std::str::FromStr<Err: ToString>>(row: &Row, index: usize) -> Result<T> {
    row.get::<_, String>(index)?.parse().map_err(|cause| unreadable(index, cause))
}

/// None for NULL, and for empty text.
fn optional<T: std::str::FromStr<Err: ToString>>(row: &Row, index: usize) -> Result<Option<T>> {
    let text = row.get::<_, Option<String>>(index)?.filter(|text| !text.is_empty());
    text.map(|_| parsed(row, index)).transpose()
}

fn text(id: &Option<impl ToString>) -> Option<String> {
    id.as_ref().map(ToString::to_string)
}

pub fn projects(db: &Connection) -> Result<Vec<ProjectId>> {
    let sql = "SELECT id FROM apps JOIN projects ON id = project_id WHERE state = 'ready'";
    db.prepare(sql)?.query_map([], |row| parsed(row, 0))?.collect()
}

/// False once the project's deletion has begun.
pub fn add(db: &Connection, project: &ProjectId) -> Result<bool> {
    let sql = "INSERT INTO apps (project_id, route)
        SELECT id, ?2 FROM projects WHERE id = ?1 AND state != 'deleting'
        ON CONFLICT (project_id) DO UPDATE SET route = route";
    Ok(db.execute(sql, [project.as_str(), PreviewId::random().as_str()])? == 1)
}

pub fn app(db: &Connection, project: &ProjectId) -> Result<Record> {
    let sql = "SELECT route, owner, apps.name, access, always_on, open_paths, release, online,
            coalesce(disabled, 1) OR stopped, undo, sandbox, undo_migrated, made
        FROM apps JOIN projects ON projects.id = project_id LEFT JOIN users ON users.id = owner
        WHERE project_id = ?";
    db.prepare_cached(sql)?.query_row([project.as_str()], |row| {
        let migrated = row.get(11)?;
        Ok(Record {
            route: parsed(row, 0)?,
            owner: parsed(row, 1)?,
            settings: Settings {
                name: optional(row, 2)?,
                access: parsed(row, 3)?,
                always_on: row.get(4)?,
                open_paths: row.get::<_, String>(5)?.lines().map(String::from).collect(),
            },
            release: optional(row, 6)?,
            releases_made: row.get(12)?,
            is_online: row.get(7)?,
            is_suspended: row.get(8)?,
            undo: optional(row, 9)?.map(|snapshot| Undo { snapshot, migrated }),
            sandbox: row.get(10)?,
        })
    })
}

/// Newest first.
pub fn releases(db: &Connection, project: &ProjectId) -> Result<Vec<Release>> {
    let sql = "SELECT id, number, created_at, author, bytes, manifest, packages, packages_bytes,
            layer, page_failed, data_snapshot, follows
        FROM releases WHERE project_id = ? ORDER BY number DESC";
    let read = |row: &Row| {
        let manifest = serde_json::from_str(&row.get::<_, String>(5)?);
        Ok(Release {
            id: parsed(row, 0)?,
            project: project.clone(),
            number: row.get(1)?,
            follows: row.get(11)?,
            created_at: row.get(2)?,
            author: row.get(3)?,
            bytes: row.get::<_, i64>(4)? as u64,
            manifest: manifest.map_err(|cause| unreadable(5, cause))?,
            packages: optional(row, 6)?,
            packages_bytes: row.get::<_, i64>(7)? as u64,
            layer: optional(row, 8)?,
            page_failed: row.get(9)?,
            data_snapshot: optional(row, 10)?,
        })
    };
    db.prepare_cached(sql)?.query_map([project.as_str()], read)?.collect()
}

pub fn standing(db: &Connection, name: &AppName) -> Result<Standing> {
    let (served, held) = (
        "SELECT project_id FROM apps WHERE name = ? AND online",
        "SELECT user_id FROM app_names WHERE name = ?",
    );
    Ok(Standing {
        project: db.query_row(served, [name.as_str()], |row| parsed(row, 0)).optional()?,
        holder: db.query_row(held, [name.as_str()], |row| parsed(row, 0)).optional()?,
        is_redstones: false,
    })
}

pub fn names_held(db: &Connection, user: &UserId) -> Result<u32> {
    let sql = "SELECT count(*) FROM app_names WHERE user_id = ?";
    db.query_row(sql, [user.as_str()], |row| row.get(0))
}

pub fn free_name(db: &Connection, name: &AppName) -> Result<()> {
    db.execute("DELETE FROM app_names WHERE name = ?", [name.as_str()]).map(drop)
}

pub fn save_settings(db: &Connection, project: &ProjectId, settings: &Settings) -> Result<()> {
    let Settings { name, access, always_on, open_paths } = settings;
    let (name, project) = (text(name).unwrap_or_default(), project.as_str());
    db.execute(
        "UPDATE apps SET name = ?, access = ?, always_on = ?, open_paths = ? WHERE project_id = ?",
        params![name, access.as_str(), always_on, open_paths.join("\n"), project],
    )?;
    let hold = "INSERT OR REPLACE INTO app_names (name, user_id) SELECT apps.name, owner
        FROM apps JOIN projects ON id = project_id WHERE project_id = ? AND online";
    db.execute(hold, [project]).map(drop)
}

pub fn take_offline(db: &Connection, project: &ProjectId) -> Result<()> {
    db.execute("UPDATE apps SET online = 0 WHERE project_id = ?", [project.as_str()]).map(drop)
}

/// Call this with no server running: it also forgets the last one.
pub fn set_undo(db: &Connection, project: &ProjectId, to: Option<Undo>) -> Result<()> {
    let (snapshot, migrated) = to.map(|to| (to.snapshot, to.migrated)).unzip();
    let sql = "UPDATE apps SET undo = ?, undo_migrated = ?, sandbox = NULL WHERE project_id = ?";
    db.execute(sql, params![text(&snapshot), migrated.flatten(), project.as_str()]).map(drop)
}

pub fn forget_sandbox(db: &Connection, project: &ProjectId) -> Result<()> {
    let sql = "UPDATE apps SET sandbox = NULL WHERE project_id = ? AND sandbox IS NOT NULL";
    db.execute(sql, [project.as_str()]).map(drop)
}

pub fn set_layer(db: &Connection, packages: &LayerId, release: &Release) -> Result<()> {
    let sql = "UPDATE releases SET layer = ? WHERE packages = ? AND project_id = ?";
    let values = params![text(&release.layer), packages.as_str(), release.project.as_str()];
    db.execute(sql, values).map(drop)
}

/// Ends the switch, and keeps the `most` newest releases besides this one.
pub fn go_live(
    db: &mut Connection,
    release: &Release,
    settings: &Settings,
    most: u32,
) -> Result<()> {
    let (db, project, id) = (db.transaction()?, release.project.as_str(), release.id.as_str());
    let manifest =
        serde_json::to_string(&release.manifest).map_err(|cause| unreadable(5, cause))?;
    db.execute(
        "INSERT INTO releases (id, project_id, number, created_at, author, manifest, bytes,
            packages, packages_bytes, layer, page_failed, follows)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET page_failed = excluded.page_failed",
        params![
            id,
            project,
            release.number,
            release.created_at,
            release.author,
            manifest,
            release.bytes as i64,
            text(&release.packages),
            release.packages_bytes as i64,
            text(&release.layer),
            release.page_failed,
            release.follows,
        ],
    )?;
    db.execute(
        "UPDATE releases SET data_snapshot = undo FROM apps
        WHERE apps.project_id = ?1 AND id = release AND id != ?2",
        [project, id],
    )?;
    // The name comes with it, since the one that it last had may be another app's by now.
    db.execute(
        "UPDATE apps SET release = ?, name = ?, online = 1, undo = NULL, made = max(made, ?)
        WHERE project_id = ?",
        params![id, text(&settings.name), release.number, project],
    )?;
    save_settings(&db, &release.project, settings)?;
    db.execute(
        "DELETE FROM releases WHERE id IN (SELECT id FROM releases
            WHERE project_id = ?1 AND id != ?2 ORDER BY number DESC LIMIT -1 OFFSET ?3)",
        params![project, id, most],
    )?;
    db.commit()
}

/// Every release, with the copy of its packages.
pub fn stored(db: &Connection) -> Result<Vec<(ReleaseId, Option<LayerId>)>> {
    let read = |row: &Row| Ok((parsed(row, 0)?, optional(row, 1)?));
    db.prepare("SELECT id, packages FROM releases")?.query_map([], read)?.collect()
}

/// What a user's releases take, with each copy of packages once.
pub fn bytes_of(db: &Connection, owner: &UserId) -> Result<u64> {
    let sql =
        "SELECT coalesce(sum(bytes), 0) FROM (SELECT sum(bytes) + max(packages_bytes) AS bytes
        FROM releases JOIN projects ON projects.id = project_id WHERE owner = ? GROUP BY packages)";
    db.prepare_cached(sql)?.query_row([owner.as_str()], |row| Ok(row.get::<_, i64>(0)? as u64))
}

pub fn remove_release(db: &Connection, id: &ReleaseId) -> Result<()> {
    db.execute("DELETE FROM releases WHERE id = ?", [id.as_str()]).map(drop)
}

pub fn remove_releases(db: &Connection, project: &ProjectId) -> Result<()> {
    db.execute("DELETE FROM releases WHERE project_id = ?", [project.as_str()]).map(drop)
}

/// For the copy of the database in a backup, which has neither snapshots nor sandboxes.
pub fn keep_only_live(db: &Connection) -> Result<()> {
    db.execute_batch(
        "DELETE FROM releases WHERE id NOT IN (SELECT release FROM apps WHERE release IS NOT NULL);
        UPDATE apps SET undo = NULL, sandbox = NULL;",
    )
}
