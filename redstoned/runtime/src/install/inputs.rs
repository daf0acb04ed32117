//! All that an install sees of a project, normalised so that equal dependencies look the same.

use redstone_common::Result;
use redstone_common::config::Registry;
use redstone_common::ids::{LayerId, ProjectId};
use redstone_common::target::Target;
use redstone_frameworks::PackageManager;

use super::git_sources::GitSources;
use super::yarn_lock::YarnLock;
use super::{attachments, bun_lock, manifests, npm_lock, pnpm_lock};
use crate::layers::{BASE, LayerKey, OWN};
use crate::project::{Files, Manifest, Registries, Survey, json_like, npmrc, parse_json, yarnrc};

#[derive(Clone)]
pub struct Inputs {
    pub files: Files,
    pub notices: Vec<String>,
    /// The registries that take a token, and so are reached through brokerd.
    pub token_hosts: Vec<Target>,
    pub git: GitSources,
    /// One of those tokens is the project's own, or it has packages from git repositories.
    pub is_private: bool,
    /// Covers the package manager and the image.
    tools: blake3::Hash,
    registry: Registry,
    /// Covers the files, the package manager, the image, the registry, and whose tokens are used.
    digest: blake3::Hash,
}

impl Inputs {
    /// `None` if there is nothing to install. Blocks.
    pub fn of(survey: &Survey, image: &str, registries: Registries) -> Result<Option<Self>> {
        let Registries { settings: registry, tokens, owner, .. } = registries;
        let mut dependencies = survey.manifests.iter().flat_map(Manifest::dependencies);
        if dependencies.next().is_none() && survey.manifests.len() < 2 {
            return Ok(None);
        }
        let mut notices = survey.warnings.clone();
        let reduced =
            |manifest: &Manifest| (manifest.path(), manifests::normalise(survey, manifest));
        let mut files: Files = survey.manifests.iter().map(reduced).collect();
        if survey.manager == PackageManager::Pnpm && !survey.pnpm_settings.is_empty() {
            files.insert("pnpm-workspace.yaml".into(), manifests::pnpm_workspace(survey));
        }
        if survey.manager == PackageManager::YarnBerry {
            files.insert(yarnrc::NAME.into(), yarnrc::for_install(&survey.view, &registry.scopes)?);
        }
        files.extend(attachments::collect(survey, &mut notices)?);
        let lockfile = normalised_lockfile(survey, &registry, &mut notices)?;
        let git = GitSources::of(survey, lockfile.as_deref().unwrap_or_default())?;
        files.extend(lockfile.map(|content| (survey.lockfile_name().to_owned(), content)));
        let project_npmrc = String::from_utf8_lossy(&survey.view.npmrc()?).into_owned();
        if npmrc::names_a_registry(&project_npmrc) && owner.is_none() {
            notices.push("the registries and tokens in the project's .npmrc are not used; give a scope's registry its token with `redstone secret set PROJECT NPM_TOKEN --host HOST`, or ask an operator to set registry.url or registry.scopes".into());
        }
        files.insert(".npmrc".into(), npmrc::for_install(&project_npmrc, &registry.scopes).into());

        // Whether a repository can be read depends on the project's hosts and token.
        let owner =
            owner.or(survey.view.project().filter(|_| !git.is_empty()).map(|it| it.id().clone()));
        // A layer mirrors the project's folders.
        let folder = Some(survey.view.root()).filter(|it| !it.is_empty()).map(str::as_bytes);
        let context = [survey.lockfile_name(), image, &registry.url].map(str::as_bytes);
        let context = context.into_iter().chain(folder);
        let contents = files.iter().flat_map(|(path, content)| [path.as_bytes(), content]);
        let owner = owner.as_ref().map(|project| project.as_str().as_bytes());
        let digest = LayerKey::digest(context.chain(contents).chain(owner));
        let token_hosts = tokens.into_iter().map(|token| token.host).collect();
        Ok(Some(Self {
            files,
            notices,
            token_hosts,
            git,
            is_private: owner.is_some(),
            tools: LayerKey::digest(
                [survey.manager.as_str_name(), image].map(str::as_bytes).into_iter().chain(folder),
            ),
            registry,
            digest,
        }))
    }

    /// Takes `package`, as the app depends on it, out of the lockfile, so that it is resolved again.
    pub fn unlock(&mut self, survey: &Survey, package: &str) -> Result<()> {
        let name = survey.lockfile_name();
        let Some(content) = self.files.get_mut(name) else { return Ok(()) };
        *content = match survey.manager {
            PackageManager::Pnpm => {
                let mut lock = String::from_utf8_lossy(content).into_owned();
                pnpm_lock::unlock(&mut lock, &survey.app_folder, package);
                lock.into_bytes()
            }
            PackageManager::Yarn | PackageManager::YarnBerry => {
                let mut lock = YarnLock::parse(content);
                let listed = survey.app().into_iter().flat_map(Manifest::dependencies);
                listed.filter(|it| it.0 == package).for_each(|(_, tag)| lock.unlock(package, tag));
                lock.to_string().into_bytes()
            }
            _ => {
                let mut lock = parse_json(name, content)?;
                npm_lock::unlock(&mut lock, &survey.app_folder, package);
                json_like(b"", &lock)
            }
        };
        self.digest =
            LayerKey::digest([self.digest.as_bytes().as_slice(), content.as_slice()].into_iter());
        Ok(())
    }

