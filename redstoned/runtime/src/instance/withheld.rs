//! Tells previewd which of a project's files are secret, so that it refuses them to visitors (W7).
//!
//! A path is listed from before a sandbox gets the file until that sandbox has dropped it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use redstone_common::ids::PreviewId;
use redstone_common::{Code, Error, Result, blocking};
use redstone_workspace::{Project, ProjectPath};
use tokio::sync::Mutex;

use crate::routes::FileLists;
use crate::services::Services;

/// What the lists of all live previews may take of the route table.
const ALL_LISTS_BYTES: usize = 3 << 20;
/// What a path costs on the wire besides its text.
const PATH_OVERHEAD: usize = 3;

type Paths = BTreeSet<ProjectPath>;

pub struct WithheldFiles {
    services: Arc<Services>,
    /// None for a release, whose route is not set here.
    preview: Option<PreviewId>,
    /// The secret files that the sandbox may have. Held while the lists are made, so that older
    /// ones never replace newer ones.
    in_sandbox: Mutex<Paths>,
    /// What the lists may take.
    bytes: usize,
}

impl WithheldFiles {
    pub fn new(services: Arc<Services>, preview: Option<PreviewId>) -> Self {
        let bytes = ALL_LISTS_BYTES / services.settings.preview.max_live as usize;
        Self { services, preview, in_sandbox: Mutex::default(), bytes }
    }

    pub fn within(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    /// Puts the present lists in the route, for its next publication.
    pub async fn record(&self, project: &Project) -> Result<()> {
        self.update(project, &*self.in_sandbox.lock().await).await
    }

    /// Returns once previewd has the present lists.
    pub async fn publish(&self, project: &Project) -> Result<()> {
        let Some(preview) = &self.preview else { return Ok(()) };
        self.record(project).await?;
        self.services.routes.publish_lists(preview).await
    }

    pub async fn before_sending(&self, project: &Project, secret_paths: &Paths) -> Result<()> {
        self.in_sandbox.lock().await.extend(secret_paths.iter().cloned());
        self.publish(project).await
    }

    pub async fn after_applying(&self, project: &Project, secret_paths: Paths) -> Result<()> {
        let has_dropped_some = {
            let mut in_sandbox = self.in_sandbox.lock().await;
            std::mem::replace(&mut *in_sandbox, secret_paths) != *in_sandbox
        };
        if has_dropped_some { self.publish(project).await } else { Ok(()) }
    }

    async fn update(&self, project: &Project, in_sandbox: &Paths) -> Result<()> {
        let Some(preview) = &self.preview else { return Ok(()) };
        let (project, mut secret, bytes) = (project.clone(), in_sandbox.clone(), self.bytes);
        let lists = blocking(move || {
            secret.extend(project.secret_paths()?.into_iter().map(|(path, _)| path));
            let overrides = project.secret_overrides()?;
            secret.extend(overrides.secret);
            lists(&secret, &overrides.source, project.tree()?.keys(), bytes)
        });
        let lists = lists.await?;
        self.services.routes.table().set_lists(preview, lists);
        Ok(())
    }
}

/// Past `bytes`, the exceptions are cut short, which only withholds more.
pub fn lists<'a>(
    secret: &Paths,
    source: &[ProjectPath],
    tree: impl Iterator<Item = &'a ProjectPath>,
    mut bytes: usize,
) -> Result<FileLists> {
    let mut fit = |path: &ProjectPath| {
        bytes = bytes.checked_sub(path.as_str().len() + PATH_OVERHEAD)?;
        Some(path.to_string())
    };
    let secret_files = secret.iter().map(&mut fit).collect::<Option<_>>().ok_or_else(|| {
        let message = "the project has too many secret files to keep from visitors; remove some";
        Error::new(Code::PreviewFailed, message)
    })?;
    let source_files = source.iter().map_while(&mut fit).collect();
    let stems: HashSet<_> = secret.iter().map(stem).collect();
    let namesakes =
        tree.take_while(|_| !stems.is_empty()).filter(|path| stems.contains(&stem(path)));
    Ok(FileLists { secret_files, source_files, namesakes: namesakes.map_while(fit).collect() })
}

/// A file's name in lower case, without its last extension.
fn stem(path: &ProjectPath) -> String {
    let name = path.file_name();
    name.rsplit_once('.')
        .map(|(stem, _)| stem)
        .filter(|stem| !stem.is_empty())
        .unwrap_or(name)
        .to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_that_do_not_fit_lose_their_exceptions_and_never_a_secret() {
        let path = |text: &str| text.parse::<ProjectPath>().unwrap();
        let secret = Paths::from([path("server/config.ts")]);
        let (source, tree) = ([path("secrets.js")], [path("src/Config.js"), path("src/main.ts")]);
        let within = |bytes| lists(&secret, &source, tree.iter(), bytes);

        let whole = within(1000).unwrap();
        assert_eq!(whole.secret_files, ["server/config.ts"]);
        assert_eq!(whole.source_files, ["secrets.js"]);
        assert_eq!(whole.namesakes, ["src/Config.js"]);
        let bare = FileLists { secret_files: whole.secret_files, ..FileLists::default() };
        assert_eq!(within(20).unwrap(), bare);
        assert_eq!(within(10).unwrap_err().code, Code::PreviewFailed);
    }
}
