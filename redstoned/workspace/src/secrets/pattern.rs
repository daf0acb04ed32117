//! Compiles the patterns in this crate's source.

/// The tests run every one.
pub(super) fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a pattern in the source is valid")
}
