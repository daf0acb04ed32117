//! Every route, and which of them previewd has yet to hear of. It does no I/O.

use std::collections::HashMap;

use redstone_common::ids::{PreviewId, SandboxId};
use redstone_proto::previewd::{Published, Route, RouteState, RouteTable, Trial};

/// What previewd needs to know of a project's files. See `Route`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileLists {
    pub secret_files: Vec<String>,
    pub source_files: Vec<String>,
    pub namesakes: Vec<String>,
}

/// What a published app's visitors get, whatever its instance is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// They wait.
    Held,
    /// They reach the app whenever it runs.
    Open,
    /// They go on reaching the sandbox that an earlier redstoned left, while it is adopted (L7).
    Inherited,
    /// They wake it, and wait.
    Asleep,
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AppRoute {
    /// Without this it has no route at all.
    pub published: Option<Published>,
    pub gate: Gate,
    pub lists: FileLists,
}

impl AppRoute {
    fn route(&self, id: &PreviewId, instance: Option<&Entry>) -> Option<Route> {
        let published = self.published.clone()?;
        let sandbox = instance.and_then(|instance| instance.sandbox.as_ref());
        let state = match (self.gate, instance.map(|instance| instance.state)) {
            (Gate::Open, _) if published.static_release_id.is_some() => RouteState::Running,
            (Gate::Inherited, _) if sandbox.is_some() => RouteState::Running,
            (Gate::Held, _) => RouteState::Starting,
            (Gate::Failed, _) => RouteState::Failed,
            (Gate::Open, Some(state @ (RouteState::Starting | RouteState::Running))) => state,
            (Gate::Open | Gate::Inherited | Gate::Asleep, _) => RouteState::Dormant,
        };
        let FileLists { secret_files, source_files, namesakes } = self.lists.clone();
        Some(Route {
            preview_id: id.to_string(),
            state: state.into(),
            sandbox_id: sandbox.map(ToString::to_string),
            secret_files,
            source_files,
            namesakes,
            published: Some(published),
            trial: None,
        })
    }
}

pub struct Table {
    version: u64,
    /// The latest version that previewd is known to have.
    published: Option<u64>,
    /// The routes that have changed since then, each with the version of its last change.
    changed: HashMap<PreviewId, u64>,
    instances: HashMap<PreviewId, Entry>,
    apps: HashMap<PreviewId, AppRoute>,
}

#[derive(Default)]
struct Entry {
    state: RouteState,
    sandbox: Option<SandboxId>,
    lists: FileLists,
    /// The first version of the table that had these lists.
    lists_since: u64,
    trial: Option<Trial>,
}

impl Entry {
    /// Only a route with a sandbox carries its lists, which bounds the table's size.
    fn route(&self, id: &PreviewId) -> Route {
        let FileLists { secret_files, source_files, namesakes } =
            self.sandbox.as_ref().map(|_| self.lists.clone()).unwrap_or_default();
        Route {
            preview_id: id.to_string(),
            state: self.state.into(),
            sandbox_id: self.sandbox.as_ref().map(ToString::to_string),
            secret_files,
            source_files,
            namesakes,
            published: None,
            trial: self.trial.clone(),
        }
    }
}

impl Table {
    pub fn new() -> Self {
        let (changed, instances, apps) = Default::default();
        Self { version: 1, published: None, changed, instances, apps }
    }

    fn note_change(&mut self, id: &PreviewId) {
        self.version = self.version.saturating_add(1);
        self.changed.insert(id.clone(), self.version);
    }

    pub fn set(&mut self, id: &PreviewId, route: Option<(RouteState, Option<&SandboxId>)>) {
        if self.instances.get(id).map(|entry| (entry.state, entry.sandbox.as_ref())) == route {
            return;
        }
        self.note_change(id);
        let Some((state, sandbox)) = route else { return drop(self.instances.remove(id)) };
        let entry = self.instances.entry(id.clone()).or_default();
        (entry.state, entry.sandbox) = (state, sandbox.cloned());
    }

    pub fn set_trial(&mut self, id: &PreviewId, server: &SandboxId, browser: Option<&SandboxId>) {
        self.set(id, Some((RouteState::Running, Some(server))));
        let trial = Some(Trial { browser_sandbox_id: browser.map(ToString::to_string) });
        let entry = self.instances.entry(id.clone()).or_default();
        if std::mem::replace(&mut entry.trial, trial.clone()) != trial {
            self.note_change(id);
        }
    }

