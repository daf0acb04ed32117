//! Checks that start while the model writes, and when their results may count.

use redstone_model_server::{Gate, ModelServer, Protocol, Step};
use redstone_tests::api_server::ApiServer;
use redstone_tests::{Redstone, Running, Value, block_on, json, starter, wait_until};

use super::server;
use crate::projects::each;
use crate::tasks::{KEY, with_model, write};

const MANIFEST: &str = r#"{"main": "app.js", "scripts": {"typecheck": "grep -v wrong types.txt", "build": "sh build.sh"}}"#;

fn page(html: &str) -> String {
    server(&format!("'/': () => (console.log('showing {html}'), '{html}')"))
}

struct Scene {
    redstone: Redstone,
    model: ModelServer,
}

impl Scene {
    fn set(redstone: Redstone) -> Self {
        let model = ModelServer::start(Protocol::Chat, KEY);
        let redstone = with_model(redstone.set("agent.repair_rounds", 0), &model);
        let files = [("package.json", MANIFEST), ("types.txt", "right"), ("build.sh", "true")];
        redstone.import("app", &[&files[..], &[("app.js", &page("First"))]].concat());
        Self { redstone, model }
    }

    /// Begins a task that makes `edit`, and then waits at the gate before it goes on with `rest`.
    fn ask(&self, edit: Step, rest: &[Step]) -> (Running, Gate) {
        let gate = Gate::default();
        self.model.script([edit, rest[0].clone().held_by(&gate)]);
        self.model.script(rest[1..].to_vec());
        let asking = self.redstone.spawn(&["ask", "app", "change it"]);
        block_on(self.model.wait_until_held(1));
        (asking, gate)
    }

    fn await_exits(&self, outcome: &str, count: f64) {
        wait_until("the checks", || self.redstone.metric("sandbox_exits_total", outcome) >= count);
    }

    fn early(&self, stage: &str) -> f64 {
        self.redstone.metric("early_checks_total", stage)
    }
}

fn finish((mut asking, gate): (Running, Gate)) -> Value {
    gate.open();
    asking.finish().json()
}

#[test]
fn checks_run_while_the_model_writes_and_count_only_for_the_files_that_they_ran_on() {
    let scene = Scene::set(Redstone::prepare());
    let (redstone, done) = (&scene.redstone, [Step::say("Done.")]);
    let asking = scene.ask(write("notes.md", "one"), &done);
    scene.await_exits("passed", 2.0);
    wait_until("the page check", || scene.early("started") >= 3.0);
    let task = finish(asking);
    assert_eq!(each(&task["checks"], "status"), ["passed"; 3], "{task}");
    assert_eq!(task["has_screenshot"], true);
    assert_eq!(redstone.metric("sandboxes_total", "build"), 1.0);
    assert!(scene.early("used") >= 2.0);

    // A person saves after the checks have passed, and before the model's last word.
    let breakages = [
        ("types.txt", "wrong".to_owned(), "right".to_owned(), "typecheck"),
        ("app.js", page("Hi<script>missing()</script>"), page("First"), "page check"),
    ];
    for (path, broken, mended, check) in breakages {
        let passed = redstone.metric("sandbox_exits_total", "passed");
        let asking = scene.ask(write(&format!("{path}.md"), "two"), &done);
        scene.await_exits("passed", passed + 2.0);
        redstone.put("app", path, broken);
        let task = finish(asking);
        assert!(
            task["summary"].to_string().contains(&format!("the {check} still fails")),
            "{task}"
        );
        redstone.put("app", path, mended);
    }
    redstone.assert_no_leftovers(0);
}

#[test]
fn the_model_hears_of_no_state_that_it_has_since_mended() {
    let scene = Scene::set(Redstone::prepare());
    let edit = |old: &str, new: &str| {
        Step::call("edit_file", json!({"path": "app.js", "old": old, "new": new}))
    };
    let looks = Step::call("open_page", json!({"path": "/"})).and_call("read_logs", json!({}));
    let broken = "console.log('half done'); missing(); const routes";
    let rest = [edit(broken, "const routes"), looks, Step::say("Done.")];
    let asking = scene.ask(edit("const routes", broken), &rest);
    wait_until("the broken app to be tried", || {
        let servers = scene.redstone.metric("sandboxes_total", "dev");
        servers >= 1.0 && scene.redstone.containers().len() == 1
    });
    let task = finish(asking);
    assert_eq!(each(&task["checks"], "status"), ["passed"; 3], "{task}");
    let results = scene.model.last_transcript().results;
    let seen = results[results.len() - 2..].concat();
    assert!(seen.contains("showing First"), "{seen}");
    assert!(!seen.contains("half done") && !seen.contains("data is new"), "{seen}");
}

