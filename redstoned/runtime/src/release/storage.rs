//! The folder of all releases. What no row names is removed, unless a build has claimed it or a
//! backup is at work.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use redstone_common::ids::LayerId;
use redstone_common::{Error, Result, blocking, home, lock};
use redstone_store::Db;
use tokio::sync::{Notify, OwnedRwLockReadGuard, RwLock};

use super::records;
use crate::sealed::bundle;

pub struct Storage {
    db: Db,
    in_use: Arc<RwLock<()>>,
    claimed: Arc<Mutex<Vec<PathBuf>>>,
    /// Rung when something may have been left behind.
    pub untidy: Arc<Notify>,
}

/// While this lasts, no file of any release is removed.
pub struct HeldFiles {
    guard: Option<OwnedRwLockReadGuard<()>>,
    untidy: Arc<Notify>,
}

impl Drop for HeldFiles {
    fn drop(&mut self) {
        self.guard = None;
        self.untidy.notify_one();
    }
}

/// Keeps what a build is making until it is on record, and has it removed otherwise.
pub struct Claim {
    path: PathBuf,
    claimed: Arc<Mutex<Vec<PathBuf>>>,
    untidy: Arc<Notify>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut claimed = lock(&self.claimed);
        if let Some(index) = claimed.iter().position(|path| *path == self.path) {
            claimed.swap_remove(index);
        }
        self.untidy.notify_one();
    }
}

fn is_claimed(claimed: &Mutex<Vec<PathBuf>>, path: &Path) -> bool {
    lock(claimed).contains(&path.with_extension(""))
}

pub fn packages_path(layer: &LayerId) -> PathBuf {
    Path::new(home::RELEASES).join(layer.as_str())
}

impl Storage {
    pub fn new(db: Db) -> Self {
        Self { db, in_use: Arc::default(), claimed: Arc::default(), untidy: Arc::default() }
    }

    pub async fn hold(&self) -> HeldFiles {
        let guard = Some(self.in_use.clone().read_owned().await);
        HeldFiles { guard, untidy: self.untidy.clone() }
    }

    /// It covers drafts too, which have an extension.
    pub fn claim(&self, path: PathBuf) -> Claim {
        lock(&self.claimed).push(path.clone());
        Claim { path, claimed: self.claimed.clone(), untidy: self.untidy.clone() }
    }

    /// Never returns.
    pub async fn keep_tidy(&self) {
        loop {
            if let Ok(_alone) = self.in_use.try_write()
                && let Err(error) = self.tidy().await
            {
                tracing::warn!(%error, "cannot remove the files of old releases");
            }
            self.untidy.notified().await;
        }
    }

    /// A file is claimed before it exists and until it has a row, hence the order.
    async fn tidy(&self) -> Result<()> {
        let list = || {
            let entries = fs::read_dir(home::RELEASES).into_iter().flatten().flatten();
            Ok(Vec::from_iter(entries.map(|entry| entry.path())))
        };
        let mut unwanted = blocking(list).await?;
        unwanted.retain(|path| !is_claimed(&self.claimed, path));
        let mut recorded = HashSet::new();
        for (id, packages) in self.db.read(records::stored).await? {
            recorded.extend(packages.iter().map(packages_path).chain([bundle::folder(&id)]));
        }
        unwanted.retain(|path| !recorded.contains(path));
        let claimed = self.claimed.clone();
        blocking(move || {
            for path in unwanted {
                let removed = match path.is_dir() {
                    true => fs::remove_dir_all(&path),
                    // A build may just have found a use for these packages.
                    false if is_claimed(&claimed, &path) => Ok(()),
                    false => fs::remove_file(&path),
                };
                removed.map_err(|cause| Error::io("tidy the releases", cause))?;
            }
            Ok(())
        })
        .await
    }
}
