//! Each way in which a provider fails: its code, and whether it is tried again.

use std::time::Duration;

use redstone_model_server::{Fault, ModelServer, Protocol, Step};

use crate::rig::{KEY, NATIVE, Rig};

#[tokio::test]
async fn each_failure_has_its_own_code_and_only_passing_ones_are_retried() {
    let raw = |status, body: &str| Fault::Raw(status, body.replace('@', KEY));
    let faults = [
        (Fault::Unauthorized, "AI_AUTH_FAILED", 1),
        (Fault::InvalidRequest, "AI_INVALID_REQUEST", 1),
        (Fault::ContextOverflow, "AI_CONTEXT_TOO_LONG", 1),
        (raw(402, "@"), "AI_QUOTA_EXCEEDED", 1),
        (raw(404, "no model for @"), "AI_MODEL_NOT_FOUND", 1),
        (raw(400, "content_filter @"), "AI_REFUSED", 1),
        (raw(200, "<html>@</html>"), "AI_MALFORMED_RESPONSE", 1),
        (raw(200, "{\"other\": \"@\"}"), "AI_MALFORMED_RESPONSE", 1),
        (raw(200, "data: @\n\n"), "AI_MALFORMED_RESPONSE", 1),
        (
            raw(200, "data: {\"error\": {\"code\": 401, \"message\": \"@\"}}\n\n"),
            "AI_AUTH_FAILED",
            1,
        ),
        (Fault::Overloaded, "AI_PROVIDER_UNAVAILABLE", 4),
        (Fault::ErrorInStream, "AI_PROVIDER_UNAVAILABLE", 4),
        (Fault::Unfinished, "AI_INCOMPLETE_RESPONSE", 4),
        (Fault::RateLimited { retry_after_s: 0 }, "AI_RATE_LIMITED", 4),
    ];
    for protocol in NATIVE {
        for (fault, code, attempts) in &faults {
            let rig = Rig::new(protocol, vec![Step::fault(fault.clone()); *attempts]);
            assert_eq!(rig.failure().await, *code, "{protocol:?} {fault:?}");
            rig.server.assert_finished();
        }
    }
}

#[tokio::test]
async fn a_retry_gives_only_the_reply_that_was_whole() {
    for protocol in NATIVE {
        let rig = Rig::new(protocol, [Step::fault(Fault::Unfinished), Step::say("Whole.")]);
        assert_eq!(rig.ask().await.unwrap().reply.text, "Whole.");
    }
}

#[tokio::test]
async fn a_retry_after_of_a_day_fails_at_once_and_says_when_to_return() {
    let rig = Rig::new(Protocol::Chat, [Step::fault(Fault::RateLimited { retry_after_s: 86_400 })]);
    let error = rig.ask().await.unwrap_err();
    assert!(error.code == "AI_RATE_LIMITED" && error.message.contains("in 24 hours"), "{error}");
    rig.server.assert_finished();
}

#[tokio::test]
async fn a_redirect_is_never_followed() {
    let elsewhere = ModelServer::start(Protocol::Chat, "");
    for protocol in NATIVE {
        let rig = Rig::new(
            protocol,
            [Step::fault(Fault::Redirect(elsewhere.base_url())), Step::say("Hi.")],
        );
        assert_eq!(rig.failure().await, "AI_REDIRECTED");
        assert_eq!((rig.relay.heads().len(), elsewhere.requests().len()), (1, 0));
        assert!(rig.ask().await.is_ok());
    }
}

#[tokio::test]
async fn requests_and_responses_are_capped() {
    let mut rig = Rig::new(Protocol::Chat, [Step::fault(Fault::Endless), Step::say("Short.")]);
    rig.bounds.response_bytes = 200_000;
    assert_eq!(rig.failure().await, "AI_RESPONSE_TOO_LARGE");
    assert!(rig.ask().await.is_ok());
    rig.bounds.request_bytes = 1000;
    assert_eq!(rig.failure().await, "AI_REQUEST_TOO_LARGE");
    assert_eq!(rig.relay.heads().len(), 2);
}

#[tokio::test]
async fn a_silent_provider_times_out() {
    let mut rig = Rig::new(Protocol::Chat, [Step::hang()]);
    rig.bounds.idle = Duration::from_millis(50);
    assert_eq!(rig.failure().await, "AI_TIMEOUT");
}
