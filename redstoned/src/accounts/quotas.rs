//! Holds each project's owner to their quotas of projects, storage and previews (U7).

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redstone_common::config::Quota;
use redstone_common::ids::{ProjectId, UserId};
use redstone_common::{Code, Error, Result, blocking, lock};
use redstone_runtime::{PreviewState, PreviewStatus, Progress, Runtime};
use redstone_store::Db;
use redstone_workspace::{Project, ProjectPath, Workspaces};
use tokio::runtime::Handle;

use super::limits::Allowance;
use super::users::{self, User};
use crate::rows::id_at;

/// How long the size of a project that is not being written is trusted.
const MEASURE_AGAIN: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Quotas {
    db: Db,
    workspaces: Workspaces,
    runtime: Runtime,
    defaults: Quota,
    ledgers: Arc<Mutex<HashMap<UserId, Arc<Ledger>>>>,
}

/// One user's. Its locks keep racing requests from passing a quota together.
#[derive(Default)]
struct Ledger {
    sizes: Mutex<HashMap<ProjectId, (u64, Instant)>>,
    admitting: tokio::sync::Mutex<()>,
    /// Admitted, and perhaps not yet known to the runtime.
    starting: Mutex<Vec<ProjectId>>,
}

struct Owner {
    id: UserId,
    allowance: Allowance,
    ledger: Arc<Ledger>,
}

/// What one user's projects come to.
pub struct Usage {
    pub projects: usize,
    pub storage_bytes: u64,
    pub previews: usize,
}

/// Counts a project's preview for as long as it lives.
struct Place(Arc<Ledger>, ProjectId);

impl Drop for Place {
    fn drop(&mut self) {
        let mut starting = lock(&self.0.starting);
        if let Some(index) = starting.iter().position(|project| *project == self.1) {
            starting.swap_remove(index);
        }
    }
}

impl Quotas {
    pub fn new(db: Db, workspaces: Workspaces, runtime: Runtime, defaults: Quota) -> Self {
        Self { db, workspaces, runtime, defaults, ledgers: Arc::default() }
    }

    /// Runs `fill` for a project that has a row and no folder yet. Blocks.
    pub fn create<T>(&self, project: &ProjectId, fill: impl FnOnce() -> Result<T>) -> Result<T> {
        let owner = self.owner(project)?;
        if let Some(most) = owner.allowance.projects {
            // Of racing newcomers, the first to have had a row win.
            let place = self.projects(&owner)?.iter().position(|other| other == project);
            if place.is_none_or(|place| place >= most as usize) {
                return Err(exceeded(format!("projects ({most})"), most, "delete one"));
            }
        }
        let filled = fill()?;
        self.store(project, || Ok(filled))
    }

    /// Runs `work`, which stores an unknown amount, unless the owner is out of storage. Blocks.
    pub fn store<T>(&self, project: &ProjectId, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.grow(project, 1, work)
    }

    /// Runs `write`, which makes `path` this many `bytes` long, if the owner has room. Blocks.
    pub fn write<T>(
        &self,
        project: &Project,
        path: &ProjectPath,
        bytes: usize,
        write: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (bytes, is_secret) = (bytes as u64, project.is_secret(path)?);
        let old = match is_secret {
            true => {
                project.secret_paths()?.into_iter().find(|(one, _)| one == path).map(|one| one.1)
            }
            false => project.tree()?.get(path).map(|entry| entry.size),
        };
        let growth = bytes.saturating_sub(old.unwrap_or(0));
        // What a source file held stays as a version.
        self.with_room(project.id(), growth, if is_secret { growth } else { bytes }, write)
    }

    /// Runs `work`, which stores `growth` more bytes, if the owner has room. Blocks.
    pub fn grow<T>(
        &self,
        project: &ProjectId,
        growth: u64,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.with_room(project, growth, growth, work)
    }

