//! Reading and changing a project's files. Its owner may set a secret file, but not read it back.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::ops::Bound;

use futures_util::{StreamExt, stream};
use redstone_common::request_id::to_the_end;
use redstone_common::{Error, Result, blocking, held};
use redstone_proto::v1;
use redstone_workspace::{self as workspace, Edit, Expect, Listed, ProjectPath, Tree};

use super::Service;
use super::versions::open_version;
use crate::access::{Action, Authorized, Queue, Subject};
use crate::catalog::Project;
use crate::paging::{self, Page};
use crate::streams::{CHUNK_BYTES, Events, Upload};
use crate::wire;

/// `ReadFile` promises that a file of up to this size comes as one message.
const ONE_MESSAGE_BYTES: u64 = 1 << 20;

impl Service {
    pub async fn list_files(
        &self,
        project: Authorized<Project>,
        request: v1::ListFilesRequest,
    ) -> Result<v1::FileList> {
        let page: Page<ProjectPath> =
            Page::of("files", &project.id, request.page_size, &request.page_token)?;
        let listing = project.with_files(move |files| {
            let Listed { tree, revision, changed } = match page.after {
                None => files.list(&request.since)?,
                Some(_) => Listed { tree: files.tree()?, revision: String::new(), changed: None },
            };
            if let Some(changed) = changed {
                return Ok(v1::FileList { revision, ..only_changes(files, &tree, changed)? });
            }
            let start = page.after.clone().map_or(Bound::Unbounded, Bound::Excluded);
            let source = tree.range((start, Bound::Unbounded)).take(page.size + 1);
            let secrets = files.secret_paths()?.into_iter().map(|(path, _)| path);
            let secrets = secrets.filter(|path| Some(path) > page.after.as_ref());
            let mut all: Vec<_> = source
                .map(|(path, entry)| (path.clone(), wire::source_file(path, entry)))
                .chain(secrets.map(|path| (path.clone(), wire::secret_file(&path))))
                .collect();
            all.sort_by(|a, b| a.0.cmp(&b.0));
            let (files, next_page_token) = page.cut(all);
            Ok(v1::FileList { files, next_page_token, revision, ..Default::default() })
        });
        listing.await
    }

    pub async fn read_file(
        &self,
        project: Authorized<Project>,
        request: v1::ReadFileRequest,
    ) -> Result<Events<v1::FileContent>> {
        let path: ProjectPath = request.path.parse()?;
        let opening = project.with_files(move |files| {
            let (content, entry) = match request.version.as_str() {
                "" => files.open(&path)?,
                version => open_version(files, version, &path)?,
            };
            Ok((content, wire::source_file(&path, &entry)))
        });
        let (content, file) = opening.await?;
        let part_bytes =
            if file.size <= ONE_MESSAGE_BYTES { file.size } else { CHUNK_BYTES as u64 };
        // A part is read only when the caller is ready for it. The stream holds the call's turn.
        let unread = (content.take(file.size), Some(file), held());
        let parts = stream::try_unfold(unread, move |(mut content, file, turn)| {
            blocking(move || {
                if file.is_none() && content.limit() == 0 {
                    return Ok(None);
                }
                let mut data = vec![0; content.limit().min(part_bytes) as usize];
                content.read_exact(&mut data).map_err(unreadable)?;
                Ok(Some((v1::FileContent { file, data }, (content, None, turn))))
            })
        });
        Ok(parts.boxed())
    }

    pub async fn write_file(
        &self,
        project: Authorized<Project>,
        mut request: v1::WriteFileRequest,
        rest: Events<v1::WriteFileRequest>,
    ) -> Result<v1::File> {
        let (path, mut upload): (ProjectPath, _) =
            (request.path.parse()?, Upload::new(&mut request, rest));
        let expect = match (request.if_hash.as_str(), request.if_absent) {
            ("", false) => Expect::Any,
            ("", true) => Expect::Absent,
            (hash, false) => Expect::Hash(hash.parse()?),
            (_, true) => return Err(Error::invalid("give if_hash or if_absent, not both")),
        };
        // It says which of the bound secrets are for registries, and not for the app.
        let (target, is_npmrc) = (path.clone(), path.as_str() == ".npmrc");
        project.about(Subject::File(path.clone()));
        let authorized = project.clone();
        let beginning = project.with_files(move |files| match files.is_secret(&target)? {
            true => {
                authorized.judge(Action::WriteSecret).and_then(|()| files.begin_upload(&target))
            }
            false => Ok(files.begin_upload(&target)?.only_as_source()),
        });
        let mut spool = beginning.await?;
        while let Some(data) = upload.next().await? {
            let _turn = self.queues.enter(Queue::Core, &project.caller.user.id).await;
            spool = blocking(move || spool.write(&data).map(|()| spool)).await?;
        }
        project.refine(Action::WriteFile)?;
        let (quotas, authorized) = (self.quotas.clone(), project.clone());
        let storing = project.with_files(move |files| {
            let size = spool.size() as usize;
            match quotas.write(files, &path, size, || files.finish_upload(spool, expect))? {
                Some(entry) => Ok(wire::source_file(&path, &entry)),
                None => {
                    authorized.refine(Action::WriteSecret)?;
                    Ok(wire::secret_file(&path))
                }
            }
        });
        let stored = storing.await;
        if is_npmrc {
            self.runtime.connections().changed(&project.id).await;
        }
        stored
    }

