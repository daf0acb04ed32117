//! Reading and changing a project's files. Its owner may set a secret file, but not read it back.

use std::ops::Bound;

use futures_util::{Stream, StreamExt, stream};
use redstone_common::{Code, Error, Result, blocking};
use redstone_proto::v1;
use redstone_workspace::{Edit, Entry, Expect, Hash, Project, ProjectPath};

use super::Service;
use crate::caller::Caller;
use crate::paging;
use crate::streams::{Events, Upload};

const PART_BYTES: usize = 1 << 20;

impl Service {
    pub async fn list_files(
        &self,
        caller: &Caller,
        request: v1::ListFilesRequest,
    ) -> Result<v1::FileList> {
        let project = self.open(caller, &request.project).await?;
        let after: Option<ProjectPath> = paging::after(&request.page_token)?;
        let size = paging::size(request.page_size);
        blocking(move || {
            let tree = if after.is_none() { project.refresh() } else { project.tree() }?;
            let start = after.clone().map_or(Bound::Unbounded, Bound::Excluded);
            let source = tree.range((start, Bound::Unbounded)).take(size + 1);
            let secrets = project.secret_paths()?.into_iter().map(|(path, _)| path);
            let secrets = secrets.filter(|path| after.as_ref().is_none_or(|after| path > after));
            let mut all: Vec<_> = source
                .map(|(path, entry)| (path.clone(), describe(path, Some(entry))))
                .chain(secrets.map(|path| (path.clone(), describe(&path, None))))
                .collect();
            all.sort_by(|a, b| a.0.cmp(&b.0));
            let (files, next_page_token) = paging::cut(all, size);
            Ok(v1::FileList { files, next_page_token })
        })
        .await
    }

    pub async fn read_file(
        &self,
        caller: &Caller,
        request: v1::ReadFileRequest,
    ) -> Result<Events<v1::FileContent>> {
        let project = self.open(caller, &request.project).await?;
        let path: ProjectPath = request.path.parse()?;
        let (content, file) = blocking(move || {
            let content = project.read(&path)?;
            let file = with_content(look_up(&project, &path)?, Hash::of(&content), content.len());
            Ok((content, file))
        })
        .await?;
        let mut file = Some(file);
        let parts = (0..content.len().max(1)).step_by(PART_BYTES).map(move |start| {
            let data = content[start..content.len().min(start + PART_BYTES)].to_vec();
            Ok(v1::FileContent { file: file.take(), data })
        });
        Ok(stream::iter(parts).boxed())
    }

    pub async fn write_file(
        &self,
        caller: &Caller,
        messages: impl Stream<Item = Result<v1::WriteFileRequest>> + Send + 'static,
    ) -> Result<v1::File> {
        let (request, mut upload) = Upload::begin(messages).await?;
        let project = self.open(caller, &request.project).await?;
        let path: ProjectPath = request.path.parse()?;
        let expect = match (request.if_hash.as_str(), request.if_absent) {
            ("", false) => Expect::Any,
            _ if path.is_secret() => {
                return Err(Error::invalid("a secret file is written without a condition"));
            }
            ("", true) => Expect::Absent,
            (hash, false) => Expect::Hash(hash.parse()?),
            (_, true) => return Err(Error::invalid("give if_hash or if_absent, not both")),
        };
        let (mut content, limit) = (Vec::new(), self.settings.project.file_mb);
        while let Some(data) = upload.next().await? {
            if content.len() + data.len() > (limit as usize) << 20 {
                let message = format!(
                    "{path} is larger than {limit} MiB; the setting project.file_mb sets this limit"
                );
                return Err(Error::new(Code::LimitExceeded, message));
            }
            content.extend(data);
        }
        let (quotas, size) = (self.quotas.clone(), content.len());
        let action = if path.is_secret() { "secret.write" } else { "file.write" };
        self.change(caller, action, project, move |project| {
            if path.is_secret() {
                quotas.write(project, &path, size, || project.set_secret_file(&path, content))?;
                return Ok(describe(&path, None));
            }
            let hash = Hash::of(&content);
            let edit = Edit::Write { path: path.clone(), content, expect };
            quotas.write(project, &path, size, || project.apply(vec![edit]))?;
            Ok(with_content(look_up(project, &path)?, hash, size))
        })
        .await
    }

    pub async fn move_file(
        &self,
        caller: &Caller,
        request: v1::MoveFileRequest,
    ) -> Result<v1::File> {
        let project = self.open(caller, &request.project).await?;
        let (from, to): (_, ProjectPath) = (request.source.parse()?, request.destination.parse()?);
        self.change(caller, "file.move", project, move |project| {
            project.apply(vec![Edit::Rename { from, to: to.clone() }])?;
            look_up(project, &to)
        })
        .await
    }

    pub async fn delete_file(
        &self,
        caller: &Caller,
        request: v1::DeleteFileRequest,
    ) -> Result<v1::File> {
        let project = self.open(caller, &request.project).await?;
        let path: ProjectPath = request.path.parse()?;
        let action = if path.is_secret() { "secret.delete" } else { "file.delete" };
        self.change(caller, action, project, move |project| {
            let file = look_up(project, &path)?;
            match path.is_secret() {
                true => project.remove_secret_file(&path)?,
                false => project.apply(vec![Edit::Delete { path, expect: Expect::Any }])?,
            }
            Ok(file)
        })
        .await
    }

    pub async fn search_files(
        &self,
        caller: &Caller,
        request: v1::SearchFilesRequest,
    ) -> Result<v1::SearchResult> {
        let project = self.open(caller, &request.project).await?;
        let most = paging::size(request.limit);
        let found = blocking(move || project.search(&request.query, most, None)).await?;
        let hits = found.hits.into_iter().map(|hit| v1::SearchHit {
            path: hit.path.to_string(),
            line: hit.line as u32,
            excerpt: hit.excerpt,
        });
        Ok(v1::SearchResult { hits: hits.collect(), truncated: found.truncated })
    }
}

fn look_up(project: &Project, path: &ProjectPath) -> Result<v1::File> {
    Ok(describe(path, project.tree()?.get(path)))
}

fn describe(path: &ProjectPath, entry: Option<&Entry>) -> v1::File {
    v1::File {
        path: path.to_string(),
        size: entry.map_or(0, |entry| entry.size),
        hash: entry.map(|entry| entry.hash.to_string()).unwrap_or_default(),
        executable: entry.is_some_and(|entry| entry.executable),
        secret: path.is_secret(),
    }
}

/// Tells of the content that this call handled, though the file may have changed again since. A
/// later `if_hash` must not vouch for content that its caller never saw.
fn with_content(file: v1::File, hash: Hash, size: usize) -> v1::File {
    v1::File { hash: hash.to_string(), size: size as u64, ..file }
}