    /// Earlier versions of files make way for `wanted` bytes. Only `needed` must fit, so that a
    /// user at their quota can still shrink a file.
    fn with_room<T>(
        &self,
        project: &ProjectId,
        needed: u64,
        wanted: u64,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let owner = self.owner(project)?;
        let Some(mebibytes) = owner.allowance.storage_mb.filter(|_| wanted > 0) else {
            return work();
        };
        let (most, mut sizes) = (u64::from(mebibytes) << 20, lock(&owner.ledger.sizes));
        sizes.retain(|other, (_, at)| other != project && at.elapsed() < MEASURE_AGAIN);
        let (mut excess, mut projects) = (0, Vec::new());
        if self.used(&owner, &mut sizes)? + wanted > most {
            // Only fresh figures may refuse: the user may just have made room in another project.
            sizes.clear();
            let used = self.used(&owner, &mut sizes)?;
            let open = |id: &ProjectId| self.workspaces.project(id).ok();
            projects.extend(sizes.drain().filter_map(|(id, _)| open(&id)));
            let versions = projects.iter().flat_map(|one| one.versions(None).unwrap_or_default());
            if needed > 0 && used + needed > most + versions.map(|one| one.size).sum::<u64>() {
                let advice = "delete files, data, snapshots, releases or projects";
                return Err(exceeded(format!("storage ({mebibytes} MiB)"), mebibytes, advice));
            }
            excess = (used + wanted).saturating_sub(most);
        }
        sizes.remove(project);
        // Only afterwards: the work may be refused, or may need one of those versions.
        let done = work()?;
        for project in projects {
            excess = excess.saturating_sub(project.drop_versions(excess).unwrap_or(0));
        }
        Ok(done)
    }

    /// Blocks.
    pub fn usage(&self, user: User) -> Result<Usage> {
        let owner = self.account_of(user);
        let (projects, mut sizes) = (self.projects(&owner)?, lock(&owner.ledger.sizes));
        sizes.retain(|_, (_, at)| at.elapsed() < MEASURE_AGAIN);
        let is_live = |id: &&ProjectId| self.runtime.preview(id).state != PreviewState::Stopped;
        Ok(Usage {
            projects: projects.len(),
            storage_bytes: self.used(&owner, &mut sizes)?,
            previews: projects.iter().filter(is_live).count(),
        })
    }

    /// Runs `work`, which makes `heir` the project's owner, if the project fits in their quotas. Blocks.
    pub fn hand_over<T>(
        &self,
        project: &ProjectId,
        heir: &User,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let owner = self.account_of(heir.clone());
        let no_room = |quota: String| {
            let message = format!(
                "{} has no room for it in their quota of {quota}; ask an admin for more",
                heir.name
            );
            Err(Error::new(Code::QuotaExceeded, message))
        };
        let mut sizes = lock(&owner.ledger.sizes);
        let owned = self.projects(&owner)?.len();
        if let Some(most) = owner.allowance.projects.filter(|most| owned >= *most as usize) {
            return no_room(format!("projects ({most})"));
        }
        if let Some(mebibytes) = owner.allowance.storage_mb {
            sizes.clear();
            if self.used(&owner, &mut sizes)? + self.all_of(project)? > u64::from(mebibytes) << 20 {
                return no_room(format!("storage ({mebibytes} MiB)"));
            }
        }
        work()
    }

    /// What one project adds to its owner's storage.
    fn all_of(&self, project: &ProjectId) -> Result<u64> {
        let releases = self.runtime.apps().releases(project);
        // Its releases mostly share one copy of their packages.
        let packages = releases.iter().map(|release| release.packages_bytes).max().unwrap_or(0);
        let released = packages + releases.iter().map(|release| release.bytes).sum::<u64>();
        Ok(self.in_database("id", project.as_str())? + self.on_disk(project)? + released)
    }

