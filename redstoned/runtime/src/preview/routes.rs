//! The table that tells previewd where each preview is.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use redstone_common::Daemon::Previewd;
use redstone_common::ids::{PreviewId, SandboxId};
use redstone_common::rpc::{self, reply};
use redstone_common::{Result, lock};
use redstone_proto::previewd::previews_client::PreviewsClient;
use redstone_proto::previewd::{
    Activity, ActivityRequest, FetchRequest, FetchResponse, Route, RouteTable,
};
use tonic::Request;

use super::PreviewState;

/// How far a new redstoned starts ahead of previewd's version, which tables that its predecessor
/// left in transit may still raise.
const HEAD_START: u64 = 1 << 20;

pub type Activities = HashMap<String, Activity>;

pub struct Routes {
    client: PreviewsClient<rpc::Channel>,
    table: Mutex<Table>,
    /// The latest version that previewd is known to have, or 0.
    published: AtomicU64,
}

struct Table {
    version: u64,
    routes: HashMap<PreviewId, Route>,
}

impl Routes {
    pub fn new(channel: rpc::Channel) -> Self {
        let table = Table { version: 1, routes: HashMap::new() };
        Self {
            client: PreviewsClient::new(channel),
            table: Mutex::new(table),
            published: AtomicU64::new(0),
        }
    }

    pub fn set(&self, id: &PreviewId, state: PreviewState, sandbox: Option<&SandboxId>) {
        let mut table = lock(&self.table);
        table.version = table.version.saturating_add(1);
        match state.route() {
            Some(state) => {
                let route = Route {
                    preview_id: id.to_string(),
                    state: state.into(),
                    sandbox_id: sandbox.map(ToString::to_string),
                    ..Route::default()
                };
                table.routes.insert(id.clone(), route)
            }
            None => table.routes.remove(id),
        };
    }

    pub fn table(&self) -> RouteTable {
        let table = lock(&self.table);
        RouteTable { version: table.version, routes: table.routes.values().cloned().collect() }
    }

    pub fn is_published(&self) -> bool {
        self.published.load(Ordering::SeqCst) == lock(&self.table).version
    }

    pub async fn publish(&self) -> Result<Activities> {
        if self.published.load(Ordering::SeqCst) == 0 {
            self.overtake_previewd().await?;
        }
        let table = self.table();
        let version = table.version;
        let activities = reply(Previewd, self.client.clone().set_routes(table).await)?.previews;
        self.published.fetch_max(version, Ordering::SeqCst);
        Ok(activities)
    }

    /// previewd may hold an earlier redstoned's table, and ignores any of a lower version.
    async fn overtake_previewd(&self) -> Result<()> {
        let held = reply(Previewd, self.client.clone().get_activity(ActivityRequest {}).await)?;
        let mut table = lock(&self.table);
        table.version = table.version.max(held.version.saturating_add(HEAD_START));
        Ok(())
    }

    pub async fn activities(&self) -> Result<Activities> {
        Ok(reply(Previewd, self.client.clone().get_activity(ActivityRequest {}).await)?.previews)
    }

    pub async fn fetch(
        &self,
        id: &PreviewId,
        path: &str,
        accept: &str,
        timeout: Duration,
        max_body_bytes: u32,
    ) -> Result<FetchResponse> {
        let mut request = Request::new(FetchRequest {
            preview_id: id.to_string(),
            path: path.into(),
            accept: accept.into(),
            timeout_ms: timeout.as_millis() as u32,
            max_body_bytes,
        });
        request.set_timeout(timeout + Duration::from_secs(5));
        reply(Previewd, self.client.clone().fetch(request).await)
    }
}
