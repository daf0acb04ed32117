//! One client's dealings with the API: its calls of the agent's tools, and their undo points.

use std::collections::HashSet;
use std::sync::Arc;

use redstone_common::Result;
use redstone_proto::v1;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::json;
use tokio::sync::Mutex;

use super::arguments::Arguments;
use crate::api::{Clients, answer};

/// The projects whose present series of edits has its undo point. Edits hold the lock, so those
/// that a client sends in parallel do not conflict.
pub type Editing = Arc<Mutex<HashSet<String>>>;

#[derive(Clone)]
pub struct Session {
    pub api: Clients,
    /// Keeps what this client has read apart from what others with the same token have.
    pub name: String,
    pub editing: Editing,
}

impl Session {
    pub async fn agent_tool(
        &self,
        tool: &v1::Tool,
        arguments: &Arguments,
    ) -> Result<v1::ToolResult> {
        let project = arguments.required("project")?;
        if !tool.edits {
            return self.call(project, &tool.name, arguments, false).await;
        }
        let mut editing = self.editing.lock().await;
        let id = self.id_of(project).await?;
        let result = self.call(id.clone(), &tool.name, arguments, !editing.contains(&id)).await?;
        if !result.snapshot.is_empty() {
            editing.insert(id);
        }
        Ok(result)
    }

    pub async fn call(
        &self,
        project: String,
        tool: &str,
        arguments: &Arguments,
        undo_point: bool,
    ) -> Result<v1::ToolResult> {
        let (tool, arguments, session) =
            (tool.into(), json!(arguments.0).to_string(), self.name.clone());
        let request = v1::CallToolRequest { project, tool, arguments, undo_point, session };
        answer(self.api.tools().call_tool(request)).await
    }

    /// Gives `work` the project's id. After it, the next edit takes a new undo point.
    pub async fn end_series<T, Work: Future<Output = Result<T>>>(
        &self,
        arguments: &Arguments,
        work: impl FnOnce(String) -> Work,
    ) -> Result<T> {
        let mut editing = self.editing.lock().await;
        let id = self.id_of(arguments.required("project")?).await?;
        let done = work(id.clone()).await?;
        editing.remove(&id);
        Ok(done)
    }

    async fn id_of(&self, project: String) -> Result<String> {
        Ok(answer(self.api.projects().get_project(v1::ProjectRequest { project })).await?.id)
    }
}

pub fn present(result: v1::ToolResult) -> CallToolResult {
    let masked = result.masked_files.iter().map(|path| {
        format!("Something that looks like a credential is hidden in {path}. Tell the user.")
    });
    let notes = Some(result.note).filter(|note| !note.is_empty()).into_iter().chain(masked);
    let text = notes.fold(result.content, |text, note| format!("{text}\n[Redstone] {note}"));
    let mut content = vec![ContentBlock::text(text)];
    if !result.image_base64.is_empty() {
        content.push(ContentBlock::image(result.image_base64, result.image_type));
    }
    if result.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}