#[test]
fn a_dev_server_that_keeps_its_old_configuration_passes_no_page() {
    let ((registry, _), model) =
        (starter::registry("react"), ModelServer::start(Protocol::Chat, KEY));
    let redstone = Redstone::prepare().registry(&registry).set("agent.repair_rounds", 0);
    let scene = Scene { redstone: with_model(redstone, &model), model };
    let redstone = &scene.redstone;
    redstone.ok(&["new", "app"]);
    redstone.edit("app", "vite.config.ts", "export default", "import './dev.mjs';\nexport default");
    redstone.put("app", "dev.mjs", "export {};");
    redstone.put("app", "dev.d.mts", "export {};");
    redstone.ok(&["run", "app", "install"]);
    let (breaking, done) = (Gate::default(), Gate::default());
    let only_in_dev = "if (!process.argv.includes('build')) throw new Error('no dev server');";
    let edit = json!({"path": "dev.mjs", "old": "export {};", "new": only_in_dev});
    scene.model.script([
        Step::call("edit_file", edit).held_by(&breaking),
        Step::say("Done.").held_by(&done),
    ]);
    let asking = redstone.spawn(&["ask", "app", "change it"]);
    wait_until("the page to be checked before the edit", || scene.early("started") >= 1.0);
    breaking.open();
    scene.await_exits("passed", 2.0);
    let summary = finish((asking, done))["summary"].to_string();
    assert!(
        summary.contains("page check still fails") && summary.contains("no dev server"),
        "{summary}"
    );
}

#[test]
fn an_early_check_makes_way_for_a_job_that_somebody_waits_for() {
    let scene = Scene::set(Redstone::prepare().set("sandbox.max_jobs", 1));
    let redstone = &scene.redstone;
    redstone.import("other", &[("package.json", r#"{"scripts": {"build": "true"}}"#)]);
    redstone.edit("app", "package.json", "grep -v wrong types.txt", "sh build.sh");
    let rest = [write("build.sh", "true"), Step::say("Done.")];
    let asking = scene.ask(write("build.sh", "sleep 600"), &rest);
    wait_until("a check that never ends", || {
        ["typecheck", "build"].iter().any(|it| redstone.metric("sandboxes_total", it) > 0.0)
    });
    redstone.ok(&["run", "other", "build"]);
    assert_eq!(redstone.metric("sandbox_exits_total", "timed_out"), 0.0);
    assert_eq!(each(&finish(asking)["checks"], "status"), ["passed"; 3]);
}

#[test]
fn only_one_trial_at_a_time_starts_early() {
    let scene = Scene::set(Redstone::prepare());
    let (redstone, gate) = (&scene.redstone, Gate::default());
    let never_listens = "setInterval(() => {}, 1000)";
    redstone
        .import("slow", &[("package.json", r#"{"main": "app.js"}"#), ("app.js", never_listens)]);
    scene.model.script([Step::say("Nothing to do.").held_by(&gate)]);
    let mut slow = redstone.spawn(&["ask", "slow", "look at it"]);
    block_on(scene.model.wait_until_held(1));
    wait_until("its server", || redstone.metric("sandboxes_total", "dev") == 1.0);

    scene.model.script([write("notes.md", "one"), Step::say("Done.").held_by(&gate)]);
    let asking = redstone.spawn(&["ask", "app", "change it"]);
    scene.await_exits("passed", 2.0);
    assert_eq!(redstone.metric("sandboxes_total", "dev"), 1.0);
    assert_eq!(each(&finish((asking, gate))["checks"], "status"), ["passed"; 3]);
    slow.finish().succeeded();
}

#[test]
fn a_helper_that_is_killed_under_early_checks_changes_no_verdict() {
    let scene = Scene::set(Redstone::prepare());
    let redstone = &scene.redstone;
    for victim in ["sandboxd", "previewd", "brokerd"] {
        let started = scene.early("started");
        let asking = scene.ask(write(&format!("{victim}.md"), "one"), &[Step::say("Done.")]);
        wait_until("an early check", || scene.early("started") > started);
        redstone.kill_and_await_successor(victim);
        let task = finish(asking);
        assert_eq!(each(&task["checks"], "status"), ["passed"; 3], "{victim}: {task}");
    }
    redstone.assert_no_leftovers(0);
}

#[test]
fn nothing_starts_early_where_that_is_off_and_no_app_that_may_call_a_host() {
    let api = ApiServer::named(&["api.test"]);
    let scene = Scene::set(Redstone::prepare().trusting(&api));
    let redstone = &scene.redstone;
    redstone.ok(&["connect", "add", "app", &api.host("api.test"), "--agent"]);
    let asking = scene.ask(write("notes.md", "one"), &[Step::say("Done.")]);
    scene.await_exits("passed", 2.0);
    assert_eq!(redstone.metric("sandboxes_total", "browse"), 0.0);
    assert_eq!(each(&finish(asking)["checks"], "status"), ["passed"; 3]);

    redstone.configure("agent.check_ahead", false);
    redstone.ok(&["reload"]);
    let task = finish(scene.ask(write("more.md", "two"), &[Step::say("Done.")]));
    assert_eq!((each(&task["checks"], "status").len(), scene.early("")), (3, 0.0));
}
