//! Which snapshots of one app's data go at its bounds. Pure.
//!
//! The most numerous kind gives up its oldest, so that a run of tasks cannot push out the daily
//! snapshots. One that a person asked for never goes: the next request is refused instead.

use std::cmp::Reverse;

/// In the order in which equally numerous kinds give way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    BeforeDeleting,
    BeforeEdits,
    Daily,
    BeforeRelease,
    BeforeReplacing,
    Requested,
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub kind: Kind,
    pub bytes: u64,
    /// It stays even past a bound.
    pub is_needed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub count: usize,
    pub bytes: u64,
}

impl Bounds {
    /// What requested snapshots may take. The rest is left for the automatic ones.
    pub fn for_requested(self) -> Self {
        Self { count: self.count * 3 / 4, bytes: self.bytes / 4 * 3 }
    }

    /// Whether requested snapshots of these sizes may all be kept. A single one always may.
    pub fn admit_requested(self, sizes: &[u64]) -> bool {
        let (share, taking_disk) = (self.for_requested(), sizes.iter().filter(|size| **size > 0));
        sizes.len() <= share.count
            && (taking_disk.count() <= 1 || sizes.iter().sum::<u64>() <= share.bytes)
    }
}

/// Whether it stays even past a bound. The last that saved replaced data is the only copy of that,
/// and a release that fails goes back to the last before a release.
fn stays(snapshots: &[Candidate], at: usize) -> bool {
    let (one, mut newer) = (snapshots[at], snapshots[..at].iter());
    one.is_needed
        || match one.kind {
            Kind::Requested => true,
            Kind::BeforeRelease => newer.all(|it| it.kind != one.kind),
            Kind::BeforeReplacing => {
                one.bytes > 0 && newer.all(|it| it.kind != one.kind || it.bytes == 0)
            }
            Kind::BeforeDeleting | Kind::BeforeEdits | Kind::Daily => false,
        }
}

/// The indexes of those that go. `snapshots` are newest first.
pub fn surplus(snapshots: &[Candidate], bounds: Bounds) -> Vec<usize> {
    let (mut left, mut gone) = (Vec::from_iter(snapshots.iter().enumerate()), Vec::new());
    loop {
        let too_many = left.len() > bounds.count;
        let too_large = left.iter().map(|(_, one)| one.bytes).sum::<u64>() > bounds.bytes;
        let helps = |one: &Candidate| too_many || too_large && one.bytes > 0;
        let peers = |kind| left.iter().filter(|(_, one)| one.kind == kind && helps(one)).count();
        let victim = left
            .iter()
            .filter(|(at, one)| helps(one) && !stays(snapshots, *at))
            .max_by_key(|(age, one)| (peers(one.kind), Reverse(one.kind), one.bytes == 0, *age));
        let Some(&(victim, _)) = victim else { return gone };
        left.retain(|(index, _)| *index != victim);
        gone.push(victim);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Kind::*;
    use super::*;

    const KINDS: [Kind; 6] =
        [BeforeDeleting, BeforeEdits, Daily, BeforeRelease, Requested, BeforeReplacing];

    fn one(kind: Kind, bytes: u64) -> Candidate {
        Candidate { kind, bytes, is_needed: false }
    }

    #[test]
    fn a_run_of_one_kind_pushes_out_only_its_own_and_empty_ones_first() {
        let bounds = Bounds { count: 4, bytes: 100 };
        let tasks = [vec![one(BeforeEdits, 1); 4], vec![one(Daily, 1), one(Requested, 1)]];
        assert_eq!(surplus(&tasks.concat(), bounds), [3, 2]);
        let resets = [vec![one(BeforeReplacing, 0); 4], vec![one(BeforeReplacing, 9)]];
        assert_eq!(surplus(&resets.concat(), bounds), [3]);
    }

    #[test]
    fn what_a_person_saved_a_reset_discarded_or_a_release_may_go_back_to_stays_past_a_bound() {
        let kinds = [Daily, BeforeRelease, BeforeReplacing, Requested];
        let all = Vec::from_iter([kinds, kinds].concat().into_iter().map(|kind| one(kind, 9)));
        let mut gone = surplus(&all, Bounds { count: 4, bytes: 8 });
        gone.sort();
        assert_eq!(gone, [0, 4, 5, 6]);
    }

    #[test]
    fn requested_snapshots_leave_a_quarter_of_each_bound() {
        let bounds = Bounds { count: 4, bytes: 100 };
        assert!(bounds.admit_requested(&[25; 3]) && bounds.admit_requested(&[0, 500]));
        assert!(!bounds.admit_requested(&[0; 4]) && !bounds.admit_requested(&[75, 1]));
    }

    fn candidate() -> impl Strategy<Value = Candidate> {
        (prop::sample::select(&KINDS[..]), 0..6u64, prop::bool::weighted(0.1))
            .prop_map(|(kind, bytes, is_needed)| Candidate { kind, bytes, is_needed })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_bounds_hold_and_no_more_goes_than_must(
            all in prop::collection::vec(candidate(), 0..30),
            count in 1..25usize,
            bytes in 1..80u64,
        ) {
            let gone = surplus(&all, Bounds { count, bytes });
            let marked = |at| Candidate { is_needed: stays(&all, at), ..all[at] };
            let all = Vec::from_iter((0..all.len()).map(marked));
            let without = |gone: &[usize]| {
                Vec::from_iter((0..all.len()).filter(|at| !gone.contains(at)).map(|at| all[at]))
            };
            let size = |some: &[Candidate]| some.iter().map(|one| one.bytes).sum::<u64>();
            let left = without(&gone);
            prop_assert!(gone.iter().all(|at| !all[*at].is_needed));
            prop_assert!(left.len() <= count || left.iter().all(|one| one.is_needed));
            prop_assert!(size(&left) <= bytes || left.iter().all(|it| it.is_needed || it.bytes == 0));
            if let Some((_, earlier)) = gone.split_last() {
                prop_assert!(without(earlier).len() > count || size(&without(earlier)) > bytes);
            }
            // Of two alike, the older goes first.
            for at in gone.iter().filter(|at| all[**at].bytes > 0) {
                let stays = |older: &usize| !gone.contains(older) && !all[*older].is_needed;
                let is_alike = |older: usize| all[older].kind == all[*at].kind && all[older].bytes > 0;
                prop_assert!(!(at + 1..all.len()).filter(stays).any(is_alike));
            }
        }
    }
}
