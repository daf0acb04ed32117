//! The record of sealed layers: which exist, what finds them, and which are in use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use redstone_common::ids::{LayerId, ProjectId};
use redstone_common::{Result, lock};
use redstone_store::{Db, now};
use rusqlite::{OptionalExtension, params};

/// The kind of key by which one project finds a layer that others may use too.
pub const OWN: &str = "own";

/// The kind of key by which an install finds another project's layer to start from.
pub const BASE: &str = "base";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LayerKey(String);

impl LayerKey {
    pub fn new(kind: &str, scope: &str, digest: blake3::Hash) -> Self {
        Self(format!("{kind}/{scope}/{digest}"))
    }

    /// Lengths go in too, so that no two lists of parts have one digest.
    pub fn digest<'a>(parts: impl Iterator<Item = &'a [u8]>) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.len() as u64).to_be_bytes()).update(part);
        }
        hasher.finalize()
    }
}

/// While one of these exists, its layer is not removed.
pub type Lease = Arc<LayerId>;

/// A layer that is complete.
#[derive(Clone)]
pub struct Layer {
    pub lease: Lease,
    /// As the install made it, before any package's code ran. Empty for a private layer.
    pub lockfile: Vec<u8>,
}

#[derive(Clone)]
pub struct Layers {
    db: Db,
    leases: Arc<Mutex<HashMap<LayerId, Weak<LayerId>>>>,
}

impl Layers {
    pub fn new(db: Db) -> Self {
        Self { db, leases: Arc::default() }
    }

