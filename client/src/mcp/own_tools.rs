//! The MCP tools that Redstone's agent does not have: projects, the preview, its log, and history.

use futures_util::future::BoxFuture;
use redstone_common::Result;
use redstone_proto::v1::{self, progress::Event};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::session::{Session, present};
use crate::api::{answer, next};
use crate::terminal::plain;

const LOG_BYTES: usize = 16 * 1024;
const PROJECTS: u32 = 1000;
const SNAPSHOTS: u32 = 50;

type Answer = Result<CallToolResult>;

pub struct OwnTool {
    pub name: &'static str,
    pub description: &'static str,
    pub read_only: bool,
    /// All are text. An optional one ends in `?`.
    arguments: &'static [&'static str],
    pub run: for<'a> fn(&'a Session, &'a Arguments) -> BoxFuture<'a, Answer>,
}

/// Each tool is named after the function that carries it out.
macro_rules! own_tools {
    ($($name:ident($($argument:literal),*), read_only: $read_only:literal, $description:literal;)*) => {
        pub const OWN_TOOLS: &[OwnTool] = &[$(OwnTool {
            name: stringify!($name),
            description: $description,
            read_only: $read_only,
            arguments: &[$($argument),*],
            run: |session, arguments| Box::pin($name(session, arguments)),
        },)*];
    };
}

own_tools! {
    list_projects(), read_only: true, "List the latest projects, newest first.";
    create_project("name", "starter?"), read_only: false,
        "Make a project from a starter: react (the default), vue, svelte, next, static, or \
         fullstack, which is React with a server and a database, for an app that keeps data.";
    preview("project"), read_only: false,
        "Install packages if need be, start the dev server, and give the URL at which the user \
         sees the app. Later edits show there by themselves.";
    stop_preview("project"), read_only: false,
        "Stop the user's preview, whose URL stops working. It also ends your own instance, and \
         discards your copy of the data.";
    logs("project"), read_only: true, "The end of the output of the user's preview. For your own instance, call read_logs.";
    snapshot("project", "name?"), read_only: false,
        "Save the project's present state. Take one after each finished piece of work, so that \
         undo reverts only the next.";
    history("project"), read_only: true, "List the project's latest snapshots, newest first.";
    restore("project", "snapshot"), read_only: false,
        "Bring back a snapshot of the files, by its id or name. The app's data stays as it is.";
    undo("project"), read_only: false,
        "Revert your latest series of edits; a snapshot, restore or undo ends a series. A second \
         undo redoes them. The app's data stays as it is: only the user can restore the \
         `data_snapshot` that the answer names.";
}

impl OwnTool {
    pub fn schema(&self) -> Value {
        let required: Vec<_> = self.arguments.iter().filter(|name| !name.ends_with('?')).collect();
        let mut schema = json!({"type": "object", "properties": {}, "required": required});
        for name in self.arguments {
            schema["properties"][name.trim_end_matches('?')] = json!({"type": "string"});
        }
        schema
    }
}

async fn list_projects(session: &Session, _: &Arguments) -> Answer {
    let request = v1::ListProjectsRequest { page_size: PROJECTS, ..Default::default() };
    let projects = answer(session.api.projects().list_projects(request)).await?.projects;
    Ok(CallToolResult::structured(json!({"projects": projects})))
}

async fn create_project(session: &Session, arguments: &Arguments) -> Answer {
    let (name, starter) = (arguments.required("name")?, arguments.optional("starter")?);
    let request = v1::CreateProjectRequest { name, starter };
    let project = answer(session.api.projects().create_project(request)).await?;
    Ok(CallToolResult::structured(json!(project)))
}

/// By the agent's own check, since the failure of `StartPreview` quotes the log unmasked.
async fn preview(session: &Session, arguments: &Arguments) -> Answer {
    let (project, none) = (arguments.required("project")?, Arguments(Default::default()));
    let check = session.call(project.clone(), "check_preview", &none, false).await?;
    let v1::Preview { state, url, .. } =
        answer(session.api.runtime().get_preview(v1::ProjectRequest { project })).await?;
    if state != "running" {
        return Ok(present(v1::ToolResult { is_error: true, ..check }));
    }
    let report = format!("{}\n{}", check.note, check.content);
    Ok(CallToolResult::structured(json!({"url": url, "state": state, "check": report})))
}

async fn stop_preview(session: &Session, arguments: &Arguments) -> Answer {
    let request = v1::ProjectRequest { project: arguments.required("project")? };
    let state = answer(session.api.runtime().stop_preview(request)).await?.state;
    Ok(CallToolResult::structured(json!({"state": state})))
}

async fn logs(session: &Session, arguments: &Arguments) -> Answer {
    let project = arguments.required("project")?;
    let request = v1::GetLogsRequest { project, follow: false, masked: true };
    let mut events = answer(session.api.runtime().get_logs(request)).await?;
    let text = match next(&mut events).await?.and_then(|progress| progress.event) {
        Some(Event::Stdout(text)) if !text.is_empty() => plain(&text),
        _ => "There is no output: start the dev server with preview.".into(),
    };
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(LOG_BYTES))..];
    Ok(CallToolResult::success(vec![ContentBlock::text(end)]))
}

async fn snapshot(session: &Session, arguments: &Arguments) -> Answer {
    let (mut history, name) = (session.api.history(), arguments.optional("name")?);
    let create = |project| async move {
        answer(history.create_snapshot(v1::CreateSnapshotRequest { project, name })).await
    };
    Ok(CallToolResult::structured(json!(session.end_series(arguments, create).await?)))
}

async fn history(session: &Session, arguments: &Arguments) -> Answer {
    let (project, page_token) = (arguments.required("project")?, String::new());
    let request = v1::ListSnapshotsRequest { project, page_size: SNAPSHOTS, page_token };
    let snapshots = answer(session.api.history().list_snapshots(request)).await?.snapshots;
    Ok(CallToolResult::structured(json!({"snapshots": snapshots})))
}

async fn restore(session: &Session, arguments: &Arguments) -> Answer {
    let (mut history, snapshot) = (session.api.history(), arguments.required("snapshot")?);
    let restore = |project| async move {
        answer(history.restore_snapshot(v1::SnapshotRequest { project, snapshot })).await
    };
    Ok(CallToolResult::structured(json!(session.end_series(arguments, restore).await?)))
}

async fn undo(session: &Session, arguments: &Arguments) -> Answer {
    let mut history = session.api.history();
    let undo = |project| async move { answer(history.undo(v1::ProjectRequest { project })).await };
    Ok(CallToolResult::structured(json!(session.end_series(arguments, undo).await?)))
}
