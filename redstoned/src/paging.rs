//! Cuts a list into pages. A token is the sort key of the last item given, so a list that changes
//! between two pages neither repeats nor skips the items that stayed. A checksum ties the token to
//! its list, so that a damaged or misplaced one is an error and not an empty page.

use std::fmt::Display;
use std::str::FromStr;

use redstone_common::{Error, Result};

const DEFAULT_SIZE: u32 = 100;
const MAX_SIZE: u32 = 1000;

pub fn size(asked: u32) -> usize {
    (if asked == 0 { DEFAULT_SIZE } else { asked.min(MAX_SIZE) }) as usize
}

pub struct Page<K> {
    /// The key that the page starts after. The first page has none.
    pub after: Option<K>,
    pub size: usize,
    list: String,
}

impl<K: Display + FromStr> Page<K> {
    /// A page of the list of `items` that `holder` has.
    pub fn of(items: &str, holder: impl Display, asked: u32, token: &str) -> Result<Self> {
        let page = Self { after: None, size: size(asked), list: format!("{items} of {holder}") };
        if token.is_empty() {
            return Ok(page);
        }
        let key = token.rsplit_once('.').and_then(|(key, _)| key.parse().ok());
        match key.filter(|key| page.token(key) == token) {
            None => Err(Error::invalid("that page_token was not given out by this list")),
            after => Ok(Self { after, ..page }),
        }
    }

    /// The page's items, and the token for the rest if there is any.
    pub fn cut<T>(&self, items: impl IntoIterator<Item = (K, T)>) -> (Vec<T>, String) {
        let mut items = items.into_iter();
        let (keys, page): (Vec<K>, Vec<T>) = items.by_ref().take(self.size).unzip();
        let last = keys.last().filter(|_| items.next().is_some());
        (page, last.map(|key| self.token(key)).unwrap_or_default())
    }

    fn token(&self, key: &K) -> String {
        let checksum = blake3::hash(format!("{}\n{key}", self.list).as_bytes());
        format!("{key}.{}", &checksum.to_hex()[..8])
    }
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
                let page = Page::<u32>::of("numbers", "ada", asked, &token).unwrap();
                let start = page.after.map_or(0, |key| key + 1);
                let given;
                (given, token) = page.cut((start..count).map(|item| (item, item)));
                prop_assert!(!given.is_empty());
                seen.extend(given);
            }
            prop_assert_eq!(seen, (0..count).collect::<Vec<_>>());
        }

        #[test]
        fn a_token_fits_only_its_own_list_and_only_whole(key in "[a-z./]{1,9}", cut in 1..9usize) {
            let page = |items, holder, token: &str| Page::<String>::of(items, holder, 1, token);
            let token = page("files", "a", "").unwrap().token(&key);
            prop_assert!(page("files", "a", &key).is_err());
            prop_assert!(page("files", "a", &token[..token.len() - cut]).is_err());
            prop_assert!(page("files", "b", &token).is_err() && page("tasks", "a", &token).is_err());
            prop_assert_eq!(page("files", "a", &token).unwrap().after, Some(key));
        }
    }
}
