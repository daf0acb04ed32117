//! Hides credentials from a model, and puts them back into the text that it edited (W8).

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use redstone_common::{Error, Result};
use regex::Regex;

use super::pattern::pattern;

/// Bytes that go at a cut, unless a line ends sooner: enough for what gives a credential away.
const MIN_MARGIN: usize = 256;

/// Formats that their issuers made recognisable.
static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) \b (?:
            (?:AKIA|ASIA)[0-9A-Z]{16}
          | AIza[\w-]{35}
          | sk-(?:(?:proj|ant|or|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{20,})
          | (?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|npm|hf|gsk|sbp|sb_secret)_[A-Za-z0-9]\w{19,}
          | (?:glpat|xox[abeprs]|xapp|xai|GOCSPX)-[\w-]{18,}
          | SG\.[\w-]{16,}\.[\w-]{16,}
          | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}
        )",
    )
});

/// A value whose place gives it away. Exactly one group holds it.
static PLACED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xi-u)
            ://[\w.%+-]*:([\w.%+~!*=^&-]{3,})@
          | \b(?:Bearer|Basic)\ ([\w.+/=-]{20,})
          | hooks\.slack\.com/services/([\w/]{20,})
          | (?:secret|token|passw(?:or)?d|(?:api|access|private|secret|auth)[_-]?key)["']?
            (?: [\ \t]* (?::[\ \t]*string[\ \t]*)? [:=] [\ \t]* ["'`]([!-~--["'`]]{8,})["'`]
              | (?:=|:[\ \t]+) ([\w+/=-]{16,}) (?mR:[\ \t]*$) )"#,
    )
});

static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?s:.*?))(?:-----END|\z)")
});
/// What may be the rest of a private key whose start was cut away.
static KEY_REST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\A(?:\s*[A-Za-z0-9+/]{16,}=*[ \t\r]*(?:\n|\z))+(?:\s*[A-Za-z0-9+/]+=+)?")
});
static KEY_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"-----END [A-Z ]*PRIVATE KEY"));
static KEY_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[A-Za-z0-9+/]{16,}=*|[A-Za-z0-9+/]{2,}=+"));
static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\[masked:[0-9a-f]{12}\]\]"));

/// Replaces each credential by a token that is always the same for that value and key.
#[derive(Clone)]
pub struct Masker {
    key: [u8; 32],
    known: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Masked {
    pub text: String,
    /// How many values were hidden. If any, tell the user which file holds them.
    pub count: usize,
}

impl Masker {
    /// Whoever knows `key` can test a guess against a token. `known` values are hidden wherever
    /// they stand.
    pub fn new(key: &str, mut known: Vec<String>) -> Self {
        known.retain(|value| !value.is_empty());
        Self { key: blake3::derive_key("redstone credential mask", key.as_bytes()), known }
    }

    pub fn mask(&self, text: &str) -> Masked {
        self.mask_part(text, 0..text.len())
    }

    /// Masks the two ends of a text whose middle is missing.
    ///
    /// A credential that was cut in two cannot be recognised, so a margin goes at each cut. How
    /// wide it is does not depend on what it holds, or a model could test guesses at it.
    pub fn mask_cut(&self, head: &str, tail: &str) -> (String, String) {
        let margin = self.known.iter().map(String::len).fold(MIN_MARGIN, usize::max);
        let head = self.mask_part(head, 0..end_before_cut(head, margin));
        let tail = self.mask_part(tail, start_after_cut(tail, margin)..tail.len());
        (head.text, tail.text)
    }

    /// Credentials are looked for in all of `text`, so one that reaches into `part` is found.
    fn mask_part(&self, text: &str, part: Range<usize>) -> Masked {
        let mut spans = self.spans(text);
        spans.retain(|span| span.start.max(part.start) < span.end.min(part.end));
        let (mut masked, mut copied) = (String::with_capacity(part.len()), part.start);
        for span in &spans {
            masked += &text[copied..span.start.max(copied)];
            masked += &self.token(&text[span.clone()]);
            copied = span.end.min(part.end);
        }
        Masked { text: masked + &text[copied..part.end], count: spans.len() }
    }

    /// Puts real values back into `edited`, the model's new text for a file that held `original`.
    ///
    /// Only that file's own values come back, and only where they would be masked again. So a model
    /// can neither copy a credential to another file nor move it into view.
    pub fn unmask(&self, edited: &str, original: &str) -> Result<String> {
        let values: HashMap<_, _> = (self.spans(original).into_iter())
            .map(|span| (self.token(&original[span.clone()]), &original[span]))
            .collect();
        let (mut text, mut copied, mut restored) = (String::new(), 0, Vec::new());
        for token in TOKEN.find_iter(edited) {
            let value = match values.get(token.as_str()) {
                Some(value) => value,
                None if original.contains(token.as_str()) => continue,
                None => return Err(refused(token.as_str(), "does not come from this file")),
            };
            text += &edited[copied..token.start()];
            restored.push((token.as_str(), text.len()..text.len() + value.len()));
            text += value;
            copied = token.end();
        }
        text += &edited[copied..];
        let hidden = if restored.is_empty() { Vec::new() } else { self.spans(&text) };
        for (token, place) in restored {
            let around = hidden.get(hidden.partition_point(|span| span.end < place.end));
            if around.is_none_or(|span| span.start > place.start) {
                return Err(refused(token, "would be exposed in its new place"));
            }
        }
        Ok(text)
    }

    fn token(&self, value: &str) -> String {
        format!("[[masked:{}]]", &blake3::keyed_hash(&self.key, value.as_bytes()).to_hex()[..12])
    }

    /// Where the credentials are: in order, and not overlapping.
    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans: Vec<_> = ISSUED.find_iter(text).map(|found| found.range()).collect();
        let placed =
            PLACED.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
        spans
            .extend(placed.filter(|value| looks_random(value.as_str())).map(|value| value.range()));
        // Line by line, so that line numbers stay true.
        for body in PRIVATE_KEY.captures_iter(text).filter_map(|found| found.get(1)) {
            let lines = KEY_LINE.find_iter(body.as_str());
            spans.extend(lines.map(|line| body.start() + line.start()..body.start() + line.end()));
        }
        for value in &self.known {
            spans.extend(text.match_indices(value).map(|(start, _)| start..start + value.len()));
        }
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        spans
    }
}

/// Where the last line starts, or else the white space before the margin.
fn end_before_cut(head: &str, margin: usize) -> usize {
    let line = head.rfind('\n').map_or(0, |newline| newline + 1);
    let outside = &head[..head.floor_char_boundary(head.len().saturating_sub(margin))];
    outside.rfind(char::is_whitespace).unwrap_or(0).max(line)
}

/// Where the first line ends, or else the white space after the margin, and past the rest of a key.
fn start_after_cut(tail: &str, margin: usize) -> usize {
    let line = tail.find('\n').map_or(tail.len(), |newline| newline + 1);
    let inside = tail.ceil_char_boundary(margin);
    let word = tail[inside..].find(char::is_whitespace).map_or(tail.len(), |space| inside + space);
    let start = line.min(word);
    let key_end = KEY_END.find(tail).filter(|end| !tail[..end.start()].contains("-----BEGIN"));
    match key_end {
        Some(end) => start.max(end.start()),
        None => start + KEY_REST.find(&tail[start..]).map_or(0, |rest| rest.end()),
    }
}

/// Tells a credential from a label, a name, a path, a version or a template in the same place.
fn looks_random(value: &str) -> bool {
    let count = |test: fn(&char) -> bool| value.chars().filter(test).count();
    let is_mixed = count(char::is_ascii_uppercase) * 4 > value.len()
        && count(char::is_ascii_lowercase) * 4 > value.len();
    (count(char::is_ascii_digit) > 0 || is_mixed)
        && !value.starts_with(['/', '<', '#'])
        && !value.chars().all(|c| c.is_ascii_digit() || "^~.".contains(c))
        && !["${", "{{", "://", "[[masked:"].iter().any(|mark| value.contains(mark))
}

fn refused(token: &str, problem: &str) -> Error {
    let advice = "leave it as it stands, or read the value from an environment variable";
    Error::invalid(format!("{token} stands for a hidden credential and {problem}; {advice}"))
}
