//! The gateway's errors. Their words are Redstone's own: a provider's may echo the key or the prompt.

use std::time::Duration;

use redstone_agent::{ModelError, Recovery};

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident = $text:literal,)*) => {
        /// The names are public: scripts match on them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($(#[$doc])* $name,)* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$name,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Code::$name => $text,)* }
            }
        }
    };
}

codes! {
    NotConfigured = "AI_NOT_CONFIGURED",
    InvalidConfig = "AI_INVALID_CONFIG",
    HostNotAllowed = "AI_HOST_NOT_ALLOWED",
    /// `egressd`, a helper of Redstone's own, does not answer.
    EgressUnavailable = "AI_EGRESS_UNAVAILABLE",
    Unreachable = "AI_UNREACHABLE",
    TlsFailed = "AI_TLS_FAILED",
    Timeout = "AI_TIMEOUT",
    Redirected = "AI_REDIRECTED",
    AuthFailed = "AI_AUTH_FAILED",
    QuotaExceeded = "AI_QUOTA_EXCEEDED",
    RateLimited = "AI_RATE_LIMITED",
    ModelNotFound = "AI_MODEL_NOT_FOUND",
    InvalidRequest = "AI_INVALID_REQUEST",
    ContextTooLong = "AI_CONTEXT_TOO_LONG",
    ToolsUnsupported = "AI_TOOLS_UNSUPPORTED",
    Refused = "AI_REFUSED",
    ProviderUnavailable = "AI_PROVIDER_UNAVAILABLE",
    IncompleteResponse = "AI_INCOMPLETE_RESPONSE",
    MalformedResponse = "AI_MALFORMED_RESPONSE",
    RequestTooLarge = "AI_REQUEST_TOO_LARGE",
    ResponseTooLarge = "AI_RESPONSE_TOO_LARGE",
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// How long the provider asked to be left alone.
    pub(crate) retry_after: Option<Duration>,
    /// What, in a request that was refused, the provider objected to.
    pub(crate) objection: Option<Objection>,
}

/// A part of a request on which servers differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Objection {
    MaxTokensName,
    StreamOptions,
    EncryptedReasoning,
    MissingReasoning,
    StaleState,
    Path,
    /// The server could not parse a call that its own model made.
    MalformedCall,
}

impl Error {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), retry_after: None, objection: None }
    }

    pub(crate) fn incomplete() -> Self {
        Self::new(Code::IncompleteResponse, "the model's reply broke off before its end; try again")
    }

    pub(crate) fn malformed() -> Self {
        let message = "the model server's reply is not in the expected format; check that \
                       ai.provider and ai.base_url belong together";
        Self::new(Code::MalformedResponse, message)
    }

    pub(crate) fn refused() -> Self {
        let message = "the model or its provider's content filter declined; rephrase the request";
        Self::new(Code::Refused, message)
    }

    pub(crate) fn silent(waited: Duration) -> Self {
        let message = format!(
            "the model server sent nothing for {} s; try again, or choose a faster model",
            waited.as_secs()
        );
        Self::new(Code::Timeout, message)
    }
}

impl From<Error> for ModelError {
    fn from(error: Error) -> Self {
        let recovery = match error.code {
            Code::ContextTooLong | Code::RequestTooLarge => Some(Recovery::ShortenPrompt),
            Code::ToolsUnsupported => Some(Recovery::UseTextProtocol),
            _ => None,
        };
        Self { code: error.code.as_str(), message: error.message, recovery }
    }
}
