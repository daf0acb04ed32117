//! The states of a preview, the moves between them, and what idleness leads to.

use std::time::Duration;

use redstone_common::config::Preview as Settings;
use redstone_proto::previewd::RouteState;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreviewState {
    /// It has no URL. A preview that has been stopped never leaves this state.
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

use PreviewState::{Asleep, Failed, Frozen, Running, Starting, Stopped};

impl PreviewState {
    pub fn as_str(self) -> &'static str {
        match self {
            Stopped => "stopped",
            Starting => "starting",
            Running => "running",
            Frozen => "frozen",
            Asleep => "asleep",
            Failed => "failed",
        }
    }

    pub(super) fn may_become(self, next: Self) -> bool {
        match (self, next) {
            (Stopped, _) => false,
            (_, Stopped | Starting) | (Starting | Frozen, Running) | (Running, Frozen) => true,
            (Starting | Running | Frozen, Asleep | Failed) => true,
            _ => self == next,
        }
    }

    pub(super) fn route(self) -> Option<RouteState> {
        match self {
            Stopped => None,
            Starting => Some(RouteState::Starting),
            Running => Some(RouteState::Running),
            Frozen | Asleep => Some(RouteState::Dormant),
            Failed => Some(RouteState::Failed),
        }
    }

    /// The state to move to after `idle` without use, in a sandbox that is `age` old.
    pub(super) fn after(self, idle: Duration, age: Duration, settings: &Settings) -> Self {
        let past = |time: Duration, limit: u32| time.as_secs() >= u64::from(limit);
        match self {
            Running | Frozen
                if past(idle, settings.sleep_after_s) || past(age, settings.lifetime_s) =>
            {
                Asleep
            }
            Running if past(idle, settings.freeze_after_s) => Frozen,
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const ALL: [PreviewState; 6] = [Stopped, Starting, Running, Frozen, Asleep, Failed];

    #[test]
    fn a_preview_runs_only_by_way_of_a_start_and_stays_stopped() {
        assert!(ALL.iter().all(|next| !Stopped.may_become(*next)));
        let before_running: Vec<_> =
            ALL.into_iter().filter(|state| state.may_become(Running)).collect();
        assert_eq!(before_running, [Starting, Running, Frozen]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn idleness_makes_only_legal_moves_and_no_sandbox_outlives_its_limit(
            state in prop::sample::select(&ALL[1..]),
            idle in prop_oneof![0..120u64, 0..4000u64],
            age in 0..30000u64,
        ) {
            let next = state.after(Duration::from_secs(idle), Duration::from_secs(age), &Settings::default());
            prop_assert!(state.may_become(next));
            if matches!(state, Running | Frozen) {
                prop_assert_eq!(next == Asleep, idle >= 1800 || age >= 14400);
                prop_assert!(next != Running || idle < 60);
            }
        }
    }
}
