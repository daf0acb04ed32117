//! Gives a project PostgreSQL, and says when to offer it.

use redstone_common::ids::ProjectId;
use redstone_common::images::ImageRole;
use redstone_common::{Error, Result};
use redstone_workspace::Environment::Preview;

use super::wanted;
use crate::data::Data;
use crate::images;
use crate::progress::Progress;

impl Data {
    /// Returns whether that changed anything, and the major version. A preview that runs restarts.
    pub async fn add_postgres(
        &self,
        project: &ProjectId,
        progress: &Progress,
    ) -> Result<(bool, u32)> {
        if let Some(major) = self.find(project, Preview).await?.and_then(|volume| volume.postgres) {
            return Ok((false, major));
        }
        // First, so that the app serves on through a download, and stays as it is if that fails.
        let format = images::provide(&self.services, ImageRole::Postgres, progress).await?;
        let major =
            format.parse().map_err(|cause| Error::internal("read the image's pin", cause))?;
        let exclusive = self.exclusive(project, Preview).await?;
        if let Some(major) = exclusive.postgres().await? {
            return Ok((false, major));
        }
        exclusive.set_postgres(Some(major)).await?;
        Ok((true, major))
    }

    /// What to tell whoever has imported the project or seen it fail, if it seems to lack PostgreSQL.
    pub(crate) async fn postgres_offer(&self, project: &ProjectId) -> Option<String> {
        if self.has_postgres(project, Preview).await.ok()? {
            return None;
        }
        let reason = wanted(&self.services, project).await.ok()??;
        Some(format!(
            "{reason}; give the app PostgreSQL with `redstone db add`, or in its Data tab"
        ))
    }
}
