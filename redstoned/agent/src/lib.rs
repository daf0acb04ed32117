//! The agent: a bounded loop between a model and a fixed set of tools.
//!
//! This crate can open no file, socket or process, and has no timer. All that a task can do is
//! what its caller hands to [`Task`]: a [`Model`], the one [`Project`] that it is pinned to, and a
//! [`Host`] for time, cancellation and progress.
//!
//! ```text
//! let task = Task { model: &model, project: &project, host: &host, limits: Limits::default() };
//! let outcome = task.run(stored_messages, "now make it blue").await;
//! ```

mod check_config;
mod context;
mod conversation;
mod deadline;
mod edit;
mod event;
mod excerpt;
mod model;
mod outcome;
mod packages;
mod project;
mod repetition;
mod task;
mod text_protocol;
mod toolbox;
mod tools;
mod truncation;

pub use conversation::{Message, ProviderState, Reply, ToolCall, ToolResult};
pub use event::{Event, Host, Label};
pub use model::{
    Completion, Model, ModelError, Profile, Prompt, Recovery, Stop, TextSink, ToolProtocol, Turn,
    Usage,
};
pub use outcome::{CheckRecord, Failure, Outcome, Status, Warning};
pub use packages::{Package, PackageName};
pub use project::{
    Check, CheckReport, Ending, FileEntry, PackageReport, PreviewReport, Project, ProjectError,
    SearchHit, Verdict,
};
pub use task::{Limits, Task};
pub use toolbox::call_tool;
pub use tools::{Tool, ToolSpec};
