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
    Activity, ActivityRequest, FetchRequest, FetchResponse, Route, RouteState, RouteTable,
};
use tonic::Request;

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

/// What previewd needs to know of a project's files. See `Route`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileLists {
    pub secret_files: Vec<String>,
    pub source_files: Vec<String>,
    pub namesakes: Vec<String>,
}

struct Table {
    version: u64,
    routes: HashMap<PreviewId, Entry>,
}

#[derive(Default)]
struct Entry {
    state: RouteState,
    sandbox: Option<SandboxId>,
    lists: FileLists,
    /// The first version of the table that had these lists.
    lists_since: u64,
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

    /// previewd hears of a change at the next publication.
    pub fn set(&self, id: &PreviewId, route: Option<(RouteState, Option<&SandboxId>)>) {
        let Table { version, routes } = &mut *lock(&self.table);
        if routes.get(id).map(|entry| (entry.state, entry.sandbox.as_ref())) == route {
            return;
        }
        *version = version.saturating_add(1);
        let Some((state, sandbox)) = route else { return drop(routes.remove(id)) };
        let entry = routes.entry(id.clone()).or_default();
        (entry.state, entry.sandbox) = (state, sandbox.cloned());
    }

    pub fn set_lists(&self, id: &PreviewId, lists: FileLists) {
        let Table { version, routes } = &mut *lock(&self.table);
        if let Some(entry) = routes.get_mut(id).filter(|entry| entry.lists != lists) {
            *version = version.saturating_add(1);
            (entry.lists, entry.lists_since) = (lists, *version);
        }
    }

    /// Only a route with a sandbox carries its lists, which bounds the table's size.
    pub fn table(&self) -> RouteTable {
        let route = |(id, entry): (&PreviewId, &Entry)| {
            let FileLists { secret_files, source_files, namesakes } =
                entry.sandbox.as_ref().map(|_| entry.lists.clone()).unwrap_or_default();
            Route {
                preview_id: id.to_string(),
                state: entry.state.into(),
                sandbox_id: entry.sandbox.as_ref().map(ToString::to_string),
                secret_files,
                source_files,
                namesakes,
                published: None,
            }
        };
        let table = lock(&self.table);
        RouteTable { version: table.version, routes: table.routes.iter().map(route).collect() }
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

    /// Publishes, unless previewd has this preview's lists already.
    pub async fn publish_lists(&self, id: &PreviewId) -> Result<()> {
        let needed = lock(&self.table).routes.get(id).map_or(0, |entry| entry.lists_since);
        if self.published.load(Ordering::SeqCst) < needed {
            self.publish().await?;
        }
        Ok(())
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
