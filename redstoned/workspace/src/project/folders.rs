//! Moves or deletes all source files of a folder, as one change. Secret files stay where they are.

use redstone_common::{Code, Error, Result};

use super::{Locked, Project};
use crate::tree::inside;
use crate::{Edit, Expect, ProjectPath, Reason};

/// More deleted files than this would push out the versions of others. The snapshot has them all.
const MAX_VERSIONED: usize = 100;

impl Project {
    pub fn move_folder(&self, from: &ProjectPath, to: &ProjectPath) -> Result<()> {
        if to == from || to.folders().any(|folder| folder == from.as_str()) {
            return Err(Error::new(Code::InvalidPath, format!("{from} cannot move into itself")));
        }
        let mut project = self.lock_fresh()?;
        let renames = project.files_in(from)?.into_iter().map(|file| {
            let rest = &file.as_str()[from.as_str().len()..];
            Ok(Edit::Rename { to: format!("{to}{rest}").parse()?, from: file })
        });
        let steps = project.plan(renames.collect::<Result<_>>()?)?;
        project.commit(steps)
    }

    /// [`Self::undo`] brings it back.
    pub fn delete_folder(&self, folder: &ProjectPath) -> Result<()> {
        let mut project = self.lock_fresh()?;
        let files = project.files_in(folder)?.into_iter();
        let steps =
            project.plan(files.map(|path| Edit::Delete { path, expect: Expect::Any }).collect())?;
        project.snapshot(Reason::BeforeEdits, None)?;
        match steps.len() <= MAX_VERSIONED {
            true => project.commit_keeping_versions(steps),
            false => project.commit(steps),
        }
    }
}

impl Locked<'_> {
    fn files_in(&self, folder: &ProjectPath) -> Result<Vec<ProjectPath>> {
        let files: Vec<_> = inside(&self.state.contents.tree, folder.as_str()).cloned().collect();
        match files.is_empty() {
            true => Err(Error::new(Code::NotFound, format!("there is no folder {folder}"))),
            false => Ok(files),
        }
    }
}
