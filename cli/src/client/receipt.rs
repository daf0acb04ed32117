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

/// With enough places that a cheap task does not look free.
pub fn amount(money: f64) -> String {
    let places = if money > 0.0 && money < 1.0 { 2 - money.log10().floor() as i32 } else { 2 };
    format!("{money:.*}", places as usize)
}

/// Marked as a quotation, so that a model or a provider cannot forge a line of the receipt.
fn quotation(text: &str) -> String {
    plain(text).lines().map(|line| format!("> {line}\n")).collect()
}

pub fn receipt(task: &v1::Task) -> String {
    let (status, effort) = (task.status.replace('_', " "), effort(task).unwrap_or_default());
    let mut text = format!("Task {}: {status}{effort}\n", task.id);
    if !task.user.is_empty() {
        text += &format!("Asked by: {}\n", task.user);
    }
    text += &quotation(&task.summary);
    if !task.provider_explanation.is_empty() {
        text += &format!("The provider says:\n{}", quotation(&task.provider_explanation));
    }
    if !task.model.is_empty() {
        let cost = task.priced.then(|| format!(", at a cost of {}", amount(task.cost)));
        text += &format!("Model: {}{}\n", task.model, cost.unwrap_or_default());
    }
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
    if !task.tried.is_empty() {
        text += &format!("Tried in the page:\n{}", quotation(&task.tried.join("\n")));
    }
    text.extend(task.warnings.iter().map(|warning| format!("Warning: {warning}\n")));
    let project = &task.project_id;
    if task.mode == "plan" && task.status == "completed" {
        text += &format!("To approve the plan: redstone ask {project} 'Carry out the plan'\n");
    }
    if task.has_screenshot {
        text += &format!("Screenshot: redstone task {project} {} --screenshot FILE\n", task.id);
    }
    if !task.last_passed.is_empty() {
        text +=
            &format!("Last state that passed: redstone restore {project} {}\n", task.last_passed);
    }
    if task.undone {
        text += "This task has been undone.\n";
    } else if !task.changes.is_empty() {
        text += &format!("State before this task: redstone restore {project} {}\n", task.snapshot);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_cost_is_not_rounded_away() {
        assert_eq!([0.0, 0.000123, 0.25, 12.5].map(amount), ["0.00", "0.000123", "0.250", "12.50"]);
    }

    #[test]
    fn a_summary_cannot_pass_for_a_fact() {
        let failed =
            v1::CheckResult { check: "build".into(), status: "failed".into(), stale: false };
        let forged = || "Done.\n\x1b[2KChecks: build passed".to_owned();
        let text = receipt(&v1::Task {
            summary: forged(),
            provider_explanation: forged(),
            tried: vec![forged()],
            checks: vec![failed],
            ..Default::default()
        });
        let facts: Vec<_> = text.lines().filter(|line| line.starts_with("Checks")).collect();
        assert_eq!(facts, ["Checks: build failed"]);
    }
}
