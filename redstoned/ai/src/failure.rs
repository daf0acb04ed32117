//! Classes a provider's failure by its status and its body. None of the body's words are kept.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::error::Objection;
use crate::{Code, Error};

/// A failed HTTP response.
pub(crate) fn from_response(status: u16, retry_after: Option<&str>, body: &[u8]) -> Error {
    let body = serde_json::from_slice(body)
        .unwrap_or_else(|_| Value::String(String::from_utf8_lossy(body).into_owned()));
    let mut error = classify(Some(status), &body);
    error.retry_after = retry_after.and_then(parse_retry_after).or(error.retry_after);
    error
}

/// An error inside a response that began well.
pub(crate) fn from_event(event: &Value) -> Error {
    classify(None, event)
}

fn classify(http_status: Option<u16>, body: &Value) -> Error {
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
    let fields = ["message", "type", "code", "status", "param", "detail"].map(|name| &error[name]);
    let words = fields.into_iter().chain([error, &error["metadata"]["raw"]]);
    let words = words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ").to_lowercase();
    let says = |phrases: &str| phrases.split('|').any(|phrase| words.contains(phrase));

    let status = http_status.or_else(|| error["code"].as_u64()?.try_into().ok());
    let code = code(status, &says);
    let objection = match code {
        Code::InvalidRequest | Code::ProviderUnavailable
            if says("tool_use_failed|error parsing tool call|failed to parse tool call") =>
        {
            Some(Objection::MalformedCall)
        }
        Code::InvalidRequest => objection(&says),
        Code::ModelNotFound if !says("model") => Some(Objection::Path),
        _ => None,
    };
    let seen = http_status.map_or("in its reply".into(), |status| format!("HTTP {status}"));
    let (what, advice) = explain(code, &says);
    let mut details = error["details"].as_array().into_iter().flatten();
    let retry_after = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
    let message = format!("{what} ({seen}); {advice}");
    Error { code, message, retry_after: retry_after.and_then(parse_retry_after), objection }
}

fn code(status: Option<u16>, says: &dyn Fn(&str) -> bool) -> Code {
    const QUOTA: &str = "insufficient_quota|credit balance|billing_error|insufficient credits";
    const CONTEXT: &str = "context_length_exceeded|context length|context window|context size|\
        prompt is too long|input token count|reduce the length|request_too_large|exceed context limit";
    const NO_TOOLS: &str = "does not support tools|support tool use|--jinja|tool-call-parser|\
        tools are not supported|tools is not supported|tool calling is not supported|\
        `tool calling` is not supported|function calling is not|does not support function call|\
        unsupported param: tools";
    const AUTH: &str = "api key not valid|api key expired|invalid_api_key|authentication_error|\
        permission_error|unauthenticated|permission_denied";
    match status {
        Some(300..=399) => Code::Redirected,
        Some(401) => Code::AuthFailed,
        _ if status == Some(402) || says(QUOTA) => Code::QuotaExceeded,
        Some(429) => Code::RateLimited,
        _ if status == Some(413) || says(CONTEXT) => Code::ContextTooLong,
        _ if says(NO_TOOLS) => Code::ToolsUnsupported,
        _ if says("content_policy|content_filter|invalid_prompt|moderation") => Code::Refused,
        _ if status == Some(403) || says(AUTH) => Code::AuthFailed,
        _ if status == Some(404) || says("model_not_found|not_found_error|not a valid model") => {
            Code::ModelNotFound
        }
        Some(408 | 409 | 500..) => Code::ProviderUnavailable,
        Some(400..=499) => Code::InvalidRequest,
        _ if says("rate_limit|rate limit|resource_exhausted") => Code::RateLimited,
        _ if says("invalid_request|invalid_argument") => Code::InvalidRequest,
        _ => Code::ProviderUnavailable,
    }
}

fn objection(says: &dyn Fn(&str) -> bool) -> Option<Objection> {
    [
        ("max_completion_tokens", Objection::MaxTokensName),
        ("stream_options", Objection::StreamOptions),
        ("encrypted content is not supported", Objection::EncryptedReasoning),
        (
            "must be passed back|reasoning_content is missing|missing `reasoning_content`",
            Objection::MissingReasoning,
        ),
        (
            "signature|encrypted|reasoning_content|reasoning_details|`thinking`",
            Objection::StaleState,
        ),
    ]
    .into_iter()
    .find_map(|(phrases, objection)| says(phrases).then_some(objection))
}