    /// For a root that is installed into a copy of the layer of others.
    pub fn place_upon(&mut self, base: &LayerId) {
        let parts = [self.digest.as_bytes().as_slice(), base.as_str().as_bytes()];
        self.digest = LayerKey::digest(parts.into_iter());
    }

    /// Finds a layer whose install saw exactly this and started from `parent`, whoever it ran for.
    pub fn shared_key(&self, parent: Option<&LayerId>) -> LayerKey {
        LayerKey::new("shared", parent.map_or("", LayerId::as_str), self.digest)
    }

    /// Finds the layer that this project last had for these inputs, however it came by it.
    pub fn own_key(&self, project: &ProjectId) -> LayerKey {
        LayerKey::new(OWN, project.as_str(), self.digest)
    }

    /// Finds `layer` if it was made with this package manager and this Node, so that an install may
    /// start from it and keep what it has compiled.
    pub fn parent_key(&self, layer: &LayerId) -> LayerKey {
        LayerKey::new("parent", layer.as_str(), self.tools)
    }

    /// Equal for installs that would fetch and unpack any one package alike.
    pub fn circumstances(&self) -> blake3::Hash {
        let npmrc = self.files.get(".npmrc").map_or(&[][..], Vec::as_slice);
        LayerKey::digest([self.tools.as_bytes(), self.registry.url.as_bytes(), npmrc].into_iter())
    }

    /// Finds a layer that others may start from.
    pub fn base_key(&self) -> LayerKey {
        LayerKey::new(BASE, &self.circumstances().to_hex(), self.digest)
    }

    /// The files for one attempt. With `usual_addresses`, the lockfile says where each package should be.
    pub fn for_attempt(&self, usual_addresses: bool, relaxed_peers: bool) -> Files {
        let (mut files, registry) = (self.files.clone(), &self.registry);
        if relaxed_peers {
            files.entry(".npmrc".into()).or_default().extend(npmrc::RELAXED_PEERS.bytes());
        }
        if let Some(content) = files.get_mut("package-lock.json").filter(|_| usual_addresses)
            && let Ok(mut lock) = parse_json("", content)
        {
            npm_lock::add_addresses(&mut lock, |name| registry_of(registry, name));
            *content = json_like(b"", &lock);
        }
        files
    }
}

fn registry_of<'a>(registry: &'a Registry, package: &str) -> &'a str {
    package.split('/').next().and_then(|scope| registry.scopes.get(scope)).unwrap_or(&registry.url)
}

/// `None` if versions are to be chosen afresh. Blocks.
fn normalised_lockfile(
    survey: &Survey,
    registry: &Registry,
    notices: &mut Vec<String>,
) -> Result<Option<Vec<u8>>> {
    let name = survey.lockfile_name();
    let lock = survey.view.read(name)?;
    Ok(match survey.manager {
        PackageManager::Pnpm => {
            lock.map(|it| pnpm_lock::normalise(&String::from_utf8_lossy(&it)).into())
        }
        PackageManager::Yarn | PackageManager::YarnBerry => {
            let mut lock = YarnLock::parse(&lock.unwrap_or_default());
            lock.normalise(|package| registry_of(registry, package));
            match survey.manifests.first() {
                Some(root) if survey.manager == PackageManager::YarnBerry && !lock.is_berry => {
                    Some(yarnrc::first_lockfile(root))
                }
                _ => Some(lock.to_string().into()),
            }
        }
        _ => match lock
            .map_or_else(|| bun_lock::as_npms(survey), |it| parse_json(name, &it).map(Some))
        {
            Ok(lock) => lock.map(|lock| json_like(b"", &npm_lock::normalise(lock))),
            Err(broken) => {
                notices.push(format!("{broken}; it is made anew"));
                None
            }
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::View;

    fn inputs(files: &[(&str, &str)]) -> Result<Inputs> {
        let survey = Survey::of(View::from_files(files))?;
        Inputs::of(&survey, "image", Registries::default()).map(Option::unwrap)
    }

    #[test]
    fn an_install_sees_no_source_secret_name_or_script() {
        let manifest = r#"{"name":"mine","scripts":{"postinstall":"x"},"dependencies":{"b":"1","a":"file:src/a.ts","c":"file:package.json"}}"#;
        let npmrc = "//r.example/:_authToken=secret\nforce=true";
        let seen =
            inputs(&[("package.json", manifest), ("src/a.ts", ""), (".npmrc", npmrc)]).unwrap();
        assert_eq!(seen.files.keys().collect::<Vec<_>>(), [".npmrc", "package.json"]);
        let all = String::from_utf8(seen.files.into_values().flatten().collect()).unwrap();
        assert!(
            !all.contains("mine") && !all.contains("postinstall") && !all.contains("secret"),
            "{all}"
        );
    }

    #[test]
    fn only_equal_dependencies_share_a_key() {
        let key = |manifest| inputs(&[("package.json", manifest)]).unwrap().shared_key(None);
        let first = key(r#"{"name":"one","dependencies":{"a":"1","b":"2"}}"#);
        assert_eq!(
            first,
            key("\u{feff}{\"dependencies\":{\"b\":\"2\",\r\n\"a\":\"1\"},\"name\":\"two\"}")
        );
        assert_ne!(first, key(r#"{"name":"one","dependencies":{"a":"1","b":"3"}}"#));
        assert_ne!(first, key(r#"{"dependencies":{"a":"1","b":"2"},"overrides":{"c":"1"}}"#));
    }
}
