//! The table of routes, and how it takes a whole new one or some changes. A change costs the same
//! however many routes there are, and one that is refused changes nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use redstone_common::ids::{PreviewId, SandboxId};
use redstone_common::{Error, Result};
use redstone_proto::previewd::{Route, RouteState, RouteTable};
use tokio_util::sync::DropGuard;

use crate::browser_door::BrowserDoor;
use crate::door::Door;
use crate::limits::Limits;
use crate::preview::{Preview, State, Status};
use crate::published::Published;
use crate::secret_files::SecretFiles;
use crate::sites::Copies;

/// Room for ten thousand apps, each with the longest lists of secret files.
pub const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Table {
    pub version: u64,
    /// Doors that have been opened for browsers, until they are served.
    pub new_browsers: Vec<BrowserDoor>,
    entries: HashMap<PreviewId, Entry>,
    holders: HashMap<Claim, Arc<Preview>>,
    /// Routes whose sandbox's door could not be opened. Each update tries again.
    doorless: HashMap<PreviewId, SandboxId>,
}

struct Entry {
    preview: Arc<Preview>,
    claims: Vec<Claim>,
    /// Keeps the door of a trial's browser open.
    browser: Option<(SandboxId, DropGuard)>,
}

/// What no two routes may share.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Claim {
    Sandbox(SandboxId),
    Name(String),
    Project(String),
}

/// A table from redstoned, in which each route is valid by itself.
pub struct Update {
    version: u64,
    wanted: HashMap<PreviewId, Wanted>,
    /// `None` for all that are not wanted.
    removed: Option<HashSet<PreviewId>>,
}

struct Wanted {
    state: State,
    sandbox: Option<SandboxId>,
    secret_files: SecretFiles,
    published: Option<Published>,
    is_trial: bool,
    browser: Option<SandboxId>,
}

fn invalid(problem: &str) -> Error {
    Error::invalid(format!("cannot set the routes: {problem}"))
}

impl Update {
    pub fn of(table: &RouteTable, copies: &Copies) -> Result<Self> {
        let mut wanted = HashMap::new();
        for route in &table.routes {
            if wanted.insert(route.preview_id.parse()?, Wanted::of(route, copies)?).is_some() {
                return Err(invalid("a preview has two routes"));
            }
        }
        let removed = table.since.map(|_| table.removed.iter().map(|id| id.parse()).collect());
        Ok(Self { version: table.version, wanted, removed: removed.transpose()? })
    }

    fn touches(&self, id: &PreviewId) -> bool {
        self.wanted.contains_key(id) || self.removed.as_ref().is_none_or(|it| it.contains(id))
    }
}

impl Wanted {
    fn of(route: &Route, copies: &Copies) -> Result<Self> {
        let browser = route.trial.as_ref().and_then(|trial| trial.browser_sandbox_id.as_deref());
        Ok(Self {
            state: match route.state() {
                RouteState::Starting => State::Starting,
                RouteState::Running => State::Running,
                RouteState::Dormant => State::Dormant,
                RouteState::Failed => State::Failed,
                RouteState::Unspecified => return Err(invalid("a route has no state")),
            },
            sandbox: route.sandbox_id.as_deref().map(str::parse).transpose()?,
            secret_files: SecretFiles::of(route),
            published: route
                .published
                .as_ref()
                .map(|app| Published::of(app, copies))
                .transpose()?,
            is_trial: route.trial.is_some(),
            browser: browser.map(str::parse).transpose()?,
        })
    }

    fn claims(&self) -> impl Iterator<Item = Claim> {
        let sandboxes = self.sandbox.iter().chain(&self.browser).cloned().map(Claim::Sandbox);
        let of_app =
            |app: &Published| [Claim::Name(app.name.clone()), Claim::Project(app.project.clone())];
        sandboxes.chain(self.published.iter().flat_map(of_app))
    }
}

