//! What is stored of a preview, so that its URL and its sandbox outlive redstoned.

use std::time::Duration;

use redstone_common::Result;
use redstone_common::ids::{LayerId, PreviewId, ProjectId, SandboxId};
use redstone_proto::sandboxd::sandbox_config::Kind;
use redstone_proto::sandboxd::{DevServer, Toolchain};
use redstone_store::Db;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::project::Survey;
use crate::sandboxes;

/// All that a dev server was started with. When the project calls for another, it is replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    pub operation: i32,
    pub framework: String,
    pub package_manager: i32,
    pub layer: Option<LayerId>,
    pub copy_layer: bool,
    pub app_folder: String,
    pub at_root: bool,
}

impl Recipe {
    pub fn new(survey: &Survey, layer: Option<&LayerId>, copy_layer: bool) -> Self {
        let entry = survey.dev_server();
        Self {
            operation: entry.operation.into(),
            framework: survey.framework.id.to_owned(),
            package_manager: survey.manager.into(),
            layer: layer.cloned(),
            copy_layer,
            app_folder: survey.app_folder.clone(),
            at_root: entry.at_root,
        }
    }

    pub fn kind(&self, project: Option<&ProjectId>) -> Kind {
        let (framework, package_manager) = (self.framework.clone(), self.package_manager);
        Kind::DevServer(DevServer {
            project_id: project.map(ToString::to_string),
            toolchain: Some(Toolchain { framework, package_manager }),
            operation: self.operation,
            packages: sandboxes::packages(self.layer.as_ref(), self.copy_layer),
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Started {
    pub sandbox: SandboxId,
    pub recipe: Recipe,
    pub at_ms: i64,
}

impl Started {
    pub fn now(sandbox: &SandboxId, recipe: Recipe) -> Self {
        Self { sandbox: sandbox.clone(), recipe, at_ms: redstone_store::now() }
    }

    pub fn age(&self) -> Duration {
        Duration::from_millis((redstone_store::now() - self.at_ms).max(0) as u64)
    }
}

pub struct Record {
    pub project: ProjectId,
    pub id: PreviewId,
    pub started: Option<Started>,
}

pub async fn save(
    db: &Db,
    project: &ProjectId,
    id: &PreviewId,
    started: Option<&Started>,
) -> Result<()> {
    let (project, id) = (project.to_string(), id.to_string());
    let started = started.and_then(|started| serde_json::to_string(started).ok());
    let upsert = "INSERT OR REPLACE INTO previews (project_id, id, sandbox) VALUES (?, ?, ?)";
    db.call(move |db| db.execute(upsert, params![project, id, started]).map(drop)).await
}

pub async fn delete(db: &Db, project: &ProjectId) -> Result<()> {
    let project = project.to_string();
    db.call(|db| db.execute("DELETE FROM previews WHERE project_id = ?", [project]).map(drop)).await
}

/// A sandbox whose record cannot be read is left to the reaper, and its preview sleeps.
pub async fn load(db: &Db) -> Result<Vec<Record>> {
    let rows: Vec<(String, String, Option<String>)> = db
        .call(|db| {
            let query = "SELECT project_id, previews.id, sandbox FROM previews \
                JOIN projects ON projects.id = project_id WHERE state = 'ready'";
            db.prepare(query)?.query_map([], |row| row.try_into())?.collect()
        })
        .await?;
    let record = |(project, id, started): (String, String, Option<String>)| {
        let started = started.and_then(|json| serde_json::from_str(&json).ok());
        Ok(Record { project: project.try_into()?, id: id.try_into()?, started })
    };
    rows.into_iter().map(record).collect()
}
