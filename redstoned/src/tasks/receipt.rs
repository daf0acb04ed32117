//! Fills in a task's receipt. What changed comes from the project's history, never from the model.

use std::collections::BTreeMap;

use redstone_agent::{Outcome, Status};
use redstone_common::Result;
use redstone_proto::v1;
use redstone_workspace::{Project, Reason};
use serde_json::Value;

use crate::wire;

const DIFF_BYTES: usize = 512 * 1024;

pub fn add_outcome(task: &mut v1::Task, outcome: Outcome) {
    let status = match outcome.status {
        Status::Completed => "completed",
        Status::Failed => "failed",
        Status::Cancelled => "cancelled",
        Status::TimedOut => "timed_out",
    };
    let checks = outcome.checks.iter().map(|run| v1::CheckResult {
        check: run.check.as_str().into(),
        status: run.verdict.as_str().into(),
        stale: run.stale,
    });
    let error = outcome.failure.map(|why| v1::Failure {
        code: super::models::public_code(&why.code).map_or(why.code, |code| code.as_str().into()),
        message: why.message,
    });
    *task = v1::Task {
        status: status.into(),
        summary: outcome.summary,
        error,
        warnings: outcome.warnings.iter().map(ToString::to_string).collect(),
        checks: checks.collect(),
        check_config_edits: outcome.check_config_edits,
        steps: outcome.steps,
        repair_rounds: outcome.repair_rounds,
        usage: Some(super::events::usage(outcome.usage, outcome.usage_estimated)),
        duration_ms: outcome.millis,
        ..std::mem::take(task)
    };
}

pub fn interrupted(task: &mut v1::Task) {
    task.status = "interrupted".into();
    task.summary = "redstoned stopped during the task; its edits are kept, so ask to continue, or \
                    revert them with `redstone undo`"
        .into();
}

/// Compares the present with the snapshot from before the task's first edit. Blocks.
pub fn add_changes(task: &mut v1::Task, project: &Project) -> Result<()> {
    let (history, own) = (project.history()?, Reason::BeforeTask(task.id.parse()?));
    let Some(before) = history.iter().find(|snapshot| snapshot.reason == own) else {
        if !task.snapshot.is_empty() {
            let advice = "raise history.snapshots or history.size_mb";
            task.warnings.push(format!("The history had no room to keep the changes; {advice}."));
        }
        return Ok(());
    };
    if task.status != "completed" {
        let passed = history.iter().find(|snapshot| snapshot.reason == Reason::Passed);
        task.last_passed = passed.map(|snapshot| snapshot.id.to_string()).unwrap_or_default();
    }
    let mut diff = project.diff(Some(&before.id), None)?;
    task.diff_truncated = diff.truncated || diff.text.len() > DIFF_BYTES;
    diff.text.truncate(diff.text.floor_char_boundary(DIFF_BYTES));
    (task.snapshot, task.diff) = (before.id.to_string(), diff.text);
    task.changes = wire::changes(&diff.changes);
    let paths = diff.changes.iter().map(|change| &change.path);
    for manifest in paths.filter(|path| path.file_name() == "package.json") {
        let old = dependencies(&project.read_at(&before.id, manifest).unwrap_or_default());
        let new = dependencies(&project.read(manifest).unwrap_or_default());
        task.packages_added.extend(only_in(&new, &old));
        task.packages_removed.extend(only_in(&old, &new));
    }
    Ok(())
}

/// Each package that a manifest asks for, with its range.
fn dependencies(manifest: &[u8]) -> BTreeMap<String, String> {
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

        let mut task = v1::Task { id: id.to_string(), ..Default::default() };
        interrupted(&mut task);
        add_changes(&mut task, &project).unwrap();
        assert_eq!(task.packages_added, ["a@1", "zod@4"]);
        assert_eq!(task.packages_removed, ["left-pad@1", "zod@3"]);
        assert_eq!(
            task.changes,
            [v1::Change { path: "package.json".into(), kind: "modified".into() }]
        );
        assert_eq!(task.last_passed, passed.id.as_str());
    }
}
