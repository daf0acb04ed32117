//! A bound on concurrent work that is shared fairly between keys, such as users (U7).

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use crate::lock;

/// A free slot goes to the waiting key that holds the fewest, and among those to the one that was
/// served longest ago. One key's work starts in the order in which it joined.
pub struct FairQueue<K>(Arc<Mutex<State<K>>>);

/// A place in the queue and then a slot, either of which is given up by dropping it.
pub struct Slot<K: PartialEq> {
    queue: FairQueue<K>,
    key: K,
    ticket: u64,
    admitted: Option<oneshot::Receiver<()>>,
}

struct State<K> {
    free: usize,
    per_key: usize,
    next_ticket: u64,
    /// Only keys that hold or wait for a slot, least recently served first.
    lanes: Vec<Lane<K>>,
}

struct Lane<K> {
    key: K,
    held: usize,
    served: bool,
    waiting: VecDeque<(u64, oneshot::Sender<()>)>,
}

impl<K> Clone for FairQueue<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Clone + PartialEq> FairQueue<K> {
    pub fn new(total: usize, per_key: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free: total, per_key, next_ticket: 0, lanes: vec![] })))
    }

    /// Waits for a slot.
    pub async fn enter(&self, key: &K) -> Slot<K> {
        let mut slot = self.join(key);
        slot.admission().await;
        slot
    }

    /// Takes a place without waiting, for a caller who wants to say that it has to wait.
    pub fn join(&self, key: &K) -> Slot<K> {
        let (state, (admit, admitted)) = (&mut *lock(&self.0), oneshot::channel());
        let at = state.lane_of(key).unwrap_or_else(|| {
            let at = state.lanes.partition_point(|lane| !lane.served);
            let (key, waiting) = (key.clone(), VecDeque::new());
            state.lanes.insert(at, Lane { key, held: 0, served: false, waiting });
            at
        });
        state.next_ticket += 1;
        let ticket = state.next_ticket;
        state.lanes[at].waiting.push_back((ticket, admit));
        state.admit_next();
        Slot { queue: self.clone(), key: key.clone(), ticket, admitted: Some(admitted) }
    }

    /// How many places of `key` have no slot yet.
    pub fn waiting(&self, key: &K) -> usize {
        let state = lock(&self.0);
        state.lane_of(key).map_or(0, |at| state.lanes[at].waiting.len())
    }
}

impl<K: PartialEq> Slot<K> {
    pub fn is_waiting(&self) -> bool {
        self.admitted.as_ref().is_some_and(oneshot::Receiver::is_empty)
    }

    /// Returns once this place has become a slot.
    pub async fn admission(&mut self) {
        if let Some(admitted) = &mut self.admitted {
            // Only this slot's own drop discards the sender unused.
            admitted.await.ok();
            self.admitted = None;
        }
    }
}

impl<K: PartialEq> Drop for Slot<K> {
    fn drop(&mut self) {
        let state = &mut *lock(&self.queue.0);
        let Some(at) = state.lane_of(&self.key) else { return };
        let lane = &mut state.lanes[at];
        match lane.waiting.binary_search_by_key(&self.ticket, |(ticket, _)| *ticket) {
            Ok(place) => drop(lane.waiting.remove(place)),
            Err(_) => {
                lane.held -= 1;
                state.free += 1;
            }
        }
        if lane.held == 0 && lane.waiting.is_empty() {
            state.lanes.remove(at);
        }
        state.admit_next();
    }
}

impl<K: PartialEq> State<K> {
    fn lane_of(&self, key: &K) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.key == *key)
    }

    /// One join or drop never makes room for more than one.
    fn admit_next(&mut self) {
        let may_start = |lane: &Lane<K>| !lane.waiting.is_empty() && lane.held < self.per_key;
        let ready = self.lanes.iter().enumerate().filter(|(_, lane)| may_start(lane));
        let next = ready.min_by_key(|(_, lane)| lane.held).filter(|_| self.free > 0);
        let Some((at, _)) = next else { return };
        let mut lane = self.lanes.remove(at);
        if let Some((_, admit)) = lane.waiting.pop_front() {
            admit.send(()).ok();
        }
        self.free -= 1;
        self.lanes.push(Lane { held: lane.held + 1, served: true, ..lane });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_newcomer_goes_ahead_of_another_keys_backlog() {
        let queue = FairQueue::new(1, 1);
        let mut backlog = VecDeque::from_iter((0..5).map(|_| queue.join(&"busy")));
        let newcomer = queue.join(&"new");
        assert!(newcomer.is_waiting());
        backlog.pop_front();
        assert!(!newcomer.is_waiting());
        assert_eq!(queue.waiting(&"busy"), 4);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_fair_queue_keeps_its_bounds_and_leaves_no_slot_idle(
            total in 1..5usize,
            per_key in 1..4usize,
            steps in prop::collection::vec((any::<bool>(), 0..4u8, any::<prop::sample::Index>()), 0..80),
        ) {
            let (queue, mut slots) = (FairQueue::new(total, per_key), Vec::new());
            for (joins, key, index) in steps {
                if joins || slots.is_empty() {
                    slots.push(queue.join(&key));
                } else {
                    slots.remove(index.index(slots.len()));
                }
                let held = |key| slots.iter().filter(|s| s.key == key && !s.is_waiting()).count();
                let all: usize = (0..4).map(held).sum();
                prop_assert!(all <= total && (0..4).all(|key| held(key) <= per_key));
                let mut waiting = slots.iter().filter(|slot| slot.is_waiting());
                prop_assert!(waiting.all(|slot| all == total || held(slot.key) == per_key));
            }
            drop(slots);
            let state = lock(&queue.0);
            prop_assert!(state.lanes.is_empty() && state.free == total);
        }
    }
}