    pub async fn move_file(
        &self,
        project: Authorized<Project>,
        request: v1::MoveFileRequest,
    ) -> Result<v1::File> {
        let (from, to): (ProjectPath, ProjectPath) =
            (request.source.parse()?, request.destination.parse()?);
        project.about(Subject::File(from.clone()));
        let moving = project.with_files(move |files| {
            match request.recursive {
                true => files.move_folder(&from, &to)?,
                false => files.apply(vec![Edit::Rename { from, to: to.clone() }])?,
            }
            look_up(files, &to)
        });
        moving.await
    }

    pub async fn delete_file(
        &self,
        project: Authorized<Project>,
        request: v1::DeleteFileRequest,
    ) -> Result<v1::File> {
        let (path, authorized): (ProjectPath, _) = (request.path.parse()?, project.clone());
        project.about(Subject::File(path.clone()));
        let deleting = project.with_files(move |files| {
            let file = look_up(files, &path)?;
            if request.recursive {
                files.delete_folder(&path)?;
            } else if file.secret {
                authorized.refine(Action::DeleteSecret)?;
                files.remove_secret_file(&path)?;
            } else {
                files.apply_keeping_versions(vec![Edit::Delete { path, expect: Expect::Any }])?;
            }
            Ok(file)
        });
        deleting.await
    }

    pub async fn set_secret_file(
        &self,
        project: Authorized<Project>,
        request: v1::SetSecretFileRequest,
    ) -> Result<v1::File> {
        let path: ProjectPath = request.path.parse()?;
        let secret = request.secret.ok_or_else(|| Error::invalid("set secret to true or false"))?;
        if !secret {
            project.refine(Action::UnmarkSecret)?;
        }
        let runtime = self.runtime.clone();
        to_the_end(async move {
            let marking = project.with_files(move |files| {
                files.set_secret(&path, secret)?;
                look_up(files, &path)
            });
            let file = marking.await?;
            runtime.publish_secret_marks(&project.id).await?;
            Ok(file)
        })
        .await
    }

    pub async fn search_files(
        &self,
        project: Authorized<Project>,
        request: v1::SearchFilesRequest,
    ) -> Result<v1::SearchResult> {
        let most = paging::size(request.limit);
        let _turn = self.queues.enter(Queue::Core, &project.caller.user.id).await;
        let searching = project.with_files(move |files| match request.ignore_case {
            true => files.search_any_case(&request.query, most),
            false => files.search(&request.query, most, None),
        });
        let found = searching.await?;
        let hits = found.hits.into_iter().map(|hit| v1::SearchHit {
            path: hit.path.to_string(),
            line: hit.line as u32,
            excerpt: hit.excerpt,
        });
        Ok(v1::SearchResult { hits: hits.collect(), truncated: found.truncated })
    }
}

fn only_changes(
    files: &workspace::Project,
    tree: &Tree,
    changed: BTreeSet<ProjectPath>,
) -> Result<v1::FileList> {
    let mut list = v1::FileList { only_changes: true, ..Default::default() };
    for path in changed {
        match tree.get(&path) {
            Some(entry) => list.files.push(wire::source_file(&path, entry)),
            None => list.removed.push(path.to_string()),
        }
    }
    list.files.extend(files.secret_paths()?.iter().map(|(path, _)| wire::secret_file(path)));
    list.files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(list)
}

/// A folder, and a file that is not there, have only their path.
fn look_up(files: &workspace::Project, path: &ProjectPath) -> Result<v1::File> {
    let bare =
        v1::File { path: path.to_string(), secret: files.is_secret(path)?, ..Default::default() };
    Ok(files.tree()?.get(path).map_or(bare, |entry| wire::source_file(path, entry)))
}

fn unreadable(cause: io::Error) -> Error {
    Error::io("read the file", cause)
}
