//! Bounds how fast passwords can be guessed (U2).
//!
//! A guess is charged to its name, to its address, and to the pair. The pair's allowance is the
//! smallest, so guesses from one address never use up a name's and lock its owner out elsewhere.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use redstone_common::{Code, Error, Result, lock};

use crate::network::Network;

const MAX_KEYS: usize = 30_000;

/// For each key, the time at which its whole allowance will be back.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<Key, Instant>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Pair(blake3::Hash, Option<Network>),
    Name(blake3::Hash),
    Address(Option<Network>),
}

impl Key {
    fn all(name: &str, address: Option<IpAddr>) -> [Self; 3] {
        let name = blake3::hash(name.trim().to_ascii_lowercase().as_bytes());
        let address = address.map(Network::of);
        [Self::Pair(name, address), Self::Name(name), Self::Address(address)]
    }

    /// How many wrong guesses may come at once, and how long it takes to earn one more.
    fn allowance(self) -> (u32, Duration) {
        match self {
            Self::Pair(..) => (5, Duration::from_secs(30)),
            Self::Name(_) => (30, Duration::from_secs(10)),
            Self::Address(_) => (30, Duration::from_secs(2)),
        }
    }
}

impl Throttle {
    /// Comes before the guess is judged, so that guesses in parallel gain nothing.
    pub fn charge(&self, name: &str, address: Option<IpAddr>, now: Instant) -> Result<()> {
        let mut debts = lock(&self.0);
        if debts.len() >= MAX_KEYS {
            forgive_smallest(&mut debts);
        }
        let mut wait = Duration::ZERO;
        let charged = Key::all(name, address).map(|key| {
            let (burst, each) = key.allowance();
            let clear = debts.get(&key).map_or(now, |clear| now.max(*clear)) + each;
            wait = wait.max(clear.saturating_duration_since(now + each * burst));
            (key, clear)
        });
        if !wait.is_zero() {
            let message = format!("too many attempts; try again in {} s", wait.as_secs() + 1);
            return Err(Error::new(Code::RateLimited, message));
        }
        debts.extend(charged);
        Ok(())
    }

    /// The guess was right.
    pub fn refund(&self, name: &str, address: Option<IpAddr>) {
        let mut debts = lock(&self.0);
        for key in Key::all(name, address) {
            if let Some(clear) = debts.get_mut(&key) {
                *clear = clear.checked_sub(key.allowance().1).unwrap_or(*clear);
            }
        }
    }
}

/// Makes room without refusing anyone, and keeps the keys that are nearest to their limits.
fn forgive_smallest(debts: &mut HashMap<Key, Instant>) {
    let mut by_debt = Vec::from_iter(debts.drain());
    by_debt.select_nth_unstable_by_key(MAX_KEYS / 4, |(_, clear)| *clear);
    debts.extend(by_debt.into_iter().skip(MAX_KEYS / 4));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn host(number: u8) -> Option<IpAddr> {
        Some([192, 0, 2, number].into())
    }

    #[test]
    fn wrong_guesses_run_out_and_come_back_and_right_ones_are_free() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        for _ in 0..100 {
            throttle.charge("ada", host(1), now).unwrap();
            throttle.refund("ada", host(1));
        }
        let admitted =
            |at| (0..99).filter(|_| throttle.charge(" ADA", host(1), at).is_ok()).count();
        assert_eq!(admitted(now), 5);
        assert!(throttle.charge("ada", host(1), now).is_err());
        assert!(throttle.charge("ada", host(2), now).is_ok());
        assert!(throttle.charge("bob", host(1), now).is_ok());
        assert_eq!(admitted(now + Duration::from_secs(30)), 1);
    }

    #[test]
    fn a_flood_of_guessers_locks_nobody_out_and_frees_no_guesser() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        while throttle.charge("ada", host(1), now).is_ok() {}
        for number in 0..MAX_KEYS as u32 {
            let address = Some(std::net::Ipv4Addr::from_bits(number).into());
            throttle.charge(&number.to_string(), address, now).unwrap();
        }
        assert!(lock(&throttle.0).len() <= MAX_KEYS + 2);
        assert!(throttle.charge("ada", host(1), now).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_spread_of_addresses_outruns_a_names_allowance(
            guesses in prop::collection::vec((any::<u8>(), 0..3u64), 0..200),
        ) {
            let (throttle, start) = (Throttle::default(), Instant::now());
            let (mut seconds, mut admitted) = (0, 0);
            for (address, pause) in guesses {
                seconds += pause;
                let now = start + Duration::from_secs(seconds);
                admitted += u64::from(throttle.charge("ada", host(address), now).is_ok());
            }
            prop_assert!(admitted <= 30 + seconds / 10);
        }
    }
}
