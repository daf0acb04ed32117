//! When a published app's server starts, sleeps and is started again. No I/O and no clock.

use std::time::Duration;

/// A server that has lasted this long has recovered.
const STEADY: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Until this many failures in a row the pauses are short, and visitors wait them out.
const PATIENCE: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Absent,
    Present,
    /// It has ended by itself.
    Ended,
}

#[derive(Clone, Copy, Debug)]
pub struct Situation {
    /// The app is online, and its release has a server.
    pub is_served: bool,
    pub always_on: bool,
    pub server: Server,
    /// A visitor waits.
    pub is_wanted: bool,
    /// It has had no request for `apps.sleep_after_s`.
    pub is_idle: bool,
    pub has_failed: bool,
    /// The pause after the last failure has yet to end.
    pub is_pausing: bool,
    /// A switch was cut short, and its changes to the data have yet to be undone.
    pub must_undo: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Start,
    Sleep,
    /// Clear away a server that has ended, and count that.
    NoteEnd,
    Undo,
}

pub fn next_move(now: Situation) -> Option<Move> {
    match now.server {
        Server::Ended => Some(Move::NoteEnd),
        Server::Present if !now.is_served || now.must_undo => Some(Move::Sleep),
        Server::Present => (now.is_idle && !now.always_on).then_some(Move::Sleep),
        Server::Absent if now.is_pausing => None,
        Server::Absent if now.must_undo => Some(Move::Undo),
        Server::Absent => {
            let is_due = now.always_on || now.is_wanted || now.has_failed && !now.is_idle;
            (now.is_served && is_due).then_some(Move::Start)
        }
    }
}

/// The failures in a row, after one more of a server that had run for `lasted`.
pub fn count_failure(before: u32, lasted: Duration) -> u32 {
    if lasted >= STEADY { 1 } else { before.saturating_add(1) }
}

pub fn pause(failures: u32) -> Duration {
    match failures.checked_sub(2) {
        None => Duration::ZERO,
        Some(doublings) => Duration::from_secs(1 << doublings.min(16)).min(LONGEST_PAUSE),
    }
}

/// Whether visitors get an error during the pause, instead of waiting.
pub fn turns_visitors_away(failures: u32) -> bool {
    failures >= PATIENCE
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn pauses_double_up_to_a_minute_and_a_steady_run_resets_them() {
        let pauses = [1, 2, 3, 4, 8, u32::MAX].map(|failures| pause(failures).as_secs());
        assert_eq!(pauses, [0, 1, 2, 4, 60, 60]);
        assert_eq!((count_failure(5, STEADY / 2), count_failure(5, STEADY)), (6, 1));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2048, ..Default::default() })]

        #[test]
        fn a_server_starts_only_on_settled_data_and_whenever_it_is_needed(
            [is_served, always_on, is_wanted, is_idle, has_failed, is_pausing, must_undo]
                in any::<[bool; 7]>(),
            server in prop::sample::select(&[Server::Absent, Server::Present, Server::Ended][..]),
        ) {
            let chosen = next_move(Situation {
                is_served, always_on, server, is_wanted, is_idle, has_failed, is_pausing, must_undo,
            });
            let may_start = is_served && server == Server::Absent && !is_pausing && !must_undo;
            let starts = chosen == Some(Move::Start);
            prop_assert!(may_start || !starts);
            prop_assert!(starts || !(may_start && (always_on || is_wanted)));
            prop_assert!(!starts || !is_idle || always_on || is_wanted);
            let must_stop = !is_served || must_undo || is_idle && !always_on;
            prop_assert_eq!(chosen == Some(Move::Sleep), server == Server::Present && must_stop);
        }
    }
}
