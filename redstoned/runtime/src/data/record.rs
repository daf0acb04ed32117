//! What is stored of a volume.

use redstone_common::Result;
use redstone_common::ids::{DataSnapshotId, ProjectId, SandboxId, VolumeId};
use redstone_store::Db;
use redstone_workspace::Environment;
use rusqlite::types::Value;
use rusqlite::{Params, params_from_iter};

#[derive(Clone, Debug)]
pub struct Volume {
    pub id: VolumeId,
    /// None for a spare's.
    pub project: Option<ProjectId>,
    /// The major version of its PostgreSQL, if it has one.
    pub postgres: Option<u32>,
    /// The digests of the migrations that have succeeded on it, oldest first, with spaces between.
    pub migrated: Option<String>,
    pub(super) before_migration: Option<DataSnapshotId>,
    database_sandbox: Option<SandboxId>,
}

impl Volume {
    pub(super) fn unrecorded(
        id: VolumeId,
        project: Option<ProjectId>,
        postgres: Option<u32>,
    ) -> Self {
        let (migrated, before_migration, database_sandbox) = Default::default();
        Self { id, project, postgres, migrated, before_migration, database_sandbox }
    }

    /// Whether a migration has begun, and has been neither finished nor undone.
    pub(crate) fn is_migrating(&self) -> bool {
        self.before_migration.is_some()
    }
}

type Text = Option<String>;

async fn select(
    db: &Db,
    condition: &'static str,
    values: impl Params + Send + 'static,
) -> Result<Vec<Volume>> {
    let query = format!(
        "SELECT id, project_id, postgres_major, migrated, before_migration, database_sandbox \
         FROM volumes WHERE {condition}"
    );
    let rows: Vec<(String, Text, Option<u32>, Text, Text, Text)> = db
        .read(move |db| db.prepare(&query)?.query_map(values, |row| row.try_into())?.collect())
        .await?;
    let mut volumes = Vec::new();
    for (id, project, postgres, migrated, snapshot, sandbox) in rows {
        volumes.push(Volume {
            id: id.try_into()?,
            project: project.map(TryInto::try_into).transpose()?,
            postgres,
            migrated,
            before_migration: snapshot.map(TryInto::try_into).transpose()?,
            database_sandbox: sandbox.map(TryInto::try_into).transpose()?,
        });
    }
    Ok(volumes)
}

/// Returns whether it changed a row.
async fn execute(db: &Db, statement: &'static str, values: Vec<Value>) -> Result<bool> {
    db.call(move |db| Ok(db.execute(statement, params_from_iter(values))? > 0)).await
}

fn text(id: impl ToString) -> Value {
    id.to_string().into()
}

pub async fn find(
    db: &Db,
    project: &ProjectId,
    environment: Environment,
) -> Result<Option<Volume>> {
    let values = (project.to_string(), environment.as_str());
    Ok(select(db, "project_id = ? AND environment = ?", values).await?.pop())
}

pub async fn find_or_make(
    db: &Db,
    project: &ProjectId,
    environment: Environment,
) -> Result<Volume> {
    if let Some(volume) = find(db, project, environment).await? {
        return Ok(volume);
    }
    let insert = "INSERT OR IGNORE INTO volumes (id, project_id, environment) \
        SELECT ?, id, ? FROM projects WHERE id = ? AND state != 'deleting'";
    let values = vec![text(VolumeId::random()), text(environment.as_str()), text(project)];
    execute(db, insert, values).await?;
    let made = find(db, project, environment).await?;
    made.ok_or_else(redstone_store::project_deleted)
}

pub async fn with_databases(db: &Db) -> Result<Vec<(Volume, SandboxId)>> {
    let volumes = select(db, "database_sandbox IS NOT NULL", ()).await?.into_iter();
    Ok(volumes.filter_map(|volume| Some((volume.clone(), volume.database_sandbox?))).collect())
}

pub async fn set_database(db: &Db, id: &VolumeId, sandbox: Option<&SandboxId>) -> Result<()> {
    let update = "UPDATE volumes SET database_sandbox = ? WHERE id = ?";
    execute(db, update, vec![sandbox.map(ToString::to_string).into(), text(id)]).await.map(drop)
}

pub async fn set_postgres(db: &Db, id: &VolumeId, major: Option<u32>) -> Result<()> {
    let update = "UPDATE volumes SET postgres_major = ?1, left_cluster = ?1 IS NULL, \
        migrated = NULL WHERE id = ?2 AND postgres_major IS NOT ?1";
    execute(db, update, vec![major.into(), text(id)]).await.map(drop)
}

pub async fn has_left_cluster(db: &Db, id: &VolumeId) -> Result<bool> {
    Ok(!select(db, "id = ? AND left_cluster", (id.to_string(),)).await?.is_empty())
}

/// Also ends a migration that is under way.
pub async fn set_migrated(db: &Db, id: &VolumeId, digest: Option<String>) -> Result<()> {
    let update = "UPDATE volumes SET migrated = ?, before_migration = NULL WHERE id = ?";
    execute(db, update, vec![digest.into(), text(id)]).await.map(drop)
}

pub async fn begin_migration(db: &Db, id: &VolumeId, snapshot: &DataSnapshotId) -> Result<()> {
    let update = "UPDATE volumes SET before_migration = ? WHERE id = ?";
    execute(db, update, vec![text(snapshot), text(id)]).await.map(drop)
}

pub async fn add_spare(db: &Db, id: &VolumeId) -> Result<()> {
    let insert = "INSERT INTO volumes (id, environment) VALUES (?, 'preview')";
    execute(db, insert, vec![text(id)]).await.map(drop)
}

pub async fn spares(db: &Db) -> Result<Vec<VolumeId>> {
    Ok(select(db, "project_id IS NULL", ()).await?.into_iter().map(|volume| volume.id).collect())
}

pub async fn give_spare(
    db: &Db,
    id: &VolumeId,
    project: &ProjectId,
    migrated: Option<String>,
) -> Result<bool> {
    let update = "UPDATE OR IGNORE volumes SET project_id = ?, migrated = ? \
        WHERE id = ? AND project_id IS NULL";
    execute(db, update, vec![text(project), migrated.into(), text(id)]).await
}

pub async fn remove_spare(db: &Db, id: &VolumeId) -> Result<()> {
    let delete = "DELETE FROM volumes WHERE id = ? AND project_id IS NULL";
    execute(db, delete, vec![text(id)]).await.map(drop)
}
