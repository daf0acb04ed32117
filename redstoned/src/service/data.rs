//! What an app keeps: its size, kept paths, snapshots, export and import.

use std::io;

use futures_util::{StreamExt, stream};
use redstone_common::ids::SnapshotId;
use redstone_common::{Error, Result, blocking, held, holding, request_id};
use redstone_proto::v1;
use redstone_runtime::{DataSnapshot, SnapshotReason};
use redstone_workspace::{self as workspace, Environment, Reason};
use tokio_util::io::StreamReader;

use super::Service;
use crate::access::Authorized;
use crate::catalog::Project;
use crate::paging::Page;
use crate::streams::{Events, Upload, download_async, notice, produce, send};
use crate::wire;

impl Service {
    pub async fn get_data(
        &self,
        project: Authorized<Project>,
        request: v1::DataRequest,
    ) -> Result<v1::DataStatus> {
        let data = self.runtime.data();
        let status = data.status(&project.id, Environment::published_if(request.published)).await?;
        Ok(v1::DataStatus {
            bytes: status.bytes,
            cap_bytes: status.cap_bytes,
            kernel_capped: status.is_kernel_capped,
            has_postgres: status.has_postgres,
            postgres_wanted: status.postgres_wanted.unwrap_or_default(),
            kept_paths: data.kept(&project.id).await?,
            unkept_paths: data.unkept(&project.id).await?,
            snapshot_bytes: status.snapshot_bytes,
            full: status.is_full,
        })
    }

    pub async fn keep_path(
        &self,
        project: Authorized<Project>,
        request: v1::KeptPathRequest,
    ) -> Result<v1::KeptPaths> {
        self.runtime.keep(&project.id, &request.path).await?;
        Ok(v1::KeptPaths { kept_paths: self.runtime.data().kept(&project.id).await? })
    }

    pub async fn unkeep_path(
        &self,
        project: Authorized<Project>,
        request: v1::KeptPathRequest,
    ) -> Result<v1::KeptPaths> {
        let (data, id) = (self.runtime.data().clone(), project.id.clone());
        to_the_end(async move { data.unkeep(&id, &request.path).await }).await?;
        Ok(v1::KeptPaths { kept_paths: self.runtime.data().kept(&project.id).await? })
    }

    pub async fn create_data_snapshot(
        &self,
        project: Authorized<Project>,
        request: v1::DataRequest,
    ) -> Result<v1::DataSnapshot> {
        let (data, environment) =
            (self.runtime.data(), Environment::published_if(request.published));
        self.check_room(&project, data.size(&project.id, environment).await?).await?;
        data.snapshot(&project.id, environment, SnapshotReason::Requested).await.map(describe)
    }

    pub async fn list_data_snapshots(
        &self,
        project: Authorized<Project>,
        request: v1::ListDataSnapshotsRequest,
    ) -> Result<v1::DataSnapshotList> {
        let environment = Environment::published_if(request.published);
        let items = format!("{} data snapshots", environment.as_str());
        let page: Page<i64> =
            Page::of(&items, &project.id, request.page_size, &request.page_token)?;
        let mut all = self.runtime.data().snapshots(&project.id, environment).await?;
        // Every task of an app without data would otherwise be listed.
        all.retain(|one| {
            let is_before_edits =
                matches!(one.reason, SnapshotReason::BeforeTask | SnapshotReason::BeforeEdits);
            (one.bytes > 0 || !is_before_edits) && page.after.is_none_or(|last| one.number < last)
        });
        let (snapshots, next_page_token) =
            page.cut(all.into_iter().map(|one| (one.number, describe(one))));
        Ok(v1::DataSnapshotList { snapshots, next_page_token })
    }

    pub async fn delete_data_snapshot(
        &self,
        project: Authorized<Project>,
        request: v1::DataSnapshotRequest,
    ) -> Result<v1::DataSnapshot> {
        let (data, environment) =
            (self.runtime.data(), Environment::published_if(request.published));
        let snapshot = data.find_snapshot(&project.id, environment, &request.snapshot).await?;
        data.delete_snapshot(snapshot.clone()).await.map(|()| describe(snapshot))
    }

