//! A sealed release as an instance's source: its files, and how its server is started (L1).

use redstone_common::ids::{LayerId, ReleaseId};
use redstone_frameworks::{Operation, PackageManager};
use redstone_workspace::Project;

use crate::files_door::{DoorResult, FilesDoor};
use crate::project::Migration;

#[derive(Clone, Debug)]
pub struct Sealed {
    pub id: ReleaseId,
    pub operation: Operation,
    pub framework: String,
    pub manager: PackageManager,
    pub layer: Option<LayerId>,
    pub copy_layer: bool,
    pub app_folder: String,
    pub at_root: bool,
    pub migration: Option<Migration>,
    /// The app's `APP_URL`.
    pub url: String,
}

impl Sealed {
    pub async fn send(&self, _: &Project, _: &mut FilesDoor) -> DoorResult<()> {
        Err(crate::files_door::DoorError::Broken)
    }
}
