//! Tells previewd where each preview and each published app is, and asks it about them.

mod table;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use redstone_common::Daemon::Previewd;
use redstone_common::ids::{PreviewId, ReleaseId};
use redstone_common::rpc::{self, reply};
use redstone_common::{Result, lock};
use redstone_proto::previewd::apps_client::AppsClient;
use redstone_proto::previewd::previews_client::PreviewsClient;
use redstone_proto::previewd::{
    Activity, ActivityList, ActivityRequest, DrainRequest, FetchRequest, FetchResponse, RouteTable,
    SiteRequest, Traffic, TrafficRequest,
};
use tonic::Request;

use self::table::Table;
pub use self::table::{AppRoute, FileLists, Gate};

/// How far a new redstoned starts ahead of previewd's version, which tables that its predecessor
/// left in transit may still raise.
const HEAD_START: u64 = 1 << 20;
const LOADING_A_SITE: Duration = Duration::from_secs(300);

pub type Activities = HashMap<String, Activity>;

pub struct Routes {
    client: PreviewsClient<rpc::Channel>,
    apps_client: AppsClient<rpc::Channel>,
    table: Mutex<Table>,
}

impl Routes {
    pub fn new(channel: rpc::Channel) -> Self {
        Self {
            apps_client: AppsClient::new(channel.clone()),
            client: PreviewsClient::new(channel),
            table: Mutex::new(Table::new()),
        }
    }

    /// previewd hears of a change at the next publication.
    pub fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.table)
    }

    /// Sends what has changed, or all to a previewd that is new or has had another redstoned's table.
    pub async fn publish(&self) -> Result<()> {
        let changes = self.table().changes();
        match changes {
            Some(changes) => {
                if self.send(changes).await? {
                    return Ok(());
                }
            }
            None => {
                // It ignores a table of a lower version.
                let held = self.ask_activity(Vec::new()).await?.version;
                self.table().skip_to(held.saturating_add(HEAD_START));
            }
        }
        let whole = self.table().whole();
        self.send(whole).await.map(drop)
    }

    /// Says whether previewd could use it.
    async fn send(&self, table: RouteTable) -> Result<bool> {
        let version = table.version;
        let needs_all = reply(Previewd, self.client.clone().set_routes(table).await)?.needs_all;
        if !needs_all {
            self.table().note_published(version);
        }
        Ok(!needs_all)
    }

    /// Publishes, unless previewd has this preview's lists already.
    pub async fn publish_lists(&self, id: &PreviewId) -> Result<()> {
        if self.table().are_lists_published(id) { Ok(()) } else { self.publish().await }
    }

    /// Of all routes, if there are no `ids`.
    pub async fn activities(&self, ids: &[&PreviewId]) -> Result<Activities> {
        Ok(self.ask_activity(ids.iter().map(ToString::to_string).collect()).await?.previews)
    }

    async fn ask_activity(&self, preview_ids: Vec<String>) -> Result<ActivityList> {
        reply(Previewd, self.client.clone().get_activity(ActivityRequest { preview_ids }).await)
    }

    /// Waits until no request is with the app, or for `patience`.
    pub async fn drain(&self, id: &PreviewId, patience: Duration) -> Result<()> {
        let timeout_ms = patience.as_millis() as u32;
        let mut request = Request::new(DrainRequest { preview_id: id.to_string(), timeout_ms });
        request.set_timeout(patience + Duration::from_secs(5));
        reply(Previewd, self.apps_client.clone().drain(request).await).map(drop)
    }

    pub async fn load_site(&self, release: &ReleaseId) -> Result<()> {
        let mut request = Request::new(SiteRequest { release_id: release.to_string() });
        request.set_timeout(LOADING_A_SITE);
        reply(Previewd, self.apps_client.clone().load_site(request).await).map(drop)
    }

    pub async fn take_traffic(&self) -> Result<HashMap<String, Traffic>> {
        Ok(reply(Previewd, self.apps_client.clone().take_traffic(TrafficRequest {}).await)?.apps)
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
