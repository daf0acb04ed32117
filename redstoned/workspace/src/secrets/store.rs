//! The secret store of a project, which lies beside its files, and the answer to what is secret.
//!
//! `secrets.json` lists the secrets, and each value is a file in `secrets/`. Both are encrypted. A
//! value is durable before the list names it, and replacing the list commits a change.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};

use redstone_common::ids::random_hex;
use redstone_common::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::binding::{self, Binding};
use super::key::Key;
use crate::environment::Environment;
use crate::folder::{Folder, is_executable, optional};
use crate::moves::FormerPaths;
use crate::source::{self, cannot, failed};
use crate::{Entry, Hash, ProjectPath, Tree};

pub(crate) const SECRETS: &str = "secrets.json";
pub(crate) const VALUES: &str = "secrets";
const INCOMING: &str = "secret.new";
const VERSION: u32 = 1;

/// The gateway gets them all with each route.
const MAX_OVERRIDES: usize = 200;
/// For each environment. The kernel takes no more than 2 MiB with a command.
const MAX_VARIABLES: usize = 200;
const VARIABLES_BYTES: u64 = 512 << 10;
/// brokerd searches each answer of a host for all of them.
const MAX_FOR_ONE_HOST: usize = 8;

/// The folders whose files a build copies to the root of its output.
const COPIED_TO_OUTPUT: [&str; 3] = ["", "public/", "static/"];

