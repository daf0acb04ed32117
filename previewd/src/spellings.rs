//! Every path that some dev server could take a request's target to mean.
//!
//! Servers differ in how often they decode, in where they think that the path ends, and in what
//! they strip from it. So each reading is tried, and none is taken for the right one.

use percent_encoding::percent_decode_str;

/// A dev server that fetches from itself decodes again.
const DECODINGS: usize = 3;
/// Vite takes `/a.key&import` for `/a.key`.
const ENDS_OF_A_PATH: [char; 5] = ['?', '#', '&', ';', '\0'];
/// A target with more of those would be dear to read in every way.
const MOST_ENDS: usize = 64;
/// Vite's `t=` is followed by this many.
const TIMESTAMP_DIGITS: usize = 13;

/// Whether `picks` holds for some reading of `text`, or there are too many to try. It is given the
/// names along a path, in lower case, without empty ones and with `..` applied.
pub fn any(text: &str, picks: &impl Fn(&[&str]) -> bool) -> bool {
    let mut text = decode(text);
    for _ in 1..DECODINGS {
        if !text.contains('%') {
            break;
        }
        if any_of_decoded(&text, picks) {
            return true;
        }
        text = decode(&text);
    }
    any_of_decoded(&text, picks)
}

/// Decodes once, into lower case.
pub fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().to_lowercase()
}

fn any_of_decoded(text: &str, picks: &impl Fn(&[&str]) -> bool) -> bool {
    let any_start = |text: &str| {
        let ends = text.match_indices(ENDS_OF_A_PATH).map(|(at, _)| at).chain([text.len()]);
        ends.enumerate().any(|(count, end)| count > MOST_ENDS || picks(&names(&text[..end])))
    };
    any_start(text) || (text.contains(['=', '\t', '\n', '\r']) && any_start(&stripped(text)))
}

/// Without what a URL parser drops, and the timestamps that Vite before 8 drops from anywhere.
fn stripped(text: &str) -> String {
    let text = text.replace(['\t', '\n', '\r'], "");
    let mut parts = text.split("t=");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_at_checked(TIMESTAMP_DIGITS) {
            Some((digits, rest)) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                kept += rest.strip_prefix('&').unwrap_or(rest);
            }
            _ => kept.extend(["t=", part]),
        }
    }
    kept
}

fn names(path: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for name in path.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => names.truncate(names.len().saturating_sub(1)),
            _ => names.push(name),
        }
    }
    names
}