fn explain(code: Code, says: &dyn Fn(&str) -> bool) -> (&'static str, &'static str) {
    const REJECTED: &str = "the model provider rejected the request";
    match code {
        Code::Redirected => (
            "the model server redirected the request, and a key never follows a redirect",
            "set ai.base_url to the final address",
        ),
        Code::AuthFailed => (
            "the model provider did not accept the API key",
            "check the key (ai.api_key, unless you sent your own) and that it may use this model",
        ),
        Code::QuotaExceeded => {
            ("the account with the model provider is out of credit", "check its billing")
        }
        Code::RateLimited => ("the model provider is limiting requests", "try again later"),
        Code::ContextTooLong => (
            "the prompt does not fit the model's context",
            "set ai.context_tokens to the model's real size, or use a model with a larger one",
        ),
        Code::ToolsUnsupported => {
            ("the model takes no native tool calls", "set ai.tool_protocol to auto or text")
        }
        Code::Refused => ("the model provider's content filter declined", "rephrase the request"),
        Code::ModelNotFound => (
            "the model server knows no such model or path",
            "check ai.model, and ai.base_url, which usually ends in /v1",
        ),
        Code::InvalidRequest if says("temperature") => (REJECTED, "unset ai.temperature"),
        Code::InvalidRequest
            if says("max_tokens|max_output_tokens|maxoutputtokens|max_completion") =>
        {
            (REJECTED, "set ai.max_output_tokens to a number that this model allows")
        }
        Code::InvalidRequest if says("location is not supported|unsupported_country") => {
            (REJECTED, "it does not serve this host's region, so use another provider")
        }
        Code::InvalidRequest => (REJECTED, "check that ai.provider and ai.model suit this server"),
        _ => ("the model provider failed or is overloaded", "try again in a moment"),
    }
}

fn parse_retry_after(value: &str) -> Option<Duration> {
    match value.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_failure_is_classed_by_its_body_where_the_status_misleads() {
        for (status, message, code) in [
            (400, "API key not valid. Please pass a valid API key.", Code::AuthFailed),
            (429, "insufficient_quota", Code::QuotaExceeded),
            (400, "Your credit balance is too low", Code::QuotaExceeded),
            (400, "the request exceeds the available context size", Code::ContextTooLong),
            (500, "tools param requires --jinja flag", Code::ToolsUnsupported),
            (404, "No endpoints found that support tool use", Code::ToolsUnsupported),
            (403, "Your input was flagged by moderation", Code::Refused),
            (404, "model 'x' not found", Code::ModelNotFound),
            (422, "bad", Code::InvalidRequest),
            (529, "Overloaded", Code::ProviderUnavailable),
        ] {
            let body = json!({"error": {"message": message}}).to_string();
            assert_eq!(from_response(status, None, body.as_bytes()).code, code, "{message}");
        }
        assert_eq!(from_event(&json!({"error": {"code": 429}})).code, Code::RateLimited);
    }

    #[test]
    fn a_wait_is_read_from_seconds_a_date_or_the_body() {
        let wait = |header, body: &str| from_response(429, header, body.as_bytes()).retry_after;
        assert_eq!(wait(Some("7"), ""), Some(Duration::from_secs(7)));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(7200));
        assert!(wait(Some(&date), "").unwrap() > Duration::from_secs(3600));
        let body = r#"{"error": {"details": [{}, {"retryDelay": "1.5s"}]}}"#;
        assert_eq!(wait(None, body), Some(Duration::from_millis(1500)));
        assert_eq!(wait(Some("-1"), ""), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_word_of_a_failed_response_is_kept(status in 300..600u16, wait in ".{0,9}", json: bool) {
            let fields = json!({"message": "CANARY", "type": "CANARY", "code": "CANARY"});
            let body = if json { json!({"error": fields}).to_string() } else { "<p>CANARY".into() };
            let error = format!("{:?}", from_response(status, Some(&wait), body.as_bytes()));
            prop_assert!(!error.to_uppercase().contains("CANARY"));
        }
    }
}
