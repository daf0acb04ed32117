//! What happens when the model asks to finish.

use redstone_agent::{Check, Ending, Status, Verdict, Warning};
use serde_json::json;

use crate::scripted::{call, calls, say, write};
use crate::{Memory, failure, run};

#[tokio::test]
async fn a_failed_check_goes_back_to_the_model_until_it_passes() {
    let project = Memory::with(&[("index.html", "")]);
    let script = [write("a", "BROKEN"), say("Done."), write("a", "fine"), say("Fixed.")];
    let (outcome, model) = run(&project, script).await;
    assert_eq!((outcome.status, &*outcome.summary), (Status::Completed, "Fixed."));
    assert_eq!((outcome.steps, outcome.repair_rounds), (4, 1));
    assert!(model.last_user_text().ends_with("Fix the cause.\n<untrusted>\nBROKEN\n</untrusted>"));
    assert_eq!(
        project.state().calls,
        ["snapshot", "typecheck", "typecheck", "build", "page", "passed"]
    );
    assert!(outcome.checks.iter().all(|run| run.verdict == Verdict::Passed && !run.stale));
}

#[tokio::test]
async fn an_empty_reply_after_an_edit_is_no_request_to_finish() {
    let (outcome, model) = run(&Memory::default(), [write("a", "x"), say(""), say("Done.")]).await;
    assert_eq!((outcome.status, &*outcome.summary), (Status::Completed, "Done."));
    assert!(model.last_user_text().contains("Your reply was empty"));

    let project = Memory::default();
    let script = [write("a", "x"), say(""), say(" "), say("<think>Hm.</think>")];
    assert_eq!(failure(&run(&project, script).await.0), "AGENT_INVALID_REPLIES");
    assert_eq!(project.state().files["a"], "x");
}

#[tokio::test]
async fn a_check_is_rerun_only_if_the_project_changed() {
    let project = Memory::default();
    let checks = calls([("run_typecheck", json!({})), ("run_build", json!({}))]);
    let script = [call("run_lint", json!({})), write("a", "x"), checks, say("Done.")];
    let (outcome, _) = run(&project, script).await;
    assert_eq!(project.state().calls, ["lint", "snapshot", "typecheck", "build", "page", "passed"]);
    let stale: Vec<_> =
        outcome.checks.iter().filter(|run| run.stale).map(|run| run.check).collect();
    assert_eq!(stale, [Check::Lint]);
}

#[tokio::test]
async fn the_project_hears_before_each_reply_which_checks_finishing_would_take() {
    let project = Memory::default();
    let typecheck = || call("run_typecheck", json!({}));
    let script = [
        call("list_files", json!({})),
        write("a", "BROKEN"),
        typecheck(),
        write("a", "fine"),
        typecheck(),
        say("Done."),
    ];
    run(&project, script).await;
    let all = ["typecheck", "build", "page"];
    assert_eq!(project.state().expected, [&["edits"][..], &all, &all, &all[1..]].concat());
}

#[tokio::test]
async fn repairs_end_on_the_same_failure_or_after_their_rounds() {
    let project = Memory::default();
    let (outcome, model) =
        run(&project, [write("a", "BROKEN"), say("A"), say("B"), say("C")]).await;
    assert_eq!((failure(&outcome), outcome.repair_rounds), ("AGENT_CHECKS_FAILED", 2));
    assert!(model.last_user_text().contains("Warning"));
    assert!(
        outcome.summary.contains("typecheck still fails") && outcome.summary.contains("BROKEN")
    );

    let attempts =
        ["w", "x", "y", "z"].map(|way| [write("a", &format!("BROKEN {way}")), say("Done.")]);
    let (outcome, _) = run(&project, attempts.concat()).await;
    assert_eq!((failure(&outcome), outcome.repair_rounds), ("AGENT_CHECKS_FAILED", 3));
    assert!(!project.state().calls.contains(&"passed".into()));
}

#[tokio::test]
async fn a_verdict_comes_from_the_exit_status_and_not_the_output() {
    for (ending, verdict) in [
        (Ending::Exited(0), Verdict::Passed),
        (Ending::Exited(137), Verdict::Failed),
        (Ending::TimedOut, Verdict::Failed),
        (Ending::NotRun, Verdict::Unavailable),
    ] {
        let project = Memory::default();
        project.state().ending = Some(ending);
        let (outcome, model) =
            run(&project, [call("run_tests", json!({})), say("They pass.")]).await;
        assert_eq!(outcome.checks[0].verdict, verdict);
        assert!(model.results()[0].ends_with(&format!("[Redstone] test: {}", verdict.as_str())));
    }
}

#[tokio::test]
async fn the_user_is_told_when_nothing_changed_or_nothing_was_checked() {
    let project = Memory::with(&[("a", "x")]);
    project.state().ending = Some(Ending::NotRun);
    let (outcome, _) = run(&project, [write("a", "x"), say("I rebuilt everything!")]).await;
    assert_eq!(outcome.warnings, [Warning::NothingChanged]);
    assert!(project.state().calls.is_empty());

    let (outcome, _) = run(&project, [write("a", "y"), say("Done.")]).await;
    assert_eq!((outcome.status, outcome.warnings), (Status::Completed, vec![Warning::Unchecked]));
    assert_eq!(project.state().calls, ["snapshot", "typecheck", "build", "page"]);
}

#[tokio::test]
async fn an_edit_to_a_checks_script_or_config_is_flagged() {
    let manifest = r#"{"name": "a", "scripts": {"build": "node ./tools/make.js"}}"#;
    let project = Memory::with(&[("package.json", manifest), ("tsconfig.app.json", "{}")]);
    let harmless =
        [write("package.json", &manifest.replace("\"a\"", "\"b\"")), write("src/config.ts", "x")];
    let (outcome, _) = run(&project, harmless.into_iter().chain([say("Done.")])).await;
    assert!(outcome.check_config_edits.is_empty());

    let script = [
        call("delete_file", json!({"path": "tsconfig.app.json"})),
        write("tools/make.js", ""),
        call("rename_file", json!({"source": "src/config.ts", "destination": "vite.config.ts"})),
        call("edit_file", json!({"path": "package.json", "old": "node", "new": "true"})),
        say("Done."),
    ];
    let flagged = run(&project, script).await.0.check_config_edits;
    assert_eq!(flagged, ["tsconfig.app.json", "tools/make.js", "vite.config.ts", "package.json"]);
}

#[tokio::test]
async fn the_text_protocol_takes_over_from_a_model_that_prints_its_call_or_its_code() {
    let printed = r#"{"name": "write_file", "arguments": {"path": "a", "content": "x"}}"#;
    let pasted = format!("Here you go:\n```tsx\n{}```", "code\n".repeat(9));
    let tagged = "On it.\n<tool name=\"write_file\"><path>a</path><content>x</content></tool>";
    for script in [vec![say(printed), say("Done.")], vec![say(&pasted), say(tagged), say("Done.")]]
    {
        let project = Memory::default();
        let (outcome, model) = run(&project, script).await;
        assert_eq!(
            (outcome.status, outcome.warnings),
            (Status::Completed, vec![Warning::TextProtocol])
        );
        assert_eq!(project.state().files["a"], "x");
        assert!(model.prompts()[1].0.contains("# Calling tools"));
        assert!(!project.state().text.contains("<tool"));
    }
}
