//! What an instance's sandbox is started with, and since when it runs.

use std::time::Duration;

use redstone_common::ids::{LayerId, ProjectId, SandboxId};
use redstone_frameworks::{Operation, PackageManager};
use redstone_proto::door::Commit;
use redstone_proto::sandboxd::sandbox_config::Kind;
use redstone_proto::sandboxd::{DevServer, Toolchain};

use crate::project::Survey;
use crate::sandboxes;

/// When the project calls for another recipe, the sandbox is replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub operation: Operation,
    pub framework: String,
    pub manager: PackageManager,
    pub layer: Option<LayerId>,
    pub copy_layer: bool,
    pub app_folder: String,
    pub at_root: bool,
}

impl Recipe {
    pub fn new(survey: &Survey, layer: Option<&LayerId>, copy_layer: bool) -> Self {
        let entry = survey.dev_server();
        Self {
            operation: entry.operation,
            framework: survey.framework.id.to_owned(),
            manager: survey.manager,
            layer: layer.cloned(),
            copy_layer,
            app_folder: survey.app_folder.clone(),
            at_root: entry.at_root,
        }
    }

    pub fn kind(&self, project: Option<&ProjectId>) -> Kind {
        let (framework, package_manager) = (self.framework.clone(), self.manager.into());
        Kind::DevServer(DevServer {
            project_id: project.map(ToString::to_string),
            toolchain: Some(Toolchain { framework, package_manager }),
            operation: self.operation.into(),
            packages: sandboxes::packages(self.layer.as_ref(), self.copy_layer),
            data: None,
        })
    }

    pub fn commit(&self) -> Commit {
        Commit { app_dir: self.app_folder.clone(), at_root: self.at_root, ..Commit::default() }
    }
}

/// A sandbox that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Started {
    pub sandbox: SandboxId,
    pub recipe: Recipe,
    pub at_ms: i64,
}

impl Started {
    pub fn age(&self, now_ms: i64) -> Duration {
        Duration::from_millis((now_ms - self.at_ms).max(0) as u64)
    }
}
