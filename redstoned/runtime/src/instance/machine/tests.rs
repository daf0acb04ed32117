//! Runs the state machine against a model of the world, in which any step may fail, any request may
//! come at any time, and reports may come late or twice.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use redstone_common::ids::SandboxId;
use redstone_frameworks::{Operation, PackageManager};
use redstone_proto::previewd::RouteState;
use redstone_proto::sandboxd::Exit;

use super::*;

/// More steps than any request can need.
const PATIENCE: usize = 40;

struct World {
    instance: Instance,
    step: Option<Step>,
    sandbox: Option<SandboxHandle>,
    sandboxes_made: u64,
    /// What previewd last heard, and whether it then said that nobody is connected.
    published: Option<(RouteState, bool)>,
    callers: Caller,
    waiting: BTreeSet<Caller>,
    /// Those who asked after the last plan was begun.
    unplanned: BTreeSet<Caller>,
    /// Reports that were given, or were on their way when their step was given up.
    old_reports: Vec<Report>,
}

struct SandboxHandle {
    id: SandboxId,
    has_answered: bool,
    may_be_frozen: bool,
}

fn recipe(operation: Operation) -> Recipe {
    Recipe {
        operation,
        framework: "vite".into(),
        manager: PackageManager::Npm,
        layer: None,
        copy_layer: false,
        app_folder: String::new(),
        at_root: false,
        scripts: Vec::new(),
        port: None,
        migration: None,
    }
}

fn started(number: u64, recipe: Recipe) -> Started {
    Started { sandbox: format!("sb{number:016x}").parse().unwrap(), recipe, at_ms: 0 }
}

fn tick(idle_s: u64, age_s: i64) -> Request {
    Request::Tick { idle: Duration::from_secs(idle_s), now_ms: age_s * 1000 }
}

fn may_become(state: InstanceState, next: InstanceState) -> bool {
    use InstanceState::{Asleep, Failed, Frozen, Running, Starting, Stopped};
    state == next
        || state != Stopped
            && matches!(
                (state, next),
                (_, Stopped | Starting)
                    | (Starting | Frozen, Running)
                    | (Running, Frozen)
                    | (Starting | Running | Frozen, Asleep | Failed)
            )
}

impl World {
    fn new(origin: u8) -> Self {
        let adoptee = started(0, recipe(Operation::Dev));
        let id = adoptee.sandbox.clone();
        let sandbox = SandboxHandle { id, has_answered: true, may_be_frozen: origin == 2 };
        let (origin, sandbox) = match origin {
            0 => (Origin::Nothing, None),
            1 => (Origin::Spare(adoptee), Some(sandbox)),
            _ => (Origin::EarlierRedstoned(adoptee), Some(sandbox)),
        };
        let instance = Instance::new(origin, &Settings::default());
        Self {
            step: instance.step(),
            instance,
            sandbox,
            sandboxes_made: 0,
            published: None,
            callers: 0,
            waiting: BTreeSet::new(),
            unplanned: BTreeSet::new(),
            old_reports: Vec::new(),
        }
    }

    fn running() -> Self {
        let mut world = Self::new(0);
        world.start();
        world.settle();
        world
    }

    fn state(&self) -> InstanceState {
        self.instance.phase().state()
    }

    /// Every way in which the present step can end. The first is the happy one.
    fn outcomes(&self) -> Vec<Report> {
        let Some(step) = self.step.clone() else { return Vec::new() };
        let error = |code, message| Err(Error::new(code, message));
        let results = [
            Ok(()),
            error(Code::Unavailable, "a helper is away"),
            error(Code::NotFound, "a layer is gone"),
            error(Code::PreviewFailed, "it is silent"),
            error(Code::InstallFailed, "the install failed"),
        ]
        .into_iter();
        let wrote = "EROFS: /work/node_modules/a";
        let exits = [(None, ""), (Some(137), ""), (Some(1), ""), (Some(1), wrote)];
        let exits = self.sandbox.iter().flat_map(|sandbox| {
            exits.map(|(code, output)| {
                let exit = code.map(|code| Exit { code, ..Exit::default() });
                let (sandbox, last_output) = (sandbox.id.clone(), output.into());
                Report::Exited(Ending { sandbox, exit, last_output, server: "it" })
            })
        });
        let recall = self.sandbox.iter().map(|_| Report::Recalled);
        let exits = exits.chain(recall.clone());
        match step {
            Step::Sleep => Vec::new(),
            Step::Watch(_) => [Report::Edited].into_iter().chain(exits).collect(),
            Step::AwaitExit => exits.collect(),
            Step::Pause => [Report::Paused].into_iter().chain(exits).collect(),
            Step::Attach(_) => results.map(Report::Attached).collect(),
            Step::Resume | Step::Thaw => results.map(Report::Thawed).collect(),
            Step::Freeze => vec![Report::Frozen],
            Step::Sync => vec![Report::Synced],
            Step::Publish => {
                let results = results.map(|result| result.map(|()| true));
                results.chain([Ok(false)]).map(Report::Published).collect()
            }
            Step::Plan(_, basis) => {
                let plans = results.map(|result| result.map(|()| recipe(Operation::Dev)));
                let plans = plans.chain([Ok(recipe(Operation::DevScript))]);
                plans.map(|plan| Report::Planned(plan, basis.clone())).chain(recall).collect()
            }
            Step::Create(recipe) => {
                let made = started(self.sandboxes_made + 1, recipe);
                results.map(|result| Report::Created(result.map(|()| made.clone()))).collect()
            }
            Step::Boot(_) => results.map(Report::Booted).collect(),
            Step::Probe => results.map(Report::Answered).chain(exits).collect(),
            Step::RememberCopy => results.map(Report::Remembered).collect(),
            Step::Retire | Step::Shut => vec![Report::Destroyed],
            Step::Close | Step::Leave => vec![Report::Closed],
        }
    }

