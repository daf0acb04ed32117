//! Fills in a task's receipt. What changed comes from the project's history, never from the model.

use std::collections::BTreeMap;

use redstone_agent::{self as agent, Outcome};
use redstone_common::{Error, Result, blocking};
use redstone_workspace::{Project, Reason, Snapshot};
use serde_json::Value;

use super::models::{Prices, public_code};
use super::stored::{Change, CheckResult, Failure, Receipt, Status, Task, Usage};

const DIFF_BYTES: usize = 512 * 1024;

pub fn add_outcome(task: &mut Task, outcome: Outcome, prices: Prices) {
    task.status = match outcome.status {
        agent::Status::Completed => Status::Completed,
        agent::Status::Failed => Status::Failed,
        agent::Status::Cancelled => Status::Cancelled,
        agent::Status::TimedOut => Status::TimedOut,
    };
    let checks = outcome.checks.iter().map(|run| CheckResult {
        check: run.check.as_str().into(),
        status: run.verdict.as_str().into(),
        stale: run.stale,
    });
    let error = outcome.failure.map(|why| Failure {
        code: public_code(&why.code).map_or(why.code, |code| code.as_str().into()),
        message: why.message,
    });
    task.receipt = Receipt {
        summary: outcome.summary,
        error,
        warnings: outcome.warnings.iter().map(ToString::to_string).collect(),
        checks: checks.collect(),
        check_config_edits: outcome.check_config_edits,
        steps: outcome.steps,
        repair_rounds: outcome.repair_rounds,
        usage: Some(Usage::new(outcome.usage, outcome.usage_estimated)),
        cost: prices.cost(outcome.usage),
        duration_ms: outcome.millis,
        ..Receipt::default()
    };
}

pub fn add_notes(receipt: &mut Receipt, notes: Receipt) {
    receipt.warnings.extend(notes.warnings);
    receipt.masked_files.extend(notes.masked_files);
    receipt.masked_files.sort();
    receipt.masked_files.dedup();
}

pub fn interrupted(task: &mut Task) {
    task.receipt.never_started = task.status == Status::Queued;
    task.status = Status::Interrupted;
    let summary = match task.receipt.never_started {
        true => "redstoned stopped while the task was queued, so it did nothing; send it again",
        false => {
            "redstoned stopped during the task; its edits are kept, so ask to continue, or \
             revert them with `redstone undo`"
        }
    };
    task.receipt.summary = summary.into();
}

pub fn cancelled_before_start(task: &mut Task) {
    task.status = Status::Cancelled;
    task.receipt.summary = "The task was cancelled before it started.".into();
}

pub fn failed_to_start(task: &mut Task, Error { code, message, .. }: Error) {
    (task.status, task.receipt.summary) = (Status::Failed, message.clone());
    task.receipt.error = Some(Failure { code: code.as_str().into(), message });
}

/// A receipt is worth having even if the project cannot be read.
pub async fn with_changes(mut task: Task, project: Result<Project>) -> Task {
    let mut whole = task.clone();
    let added = blocking(move || add_changes(&mut whole, &project?).map(|()| whole));
    added.await.unwrap_or_else(|error| {
        task.receipt.warnings.push(format!("The changes are not listed: {error}"));
        task
    })
}

/// Compares the present with the snapshot from before the task's first edit. Blocks.
fn add_changes(task: &mut Task, project: &Project) -> Result<()> {
    let (history, own) = (project.history()?, Reason::BeforeTask(task.id.clone()));
    let receipt = &mut task.receipt;
    let Some(before) = history.iter().find(|snapshot| snapshot.reason == own) else {
        if !receipt.snapshot.is_empty() {
            let advice = "raise history.snapshots or history.size_mb";
            receipt
                .warnings
                .push(format!("The history had no room to keep the changes; {advice}."));
        }
        return Ok(());
    };
    if task.status != Status::Completed {
        let passed = last_passed(&history);
        receipt.last_passed = passed.map(|snapshot| snapshot.id.to_string()).unwrap_or_default();
    }
    let mut diff = project.diff(Some(&before.id), None)?;
    receipt.diff_truncated = diff.truncated || diff.text.len() > DIFF_BYTES;
    diff.text.truncate(diff.text.floor_char_boundary(DIFF_BYTES));
    (receipt.snapshot, receipt.diff) = (before.id.to_string(), diff.text);
    let changes = diff.changes.iter();
    receipt.changes = changes
        .map(|one| Change { path: one.path.to_string(), kind: one.kind.as_str().into() })
        .collect();
    let paths = diff.changes.iter().map(|change| &change.path);
    for manifest in paths.filter(|path| path.file_name() == "package.json") {
        let old = dependencies(&project.read_at(&before.id, manifest).unwrap_or_default());
        let new = dependencies(&project.read(manifest).unwrap_or_default());
        receipt.packages_added.extend(only_in(&new, &old));
        receipt.packages_removed.extend(only_in(&old, &new));
    }
    Ok(())
}

