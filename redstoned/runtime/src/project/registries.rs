//! The registries of one project's installs, and their tokens (C6).

use redstone_common::Result;
use redstone_common::config::{RedstonedSettings, Registry};
use redstone_common::ids::ProjectId;
use redstone_common::target::Target;
use redstone_workspace::{Environment, Project};

use super::view::View;
use super::{npmrc, yarnrc};

#[derive(Default)]
pub struct Registries {
    /// The operator's, with each scope of the project's `.npmrc` or Yarn's settings whose host has a secret bound to it.
    pub settings: Registry,
    /// Every registry's, whether or not it has a token.
    pub hosts: Vec<Target>,
    pub tokens: Vec<Token>,
    /// The project, if one of the tokens is its own. What they fetch is then for nobody else.
    pub owner: Option<ProjectId>,
}

pub struct Token {
    pub host: Target,
    pub value: String,
}

impl Registries {
    /// Blocks.
    pub fn of(settings: &RedstonedSettings, project: Option<&Project>) -> Result<Self> {
        let secrets = project.map(|it| it.bound_secrets(Environment::Preview)).transpose()?;
        let own_token = |host: &Target| {
            let mut secrets = secrets.iter().flatten();
            secrets.find(|it| it.binding.hosts.contains(&host.short())).map(|it| it.value.clone())
        };
        let mut this = Self { settings: settings.registry.clone(), ..Self::default() };
        this.hosts.extend(settings.registry.hosts());
        let view = project.map(View::of).transpose()?.unwrap_or_default();
        let text =
            String::from_utf8_lossy(&view.npmrc()?).into_owned() + &yarnrc::scopes_as_npmrc(&view)?;
        for (scope, url) in npmrc::scopes(&text) {
            let Ok(host) = Target::typed(url) else { continue };
            if own_token(&host).is_some() {
                this.settings.scopes.insert(scope.into(), url.into());
            }
            this.hosts.push(host);
        }
        for host in Vec::from_iter(this.settings.hosts()) {
            let own = own_token(&host);
            if own.is_some() {
                this.owner = project.map(|project| project.id().clone());
            }
            let operators = settings.registry_tokens.get(&host.short());
            let value = own.or_else(|| Some(operators?.expose().to_owned()));
            this.tokens.extend(value.map(|value| Token { host, value }));
        }
        Ok(this)
    }

    /// The hosts of those that the operator or the secret `.npmrc` names. Yarn's settings are source,
    /// and no edit may decide which keys a published app gets (L1). Blocks.
    pub fn outside_the_source(operators: &Registry, project: &Project) -> Result<Vec<Target>> {
        let text = String::from_utf8_lossy(&View::of(project)?.npmrc()?).into_owned();
        let own = npmrc::scopes(&text).filter_map(|(_, url)| Target::typed(url).ok());
        Ok(operators.hosts().chain(own).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_source_file_makes_a_host_a_registry_for_the_published_app() {
        let folder = tempfile::tempdir().unwrap();
        let dir =
            cap_std::fs::Dir::open_ambient_dir(&folder, cap_std::ambient_authority()).unwrap();
        let workspaces = redstone_workspace::Workspaces::open(dir, Default::default()).unwrap();
        let files = [
            (".npmrc", "@own:registry=https://packages.example.com"),
            (".yarnrc", "\"@any:registry\" \"https://payments.example.com\""),
        ];
        let files = files.map(|(path, text)| (path.parse().unwrap(), text.into()));
        let project = workspaces.create(&ProjectId::random(), files).unwrap();
        let hosts = Registries::outside_the_source(&Registry::default(), &project).unwrap();
        let is_one = |host| hosts.contains(&Target::typed(host).unwrap());
        assert_eq!(["packages.example.com", "payments.example.com"].map(is_one), [true, false]);
    }
}
