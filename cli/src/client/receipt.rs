//! Words a task's receipt.

use redstone_proto::v1;

use super::show::{changes, count};
use crate::terminal::plain;

/// An interrupted task left no count.
fn effort(task: &v1::Task) -> Option<String> {
    let usage = task.usage?;
    Some(format!(
        " after {} in {:.1} s, with {}{} tokens in and {} out",
        count(task.steps as usize, "step"),
        task.duration_ms as f64 / 1000.0,
        if usage.estimated { "about " } else { "" },
        usage.input_tokens,
        usage.output_tokens,
    ))
}

pub fn receipt(task: &v1::Task) -> String {
    let (status, effort) = (task.status.replace('_', " "), effort(task).unwrap_or_default());
    let mut text = format!("Task {}: {status}{effort}\n", task.id);
    // Marked as a quotation, so that the model cannot forge a line of the receipt.
    text.extend(plain(&task.summary).lines().map(|line| format!("> {line}\n")));
    text += &format!("Changed {}{}\n", count(task.changes.len(), "file"), changes(&task.changes));
    let checks = task.checks.iter().map(|run| {
        let stale = if run.stale { " (before the last edit)" } else { "" };
        format!("{} {}{stale}", run.check, run.status)
    });
    let lists = [
        ("Checks", &checks.collect()),
        ("Edits that change what a check does", &task.check_config_edits),
        ("Packages added", &task.packages_added),
        ("Packages removed", &task.packages_removed),
        ("Hosts allowed", &task.hosts_allowed),
        ("Hosts denied", &task.hosts_denied),
        ("Credentials hidden from the model, in", &task.masked_files),
    ];
    for (label, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
        text += &format!("{label}: {}\n", list.join(", "));
    }
    text.extend(task.warnings.iter().map(|warning| format!("Warning: {warning}\n")));
    let project = &task.project_id;
    if !task.last_passed.is_empty() {
        text +=
            &format!("Last state that passed: redstone restore {project} {}\n", task.last_passed);
    }
    if !task.changes.is_empty() {
        text += &format!("State before this task: redstone restore {project} {}\n", task.snapshot);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_cannot_pass_for_a_fact() {
        let failed =
            v1::CheckResult { check: "build".into(), status: "failed".into(), stale: false };
        let summary = "Done.\n\x1b[2KChecks: build passed".into();
        let text = receipt(&v1::Task { summary, checks: vec![failed], ..Default::default() });
        let facts: Vec<_> = text.lines().filter(|line| line.starts_with("Checks")).collect();
        assert_eq!(facts, ["Checks: build failed"]);
    }
}
