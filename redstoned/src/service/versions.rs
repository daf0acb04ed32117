//! The earlier versions of files that a person replaced or deleted.

use std::fs::File;

use redstone_common::{Code, Error, Result};
use redstone_proto::v1;
use redstone_workspace::{self as workspace, Entry, ProjectPath, Version};

use super::Service;
use crate::access::{Authorized, Subject};
use crate::catalog::Project;
use crate::names::quoted;
use crate::paging::Page;
use crate::wire;

impl Service {
    pub async fn list_file_versions(
        &self,
        project: Authorized<Project>,
        request: v1::ListFileVersionsRequest,
    ) -> Result<v1::FileVersionList> {
        let path: Option<ProjectPath> =
            (!request.path.is_empty()).then(|| request.path.parse()).transpose()?;
        let page = Page::of("versions", &project.id, request.page_size, &request.page_token)?;
        let all = project.with_files(move |files| files.versions(path.as_ref())).await?;
        let rest = all.into_iter().filter(|one| page.after.is_none_or(|last| one.id < last));
        let (versions, next_page_token) = page.cut(rest.map(|one| (one.id, describe(one))));
        Ok(v1::FileVersionList { versions, next_page_token })
    }

    pub async fn recover_file_version(
        &self,
        project: Authorized<Project>,
        request: v1::RecoverFileVersionRequest,
    ) -> Result<v1::File> {
        let (id, quotas) = (parse_id(&request.version)?, self.quotas.clone());
        let recovering = project.with_files(move |files| {
            let (_, Version { path, size, .. }) = files.open_version(id)?;
            quotas.write(files, &path, size as usize, || files.recover_version(id))
        });
        let (path, entry) = recovering.await?;
        project.about(Subject::File(path.clone()));
        Ok(wire::source_file(&path, &entry))
    }
}

pub(super) fn open_version(
    files: &workspace::Project,
    id: &str,
    path: &ProjectPath,
) -> Result<(File, Entry)> {
    let (content, Version { path: own, size, hash, .. }) = files.open_version(parse_id(id)?)?;
    match own == *path {
        true => Ok((content, Entry { size, hash, executable: false })),
        false => {
            Err(Error::new(Code::NotFound, format!("version {id} is of {own}, not of {path}")))
        }
    }
}

fn parse_id(text: &str) -> Result<u64> {
    text.parse().map_err(|_| {
        let message = format!("there is no version {}; see `redstone versions`", quoted(text));
        Error::new(Code::NotFound, message)
    })
}

fn describe(version: Version) -> v1::FileVersion {
    v1::FileVersion {
        id: version.id.to_string(),
        path: version.path.to_string(),
        size: version.size,
        hash: version.hash.to_string(),
        created_at: wire::time(version.created_ms),
        reason: version.cause.as_str().into(),
    }
}