    /// The tasks and git records of the projects that have `value` in `column`.
    fn in_database(&self, column: &'static str, value: &str) -> Result<u64> {
        let sql = format!(
            "SELECT coalesce(sum(task_bytes
                + (SELECT coalesce(sum(bytes), 0) FROM git_bytes WHERE project_id = projects.id)), 0)
            FROM projects WHERE {column} = ?1 AND state != 'deleting'"
        );
        let bytes: i64 = self
            .db
            .call_blocking(|db| db.prepare_cached(&sql)?.query_row([value], |row| row.get(0)))?;
        Ok(u64::try_from(bytes).unwrap_or(0))
    }

    /// A project's files, history and data.
    fn on_disk(&self, project: &ProjectId) -> Result<u64> {
        let files = self.workspaces.project(project)?.disk_usage()?.total_bytes();
        Ok(files + Handle::current().block_on(self.runtime.data().stored_bytes(project))?)
    }

    /// The projects that a user owns. Blocks.
    pub fn projects_of(&self, user: User) -> Result<Vec<ProjectId>> {
        self.projects(&self.account_of(user))
    }

    fn used(&self, owner: &Owner, sizes: &mut HashMap<ProjectId, (u64, Instant)>) -> Result<u64> {
        let mut total = self.in_database("owner", owner.id.as_str())?;
        total += self.runtime.apps().bytes_of(&owner.id)?;
        for id in self.projects(owner)? {
            if !sizes.contains_key(&id) {
                match self.on_disk(&id) {
                    Ok(bytes) => sizes.insert(id.clone(), (bytes, Instant::now())),
                    // It is being made or deleted.
                    Err(error) if error.code == Code::NotFound => continue,
                    Err(error) => return Err(error),
                };
            }
            total += sizes[&id].0;
        }
        Ok(total)
    }

    /// The only way to start a preview.
    pub async fn start_preview(
        &self,
        project: &ProjectId,
        news: &Progress,
    ) -> Result<PreviewStatus> {
        let _place = self.admit_preview(project).await?;
        self.runtime.start_preview(project, news).await
    }

    /// Any request wakes a sleeping preview, so those count too, and one is stopped to make room.
    async fn admit_preview(&self, project: &ProjectId) -> Result<Option<Place>> {
        let (quotas, id) = (self.clone(), project.clone());
        let found = blocking(move || {
            let owner = quotas.owner(&id)?;
            let most = owner.allowance.previews;
            most.map(|most| Ok((most, quotas.projects(&owner)?, owner.ledger))).transpose()
        });
        let Some((most, projects, ledger)) = found.await? else { return Ok(None) };
        let turn = ledger.admitting.lock().await;
        let starting = lock(&ledger.starting).clone();
        let state = |id: &ProjectId| match starting.contains(id) {
            true => PreviewState::Starting,
            false => self.runtime.preview(id).state,
        };
        if state(project) == PreviewState::Stopped {
            let live: Vec<_> =
                projects.iter().filter(|id| state(id) != PreviewState::Stopped).collect();
            let excess = (live.len() + 1).saturating_sub(most as usize);
            let is_idle =
                |id: &&ProjectId| matches!(state(id), PreviewState::Asleep | PreviewState::Failed);
            let idle: Vec<_> = live.into_iter().filter(is_idle).take(excess).collect();
            if idle.len() < excess {
                return Err(exceeded(format!("live previews ({most})"), most, "stop one"));
            }
            for id in idle {
                self.runtime.stop_preview(id).await?;
            }
        }
        lock(&ledger.starting).push(project.clone());
        drop(turn);
        Ok(Some(Place(ledger, project.clone())))
    }

    fn owner(&self, project: &ProjectId) -> Result<Owner> {
        let user = self.db.call_blocking(|db| users::owner_of(db, project))?;
        Ok(self.account_of(user.ok_or_else(redstone_store::project_deleted)?))
    }

    fn account_of(&self, user: User) -> Owner {
        let ledger = lock(&self.ledgers).entry(user.id.clone()).or_default().clone();
        Owner { allowance: user.allowance(&self.defaults), id: user.id, ledger }
    }

    /// Oldest first, with those that are being made.
    fn projects(&self, owner: &Owner) -> Result<Vec<ProjectId>> {
        let sql = "SELECT id FROM projects WHERE owner = ?1 AND state != 'deleting' ORDER BY rowid";
        self.db.call_blocking(|db| {
            db.prepare_cached(sql)?.query_map([owner.id.as_str()], |row| id_at(row, 0))?.collect()
        })
    }
}

fn exceeded(quota: String, most: u32, advice: &str) -> Error {
    let advice = if most == 0 { String::new() } else { format!("{advice}, or ") };
    let message = format!("this would pass the quota of {quota}; {advice}ask an admin for more");
    Error::new(Code::QuotaExceeded, message)
}