impl Table {
    pub fn get(&self, id: &PreviewId) -> Option<&Arc<Preview>> {
        self.entries.get(id).map(|entry| &entry.preview)
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Preview>> {
        self.holders.get(&Claim::Name(name.into()))
    }

    pub fn of_project(&self, project: &str) -> Option<&Arc<Preview>> {
        self.holders.get(&Claim::Project(project.into()))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Preview>> {
        self.entries.values().map(|entry| &entry.preview)
    }

    pub fn apps(&self) -> impl Iterator<Item = &Arc<Preview>> {
        self.holders.iter().filter(|(claim, _)| matches!(claim, Claim::Name(_))).map(|(_, app)| app)
    }

    /// One that is older than the table is ignored.
    pub fn apply(&mut self, update: Update, limits: &Limits) -> Result<()> {
        if update.version < self.version {
            return Ok(());
        }
        let mut claimed = HashSet::new();
        for claim in update.wanted.values().flat_map(Wanted::claims) {
            let is_held = self.holders.get(&claim).is_some_and(|other| !update.touches(&other.id));
            if is_held || !claimed.insert(claim) {
                return Err(invalid("two routes share a sandbox, a name or a project"));
            }
        }
        self.doorless.retain(|id, _| !update.touches(id));
        self.doorless.retain(|id, sandbox| {
            let (Some(entry), Some(door)) =
                (self.entries.get(id), open_door(sandbox.clone(), limits))
            else {
                return true;
            };
            entry.preview.set_status(Status { door: Some(door), ..entry.preview.status() });
            false
        });
        let Update { version, wanted, removed } = update;
        let removed = removed.unwrap_or_else(|| self.entries.keys().cloned().collect());
        for id in removed.iter().chain(wanted.keys()) {
            for claim in self.entries.get_mut(id).into_iter().flat_map(|it| it.claims.drain(..)) {
                self.holders.remove(&claim);
            }
        }
        let gone = removed.iter().filter(|id| !wanted.contains_key(*id));
        for entry in gone.filter_map(|id| self.entries.remove(id)) {
            entry.preview.set_status(Status { state: State::Gone, door: None, published: None });
        }
        wanted.into_iter().for_each(|(id, route)| self.set(id, route, limits));
        self.version = version;
        Ok(())
    }

    fn set(&mut self, id: PreviewId, route: Wanted, limits: &Limits) {
        let new = |id: &PreviewId| {
            let preview = Preview::new(id.clone(), route.is_trial, limits);
            Entry { preview, claims: Vec::new(), browser: None }
        };
        let Entry { preview, claims, browser } = self.entries.entry(id).or_insert_with_key(new);
        *claims = route.claims().collect();
        self.holders.extend(claims.iter().map(|claim| (claim.clone(), preview.clone())));

        browser.take_if(|(open, _)| Some(&*open) != route.browser.as_ref());
        if let Some(sandbox) = route.browser.filter(|_| preview.is_trial && browser.is_none())
            && let Ok((door, open)) = BrowserDoor::open(&sandbox, preview.clone())
        {
            *browser = Some((sandbox, open));
            self.new_browsers.push(door);
        }
        let before = preview.status();
        let published = route.published.map(|new| Arc::new(new.after(before.published.as_deref())));
        // What was once published never turns into a preview, which others could open.
        let published = published.or(before.published);
        preview.set_secret_files(route.secret_files);
        let kept = before.door.filter(|door| Some(&door.sandbox) == route.sandbox.as_ref());
        let door = kept.or_else(|| open_door(route.sandbox.clone()?, limits));
        self.doorless
            .extend(route.sandbox.filter(|_| door.is_none()).map(|it| (preview.id.clone(), it)));
        preview.set_status(Status { state: route.state, door, published });
    }
}

/// A sandbox that has just been destroyed has no folder. That must not cost the others their routes.
fn open_door(sandbox: SandboxId, limits: &Limits) -> Option<Arc<Door>> {
    let door = Door::open(sandbox.clone(), limits.requests);
    door.inspect_err(|error| tracing::warn!(%sandbox, "{error}")).ok()
}
