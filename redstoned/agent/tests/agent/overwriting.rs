//! Which files the agent may replace or delete.

use redstone_agent::{Completion, Limits};
use serde_json::json;

use crate::scripted::{Scripted, call, calls, say, write};
use crate::{Memory, run};

fn read(path: &str) -> Completion {
    call("read_file", json!({"path": path}))
}

fn edit(path: &str, old: &str, new: &str) -> Completion {
    call("edit_file", json!({"path": path, "old": old, "new": new}))
}

fn delete(path: &str) -> Completion {
    call("delete_file", json!({"path": path}))
}

fn rename(source: &str, destination: &str) -> Completion {
    call("rename_file", json!({"source": source, "destination": destination}))
}

/// Whether the last of `steps` is refused, in a task during whose lint a person saves `a` and `n`.
async fn conflicts(steps: &[Completion]) -> bool {
    let project = Memory::with(&[("a", "one\ntwo\n")]);
    project.state().saves = vec![("a", "one\ntwo\nsaved\n"), ("n", "new")];
    let (_, model) = run(&project, steps.iter().cloned().chain([say("Done.")])).await;
    let last = model.results().pop().expect("a result");
    assert_eq!(last.contains("error"), last.contains("CONFLICT"), "{last}");
    last.contains("CONFLICT")
}

#[tokio::test]
async fn only_what_the_model_has_seen_or_the_undo_point_holds_may_be_discarded() {
    let save = || call("run_lint", json!({}));
    let line = |n| call("read_file", json!({"path": "a", "start_line": n, "end_line": n}));
    let before = [
        (false, "a", vec![]),
        (false, "a", vec![read("a")]),
        (false, "a", vec![read("a"), line(1)]),
        (false, "a", vec![line(2), line(1)]),
        (false, "a", vec![save(), read("a")]),
        (false, "a", vec![edit("a", "one", "1")]),
        (false, "a", vec![read("a"), edit("a", "one", "1"), write("a", "again")]),
        (false, "b", vec![rename("a", "b")]),
        (true, "a", vec![line(1)]),
        (true, "a", vec![line(1), edit("a", "two\n", ""), edit("a", "one", "0\none"), line(2)]),
        (true, "a", vec![save()]),
        (true, "n", vec![save()]),
        (true, "a", vec![read("a"), save()]),
        (true, "a", vec![write("a", "mine"), save()]),
        (true, "a", vec![read("a"), save(), edit("a", "one", "1")]),
        (true, "a", vec![save(), edit("a", "one", "1")]),
        (true, "b", vec![save(), rename("a", "b")]),
        (true, "b", vec![line(1), rename("a", "b")]),
    ];
    for (number, (refused, path, mut steps)) in before.into_iter().enumerate() {
        for last in [write(path, "replaced"), delete(path)] {
            steps.push(last);
            assert_eq!(conflicts(&steps).await, refused, "case {number}");
            steps.pop();
        }
    }
}

#[tokio::test]
async fn a_read_counts_only_once_its_result_has_reached_the_model_whole() {
    let both = calls([
        ("read_file", json!({"path": "a"})),
        ("write_file", json!({"path": "a", "content": "blind"})),
    ]);
    assert!(conflicts(&[call("run_lint", json!({})), both]).await);

    let (names, text) = (["a", "b", "c", "d", "e", "f"], "a line of code\n".repeat(500));
    let project = Memory::with(&names.map(|name| (name, text.as_str())));
    let reads = calls(names.map(|name| ("read_file", json!({"path": name}))));
    let mut model = Scripted::new([reads, write("a", "short"), say("Done.")]);
    model.profile.context_tokens = 16_000;
    project.run(&model, Limits::default(), "go").await;
    assert!(model.results().pop().unwrap().contains("lines that you have not read"));
    assert_eq!(project.state().files["a"], text);
}

#[tokio::test]
async fn a_save_between_two_tasks_is_kept_from_a_model_that_remembers_the_file() {
    let project = Memory::default();
    run(&project, [write("a", "first"), say("Done.")]).await;
    project.state().files.insert("a".into(), "by hand".into());
    let script = [write("a", "second"), read("a"), write("a", "by hand, second"), say("Done.")];
    let results = run(&project, script).await.1.results();
    assert!(results[1].contains("CONFLICT") && results[1].contains("Read it"), "{results:?}");
    assert_eq!(project.state().files["a"], "by hand, second");
}
