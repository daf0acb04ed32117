//! A write whose content arrives in parts, and waits on disk without the project's lock (U7).

use std::fs::File;
use std::io::{Seek, Write};

use redstone_common::{Error, Result};

use super::Project;
use crate::edit::{Origin, Plan};
use crate::hash::Hashing;
use crate::source::failed;
use crate::staging::Temporary;
use crate::{Entry, Expect, Limits, ProjectPath};

/// Dropping it discards what was written.
pub struct Upload {
    path: ProjectPath,
    limits: Limits,
    content: Hashing<File>,
    staged: Temporary,
    may_be_secret: bool,
}

impl Upload {
    pub fn write(&mut self, part: &[u8]) -> Result<()> {
        self.limits.check_size(&self.path, self.size() + part.len() as u64)?;
        self.content.write_all(part).map_err(failed("write", &self.path))
    }

    /// It will be refused if its path is that of a secret file by the time that it is stored.
    pub fn only_as_source(self) -> Self {
        Self { may_be_secret: false, ..self }
    }

    pub fn size(&self) -> u64 {
        self.content.count()
    }
}

impl Project {
    pub fn begin_upload(&self, path: &ProjectPath) -> Result<Upload> {
        let staged = self.0.staging.temporary();
        let file = staged.folder.create(&staged.name, false).map_err(failed("write", path))?;
        let content = Hashing::new(file);
        Ok(Upload {
            path: path.clone(),
            limits: self.0.limits,
            content,
            staged,
            may_be_secret: true,
        })
    }

    /// Makes or replaces the file, and keeps the previous version of a source file. Returns `None`
    /// for a secret file, whose hash would let a reader test guesses.
    pub fn finish_upload(&self, upload: Upload, expect: Expect) -> Result<Option<Entry>> {
        let Upload { path, content, staged, may_be_secret, .. } = upload;
        let (hash, size) = (content.hash(), content.count());
        let mut file = content.into_inner();
        file.sync_all().and_then(|()| file.rewind()).map_err(failed("write", &path))?;

        let mut project = self.lock()?;
        if may_be_secret && project.state.contents.secrets.is_secret(&path) {
            if let Expect::Hash(_) = expect {
                return Err(Error::invalid(
                    "a secret file is written without a condition on its hash",
                ));
            }
            return project.set_secret_file(&path, hash, size, file, expect).map(|()| None);
        }
        project.prepare_to_change(&[&path])?;
        let mut plan = Plan::new(&project.state.contents);
        let entry = plan.write(path, hash, size, Origin::Staged(staged), expect)?;
        let steps = plan.check(project.limits)?;
        project.commit_keeping_versions(steps).map(|()| Some(entry))
    }
}
