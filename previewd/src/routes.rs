//! The table of previews. Only redstoned writes it, and nothing else selects an upstream.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use redstone_common::ids::{PreviewId, SandboxId};
use redstone_common::{Daemon, Error, Result, rpc};
use redstone_proto::previewd::{ActivityList, RouteState, RouteTable, RoutesRequest};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::door::Door;
use crate::limits::Limits;
use crate::owner::Owner;
use crate::pages::Page;
use crate::preview::{Preview, State, Status};
use crate::secret_files::SecretFiles;

const ASK_AGAIN: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Routes {
    table: RwLock<Table>,
    /// Cancelled by the first table. Until then, an unknown preview may well exist.
    loaded: CancellationToken,
}

#[derive(Default)]
struct Table {
    version: u64,
    previews: HashMap<PreviewId, Arc<Preview>>,
}

type Wanted = HashMap<PreviewId, (State, Option<SandboxId>, SecretFiles)>;

impl Routes {
    fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits up to `patience` if there is no table yet.
    pub async fn find(&self, id: &PreviewId, patience: Duration) -> Result<Arc<Preview>, Page> {
        let lookup = || self.table().previews.get(id).cloned();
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
        let wanted = validate(&new)?;
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        if new.version < table.version {
            return Ok(());
        }
        table.version = new.version;
        for (_, gone) in table.previews.extract_if(|id, _| !wanted.contains_key(id)) {
            gone.set_status(Status { state: State::Gone, door: None });
        }
        for (id, (state, sandbox, secret_files)) in wanted {
            let preview =
                table.previews.entry(id).or_insert_with_key(|id| Preview::new(id.clone(), limits));
            preview.set_secret_files(secret_files);
            let kept = preview.status().door.filter(|door| Some(&door.sandbox) == sandbox.as_ref());
            let door = kept.or_else(|| open_door(sandbox?, limits));
            preview.set_status(Status { state, door });
        }
        self.loaded.cancel();
        Ok(())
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

fn validate(table: &RouteTable) -> Result<Wanted> {
    let invalid = |problem| Error::invalid(format!("cannot set the routes: {problem}"));
    let (mut wanted, mut sandboxes) = (Wanted::new(), HashSet::new());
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
        if wanted
            .insert(route.preview_id.parse()?, (state, sandbox, SecretFiles::of(route)))
            .is_some()
        {
            return Err(invalid("a preview has two routes"));
        }
    }
    Ok(wanted)
}
