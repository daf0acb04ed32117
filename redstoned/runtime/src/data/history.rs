//! What is stored of the snapshots of apps' data.

use redstone_common::ids::{DataSnapshotId, ProjectId, SnapshotId, TaskId, VolumeId};
use redstone_common::{Code, Error, Result};
use redstone_store::Db;
use redstone_workspace::Environment;
use rusqlite::types::Type;
use rusqlite::{Connection, Row, params};

use super::removals::{self, Hold};
use super::retention::{self, Bounds, Candidate, Kind};

macro_rules! reasons {
    ($($reason:ident: $name:literal, $kind:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum SnapshotReason { $($reason,)* }

        impl SnapshotReason {
            const ALL: &[Self] = &[$(Self::$reason,)*];

            /// As it is stored, and as the API gives it.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$reason => $name,)* }
            }

            fn kind(self) -> Kind {
                match self { $(Self::$reason => Kind::$kind,)* }
            }
        }
    };
}

reasons! {
    Requested: "requested", Requested;
    Daily: "daily", Daily;
    BeforeTask: "before_task", BeforeEdits;
    BeforeEdits: "before_edits", BeforeEdits;
    BeforeDelete: "before_delete", BeforeDeleting;
    BeforeRelease: "before_release", BeforeRelease;
    BeforeRestore: "before_restore", BeforeReplacing;
    BeforeReset: "before_reset", BeforeReplacing;
    BeforeImport: "before_import", BeforeReplacing;
}

#[derive(Clone, Debug)]
pub struct DataSnapshot {
    pub id: DataSnapshotId,
    /// Rises with each new snapshot.
    pub number: i64,
    pub created_at: i64,
    pub reason: SnapshotReason,
    pub task: Option<TaskId>,
    /// The snapshot of the project's files that belongs with it.
    pub undo_point: Option<SnapshotId>,
    /// 0 if the app had written nothing.
    pub bytes: u64,
    pub(super) volume: Option<VolumeId>,
}

impl DataSnapshot {
    /// Of no data, until a copy has been made for it.
    pub(super) fn new(reason: SnapshotReason) -> Self {
        let (number, task, undo_point, bytes, volume) = Default::default();
        let (id, created_at) = (DataSnapshotId::random(), redstone_store::now());
        Self { id, number, created_at, reason, task, undo_point, bytes, volume }
    }
}

/// Newest first.
pub async fn list(
    db: &Db,
    project: &ProjectId,
    environment: Environment,
) -> Result<Vec<DataSnapshot>> {
    let project = project.clone();
    db.read(move |db| select(db, &project, environment)).await
}

/// Fails if `new` is a requested snapshot, and those among `others` leave no room for it.
pub fn check_room(new: &DataSnapshot, others: &[DataSnapshot], bounds: Bounds) -> Result<()> {
    let is_requested = |one: &&DataSnapshot| one.reason == SnapshotReason::Requested;
    let requested = others.iter().chain([new]).filter(is_requested);
    let sizes = Vec::from_iter(requested.map(|one| one.bytes));
    if !is_requested(&new) || bounds.admit_requested(&sizes) {
        return Ok(());
    }
    let Bounds { count, bytes } = bounds.for_requested();
    let message = format!(
        "an app keeps {count} requested snapshots of its data, in {} MB; delete one with \
         `redstone data rm-snapshot`, or raise data.snapshots or data.snapshots_mb",
        bytes >> 20
    );
    Err(Error::new(Code::LimitExceeded, message))
}

/// Records a snapshot, and drops those for which the bounds then have no room, other than `spare`.
/// `hold` has kept its copy from removal so far.
pub async fn add(
    db: &Db,
    (project, environment): (&ProjectId, Environment),
    mut new: DataSnapshot,
    hold: Option<Hold>,
    spare: Option<DataSnapshotId>,
    bounds: Bounds,
) -> Result<DataSnapshot> {
    const INSERT: &str = "INSERT INTO data_snapshots VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let project = project.clone();
    db.call(move |db| {
        let (_hold, change) = (hold, db.transaction()?);
        if let Err(refusal) = check_room(&new, &select(&change, &project, environment)?, bounds) {
            return Ok(Err(refusal));
        }
        change.execute(
            INSERT,
            params![
                new.id.as_str(),
                project.as_str(),
                environment.as_str(),
                new.volume.as_ref().map(VolumeId::as_str),
                new.created_at,
                new.reason.as_str(),
                new.task.as_ref().map(TaskId::as_str),
                new.undo_point.as_ref().map(SnapshotId::as_str),
                new.bytes as i64,
            ],
        )?;
        new.number = change.last_insert_rowid();
        change.execute(removals::CANCEL, [new.id.as_str()])?;
        let all = select(&change, &project, environment)?;
        // A switch of releases that is under way may have to go back to one.
        let switching = "SELECT max(undo) FROM apps WHERE project_id = ?";
        let undo: Option<String> =
            change.query_row(switching, [project.as_str()], |row| row.get(0))?;
        let candidates = Vec::from_iter(all.iter().map(|one| Candidate {
            kind: one.reason.kind(),
            bytes: one.bytes,
            is_needed: one.id == new.id
                || Some(&one.id) == spare.as_ref()
                || Some(one.id.as_str()) == undo.as_deref(),
        }));
        for index in retention::surplus(&candidates, bounds) {
            discard(&change, &all[index])?;
        }
        change.commit().map(|()| Ok(new))
    })
    .await?
}

pub async fn delete(db: &Db, snapshot: DataSnapshot) -> Result<()> {
    db.call(move |db| {
        let change = db.transaction()?;
        discard(&change, &snapshot)?;
        change.commit()
    })
    .await
}

fn discard(db: &Connection, snapshot: &DataSnapshot) -> rusqlite::Result<()> {
    if let Some(volume) = &snapshot.volume {
        db.execute(removals::ADD, [snapshot.id.as_str(), volume.as_str()])?;
    }
    db.execute("DELETE FROM data_snapshots WHERE id = ?", [snapshot.id.as_str()]).map(drop)
}

fn select(
    db: &Connection,
    project: &ProjectId,
    environment: Environment,
) -> rusqlite::Result<Vec<DataSnapshot>> {
    let query = "SELECT id, number, created_at, reason, task_id, undo_point, bytes, volume_id \
        FROM data_snapshots WHERE project_id = ? AND environment = ? ORDER BY number DESC";
    db.prepare_cached(query)?.query_map([project.as_str(), environment.as_str()], read)?.collect()
}

fn read(row: &Row) -> rusqlite::Result<DataSnapshot> {
    let unreadable = |at| rusqlite::Error::InvalidColumnType(at, String::new(), Type::Text);
    let reason: String = row.get(3)?;
    let reason = SnapshotReason::ALL.iter().find(|one| one.as_str() == reason);
    Ok(DataSnapshot {
        id: id_at(row, 0)?.ok_or_else(|| unreadable(0))?,
        number: row.get(1)?,
        created_at: row.get(2)?,
        reason: *reason.ok_or_else(|| unreadable(3))?,
        task: id_at(row, 4)?,
        undo_point: id_at(row, 5)?,
        bytes: row.get::<_, i64>(6)?.unsigned_abs(),
        volume: id_at(row, 7)?,
    })
}

fn id_at<T: std::str::FromStr>(row: &Row, at: usize) -> rusqlite::Result<Option<T>> {
    Ok(row.get::<_, Option<String>>(at)?.and_then(|text| text.parse().ok()))
}
