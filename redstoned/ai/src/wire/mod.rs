//! The four wire protocols, as pure translations: a prompt to JSON, and events to a completion.
//!
//! A reply's stored state is the provider's own list of parts, less each call's arguments, which
//! the conversation already holds. Replaying it fills those in again, in order.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use std::collections::HashSet;

use http::HeaderValue;
use redstone_agent::{Completion, Prompt, ProviderState, Reply, TextSink, ToolCall};
use serde_json::{Map, Value};

use crate::error::Objection;
use crate::selection::Target;
use crate::{Error, Provider};

#[derive(Debug, PartialEq)]
pub(crate) struct Call {
    pub path: String,
    pub body: Value,
}

pub(crate) trait Decoder: Send {
    /// Takes one event of a stream. Unknown kinds are skipped: providers keep adding them.
    fn event(&mut self, event: &Value, on_text: TextSink<'_>) -> Result<(), Error>;
    /// Takes a response that was not streamed.
    fn whole(&mut self, body: &Value, on_text: TextSink<'_>) -> Result<(), Error>;
    /// Notes a `[DONE]`.
    fn end_marker(&mut self) {}
    /// Whether nothing can follow, so that there is no need to wait for the server to hang up.
    fn is_done(&self) -> bool {
        false
    }
    fn finish(self: Box<Self>) -> Result<Completion, Error>;
}

pub(crate) fn encode(target: &Target, prompt: Prompt<'_>, objections: &[Objection]) -> Call {
    let draft = Draft { target, prompt, objections };
    let mut call = match target.provider {
        Provider::OpenAi => responses::encode(&draft),
        Provider::Anthropic => anthropic::encode(&draft),
        Provider::Gemini => gemini::encode(&draft),
        Provider::OpenAiCompatible => chat::encode(&draft),
    };
    call.body = without_nulls(call.body);
    call
}

pub(crate) fn decoder(target: &Target) -> Box<dyn Decoder> {
    let issuer = target.issuer();
    match target.provider {
        Provider::OpenAi => Box::new(responses::Reader::new(issuer)),
        Provider::Anthropic => Box::new(anthropic::Reader::new(issuer)),
        Provider::Gemini => Box::new(gemini::Reader::new(issuer)),
        Provider::OpenAiCompatible => Box::new(chat::Reader::new(issuer)),
    }
}

/// The provider's own headers. This is the one place that a key is sent.
pub(crate) fn headers(target: &Target) -> Result<Vec<(&'static str, HeaderValue)>, Error> {
    let (name, prefix) = match target.provider {
        Provider::OpenAi | Provider::OpenAiCompatible => ("authorization", "Bearer "),
        Provider::Anthropic => ("x-api-key", ""),
        Provider::Gemini => ("x-goog-api-key", ""),
    };
    let mut headers = Vec::new();
    if let Some(key) = &target.key {
        headers.push((name, key.header(prefix)?));
    }
    if target.provider == Provider::Anthropic {
        headers.push(("anthropic-version", HeaderValue::from_static("2023-06-01")));
    }
    Ok(headers)
}

/// All that goes into a request.
struct Draft<'a> {
    target: &'a Target,
    prompt: Prompt<'a>,
    objections: &'a [Objection],
}

impl Draft<'_> {
    fn objected(&self, objection: Objection) -> bool {
        self.objections.contains(&objection)
    }

    /// The reply's opaque state, if it is this model's and still good.
    fn state<'r>(&self, reply: &'r Reply) -> Option<&'r Value> {
        let state = reply.state.as_ref().filter(|state| state.issuer == self.target.issuer());
        state.filter(|_| !self.objected(Objection::StaleState)).map(|state| &state.data)
    }

    /// The base URL's path. People often paste a whole endpoint, so `endpoint` is taken off it.
    fn base(&self, endpoint: &str) -> &str {
        let base = self.target.url.path().trim_end_matches('/');
        base.strip_suffix(endpoint).unwrap_or(base)
    }

    /// The base is taken as given, as OpenAI's own clients do, until a bare host answers 404.
    fn openai_path(&self, endpoint: &str) -> String {
        match self.base(endpoint) {
            "" if self.objected(Objection::Path) => format!("/v1{endpoint}"),
            base => format!("{base}{endpoint}"),
        }
    }

    /// `None`, and so left out, when there are no tools: several servers refuse an empty list.
    fn tools(&self, each: impl Fn(&redstone_agent::ToolSpec) -> Value) -> Option<Vec<Value>> {
        (!self.prompt.tools.is_empty()).then(|| self.prompt.tools.iter().map(each).collect())
    }
}

/// Makes ids that came from any provider acceptable to the strictest: short, plain and unique.
#[derive(Default)]
struct CallIds(HashSet<String>);

impl CallIds {
    fn assign(&mut self, calls: &[ToolCall]) -> Vec<String> {
        calls.iter().map(|call| self.unique(&call.id)).collect()
    }

    fn unique(&mut self, id: &str) -> String {
        let plain = id.chars().all(is_plain) && (1..=64).contains(&id.len());
        let mut id = if plain { id.to_owned() } else { "call".to_owned() };
        while !self.0.insert(id.clone()) {
            id = format!("{}_{}", &id[..id.len().min(40)], self.0.len());
        }
        id
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A call as it is replayed. Providers reject a history that holds a malformed name or arguments,
/// even ones that their own model wrote; the call's result says what was wrong with it.
fn replayable(call: &ToolCall) -> (String, Value) {
    let name: String = call.name.chars().filter(|c| is_plain(*c)).take(64).collect();
    let arguments: Map<String, Value> = serde_json::from_str(&call.arguments).unwrap_or_default();
    (if name.is_empty() { "unnamed".into() } else { name }, arguments.into())
}

fn state(issuer: String, data: Value) -> ProviderState {
    ProviderState { issuer, data }
}

/// Drops an object's unset fields.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Sets a field of an object. Indexing would panic on what is not one, and this came from outside.
fn set(object: &mut Value, field: &str, value: impl Into<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.insert(field.to_owned(), value.into());
    }
}

fn append(object: &mut Value, field: &str, more: &str) {
    match object.get_mut(field) {
        Some(Value::String(text)) => text.push_str(more),
        _ => set(object, field, more),
    }
}

#[cfg(test)]
mod tests;
