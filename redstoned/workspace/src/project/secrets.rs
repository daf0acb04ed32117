//! Secret files, which only a project's owner may set, and the owner's word on which they are (W7).

use std::io::{Read, Write};

use redstone_common::{Code, Error, Result};

use super::{Locked, Project};
use crate::edit::{Origin, Plan};
use crate::journal::Transaction;
use crate::secrets::store::{Past, SecretName, SecretStore};
use crate::secrets::values;
use crate::source::{cannot, failed};
use crate::tree::inside;
use crate::{
    Edit, Entry, Environment, Expect, Hash, Masker, Overrides, ProjectPath, ZipBuilder, moves,
};

impl Project {
    /// Whether the file at `path` is secret, or would be if it were written.
    pub fn is_secret(&self, path: &ProjectPath) -> Result<bool> {
        Ok(self.lock()?.state.contents.secrets.is_secret(path))
    }

    /// Whether the file that was at `path` at that time is secret by now, there or where it moved to.
    pub fn has_become_secret(&self, path: &ProjectPath, at_ms: i64) -> Result<bool> {
        Ok(self.lock()?.state.contents.secrets.was_at(path, at_ms))
    }

    /// The same for a file whose content is known, which also finds it if a copy was made secret.
    pub fn hides(&self, path: &ProjectPath, content: Hash, at_ms: i64) -> Result<bool> {
        Ok(self.lock()?.state.contents.hides(path, content, at_ms))
    }

    /// Overrules the name of the file at `path`, and returns whether there is such a file yet.
    ///
    /// While a file is secret, its past is out of sight too, and no restore touches it.
    pub fn set_secret(&self, path: &ProjectPath, secret: bool) -> Result<bool> {
        let mut project = self.lock_fresh()?;
        let contents = &project.state.contents;
        let folder = path.as_str();
        if inside(&contents.tree, folder).chain(inside(contents.secrets.files(), folder)).count()
            > 0
        {
            let message = format!("{path} is a folder; name the files in it");
            return Err(Error::new(Code::InvalidPath, message));
        }
        let exists = contents.get(path.as_str()).is_some();
        if contents.secrets.is_secret(path) != secret {
            let secrets = if secret { project.conceal(path) } else { project.reveal(path) }?;
            project.state.contents.forget(path);
            project.commit_secrets(secrets)?;
            // This removes the copy that is on the wrong side. The change stands if it fails, and
            // the next operation tries again before it does anything else.
            project.recover().ok();
        }
        Ok(exists)
    }

    /// Whether a file that a build wrote, at this path in its output, is a secret one or a copy of one.
    pub fn is_secret_output(&self, path: &ProjectPath, content: &[u8]) -> Result<bool> {
        Ok(self.lock()?.state.contents.secrets.is_secret_output(path, content))
    }

    pub fn secret_overrides(&self) -> Result<Overrides> {
        Ok(self.lock()?.state.contents.secrets.overrides())
    }

    pub fn set_secret_file(&self, path: &ProjectPath, content: Vec<u8>) -> Result<()> {
        let (hash, size) = (Hash::of(&content), content.len() as u64);
        self.lock()?.set_secret_file(path, hash, size, &content[..], Expect::Any)
    }

    pub fn remove_secret_file(&self, path: &ProjectPath) -> Result<()> {
        let mut project = self.lock()?;
        let mut secrets = project.secrets_to_change(path)?;
        let removal = Edit::Delete { path: path.clone(), expect: Expect::Any };
        Plan::new(&project.state.contents).edit(removal)?;
        secrets.remove_file(path);
        project.commit_secrets(secrets)
    }

    /// Each secret file's path and size.
    pub fn secret_paths(&self) -> Result<Vec<(ProjectPath, u64)>> {
        let project = self.lock()?;
        let files = project.state.contents.secrets.files().iter();
        Ok(files.map(|(path, entry)| (path.clone(), entry.size)).collect())
    }

    /// The secret files with their real content, for a dev server or a build.
    pub fn secret_files(&self) -> Result<Vec<(ProjectPath, Vec<u8>)>> {
        self.lock()?.read_secrets(Environment::Preview, SecretName::file)
    }

    /// The values that are worth hiding, the published app's too, longest first.
    pub fn secret_values(&self) -> Result<Vec<String>> {
        let (project, mut all) = (self.lock()?, Vec::new());
        for environment in Environment::ALL {
            for (name, entry) in project.state.contents.secrets.of(environment) {
                let value = project.read_secret(name, entry)?;
                all.extend(match name {
                    SecretName::File(path) => values::of(path, &value),
                    SecretName::Variable(_) => {
                        values::of_variable(&String::from_utf8_lossy(&value))
                    }
                });
            }
        }
        all.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        all.dedup();
        Ok(all)
    }

