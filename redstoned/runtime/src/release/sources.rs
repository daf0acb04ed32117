//! Reads sealed releases for others: a site's files for previewd, and their source for a diff.

use std::collections::{BTreeMap, BTreeSet};

use redstone_common::ids::{ProjectId, ReleaseId};
use redstone_common::{Code, Error, Result, blocking};
use redstone_workspace::{Diff, Entry, Hash, Project, ProjectPath, Tree, changeset, diff_trees};

use super::apps::Apps;
use super::records::{Manifest, Release, Serving};
use crate::outcome::OutputFile;
use crate::sealed::bundle::{self, Part, Reader};

/// The files that visitors of a static release may have (W7).
pub struct Site {
    project: Project,
    /// Empty, or ending in `/`.
    folder: String,
    /// As they were at the build, although a secret may have changed since.
    secret_files: Vec<ProjectPath>,
    files: Reader,
}

impl Site {
    /// A path inside the site, and its content.
    pub async fn next(&mut self) -> Result<Option<(String, Vec<u8>)>> {
        while let Some(OutputFile { path, link, content, .. }) = self.files.next().await? {
            if self.secret_files.iter().any(|secret| secret.as_str() == path) {
                continue;
            }
            let inside = path.strip_prefix(&self.folder).filter(|path| !link && !is_hidden(path));
            let Some(Ok(inside)) = inside.map(str::parse::<ProjectPath>) else { continue };
            let project = self.project.clone();
            let served = blocking(move || {
                let is_secret = project.is_secret_output(&inside, &content)?
                    || path.parse().map_or(Ok(true), |path| project.is_secret(&path))?;
                Ok((!is_secret).then(|| (inside.to_string(), content)))
            });
            if let Some(file) = served.await? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }
}

fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.') && name != ".well-known")
}

impl Apps {
    /// Of a static release that is live, or is about to be.
    pub async fn site(&self, id: &ReleaseId) -> Result<Site> {
        let release = self.all().into_iter().find_map(|app| {
            let state = app.state();
            let incoming = state.incoming.as_ref().map(|(release, _)| release);
            state.served().into_iter().chain(incoming).find(|release| release.id == *id).cloned()
        });
        let Some((project, Manifest { serving: Serving::Site { folder }, secret_files, .. })) =
            release.map(|release| (release.project, release.manifest))
        else {
            return Err(Error::new(Code::NotFound, format!("{id} is no live static release")));
        };
        Ok(Site {
            project: self.services.project(&project).await?,
            folder: if folder.is_empty() { folder } else { folder + "/" },
            secret_files,
            files: Reader::of(id.clone()),
        })
    }

    /// Without `from` every file is new, and without `to` it is the project as it is now.
    pub async fn diff(
        &self,
        project: &ProjectId,
        from: Option<Release>,
        to: Option<Release>,
    ) -> Result<Diff> {
        let project = self.services.project(project).await?;
        blocking(move || {
            let sealed = |release: &Release| tree(&project, release);
            let before = from.as_ref().map(sealed).transpose()?.unwrap_or_default();
            let after = match &to {
                Some(to) => sealed(to)?,
                None => Tree::clone(&*project.tree()?),
            };
            let changes = changeset(&before, &after).into_iter();
            let changed = BTreeSet::from_iter(changes.map(|change| change.path));
            let mut contents = BTreeMap::new();
            for release in from.iter().chain(&to) {
                bundle::read(&release.id, Part::Source, |file| {
                    if changed.contains(file.path.as_str()) {
                        contents.insert(Hash::of(&file.content), file.content);
                    }
                    Ok(())
                })?;
            }
            diff_trees(&before, &after, |path, entry| match contents.get(&entry.hash) {
                Some(content) => Ok(content.clone()),
                None => project.read(path),
            })
        })
        .await
    }
}

/// Without the files that have been made secret since, under whatever path.
fn tree(project: &Project, release: &Release) -> Result<Tree> {
    let mut tree = Tree::new();
    bundle::read(&release.id, Part::Source, |OutputFile { path, executable, content, .. }| {
        let (path, hash, size) = (path.parse()?, Hash::of(&content), content.len() as u64);
        if !project.hides(&path, hash, release.created_at)? {
            tree.insert(path, Entry { hash, size, executable });
        }
        Ok(())
    })?;
    Ok(tree)
}
