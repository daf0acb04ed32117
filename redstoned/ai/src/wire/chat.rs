//! OpenAI-compatible chat completions, as OpenRouter, Groq, Ollama, llama.cpp and vLLM speak them.

use redstone_agent::{Completion, Reply, Stop, TextSink, ToolCall, Turn, Usage};
use serde_json::{Value, json};

use super::decoder::{Decoder, state};
use super::draft::{Call, Draft, replayable};
use super::json::{append, count, items, set, text, without_nulls};
use crate::error::Objection;
use crate::{Error, failure};

pub(super) fn encode(draft: &Draft<'_>) -> Call {
    let mut messages = vec![json!({"role": "system", "content": draft.prompt.system})];
    for turn in draft.prompt.turns {
        match turn {
            Turn::User(text) => messages.push(json!({"role": "user", "content": text})),
            Turn::Assistant { reply, results } => {
                messages.push(assistant(draft, reply));
                messages.extend(results.iter().map(|result| {
                    json!({"role": "tool", "tool_call_id": result.call_id, "content": result.labelled()})
                }));
            }
        }
    }
    let renamed = draft.objected(Objection::MaxTokensName);
    let max_tokens = if renamed { "max_completion_tokens" } else { "max_tokens" };
    let body = json!({
        "model": draft.target.model,
        "messages": messages,
        "tools": draft.tools(|tool| json!({"type": "function", "function": {
            "name": tool.name, "description": tool.description, "parameters": tool.parameters,
        }})),
        "stream": true,
        "stream_options": (!draft.objected(Objection::StreamOptions)).then(|| json!({"include_usage": true})),
        "temperature": draft.target.temperature,
        max_tokens: draft.target.max_output_tokens,
    });
    Call { path: draft.openai_path("/chat/completions"), body }
}

fn assistant(draft: &Draft<'_>, reply: &Reply) -> Value {
    let state = draft.state(reply).unwrap_or(&Value::Null);
    let calls = reply.calls.iter().enumerate().map(|(index, call)| {
        let (name, arguments) = replayable(call);
        without_nulls(json!({
            "id": call.id,
            "type": "function",
            "function": {"name": name, "arguments": arguments.to_string()},
            "extra_content": state["extra_content"][index],
        }))
    });
    let required = draft.objected(Objection::MissingReasoning).then_some("");
    without_nulls(json!({
        "role": "assistant",
        "content": reply.text,
        "tool_calls": (!reply.calls.is_empty()).then(|| calls.collect::<Vec<_>>()),
        "reasoning_content": state["reasoning_content"].as_str().or(required),
        "reasoning_details": state["reasoning_details"],
    }))
}

#[derive(Default)]
pub(super) struct Reader {
    issuer: String,
    text: String,
    calls: Vec<OpenCall>,
    reasoning: String,
    details: Vec<Value>,
    finish_reason: Option<String>,
    has_choice: bool,
    ended: bool,
    usage: Option<Usage>,
}

#[derive(Default)]
struct OpenCall {
    index: Option<u64>,
    call: ToolCall,
    /// Where Gemini's compatible endpoint puts its signature.
    extra_content: Value,
}

impl Reader {
    pub fn new(issuer: String) -> Self {
        Self { issuer, ..Self::default() }
    }

    fn take_call(&mut self, delta: &Value) {
        let (id, index) = (text(&delta["id"]), delta["index"].as_u64());
        let name = text(&delta["function"]["name"]);
        // Servers give parallel calls one index, or none, so a new id outranks the index. Where
        // ids repeat or are absent, a name after complete arguments is what starts a call.
        let known = self.calls.iter().rposition(|open| {
            (id.is_empty() || open.call.id == id) && (index.is_none() || open.index == index)
        });
        let known = known.filter(|at| {
            let open = &self.calls[*at].call;
            let only_repeats =
                !id.is_empty() && open.name == name && delta["function"]["arguments"] == "";
            name.is_empty()
                || only_repeats
                || serde_json::from_str::<Value>(&open.arguments).is_err()
        });
        let at = known.unwrap_or_else(|| {
            let call = ToolCall { id: id.into(), ..ToolCall::default() };
            self.calls.push(OpenCall { index, call, extra_content: Value::Null });
            self.calls.len() - 1
        });
        let open = &mut self.calls[at];
        if open.call.name != name {
            open.call.name.push_str(name);
        }
        match &delta["function"]["arguments"] {
            Value::Null => {}
            Value::String(more) => open.call.arguments.push_str(more),
            parsed => open.call.arguments = parsed.to_string(),
        }
        if let Some(extra) = delta.get("extra_content") {
            open.extra_content = extra.clone();
        }
    }

