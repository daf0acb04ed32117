//! What a running task tells its driver, and what it needs from it: time and cancellation.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Check, Usage, Verdict, Warning};

#[async_trait]
pub trait Driver: Send + Sync {
    async fn sleep(&self, duration: Duration);
    /// Completes once the task is cancelled, and at once on every later call.
    async fn cancelled(&self);
    /// Progress that is safe to log and to publish. Must not block.
    fn event(&self, event: Event);
    /// A piece of what the model says. It is conversation: for the project's owner, and no log.
    fn text(&self, text: &str);
}

/// No event has a field for a key, a prompt, a file's content or a program's output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The model is being asked. Counted from 1.
    StepStarted {
        step: u32,
    },
    /// The task's usage so far.
    Usage {
        usage: Usage,
    },
    /// `target` is the path or the packages that the call names.
    ToolStarted {
        tool: Label,
        target: Option<Label>,
    },
    /// `error` is a code, such as `NOT_FOUND`.
    ToolFinished {
        tool: Label,
        target: Option<Label>,
        error: Option<Label>,
        millis: u64,
    },
    /// A call was not run: its tool is unknown, or its arguments are bad.
    CallRefused {
        error: Label,
    },
    /// `automatic` marks a check that Redstone itself runs when the model asks to finish.
    CheckStarted {
        check: Check,
        automatic: bool,
    },
    CheckFinished {
        check: Check,
        automatic: bool,
        verdict: Verdict,
        millis: u64,
    },
    /// A failed check went back to the model. Counted from 1.
    RepairStarted {
        round: u32,
    },
    ContextCompacted,
    Warning {
        warning: Warning,
    },
}

/// One short line, which is the only kind of text that an event can hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Label(String);

impl Label {
    const MAX_BYTES: usize = 200;

    pub fn new(text: &str) -> Self {
        Self(crate::excerpt::start(text, Self::MAX_BYTES).replace(char::is_control, " "))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}
