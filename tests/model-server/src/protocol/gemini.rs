//! Gemini's `streamGenerateContent`, for a model that insists on its thought signatures.

use serde_json::{Value, json};

use super::exchange::{
    Answer, Judged, OUTPUT_TOKENS, Request, Transcript, WRONG_PATH, fields, halves, identifier,
    items, require, signature, text, tool,
};

pub(super) fn judge(request: &Request<'_>) -> Judged {
    let body = request.body;
    let model = request.path.strip_prefix("/v1beta/models/");
    let model = model.and_then(|rest| rest.strip_suffix(":streamGenerateContent?alt=sse"));
    require(model.is_some_and(|model| !model.contains('/')), WRONG_PATH)?;
    fields(body, "contents", "systemInstruction tools generationConfig")?;
    if let Some(config) = body.get("generationConfig") {
        fields(config, "", "maxOutputTokens temperature")?;
    }
    let system = text(&body["systemInstruction"]["parts"][0]["text"]).to_owned();
    let mut seen = Transcript { system, ..Transcript::default() };
    for entry in items(&body["tools"][0]["functionDeclarations"]) {
        // The older `parameters` takes only a subset of JSON Schema, and is not offered here.
        fields(entry, "name description parametersJsonSchema", "")?;
        seen.tools.push(tool(&entry["name"], &entry["parametersJsonSchema"])?);
    }
    let (contents, mut open) = (items(&body["contents"]), Vec::new());
    require(contents.len() % 2 == 1, "the user opens and closes")?;
    for (content, role) in contents.iter().zip(["user", "model"].into_iter().cycle()) {
        fields(content, "role parts", "")?;
        require(content["role"] == role, "the user and the model must take turns")?;
        let parts = items(&content["parts"]);
        require(!parts.is_empty(), "parts must not be empty")?;
        if role == "model" {
            open = judge_model(request, parts)?;
            continue;
        }
        let mut answered = Vec::new();
        for part in parts {
            if let Some(response) = part.get("functionResponse") {
                fields(response, "name response", "id")?;
                let result = &response["response"];
                seen.results
                    .push(text(result.get("output").unwrap_or(&result["error"])).to_owned());
                answered.push((&response["id"], &response["name"]));
            } else {
                fields(part, "text", "")?;
                seen.user.push(text(&part["text"]).to_owned());
            }
        }
        require(answered == open, "each call needs its response, with its id and name, in order")?;
    }
    Ok(seen)
}

/// Gives each call's id and name.
fn judge_model<'a>(
    request: &Request<'_>,
    parts: &'a [Value],
) -> Judged<Vec<(&'a Value, &'a Value)>> {
    let mut calls = Vec::new();
    for part in parts {
        let Some(call) = part.get("functionCall") else {
            fields(part, "text", "thoughtSignature")?;
            require(part["text"] != "" || part["thoughtSignature"].is_string(), "an empty part")?;
            continue;
        };
        fields(part, "functionCall", "thoughtSignature")?;
        fields(call, "name", "id args")?;
        identifier(&call["name"])?;
        match (calls.len(), part["thoughtSignature"].as_str()) {
            (0, None) => return Err("the first call is unsigned".into()),
            (0, Some("skip_thought_signature_validator")) => {
                require(request.reasoning_optional, "a reply came back unsigned")?;
            }
            (0, signature) => {
                require(call["id"].is_string(), "a call came back without its id")?;
                request.check_signature(text(&call["id"]), signature)?;
            }
            (_, signature) => require(signature.is_none(), "only the first call is signed")?,
        }
        calls.push((&call["id"], &call["name"]));
    }
    Ok(calls)
}

pub(super) fn events(answer: &Answer<'_>) -> Vec<Value> {
    let mut parts = Vec::from(halves(&answer.step.text).map(|half| json!({"text": half})));
    let first_call = parts.len();
    // Gemini parses calls itself, so one that is cut off never arrives.
    for (id, name, arguments) in answer.calls() {
        if let Ok(args) = serde_json::from_str::<Value>(&arguments) {
            parts.push(json!({"functionCall": {"id": id, "name": name, "args": args}}));
        }
    }
    parts.push(json!({"text": ""}));
    parts[first_call]["thoughtSignature"] = signature(answer.number).into();
    let chunk = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let mut events: Vec<Value> = parts.into_iter().map(chunk).collect();
    if let Some(last) = events.last_mut() {
        last["candidates"][0]["finishReason"] = json!(match answer.step.cut {
            None => "STOP",
            Some(true) => "MAX_TOKENS",
            Some(false) => "MALFORMED_FUNCTION_CALL",
        });
        last["usageMetadata"] = json!({
            "promptTokenCount": answer.input_tokens,
            "candidatesTokenCount": OUTPUT_TOKENS / 2,
            "thoughtsTokenCount": OUTPUT_TOKENS / 2,
        });
    }
    events
}
