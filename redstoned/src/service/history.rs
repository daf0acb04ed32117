//! Snapshots, diffs, and going back to an earlier state.

use redstone_common::{Code, Error, Result};
use redstone_proto::v1;
use redstone_workspace::{self as workspace, Reason, Restored, Snapshot};

use super::Service;
use crate::access::Authorized;
use crate::catalog::Project;
use crate::names::Name;
use crate::paging::Page;
use crate::wire;

impl Service {
    pub async fn create_snapshot(
        &self,
        project: Authorized<Project>,
        request: v1::CreateSnapshotRequest,
    ) -> Result<v1::Snapshot> {
        let reason = match request.name.as_str() {
            "" => Reason::Requested,
            name => Reason::Named(Name::parse(name)?.as_str().into()),
        };
        let quotas = self.quotas.clone();
        let taking =
            project.with_files(move |files| quotas.store(files.id(), || files.snapshot(reason)));
        taking.await.map(describe)
    }

    pub async fn list_snapshots(
        &self,
        project: Authorized<Project>,
        request: v1::ListSnapshotsRequest,
    ) -> Result<v1::SnapshotList> {
        let page = Page::of("snapshots", &project.id, request.page_size, &request.page_token)?;
        let history = project.with_files(workspace::Project::history).await?;
        // The oldest go first, so if the token's snapshot has gone, those after it have too.
        let start = page.after.as_ref().map_or(0, |last| {
            history.iter().position(|one| one.id == *last).map_or(history.len(), |at| at + 1)
        });
        let rest = history.into_iter().skip(start).map(|one| (one.id.clone(), describe(one)));
        let (snapshots, next_page_token) = page.cut(rest);
        Ok(v1::SnapshotList { snapshots, next_page_token })
    }

    pub async fn delete_snapshot(
        &self,
        project: Authorized<Project>,
        request: v1::SnapshotRequest,
    ) -> Result<v1::Snapshot> {
        let deleting = project.with_files(move |files| {
            let snapshot = files.find_snapshot(&request.snapshot)?;
            files.delete_snapshot(&snapshot.id).map(|()| describe(snapshot))
        });
        deleting.await
    }

    pub async fn get_diff(
        &self,
        project: Authorized<Project>,
        request: v1::GetDiffRequest,
    ) -> Result<v1::Diff> {
        let diff = project.with_files(move |files| {
            let given = |name: &str| (!name.is_empty()).then(|| files.find_snapshot(name));
            let from = given(&request.from).unwrap_or_else(|| last_starting_point(files))?;
            let to = given(&request.to).transpose()?;
            files.diff(Some(&from.id), to.as_ref().map(|to| &to.id))
        });
        let diff = diff.await?;
        Ok(v1::Diff {
            changes: wire::changes(&diff.changes),
            diff: diff.text,
            truncated: diff.truncated,
        })
    }

    pub async fn restore_snapshot(
        &self,
        project: Authorized<Project>,
        request: v1::SnapshotRequest,
    ) -> Result<v1::Restored> {
        self.go_back(project, move |files| {
            files.restore(&files.find_snapshot(&request.snapshot)?.id)
        })
        .await
    }

    pub async fn undo(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::Restored> {
        self.go_back(project, workspace::Project::undo).await
    }

    async fn go_back(
        &self,
        project: Authorized<Project>,
        restore: impl FnOnce(&workspace::Project) -> Result<Restored> + Send + 'static,
    ) -> Result<v1::Restored> {
        let (no_task, remotes) = (self.tasks.exclude(&project.id)?, self.remotes.clone());
        let (tasks, runtime) = (self.tasks.clone(), tokio::runtime::Handle::current());
        let restored = project.with_files(move |files| {
            let _no_task = no_task;
            let restored = restore(files)?;
            // Here, so that it happens even if the caller hangs up, and before the next restore.
            runtime.block_on(tasks.follow_restore(files.id(), &files.history()?));
            remotes.follow_restore(files, &restored).map(|()| restored)
        });
        let Restored { to, saved, changes } = restored.await?;
        let data = self.runtime.data().snapshot_at(&project.id, &to.id).await?;
        Ok(v1::Restored {
            id: to.id.to_string(),
            saved: saved.id.to_string(),
            changes: wire::changes(&changes),
            data_snapshot: data.map(super::data::describe),
        })
    }
}

/// A state that passed is the end of some work, and a diff from there would hide that work.
fn last_starting_point(files: &workspace::Project) -> Result<Snapshot> {
    let found = files.history()?.into_iter().find(|one| one.reason != Reason::Passed);
    found.ok_or_else(|| {
        let advice = "take one with `redstone snapshot`";
        Error::new(Code::NotFound, format!("there is no snapshot to compare with; {advice}"))
    })
}

fn describe(snapshot: Snapshot) -> v1::Snapshot {
    let mut described = v1::Snapshot {
        id: snapshot.id.to_string(),
        created_at: wire::time(snapshot.created_ms),
        reason: snapshot.reason.as_str().into(),
        files: snapshot.files as u32,
        bytes: snapshot.bytes,
        ..Default::default()
    };
    match snapshot.reason {
        Reason::Named(name) => described.name = name,
        Reason::BeforeTask(task) => described.task = task.to_string(),
        _ => {}
    }
    described
}