/// The paths that are not what their names say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    pub secret: Vec<ProjectPath>,
    pub source: Vec<ProjectPath>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Secret {
    name: SecretName,
    environment: Environment,
    /// If it is bound, no sandbox gets the value.
    #[serde(flatten)]
    binding: Binding,
    value: Hash,
    size: u64,
    executable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretName {
    File(ProjectPath),
    Variable(String),
}

impl SecretName {
    pub fn as_str(&self) -> &str {
        match self {
            Self::File(path) => path.as_str(),
            Self::Variable(name) => name,
        }
    }

    pub fn file(&self) -> Option<&ProjectPath> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    pub fn variable(&self) -> Option<&String> {
        if let Self::Variable(name) = self { Some(name) } else { None }
    }
}

impl Secret {
    /// Where a preview's or a build's sandbox gets it, if it does.
    fn path(&self) -> Option<&ProjectPath> {
        self.name.file().filter(|_| self.environment == Environment::Preview)
    }

    fn entry(&self) -> Entry {
        Entry { hash: self.value, size: self.size, executable: self.executable }
    }
}

/// How the history may hold, under other paths, a source file that was made secret.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Past {
    pub content: Option<Hash>,
    pub paths: FormerPaths,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SecretStore {
    version: u32,
    /// Keys the tokens that a model sees in place of credentials. No call returns it.
    mask_key: String,
    secrets: Vec<Secret>,
    marked_secret: BTreeMap<ProjectPath, Past>,
    marked_source: BTreeSet<ProjectPath>,
    #[serde(skip)]
    files: Tree,
    #[serde(skip)]
    key: Key,
}

impl SecretStore {
    pub fn new(key: Key) -> Self {
        Self {
            key,
            version: VERSION,
            mask_key: random_hex(32),
            secrets: Vec::new(),
            marked_secret: BTreeMap::new(),
            marked_source: BTreeSet::new(),
            files: Tree::new(),
        }
    }

    /// One that an earlier release left in the clear is encrypted first.
    pub fn read(private: &Folder, key: &Key) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let stored = optional(private.read(SECRETS)).map_err(cannot("read the secrets"))?;
        let Some(stored) = stored else { return Ok(None) };
        let is_encrypted = Key::is_encrypted(&stored);
        let json = if is_encrypted { key.decrypt(stored) } else { Ok(stored) };
        let json = json.map_err(|_| {
            Error::internal("read the secrets", "their list is damaged, or is another home's")
        })?;
        // The parser's own message could quote the key.
        let damaged = |_| Error::internal("read the secrets", "their list is damaged");
        if serde_json::from_slice::<Versioned>(&json).map_err(damaged)?.version > VERSION {
            let message = "a newer Redstone stored this project's secrets; upgrade Redstone";
            return Err(Error::new(Code::NewerFormat, message));
        }
        let mut store: Self = serde_json::from_slice(&json).map_err(damaged)?;
        let files = store.secrets.iter().filter_map(|one| Some((one.path()?.clone(), one.entry())));
        (store.files, store.key) = (files.collect(), key.clone());
        if !is_encrypted {
            store.encrypt_values(private).map_err(cannot("encrypt the secrets"))?;
            store.write(private)?;
            store.sweep(private, |_| false).map_err(cannot("encrypt the secrets"))?;
        }
        Ok(Some(store))
    }

    fn encrypt_values(&self, private: &Folder) -> io::Result<()> {
        self.secrets.iter().try_for_each(|secret| {
            // One that is lost must not keep the rest of the project from opening.
            let plain = private.open(VALUES).and_then(|all| all.read(&secret.value.to_string()));
            optional(plain)?.map_or(Ok(()), |plain| self.write_value(private, &plain))
        })
    }

    pub fn write(&self, private: &Folder) -> Result<()> {
        let write = || private.replace(SECRETS, &self.key.encrypt(&serde_json::to_vec(self)?)?);
        write().map_err(cannot("save the secrets"))
    }

    /// The preview's list under another key. The values have yet to be copied.
    pub fn for_fork(&self) -> Self {
        let mut fork = Self { mask_key: random_hex(32), ..self.clone() };
        fork.secrets.retain(|secret| secret.environment == Environment::Preview);
        fork
    }

    /// A list with no secret, under which the same files are source.
    pub fn without_secrets(&self) -> Self {
        Self { marked_source: self.marked_source.clone(), ..Self::new(self.key.clone()) }
    }

    pub fn of(&self, environment: Environment) -> impl Iterator<Item = (&SecretName, Entry)> {
        let own = self.secrets.iter().filter(move |secret| secret.environment == environment);
        own.map(|secret| (&secret.name, secret.entry()))
    }

    pub fn binding(&self, environment: Environment, name: &SecretName) -> Option<&Binding> {
        let mut own = self.secrets.iter().filter(|secret| secret.environment == environment);
        own.find(|secret| secret.name == *name).map(|secret| &secret.binding)
    }

    pub fn bind(&mut self, environment: Environment, name: &SecretName, binding: Binding) {
        let mut own = self.secrets.iter_mut().filter(|secret| secret.environment == environment);
        if let Some(secret) = own.find(|secret| secret.name == *name) {
            secret.binding = binding;
        }
    }

    pub fn placeholder(&self, environment: Environment, name: &str, value: &str) -> String {
        binding::placeholder(&self.mask_key, environment, name, value)
    }

    pub fn mask_key(&self) -> &str {
        &self.mask_key
    }

    pub fn files(&self) -> &Tree {
        &self.files
    }

    /// A file in the store is secret whatever its name. For another, the owner's word comes first.
    pub fn is_secret(&self, path: &ProjectPath) -> bool {
        self.overruled(path.as_str()).unwrap_or_else(|| has_secret_name(path))
    }

    /// Whether a file that a build wrote is a secret one, a copy of one, or stands where one would.
    pub fn is_secret_output(&self, path: &ProjectPath, content: &[u8]) -> bool {
        let files = self.secrets.iter().filter(|secret| secret.name.file().is_some());
        let mut alike = files.filter(|file| file.size == content.len() as u64);
        let is_copy = !content.is_empty() && alike.any(|file| file.value == Hash::of(content));
        let origins = COPIED_TO_OUTPUT.iter().map(|folder| format!("{folder}{path}"));
        let overruled = origins.filter_map(|origin| self.overruled(&origin)).max();
        is_copy || overruled.unwrap_or_else(|| has_secret_name(path))
    }

    /// Whether the file that was at `path` at that time is secret by now, there or elsewhere.
    pub fn was_at(&self, path: &ProjectPath, at_ms: i64) -> bool {
        let mut left = self.marked_secret.values().filter_map(|past| past.paths.get(path));
        self.is_secret(path) || left.any(|left_ms| at_ms <= *left_ms)
    }

    /// Whether a file had this content when it was made secret.
    pub fn had_content(&self, hash: Hash) -> bool {
        self.marked_secret.values().any(|past| past.content == Some(hash))
    }

    pub fn overrides(&self) -> Overrides {
        let secret: BTreeSet<_> = self.files.keys().chain(self.marked_secret.keys()).collect();
        Overrides {
            secret: secret.into_iter().filter(|path| !has_secret_name(path)).cloned().collect(),
            source: self.marked_source.iter().cloned().collect(),
        }
    }

    pub fn mark_secret(&mut self, path: &ProjectPath, past: Past) -> Result<()> {
        self.marked_source.remove(path);
        if past != Past::default() || !has_secret_name(path) {
            self.check_overrides(path)?;
            self.marked_secret.insert(path.clone(), past);
        }
        Ok(())
    }

    /// Also takes the file out of the store.
    pub fn mark_source(&mut self, path: &ProjectPath) -> Result<()> {
        self.remove_file(path);
        self.marked_secret.remove(path);
        if has_secret_name(path) {
            self.check_overrides(path)?;
            self.marked_source.insert(path.clone());
        }
        Ok(())
    }

    /// Stores a value, which counts once the list is written, and keeps its binding. Returns its size.
    pub fn set(
        &mut self,
        private: &Folder,
        environment: Environment,
        name: SecretName,
        executable: bool,
        mut content: impl Read,
    ) -> io::Result<u64> {
        let mut plain = Vec::new();
        content.read_to_end(&mut plain)?;
        self.write_value(private, &plain).inspect_err(|_| {
            private.remove_file(INCOMING).ok();
        })?;
        let (value, size) = (Hash::of(&plain), plain.len() as u64);
        let binding = self.binding(environment, &name).cloned().unwrap_or_default();
        self.remove(environment, &name);
        let secret = Secret { name, environment, binding, value, size, executable };
        if let Some(path) = secret.path() {
            if !has_secret_name(path) {
                self.marked_secret.entry(path.clone()).or_default();
            }
            self.files.insert(path.clone(), secret.entry());
        }
        self.secrets.push(secret);
        Ok(size)
    }

    pub fn set_file(
        &mut self,
        private: &Folder,
        path: &ProjectPath,
        executable: bool,
        content: impl Read,
    ) -> io::Result<u64> {
        self.set(private, Environment::Preview, SecretName::File(path.clone()), executable, content)
    }

    /// Like [`Self::set_file`], for a file that lies in the project's folder.
    pub fn copy_in(&mut self, root: &Folder, private: &Folder, path: &ProjectPath) -> Result<()> {
        let (file, stat) = source::open(root, path).map_err(failed("read", path))?;
        let stored = self.set_file(private, path, is_executable(&stat), file);
        stored.map(drop).map_err(failed("store", path))
    }

    pub fn remove_file(&mut self, path: &ProjectPath) {
        self.remove(Environment::Preview, &SecretName::File(path.clone()));
    }

    pub fn remove(&mut self, environment: Environment, name: &SecretName) {
        let is_it = |secret: &mut Secret| (secret.environment, &secret.name) == (environment, name);
        for gone in self.secrets.extract_if(.., is_it) {
            gone.path().and_then(|path| self.files.remove(path));
        }
    }

    /// Copies those that the published app lacks, and counts them.
    pub fn copy_to_published(&mut self) -> usize {
        let environment = Environment::Published;
        let is_lacking = |one: &&Secret| self.of(environment).all(|(name, _)| *name != one.name);
        let lacking = self.secrets.iter().filter(is_lacking);
        let copies: Vec<_> = lacking.map(|one| Secret { environment, ..one.clone() }).collect();
        self.secrets.extend_from_slice(&copies);
        copies.len()
    }

    pub fn check_variables(&self, environment: Environment) -> Result<()> {
        let variables = self.of(environment).filter(|(name, _)| name.variable().is_some());
        let sizes: Vec<_> = variables.map(|(_, entry)| entry.size).collect();
        if sizes.len() > MAX_VARIABLES || sizes.iter().sum::<u64>() > VARIABLES_BYTES {
            let message = format!(
                "an app can have {MAX_VARIABLES} secret variables, of {} KiB together; remove some",
                VARIABLES_BYTES >> 10
            );
            return Err(Error::new(Code::LimitExceeded, message));
        }
        let own = self.secrets.iter().filter(|secret| secret.environment == environment);
        let hosts: Vec<_> = own.flat_map(|secret| &secret.binding.hosts).collect();
        if hosts.iter().any(|host| hosts.iter().filter(|it| *it == host).count() > MAX_FOR_ONE_HOST)
        {
            let message =
                format!("{MAX_FOR_ONE_HOST} secrets can be bound to one host; remove some");
            return Err(Error::new(Code::LimitExceeded, message));
        }
        Ok(())
    }

    /// The secrets that are not among the project's files.
    pub fn beside_the_files(&self) -> impl Iterator<Item = Entry> {
        self.secrets.iter().filter(|secret| secret.path().is_none()).map(Secret::entry)
    }

    /// Removes the values that neither the list nor the caller needs.
    pub fn sweep(&self, private: &Folder, is_needed: impl Fn(&str) -> bool) -> io::Result<()> {
        private.remove_all(INCOMING)?;
        let listed: BTreeSet<_> =
            self.secrets.iter().map(|one| self.key.file_name(one.value)).collect();
        private.sweep(VALUES, |name| listed.contains(name) || is_needed(name))
    }

    pub fn read_value(&self, private: &Folder, value: Hash) -> io::Result<Vec<u8>> {
        let plain = self.key.decrypt(private.open(VALUES)?.read(&self.key.file_name(value))?)?;
        (Hash::of(&plain) == value).then_some(plain).ok_or(io::ErrorKind::InvalidData.into())
    }

    fn write_value(&self, private: &Folder, plain: &[u8]) -> io::Result<()> {
        let values = private.ensure(VALUES)?;
        private.remove_all(INCOMING)?;
        let mut file = private.create(INCOMING, false)?;
        file.write_all(&self.key.encrypt(plain)?)?;
        file.sync_all()?;
        private.rename(INCOMING, &values, &self.key.file_name(Hash::of(plain)))?;
        values.sync()?;
        private.sync()
    }

    fn overruled(&self, path: &str) -> Option<bool> {
        let is_secret = self.files.contains_key(path) || self.marked_secret.contains_key(path);
        (is_secret || self.marked_source.contains(path)).then_some(is_secret)
    }

    fn check_overrides(&self, path: &ProjectPath) -> Result<()> {
        if self.marked_secret.len() + self.marked_source.len() >= MAX_OVERRIDES {
            let message = format!(
                "cannot mark {path}: a project can have {MAX_OVERRIDES} files that are marked as \
                 secret or as source; rename some so that their names say what they are"
            );
            return Err(Error::new(Code::LimitExceeded, message));
        }
        Ok(())
    }
}

fn has_secret_name(path: &ProjectPath) -> bool {
    redstone_secret_files::is_secret(path.as_str())
}
