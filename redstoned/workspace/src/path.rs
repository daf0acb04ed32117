//! The path rules (W1, W2), as a type that only they can build.

use std::fmt;
use std::sync::Arc;

use redstone_common::{Code, Error};
use serde::{Deserialize, Serialize};

const MAX_PATH: usize = 1024;
const MAX_NAME: usize = 255;

/// A relative path with `/` between its names, which stays inside a project on any system.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct ProjectPath(Arc<str>);

impl ProjectPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn file_name(&self) -> &str {
        self.split().1
    }

    /// The folder, which is empty at the root, and the name.
    pub(crate) fn split(&self) -> (&str, &str) {
        self.0.rsplit_once('/').unwrap_or(("", &self.0))
    }

    /// `a` and `a/b`, for `a/b/c`.
    pub(crate) fn folders(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.match_indices('/').map(|(end, _)| &self.0[..end])
    }
}

/// The rule that `path` breaks, if any.
pub(crate) fn broken_rule(path: &str) -> Option<&'static str> {
    match path.as_bytes() {
        [] => Some("it is empty"),
        [b'/' | b'\\', ..] => Some("it must be relative to the project"),
        bytes if bytes.len() > MAX_PATH => Some("it is longer than 1024 bytes"),
        _ => path.split('/').find_map(rule_broken_by_name),
    }
}

fn rule_broken_by_name(name: &str) -> Option<&'static str> {
    Some(match name {
        "" => "it has an empty name",
        ".." => "`..` is not allowed",
        _ if name.len() > MAX_NAME => "a name is longer than 255 bytes",
        _ if name.contains(char::is_control) => "control characters are not allowed",
        _ if name.contains('\\') => "`\\` is not allowed; separate folders with `/`",
        _ if name.contains(':') => "`:` is not allowed",
        _ if has_encoded_separator(name) => "%2e, %2f, %5c and %00 are not allowed",
        _ if name.ends_with(['.', ' ']) => "a name cannot end in a dot or a space",
        _ if is_device(name) => "Windows keeps that name for a device",
        _ if redstone_secret_files::is_short_alias(name) => {
            "it could be the short name of a secret file"
        }
        _ => return None,
    })
}

fn has_encoded_separator(name: &str) -> bool {
    let digits = name.split('%').skip(1).filter_map(|rest| rest.get(..2));
    digits
        .into_iter()
        .any(|two| ["2e", "2f", "5c", "00"].iter().any(|bad| two.eq_ignore_ascii_case(bad)))
}

fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ');
    let among = |text: &str, names: &[&str]| names.iter().any(|n| text.eq_ignore_ascii_case(n));
    let is_port = stem.split_at_checked(3).is_some_and(|(kind, number)| {
        among(kind, &["com", "lpt"])
            && (matches!(number.as_bytes(), [b'0'..=b'9']) || among(number, &["¹", "²", "³"]))
    });
    is_port || among(stem, &["con", "prn", "aux", "nul", "conin$", "conout$"])
}

/// Untrusted text as it may stand in a message: short, with control characters escaped.
pub(crate) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for (index, character) in text.chars().enumerate() {
        match character {
            _ if index == 200 => return quoted + "…\"",
            _ if character.is_control() => quoted.extend(character.escape_default()),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

impl std::str::FromStr for ProjectPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // Shells and models both write `./src`; no other spelling is tidied.
        let path = text.strip_prefix("./").unwrap_or(text);
        let Some(rule) = broken_rule(path) else { return Ok(Self(path.into())) };
        // An absolute path may well be a host's, and a message never repeats one (W6).
        let subject = match path.starts_with('/') {
            true => "an absolute path".to_owned(),
            false => format!("the path {}", quote(text)),
        };
        Err(Error::new(Code::InvalidPath, format!("{subject} is refused: {rule}")))
    }
}

impl TryFrom<String> for ProjectPath {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl Serialize for ProjectPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// Lets a [`Tree`](crate::Tree) be asked for a plain string.
impl std::borrow::Borrow<str> for ProjectPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ProjectPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for ProjectPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
