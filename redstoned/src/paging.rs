//! Cuts a list into pages. A token is the sort key of the last item given, so a list that changes
//! between two pages neither repeats nor skips the items that stayed.

use std::str::FromStr;

use redstone_common::{Error, Result};

const DEFAULT_SIZE: u32 = 100;
const MAX_SIZE: u32 = 1000;

pub fn size(asked: u32) -> usize {
    (if asked == 0 { DEFAULT_SIZE } else { asked.min(MAX_SIZE) }) as usize
}

/// The key that the page starts after. The first page has none.
pub fn after<K: FromStr>(token: &str) -> Result<Option<K>> {
    let unknown = |_| Error::invalid("that page_token was not given out by this list");
    (!token.is_empty()).then(|| token.parse().map_err(unknown)).transpose()
}

/// The first `size` items, and the token for the rest if there is any.
pub fn cut<K: ToString, T>(
    items: impl IntoIterator<Item = (K, T)>,
    size: usize,
) -> (Vec<T>, String) {
    let mut items = items.into_iter();
    let (keys, page): (Vec<K>, Vec<T>) = items.by_ref().take(size).unzip();
    let last = keys.last().filter(|_| items.next().is_some());
    (page, last.map(K::to_string).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn pages_give_each_item_once_and_end_with_the_last(count in 1..40u32, asked in 0..12u32) {
            let (mut seen, mut token) = (Vec::new(), String::new());
            while seen.is_empty() || !token.is_empty() {
                let start = after::<u32>(&token).unwrap().map_or(0, |key| key + 1);
                let page;
                (page, token) = cut((start..count).map(|item| (item, item)), size(asked));
                prop_assert!(!page.is_empty());
                seen.extend(page);
            }
            prop_assert_eq!(seen, (0..count).collect::<Vec<_>>());
        }
    }
}
