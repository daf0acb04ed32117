//! What a task can overwrite, reveal, store and hold up.

use redstone_model_server::{Gate, ModelServer, Protocol, Step};
use redstone_tests::{Api, Package, Redstone, Registry, Value, json, wait_until};

use crate::projects::each;
use crate::tasks::{KEY, with_model, write};

fn read(path: &str) -> Step {
    Step::call("read_file", json!({"path": path}))
}

/// What a tool answers to the admin, in the project `app`.
fn tool(api: &Api, name: &str, arguments: Value) -> String {
    let request = json!({"arguments": arguments.to_string()});
    api.post(&format!("/projects/app/tools/{name}"), request).ok()["content"].to_string()
}

#[test]
fn the_agent_discards_nothing_that_it_has_not_seen() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let names = ["index.html", "read.txt", "unread.txt", "long.txt", "untouched.txt"];
    redstone.import("app", &names.map(|name| (name, "one\ntwo\n")));
    let saved = Gate::default();
    model.script([
        read("read.txt").and_call("read_file", json!({"path": "long.txt", "end_line": 1})),
        write("read.txt", "mine")
            .and_call("write_file", json!({"path": "unread.txt", "content": "mine"}))
            .and_call("write_file", json!({"path": "long.txt", "content": "mine"}))
            .and_call("delete_file", json!({"path": "read.txt"}))
            .and_call("delete_file", json!({"path": "new.txt"}))
            .and_call("rename_file", json!({"source": "index.html", "destination": "new.txt"}))
            .held_by(&saved),
        read("read.txt"),
        write("read.txt", "saved, and mine"),
        write("untouched.txt", "mine"),
        Step::say("Done."),
    ]);
    let mut ask = redstone.spawn(&["ask", "app", "rewrite everything"]);
    wait_until("the reads", || model.held() == 1);
    for path in ["read.txt", "unread.txt", "new.txt"] {
        redstone.put("app", path, "saved");
    }
    saved.open();
    ask.finish().succeeded();
    let results = model.last_transcript().results;
    assert!(results[2..7].iter().all(|result| result.contains("CONFLICT")), "{results:#?}");
    assert!(results[7].contains("ALREADY_EXISTS"), "{results:#?}");
    let files = ["read.txt", "unread.txt", "new.txt", "long.txt", "untouched.txt"];
    let expected = ["saved, and mine", "saved", "saved", "one\ntwo\n", "mine"];
    assert_eq!(files.map(|path| redstone.cat("app", path)), expected);

    redstone.put("app", "read.txt", "saved between tasks");
    model.script([write("read.txt", "from memory"), Step::say("Done.")]);
    redstone.ok(&["ask", "app", "once more"]);
    assert_eq!(redstone.cat("app", "read.txt"), "saved between tasks");

    let api = Api::admin(&redstone);
    let replace = |text| tool(&api, "write_file", json!({"path": "new.txt", "content": text}));
    for text in ["never read", "still never read"] {
        redstone.put("app", "new.txt", "saved");
        assert!(replace(text).contains("Wrote"));
        let version = redstone.ok(&["versions", "app", "new.txt"])[0]["id"].take();
        let kept = redstone.ok(&["cat", "app", "new.txt", "--at", version.as_str().unwrap()]);
        assert_eq!(kept["content"], "saved");
    }
    tool(&api, "read_file", json!({"path": "new.txt"}));
    redstone.put("app", "new.txt", "saved after the read");
    assert!(replace("stale").contains("CONFLICT"));
    tool(&api, "read_file", json!({"path": "new.txt"}));
    assert!(replace("fresh").contains("Wrote"));
}

#[test]
fn a_lockfile_that_the_tasks_own_install_wrote_is_no_persons_save() {
    let (registry, model) = (Registry::start(), ModelServer::start(Protocol::Chat, KEY));
    registry.publish(&Package::new("paint", "1.2.0"));
    let redstone = with_model(Redstone::prepare().registry(&registry), &model);
    redstone.import("app", &[("package.json", "{}"), ("index.js", "")]);
    model.script([
        Step::call("add_packages", json!({"packages": ["paint"]})),
        Step::call("delete_file", json!({"path": "package-lock.json"})),
        Step::say("Done."),
    ]);
    redstone.ok(&["ask", "app", "start afresh"]);
    let results = model.last_transcript().results;
    assert!(results[1].contains("Deleted package-lock.json"), "{results:#?}");
}

