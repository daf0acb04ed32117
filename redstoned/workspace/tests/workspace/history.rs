//! Snapshots, their bounds, restore, undo and diff.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use redstone_common::Code;
use redstone_common::ids::{ProjectId, TaskId};
use redstone_workspace::{Hash, Limits, Project, Reason, changeset};

use crate::support::*;

fn named(name: &str) -> Reason {
    Reason::Named(name.to_owned())
}

fn reasons(project: &Project) -> Vec<&'static str> {
    project.history().unwrap().iter().map(|snapshot| snapshot.reason.as_str()).collect()
}

#[test]
fn an_unchanged_file_is_stored_once() {
    let home = Home::new();
    let files = (0..1000).map(|n| (path(&format!("src/{n}")), format!("{}", n / 2).into_bytes()));
    let project = home.workspaces.create(&ProjectId::random(), files).unwrap();
    let first = project.snapshot(Reason::Requested).unwrap();
    let stored = home.objects(&project).len();
    assert!((500..530).contains(&stored), "{stored}");

    assert_eq!(project.snapshot(Reason::Passed).unwrap().state, first.state);
    put(&project, "src/7", "edited").unwrap();
    project.snapshot(Reason::Requested).unwrap();
    let objects = home.objects(&project);
    assert_eq!(objects.len(), stored + 3, "the file, its page and a root");
    let bytes: u64 = objects.iter().map(|object| fs::metadata(object).unwrap().len()).sum();
    assert_eq!(project.disk_usage().unwrap().history_bytes, bytes);
}

#[test]
fn a_restore_saves_the_present_and_leaves_secret_files_alone() {
    let home = Home::new();
    let project = home.project(&[("a", "1"), (".env", "A=old")]);
    let first = project.snapshot(named("first")).unwrap();
    project.apply(vec![write("a", "2"), write("dir/b", "")]).unwrap();
    project.set_secret_file(&path(".env"), "A=new".into()).unwrap();
    project.set_secret_file(&path("dir/.env"), "B=new".into()).unwrap();
    let (present, secrets) = (texts(&project), project.secret_files().unwrap());
    let changes = project.changes();

    assert_eq!(project.find_snapshot("first").unwrap(), first);
    let restored = project.restore(&first.id).unwrap();
    assert!(changes.has_changed().unwrap());
    assert_eq!((names(&project), cat(&project, "a")), (vec!["a".to_owned()], "1".to_owned()));
    assert_eq!(restored.saved.reason, Reason::BeforeRestore(first.id));
    project.restore(&restored.saved.id).unwrap();
    assert_eq!(texts(&project), present);
    project.refresh().unwrap();
    assert_eq!(project.secret_files().unwrap(), secrets);
}

#[test]
fn undo_reverts_the_last_task_that_changed_anything_and_can_be_undone() {
    let home = Home::new();
    let project = home.project(&[("package.json", "1")]);
    assert_refused(project.undo(), Code::NotFound, "nothing to undo");
    project.snapshot(Reason::BeforeTask(TaskId::random())).unwrap();
    project.apply(vec![write("package.json", "2"), write("package-lock.json", "2")]).unwrap();
    project.snapshot(Reason::Passed).unwrap();
    project.snapshot(Reason::BeforeTask(TaskId::random())).unwrap();
    let done = texts(&project);

    assert_eq!(project.undo().unwrap().changes.len(), 2);
    assert_eq!(texts(&project), [("package.json".to_owned(), "1".to_owned())].into());
    project.undo().unwrap();
    assert_eq!(texts(&project), done);
    assert_eq!(reasons(&project)[..3], ["before_undo", "before_undo", "before_task"]);
}

#[test]
fn at_the_bound_the_oldest_automatic_snapshot_goes_and_named_ones_stay() {
    let home = Home::with(Limits { snapshots: 3, ..Limits::default() });
    let project = home.project(&[("a", "kept")]);
    let kept = project.snapshot(named("kept")).unwrap();
    let mut ids = Vec::new();
    for round in 0..10 {
        put(&project, "a", &round.to_string()).unwrap();
        ids.push(project.snapshot(Reason::BeforeTask(TaskId::random())).unwrap().id);
    }
    let history: Vec<_> = project.history().unwrap().into_iter().map(|past| past.id).collect();
    assert_eq!(history, [ids[9].clone(), ids[8].clone(), kept.id.clone()]);
    assert_eq!(home.objects(&project).len(), 9);

    project.restore(&ids[8]).unwrap();
    assert_eq!(cat(&project, "a"), "8");
    project.snapshot(named("second")).unwrap();
    assert_refused(project.snapshot(named("third")), Code::LimitExceeded, "history.snapshots");
    project.snapshot(Reason::Passed).unwrap();
    assert_eq!(reasons(&project), ["passed", "named", "named"]);
    project.delete_snapshot(&kept.id).unwrap();
    assert_eq!(home.objects(&project).len(), 3);
    project.snapshot(named("third")).unwrap();
}