    fn complete(&mut self, choose: impl FnOnce(usize) -> usize) {
        let mut outcomes = self.outcomes();
        if outcomes.is_empty() {
            return;
        }
        let report = outcomes.swap_remove(choose(outcomes.len()));
        match (self.step.take().unwrap(), &report, &mut self.sandbox) {
            (_, Report::Created(Ok(made)), sandbox) => {
                let id = made.sandbox.clone();
                *sandbox = Some(SandboxHandle { id, has_answered: false, may_be_frozen: false });
                self.sandboxes_made += 1;
            }
            (Step::Retire | Step::Shut | Step::Close, _, sandbox) => *sandbox = None,
            (_, Report::Answered(Ok(())), Some(sandbox)) => sandbox.has_answered = true,
            (_, Report::Thawed(Ok(())), Some(sandbox)) => sandbox.may_be_frozen = false,
            (_, Report::Published(is_idle), _) => {
                let route = self.instance.phase().route().map(|(route, _)| route);
                self.published = route.zip(is_idle.clone().ok());
            }
            _ => {}
        }
        self.old_reports.push(report.clone());
        self.deliver(Event::Report(report));
    }

    /// Delivers a report that the present step cannot have made.
    fn repeat(&mut self, which: Index) {
        let (awaited, own) = (self.outcomes(), self.sandbox.as_ref().map(|sandbox| &sandbox.id));
        let is_stale = |report: &&Report| match report {
            Report::Exited(ending) if Some(&ending.sandbox) != own => true,
            _ => awaited.iter().all(|awaited| discriminant(awaited) != discriminant(*report)),
        };
        let stale: Vec<_> = self.old_reports.iter().filter(is_stale).collect();
        if !stale.is_empty() {
            let (before, report) = (self.instance.clone(), (*which.get(&stale)).clone());
            assert!(self.instance.handle(Event::Report(report)).is_empty());
            assert_eq!(self.instance, before);
        }
    }

    fn start(&mut self) {
        self.callers += 1;
        self.waiting.insert(self.callers);
        self.unplanned.insert(self.callers);
        self.request(Request::Start(self.callers));
    }

    fn request(&mut self, request: Request) {
        self.deliver(Event::Request(request));
    }

    /// Lets every step succeed, until the instance rests or has ended.
    fn settle(&mut self) {
        for _ in 0..PATIENCE {
            if !matches!(self.instance.phase(), Resting(_)) {
                self.complete(|_| 0);
            }
        }
    }

    fn deliver(&mut self, event: Event) {
        let before = self.state();
        for action in self.instance.handle(event) {
            match action {
                Action::Perform(step) => self.begin(step),
                Action::Reply(caller, result) => {
                    assert!(self.waiting.remove(&caller), "a second reply");
                    let is_served = self.is_serving() && !self.unplanned.contains(&caller);
                    assert!(result.is_err() || is_served, "a start that is not one");
                }
                Action::Notice(_) | Action::NoteUse => {}
            }
        }
        let (phase, sandbox) = (self.instance.phase(), self.sandbox.as_ref().map(|it| &it.id));
        assert!(may_become(before, self.state()), "{before:?} became {phase:?}");
        assert_eq!(phase.started().map(|started| &started.sandbox), sandbox, "{phase:?}");
        assert_eq!(self.step.is_none(), matches!(phase, Stopped | HandedOver(_)), "{phase:?}");
        assert!(self.waiting.is_empty() || !matches!(phase, Resting(_)), "{phase:?}");
        if let Some((RouteState::Running, routed)) = phase.route() {
            assert!(routed == sandbox && self.is_serving(), "{phase:?}");
        }
    }

    fn is_serving(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|sandbox| sandbox.has_answered && !sandbox.may_be_frozen)
    }

    fn begin(&mut self, step: Step) {
        self.old_reports.extend(self.outcomes());
        match (&step, &mut self.sandbox) {
            (Step::Create(_) | Step::Sleep, sandbox) => assert!(sandbox.is_none(), "{step:?}"),
            (Step::Freeze, Some(sandbox)) => {
                assert_eq!(self.published, Some((RouteState::Dormant, true)));
                sandbox.may_be_frozen = true;
            }
            (Step::Plan(..), _) => self.unplanned.clear(),
            (Step::Watch(_) | Step::Pause | Step::Shut | Step::Close | Step::Leave, _) => {}
            (_, sandbox) => assert!(sandbox.is_some(), "{step:?} without a sandbox"),
        }
        self.step = Some(step);
    }
}

