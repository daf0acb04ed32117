//! Snapshots, diffs, and going back to an earlier state.

use redstone_common::{Code, Error, Result, blocking};
use redstone_proto::v1;
use redstone_workspace::{Project, Reason, Restored, Snapshot};

use super::Service;
use crate::caller::Caller;
use crate::names::Name;
use crate::{paging, wire};

impl Service {
    pub async fn create_snapshot(
        &self,
        caller: &Caller,
        request: v1::CreateSnapshotRequest,
    ) -> Result<v1::Snapshot> {
        let project = self.open(caller, &request.project).await?;
        let reason = match request.name.as_str() {
            "" => Reason::Requested,
            name => Reason::Named(Name::parse(name)?.as_str().into()),
        };
        let quotas = self.quotas.clone();
        let take = move |project: &Project| quotas.store(project.id(), || project.snapshot(reason));
        self.change(caller, "snapshot.create", project, take).await.map(describe)
    }

    pub async fn list_snapshots(
        &self,
        caller: &Caller,
        request: v1::ListSnapshotsRequest,
    ) -> Result<v1::SnapshotList> {
        let project = self.open(caller, &request.project).await?;
        let history = blocking(move || project.history()).await?;
        // The oldest go first, so if the token's snapshot has gone, those after it have too.
        let start = paging::after(&request.page_token)?.map_or(0, |last| {
            history.iter().position(|one| one.id == last).map_or(history.len(), |at| at + 1)
        });
        let rest = history.into_iter().skip(start).map(|one| (one.id.clone(), describe(one)));
        let (snapshots, next_page_token) = paging::cut(rest, paging::size(request.page_size));
        Ok(v1::SnapshotList { snapshots, next_page_token })
    }

    pub async fn delete_snapshot(
        &self,
        caller: &Caller,
        request: v1::SnapshotRequest,
    ) -> Result<v1::Snapshot> {
        let project = self.open(caller, &request.project).await?;
        self.change(caller, "snapshot.delete", project, move |project| {
            let snapshot = project.find_snapshot(&request.snapshot)?;
            project.delete_snapshot(&snapshot.id).map(|()| describe(snapshot))
        })
        .await
    }

    pub async fn get_diff(&self, caller: &Caller, request: v1::GetDiffRequest) -> Result<v1::Diff> {
        let project = self.open(caller, &request.project).await?;
        let diff = blocking(move || {
            let given = |name: &str| (!name.is_empty()).then(|| project.find_snapshot(name));
            let from = given(&request.from).unwrap_or_else(|| last_starting_point(&project))?;
            let to = given(&request.to).transpose()?;
            project.diff(Some(&from.id), to.as_ref().map(|to| &to.id))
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
        caller: &Caller,
        request: v1::SnapshotRequest,
    ) -> Result<v1::Restored> {
        let project = self.open(caller, &request.project).await?;
        self.go_back(caller, "project.restore", project, move |project| {
            project.restore(&project.find_snapshot(&request.snapshot)?.id)
        })
        .await
    }

    pub async fn undo(&self, caller: &Caller, request: v1::ProjectRequest) -> Result<v1::Restored> {
        let project = self.open(caller, &request.project).await?;
        self.go_back(caller, "project.undo", project, Project::undo).await
    }

    async fn go_back(
        &self,
        caller: &Caller,
        action: &'static str,
        project: Project,
        restore: impl FnOnce(&Project) -> Result<Restored> + Send + 'static,
    ) -> Result<v1::Restored> {
        let no_task = self.tasks.exclude(project.id())?;
        let restored = self.change(caller, action, project, move |project| {
            let _no_task = no_task;
            restore(project)
        });
        let Restored { to, saved, changes } = restored.await?;
        let changes = wire::changes(&changes);
        Ok(v1::Restored { id: to.id.to_string(), saved: saved.id.to_string(), changes })
    }
}

/// A state that passed is the end of some work, and a diff from there would hide that work.
fn last_starting_point(project: &Project) -> Result<Snapshot> {
    let found = project.history()?.into_iter().find(|one| one.reason != Reason::Passed);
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
