//! The one error type that crosses processes: a stable code for programs, a sentence for people.

use tonic::Code as Grpc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The gRPC trailer that carries [`Code::as_str`].
pub const CODE_TRAILER: &str = "redstone-error-code";

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident = $text:literal, $grpc:ident;)*) => {
        /// Why something failed. The names are public: scripts match on them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code { $($(#[$doc])* $name,)* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$name,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Code::$name => $text,)* }
            }

            pub fn grpc(self) -> Grpc {
                match self { $(Code::$name => Grpc::$grpc,)* }
            }
        }
    };
}

codes! {
    InvalidArgument = "INVALID_ARGUMENT", InvalidArgument;
    NotFound = "NOT_FOUND", NotFound;
    AlreadyExists = "ALREADY_EXISTS", AlreadyExists;
    PermissionDenied = "PERMISSION_DENIED", PermissionDenied;
    Unauthenticated = "UNAUTHENTICATED", Unauthenticated;
    /// The object changed since the caller read it, or is busy with other work.
    Conflict = "CONFLICT", Aborted;
    LimitExceeded = "LIMIT_EXCEEDED", ResourceExhausted;
    QuotaExceeded = "QUOTA_EXCEEDED", ResourceExhausted;
    RateLimited = "RATE_LIMITED", ResourceExhausted;
    /// Nobody is signed in, and the first admin has no password yet.
    SetupRequired = "SETUP_REQUIRED", Unauthenticated;
    MethodNotAllowed = "METHOD_NOT_ALLOWED", Unimplemented;
    /// The body of a request stopped arriving.
    TooSlow = "TOO_SLOW", DeadlineExceeded;
    Cancelled = "CANCELLED", Cancelled;
    /// The service, a helper daemon or the engine does not answer.
    Unavailable = "UNAVAILABLE", Unavailable;
    Internal = "INTERNAL", Internal;
    InvalidConfig = "INVALID_CONFIG", FailedPrecondition;
    /// Stored data comes from a newer Redstone.
    NewerFormat = "NEWER_FORMAT", FailedPrecondition;

    AiNotConfigured = "AI_NOT_CONFIGURED", FailedPrecondition;
    AiInvalidConfig = "AI_INVALID_CONFIG", FailedPrecondition;
    AiHostNotAllowed = "AI_HOST_NOT_ALLOWED", FailedPrecondition;
    AiUnreachable = "AI_UNREACHABLE", FailedPrecondition;
    AiTlsFailed = "AI_TLS_FAILED", FailedPrecondition;
    AiTimeout = "AI_TIMEOUT", FailedPrecondition;
    AiRedirected = "AI_REDIRECTED", FailedPrecondition;
    AiAuthFailed = "AI_AUTH_FAILED", FailedPrecondition;
    AiQuotaExceeded = "AI_QUOTA_EXCEEDED", ResourceExhausted;
    AiRateLimited = "AI_RATE_LIMITED", ResourceExhausted;
    AiModelNotFound = "AI_MODEL_NOT_FOUND", FailedPrecondition;
    AiInvalidRequest = "AI_INVALID_REQUEST", FailedPrecondition;
    AiContextTooLong = "AI_CONTEXT_TOO_LONG", FailedPrecondition;
    AiToolsUnsupported = "AI_TOOLS_UNSUPPORTED", FailedPrecondition;
    AiRefused = "AI_REFUSED", FailedPrecondition;
    AiProviderUnavailable = "AI_PROVIDER_UNAVAILABLE", FailedPrecondition;
    AiIncompleteResponse = "AI_INCOMPLETE_RESPONSE", FailedPrecondition;
    AiMalformedResponse = "AI_MALFORMED_RESPONSE", FailedPrecondition;
    AiRequestTooLarge = "AI_REQUEST_TOO_LARGE", FailedPrecondition;
    AiResponseTooLarge = "AI_RESPONSE_TOO_LARGE", FailedPrecondition;

    InvalidPath = "INVALID_PATH", InvalidArgument;
    SecretFile = "SECRET_FILE", PermissionDenied;
    InvalidArchive = "INVALID_ARCHIVE", InvalidArgument;
    DiskFull = "DISK_FULL", ResourceExhausted;

    InvalidManifest = "INVALID_MANIFEST", FailedPrecondition;
    UnsupportedOperation = "UNSUPPORTED_OPERATION", Unimplemented;
    InstallFailed = "INSTALL_FAILED", FailedPrecondition;
    BuildFailed = "BUILD_FAILED", FailedPrecondition;
    PreviewFailed = "PREVIEW_FAILED", FailedPrecondition;
    ReleaseFailed = "RELEASE_FAILED", FailedPrecondition;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// Names the operation and the object, and tells its reader what to do next.
    pub message: String,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// A failure that the caller did not cause. `action` completes "cannot …".
    pub fn internal(action: &str, cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Internal, format!("cannot {action}: {cause}"))
    }

    /// An I/O failure, with a full disk told apart. `action` completes "cannot …".
    pub fn io(action: &str, cause: std::io::Error) -> Self {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        match cause.kind() {
            StorageFull | QuotaExceeded => Self::new(
                Code::DiskFull,
                format!("cannot {action}: the disk is full; free some space and try again"),
            ),
            _ => Self::internal(action, cause),
        }
    }

    /// As HTTP, MCP and `--json` give it.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({"error": {"code": self.code.as_str(), "message": self.message}})
    }

    /// The error of a call to `peer`. One that `peer` did not itself produce, such as a broken
    /// connection or a passed deadline, means that `peer` is unavailable.
    pub fn from_peer(peer: &str, status: tonic::Status) -> Self {
        let named = status.metadata().get(CODE_TRAILER).and_then(|name| name.to_str().ok());
        match Code::ALL.iter().find(|code| Some(code.as_str()) == named) {
            Some(code) => Self::new(*code, status.message()),
            None => {
                tracing::debug!(peer, %status, "a call got no answer");
                Self::unavailable(peer)
            }
        }
    }

    pub fn unavailable(peer: &str) -> Self {
        let advice = "try again in a moment, or see `redstone status`";
        Self::new(Code::Unavailable, format!("{peer} does not answer; {advice}"))
    }
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        let mut status = Self::new(error.code.grpc(), error.message);
        let code = tonic::metadata::MetadataValue::from_static(error.code.as_str());
        status.metadata_mut().insert(CODE_TRAILER, code);
        status
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_survives_the_wire() {
        for code in Code::ALL {
            let error = Error::new(*code, "why");
            assert_eq!(Error::from_peer("sandboxd", error.clone().into()), error);
        }
    }

    #[test]
    fn a_transport_failure_names_the_peer() {
        let error = Error::from_peer("egressd", tonic::Status::unknown("broken pipe"));
        assert_eq!(error.code, Code::Unavailable);
        assert!(error.message.starts_with("egressd does not answer"));
    }
}