    /// OpenRouter streams each block of reasoning in pieces, and wants it back whole.
    fn take_detail(&mut self, detail: &Value) {
        let field =
            ["text", "summary"].into_iter().find(|f| detail["type"] == format!("reasoning.{f}"));
        let same =
            |last: &&mut Value| last["type"] == detail["type"] && last["index"] == detail["index"];
        let (Some(field), Some(last)) = (field, self.details.last_mut().filter(same)) else {
            return self.details.push(detail.clone());
        };
        append(last, field, text(&detail[field]));
        if !text(&detail["signature"]).is_empty() {
            set(last, "signature", text(&detail["signature"]));
        }
    }
}

impl Decoder for Reader {
    fn event(&mut self, event: &Value, on_text: TextSink<'_>) -> Result<(), Error> {
        let usage = [&event["usage"], &event["x_groq"]["usage"]];
        if let Some(usage) = usage.into_iter().find(|usage| count(&usage["prompt_tokens"]) > 0) {
            self.usage = Some(Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                cached_input_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
            });
        }
        let Some(choice) = event["choices"].get(0).filter(|choice| choice.is_object()) else {
            return Ok(());
        };
        self.has_choice = true;
        if !choice["error"].is_null() || choice["finish_reason"] == "error" {
            return Err(failure::from_event(choice));
        }
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        let parts = items(&delta["content"]).iter().map(|part| &part["text"]);
        for piece in parts.chain([&delta["content"], &delta["refusal"]]).filter_map(Value::as_str) {
            on_text(piece);
            self.text.push_str(piece);
        }
        self.reasoning.push_str(text(&delta["reasoning_content"]));
        items(&delta["reasoning_details"]).iter().for_each(|detail| self.take_detail(detail));
        items(&delta["tool_calls"]).iter().for_each(|call| self.take_call(call));
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.to_owned());
        }
        Ok(())
    }

    fn whole(&mut self, body: &Value, on_text: TextSink<'_>) -> Result<(), Error> {
        self.ended = true;
        self.event(body, on_text)
    }

    fn end_marker(&mut self) {
        self.ended = true;
    }

    fn finish(self: Box<Self>) -> Result<Completion, Error> {
        // Some servers send no reason and some no `[DONE]`; either shows that the reply is whole.
        let stop = match self.finish_reason.as_deref() {
            None if !self.ended => return Err(Error::incomplete()),
            None if !self.has_choice => return Err(Error::malformed()),
            Some("content_filter") => return Err(Error::refused()),
            Some("length") => Stop::Length,
            _ => Stop::Finished,
        };
        let (calls, extras): (Vec<_>, Vec<_>) =
            self.calls.into_iter().map(|open| (open.call, open.extra_content)).unzip();
        let data = without_nulls(json!({
            "reasoning_content": Some(self.reasoning).filter(|text| !text.is_empty()),
            "reasoning_details": Some(self.details).filter(|details| !details.is_empty()),
            "extra_content": Some(extras).filter(|extras| !extras.iter().all(Value::is_null)),
        }));
        let state = (data != json!({})).then_some(state(self.issuer, data));
        // A server that does not separate a model's thinking leaves it at the start of the text.
        let thought = self.text.trim_start().strip_prefix("<think>");
        let answer = thought.and_then(|rest| rest.split_once("</think>"));
        let text = answer.map_or(&*self.text, |(_, answer)| answer.trim_start()).to_owned();
        Ok(Completion { reply: Reply { text, calls, state }, stop, usage: self.usage })
    }
}
