//! Decides which hosts and secrets a sandbox's grant holds.

use std::sync::Arc;

use redstone_common::config::RedstonedSettings;
use redstone_common::ids::ProjectId;
use redstone_common::target::Target;
use redstone_common::{Result, blocking};
use redstone_proto::brokerd::{GitFetch, Route, Secret};
use redstone_store::Db;
use redstone_workspace::{BoundSecret, Environment, Workspaces};

use super::records::{self, ConnectionState};
use crate::project::{Registries, Token, View, git_packages};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// An app's server: the approved hosts, with that environment's bound secrets.
    App(Environment),
    /// The agent's instance: as the preview, but only the hosts that are open to the agent (B2).
    Trial,
    /// The package manager, before any script runs: the registries that take a token. The project's own
    /// tokens and git hosts count only if the layer will be its own.
    Fetch { is_private: bool },
    /// A script or a check: only `connections.build_hosts`.
    Build,
    /// git: only the repository that its grant was opened with.
    Git,
}

impl Purpose {
    /// What shares limits in brokerd.
    pub fn account(self, project: &ProjectId) -> String {
        match self {
            Self::App(environment) => format!("{project} {}", environment.as_str()),
            Self::Trial => Self::App(Environment::Preview).account(project),
            Self::Fetch { .. } | Self::Build => format!("{project} builds"),
            Self::Git => format!("{project} git"),
        }
    }

    /// The app whose account this is, unless it is that of builds or of git.
    pub fn app_of(account: &str) -> Option<(ProjectId, Environment)> {
        let (project, name) = account.split_once(' ')?;
        project.parse().ok().zip(Environment::ALL.into_iter().find(|it| it.as_str() == name))
    }

    pub fn is_for_git(account: &str) -> bool {
        account.ends_with(" git")
    }

    pub fn has_build_hosts(self) -> bool {
        !matches!(self, Self::App(Environment::Published) | Self::Git)
    }
}

pub struct Routes {
    pub db: Db,
    pub workspaces: Workspaces,
    pub settings: Arc<RedstonedSettings>,
}

impl Routes {
    pub async fn of(
        &self,
        project: &ProjectId,
        purpose: Purpose,
        has_task: bool,
    ) -> Result<Vec<Route>> {
        let (environment, only_agents) = match purpose {
            Purpose::App(Environment::Preview) => (Environment::Preview, has_task),
            Purpose::App(Environment::Published) => (Environment::Published, false),
            Purpose::Trial => (Environment::Preview, true),
            Purpose::Fetch { is_private: false } => {
                return self.of_registries(project, false).await;
            }
            Purpose::Fetch { is_private: true } => {
                // Of two routes for one host, brokerd keeps the later.
                let for_git = self.of_git_packages(project, has_task).await?;
                return Ok([for_git, self.of_registries(project, true).await?].concat());
            }
            Purpose::Build | Purpose::Git => return Ok(Vec::new()),
        };
        let mut hosts = records::of(&self.db, project).await?;
        hosts.retain(|it| it.state == ConnectionState::Approved && (it.agent || !only_agents));
        if hosts.is_empty() {
            return Ok(Vec::new());
        }
        let (workspaces, settings, id) =
            (self.workspaces.clone(), self.settings.clone(), project.clone());
        let (secrets, registries) = blocking(move || {
            let project = workspaces.project(&id)?;
            let mut secrets = project.bound_secrets(environment)?;
            // With git's token, the app could push to the owner's repositories.
            secrets.retain(|it| it.name != git_packages::TOKEN);
            let registries = match environment {
                Environment::Preview => Registries::of(&settings, Some(&project))?.hosts,
                Environment::Published => {
                    Registries::outside_the_source(&settings.registry, &project)?
                }
            };
            Ok((secrets, registries))
        })
        .await?;
        let route = |host: String| {
            let is_registry = Target::named(&host).is_some_and(|it| registries.contains(&it));
            let bound =
                secrets.iter().filter(|it| !is_registry && it.binding.hosts.contains(&host));
            Route { secrets: bound.map(for_brokerd).collect(), host, ..Route::default() }
        };
        Ok(hosts.into_iter().map(|it| route(it.host)).collect())
    }

    /// The approved hosts that the project's packages come from, to fetch only.
    async fn of_git_packages(&self, project: &ProjectId, has_task: bool) -> Result<Vec<Route>> {
        let mut open = records::of(&self.db, project).await?;
        open.retain(|it| it.state == ConnectionState::Approved && (it.agent || !has_task));
        let (workspaces, id) = (self.workspaces.clone(), project.clone());
        let (named, secrets) = blocking(move || {
            let project = workspaces.project(&id)?;
            let secrets = project.bound_secrets(Environment::Preview)?;
            Ok((git_packages::hosts(&View::of(&project)?)?, secrets))
        })
        .await?;
        let token = secrets.iter().find(|secret| secret.name == git_packages::TOKEN);
        let route = |host: Target| {
            let token = token.filter(|it| it.binding.hosts.contains(&host.short()));
            let git_fetch = Some(GitFetch { token: token.map(|it| it.value.clone()) });
            Route { host: host.short(), git_fetch, ..Route::default() }
        };
        let named = named.into_iter().filter(|host| open.iter().any(|it| it.host == host.short()));
        let hosts = named.flat_map(|host| [git_packages::archive_host(&host), Some(host)]);
        Ok(hosts.flatten().map(route).collect())
    }

    async fn of_registries(&self, project: &ProjectId, is_private: bool) -> Result<Vec<Route>> {
        let (workspaces, settings, id) =
            (self.workspaces.clone(), self.settings.clone(), project.clone());
        let registries = blocking(move || {
            Registries::of(&settings, Some(&workspaces.project(&id)?).filter(|_| is_private))
        });
        let route = |Token { host, value }| Route {
            operators: self.settings.registry.hosts().any(|operators| operators == host),
            host: host.short(),
            registry_token: Some(value),
            ..Route::default()
        };
        Ok(registries.await?.tokens.into_iter().map(route).collect())
    }
}

fn for_brokerd(BoundSecret { binding, placeholder, value, .. }: &BoundSecret) -> Secret {
    Secret {
        placeholder: placeholder.clone(),
        value: value.clone(),
        header: binding.header.clone(),
    }
}
