//! Each protocol's rules for a request, and its way of streaming a step.
//!
//! Nothing here shares code with the gateway, so that one mistake cannot be made on both sides.
//! Every reply carries signed reasoning, and each call's id holds its request's number, so a later
//! request shows which signature must come back with it.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use axum::http::HeaderMap;
use serde_json::{Value, json};

use crate::Step;

pub(crate) const WRONG_PATH: &str = "wrong path";
pub(crate) const NO_TOOLS: &str = "this model does not support tools";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Responses,
    Anthropic,
    Gemini,
    Chat,
    /// A chat server whose model has no tool calls: it rejects `tools`, and writes calls as text.
    Text,
}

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

type Judged<T = Transcript> = Result<T, String>;

impl Protocol {
    pub const ALL: [Self; 5] =
        [Self::Responses, Self::Anthropic, Self::Gemini, Self::Chat, Self::Text];

    pub(crate) fn provider(self) -> &'static str {
        match self {
            Self::Responses => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Chat | Self::Text => "openai-compatible",
        }
    }

    pub(crate) fn key_in<'a>(self, request: &Request<'a>) -> &'a str {
        match self {
            Self::Anthropic => request.header("x-api-key"),
            Self::Gemini => request.header("x-goog-api-key"),
            _ => request.header("authorization").strip_prefix("Bearer ").unwrap_or_default(),
        }
    }

    pub(crate) fn judge(self, request: &Request<'_>) -> Judged {
        require(!request.header("host").is_empty(), "the Host header is missing")?;
        require(request.header("content-type") == "application/json", "the body must be JSON")?;
        match self {
            Self::Responses => responses::judge(request),
            Self::Anthropic => anthropic::judge(request),
            Self::Gemini => gemini::judge(request),
            Self::Chat => chat::judge(request),
            Self::Text => chat::judge_text(request),
        }
    }

    /// The stream's events, each with its blank line.
    pub(crate) fn events(self, answer: &Answer<'_>) -> Vec<String> {
        match self {
            Self::Responses => responses::events(answer).iter().map(named_event).collect(),
            Self::Anthropic => anthropic::events(answer).iter().map(named_event).collect(),
            Self::Gemini => {
                gemini::events(answer).iter().map(|e| format!("data: {e}\r\n\r\n")).collect()
            }
            Self::Chat | Self::Text => {
                let chunks = if self == Self::Chat {
                    chat::events(answer)
                } else {
                    chat::text_events(answer)
                };
                let chunks = chunks.iter().map(Value::to_string).chain(["[DONE]".into()]);
                chunks.map(|data| format!("data: {data}\n\n")).collect()
            }
        }
    }

    /// The status and body with which this service reports what others report as `status`.
    pub(crate) fn error(self, status: u16, message: &str) -> (u16, Value) {
        let (kind, google) = match status {
            401 => ("authentication_error", "INVALID_ARGUMENT"),
            429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
            503 => ("overloaded_error", "UNAVAILABLE"),
            _ => ("invalid_request_error", "INVALID_ARGUMENT"),
        };
        match self {
            Self::Anthropic => {
                let body = json!({"type": "error", "error": {"type": kind, "message": message}});
                (if status == 503 { 529 } else { status }, body)
            }
            Self::Gemini if status == 401 => {
                self.error(400, &format!("API key not valid: {message}"))
            }
            Self::Gemini => {
                (status, json!({"error": {"code": status, "message": message, "status": google}}))
            }
            _ => (status, json!({"error": {"message": message, "type": kind, "code": null}})),
        }
    }

    pub(crate) fn error_event(self, message: &str) -> String {
        match self {
            Self::Responses => named_event(&json!({"type": "response.failed", "response": {
                "status": "failed", "error": {"code": "server_error", "message": message},
            }})),
            Self::Anthropic => named_event(&self.error(503, message).1),
            _ => format!("data: {}\n\n", self.error(503, message).1),
        }
    }

    pub(crate) fn overflow_message(self) -> &'static str {
        match self {
            Self::Responses => "Your input exceeds the context window of this model",
            Self::Anthropic => "prompt is too long: 210000 tokens > 200000 maximum",
            Self::Gemini => "The input token count exceeds the maximum number of tokens allowed",
            Self::Chat | Self::Text => "This model's maximum context length is 8192 tokens",
        }
    }
}

impl<'a> Request<'a> {
    fn header(&self, name: &str) -> &'a str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Checks the signature that came back with the call `id`, if this server made that call.
    fn check_signature(&self, id: &str, sent: Option<&str>) -> Judged<()> {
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
    fn calls(&self) -> Vec<(String, &str, String)> {
        let calls = self.step.calls.iter().enumerate().map(|(index, (name, arguments))| {
            let mut arguments = arguments.to_string();
            if self.step.cut.is_some() && index + 1 == self.step.calls.len() {
                arguments.truncate(arguments.floor_char_boundary(arguments.len() / 2));
            }
            (format!("call_{}_{index}", self.number), name.as_str(), arguments)
        });
        calls.collect()
    }

    fn hit_limit(&self) -> bool {
        self.step.cut == Some(true)
    }
}

const OUTPUT_TOKENS: u64 = 20;
const THOUGHT: &str = "Let me see.";

fn signature(number: usize) -> String {
    format!("signed-{number}")
}

fn named_event(data: &Value) -> String {
    format!("event: {}\ndata: {data}\n\n", text(&data["type"]))
}

/// Text as it is streamed: in two pieces.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn require(holds: bool, rule: &str) -> Judged<()> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

/// Requires an object with every field in `required`, and no others but those in `optional`.
fn fields(value: &Value, required: &str, optional: &str) -> Judged<()> {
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
fn identifier(value: &Value) -> Judged<String> {
    let name = text(value);
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    require(plain && (1..=64).contains(&name.len()), &format!("malformed identifier {value}"))?;
    Ok(name.to_owned())
}

fn tool(name: &Value, schema: &Value) -> Judged<String> {
    require(schema["type"] == "object" && schema["properties"].is_object(), "bad tool schema")?;
    identifier(name)
}

fn is_json_object(arguments: &Value) -> bool {
    serde_json::from_str::<Value>(text(arguments)).is_ok_and(|parsed| parsed.is_object())
}

/// The calls that still lack a result.
#[derive(Default)]
struct OpenCalls(Vec<String>);

impl OpenCalls {
    fn answer(&mut self, id: &Value) -> Judged<()> {
        let open = self.0.iter().position(|open| id == open.as_str());
        self.0.remove(open.ok_or_else(|| format!("the result {id} answers no call"))?);
        Ok(())
    }

    fn none(&self) -> Judged<()> {
        require(self.0.is_empty(), &format!("the calls {:?} have no result", self.0))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
