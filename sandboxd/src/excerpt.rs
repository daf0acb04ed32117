//! Bounds one output stream: its head passes at once, its tail is kept for the end.

use std::collections::VecDeque;

pub struct Excerpt {
    head_left: usize,
    tail: VecDeque<u8>,
    tail_capacity: usize,
    dropped: u64,
}

impl Excerpt {
    pub fn new(limit: usize) -> Self {
        let head = limit / 2;
        Self { head_left: head, tail: VecDeque::new(), tail_capacity: limit - head, dropped: 0 }
    }

    /// Returns the part of `bytes` that belongs to the head.
    pub fn push<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_left));
        self.head_left -= head.len();
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.tail_capacity);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
        head
    }

    /// How many bytes were left out, and what followed them.
    pub fn finish(self) -> (u64, Vec<u8>) {
        (self.dropped, self.tail.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn output_keeps_its_head_and_tail_and_counts_the_gap(
            limit in 0..64usize,
            pieces in vec(vec(any::<u8>(), 0..24), 0..8),
        ) {
            let mut excerpt = Excerpt::new(limit);
            let head: Vec<u8> = pieces.iter().flat_map(|piece| excerpt.push(piece)).copied().collect();
            let (gap, tail) = excerpt.finish();
            let all = pieces.concat();
            prop_assert!(all.starts_with(&head) && all.ends_with(&tail));
            prop_assert_eq!(head.len() + tail.len(), all.len().min(limit));
            prop_assert_eq!(gap as usize, all.len().saturating_sub(limit));
        }
    }
}