#[test]
fn a_log_that_stops_in_the_middle_of_a_secret_does_not_show_its_start() {
    let redstone = Redstone::start();
    // The engine passes a line on unfinished once it has 16 KiB of it.
    let server = "process.stdout.write('FRONTHALFxq7Zw'.padStart(16384) + '-BACK');
        require('http').createServer((_, response) => response.end()).listen(process.env.PORT);";
    redstone.import("app", &[("package.json", "{}"), ("index.js", server)]);
    redstone.put("app", ".env", "API_KEY=FRONTHALFxq7Zw-BACKHALFk3Vm9t\n");
    redstone.preview("app");
    let api = Api::admin(&redstone);
    let log = |query| api.get(&format!("/projects/app/logs{query}")).text();
    wait_until("the output", || log("").contains("FRONTHALF"));
    let masked = log("?masked=true");
    assert!(masked.contains("left out") && !masked.contains("FRONTHALF"));
}

#[test]
fn output_that_is_cut_in_the_middle_of_a_secret_shows_neither_half() {
    const SECRET: &str = "FRONTHALFxq7Zw-BACKHALFk3Vm9t";
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare().set("sandbox.output_kb", 4), &model);
    let manifest = r#"{"scripts": {"build": "node build.js", "dev": "node dev.js"}}"#;
    // Wherever npm's own lines move a cut to, a secret lies across it in one of two runs.
    let print = |padding: usize| {
        format!(
            "console.error('kept\\n' + '{}' + '{SECRET}'.repeat(400) + '{0}');",
            " ".repeat(padding)
        )
    };
    redstone.import("app", &[("package.json", manifest)]);
    redstone.put("app", ".env", format!("TOKEN={SECRET}"));
    let (api, mut shown) = (Api::admin(&redstone), Vec::new());
    for padding in [0, 14] {
        let coloured = SECRET.replace('-', "\\x1b[1m-");
        redstone.put("app", "build.js", format!("{} console.log('{coloured}');", print(padding)));
        shown.push(tool(&api, "run_build", json!({})));
    }
    assert!(shown.iter().all(|text| text.contains("kept") && text.contains("bytes left out")));
    // The last 2,000 bytes, which the failure quotes, start with the second half.
    let last_words = format!("console.error('{SECRET}' + ' x'.repeat(993)); process.exit(1);");
    redstone.put("app", "dev.js", last_words);
    shown.push(tool(&api, "check_preview", json!({})));

    model.script([Step::say("I see.")]);
    let error = format!("TypeError:{}{}", " x".repeat(988), &SECRET[..14]);
    let task = api.post("/projects/app/tasks", json!({"prompt": "fix", "browser_errors": [error]}));
    api.get(&format!("/tasks/{}/events", task.ok()["id"].as_str().unwrap())).events();
    shown.push(model.last_transcript().user.concat());
    assert!(shown[2].contains("x x x") && shown[3].contains("TypeError: x x"), "{shown:#?}");
    let leaks = Vec::from_iter(shown.iter().map(|text| text.contains("HALF")));
    assert_eq!(leaks, [false; 4], "{shown:#?}");
}

#[test]
fn a_state_is_saved_as_passed_only_if_it_is_the_one_that_was_checked() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let manifest = r#"{"scripts": {"typecheck": "node --check app.js", "build": "true"}}"#;
    redstone.import("app", &[("package.json", manifest)]);
    let passed = || redstone.ok(&["history", "app"]).to_string().matches("\"passed\"").count();
    let saved = Gate::default();
    model.script([
        write("app.js", "'good'").and_call("run_typecheck", json!({})),
        Step::say("Done.").held_by(&saved),
    ]);
    let mut ask = redstone.spawn(&["ask", "app", "write it"]);
    wait_until("the typecheck", || model.held() == 1);
    redstone.put("app", "app.js", "'broken by hand");
    saved.open();
    let checks = ask.finish().json()["checks"].take();
    assert_eq!(passed(), 0);
    assert_eq!((&checks[0]["stale"], &checks[1]["stale"]), (&json!(true), &json!(false)));

    model.script([read("app.js"), write("app.js", "'mended'"), Step::say("Done.")]);
    redstone.ok(&["ask", "app", "mend it"]);
    assert_eq!(passed(), 1);
}

