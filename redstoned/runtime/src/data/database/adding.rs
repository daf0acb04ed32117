//! Gives a project PostgreSQL, and says when to offer it.

use redstone_common::ids::ProjectId;
use redstone_common::images::ImageRole;
use redstone_common::{Code, Error, Result};
use redstone_workspace::Environment::Preview;

use super::wanted;
use crate::data::Data;
use crate::images;
use crate::progress::Progress;

/// A new cluster, its reserve and a little log. An app whose database cannot start does not start.
const NEEDED_MB: u64 = 24;

impl Data {
    /// Returns whether that changed anything, and the major version. A preview that runs restarts.
    pub async fn add_postgres(
        &self,
        project: &ProjectId,
        progress: &Progress,
    ) -> Result<(bool, u32)> {
        let volume = self.find(project, Preview).await?;
        if let Some(major) = volume.as_ref().and_then(|volume| volume.postgres) {
            return Ok((false, major));
        }
        let free = match volume {
            Some(volume) => {
                let usage = self.services.volumes.usage(&volume.id).await?;
                usage.cap_bytes.saturating_sub(usage.used_bytes)
            }
            None => u64::from(self.services.settings.data.size_mb) << 20,
        };
        if free < NEEDED_MB << 20 {
            let advice = "delete some of its files, or raise data.size_mb";
            let message =
                format!("PostgreSQL needs {NEEDED_MB} MB free in the app's data; {advice}");
            return Err(Error::new(Code::DiskFull, message));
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
