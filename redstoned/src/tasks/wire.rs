//! Tasks, tools and models as the public API writes them. No other module here knows its messages.

use redstone_agent::{Model, Tool};
use redstone_ai::{ApiKey, Choice};
use redstone_common::Result;
use redstone_proto::v1::{self, task_event};

use super::calls::CallResult;
use super::models::Models;
use super::stored::{
    Change, CheckEvent, CheckResult, Event, Failure, NumberedEvent, Task, ToolEvent, Usage,
};

impl From<Task> for v1::Task {
    fn from(Task { id, project_id, prompt, created_at, status, receipt }: Task) -> Self {
        let change = |Change { path, kind }| v1::Change { path, kind };
        let check = |CheckResult { check, status, stale }| v1::CheckResult { check, status, stale };
        Self {
            id: id.to_string(),
            project_id: project_id.to_string(),
            prompt,
            status: status.as_str().into(),
            created_at,
            summary: receipt.summary,
            error: receipt.error.map(|Failure { code, message }| v1::Failure { code, message }),
            warnings: receipt.warnings,
            changes: receipt.changes.into_iter().map(change).collect(),
            diff: receipt.diff,
            diff_truncated: receipt.diff_truncated,
            packages_added: receipt.packages_added,
            packages_removed: receipt.packages_removed,
            hosts_allowed: receipt.hosts_allowed,
            hosts_denied: receipt.hosts_denied,
            checks: receipt.checks.into_iter().map(check).collect(),
            check_config_edits: receipt.check_config_edits,
            masked_files: receipt.masked_files,
            snapshot: receipt.snapshot,
            last_passed: receipt.last_passed,
            steps: receipt.steps,
            repair_rounds: receipt.repair_rounds,
            usage: receipt.usage.map(Into::into),
            duration_ms: receipt.duration_ms,
        }
    }
}

impl From<Usage> for v1::Usage {
    fn from(Usage { input_tokens, cached_input_tokens, output_tokens, estimated }: Usage) -> Self {
        Self { input_tokens, cached_input_tokens, output_tokens, estimated }
    }
}

impl From<NumberedEvent> for v1::TaskEvent {
    fn from(NumberedEvent { sequence, event }: NumberedEvent) -> Self {
        use task_event::Event as Wire;
        let event = match event {
            Event::StepStarted(step) => Wire::StepStarted(step),
            Event::Text(text) => Wire::Text(text),
            Event::Usage(usage) => Wire::Usage(usage.into()),
            Event::ToolStarted(call) => Wire::ToolStarted(call.into()),
            Event::ToolFinished(call) => Wire::ToolFinished(call.into()),
            Event::CallRefused(code) => Wire::CallRefused(code),
            Event::CheckStarted(run) => Wire::CheckStarted(run.into()),
            Event::CheckFinished(run) => Wire::CheckFinished(run.into()),
            Event::RepairStarted(round) => Wire::RepairStarted(round),
            Event::ContextCompacted(compacted) => Wire::ContextCompacted(compacted),
            Event::Warning(warning) => Wire::Warning(warning),
            Event::Finished(status) => Wire::Finished(status.as_str().into()),
        };
        Self { sequence, event: Some(event) }
    }
}

impl From<ToolEvent> for v1::ToolEvent {
    fn from(ToolEvent { tool, target, error, duration_ms }: ToolEvent) -> Self {
        Self { tool, target, error, duration_ms }
    }
}

impl From<CheckEvent> for v1::CheckEvent {
    fn from(CheckEvent { check, automatic, status, duration_ms }: CheckEvent) -> Self {
        Self { check, automatic, status, duration_ms }
    }
}

impl From<CallResult> for v1::ToolResult {
    fn from(CallResult { result, snapshot, masked_files }: CallResult) -> Self {
        let (content, note) = (result.content, result.note.unwrap_or_default());
        Self { content, is_error: result.is_error, note, snapshot, masked_files }
    }
}

pub fn tool_list() -> v1::ToolList {
    let describe = |tool: &Tool| {
        let spec = tool.spec();
        v1::Tool {
            name: spec.name.into(),
            description: spec.description.into(),
            parameters: spec.parameters.to_string(),
            edits: tool.edits(),
        }
    };
    v1::ToolList { tools: Tool::all().map(describe).collect() }
}

impl Models {
    pub fn choose(&self, choice: Option<v1::ModelChoice>) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.client(choice.map(model_choice))?))
    }

    pub async fn test(&self, choice: Option<v1::ModelChoice>) -> Result<v1::ModelReport> {
        let probe = self.probe(choice.map(model_choice)).await?;
        Ok(v1::ModelReport {
            provider: probe.provider.into(),
            model: probe.model,
            tool_calls: probe.native_tools,
            duration_ms: probe.millis,
            warnings: probe.advice.into_iter().map(String::from).collect(),
        })
    }
}

fn model_choice(v1::ModelChoice { provider, model, base_url, api_key }: v1::ModelChoice) -> Choice {
    Choice { provider, model, base_url, api_key: Some(ApiKey::new(api_key.into())) }
}