#[test]
fn history_is_bounded_in_bytes() {
    let home = Home::with(Limits { history_bytes: 3500, ..Limits::default() });
    let project = home.project(&[]);
    let snapshot = |fill: &str, reason| {
        put(&project, "a", &fill.repeat(1000)).unwrap();
        project.snapshot(reason)
    };
    for fill in ["a", "b", "c", "d", "e"] {
        snapshot(fill, Reason::Requested).unwrap();
        assert!(project.disk_usage().unwrap().history_bytes <= 3500);
    }
    assert_eq!(reasons(&project).len(), 3);
    ["f", "g", "h"].into_iter().for_each(|fill| drop(snapshot(fill, named(fill)).unwrap()));
    assert_refused(snapshot("i", named("i")), Code::LimitExceeded, "history.size_mb");
    snapshot("i", Reason::Passed).unwrap();
    snapshot("j", Reason::Passed).unwrap();
    assert_eq!(reasons(&project), ["passed", "named", "named", "named"]);
}

#[test]
fn no_project_path_reaches_the_history() {
    let home = Home::new();
    let project = home.project(&[]);
    let snapshot = project.snapshot(named("v1")).unwrap();
    put(&project, ".redstone/snapshots.json", "{}").unwrap();
    assert_eq!(project.history().unwrap(), [snapshot]);
    for name in ["", " ", "two\nlines", &"n".repeat(201)] {
        assert_refused(project.snapshot(named(name)), Code::InvalidArgument, "one line");
    }
}

#[test]
fn damaged_history_is_never_restored_and_stops_no_new_snapshot() {
    let home = Home::new();
    let project = home.project(&[("a", "1"), ("b", "1")]);
    let first = project.snapshot(Reason::Requested).unwrap();
    project.apply(vec![write("a", "2"), write("b", "2")]).unwrap();
    let object = |name: String| home.on_disk(&project, "../.redstone/objects").join(name);
    fs::write(object(Hash::of(b"1").to_string()), "x").unwrap();
    assert_refused(project.restore(&first.id), Code::Conflict, "damaged");
    fs::remove_file(object(format!("{}.list", first.state))).unwrap();
    assert_refused(project.restore(&first.id), Code::Internal, "damaged");
    assert_eq!(cat(&project, "a"), "2");
    project.snapshot(Reason::Requested).unwrap();
}

#[test]
fn a_changeset_comes_from_hashes() {
    let home = Home::new();
    let project = home.project(&[("back", "1"), ("edited", "1"), ("gone", "1")]);
    let before = project.tree().unwrap();
    project.apply(vec![write("back", "2"), write("edited", "2"), rename("gone", "come")]).unwrap();
    put(&project, "back", "1").unwrap();
    let changes = changeset(&before, &project.tree().unwrap());
    let changes: Vec<_> = changes.iter().map(|c| (c.path.as_str(), c.kind.as_str())).collect();
    assert_eq!(changes, [("come", "added"), ("edited", "modified"), ("gone", "deleted")]);
}

#[test]
fn git_applies_a_diff_between_any_two_states() {
    let old = [
        ("a b.txt", "1\n2\n3\n"),
        ("crlf", "1\r\n2\r\n"),
        ("end", "1"),
        ("gone", "é\n"),
        ("x", ""),
    ];
    let home = Home::new();
    let (project, twin) = (home.project(&old), home.project(&old));
    let first = project.snapshot(Reason::Requested).unwrap().id;
    let edits =
        [("a b.txt", "1\nzwei\n3\n"), ("crlf", "1\r\n3\r4\r\n"), ("end", "1\n2"), ("d/é", "")];
    project.apply(edits.map(|(name, text)| write(name, text)).into()).unwrap();
    project.apply(vec![delete("gone"), write("new", "n\n")]).unwrap();
    fs::set_permissions(home.on_disk(&project, "x"), fs::Permissions::from_mode(0o755)).unwrap();
    let second = project.snapshot(Reason::Requested).unwrap().id;

    for (from, to, result) in [(Some(&first), None, &second), (Some(&second), Some(&first), &first)]
    {
        let diff = project.diff(from, to).unwrap();
        assert!(!diff.truncated && diff.changes.len() == 7);
        let patch = home.dir.path().join("patch");
        fs::write(&patch, &diff.text).unwrap();
        let mut git = Command::new("git");
        let applied =
            git.arg("apply").arg(patch).current_dir(home.on_disk(&twin, "")).output().unwrap();
        assert!(applied.status.success(), "{applied:?}\n{}", diff.text);
        assert_eq!(twin.refresh().unwrap(), project.tree_at(result).unwrap());
    }
    assert_eq!(project.diff(None, Some(&second)).unwrap().text, "");
}

#[test]
fn a_diff_only_names_binary_and_huge_files() {
    let home = Home::new();
    let project = home.project(&[]);
    let empty = project.snapshot(Reason::Requested).unwrap().id;
    project.apply(vec![write("bin", "\0"), write("huge", &"x\n".repeat(1 << 20))]).unwrap();
    let diff = project.diff(Some(&empty), None).unwrap();
    assert!(diff.text.contains("Binary files /dev/null and b/bin differ"), "{}", diff.text);
    assert!(diff.truncated && diff.text.ends_with("too large to compare\n"));
}

#[test]
fn a_tree_that_changed_since_it_was_checked_is_not_recorded_as_passed() {
    let home = Home::new();
    let project = home.project(&[("a", "checked")]);
    let checked = project.tree().unwrap();
    put(&project, "a", "later").unwrap();
    assert_eq!(project.snapshot_if(Reason::Passed, &checked).unwrap(), None);
    put(&project, "a", "checked").unwrap();
    let passed = project.snapshot_if(Reason::Passed, &checked).unwrap().unwrap();
    assert_eq!(project.history().unwrap(), [passed]);
}
