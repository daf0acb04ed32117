//! How long to wait before starting a daemon again. It is always started again.

use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(10);
/// A daemon that served this long is forgiven its earlier failures.
const STABLE_AFTER: Duration = Duration::from_secs(10);
const CRASH_LOOP_AFTER: u32 = 5;

#[derive(Debug, Default)]
pub struct RestartPolicy {
    failures_in_a_row: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub delay: Duration,
    pub crash_loop: bool,
}

impl RestartPolicy {
    /// `served` is the time from the daemon's first answer to its last.
    pub fn after_failure(&mut self, served: Duration) -> Pause {
        let earlier = if served < STABLE_AFTER { self.failures_in_a_row } else { 0 };
        self.failures_in_a_row = earlier.saturating_add(1);
        Pause {
            delay: FIRST_DELAY.saturating_mul(2u32.saturating_pow(earlier)).min(LONGEST_DELAY),
            crash_loop: self.failures_in_a_row >= CRASH_LOOP_AFTER,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn quick_failures_back_off_and_become_a_crash_loop() {
        let mut policy = RestartPolicy::default();
        let pauses = [Duration::ZERO; 9].map(|served| policy.after_failure(served));
        let delays = pauses.map(|pause| pause.delay.as_millis());
        assert_eq!(delays, [100, 200, 400, 800, 1600, 3200, 6400, 10000, 10000]);
        assert_eq!(pauses.iter().position(|pause| pause.crash_loop), Some(4));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_delay_is_bounded_and_a_stable_run_resets_it(lives in prop::collection::vec(0..11u64, 0..99)) {
            let mut policy = RestartPolicy::default();
            for seconds in lives {
                let pause = policy.after_failure(Duration::from_secs(seconds));
                prop_assert!((FIRST_DELAY..=LONGEST_DELAY).contains(&pause.delay));
            }
            let forgiven = Pause { delay: FIRST_DELAY, crash_loop: false };
            prop_assert_eq!(policy.after_failure(STABLE_AFTER), forgiven);
        }
    }
}
