//! The agent's tools, one call at a time, for an agent that runs elsewhere.

use redstone_agent::{Tool, ToolCall};
use redstone_common::Result;
use redstone_proto::v1;

use super::Service;
use crate::access::{Action, Authorized, Caller};
use crate::catalog::Project;
use crate::tasks::{SessionKey, tool_list};

impl Service {
    pub async fn list_tools(&self, _: &Caller, _: v1::ListToolsRequest) -> Result<v1::ToolList> {
        Ok(tool_list())
    }

    pub async fn call_tool(
        &self,
        project: Authorized<Project>,
        request: v1::CallToolRequest,
    ) -> Result<v1::ToolResult> {
        let v1::CallToolRequest { tool, arguments, undo_point, session, .. } = request;
        let Caller { user, via, .. } = &project.caller;
        let session = SessionKey::new(user.id.clone(), via.credential().cloned(), session)?;
        if let Some(tool) = Tool::named(&tool).filter(|tool| !tool.is_read_only()) {
            project.refine(if tool.edits() {
                Action::EditWithTool
            } else {
                Action::CheckWithTool
            })?;
        }
        let call = ToolCall { id: String::new(), name: tool, arguments };
        Ok(self.tasks.call_tool(project.files().await?, &call, undo_point, session).await.into())
    }
}
