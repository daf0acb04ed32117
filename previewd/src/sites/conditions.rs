//! Reads the request headers that choose how much of a file to send, and in which encoding.

use std::ops::Range;

use http::header::{ACCEPT_ENCODING, IF_MATCH, IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_RANGE, RANGE};
use http::{HeaderMap, HeaderName, HeaderValue};

#[derive(Debug, PartialEq, Eq)]
pub enum Wanted {
    Whole,
    Part(Range<u64>),
    Unchanged,
    Unsatisfiable,
    /// The file is not the one that the client had in mind.
    Mismatch,
}

fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

pub fn accepts_gzip(headers: &HeaderMap) -> bool {
    let verdict = |wanted: &str| {
        items(headers, ACCEPT_ENCODING).find_map(|item| {
            let (coding, weight) = item.split_once(';').unwrap_or((item, ""));
            let is_zero = weight.split_once('=').is_some_and(|(_, q)| q.trim().parse() == Ok(0f32));
            coding.trim().eq_ignore_ascii_case(wanted).then_some(!is_zero)
        })
    };
    verdict("gzip").or_else(|| verdict("*")).unwrap_or(false)
}

pub fn wanted(
    headers: &HeaderMap,
    etag: &HeaderValue,
    modified: &HeaderValue,
    length: u64,
) -> Wanted {
    let is_it = |tag: &str| tag == "*" || etag == tag;
    if headers.contains_key(IF_MATCH) && !items(headers, IF_MATCH).any(is_it) {
        return Wanted::Mismatch;
    }
    let is_unchanged = match headers.contains_key(IF_NONE_MATCH) {
        true => items(headers, IF_NONE_MATCH).any(|tag| is_it(tag.trim_start_matches("W/"))),
        // Only the very date: a rollback brings back an earlier one.
        false => headers.get(IF_MODIFIED_SINCE) == Some(modified),
    };
    if is_unchanged {
        return Wanted::Unchanged;
    }
    let is_current = headers.get(IF_RANGE).is_none_or(|seen| seen == etag || seen == modified);
    let asked = headers.get(RANGE).filter(|_| is_current).and_then(|asked| asked.to_str().ok());
    asked.and_then(|asked| range(asked, length)).unwrap_or(Wanted::Whole)
}

/// Nothing for a header that is malformed or has several ranges, which a server may ignore.
fn range(header: &str, length: u64) -> Option<Wanted> {
    let (_, bounds) =
        header.split_once('=').filter(|(unit, _)| unit.eq_ignore_ascii_case("bytes"))?;
    let number = |digits: &str| {
        let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| digits.parse().unwrap_or(u64::MAX))
    };
    let part = match bounds.trim().split_once('-')? {
        ("", count) => length.saturating_sub(number(count)?)..length,
        (first, "") => number(first)?..length,
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then(|| first..last.saturating_add(1).min(length))?
        }
    };
    Some(if part.is_empty() { Wanted::Unsatisfiable } else { Wanted::Part(part) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn gzip_is_sent_only_to_a_client_that_takes_it() {
        for (header, takes) in [
            ("gzip, deflate, br", true),
            ("br;q=1, GZIP ; q=0.5", true),
            ("*", true),
            ("gzip;q=0.0, *", false),
            ("identity", false),
            ("notgzip", false),
        ] {
            let headers = HeaderMap::from_iter([(ACCEPT_ENCODING, header.parse().unwrap())]);
            assert_eq!(accepts_gzip(&headers), takes, "{header}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_range_reaches_outside_its_file(
            header in "bytes=([0-9]{0,2}|[0-9]{19,22}|[-+, x])-([0-9]{0,2}|[0-9]{19,22})[-, ]?",
            length in 0..120u64,
        ) {
            if let Some(Wanted::Part(part)) = range(&header, length) {
                prop_assert!(part.start < part.end && part.end <= length);
            }
        }

        #[test]
        fn a_range_selects_the_bytes_that_it_names(first in 0..40u64, last in 0..40u64, length in 0..30u64) {
            let selected = |header: String| match range(&header, length) {
                Some(Wanted::Part(part)) => Some(part.collect()),
                other => other.map(|_| Vec::new()),
            };
            let those = |keep: &dyn Fn(&u64) -> bool| Some((0..length).filter(keep).collect::<Vec<_>>());
            let between = those(&|at| (first..=last).contains(at)).filter(|_| first <= last);
            prop_assert_eq!(selected(format!("bytes={first}-{last}")), between);
            prop_assert_eq!(selected(format!("bytes={first}-")), those(&|at| *at >= first));
            prop_assert_eq!(selected(format!("bytes=-{last}")), those(&|at| at + last >= length));
            prop_assert_eq!(selected(format!("bytes=0-{first},{last}-")), None);
        }
    }
}
