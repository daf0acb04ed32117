//! A trial's entry in previewd's table, which is withdrawn when this is dropped.

use std::sync::Arc;
use std::time::Duration;

use redstone_common::Result;
use redstone_common::ids::{PreviewId, SandboxId};
use redstone_proto::previewd::FetchResponse;

use crate::instance::WithheldFiles;
use crate::services::Services;

/// What one trial's lists of secret files may take of the table.
const LISTS_BYTES: usize = 16 << 10;

pub struct Route {
    pub withheld: WithheldFiles,
    id: PreviewId,
    services: Arc<Services>,
}

impl Route {
    pub fn new(services: Arc<Services>) -> Self {
        let id = PreviewId::random();
        let withheld = WithheldFiles::new(services.clone(), Some(id.clone())).within(LISTS_BYTES);
        Self { withheld, id, services }
    }

    /// Returns once previewd listens at the doors of both.
    pub async fn publish(&self, server: &SandboxId, browser: Option<&SandboxId>) -> Result<()> {
        self.services.routes.table().set_trial(&self.id, server, browser);
        self.services.routes.publish().await
    }

    /// The head of the answer for `/`.
    pub async fn front_page(&self, patience: Duration) -> Result<FetchResponse> {
        self.services.routes.fetch(&self.id, "/", "text/html", patience, 0).await
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.services.routes.table().set(&self.id, None);
    }
}
