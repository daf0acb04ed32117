//! Making, listing, renaming and deleting projects.

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result, blocking, request_id};
use redstone_proto::v1;
use redstone_workspace::Workspaces;

use super::Service;
use crate::accounts::audit::Target;
use crate::caller::Caller;
use crate::catalog::{Naming, Record};
use crate::names::Name;
use crate::{paging, starters};

impl Service {
    pub async fn list_starters(
        &self,
        _: &Caller,
        _: v1::ListStartersRequest,
    ) -> Result<v1::StarterList> {
        Ok(v1::StarterList { starters: starters::names() })
    }

    pub async fn create_project(
        &self,
        caller: &Caller,
        request: v1::CreateProjectRequest,
    ) -> Result<v1::Project> {
        let name = Name::parse(&request.name)?;
        let files = starters::files(&request.starter, &name)?;
        let fill = |workspaces: &Workspaces, id: &ProjectId| workspaces.create(id, files);
        Ok(self.add(caller, "project.create", Naming::Exactly(name), fill).await?.0.into())
    }

    pub async fn fork_project(
        &self,
        caller: &Caller,
        request: v1::ForkProjectRequest,
    ) -> Result<v1::Project> {
        let original = self.find(caller, &request.project).await?;
        let naming = Naming::choose(&request.name, &original.name)?;
        let fill = move |workspaces: &Workspaces, id: &ProjectId| workspaces.fork(&original.id, id);
        Ok(self.add(caller, "project.fork", naming, fill).await?.0.into())
    }

    /// Every new project comes through here.
    pub(super) async fn add<T: Send + 'static>(
        &self,
        caller: &Caller,
        action: &'static str,
        naming: Naming,
        fill: impl FnOnce(&Workspaces, &ProjectId) -> Result<T> + Send + 'static,
    ) -> Result<(Record, T)> {
        let (catalog, quotas, owner) =
            (self.catalog.clone(), self.quotas.clone(), caller.user.id.clone());
        let fill = move |workspaces: &Workspaces, id: &ProjectId| {
            quotas.create(id, || fill(workspaces, id))
        };
        let (record, filled) = blocking(move || catalog.add(&owner, &naming, fill)).await?;
        self.audit(caller, action, Target::Project(&record.id)).await;
        tracing::info!(%caller, project = %record.id, "made a project");
        Ok((record, filled))
    }

    pub async fn list_projects(
        &self,
        caller: &Caller,
        request: v1::ListProjectsRequest,
    ) -> Result<v1::ProjectList> {
        let owner = match request.user.as_str() {
            "" => caller.user.id.clone(),
            user if caller.is_operator() => self.user(user).await?.id,
            _ => {
                let message = "only root and the home's owner may list another user's projects";
                return Err(Error::new(Code::PermissionDenied, message));
            }
        };
        let (after, size) = (paging::after(&request.page_token)?, paging::size(request.page_size));
        let catalog = self.catalog.clone();
        let records = blocking(move || catalog.list(&owner, after, size + 1)).await?;
        let keyed = records.into_iter().map(|record| (record.order, record.into()));
        let (projects, next_page_token) = paging::cut(keyed, size);
        Ok(v1::ProjectList { projects, next_page_token })
    }

    pub async fn get_project(
        &self,
        caller: &Caller,
        request: v1::ProjectRequest,
    ) -> Result<v1::ProjectDetails> {
        let record = self.find(caller, &request.project).await?;
        let (workspaces, id) = (self.workspaces.clone(), record.id.clone());
        let tree = blocking(move || workspaces.project(&id)?.tree()).await?;
        let (files, bytes) = (tree.len() as u32, tree.values().map(|entry| entry.size).sum());
        let (framework, warnings) = self.framework(&record.id).await;
        let v1::Project { id, name, created_at } = record.into();
        Ok(v1::ProjectDetails { id, name, created_at, framework, warnings, files, bytes })
    }

    /// A project that cannot run is still a project, so the reason is only a warning.
    pub(super) async fn framework(&self, id: &ProjectId) -> (String, Vec<String>) {
        match self.runtime.framework(id).await {
            Ok(detected) => (detected.framework.into(), detected.warnings),
            Err(error) => (String::new(), vec![error.message]),
        }
    }

    pub async fn rename_project(
        &self,
        caller: &Caller,
        request: v1::RenameProjectRequest,
    ) -> Result<v1::Project> {
        let record = self.find(caller, &request.project).await?;
        let (catalog, name) = (self.catalog.clone(), Name::parse(&request.name)?);
        let renamed = blocking(move || catalog.rename(&record, &name)).await?;
        self.audit(caller, "project.rename", Target::Project(&renamed.id)).await;
        Ok(renamed.into())
    }

    pub async fn delete_project(
        &self,
        caller: &Caller,
        request: v1::ProjectRequest,
    ) -> Result<v1::Project> {
        let record = self.find(caller, &request.project).await?;
        self.audit(caller, "project.delete", Target::Project(&record.id)).await;
        request_id::to_the_end(self.clone().delete(record.id.clone())).await?;
        tracing::info!(%caller, project = %record.id, "deleted a project");
        Ok(record.into())
    }

    async fn delete(self, id: ProjectId) -> Result<()> {
        let _no_backup = self.deleting.read().await;
        let (catalog, withdrawn) = (self.catalog.clone(), id.clone());
        blocking(move || catalog.withdraw(&withdrawn)).await?;
        self.tasks.cancel(&id, None).await;
        self.runtime.forget(&id).await;
        let catalog = self.catalog.clone();
        blocking(move || catalog.remove(&id)).await
    }
}