#[test]
fn one_users_tasks_wait_for_each_other_and_hold_up_no_other_user() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare().set("agent.max_tasks", 2), &model);
    let (ann, bob) = (Api::member(&redstone, "ann"), Api::member(&redstone, "bob"));
    let start = |api: &Api, name: &str| {
        let task = api.post(&format!("{}/tasks", api.new_site(name)), json!({"prompt": name})).ok();
        assert_eq!(task["status"], "running");
        format!("/tasks/{}", task["id"].as_str().unwrap())
    };
    let events = |api: &Api, task: &str| api.get(&format!("{task}/events")).events();
    let first_may_end = Gate::default();
    model.script([
        Step::say("First.").held_by(&first_may_end),
        Step::say("Bob's."),
        Step::say("Last."),
    ]);
    start(&ann, "first");
    wait_until("the first task", || model.held() == 1);
    let (cancelled, last) = (start(&ann, "cancelled"), start(&ann, "last"));

    let bobs = start(&bob, "site");
    assert_eq!(events(&bob, &bobs)[0]["step_started"], 1);
    assert_eq!(bob.get(&bobs).ok()["summary"], "Bob's.");
    let receipt = ann.post(&format!("{cancelled}/cancel"), json!({})).ok();
    assert_eq!((&receipt["status"], &receipt["steps"]), (&json!("cancelled"), &json!(0)));
    assert_eq!(ann.get(&last).ok()["status"], "running");
    assert_eq!(model.requests().len(), 2);

    first_may_end.open();
    assert!(events(&ann, &last)[0]["warning"].as_str().unwrap().starts_with("Waiting"));
    assert_eq!(ann.get(&last).ok()["summary"], "Last.");
    model.assert_finished();
}

#[test]
fn task_records_count_towards_the_quota_and_a_task_that_reaches_it_keeps_its_receipt() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    model.allow_dropped_reasoning();
    let redstone = with_model(Redstone::prepare().set("quota.storage_mb", 1), &model);
    let bob = Api::member(&redstone, "bob");
    let (site, other) = (bob.new_site("site"), bob.new_site("other"));
    let words = "word ".repeat(20_000);
    let talk =
        |step| Step::say(&words).and_call("search_files", json!({"query": format!("q{step}")}));
    model.script((0..12).map(talk).chain([Step::say("Done.")]));
    let task = bob.post(&format!("{site}/tasks"), json!({"prompt": "talk"})).ok();
    let task = format!("/tasks/{}", task["id"].as_str().unwrap());
    assert_eq!(bob.get(&format!("{task}/events")).events().last().unwrap()["finished"], "failed");
    assert_eq!(bob.get(&task).ok()["error"]["code"], "QUOTA_EXCEEDED");
    assert_eq!(each(&bob.get(&format!("{site}/tasks")).ok()["tasks"], "prompt"), ["talk"]);

    // Events are refused a batch at a time, so the task may have stopped at just under half of the quota.
    let upload = || bob.send("PUT", &format!("{other}/files/a.txt"), words.repeat(7));
    upload().refused(403, "QUOTA_EXCEEDED");
    bob.send("DELETE", &site, "").ok();
    upload().ok();
}

#[test]
fn check_preview_tells_the_model_what_to_do_about_a_page_that_imports_a_secret_file() {
    let redstone = Redstone::start();
    let page = r#"<script type="module">import "./secrets.js";</script>"#;
    redstone.import("app", &[("index.html", page)]);
    redstone.put("app", "secrets.js", "export const key = 'canary-51d0c7e2';");
    let report = tool(&Api::admin(&redstone), "check_preview", json!({}));
    assert!(report.contains("/secrets.js, which is a secret file"), "{report}");
    assert!(report.contains("runs on the server") && !report.contains("canary"), "{report}");
}
