//! A request and its answer in no protocol's terms, and the rules that protocols have in common.

use axum::http::HeaderMap;
use serde_json::Value;

use crate::Step;

pub(crate) const WRONG_PATH: &str = "wrong path";
pub(crate) const NO_TOOLS: &str = "this model does not support tools";

/// What a request says, in no protocol's terms.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transcript {
    pub system: String,
    /// The names of the native tools on offer.
    pub tools: Vec<String>,
    /// The user's messages, Redstone's notices included.
    pub user: Vec<String>,
    /// The result of each tool call, oldest first.
    pub results: Vec<String>,
}

pub(crate) struct Request<'a> {
    pub path: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a Value,
    pub reasoning_optional: bool,
}

pub(crate) struct Answer<'a> {
    pub step: &'a Step,
    /// Which request this answers, counted from 0.
    pub number: usize,
    pub input_tokens: u64,
}

pub(super) type Judged<T = Transcript> = Result<T, String>;

impl<'a> Request<'a> {
    pub fn header(&self, name: &str) -> &'a str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Checks the signature that came back with the call `id`, if this server made that call.
    pub fn check_signature(&self, id: &str, sent: Option<&str>) -> Judged<()> {
        let number = id.strip_prefix("call_").and_then(|rest| rest.split('_').next()?.parse().ok());
        match (number, sent) {
            (Some(number), Some(sent)) => {
                require(sent == signature(number), "a reply came back signed as another")
            }
            (Some(_), None) => require(self.reasoning_optional, "a reply came back unsigned"),
            (None, _) => Ok(()),
        }
    }
}

impl Answer<'_> {
    /// Each call's id, name and arguments.
    pub fn calls(&self) -> Vec<(String, &str, String)> {
        let calls = self.step.calls.iter().enumerate().map(|(index, (name, arguments))| {
            let mut arguments = arguments.to_string();
            if self.step.cut.is_some() && index + 1 == self.step.calls.len() {
                arguments.truncate(arguments.floor_char_boundary(arguments.len() / 2));
            }
            (format!("call_{}_{index}", self.number), name.as_str(), arguments)
        });
        calls.collect()
    }

    pub fn hit_limit(&self) -> bool {
        self.step.cut == Some(true)
    }
}

pub(super) const OUTPUT_TOKENS: u64 = 20;
pub(super) const THOUGHT: &str = "Let me see.";

pub(super) fn signature(number: usize) -> String {
    format!("signed-{number}")
}

pub(super) fn named_event(data: &Value) -> String {
    format!("event: {}\ndata: {data}\n\n", text(&data["type"]))
}

/// Text as it is streamed: in two pieces.
pub(super) fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

pub(super) fn require(holds: bool, rule: &str) -> Judged<()> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

/// Requires an object with every field in `required`, and no others but those in `optional`.
pub(super) fn fields(value: &Value, required: &str, optional: &str) -> Judged<()> {
    let object = value.as_object().ok_or_else(|| format!("expected an object with {required}"))?;
    if let Some(missing) = required.split_whitespace().find(|name| value[name].is_null()) {
        return Err(format!("missing field {missing}"));
    }
    let known =
        |name: &str| required.split(' ').chain(optional.split(' ')).any(|field| field == name);
    let unknown = object.iter().find(|(name, value)| !known(name) || value.is_null());
    unknown.map_or(Ok(()), |(name, _)| Err(format!("unknown or null field {name}")))
}

/// An id or a tool's name.
pub(super) fn identifier(value: &Value) -> Judged<String> {
    let name = text(value);
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    require(plain && (1..=64).contains(&name.len()), &format!("malformed identifier {value}"))?;
    Ok(name.to_owned())
}

pub(super) fn tool(name: &Value, schema: &Value) -> Judged<String> {
    require(schema["type"] == "object" && schema["properties"].is_object(), "bad tool schema")?;
    identifier(name)
}

pub(super) fn is_json_object(arguments: &Value) -> bool {
    serde_json::from_str::<Value>(text(arguments)).is_ok_and(|parsed| parsed.is_object())
}

/// The calls that still lack a result.
#[derive(Default)]
pub(super) struct OpenCalls(pub Vec<String>);

impl OpenCalls {
    pub fn answer(&mut self, id: &Value) -> Judged<()> {
        let open = self.0.iter().position(|open| id == open.as_str());
        self.0.remove(open.ok_or_else(|| format!("the result {id} answers no call"))?);
        Ok(())
    }

    pub fn none(&self) -> Judged<()> {
        require(self.0.is_empty(), &format!("the calls {:?} have no result", self.0))
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
