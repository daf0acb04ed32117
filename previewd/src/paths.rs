//! Which request targets may reach an app. One that may is passed on byte for byte.

use std::borrow::Cow;

use http::Uri;

/// Accepts only a path, with or without a query, that cannot climb once the app has decoded it.
pub fn is_safe(target: &Uri) -> bool {
    let path: Cow<[u8]> = percent_encoding::percent_decode_str(target.path()).into();
    target.authority().is_none()
        && target.path().starts_with('/')
        && !path.iter().any(|byte| matches!(byte, 0 | b'\\'))
        && !path.split(|byte| *byte == b'/').any(|segment| segment == b"." || segment == b"..")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_spelling_of_a_dot_segment_is_safe(
            path in r"(/[a-z]{1,3}){0,2}(/|/a%2[fF])(\.|%2[eE]){1,2}((/|%2[fF])[a-z]{0,3})?(\?a)?",
        ) {
            prop_assert!(!is_safe(&path.parse().unwrap()));
        }

        #[test]
        fn no_spelling_of_nul_or_a_backslash_is_safe(path in r"/[a-z/]{0,5}(%00|%5[cC]|\\)[a-z/]{0,5}") {
            prop_assert!(!is_safe(&path.parse().unwrap()));
        }

        #[test]
        fn other_paths_and_all_queries_are_safe(
            path in r"(/(\.{0,2}[a-z@$+()\[\]:]|%20|%25|%C3%A4|\.\.\.){0,3}){1,4}(\?(\.\.|/|%00|%5c|=){0,6})?",
        ) {
            prop_assert!(is_safe(&path.parse().unwrap()));
        }
    }
}