    pub fn set_app(&mut self, id: &PreviewId, route: Option<AppRoute>) {
        if self.apps.get(id) != route.as_ref() {
            self.note_change(id);
            match route {
                Some(route) => self.apps.insert(id.clone(), route),
                None => self.apps.remove(id),
            };
        }
    }

    pub fn set_lists(&mut self, id: &PreviewId, lists: FileLists) {
        if self.instances.get(id).is_some_and(|entry| entry.lists != lists) {
            self.note_change(id);
            let entry = self.instances.entry(id.clone()).or_default();
            (entry.lists, entry.lists_since) = (lists, self.version);
        }
    }

    pub fn sandbox_of(&self, id: &PreviewId) -> Option<SandboxId> {
        self.instances.get(id)?.sandbox.clone()
    }

    fn route(&self, id: &PreviewId) -> Option<Route> {
        match self.apps.get(id) {
            Some(app) => app.route(id, self.instances.get(id)),
            None => Some(self.instances.get(id)?.route(id)),
        }
    }

    pub fn whole(&self) -> RouteTable {
        let previews = self.instances.keys().filter(|id| !self.apps.contains_key(id));
        let routes = previews.chain(self.apps.keys()).filter_map(|id| self.route(id)).collect();
        RouteTable { version: self.version, routes, ..RouteTable::default() }
    }

    /// What previewd is not known to have. `None` until it has had the whole table once.
    pub fn changes(&self) -> Option<RouteTable> {
        let (version, since) = (self.version, Some(self.published?));
        let mut changes = RouteTable { version, since, ..RouteTable::default() };
        for id in self.changed.keys() {
            match self.route(id) {
                Some(route) => changes.routes.push(route),
                None => changes.removed.push(id.to_string()),
            }
        }
        Some(changes)
    }

    pub fn note_published(&mut self, version: u64) {
        self.published = self.published.max(Some(version));
        self.changed.retain(|_, changed_in| *changed_in > version);
    }

    pub fn is_published(&self) -> bool {
        self.published == Some(self.version)
    }

    pub fn are_lists_published(&self, id: &PreviewId) -> bool {
        self.instances.get(id).is_none_or(|entry| entry.lists_since <= self.published.unwrap_or(0))
    }

    pub fn skip_to(&mut self, version: u64) {
        self.version = self.version.max(version);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// previewd, as `SetRoutes` describes it.
    #[derive(Default)]
    struct Copy {
        version: Option<u64>,
        routes: HashMap<String, Route>,
    }

    impl Copy {
        fn take(&mut self, table: RouteTable) -> bool {
            if table.since > self.version {
                return false;
            }
            if Some(table.version) >= self.version {
                self.routes.retain(|id, _| table.since.is_some() && !table.removed.contains(id));
                self.routes.extend(table.routes.into_iter().map(|it| (it.preview_id.clone(), it)));
                self.version = Some(table.version);
            }
            true
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn changes_that_are_lost_or_overtaken_still_add_up_to_the_table(
            steps in prop::collection::vec((0..11u8, any::<Index>()), 0..60),
        ) {
            let ids = [(); 3].map(|()| PreviewId::random());
            let (mut table, mut copy, mut on_their_way) = (Table::new(), Copy::default(), Vec::new());
            for (step, index) in steps {
                let (id, sandbox) = (index.get(&ids), SandboxId::random());
                let lists = FileLists { secret_files: vec![sandbox.to_string()], ..Default::default() };
                let published = (step == 4).then(Published::default);
                match step {
                    0 => table.set(id, Some((RouteState::Running, Some(&sandbox)))),
                    1 => table.set(id, None),
                    2 => table.set_lists(id, lists),
                    3 | 4 => table.set_app(id, Some(AppRoute { published, gate: Gate::Open, lists })),
                    5 => table.set_app(id, None),
                    6 | 7 => on_their_way.push(table.changes().unwrap_or_else(|| table.whole())),
                    8 => copy = Copy::default(),
                    _ if on_their_way.is_empty() => {}
                    _ => {
                        let sent = on_their_way.remove(index.index(on_their_way.len()));
                        let version = sent.version;
                        if copy.take(sent) && step == 9 {
                            table.note_published(version);
                        }
                    }
                }
            }
            let mut expected = Copy::default();
            expected.take(table.whole());
            if table.changes().is_some_and(|changes| copy.take(changes)) {
                prop_assert_eq!(copy.routes, expected.routes);
            }
            table.note_published(table.version);
            prop_assert!(table.changes().is_some_and(|it| it.routes.is_empty() && it.removed.is_empty()));
        }
    }
}
