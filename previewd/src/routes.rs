//! Finds previews and published apps in the table. Only redstoned writes it, and nothing else selects an upstream.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use redstone_common::ids::PreviewId;
use redstone_common::{Daemon, Result, rpc};
use redstone_proto::previewd::{ActivityList, RouteTable, RoutesRequest, RoutesSet, TrafficList};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::browser_door::BrowserDoor;
use crate::limits::Limits;
use crate::owner::Owner;
use crate::pages::Page;
use crate::preview::Preview;
use crate::route_table::{MOST_BYTES, Table, Update};
use crate::sites::Copies;

const ASK_AGAIN: Duration = Duration::from_millis(250);

pub struct Routes {
    pub copies: Copies,
    table: RwLock<Table>,
    /// Cancelled by the first table. Until then, an unknown preview may well exist.
    loaded: CancellationToken,
    has_new_browsers: Notify,
}

impl Routes {
    pub fn new(copies: Copies) -> Self {
        let (table, loaded, has_new_browsers) = Default::default();
        Self { copies, table, loaded, has_new_browsers }
    }

    fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn table_mut(&self) -> RwLockWriteGuard<'_, Table> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn find(&self, id: &PreviewId, patience: Duration) -> Result<Arc<Preview>, Page> {
        self.look_up(|| self.table().get(id).cloned(), patience).await
    }

    pub async fn find_named(&self, name: &str, patience: Duration) -> Result<Arc<Preview>, Page> {
        self.look_up(|| self.table().named(name).cloned(), patience).await
    }

    pub async fn find_of_project(
        &self,
        project: &str,
        patience: Duration,
    ) -> Result<Arc<Preview>, Page> {
        self.look_up(|| self.table().of_project(project).cloned(), patience).await
    }

    /// Waits up to `patience` if there is no table yet.
    async fn look_up(
        &self,
        lookup: impl Fn() -> Option<Arc<Preview>>,
        patience: Duration,
    ) -> Result<Arc<Preview>, Page> {
        if let Some(preview) = lookup() {
            return Ok(preview);
        }
        timeout(patience, self.loaded.cancelled()).await.map_err(|_| Page::Starting)?;
        lookup().ok_or(Page::Gone)
    }

    /// Asks redstoned for the table until one has come, by answer or by `SetRoutes`.
    pub async fn load(&self, owner: Owner, limits: &Limits) {
        let mut owner = owner.max_decoding_message_size(MOST_BYTES);
        let ask = async {
            loop {
                let table = rpc::reply(Daemon::Redstoned, owner.get_routes(RoutesRequest {}).await);
                if let Err(error) = table.and_then(|table| self.set(table, limits)) {
                    tracing::debug!(%error, "no routes yet");
                }
                sleep(ASK_AGAIN).await;
            }
        };
        self.loaded.run_until_cancelled(ask).await;
    }

    pub fn set(&self, new: RouteTable, limits: &Limits) -> Result<RoutesSet> {
        let update = Update::of(&new, &self.copies)?;
        let mut table = self.table_mut();
        if new.since.is_some_and(|since| since > table.version || !self.loaded.is_cancelled()) {
            return Ok(RoutesSet { needs_all: true });
        }
        table.apply(update, limits)?;
        if !table.new_browsers.is_empty() {
            self.has_new_browsers.notify_one();
        }
        self.loaded.cancel();
        Ok(RoutesSet { needs_all: false })
    }

    /// Waits for doors that have been opened for browsers. Cancel-safe.
    pub async fn new_browsers(&self) -> Vec<BrowserDoor> {
        self.has_new_browsers.notified().await;
        std::mem::take(&mut self.table_mut().new_browsers)
    }

    pub fn take_traffic(&self) -> TrafficList {
        let take = |app: &Arc<Preview>| Some((app.id.to_string(), app.traffic.take()?));
        TrafficList { apps: self.table().apps().filter_map(take).collect() }
    }

    /// Of all, if there are no `ids`.
    pub fn activity(&self, ids: &[String]) -> ActivityList {
        let table = self.table();
        let describe = |preview: &Arc<Preview>| (preview.id.to_string(), preview.activity());
        let previews = match ids {
            [] => table.all().map(describe).collect(),
            _ => ids.iter().filter_map(|id| table.get(&id.parse().ok()?)).map(describe).collect(),
        };
        ActivityList { previews, version: table.version }
    }
}
