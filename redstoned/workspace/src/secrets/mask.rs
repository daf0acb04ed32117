//! Hides credentials from a model, and puts them back into the text that it edited (W8).

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use redstone_common::{Error, Result};
use regex::Regex;

use super::pattern;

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
static KEY_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[A-Za-z0-9+/]{16,}=*|[A-Za-z0-9+/]{2,}=+"));
static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\[masked:[0-9a-f]{12}\]\]"));

/// Replaces each credential by a token that is always the same for that value and `scope`.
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
    /// `scope` is unknown to the model, which therefore cannot test a guess against a token.
    /// `known` values are hidden wherever they stand.
    pub fn new(scope: &str, mut known: Vec<String>) -> Self {
        known.retain(|value| !value.is_empty());
        Self { key: blake3::derive_key("redstone credential mask", scope.as_bytes()), known }
    }

    pub fn mask(&self, text: &str) -> Masked {
        let spans = self.spans(text);
        let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
        for span in &spans {
            masked += &text[copied..span.start];
            masked += &self.token(&text[span.clone()]);
            copied = span.end;
        }
        Masked { text: masked + &text[copied..], count: spans.len() }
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