    pub async fn restore_data(
        &self,
        project: Authorized<Project>,
        request: v1::DataSnapshotRequest,
    ) -> Result<v1::DataReplaced> {
        let (data, id) = (self.runtime.data().clone(), project.id.clone());
        let environment = Environment::published_if(request.published);
        let to = data.find_snapshot(&id, environment, &request.snapshot).await?;
        let then = to.undo_point.clone();
        let undo_point = project.with_files(move |files| way_back_from(files, then)).await?;
        let restored = to.id.to_string();
        let restoring = async move { data.restore(&id, environment, &to.id, undo_point).await };
        Ok(v1::DataReplaced { id: restored, ..replaced(to_the_end(restoring).await?) })
    }

    pub async fn reset_data(
        &self,
        project: Authorized<Project>,
        request: v1::DataRequest,
    ) -> Result<v1::DataReplaced> {
        let (data, id) = (self.runtime.data().clone(), project.id.clone());
        let environment = Environment::published_if(request.published);
        to_the_end(async move { data.reset(&id, environment).await }).await.map(replaced)
    }

    pub async fn export_data(
        &self,
        project: Authorized<Project>,
        request: v1::DataRequest,
    ) -> Result<Events<v1::DownloadEvent>> {
        let (data, id) = (self.runtime.data().clone(), project.id.clone());
        let environment = Environment::published_if(request.published);
        Ok(produce(|to| async move {
            let export = |mut sink| async move { data.export(&id, environment, &mut sink).await };
            for text in download_async(&to, export).await? {
                send(&to, notice(text)).await?;
            }
            Ok(())
        }))
    }

    pub async fn import_data(
        &self,
        project: Authorized<Project>,
        mut request: v1::ImportDataRequest,
        rest: Events<v1::ImportDataRequest>,
    ) -> Result<v1::DataReplaced> {
        let (data, id) = (self.runtime.data().clone(), project.id.clone());
        let environment = Environment::published_if(request.published);
        self.check_room(&project, 1).await?;
        let parts = stream::try_unfold(Upload::new(&mut request, rest), async |mut upload| {
            let part = upload.next_in_time().await.map_err(io::Error::other)?;
            io::Result::Ok(part.map(|part| (io::Cursor::new(part), upload)))
        });
        let loaded = data.load(&id, environment, &mut StreamReader::new(parts.boxed())).await?;
        self.check_room(&project, loaded.bytes).await?;
        let warnings = loaded.notices.clone();
        let saved = to_the_end(async move { data.import(&id, environment, loaded).await }).await?;
        Ok(v1::DataReplaced { warnings, ..replaced(saved) })
    }

    /// Gives a new fork the original's kept paths and PostgreSQL, and on request its preview's data.
    pub(super) async fn fork_data(&self, from: &Project, to: &Project, copy: bool) -> Result<()> {
        let data = self.runtime.data();
        data.copy_settings(&from.id, &to.id).await?;
        if !copy {
            return Ok(());
        }
        self.check_room(to, data.size(&from.id, Environment::Preview).await?).await?;
        let held = data.exclusive(&to.id, Environment::Preview).await?;
        data.copy_into(&held, &from.id).await.map_err(|Error { code, message }| {
            Error::new(code, format!("no fork was made, since the data was not copied: {message}"))
        })
    }

    async fn check_room(&self, project: &Project, bytes: u64) -> Result<()> {
        let (quotas, id) = (self.quotas.clone(), project.id.clone());
        blocking(move || quotas.grow(&id, bytes, || Ok(()))).await
    }
}

/// A caller who hangs up must not leave the app stopped, or its data half replaced.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    request_id::to_the_end(holding(held(), work)).await
}

/// If the files have just gone back to `then`, the snapshot that a second undo would restore.
fn way_back_from(
    files: &workspace::Project,
    then: Option<SnapshotId>,
) -> Result<Option<SnapshotId>> {
    Ok(files.history()?.into_iter().next().and_then(|newest| match newest.reason {
        Reason::BeforeUndo(to) | Reason::BeforeRestore(to) if Some(&to) == then.as_ref() => {
            Some(newest.id)
        }
        _ => None,
    }))
}

fn replaced(saved: DataSnapshot) -> v1::DataReplaced {
    v1::DataReplaced { id: saved.id.to_string(), saved: saved.id.to_string(), warnings: Vec::new() }
}

pub(super) fn describe(snapshot: DataSnapshot) -> v1::DataSnapshot {
    v1::DataSnapshot {
        id: snapshot.id.to_string(),
        created_at: wire::time(snapshot.created_at),
        reason: snapshot.reason.as_str().into(),
        task: snapshot.task.map(|task| task.to_string()).unwrap_or_default(),
        bytes: snapshot.bytes,
    }
}
