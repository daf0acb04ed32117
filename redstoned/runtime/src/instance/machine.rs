//! The life of an instance, as a function from state and event to state and actions. It has no I/O
//! and no clock.
//!
//! One step is under way at a time, which is why no race can give an instance two sandboxes. A
//! report that the present phase does not wait for changes nothing.

use std::mem::{replace, take};

use redstone_common::config::Preview as Settings;
use redstone_common::{Code, Error, Result};
use redstone_proto::door::ENDED_FROM_OUTSIDE;

use super::messages::{Action, Basis, Caller, Ending, Event, Report, Request, Step};
use super::phase::Phase::{self, *};
use super::phase::{InstanceState, Rest};
use super::recipe::{Recipe, Started};
use crate::install::Occasion;
use crate::{diagnosis, start_failure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    phase: Phase,
    timeouts: Timeouts,
    /// Those for whom the present work was begun.
    served: Vec<Caller>,
    /// Those who came later, perhaps after an edit that the present work will miss.
    queued: Vec<Caller>,
    is_woken: bool,
    is_evicted: bool,
    /// The last sandbox seemed to be ended from outside as it started.
    was_cut_short: bool,
    basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Timeouts {
    freeze_after_s: u64,
    sleep_after_s: u64,
    lifetime_s: u64,
}

/// Where an instance's first sandbox comes from.
pub enum Origin {
    /// It starts one when it is asked to.
    Nothing,
    Spare(Started),
    EarlierRedstoned(Started),
}

impl Instance {
    pub fn new(origin: Origin, settings: &Settings) -> Self {
        Self {
            phase: match origin {
                Origin::Nothing => Resting(Rest::Asleep(None)),
                Origin::Spare(started) => Attaching { started, may_be_frozen: false },
                Origin::EarlierRedstoned(started) => Attaching { started, may_be_frozen: true },
            },
            timeouts: Timeouts {
                freeze_after_s: settings.freeze_after_s.into(),
                sleep_after_s: settings.sleep_after_s.into(),
                lifetime_s: settings.lifetime_s.into(),
            },
            served: Vec::new(),
            queued: Vec::new(),
            is_woken: false,
            is_evicted: false,
            was_cut_short: false,
            basis: Basis::default(),
        }
    }

    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    /// The caller to whom the present work is put down.
    pub fn first_served(&self) -> Option<Caller> {
        self.served.first().copied()
    }

    /// The step that belongs to the present phase. There is none once the instance has ended.
    pub fn step(&self) -> Option<Step> {
        Some(match &self.phase {
            Resting(Rest::Asleep(_)) => Step::Sleep,
            Resting(Rest::Running(_) | Rest::Failed(_)) => Step::Watch(self.basis.version),
            Resting(Rest::Frozen(_)) => Step::AwaitExit,
            BackingOff(_) | AwaitingEngine(..) => Step::Pause,
            Attaching { started, .. } => Step::Attach(started.recipe.clone()),
            Resuming(_) => Step::Resume,
            Thawing(_) => Step::Thaw,
            Freezing(_) => Step::Freeze,
            CatchingUp(_) | Syncing(_) => Step::Sync,
            ClosingRoute(_) | Reopening(_) | Announcing(_) => Step::Publish,
            Planning(_) if self.served.is_empty() => {
                Step::Plan(Occasion::Following, self.basis.clone())
            }
            Planning(_) => Step::Plan(Occasion::Needed, self.basis.clone()),
            Creating(recipe) => Step::Create(recipe.clone()),
            Booting(started) => Step::Boot(started.clone()),
            Probing(_) | Verifying(_) => Step::Probe,
            SwitchingToCopy(_) => Step::RememberCopy,
            Retiring(..) => Step::Retire,
            Shutting(..) => Step::Shut,
            Stopping(_) => Step::Close,
            HandingOver(_) => Step::Leave,
            Stopped | HandedOver(_) => return None,
        })
    }

    pub fn handle(&mut self, event: Event) -> Vec<Action> {
        let mut actions = Vec::new();
        let next = match event {
            Event::Request(request) => self.on_request(request, &mut actions),
            Event::Report(report) => self.on_report(report, &mut actions),
        };
        let mut has_moved = self.move_to(next);
        let next = self.take_up_requests();
        has_moved |= self.move_to(next);
        actions.extend(self.step().filter(|_| has_moved).map(Action::Perform));
        actions
    }

    fn move_to(&mut self, next: Option<Phase>) -> bool {
        next.map(|next| self.phase = next).is_some()
    }

    fn on_request(&mut self, request: Request, actions: &mut Vec<Action>) -> Option<Phase> {
        let refusal = match (&self.phase, request) {
            (Stopping(_) | Stopped, _) => stopped(),
            (HandingOver(_) | HandedOver(_), _) => handed_over(),
            (_, Request::Stop) => return Some(self.end(Stopping, stopped(), actions)),
            (_, Request::HandOver) => return Some(self.end(HandingOver, handed_over(), actions)),
            (_, Request::Tick { idle, now_ms }) => return self.on_tick(idle.as_secs(), now_ms),
            (_, Request::Start(caller)) => {
                self.queued.push(caller);
                return None;
            }
            (_, Request::Wake) => {
                self.is_woken = true;
                return None;
            }
            (phase, Request::Retire) => {
                self.is_evicted |= phase.started().is_some();
                return None;
            }
            (phase, Request::Evict) => {
                self.is_evicted |= phase.is_evictable();
                return None;
            }
        };
        if let Request::Start(caller) = request {
            actions.push(Action::Reply(caller, Err(refusal)));
        }
        None
    }

    fn on_tick(&self, idle_s: u64, now_ms: i64) -> Option<Phase> {
        let (Resting(rest), Some(started)) = (&self.phase, self.phase.started()) else {
            return None;
        };
        let Timeouts { freeze_after_s, sleep_after_s, lifetime_s } = self.timeouts;
        if idle_s >= sleep_after_s || started.age(now_ms).as_secs() >= lifetime_s {
            return Some(self.shut(None));
        }
        let freezes = matches!(rest, Rest::Running(_)) && idle_s >= freeze_after_s;
        freezes.then(|| ClosingRoute(started.clone()))
    }

    /// Requests wait until the instance is at rest.
    fn take_up_requests(&mut self) -> Option<Phase> {
        let Resting(rest) = &self.phase else { return None };
        if take(&mut self.is_evicted) && self.phase.is_evictable() {
            return Some(self.shut(None));
        }
        let wakes = take(&mut self.is_woken) && matches!(rest, Rest::Asleep(_) | Rest::Frozen(_));
        if !wakes && self.queued.is_empty() {
            return None;
        }
        self.served = take(&mut self.queued);
        Some(match rest {
            Rest::Frozen(started) => Thawing(started.clone()),
            _ => Planning(self.phase.started().cloned()),
        })
    }

    fn on_report(&mut self, report: Report, actions: &mut Vec<Action>) -> Option<Phase> {
        Some(match (self.phase.clone(), report) {
            (_, Report::Exited(ending)) => return self.on_exit(ending, actions),
            (Resting(Rest::Running(started)), Report::Edited) => Planning(Some(started)),
            (Resting(Rest::Failed(_)), Report::Edited) => Planning(None),
            // Its successor waits for the data, and visitors for that. One that nobody uses sleeps.
            (Resting(Rest::Frozen(_)) | AwaitingEngine(..), Report::Recalled) => self.shut(None),
            (
                Resting(Rest::Running(started))
                | BackingOff(Rest::Running(started))
                | Planning(Some(started))
                | Verifying(started)
                | Probing(started),
                Report::Recalled,
            ) => Retiring(started, None),
            (BackingOff(rest), Report::Paused) => Resting(rest),

            (Attaching { .. }, Report::Attached(Err(_))) => self.shut(None),
            (Attaching { started, may_be_frozen: true }, Report::Attached(_)) => Resuming(started),
            (Attaching { started, .. }, Report::Attached(_))
            | (Resuming(started), Report::Thawed(Ok(()))) => CatchingUp(started),
            (Resuming(started), Report::Thawed(Err(error))) => AwaitingEngine(started, error),
            (AwaitingEngine(started, error), Report::Paused) => {
                reply(&mut self.queued, &Err(error), actions);
                Resuming(started)
            }
            (CatchingUp(started), Report::Synced) => Announcing(started),

            (ClosingRoute(started), Report::Published(Ok(true))) => Freezing(started),
            (ClosingRoute(started), Report::Published(_)) => Announcing(started),
            // Even if the freeze failed it may have frozen, so a thaw must come before any use.
            (Freezing(started), Report::Frozen) => Resting(Rest::Frozen(started)),

            (Thawing(started), Report::Thawed(Ok(()))) => Reopening(started),
            (Thawing(started), Report::Thawed(Err(_))) => Retiring(started, None),
            (Reopening(started), Report::Published(Ok(_))) => Planning(Some(started)),
            (Planning(started), Report::Planned(recipe, basis)) => {
                self.basis = basis;
                match (started, recipe) {
                    (_, Err(error)) => self.fail(error, actions),
                    (Some(started), Ok(recipe)) if started.recipe == recipe => Syncing(started),
                    (Some(started), Ok(recipe)) => Retiring(started, Some(recipe)),
                    (None, Ok(recipe)) => Creating(recipe),
                }
            }
            // A caller is not given a URL that nothing serves.
            (Syncing(started), Report::Synced) if !self.served.is_empty() => Verifying(started),
            (Syncing(started), Report::Synced)
            | (Verifying(started), Report::Answered(Ok(())))
            | (Announcing(started), Report::Published(Ok(_))) => {
                self.conclude(Rest::Running(started), Ok(()), actions)
            }

            (Retiring(_, Some(recipe)), Report::Destroyed) => Creating(recipe),
            (Retiring(_, None), Report::Destroyed) => Planning(None),
            (Creating(_), Report::Created(Ok(started))) => Booting(started),
            (Booting(started), Report::Booted(Ok(()))) => Probing(started),
            (Probing(started), Report::Answered(Ok(()))) => {
                self.was_cut_short = false;
                Announcing(started)
            }
            (SwitchingToCopy(started), Report::Remembered(Ok(()))) => {
                let recipe = Recipe { copy_layer: true, ..started.recipe.clone() };
                Retiring(started, Some(recipe))
            }
            (Reopening(_) | Announcing(_), Report::Published(Err(error)))
            | (Verifying(_) | Probing(_), Report::Answered(Err(error)))
            | (Creating(_), Report::Created(Err(error)))
            | (Booting(_), Report::Booted(Err(error)))
            | (SwitchingToCopy(_), Report::Remembered(Err(error))) => self.fail(error, actions),

            (Shutting(_, error), Report::Destroyed) => {
                let result = error.clone().map_or(Ok(()), Err);
                self.conclude(Rest::after(error), result, actions)
            }
            (Stopping(_), Report::Closed) => Stopped,
            (HandingOver(left), Report::Closed) => HandedOver(left),
            _ => return None,
        })
    }

    fn on_exit(&mut self, ending: Ending, actions: &mut Vec<Action>) -> Option<Phase> {
        let started = self.phase.started().filter(|own| own.sandbox == ending.sandbox)?.clone();
        Some(match (&self.phase, crash(&ending)) {
            (Resting(_) | BackingOff(_) | Verifying(_) | Probing(_), Some(error)) => {
                self.fail(error, actions)
            }
            (Resting(_) | BackingOff(_), None) | (AwaitingEngine(..), _) => self.shut(None),
            (Verifying(_), None) => Retiring(started.clone(), Some(started.recipe)),
            (Probing(_), None) => {
                let message = "the sandbox was ended as it started";
                // Project code can end the shim too, and must not get a new sandbox at every
                // request so.
                let error = match replace(&mut self.was_cut_short, true) {
                    true => failure(message, &ending.last_output),
                    false => Error::new(Code::Unavailable, format!("{message}; try again")),
                };
                self.fail(error, actions)
            }
            _ => return None,
        })
    }

    /// A sandbox that works stays as it is, as when new packages cannot be installed.
    fn fail(&mut self, error: Error, actions: &mut Vec<Action>) -> Phase {
        let works =
            self.phase.state() == InstanceState::Running && error.code != Code::PreviewFailed;
        let needs_copy =
            matches!(self.phase, Probing(_)) && diagnosis::wrote_into_packages(&error.message);
        match self.phase.started().cloned() {
            Some(started) if works => self.conclude(Rest::Running(started), Err(error), actions),
            Some(started) if needs_copy && !started.recipe.copy_layer => SwitchingToCopy(started),
            _ => {
                let headline = error.message.lines().next().unwrap_or_default();
                actions.push(Action::Notice(headline.trim_end_matches(':').to_owned()));
                self.shut(Some(error))
            }
        }
    }

    fn shut(&self, error: Option<Error>) -> Phase {
        Shutting(Box::new(self.phase.clone()), error)
    }

    /// Comes to rest, and answers those for whom the work was done.
    fn conclude(&mut self, rest: Rest, result: Result<()>, actions: &mut Vec<Action>) -> Phase {
        let helper_is_away = result.as_ref().is_err_and(|error| error.code == Code::Unavailable);
        let retries = helper_is_away && self.served.is_empty();
        actions.push(Action::NoteUse);
        reply(&mut self.served, &result, actions);
        if retries {
            // So that it tries again soon, even without another edit.
            self.basis.version = None;
            return BackingOff(rest);
        }
        Resting(rest)
    }

    fn end(
        &mut self,
        phase: fn(Box<Phase>) -> Phase,
        why: Error,
        actions: &mut Vec<Action>,
    ) -> Phase {
        self.served.append(&mut self.queued);
        reply(&mut self.served, &Err(why), actions);
        phase(Box::new(self.phase.clone()))
    }
}

fn reply(callers: &mut Vec<Caller>, result: &Result<()>, actions: &mut Vec<Action>) {
    actions.extend(callers.drain(..).map(|caller| Action::Reply(caller, result.clone())));
}

/// Why a sandbox ended, if the project is to blame.
pub fn crash(ending: &Ending) -> Option<Error> {
    let (exit, server) = (ending.exit?, ending.server);
    let headline = match diagnosis::limit_reached(&exit) {
        Some(limit) => format!("{server} was ended, since {limit}"),
        None if ENDED_FROM_OUTSIDE.contains(&exit.code) => return None,
        None => {
            let is_a_script = "it does not keep running, as a server must; if another script starts \
                the app, choose it with `redstone configure --script`";
            let cause = start_failure::cause(&ending.last_output);
            let cause = cause.or((exit.code == 0).then(|| is_a_script.to_owned()));
            let since = cause.map(|cause| format!(", since {cause}")).unwrap_or_default();
            format!("{server} exited with status {}{since}", exit.code)
        }
    };
    Some(failure(&headline, &ending.last_output))
}

pub fn no_answer(server: &str, limit_s: u32, last_output: &str) -> Error {
    // A watcher such as nodemon outlives the server that it has started.
    let reason = match start_failure::cause(last_output) {
        Some(cause) => format!(", perhaps since {cause}"),
        None => "; it must listen on a port below 16000, or on the one that is chosen with \
            `redstone configure --port`"
            .to_owned(),
    };
    let silence =
        format!("{server} runs, but did not answer within {limit_s} s (timeout.start_s){reason}");
    failure(&silence, last_output)
}

pub fn failure(headline: &str, last_output: &str) -> Error {
    let message = match last_output {
        "" => headline.to_owned(),
        output => format!("{headline}:\n{output}"),
    };
    Error::new(Code::PreviewFailed, message)
}

pub fn stopped() -> Error {
    Error::new(Code::Cancelled, "the preview was stopped while it was starting")
}

pub fn handed_over() -> Error {
    Error::unavailable("redstoned")
}

#[cfg(test)]
mod tests;
