//! Gemini's `streamGenerateContent`.

use redstone_agent::{Completion, Reply, Stop, TextSink, ToolCall, Turn, Usage};
use serde_json::{Value, json};

use super::decoder::{Decoder, state};
use super::draft::{Call, Draft, replayable};
use super::json::{append, count, items, set, text, without_nulls};
use crate::Error;

/// What Google documents as the signature of a call that has none, such as another model's.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) fn encode(draft: &Draft<'_>) -> Call {
    let mut contents = Vec::new();
    for turn in draft.prompt.turns {
        let (reply, results) = match turn {
            Turn::User(text) => {
                contents.push(json!({"role": "user", "parts": [{"text": text}]}));
                continue;
            }
            Turn::Assistant { reply, results } => (reply, results),
        };
        let parts = model_parts(draft, reply);
        let calls = parts.iter().filter_map(|part| part.get("functionCall"));
        let responses = calls.zip(results).map(|(call, result)| {
            let field = if result.is_error { "error" } else { "output" };
            let response = json!({field: result.labelled()});
            let response = json!({"id": call["id"], "name": call["name"], "response": response});
            json!({"functionResponse": without_nulls(response)})
        });
        let responses: Vec<Value> = responses.collect();
        contents.push(json!({"role": "model", "parts": parts}));
        if !responses.is_empty() {
            contents.push(json!({"role": "user", "parts": responses}));
        }
    }
    let declarations = draft.tools(|tool| {
        json!({
            "name": tool.name,
            "description": tool.description,
            "parametersJsonSchema": tool.parameters,
        })
    });
    let body = json!({
        "systemInstruction": {"parts": [{"text": draft.prompt.system}]},
        "contents": contents,
        "tools": declarations.map(|declarations| json!([{"functionDeclarations": declarations}])),
        "generationConfig": without_nulls(json!({
            "maxOutputTokens": draft.target.max_output_tokens,
            "temperature": draft.target.temperature,
        })),
    });
    let base = draft.base("/models");
    let versioned = base.rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
    let version = if versioned { "" } else { "/v1beta" };
    // The name may be a caller's, and must stay one segment of the path.
    let model = draft.target.model.trim_start_matches("models/");
    let model: String = url::form_urlencoded::byte_serialize(model.as_bytes()).collect();
    Call { path: format!("{base}{version}/models/{model}:streamGenerateContent?alt=sse"), body }
}

fn model_parts(draft: &Draft<'_>, reply: &Reply) -> Vec<Value> {
    let mut parts = match draft.state(reply) {
        Some(layout) => items(layout).to_vec(),
        None => {
            let said = (!reply.text.is_empty()).then(|| json!({"text": reply.text}));
            said.into_iter()
                .chain(reply.calls.iter().map(|_| json!({"functionCall": {}})))
                .collect()
        }
    };
    let slots = parts.iter_mut().filter(|part| part.get("functionCall").is_some());
    for (index, (part, call)) in slots.zip(&reply.calls).enumerate() {
        let (name, args) = replayable(call);
        let call = json!({"id": part["functionCall"]["id"], "name": name, "args": args});
        set(part, "functionCall", without_nulls(call));
        // Of parallel calls, only the first is ever signed.
        if index == 0 && part.get("thoughtSignature").is_none() {
            set(part, "thoughtSignature", UNSIGNED);
        }
    }
    parts
}

#[derive(Default)]
pub(super) struct Reader {
    issuer: String,
    reply: Reply,
    layout: Vec<Value>,
    finish_reason: Option<String>,
    usage: Option<Usage>,
}

impl Reader {
    pub fn new(issuer: String) -> Self {
        Self { issuer, ..Self::default() }
    }

    fn take_part(&mut self, part: &Value, on_text: TextSink<'_>) {
        let signature = &part["thoughtSignature"];
        if let Some(call) = part.get("functionCall") {
            self.reply.calls.push(ToolCall {
                id: text(&call["id"]).into(),
                name: text(&call["name"]).into(),
                arguments: call["args"].to_string(),
            });
            let call = without_nulls(json!({"id": call["id"]}));
            self.layout
                .push(without_nulls(json!({"functionCall": call, "thoughtSignature": signature})));
            return;
        }
        let said = if part["thought"] == true { "" } else { text(&part["text"]) };
        on_text(said);
        self.reply.text.push_str(said);
        // A signature belongs to the very part that it came on, which is never merged with another.
        let unsigned =
            |last: &&mut Value| last["text"].is_string() && last["thoughtSignature"].is_null();
        match self.layout.last_mut().filter(unsigned) {
            _ if !signature.is_null() => self.layout.push(part.clone()),
            _ if said.is_empty() => {}
            Some(last) => append(last, "text", said),
            None => self.layout.push(json!({"text": said})),
        }
    }
}

impl Decoder for Reader {
    fn event(&mut self, event: &Value, on_text: TextSink<'_>) -> Result<(), Error> {
        if event["promptFeedback"]["blockReason"].is_string() {
            return Err(Error::refused());
        }
        let (candidate, usage) = (&event["candidates"][0], &event["usageMetadata"]);
        items(&candidate["content"]["parts"]).iter().for_each(|part| self.take_part(part, on_text));
        if let Some(reason) = candidate["finishReason"].as_str() {
            self.finish_reason = Some(reason.to_owned());
        }
        if let Some(input_tokens) = usage["promptTokenCount"].as_u64() {
            let thoughts = count(&usage["thoughtsTokenCount"]);
            self.usage = Some(Usage {
                input_tokens,
                cached_input_tokens: count(&usage["cachedContentTokenCount"]),
                output_tokens: count(&usage["candidatesTokenCount"]).saturating_add(thoughts),
            });
        }
        Ok(())
    }

    fn whole(&mut self, body: &Value, on_text: TextSink<'_>) -> Result<(), Error> {
        let events = body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice);
        events.iter().try_for_each(|event| self.event(event, on_text))?;
        self.finish_reason.as_ref().map(|_| ()).ok_or_else(Error::malformed)
    }

    fn finish(mut self: Box<Self>) -> Result<Completion, Error> {
        let stop = match self.finish_reason.as_deref().ok_or_else(Error::incomplete)? {
            "MAX_TOKENS" => Stop::Length,
            "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" => Stop::MalformedCall,
            "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "LANGUAGE" => {
                return Err(Error::refused());
            }
            "STOP" => Stop::Finished,
            _ => return Err(Error::incomplete()),
        };
        let opaque = |part: &Value| {
            part["thoughtSignature"].is_string() || part["functionCall"]["id"].is_string()
        };
        if self.layout.iter().any(opaque) {
            self.reply.state = Some(state(self.issuer, self.layout.into()));
        }
        Ok(Completion { reply: self.reply, stop, usage: self.usage })
    }
}
