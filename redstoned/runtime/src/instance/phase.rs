//! The phases of an instance's life. Its state, its route and its sandbox all follow from its phase.

use redstone_common::ids::SandboxId;
use redstone_common::{Code, Error};
use redstone_proto::previewd::RouteState;

use super::recipe::{Recipe, Started};

/// What users are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceState {
    /// It has no URL. An instance that has been stopped never leaves this state.
    Stopped,
    /// Installing, or the process exists and does not answer yet.
    Starting,
    /// The server has answered.
    Running,
    /// Paused, in memory.
    Frozen,
    /// It has a URL but no sandbox. A request starts one.
    Asleep,
    /// It crashed or did not start, and has no sandbox. An edit or a start tries again.
    Failed,
}

impl InstanceState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Frozen => "frozen",
            Self::Asleep => "asleep",
            Self::Failed => "failed",
        }
    }
}

/// Where an instance stays until something happens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rest {
    Running(Started),
    Frozen(Started),
    Asleep(Option<Error>),
    Failed(Error),
}

impl Rest {
    /// The project is not at fault for a helper or a layer that has gone, so the next visitor tries
    /// again.
    pub fn after(error: Option<Error>) -> Self {
        match error {
            Some(error) if !matches!(error.code, Code::Unavailable | Code::NotFound) => {
                Self::Failed(error)
            }
            blameless => Self::Asleep(blameless),
        }
    }
}

/// A boxed phase is the one that was left, whose state is shown until the sandbox has gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Resting(Rest),
    /// A helper was away, so requests wait a little.
    BackingOff(Rest),

    // Adopting a spare, or a sandbox that an earlier redstoned left.
    Attaching {
        started: Started,
        may_be_frozen: bool,
    },
    Resuming(Started),
    AwaitingEngine(Started, Error),
    CatchingUp(Started),

    // Freezing. The route closes first, so that no request slips in ahead of the freeze.
    ClosingRoute(Started),
    Freezing(Started),

    // Bringing a sandbox into line with the project.
    Thawing(Started),
    Reopening(Started),
    Planning(Option<Started>),
    Syncing(Started),
    Verifying(Started),

    // Starting a sandbox. Visitors wait meanwhile, at the same URL.
    Retiring(Started, Option<Recipe>),
    Creating(Recipe),
    Booting(Started),
    Probing(Started),
    SwitchingToCopy(Started),
    Announcing(Started),

    // Ending a sandbox, or the instance.
    Shutting(Box<Phase>, Option<Error>),
    Stopping(Box<Phase>),
    Stopped,
    HandingOver(Box<Phase>),
    HandedOver(Box<Phase>),
}

use Phase::*;

impl Phase {
    pub fn state(&self) -> InstanceState {
        match self {
            Resting(rest) | BackingOff(rest) => match rest {
                Rest::Running(_) => InstanceState::Running,
                Rest::Frozen(_) => InstanceState::Frozen,
                Rest::Asleep(_) => InstanceState::Asleep,
                Rest::Failed(_) => InstanceState::Failed,
            },
            Attaching { .. }
            | Resuming(_)
            | AwaitingEngine(..)
            | CatchingUp(_)
            | Planning(None)
            | Retiring(..)
            | Creating(_)
            | Booting(_)
            | Probing(_)
            | SwitchingToCopy(_) => InstanceState::Starting,
            ClosingRoute(_) | Freezing(_) | Reopening(_) | Planning(Some(_)) | Syncing(_)
            | Verifying(_) | Announcing(_) => InstanceState::Running,
            Thawing(_) => InstanceState::Frozen,
            Shutting(left, _) | Stopping(left) | HandingOver(left) | HandedOver(left) => {
                left.state()
            }
            Stopped => InstanceState::Stopped,
        }
    }

    /// Why it has no sandbox.
    pub fn error(&self) -> Option<&Error> {
        match self {
            Resting(rest) | BackingOff(rest) => match rest {
                Rest::Asleep(error) => error.as_ref(),
                Rest::Failed(error) => Some(error),
                Rest::Running(_) | Rest::Frozen(_) => None,
            },
            Stopping(left) | HandingOver(left) | HandedOver(left) => left.error(),
            _ => None,
        }
    }

    pub fn started(&self) -> Option<&Started> {
        match self {
            Resting(rest) | BackingOff(rest) => match rest {
                Rest::Running(started) | Rest::Frozen(started) => Some(started),
                Rest::Asleep(_) | Rest::Failed(_) => None,
            },
            Attaching { started, .. }
            | Resuming(started)
            | AwaitingEngine(started, _)
            | CatchingUp(started)
            | ClosingRoute(started)
            | Freezing(started)
            | Thawing(started)
            | Reopening(started)
            | Syncing(started)
            | Verifying(started)
            | Retiring(started, _)
            | Booting(started)
            | Probing(started)
            | SwitchingToCopy(started)
            | Announcing(started) => Some(started),
            Planning(started) => started.as_ref(),
            Shutting(left, _) | Stopping(left) | HandingOver(left) | HandedOver(left) => {
                left.started()
            }
            Creating(_) | Stopped => None,
        }
    }

    /// What previewd is to do with visitors, and whose door it listens on.
    pub fn route(&self) -> Option<(RouteState, Option<&SandboxId>)> {
        let sandbox = self.started().map(|started| &started.sandbox);
        Some(match self {
            Stopping(_) => return None,
            HandingOver(left) | HandedOver(left) => return left.route(),
            ClosingRoute(_) | Freezing(_) => (RouteState::Dormant, sandbox),
            Retiring(..) => (RouteState::Starting, None),
            Shutting(_, error) => (Resting(Rest::after(error.clone())).route()?.0, None),
            _ => match self.state() {
                InstanceState::Stopped => return None,
                InstanceState::Starting => (RouteState::Starting, sandbox),
                InstanceState::Running => (RouteState::Running, sandbox),
                InstanceState::Frozen | InstanceState::Asleep => (RouteState::Dormant, sandbox),
                InstanceState::Failed => (RouteState::Failed, sandbox),
            },
        })
    }

    /// It has a sandbox, and is not installing, starting or ending.
    pub fn is_evictable(&self) -> bool {
        let is_idle = matches!(self, Resting(_) | BackingOff(_) | ClosingRoute(_) | Freezing(_));
        is_idle && self.started().is_some()
    }
}
