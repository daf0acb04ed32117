//! How long a person waits for checks: for a build, and at the end of a task.

use std::thread::sleep;
use std::time::Duration;

use redstone_model_server::{Gate, ModelServer, Protocol, Step};
use redstone_tests::{Redstone, Run, block_on, json};

use crate::by_hand::Starter;
use crate::host;
use crate::installs::{wait_for_standbys, wait_for_the_pool, warm_and_cold};
use crate::report::{Samples, alone, compare, in_turns, milliseconds, when_idle};
use crate::starting::load_page_and_entry;

/// How long the model takes over each reply.
pub const REPLY: Duration = Duration::from_secs(2);
const APP: &str = "src/App.tsx";

pub fn builds() {
    let starter = Starter::named("react");
    let [warm, cold] = warm_and_cold(&starter);
    let checkout = starter.checkout(&warm, &[]);
    checkout.run(&["npm", "ci"]);
    let timed =
        "start=$(date +%s%N); npm run build >/dev/null || exit; echo $(($(date +%s%N) - start))";
    let build = |redstone: &Redstone| when_idle(|| drop(redstone.ok(&["run", "app", "build"])));
    let mut on_standby = |_| {
        let time = build(&warm);
        wait_for_standbys(&warm, 1);
        time
    };
    let mut by_hand = Samples::default();
    let [again, first, own] = in_turns(
        15,
        [&mut on_standby, &mut |_| build(&cold), &mut |round| {
            let mut own = 0.0;
            let whole = when_idle(|| {
                own = checkout.run(&["sh", "-c", timed]).parse::<f64>().unwrap() / 1e6;
            });
            if round > 0 {
                by_hand.push(whole);
            }
            own
        }],
    );
    compare("`redstone run … build` and the build's own time, ms", &again, &own, "+100");
    compare("The same without a standby, ms", &first, &own, "");
    compare("That command and the whole of `docker run`, ms", &first, &by_hand, "");
}

pub fn with_model(redstone: Redstone, model: &ModelServer) -> Redstone {
    let redstone = redstone.set("ai.provider", model.provider()).set("ai.model", "scripted");
    redstone.set("ai.base_url", model.base_url()).started()
}

/// An edit to the starter's page, which can be made again and again.
pub fn edit(mark: usize) -> Step {
    let new = format!("{mark} starts here");
    Step::call("edit_file", json!({"path": APP, "old": "starts here", "new": new}))
}

/// Holds `step` back as the reply to the next request of each of `tasks`. The result answers them.
pub fn reply_later(model: &ModelServer, tasks: usize, step: Step) -> impl FnOnce() {
    let gate = Gate::default();
    model.script(vec![step.held_by(&gate); tasks]);
    move || {
        block_on(model.wait_until_held(tasks));
        sleep(REPLY);
        gate.open();
    }
}

/// Every check of Redstone's own must have passed, on the files as they are.
pub fn assert_checked(asked: Run) {
    let task = asked.succeeded().json();
    let checks = task["checks"].as_array().unwrap();
    let passed = checks.iter().filter(|it| it["status"] == "passed" && it["stale"] != true);
    assert_eq!(passed.count(), 3, "{task}");
}

pub fn task_ends() {
    let (starter, model) = (Starter::named("react"), ModelServer::start(Protocol::Chat, ""));
    let redstone = with_model(starter.redstone(), &model);
    redstone.ok(&["new", "app"]);
    load_page_and_entry(&redstone.preview("app"));
    wait_for_the_pool(&redstone);
    let checkout = starter.checkout(&redstone, &[]);
    checkout.run(&["npm", "ci"]);
    let mut cpu = Samples::default();
    let mut ask = |round| {
        let steps =
            [Step::call("read_file", json!({"path": APP})), edit(round), Step::say("Done.")];
        let replies = steps.map(|step| reply_later(&model, 1, step));
        host::settle();
        let (before, mut asking) = (host::cpu_ms(), redstone.spawn(&["ask", "app", "reword it"]));
        for reply in replies {
            // The last reply must have left before the next request can be told from it.
            sleep(Duration::from_millis(20));
            reply();
        }
        let time = milliseconds(|| assert_checked(asking.finish()));
        wait_for_standbys(&redstone, 2);
        host::settle();
        cpu.push(host::cpu_ms() - before);
        time
    };
    let mut by_hand = |round| {
        let file = checkout.folder.join(APP);
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, text.replace("starts here", &format!("{round} starts here"))).unwrap();
        when_idle(|| {
            checkout.run(&["npm", "run", "typecheck"]);
            checkout.run(&["npm", "run", "build"]);
        })
    };
    let [ours, baseline] = in_turns(7, [&mut ask, &mut by_hand]);
    compare(
        "From the last word to the receipt, and a type check and build, ms",
        &ours,
        &baseline,
        "0.3 ×",
    );
    alone("The CPU time of that whole task, ms", &cpu, "");
}
