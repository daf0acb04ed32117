//! Why a tool call gave no answer, in words for the model.

/// A refusal or failure, shown to the model as it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ToolError {
    /// Such as `NOT_FOUND` or `SECRET_FILE`.
    pub code: &'static str,
    pub message: String,
}

impl ToolError {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}
