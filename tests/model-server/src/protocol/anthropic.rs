//! Anthropic's Messages API, for a model that always thinks.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::exchange::{
    Answer, Judged, OUTPUT_TOKENS, OpenCalls, Request, THOUGHT, Transcript, WRONG_PATH, fields,
    halves, identifier, items, require, signature, text, tool,
};

pub(super) fn judge(request: &Request<'_>) -> Judged {
    let body = request.body;
    require(request.path == "/v1/messages", WRONG_PATH)?;
    require(request.header("anthropic-version") == "2023-06-01", "anthropic-version is required")?;
    fields(body, "model max_tokens messages stream", "system tools temperature")?;
    let marks = body.to_string().matches("\"cache_control\":").count();
    require(marks <= 4, "at most 4 blocks may have cache_control")?;
    let mut seen = Transcript::default();
    for block in items(&body["system"]) {
        seen.system += &text_block(block)?;
    }
    for entry in items(&body["tools"]) {
        fields(entry, "name input_schema", "description cache_control")?;
        seen.tools.push(tool(&entry["name"], &entry["input_schema"])?);
    }
    let (mut open, mut ids) = (OpenCalls::default(), HashSet::new());
    let messages = items(&body["messages"]);
    for message in messages {
        fields(message, "role content", "")?;
        let blocks = items(&message["content"]);
        require(!blocks.is_empty(), "a message must have content")?;
        let signed = blocks[0]["signature"].as_str();
        for block in blocks {
            match (text(&message["role"]), text(&block["type"])) {
                ("user", "tool_result") => {
                    fields(block, "type tool_use_id", "content is_error cache_control")?;
                    open.answer(&block["tool_use_id"])?;
                    seen.results.push(text(&block["content"]).to_owned());
                }
                ("user", "text") => {
                    open.none()?;
                    seen.user.push(text_block(block)?);
                }
                ("assistant", "text") => drop(text_block(block)?),
                ("assistant", "thinking") => {
                    fields(block, "type thinking signature", "")?;
                    require(block["thinking"] == THOUGHT, "the thought came back changed")?;
                }
                ("assistant", "tool_use") => {
                    fields(block, "type id name input", "cache_control")?;
                    require(block["input"].is_object(), "input must be an object")?;
                    identifier(&block["name"])?;
                    let id = identifier(&block["id"])?;
                    require(ids.insert(id.clone()), "tool_use ids must be unique")?;
                    request.check_signature(&id, signed)?;
                    open.0.push(id);
                }
                (role, kind) => return Err(format!("{role} cannot send a {kind} block")),
            }
        }
        if message["role"] == "user" {
            open.none()?;
        }
    }
    let from_user = |message: Option<&Value>| message.is_some_and(|m| m["role"] == "user");
    require(
        from_user(messages.first()) && from_user(messages.last()),
        "the user opens and closes",
    )?;
    Ok(seen)
}

fn text_block(block: &Value) -> Judged<String> {
    fields(block, "type text", "cache_control")?;
    require(!text(&block["text"]).trim().is_empty(), "text blocks must not be blank")?;
    Ok(text(&block["text"]).to_owned())
}

pub(super) fn events(answer: &Answer<'_>) -> Vec<Value> {
    let deltas = |kind: &str, field: &str, whole: &str| {
        Vec::from(halves(whole).map(|half| json!({"type": kind, field: half})))
    };
    let mut thinking = deltas("thinking_delta", "thinking", THOUGHT);
    thinking.push(json!({"type": "signature_delta", "signature": signature(answer.number)}));
    let mut blocks = vec![
        (json!({"type": "thinking", "thinking": "", "signature": ""}), thinking),
        (json!({"type": "text", "text": ""}), deltas("text_delta", "text", &answer.step.text)),
    ];
    for (id, name, arguments) in answer.calls() {
        let streamed = if arguments == "{}" { "" } else { &arguments };
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        blocks.push((block, deltas("input_json_delta", "partial_json", streamed)));
    }

    let cached = answer.input_tokens / 2;
    let usage = json!({
        "input_tokens": answer.input_tokens - cached,
        "cache_read_input_tokens": cached,
        "output_tokens": 1,
    });
    let message = json!({"type": "message", "role": "assistant", "content": [], "usage": usage});
    let mut events =
        vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = match answer.step.calls.len() {
        _ if answer.hit_limit() => "max_tokens",
        0 => "end_turn",
        _ => "tool_use",
    };
    let usage = json!({"output_tokens": OUTPUT_TOKENS});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}
