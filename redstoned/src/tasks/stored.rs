//! Tasks, receipts and events as the database holds them. No API message is ever stored.
//!
//! The JSON form of these types, and of [`redstone_agent::Message`], is a stored format. A new field
//! needs a default. Any other change needs a new [`VERSION`], and an arm in [`decode`] for the old.

use redstone_agent::Mode;
use redstone_common::ids::{ProjectId, TaskId};
use redstone_common::{Code, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Written beside each task, event and message.
pub const VERSION: u32 = 1;

pub fn decode<T: DeserializeOwned>(version: u32, json: &str) -> Result<T> {
    match version {
        VERSION => serde_json::from_str(json).map_err(|why| Error::internal("read a task", why)),
        _ => Err(Error::new(
            Code::NewerFormat,
            format!("a task's record has version {version}; run the newer Redstone that wrote it"),
        )),
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub project_id: ProjectId,
    /// The name that its starter had then.
    #[serde(default)]
    pub user: String,
    pub prompt: String,
    /// In RFC 3339.
    pub created_at: String,
    pub status: Status,
    #[serde(default)]
    pub mode: Mode,
    #[serde(default)]
    pub model: String,
    #[serde(default)]
    pub priced: bool,
    #[serde(default)]
    pub image_count: u32,
    #[serde(default)]
    pub element: Option<Element>,
    /// Masked.
    #[serde(default)]
    pub browser_errors: Vec<String>,
    #[serde(default)]
    pub new_conversation: bool,
    /// Empty while the task runs.
    #[serde(flatten)]
    pub receipt: Receipt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Behind another task of its project.
    Queued,
    /// It has its project, but may yet wait for one of `agent.max_tasks`.
    Running,
    Completed,
    Failed,
    Cancelled,
    TimedOut,
    Interrupted,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
            Self::Interrupted => "interrupted",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub summary: String,
    pub error: Option<Failure>,
    pub warnings: Vec<String>,
    pub changes: Vec<Change>,
    /// It has a column of its own, since lists leave it out.
    #[serde(skip)]
    pub diff: String,
    pub diff_truncated: bool,
    pub packages_added: Vec<String>,
    pub packages_removed: Vec<String>,
    pub hosts_allowed: Vec<String>,
    pub hosts_denied: Vec<String>,
    pub checks: Vec<CheckResult>,
    pub check_config_edits: Vec<String>,
    pub masked_files: Vec<String>,
    /// From before the first edit. Empty if there was none.
    pub snapshot: String,
    pub last_passed: String,
    pub steps: u32,
    pub repair_rounds: u32,
    pub usage: Option<Usage>,
    pub cost: f64,
    pub duration_ms: u64,
    pub answers: Vec<AnsweredQuestion>,
    pub tried: Vec<String>,
    /// The table of images decides, since old ones are deleted.
    #[serde(skip)]
    pub has_screenshot: bool,
    /// It ended while it was queued.
    pub never_started: bool,
    /// The project has since gone back to before it. `Records::mark_undone` names this field.
    pub undone: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Element {
    pub source: String,
    pub description: String,
}

impl From<redstone_agent::Element> for Element {
    fn from(redstone_agent::Element { source, description }: redstone_agent::Element) -> Self {
        Self { source, description }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// Counted from 1.
    pub number: u32,
    pub text: String,
    pub options: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnsweredQuestion {
    pub question: Question,
    pub answer: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub code: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub check: String,
    pub status: String,
    pub stale: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
    pub estimated: bool,
}

impl Usage {
    pub fn new(usage: redstone_agent::Usage, estimated: bool) -> Self {
        let redstone_agent::Usage { input_tokens, cached_input_tokens, output_tokens } = usage;
        Self { input_tokens, cached_input_tokens, output_tokens, estimated }
    }

    pub fn tokens(&self) -> redstone_agent::Usage {
        let Self { input_tokens, cached_input_tokens, output_tokens, .. } = *self;
        redstone_agent::Usage { input_tokens, cached_input_tokens, output_tokens }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NumberedEvent {
    /// Counted from 1, without gaps.
    pub sequence: u32,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    StepStarted(u32),
    Text(String),
    Usage(Usage),
    ToolStarted(ToolEvent),
    ToolFinished(ToolEvent),
    CallRefused(String),
    CheckStarted(CheckEvent),
    CheckFinished(CheckEvent),
    RepairStarted(u32),
    ContextCompacted(bool),
    Warning(String),
    Finished(Status),
    Waiting {
        seconds: u32,
        reason: String,
    },
    Question(Question),
    /// False if the task stopped waiting.
    Answered(bool),
    Progress(String),
    Started(bool),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolEvent {
    pub tool: String,
    pub target: String,
    pub error: String,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckEvent {
    pub check: String,
    pub automatic: bool,
    pub status: String,
    pub duration_ms: u64,
}
