//! Ten times the tasks: at one time, and in one project's past.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Api, Redstone, json, wait_until};

use crate::by_hand::Starter;
use crate::checks::{assert_checked, edit, reply_later, with_model};
use crate::host::{self, daemons_cpu_ms, daemons_mb};
use crate::report::{Samples, alone, figure, milliseconds};

pub fn at_once() {
    let (starter, model) = (Starter::named("react"), ModelServer::start(Protocol::Chat, ""));
    // One user may run half of them.
    let redstone = with_model(starter.redstone().set("agent.max_tasks", 100), &model);
    let names = Vec::from_iter((0..50).map(|number| format!("app{number}")));
    names.iter().for_each(|name| drop(redstone.ok(&["new", name])));
    redstone.ok(&["run", "app0", "install"]);
    let api = Api::admin(&redstone);
    for count in [10, 50] {
        host::settle();
        let (idle_mb, has_ended) = (host::used_mb(), AtomicBool::new(false));
        let replies = [edit(count), Step::say("Done.")].map(|it| reply_later(&model, count, it));
        let ask = |name: &String| redstone.spawn(&["ask", name, "reword it"]);
        let asking = Vec::from_iter(names[..count].iter().map(ask));
        let requests = model.requests().len();
        thread::scope(|scope| {
            let watching = scope.spawn(|| {
                let (mut latency, mut most_mb) = (Samples::default(), 0.0_f64);
                while !has_ended.load(Relaxed) {
                    latency.push(milliseconds(|| drop(api.get("/projects/app0").ok())));
                    most_mb = most_mb.max(host::used_mb());
                    thread::sleep(Duration::from_millis(250));
                }
                (latency, most_mb)
            });
            let [edits, last_words] = replies;
            edits();
            wait_until("the edits", || model.requests().len() >= requests + count);
            thread::sleep(Duration::from_millis(100));
            last_words();
            let waits = asking.into_iter().map(|mut asking| {
                scope.spawn(move || milliseconds(|| assert_checked(asking.finish())))
            });
            let waits = Vec::from_iter(waits).into_iter().map(|wait| wait.join());
            let waits: Result<Samples, _> = waits.collect();
            has_ended.store(true, Relaxed);
            let (waits, (latency, most_mb)) = (waits.unwrap(), watching.join().unwrap());
            let row = |measure: &str| format!("{count} tasks at once: {measure}");
            alone(&row("from the last word to the receipt, ms"), &waits, "");
            figure(&row("all of them, ms for each"), waits.percentile(100) / count as f64, "flat");
            alone(&row("get a project meanwhile, ms"), &latency, "flat");
            figure(&row("the host's memory at most, in MB over idle"), most_mb - idle_mb, "");
            figure(&row("redstoned's peak RSS in MB"), peak_mb(&redstone), "");
        });
    }
}

fn peak_mb(redstone: &Redstone) -> f64 {
    redstone.process_status("redstoned", "VmHWM") as f64 * 1024.0 / 1e6
}

/// The project has no check, so that only what Redstone stores is measured.
pub fn in_the_past() {
    const MEASURED: usize = 50;
    let model = ModelServer::start(Protocol::Chat, "");
    model.allow_dropped_reasoning();
    let redstone = with_model(Redstone::prepare(), &model);
    redstone.import("app", &[("notes.md", "")]);
    let api = Api::admin(&redstone);
    let ask = |number: usize| {
        let content = format!("A line of task {number}.\n").repeat(100);
        let write = Step::call("write_file", json!({"path": "notes.md", "content": content}));
        model.script([write, Step::say("Done.")]);
        milliseconds(|| drop(redstone.ok(&["ask", "app", "write it again"])))
    };
    for (first, count) in [(0, 100), (100, 1000)] {
        (first..count - MEASURED).for_each(|number| _ = ask(number));
        let mut latest = Samples::default();
        let cpu_ms =
            daemons_cpu_ms(&redstone, || latest = (count - MEASURED..count).map(ask).collect());
        let row = |measure: &str| format!("{count} tasks in a project: {measure}");
        alone(&row("a task with one edit, ms"), &latest, "");
        figure(&row("the six processes' CPU time for it, ms"), cpu_ms / MEASURED as f64, "");
        for list in ["tasks", "snapshots"] {
            let read = |_| milliseconds(|| drop(api.get(&format!("/projects/app/{list}")).ok()));
            alone(&row(&format!("a page of its {list}, ms")), &(0..50).map(read).collect(), "flat");
        }
        let undo = |_| milliseconds(|| drop(redstone.ok(&["undo", "app"])));
        alone(&row("an undo, ms"), &(0..10).map(undo).collect(), "flat");
        figure(&row("the six processes, PSS in MB"), daemons_mb(&redstone), "");
    }
}
