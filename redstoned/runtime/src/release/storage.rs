//! The folder of all releases. What no row names is removed, unless a build or a backup is at work.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redstone_common::ids::LayerId;
use redstone_common::{Error, Result, blocking, home};
use redstone_store::Db;
use tokio::sync::{Notify, OwnedRwLockReadGuard, RwLock};

use super::records;
use crate::sealed::bundle;

pub struct Storage {
    db: Db,
    in_use: Arc<RwLock<()>>,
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

pub fn packages_path(layer: &LayerId) -> PathBuf {
    Path::new(home::RELEASES).join(layer.as_str())
}

impl Storage {
    pub fn new(db: Db) -> Self {
        Self { db, in_use: Arc::default(), untidy: Arc::default() }
    }

    pub async fn hold(&self) -> HeldFiles {
        let guard = Some(self.in_use.clone().read_owned().await);
        HeldFiles { guard, untidy: self.untidy.clone() }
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

    async fn tidy(&self) -> Result<()> {
        let mut wanted = HashSet::new();
        for (id, packages) in self.db.read(records::stored).await? {
            wanted.extend(packages.iter().map(packages_path).chain([bundle::folder(&id)]));
        }
        let sweep = move || {
            for entry in fs::read_dir(home::RELEASES).into_iter().flatten() {
                match entry?.path() {
                    path if wanted.contains(&path) => {}
                    path if path.is_dir() => fs::remove_dir_all(path)?,
                    path => fs::remove_file(path)?,
                }
            }
            Ok(())
        };
        blocking(move || sweep().map_err(|cause| Error::io("tidy the releases", cause))).await
    }
}
