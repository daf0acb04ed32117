//! Secret files, which only a project's owner may set, and what stands in for their values.

mod dotenv;
mod mask;
pub(crate) mod names;
mod values;

use redstone_common::{Error, Result};

pub use self::mask::{Masked, Masker};
use crate::{Edit, Expect, Project, ProjectPath};

impl Project {
    pub fn set_secret_file(&self, path: &ProjectPath, content: Vec<u8>) -> Result<()> {
        let path = require_secret(path)?;
        self.lock()?.apply(vec![Edit::Write { path, content, expect: Expect::Any }])
    }

    pub fn remove_secret_file(&self, path: &ProjectPath) -> Result<()> {
        let path = require_secret(path)?;
        self.lock()?.apply(vec![Edit::Delete { path, expect: Expect::Any }])
    }

    /// Each secret file's path and size.
    pub fn secret_paths(&self) -> Result<Vec<(ProjectPath, u64)>> {
        let project = self.lock()?;
        let secrets = project.state.contents.secrets.iter();
        Ok(secrets.map(|(path, entry)| (path.clone(), entry.size)).collect())
    }

    /// The values in the secret files that are worth hiding, longest first.
    pub fn secret_values(&self) -> Result<Vec<String>> {
        let files = self.secret_files()?;
        let mut all: Vec<_> =
            files.iter().flat_map(|(path, file)| values::of(path, file)).collect();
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
        Ok(Masker::new(self.id().as_str(), self.secret_values()?))
    }
}

fn require_secret(path: &ProjectPath) -> Result<ProjectPath> {
    match path.is_secret() {
        true => Ok(path.clone()),
        false => {
            Err(Error::invalid(format!("{path} is not the name of a secret file, such as .env")))
        }
    }
}

/// Compiles a pattern from this crate's source. The tests run every one.
fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a pattern in the source is valid")
}
