//! Secret variables, and the published app's own secrets.

use redstone_common::{Code, Error, Result};

use super::Project;
use crate::secrets::store::SecretName;
use crate::secrets::{values, variable};
use crate::source::cannot;
use crate::{Environment, ProjectPath};

impl Project {
    /// In the order of their names.
    pub fn secret_names(&self, environment: Environment) -> Result<Vec<SecretName>> {
        let project = self.lock()?;
        let all = project.state.contents.secrets.of(environment);
        let mut names: Vec<_> = all.map(|(name, _)| name.clone()).collect();
        names.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        Ok(names)
    }

    pub fn set_variable(&self, environment: Environment, name: &str, value: &str) -> Result<()> {
        variable::check(name, value)?;
        let mut project = self.lock()?;
        let mut secrets = project.state.contents.secrets.clone();
        let name = SecretName::Variable(name.to_owned());
        let stored = secrets.set(project.private, environment, name, false, value.as_bytes());
        let outcome = stored.map_err(cannot("save the secret"));
        let outcome = outcome.and_then(|_| secrets.check_variables(environment));
        outcome.inspect_err(|_| project.sweep())?;
        project.commit_secrets(secrets)
    }

    /// Removes the variable of this name, or else the secret file.
    pub fn remove_secret(&self, environment: Environment, name: &str) -> Result<SecretName> {
        let mut project = self.lock()?;
        let mut secrets = project.state.contents.secrets.clone();
        let named = secrets.of(environment).map(|(one, _)| one).filter(|one| one.as_str() == name);
        let found = named.min_by_key(|one| matches!(one, SecretName::File(_))).cloned();
        let unknown = "there is no secret of that name; `redstone secret ls` lists them";
        let found = found.ok_or_else(|| Error::new(Code::NotFound, unknown))?;
        secrets.remove(environment, &found);
        project.commit_secrets(secrets).map(|()| found)
    }

    /// With their real values, for a sandbox.
    pub fn variables(&self, environment: Environment) -> Result<Vec<(String, String)>> {
        self.lock()?
            .read_secrets(environment, SecretName::variable)?
            .into_iter()
            .map(text)
            .collect()
    }

    /// The preview's, with values of the same sorts, for the checks that an agent starts (A8).
    pub fn placeholder_variables(&self) -> Result<Vec<(String, String)>> {
        let real = self.variables(Environment::Preview)?.into_iter();
        Ok(real.map(|(name, value)| (name, values::stand_in(&value))).collect())
    }

    pub fn published_secret_files(&self) -> Result<Vec<(ProjectPath, Vec<u8>)>> {
        self.lock()?.read_secrets(Environment::Published, SecretName::file)
    }

    /// Gives the published app those of the preview's secrets that it lacks, and counts them.
    pub fn copy_secrets_to_published(&self) -> Result<usize> {
        let mut project = self.lock()?;
        let mut secrets = project.state.contents.secrets.clone();
        let copied = secrets.copy_to_published();
        secrets.check_variables(Environment::Published)?;
        project.commit_secrets(secrets).map(|()| copied)
    }
}

fn text((name, value): (String, Vec<u8>)) -> Result<(String, String)> {
    let damaged = |_| Error::internal("read the secrets", "a value is not text");
    Ok((name, String::from_utf8(value).map_err(damaged)?))
}
