//! The MCP tools that Redstone's agent does not have: projects, the preview, its log, and history.

use redstone_common::Result;
use redstone_proto::v1::{self, progress::Event};
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde_json::{Value, json};

use super::{Arguments, Server, describe, present};
use crate::client::api::{answer, next};
use crate::terminal::plain;

const LOG_BYTES: usize = 16 * 1024;
const PROJECTS: u32 = 1000;
const SNAPSHOTS: u32 = 50;

/// Each one's name, its text arguments (with `?` if optional), whether it only reads, and its job.
const TOOLS: [(&str, &[&str], bool, &str); 9] = [
    ("list_projects", &[], true, "List the latest projects, newest first."),
    (
        "create_project",
        &["name", "starter?"],
        false,
        "Make a project from a starter: react (the default), vue, svelte, next or static.",
    ),
    (
        "preview",
        &["project"],
        false,
        "Install packages if need be, start the dev server, and give the URL at which the user \
         sees the app. Later edits show there by themselves.",
    ),
    ("stop_preview", &["project"], false, "Stop the dev server. Its URL stops working."),
    ("logs", &["project"], true, "The end of the dev server's output."),
    (
        "snapshot",
        &["project", "name?"],
        false,
        "Save the project's present state. Take one after each finished piece of work, so that \
         undo reverts only the next.",
    ),
    ("history", &["project"], true, "List the project's latest snapshots, newest first."),
    ("restore", &["project", "snapshot"], false, "Bring back a snapshot, by its id or name."),
    (
        "undo",
        &["project"],
        false,
        "Revert your latest series of edits; a snapshot, restore or undo ends a series. A second undo redoes them.",
    ),
];

pub fn all() -> impl Iterator<Item = Tool> {
    TOOLS.into_iter().map(|(name, arguments, read_only, description)| {
        let required: Vec<_> = arguments.iter().filter(|name| !name.ends_with('?')).collect();
        let mut schema = json!({"type": "object", "properties": {}, "required": required});
        for name in arguments {
            schema["properties"][name.trim_end_matches('?')] = json!({"type": "string"});
        }
        describe(name, description, schema, read_only)
    })
}

impl Server {
    /// `None` if there is no such tool.
    pub(super) async fn own_tool(
        &self,
        tool: &str,
        arguments: &Arguments,
    ) -> Result<Option<CallToolResult>> {
        let project =
            || arguments.required("project").map(|project| v1::ProjectRequest { project });
        let value = match tool {
            "list_projects" => {
                let request = v1::ListProjectsRequest { page_size: PROJECTS, ..Default::default() };
                json!({"projects": answer(self.api.projects().list_projects(request)).await?.projects})
            }
            "create_project" => {
                let (name, starter) = (arguments.required("name")?, arguments.optional("starter")?);
                let request = v1::CreateProjectRequest { name, starter };
                json!(answer(self.api.projects().create_project(request)).await?)
            }
            "preview" => return self.preview(project()?).await.map(Some),
            "stop_preview" => {
                json!({"state": answer(self.api.runtime().stop_preview(project()?)).await?.state})
            }
            "logs" => return self.logs(project()?.project).await.map(Some),
            "history" => {
                let (project, page_token) = (project()?.project, String::new());
                let request =
                    v1::ListSnapshotsRequest { project, page_size: SNAPSHOTS, page_token };
                json!({"snapshots": answer(self.api.history().list_snapshots(request)).await?.snapshots})
            }
            "snapshot" | "restore" | "undo" => {
                self.end_series(tool, project()?.project, arguments).await?
            }
            _ => return Ok(None),
        };
        Ok(Some(CallToolResult::structured(value)))
    }

    /// By the agent's own check, since the failure of `StartPreview` quotes the log unmasked.
    async fn preview(&self, request: v1::ProjectRequest) -> Result<CallToolResult> {
        let none = Arguments(Default::default());
        let check = self.call(request.project.clone(), "check_preview", &none, false).await?;
        let v1::Preview { state, url, .. } =
            answer(self.api.runtime().get_preview(request)).await?;
        if state != "running" {
            return Ok(present(v1::ToolResult { is_error: true, ..check }));
        }
        let report = format!("{}\n{}", check.note, check.content);
        Ok(CallToolResult::structured(json!({"url": url, "state": state, "check": report})))
    }

    async fn logs(&self, project: String) -> Result<CallToolResult> {
        let request = v1::GetLogsRequest { project, follow: false, masked: true };
        let mut events = answer(self.api.runtime().get_logs(request)).await?;
        let text = match next(&mut events).await?.and_then(|progress| progress.event) {
            Some(Event::Stdout(text)) if !text.is_empty() => plain(&text),
            _ => "There is no output: start the dev server with preview.".into(),
        };
        let end = &text[text.ceil_char_boundary(text.len().saturating_sub(LOG_BYTES))..];
        Ok(CallToolResult::success(vec![ContentBlock::text(end)]))
    }

    /// After any of these, the next edit takes a new undo point.
    async fn end_series(
        &self,
        tool: &str,
        project: String,
        arguments: &Arguments,
    ) -> Result<Value> {
        let (mut editing, mut history) = (self.editing.lock().await, self.api.history());
        let id = self.id_of(project).await?;
        let project = id.clone();
        let done = match tool {
            "snapshot" => {
                let request =
                    v1::CreateSnapshotRequest { project, name: arguments.optional("name")? };
                json!(answer(history.create_snapshot(request)).await?)
            }
            "restore" => {
                let request =
                    v1::SnapshotRequest { project, snapshot: arguments.required("snapshot")? };
                json!(answer(history.restore_snapshot(request)).await?)
            }
            _ => json!(answer(history.undo(v1::ProjectRequest { project })).await?),
        };
        editing.remove(&id);
        Ok(done)
    }
}
