//! The table of previews and published apps. Only redstoned writes it, and nothing else selects an upstream.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use redstone_common::ids::{PreviewId, SandboxId};
use redstone_common::{Daemon, Error, Result, rpc};
use redstone_proto::previewd::{ActivityList, RouteState, RouteTable, RoutesRequest, TrafficList};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::door::Door;
use crate::limits::Limits;
use crate::owner::Owner;
use crate::pages::Page;
use crate::preview::{Preview, State, Status};
use crate::published::Published;
use crate::secret_files::SecretFiles;
use crate::sites::Copies;

const ASK_AGAIN: Duration = Duration::from_millis(250);

pub struct Routes {
    pub copies: Copies,
    table: RwLock<Table>,
    /// Cancelled by the first table. Until then, an unknown preview may well exist.
    loaded: CancellationToken,
}

#[derive(Default)]
struct Table {
    version: u64,
    previews: HashMap<PreviewId, Arc<Preview>>,
    /// Those that are published apps.
    by_name: HashMap<String, Arc<Preview>>,
    by_project: HashMap<String, Arc<Preview>>,
}

type Wanted = HashMap<PreviewId, (State, Option<SandboxId>, SecretFiles, Option<Published>)>;

impl Routes {
    pub fn new(copies: Copies) -> Self {
        Self { copies, table: RwLock::default(), loaded: CancellationToken::new() }
    }

    fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn find(&self, id: &PreviewId, patience: Duration) -> Result<Arc<Preview>, Page> {
        self.look_up(|| self.table().previews.get(id).cloned(), patience).await
    }

    pub async fn find_named(&self, name: &str, patience: Duration) -> Result<Arc<Preview>, Page> {
        self.look_up(|| self.table().by_name.get(name).cloned(), patience).await
    }

    pub async fn find_of_project(
        &self,
        project: &str,
        patience: Duration,
    ) -> Result<Arc<Preview>, Page> {
        self.look_up(|| self.table().by_project.get(project).cloned(), patience).await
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
    pub async fn load(&self, mut owner: Owner, limits: &Limits) {
        let ask = async {
            loop {
                let table = rpc::reply(Daemon::Redstoned, owner.get_routes(RoutesRequest {}).await);
                if let Err(error) = table.and_then(|table| self.replace(table, limits)) {
                    tracing::debug!(%error, "no routes yet");
                }
                sleep(ASK_AGAIN).await;
            }
        };
        self.loaded.run_until_cancelled(ask).await;
    }

    pub fn replace(&self, new: RouteTable, limits: &Limits) -> Result<()> {
        let wanted = validate(&new, &self.copies)?;
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        if new.version < table.version {
            return Ok(());
        }
        let Table { version, previews, by_name, by_project } = &mut *table;
        *version = new.version;
        for (_, gone) in previews.extract_if(|id, _| !wanted.contains_key(id)) {
            gone.set_status(Status { state: State::Gone, door: None, published: None });
        }
        by_name.clear();
        by_project.clear();
        for (id, (state, sandbox, secret_files, published)) in wanted {
            let preview =
                previews.entry(id).or_insert_with_key(|id| Preview::new(id.clone(), limits));
            let before = preview.status();
            let published = published.map(|new| Arc::new(new.after(before.published.as_deref())));
            if let Some(published) = &published {
                by_name.insert(published.name.clone(), preview.clone());
                by_project.insert(published.project.clone(), preview.clone());
            }
            // What was once published never turns into a preview, which others could open.
            let published = published.or(before.published);
            preview.set_secret_files(secret_files);
            let kept = before.door.filter(|door| Some(&door.sandbox) == sandbox.as_ref());
            let door = kept.or_else(|| open_door(sandbox?, limits));
            preview.set_status(Status { state, door, published });
        }
        self.loaded.cancel();
        Ok(())
    }

    pub fn take_traffic(&self) -> TrafficList {
        let take = |app: &Arc<Preview>| Some((app.id.to_string(), app.traffic.take()?));
        TrafficList { apps: self.table().by_name.values().filter_map(take).collect() }
    }

    pub fn activity(&self) -> ActivityList {
        let table = self.table();
        let previews =
            table.previews.iter().map(|(id, preview)| (id.to_string(), preview.activity()));
        ActivityList { previews: previews.collect(), version: table.version }
    }
}

/// A sandbox that has just been destroyed has no folder. That must not cost the others their routes.
fn open_door(sandbox: SandboxId, limits: &Limits) -> Option<Arc<Door>> {
    let door = Door::open(sandbox.clone(), limits.requests);
    door.inspect_err(|error| tracing::warn!(%sandbox, "{error}")).ok()
}

fn validate(table: &RouteTable, copies: &Copies) -> Result<Wanted> {
    let invalid = |problem| Error::invalid(format!("cannot set the routes: {problem}"));
    let (mut wanted, mut sandboxes, mut names) = (Wanted::new(), HashSet::new(), HashSet::new());
    for route in &table.routes {
        let state = match route.state() {
            RouteState::Starting => State::Starting,
            RouteState::Running => State::Running,
            RouteState::Dormant => State::Dormant,
            RouteState::Failed => State::Failed,
            RouteState::Unspecified => return Err(invalid("a route has no state")),
        };
        let sandbox = route.sandbox_id.as_deref().map(str::parse::<SandboxId>).transpose()?;
        if sandbox.clone().is_some_and(|sandbox| !sandboxes.insert(sandbox)) {
            return Err(invalid("two previews share a sandbox"));
        }
        if route.published.as_ref().is_some_and(|published| !names.insert(&published.name)) {
            return Err(invalid("two apps share a name"));
        }
        let published =
            route.published.as_ref().map(|app| Published::of(app, copies)).transpose()?;
        if wanted
            .insert(route.preview_id.parse()?, (state, sandbox, SecretFiles::of(route), published))
            .is_some()
        {
            return Err(invalid("a preview has two routes"));
        }
    }
    Ok(wanted)
}
