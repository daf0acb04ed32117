//! The agent: a bounded loop between a model and a fixed set of tools.
//!
//! This crate can open no file, socket or process, and has no timer. All that a task can do is
//! what its caller hands to [`Task`]: a [`Model`], [`ProjectAccess`] to the one project that it is
//! pinned to, and a [`Driver`] for time, cancellation and progress.
//!
//! ```text
//! let task = Task { model: &model, project: &project, driver: &driver, limits: Limits::default() };
//! let outcome = task.run(stored_messages, Request::new("now make it blue")).await;
//! ```

mod briefing;
mod check_config;
mod context;
mod conversation;
mod deadline;
mod driver;
mod edit;
mod error;
mod excerpt;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod image;
mod label;
mod limits;
mod mode;
mod model;
mod outcome;
mod packages;
mod project;
mod repetition;
mod request;
mod seen;
mod task;
mod text_protocol;
mod toolbox;
mod tools;
mod trial;
mod truncation;
mod untrusted;

pub use briefing::Briefing;
pub use conversation::{Message, ProviderState, Reply, ToolCall, ToolResult, UserMessage};
pub use driver::{Driver, Event};
pub use error::ToolError;
pub use image::Image;
pub use label::Label;
pub use limits::Limits;
pub use mode::Mode;
pub use model::{
    Completion, Heard, Listener, Model, ModelError, Profile, Prompt, Recovery, Stop, ToolProtocol,
    ToolSpec, Turn, Usage,
};
pub use outcome::{CheckRecord, Explanation, Failure, Outcome, Status, Warning};
pub use packages::{Package, PackageName};
pub use project::{
    Check, CheckReport, Decision, Ending, FileEntry, PackageReport, PreviewReport, ProjectAccess,
    SearchHit, TextFile, Verdict,
};
pub use request::{Element, Request};
pub use seen::{FileState, Seen, Sighting, Version};
pub use task::Task;
pub use tools::{Tool, call_tool};
pub use trial::{Action, AppRequest, Observation, Trial, Verb, Width};
