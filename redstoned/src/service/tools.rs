//! The agent's tools, one call at a time, for an agent that runs elsewhere.

use redstone_agent::{Tool, ToolCall};
use redstone_common::Result;
use redstone_proto::v1;

use super::Service;
use crate::accounts::audit::Target;
use crate::caller::Caller;

impl Service {
    pub async fn list_tools(&self, _: &Caller, _: v1::ListToolsRequest) -> Result<v1::ToolList> {
        let tools = Tool::ALL.iter().zip(Tool::specs()).map(|(tool, spec)| v1::Tool {
            name: spec.name.into(),
            description: spec.description.into(),
            parameters: spec.parameters.to_string(),
            edits: tool.edits(),
        });
        Ok(v1::ToolList { tools: tools.collect() })
    }

    pub async fn call_tool(
        &self,
        caller: &Caller,
        request: v1::CallToolRequest,
    ) -> Result<v1::ToolResult> {
        let v1::CallToolRequest { project, tool, arguments, undo_point } = request;
        let project = self.open(caller, &project).await?;
        if let Some(tool) = Tool::named(&tool).filter(|tool| !tool.only_looks()) {
            let action = if tool.edits() { "tool.edit" } else { "tool.check" };
            self.audit(caller, action, Target::Project(project.id())).await;
        }
        let call = ToolCall { id: String::new(), name: tool, arguments };
        Ok(self.tasks.call_tool(project, &call, undo_point).await)
    }
}