#[derive(Clone, Debug)]
enum Move {
    Succeed,
    Complete(Index),
    Repeat(Index),
    Start,
    Request(Request),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let ticks = (prop_oneof![0..120u64, 0..2400u64], 0..16000i64);
    let one = prop_oneof![
        120 => Just(Move::Succeed),
        40 => any::<Index>().prop_map(Move::Complete),
        20 => any::<Index>().prop_map(Move::Repeat),
        10 => Just(Move::Start),
        10 => Just(Move::Request(Request::Wake)),
        5 => Just(Move::Request(Request::Evict)),
        5 => Just(Move::Request(Request::Retire)),
        40 => ticks.prop_map(|(idle, age)| Move::Request(tick(idle, age))),
        1 => prop::sample::select(vec![Request::Stop, Request::HandOver]).prop_map(Move::Request),
    ];
    prop::collection::vec(one, 0..150)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..Default::default() })]

    #[test]
    fn no_events_leak_a_sandbox_strand_a_request_or_reach_an_illegal_state(
        origin in 0..3u8,
        moves in moves(),
        luck in prop::collection::vec(any::<Index>(), PATIENCE),
    ) {
        let mut world = World::new(origin);
        for one in moves {
            match one {
                Move::Succeed => world.complete(|_| 0),
                Move::Complete(which) => world.complete(|count| which.index(count)),
                Move::Repeat(which) => world.repeat(which),
                Move::Start => world.start(),
                Move::Request(request) => world.request(request),
            }
        }
        // However the steps end, every caller is answered.
        world.start();
        for which in luck {
            if !world.waiting.is_empty() {
                world.complete(|count| which.index(count));
            }
        }
        prop_assert!(world.waiting.is_empty());

        world.request(Request::Stop);
        world.settle();
        let phase = world.instance.phase();
        prop_assert!(matches!((phase, &world.sandbox), (Stopped, None) | (HandedOver(_), _)));
    }

    #[test]
    fn one_wake_is_enough_for_a_visitor_who_finds_the_route_closed(origin in 0..3u8, moves in moves()) {
        let mut world = World::new(origin);
        for one in moves {
            match one {
                Move::Succeed => world.complete(|_| 0),
                Move::Complete(which) => world.complete(|count| which.index(count)),
                Move::Start => world.start(),
                Move::Request(Request::Stop | Request::HandOver) | Move::Repeat(_) => {}
                Move::Request(request) => world.request(request),
            }
        }
        if matches!(world.instance.phase().route(), Some((RouteState::Dormant, _))) {
            world.request(Request::Wake);
            world.settle();
            prop_assert_eq!(world.state(), InstanceState::Running);
        }
    }

    #[test]
    fn a_recall_of_the_data_ends_the_sandbox_and_a_running_app_comes_back(
        origin in 0..3u8,
        moves in moves(),
    ) {
        let mut world = World::new(origin);
        for one in moves {
            match one {
                Move::Succeed => world.complete(|_| 0),
                Move::Complete(which) => world.complete(|count| which.index(count)),
                Move::Start => world.start(),
                Move::Request(Request::Stop | Request::HandOver | Request::Evict | Request::Retire) => {}
                Move::Request(request) => world.request(request),
                Move::Repeat(_) => {}
            }
        }
        let holder = world.sandbox.as_ref().map(|sandbox| sandbox.id.clone());
        let was_running = matches!(world.instance.phase(), Resting(Rest::Running(_)));
        for _ in 0..PATIENCE {
            if holder.is_none() || holder.as_ref() != world.sandbox.as_ref().map(|it| &it.id) {
                break;
            }
            let recall = world.outcomes().iter().position(|it| matches!(it, Report::Recalled));
            world.complete(|_| recall.unwrap_or(0));
        }
        prop_assert!(holder.is_none() || world.sandbox.is_none());
        world.settle();
        prop_assert!(!was_running || world.state() == InstanceState::Running);
    }

    #[test]
    fn idleness_freezes_and_no_sandbox_outlives_its_limit(
        is_frozen: bool,
        idle in prop_oneof![0..120u64, 0..4000u64],
        age in 0..30000i64,
    ) {
        let mut world = World::running();
        for request in [tick(if is_frozen { 60 } else { 0 }, 0), tick(idle, age)] {
            world.request(request);
            world.settle();
        }
        prop_assert_eq!(world.state() == InstanceState::Asleep, idle >= 1800 || age >= 14400);
        prop_assert!(world.state() != InstanceState::Running || idle < 60);
    }
}

#[test]
fn an_eviction_that_comes_during_a_freeze_is_kept_and_one_during_a_start_is_not() {
    let mut world = World::running();
    world.request(tick(60, 0));
    world.request(Request::Evict);
    world.settle();
    assert_eq!(world.state(), InstanceState::Asleep);

    world.start();
    world.request(Request::Evict);
    world.settle();
    assert_eq!(world.state(), InstanceState::Running);
}
