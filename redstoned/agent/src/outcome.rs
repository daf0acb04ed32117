//! How a task ended, and the facts that the agent adds to its receipt. The diff and the hosts are
//! not among them: the workspace and `egressd` know those first-hand.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Check, Usage, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// The model's last words if the task completed, else why it did not.
    pub summary: String,
    /// Present when the status is `failed` or `timed_out`.
    pub failure: Option<Failure>,
    /// To be shown beside the summary.
    pub warnings: Vec<Warning>,
    /// The latest run of each check.
    pub checks: Vec<CheckRecord>,
    /// Edited files that decide what a check does, so that a pass may mean less than before.
    pub check_config_edits: Vec<String>,
    /// As `name` or `name@range`.
    pub packages_added: Vec<String>,
    pub packages_removed: Vec<String>,
    pub steps: u32,
    pub repair_rounds: u32,
    pub usage: Usage,
    /// The server left out its usage at least once, and the text's length stood in for it.
    pub usage_estimated: bool,
    pub millis: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Completed,
    Failed,
    Cancelled,
    TimedOut,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// An `AGENT_` code, the model's `AI_` code, or the project's.
    pub code: String,
    /// May quote a check's output, so it is for the project's owner and no log.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckRecord {
    pub check: Check,
    pub verdict: Verdict,
    /// The project changed after this run.
    pub stale: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Warning {
    NothingChanged,
    /// Neither the typecheck nor the build could run.
    Unchecked,
    TextProtocol,
    PromptTruncated {
        tokens: u64,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NothingChanged => out.write_str("Nothing changed: the model edited no file."),
            Self::Unchecked => {
                out.write_str("The edits are unchecked: neither typecheck nor build could run.")
            }
            Self::TextProtocol => out.write_str(
                "The model made no native tool calls, so the text protocol took over. \
                 Set ai.tool_protocol = \"text\" to start with it.",
            ),
            Self::PromptTruncated { tokens } => write!(
                out,
                "The model server read only {tokens} tokens of a longer prompt, so the model \
                 missed part of it. Raise the server's context length (OLLAMA_CONTEXT_LENGTH for \
                 Ollama, --ctx-size for llama.cpp) and set ai.context_tokens to match."
            ),
        }
    }
}