/// The newest state that passed, of those that the present one grew from. `history` is newest first.
fn last_passed(history: &[Snapshot]) -> Option<&Snapshot> {
    let mut older = history.iter();
    loop {
        let mut snapshot = older.next()?;
        if let Reason::BeforeUndo(target) | Reason::BeforeRestore(target) = &snapshot.reason {
            // All that lies between was abandoned.
            snapshot = older.find(|snapshot| snapshot.id == *target)?;
        }
        if snapshot.reason == Reason::Passed {
            return Some(snapshot);
        }
    }
}

/// Each package that a manifest asks for, with its range.
pub fn dependencies(manifest: &[u8]) -> BTreeMap<String, String> {
    let text = String::from_utf8_lossy(manifest);
    let manifest: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let kinds = ["peerDependencies", "optionalDependencies", "devDependencies", "dependencies"];
    let all = kinds.iter().filter_map(|kind| manifest.get(kind)?.as_object()).flatten();
    all.map(|(name, range)| (name.clone(), range.as_str().unwrap_or_default().into())).collect()
}

/// A changed range counts, since a range can name wholly other code.
fn only_in(these: &BTreeMap<String, String>, those: &BTreeMap<String, String>) -> Vec<String> {
    let differing = these.iter().filter(|(name, range)| those.get(*name) != Some(range));
    differing.map(|(name, range)| format!("{name}@{range}")).collect()
}

#[cfg(test)]
mod tests {
    use redstone_common::ids::{ProjectId, TaskId};
    use redstone_workspace::{Edit, Expect, Workspaces};

    use super::*;

    #[test]
    fn a_receipt_lists_packages_however_the_manifest_was_changed() {
        let folder = tempfile::tempdir().unwrap();
        let dir =
            cap_std::fs::Dir::open_ambient_dir(&folder, cap_std::ambient_authority()).unwrap();
        let path = || "package.json".parse().unwrap();
        let old = br#"{"dependencies": {"react": "^19", "left-pad": "1", "zod": "3"}}"#;
        let new =
            br#"{"dependencies": {"react": "^19", "zod": "4"}, "devDependencies": {"a": "1"}}"#;
        let workspaces = Workspaces::open(dir, Default::default()).unwrap();
        let project = workspaces.create(&ProjectId::random(), [(path(), old.to_vec())]).unwrap();
        let (id, passed) = (TaskId::random(), project.snapshot(Reason::Passed).unwrap());
        project.snapshot(Reason::BeforeTask(id.clone())).unwrap();
        let edit = Edit::Write { path: path(), content: new.to_vec(), expect: Expect::Any };
        project.apply(vec![edit]).unwrap();

        let mut task = Task {
            id,
            project_id: project.id().clone(),
            user: String::new(),
            prompt: String::new(),
            created_at: String::new(),
            status: Status::Running,
            mode: agent::Mode::Build,
            model: String::new(),
            priced: false,
            image_count: 0,
            element: None,
            browser_errors: Vec::new(),
            new_conversation: false,
            receipt: Receipt::default(),
        };
        interrupted(&mut task);
        add_changes(&mut task, &project).unwrap();
        assert_eq!(task.receipt.packages_added, ["a@1", "zod@4"]);
        assert_eq!(task.receipt.packages_removed, ["left-pad@1", "zod@3"]);
        assert_eq!(
            task.receipt.changes,
            [Change { path: "package.json".into(), kind: "modified".into() }]
        );
        assert_eq!(task.receipt.last_passed, passed.id.as_str());

        let offered = || last_passed(&project.history().unwrap()).unwrap().id.clone();
        let later = project.snapshot(Reason::Passed).unwrap();
        project.undo().unwrap();
        assert_eq!(offered(), passed.id, "a state that was undone is not offered");
        project.undo().unwrap();
        assert_eq!(offered(), later.id, "until the undo is undone");
    }
}