    pub fn lease(&self, id: LayerId) -> Lease {
        let mut leases = lock(&self.leases);
        leases.retain(|_, lease| lease.strong_count() > 0);
        let lease = leases.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(id.clone()));
        leases.insert(id, Arc::downgrade(&lease));
        lease
    }

    pub fn is_leased(&self, id: &LayerId) -> bool {
        lock(&self.leases).get(id).is_some_and(|lease| lease.strong_count() > 0)
    }

    /// The lease is taken inside the database call, so [`Self::evict`] cannot come in between.
    async fn lease_one(&self, query: &'static str, argument: String) -> Result<Option<Layer>> {
        let this = self.clone();
        self.db
            .call(move |db| {
                let row = |row: &rusqlite::Row| Ok((row.get::<_, String>(0)?, row.get(1)?));
                let Some((id, lockfile)) = db.query_row(query, [argument], row).optional()? else {
                    return Ok(None);
                };
                // Coarse, so that most uses write nothing.
                db.execute(
                    "UPDATE layers SET used_at = ?2 WHERE id = ?1 AND used_at < ?2 - 60000",
                    params![id, now()],
                )?;
                Ok(id.parse().ok().map(|id| Layer { lease: this.lease(id), lockfile }))
            })
            .await
    }

    /// Whether the layer's install ran less than `age` ago.
    pub async fn is_younger(&self, id: &LayerId, age: Duration) -> Result<bool> {
        let (id, now) = (id.to_string(), now());
        let since = now - age.as_millis() as i64;
        let query = "SELECT 1 FROM layers WHERE id = ? AND created_at BETWEEN ? AND ?";
        self.db.call(move |db| db.prepare_cached(query)?.exists(params![id, since, now])).await
    }

    pub async fn find(&self, key: &LayerKey) -> Result<Option<Layer>> {
        let query =
            "SELECT id, lockfile FROM layers JOIN layer_keys ON layer_id = id WHERE key = ?";
        self.lease_one(query, key.0.clone()).await
    }

    /// The bases in `scope` that were used last, each with its lockfile.
    pub async fn bases(&self, scope: &str, most: u32) -> Result<Vec<(LayerKey, Vec<u8>)>> {
        let query = "SELECT key, lockfile FROM layers JOIN layer_keys ON layer_id = id \
            WHERE key GLOB ? ORDER BY used_at DESC LIMIT ?";
        let (arguments, row) = ((format!("{BASE}/{scope}/*"), most), |row: &rusqlite::Row| {
            Ok((LayerKey(row.get(0)?), row.get(1)?))
        });
        self.db.read(move |db| db.prepare(query)?.query_map(arguments, row)?.collect()).await
    }

    /// The dependencies that the project had last, from which its next install starts.
    pub async fn latest_of(&self, project: &ProjectId) -> Result<Option<Layer>> {
        let query =
            "SELECT id, lockfile FROM layers JOIN runtimes ON layer_id = id WHERE project_id = ?";
        self.lease_one(query, project.to_string()).await
    }

    /// A layer with an `owner` holds things made from that project's source, and goes with it.
    pub async fn add(
        &self,
        layer: &Layer,
        bytes: u64,
        owner: Option<&ProjectId>,
        key: LayerKey,
    ) -> Result<()> {
        let (id, lockfile, owner) =
            (layer.lease.to_string(), layer.lockfile.clone(), owner.map(ToString::to_string));
        self.db
            .call(move |db| {
                let db = db.transaction()?;
                let insert = "INSERT INTO layers (id, owner_id, bytes, lockfile, used_at, created_at) \
                    VALUES (?1, ?2, ?3, ?4, ?5, ?5)";
                db.execute(insert, params![id, owner, bytes as i64, lockfile, now()])?;
                db.execute("INSERT OR REPLACE INTO layer_keys (key, layer_id) VALUES (?, ?)", [key.0, id])?;
                db.commit()
            })
            .await
    }

    /// Makes this the project's latest layer, and has `keys` find it too.
    pub async fn assign(
        &self,
        project: &ProjectId,
        layer: &LayerId,
        keys: Vec<LayerKey>,
    ) -> Result<()> {
        let (project, layer) = (project.to_string(), layer.to_string());
        self.db
            .call(move |db| {
                let db = db.transaction()?;
                for key in keys {
                    db.execute(
                        "INSERT INTO layer_keys (key, layer_id) VALUES (?1, ?2) \
                         ON CONFLICT DO UPDATE SET layer_id = ?2 WHERE layer_id != ?2",
                        [&key.0, &layer],
                    )?;
                }
                let upsert = "INSERT INTO runtimes (project_id, layer_id) VALUES (?1, ?2) \
                    ON CONFLICT DO UPDATE SET layer_id = ?2 WHERE layer_id IS NOT ?2";
                db.execute(upsert, [project, layer])?;
                db.commit()
            })
            .await
    }

    pub async fn needs_copy(&self, project: &ProjectId) -> Result<bool> {
        let project = project.to_string();
        self.db
            .call(|db| {
                db.prepare("SELECT 1 FROM runtimes WHERE project_id = ? AND copy_layer")?
                    .exists([project])
            })
            .await
    }

    pub async fn set_needs_copy(&self, project: &ProjectId) -> Result<()> {
        let project = project.to_string();
        let upsert = "INSERT INTO runtimes (project_id, copy_layer) VALUES (?, 1) ON CONFLICT DO UPDATE SET copy_layer = 1";
        self.db.call(move |db| db.execute(upsert, [project]).map(drop)).await
    }

    pub async fn forget(&self, id: &LayerId) -> Result<()> {
        let id = id.to_string();
        self.db.call(|db| db.execute("DELETE FROM layers WHERE id = ?", [id]).map(drop)).await
    }

    pub async fn forget_keys_of(&self, project: &ProjectId) -> Result<()> {
        let pattern = format!("{OWN}/{project}/*");
        let delete = "DELETE FROM layer_keys WHERE key GLOB ?";
        self.db.call(move |db| db.execute(delete, [pattern]).map(drop)).await
    }

    /// Forgets idle layers, least recently used first, until the rest fit the budget. Returns the rest.
    pub async fn evict(&self, budget: u64) -> Result<Vec<LayerId>> {
        let this = self.clone();
        self.db
            .call(move |db| {
                let mut oldest_first =
                    db.prepare("SELECT id, bytes FROM layers ORDER BY used_at")?;
                let rows = oldest_first.query_map([], |row| {
                    Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)? as u64))
                })?;
                let rows = rows.collect::<rusqlite::Result<Vec<_>>>()?;
                let mut total: u64 = rows.iter().map(|(_, bytes)| bytes).sum();
                let mut kept = Vec::new();
                for (id, bytes) in rows {
                    match id.parse() {
                        Ok(id) if total <= budget || this.is_leased(&id) => kept.push(id),
                        _ => {
                            db.execute("DELETE FROM layers WHERE id = ?", [id])?;
                            total -= bytes;
                        }
                    }
                }
                Ok(kept)
            })
            .await
    }
}
