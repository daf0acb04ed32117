//! What every protocol needs in order to write a request.

use std::collections::HashSet;

use redstone_agent::{Prompt, Reply, ToolCall, ToolSpec};
use serde_json::{Map, Value};

use crate::error::Objection;
use crate::selection::Target;

#[derive(Debug, PartialEq)]
pub(crate) struct Call {
    pub path: String,
    pub body: Value,
}

/// All that goes into a request.
pub(super) struct Draft<'a> {
    pub target: &'a Target,
    pub prompt: Prompt<'a>,
    pub objections: &'a [Objection],
}

impl Draft<'_> {
    pub fn objected(&self, objection: Objection) -> bool {
        self.objections.contains(&objection)
    }

    /// The reply's opaque state, if it is this model's and still good.
    pub fn state<'r>(&self, reply: &'r Reply) -> Option<&'r Value> {
        let state = reply.state.as_ref().filter(|state| state.issuer == self.target.issuer());
        state.filter(|_| !self.objected(Objection::StaleState)).map(|state| &state.data)
    }

    /// The base URL's path. People often paste a whole endpoint, so `endpoint` is taken off it.
    pub fn base(&self, endpoint: &str) -> &str {
        let base = self.target.url.path().trim_end_matches('/');
        base.strip_suffix(endpoint).unwrap_or(base)
    }

    /// The base is taken as given, as OpenAI's own clients do, until a bare host answers 404.
    pub fn openai_path(&self, endpoint: &str) -> String {
        match self.base(endpoint) {
            "" if self.objected(Objection::Path) => format!("/v1{endpoint}"),
            base => format!("{base}{endpoint}"),
        }
    }

    /// `None`, and so left out, when there are no tools: several servers refuse an empty list.
    pub fn tools(&self, each: impl Fn(&ToolSpec) -> Value) -> Option<Vec<Value>> {
        (!self.prompt.tools.is_empty()).then(|| self.prompt.tools.iter().map(each).collect())
    }
}

/// Makes ids that came from any provider acceptable to the strictest: short, plain and unique.
#[derive(Default)]
pub(super) struct CallIds(HashSet<String>);

impl CallIds {
    pub fn assign(&mut self, calls: &[ToolCall]) -> Vec<String> {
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
pub(super) fn replayable(call: &ToolCall) -> (String, Value) {
    let name: String = call.name.chars().filter(|c| is_plain(*c)).take(64).collect();
    let arguments: Map<String, Value> = serde_json::from_str(&call.arguments).unwrap_or_default();
    (if name.is_empty() { "unnamed".into() } else { name }, arguments.into())
}
