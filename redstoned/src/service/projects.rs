//! Making, listing, describing, configuring, renaming and deleting projects.

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result, blocking, held, holding, request_id};
use redstone_proto::v1;
use redstone_runtime::{HostNeed, VariableNeed};
use redstone_workspace::{RunSettings, Workspaces};

use super::Service;
use crate::access::{Authorized, Caller, Role};
use crate::accounts::audit::Target;
use crate::catalog::{Naming, Project, Reach};
use crate::names::Name;
use crate::paging::Page;
use crate::{starters, wire};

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
        let (made, _) = self.add(caller, "project.create", Naming::Exactly(name), fill).await?;
        Ok(describe(made, Role::Owner))
    }

    pub async fn fork_project(
        &self,
        original: Authorized<Project>,
        request: v1::ForkProjectRequest,
    ) -> Result<v1::Project> {
        // Anyone else gets the source alone (U9).
        let is_own = original.is_callers_own();
        if request.with_data && !is_own {
            let message = "only a project's owner may copy its data; copy it without";
            return Err(Error::new(Code::PermissionDenied, message));
        }
        let (naming, caller) =
            (Naming::choose(&request.name, &original.name)?, original.caller.clone());
        let (service, source) = (self.clone(), original.id.clone());
        let fill = move |workspaces: &Workspaces, id: &ProjectId| {
            let settings = workspaces.project(&source)?.run_settings()?;
            let fork = if is_own { Workspaces::fork } else { Workspaces::fork_source };
            fork(workspaces, &source, id)?.replace_run_settings(&RunSettings::default(), &settings)
        };
        request_id::to_the_end(holding(held(), async move {
            let (fork, _) = service.add(&caller, "project.fork", naming, fill).await?;
            let copy_the_rest = async {
                if is_own {
                    service.runtime.connections().copy(&original.id, &fork.id).await?;
                }
                service.fork_data(&original, &fork, request.with_data).await
            };
            match copy_the_rest.await {
                Ok(()) => Ok(describe(fork, Role::Owner)),
                Err(error) => service.delete(fork.id).await.and(Err(error)),
            }
        }))
        .await
    }

    /// Every new project comes through here.
    pub(super) async fn add<T: Send + 'static>(
        &self,
        caller: &Caller,
        action: &'static str,
        naming: Naming,
        fill: impl FnOnce(&Workspaces, &ProjectId) -> Result<T> + Send + 'static,
    ) -> Result<(Project, T)> {
        let (catalog, quotas, owner) =
            (self.catalog.clone(), self.quotas.clone(), caller.user.id.clone());
        let fill = move |workspaces: &Workspaces, id: &ProjectId| {
            quotas.create(id, || fill(workspaces, id))
        };
        let (service, caller) = (self.clone(), caller.clone());
        request_id::to_the_end(holding(held(), async move {
            let (project, filled) = blocking(move || catalog.add(&owner, &naming, fill)).await?;
            service.audit(&caller, action, Target::Project(&project.id)).await;
            tracing::info!(%caller, project = %project.id, "made a project");
            Ok((project, filled))
        }))
        .await
    }

    pub async fn list_projects(
        &self,
        caller: &Caller,
        request: v1::ListProjectsRequest,
    ) -> Result<v1::ProjectList> {
        let user = match request.user.as_str() {
            "" => caller.user.id.clone(),
            user if caller.is_operator() => self.user(user).await?.id,
            _ => {
                let message = "only root and the home's owner may list another user's projects";
                return Err(Error::new(Code::PermissionDenied, message));
            }
        };
        let page = Page::of("projects", &user, request.page_size, &request.page_token)?;
        let found = self
            .catalog
            .list(Reach::on_behalf_of(&user, caller), page.after, page.size + 1)
            .await?;
        let (projects, next_page_token) = page.cut(found.into_iter().map(|(one, role)| {
            let preview = self.runtime.preview(&one.id).state.as_str().into();
            (one.order, v1::Project { preview, ..describe(one, role) })
        }));
        Ok(v1::ProjectList { projects, next_page_token })
    }

    pub async fn get_project(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::ProjectDetails> {
        let tree = project.with_files(|files| files.tree()).await?;
        let (files, bytes) = (tree.len() as u32, tree.values().map(|entry| entry.size).sum());
        let (framework, warnings) = self.framework(&project.id).await;
        let v1::Project { id, name, created_at, role, owner, .. } =
            describe(Project::clone(&project), project.role);
        Ok(v1::ProjectDetails {
            id,
            name,
            created_at,
            framework,
            warnings,
            files,
            bytes,
            role,
            owner,
        })
    }

    /// A project that cannot run is still a project, so the reason is only a warning.
    pub(super) async fn framework(&self, id: &ProjectId) -> (String, Vec<String>) {
        match self.runtime.framework(id).await {
            Ok(detected) => (detected.framework.into(), detected.warnings),
            Err(error) => (String::new(), vec![error.message]),
        }
    }

    pub async fn get_report(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::ProjectReport> {
        self.report(&project.id).await
    }

    pub async fn configure_project(
        &self,
        project: Authorized<Project>,
        request: v1::ConfigureProjectRequest,
    ) -> Result<v1::ProjectReport> {
        let port = request.port.map(u16::try_from).transpose();
        let port = port.map_err(|_| Error::invalid("a port is a number from 1 to 65535"))?;
        let change = move |settings: &mut RunSettings| {
            if request.reset {
                *settings = RunSettings::default();
            }
            for (setting, given) in [
                (&mut settings.folder, request.folder),
                (&mut settings.script, request.script),
                (&mut settings.build_script, request.build_script),
                (&mut settings.start_script, request.start_script),
                (&mut settings.output, request.output),
            ] {
                if let Some(given) = given {
                    *setting = Some(given.trim().to_owned()).filter(|given| !given.is_empty());
                }
            }
            settings.port = port.or(settings.port).filter(|port| *port != 0);
        };
        self.runtime.configure(&project.id, change).await?;
        self.report(&project.id).await
    }

    async fn report(&self, id: &ProjectId) -> Result<v1::ProjectReport> {
        let report = self.runtime.report(id).await?;
        let host = |HostNeed { host, reason, is_approved }| v1::NeededHost {
            allowed: self.runtime.connections().is_allowed(&host),
            approved: is_approved,
            host,
            reason,
        };
        let variable =
            |VariableNeed { name, file, is_set }| v1::NeededVariable { name, file, is_set };
        let run = |(folder, script)| v1::ScriptRun { folder: shown(folder), script };
        let app = |(folder, framework): (_, &str)| v1::FoundApp {
            folder: shown(folder),
            framework: framework.into(),
        };
        let RunSettings { folder, script, build_script, start_script, port, output } =
            report.settings;
        Ok(v1::ProjectReport {
            framework: report.framework.into(),
            package_manager: report.package_manager.into(),
            folder: shown(report.folder),
            runs: report.runs.into_iter().map(run).collect(),
            has_build: report.has_build,
            apps: report.apps.into_iter().map(app).collect(),
            scripts: report.scripts,
            settings: Some(v1::RunSettings {
                folder: folder.map(shown).unwrap_or_default(),
                script: script.unwrap_or_default(),
                build_script: build_script.unwrap_or_default(),
                start_script: start_script.unwrap_or_default(),
                port: port.map_or(0, u32::from),
                output: output.unwrap_or_default(),
            }),
            has_database: report.has_postgres,
            database_reason: report.postgres_wanted.unwrap_or_default(),
            hosts: report.hosts.into_iter().map(host).collect(),
            variables: report.variables.into_iter().map(variable).collect(),
            warnings: report.warnings,
        })
    }

    pub async fn rename_project(
        &self,
        project: Authorized<Project>,
        request: v1::RenameProjectRequest,
    ) -> Result<v1::Project> {
        let renamed = self.catalog.rename(&project, &Name::parse(&request.name)?).await?;
        Ok(describe(renamed, project.role))
    }

    pub async fn delete_project(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::Project> {
        // A token for this project goes with it.
        project.admission.waive();
        request_id::to_the_end(holding(held(), self.clone().delete(project.id.clone()))).await?;
        tracing::info!(caller = %project.caller, project = %project.id, "deleted a project");
        Ok(describe(Project::clone(&project), project.role))
    }

    async fn delete(self, id: ProjectId) -> Result<()> {
        let (catalog, withdrawn) = (self.catalog.clone(), id.clone());
        blocking(move || catalog.withdraw(&withdrawn)).await?;
        self.tasks.cancel(&id, None).await;
        self.runtime.forget(&id).await;
        let (catalog, removed) = (self.catalog.clone(), id.clone());
        self.runtime.data().delete_with(&id, blocking(move || catalog.remove(&removed))).await
    }
}

/// On the wire an empty folder is one that was not chosen.
fn shown(folder: String) -> String {
    if folder.is_empty() { ".".into() } else { folder }
}

pub(super) fn describe(project: Project, role: Role) -> v1::Project {
    v1::Project {
        id: project.id.to_string(),
        name: project.name,
        created_at: wire::time(project.created_at),
        role: role.as_str().into(),
        owner: project.owner_name,
        preview: String::new(),
    }
}
