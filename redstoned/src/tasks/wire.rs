//! Tasks and tools as the public API writes them.

use redstone_agent::{Explanation, Tool};
use redstone_proto::v1::{self, task_event};

use super::calls::CallResult;
use super::images::Image;
use super::stored::{
    AnsweredQuestion, Change, CheckEvent, CheckResult, Element, Event, Failure, NumberedEvent,
    Question, Task, ToolEvent, Usage,
};

/// A task as one user sees it now.
pub struct TaskView {
    pub task: Task,
    pub question: Option<Question>,
    pub explanation: Option<Explanation>,
}

impl From<TaskView> for v1::Task {
    fn from(TaskView { task, question, explanation }: TaskView) -> Self {
        let Task { id, project_id, prompt, created_at, status, receipt, .. } = task;
        let element = |Element { source, description }| v1::Element { source, description };
        let answered = |AnsweredQuestion { question, answer }| v1::AnsweredQuestion {
            question: Some(question.into()),
            answer,
        };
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
            mode: task.mode.as_str().into(),
            user: task.user,
            model: task.model,
            cost: receipt.cost,
            priced: task.priced,
            image_count: task.image_count,
            element: task.element.map(element),
            question: question.map(Into::into),
            answers: receipt.answers.into_iter().map(answered).collect(),
            tried: receipt.tried,
            has_screenshot: receipt.has_screenshot,
            never_started: receipt.never_started,
            browser_errors: task.browser_errors,
            new_conversation: task.new_conversation,
            undone: receipt.undone,
            provider_explanation: explanation.map(|words| words.0).unwrap_or_default(),
        }
    }
}

impl From<Image> for v1::Image {
    fn from(Image { media_type, file }: Image) -> Self {
        Self { media_type: media_type.into(), data: file }
    }
}

impl From<Question> for v1::Question {
    fn from(Question { number, text, options }: Question) -> Self {
        Self { number, text, options }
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
            Event::Waiting { seconds, reason } => Wire::Waiting(v1::WaitEvent { seconds, reason }),
            Event::Question(question) => Wire::Question(question.into()),
            Event::Answered(answered) => Wire::Answered(answered),
            Event::Progress(step) => Wire::Progress(step),
            Event::Started(started) => Wire::Started(started),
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
        let (image_type, image_base64) =
            result.image.map(|image| (image.media_type, image.base64)).unwrap_or_default();
        Self {
            content,
            is_error: result.is_error,
            note,
            snapshot,
            masked_files,
            image_base64,
            image_type,
        }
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
    v1::ToolList { tools: Tool::standalone().map(describe).collect() }
}