    /// The secret files with their names and shapes but none of their values, for the checks that
    /// an agent starts (A8).
    pub fn placeholder_secret_files(&self) -> Result<Vec<(ProjectPath, Vec<u8>)>> {
        let mut files = self.secret_files()?;
        for (path, content) in &mut files {
            *content = values::placeholder(path, content).into_bytes();
        }
        Ok(files)
    }

    /// Hides this project's present secret values, and whatever looks like a credential.
    pub fn masker(&self) -> Result<Masker> {
        let values = self.secret_values()?;
        Ok(Masker::new(self.lock()?.state.contents.secrets.mask_key(), values))
    }

    /// A zip for the output of this project's build, which leaves out its secret files.
    pub fn zip_builder<W: Write>(&self, out: W) -> Result<ZipBuilder<W>> {
        let secrets = self.lock()?.state.contents.secrets.clone();
        Ok(ZipBuilder::new(out, self.0.limits, secrets))
    }
}

impl Locked<'_> {
    /// The secrets whose names `pick` takes, with their real values.
    pub(super) fn read_secrets<T: Clone>(
        &self,
        environment: Environment,
        pick: fn(&SecretName) -> Option<&T>,
    ) -> Result<Vec<(T, Vec<u8>)>> {
        let mut all: Vec<_> = self.state.contents.secrets.of(environment).collect();
        all.sort_by_key(|(name, _)| name.as_str());
        let picked = all.into_iter().filter_map(|(name, entry)| Some((pick(name)?, name, entry)));
        picked
            .map(|(picked, name, entry)| Ok((picked.clone(), self.read_secret(name, entry)?)))
            .collect()
    }

    fn read_secret(&self, name: &SecretName, entry: Entry) -> Result<Vec<u8>> {
        name.file().map_or(Ok(()), |path| self.limits.check_size(path, entry.size))?;
        let value = self.state.contents.secrets.read_value(self.private, entry.hash);
        value.map_err(|cause| Error::io(&format!("read {}", name.as_str()), cause))
    }

    pub(super) fn set_secret_file(
        &mut self,
        path: &ProjectPath,
        hash: Hash,
        size: u64,
        content: impl Read,
        expect: Expect,
    ) -> Result<()> {
        let mut secrets = self.secrets_to_change(path)?;
        // Planned as a source file's write is, but only to check its place and the limits.
        let mut plan = Plan::new(&self.state.contents);
        let entry = plan.write(path.clone(), hash, size, Origin::Bytes(Vec::new()), expect)?;
        if plan.check(self.limits)?.is_empty() {
            return Ok(());
        }
        let stored = secrets.set_file(self.private, path, entry.executable, content);
        stored.map_err(failed("write", path))?;
        self.commit_secrets(secrets)
    }

    fn secrets_to_change(&self, path: &ProjectPath) -> Result<SecretStore> {
        let secrets = &self.state.contents.secrets;
        let refusal =
            || Error::invalid(format!("{path} is not the name of a secret file, such as .env"));
        secrets.is_secret(path).then(|| secrets.clone()).ok_or_else(refusal)
    }

    /// Copies the file to the store, and returns the list that makes it secret.
    fn conceal(&self, path: &ProjectPath) -> Result<SecretStore> {
        let mut secrets = self.state.contents.secrets.clone();
        let entry = self.state.contents.tree.get(path);
        let content = entry.filter(|entry| entry.size > 0).map(|entry| entry.hash);
        let paths = moves::former_paths(self.private, path).map_err(cannot("read the history"))?;
        secrets.mark_secret(path, Past { content, paths })?;
        if entry.is_some() {
            secrets.copy_in(self.root, self.private, path)?;
            self.set_aside(path);
        }
        Ok(secrets)
    }

    /// Copies the file to the project's folder, and returns the list that makes it source.
    fn reveal(&mut self, path: &ProjectPath) -> Result<SecretStore> {
        let mut secrets = self.state.contents.secrets.clone();
        let entry = secrets.files().get(path).copied();
        secrets.mark_source(path)?;
        if let Some(entry) = entry {
            self.state.in_order = false;
            let value =
                secrets.read_value(self.private, entry.hash).map_err(failed("read", path))?;
            let mut transaction = Transaction::new(self.root, self.private);
            transaction.write(path, entry, &value[..])?;
            transaction.commit()?;
        }
        Ok(secrets)
    }
}
