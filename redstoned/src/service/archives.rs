//! Making or updating a project from an archive, and exporting its source or its build output.

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result, holding};
use redstone_proto::v1;
use redstone_runtime::{OutputFile, Secrets, Status};
use redstone_workspace::{self as workspace, Updated, Workspaces};
use tokio::sync::mpsc;

use super::Service;
use super::projects::describe;
use crate::access::{Action, Authorized, Caller, Queue, Role};
use crate::catalog::{Naming, Project};
use crate::streams::{Events, Upload, download, notice, produce, progress, relay, send};
use crate::wire;

const NO_OUTPUT: &str = "the build passed, but wrote no file into its framework's output folder, \
    such as dist, build or out; have it write there";

impl Service {
    pub async fn import_project(
        &self,
        caller: &Caller,
        mut request: v1::ImportProjectRequest,
        rest: Events<v1::ImportProjectRequest>,
    ) -> Result<v1::ImportedProject> {
        let naming = Naming::choose(&request.name, &request.suggested_name)?;
        let upload = Upload::new(&mut request, rest);
        let turn = self.queues.enter(Queue::Archive, &caller.user.id).await;
        let fill = |workspaces: &Workspaces, id: &ProjectId| workspaces.import(id, upload);
        let (record, imported) =
            holding(Some(turn), self.add(caller, "project.import", naming, fill)).await?;
        Ok(self.describe_import(record, imported.warnings).await)
    }

    pub(super) async fn describe_import(
        &self,
        record: Project,
        warnings: Vec<String>,
    ) -> v1::ImportedProject {
        let (framework, doubts) = self.framework(&record.id).await;
        let v1::Project { id, name, created_at, .. } = describe(record, Role::Owner);
        v1::ImportedProject {
            id,
            name,
            created_at,
            framework,
            warnings: [warnings, doubts].concat(),
        }
    }

    pub async fn update_project(
        &self,
        project: Authorized<Project>,
        mut request: v1::UpdateProjectRequest,
        rest: Events<v1::UpdateProjectRequest>,
    ) -> Result<v1::UpdatedProject> {
        let (upload, no_task) = (Upload::new(&mut request, rest), self.tasks.exclude(&project.id)?);
        let (workspaces, quotas) = (self.workspaces.clone(), self.quotas.clone());
        let updating = project.with_files(move |files| {
            let (_no_task, staged) = (no_task, workspaces.stage(files, upload)?);
            let present = files.tree()?;
            // What it replaces stays in the history.
            let new = staged.tree.iter().filter(|(path, entry)| present.get(*path) != Some(entry));
            let growth = new.map(|(_, entry)| entry.size).sum();
            let updated = quotas.grow(files.id(), growth, || files.replace_with(&staged))?;
            let secrets = staged.other_secrets.iter().map(|path| {
                format!(
                    "left out {path}: an update changes no secret file; `redstone put` sets one"
                )
            });
            Ok((updated, Vec::from_iter(staged.warnings.iter().cloned().chain(secrets))))
        });
        let (Updated { saved, changes }, warnings) = updating.await?;
        let v1::ImportedProject { id, name, framework, warnings, .. } =
            self.describe_import(Project::clone(&project), warnings).await;
        let (changes, saved) =
            (wire::changes(&changes), saved.map(|it| it.id.to_string()).unwrap_or_default());
        Ok(v1::UpdatedProject { id, name, framework, warnings, changes, saved })
    }

    pub async fn export_project(
        &self,
        project: Authorized<Project>,
        request: v1::ExportProjectRequest,
    ) -> Result<Events<v1::DownloadEvent>> {
        if request.build {
            project.refine(Action::ExportBuild)?;
        }
        // A build can put a secret's value into its output (U9).
        let secrets = if project.is_callers_own() { Secrets::Real } else { Secrets::Placeholder };
        let (service, files) = (self.clone(), project.files().await?);
        let added = match (request.standalone, request.build) {
            (true, true) => return Err(Error::invalid("choose one of standalone and build")),
            (true, false) => self.runtime.apps().standalone_files(&project.id).await?,
            (false, _) => Vec::new(),
        };
        Ok(produce(|to| async move {
            if request.build && service.export_build(&files, secrets, &to).await? {
                return Ok(());
            }
            download(&to, move |sink| files.export_zip_with(&added, sink).map(drop)).await
        }))
    }

    /// False, with no data sent, if the project has no build: its source is then what runs.
    async fn export_build(
        &self,
        source: &workspace::Project,
        secrets: Secrets,
        to: &mpsc::Sender<v1::DownloadEvent>,
    ) -> Result<bool> {
        let (built, mut files) = mpsc::channel::<OutputFile>(1);
        let (passed, verdict) = tokio::sync::oneshot::channel();
        let build = async {
            let building = |news| async move {
                self.runtime.build_output(source.id(), secrets, &news, built).await
            };
            let (status, passed) = (relay(to, progress, building).await?.status, passed);
            match status {
                Status::Passed => Ok(passed.send(()).is_ok()),
                Status::Failed => Err(Error::new(
                    Code::BuildFailed,
                    "the build failed, so there is nothing to export; see `redstone run PROJECT build`",
                )),
                Status::Unavailable => {
                    send(to, notice("Exporting the source instead.".into())).await.map(|()| false)
                }
            }
        };
        let (source, notices) = (source.clone(), to.clone());
        let pack = download(to, move |sink| {
            let (mut zip, mut is_empty) = (source.zip_builder(sink)?, true);
            while let Some(file) = files.blocking_recv() {
                is_empty = false;
                if let Some(warning) = zip.add(&file.path, file.executable, &file.content)? {
                    notices.blocking_send(notice(warning)).ok();
                }
            }
            // Only the output of a build that passed becomes a valid zip.
            match verdict.blocking_recv() {
                Ok(()) if is_empty => Err(Error::new(Code::BuildFailed, NO_OUTPUT)),
                Ok(()) => zip.finish().map(drop),
                Err(_) => Ok(()),
            }
        });
        tokio::try_join!(biased; pack, build).map(|((), was_built)| was_built)
    }
}
