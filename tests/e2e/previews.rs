//! The life of a preview as its visitors see it: streams, crashes, freezing and sleep.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;

use redstone_proto::v1::ProjectRequest;
use redstone_proto::v1::runtime_client::RuntimeClient;
use redstone_tests::{Browser, Redstone, Run, block_on, host, http, wait_until};

const SERVER: &str = r#"
const fs = require("fs");
const started = Math.random();
let listener;
require("http").createServer((request, response) => {
  if (request.url === "/events") return (listener = response).writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  if (request.url === "/emit") listener.write("data: next\n\n");
  if (request.url === "/outdated") response.statusCode = 504;
  if (request.url === "/started") return response.end(String(started));
  if (request.url === "/crash") { console.error("the cause of the crash"); process.exit(3); }
  response.end(fs.readFileSync("page.txt") + " " + request.url);
}).listen(process.env.PORT);
"#;

fn serve(redstone: &Redstone, name: &str) -> String {
    redstone.import(name, &[("package.json", "{}"), ("server.js", SERVER), ("page.txt", name)]);
    redstone.preview(name)
}

pub fn state(redstone: &Redstone, project: &str) -> String {
    let mut client = RuntimeClient::new(redstone.channel());
    block_on(client.get_preview(ProjectRequest { project: project.into() }))
        .unwrap()
        .into_inner()
        .state
}

#[test]
fn events_odd_paths_and_an_apps_own_errors_pass_as_they_are() {
    let redstone = Redstone::start();
    let url = serve(&redstone, "app");
    for path in ["/@fs/work/a.ts", "/@id/__x00__virtual:a", "/a/%5Bid%5D?token=1&ticket=2"] {
        assert_eq!(
            http::get(&format!("{}{path}", url.trim_end_matches('/'))).text(),
            format!("app {path}")
        );
    }
    let outdated = http::get(&format!("{url}outdated"));
    assert_eq!((outdated.status, outdated.header("redstone-preview")), (504, None));
    assert_eq!(state(&redstone, "app"), "running");

    // The next event is not sent until the last has arrived, so none can have waited in a buffer.
    let (mut stream, host) = http::connect(&url);
    write!(stream, "GET /events HTTP/1.1\r\nHost: {host}\r\n\r\n").unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "HTTP/1.1 200 OK");
    for _ in 0..300 {
        http::get(&format!("{url}emit"));
        assert!(lines.any(|line| line == "data: next"));
    }
}

#[test]
fn a_crash_is_shown_with_its_cause_and_an_edit_mends_it() {
    let redstone = Redstone::start();
    let url = serve(&redstone, "app");
    http::request("POST", &format!("{url}crash"), &[], "");
    wait_until("the crash", || state(&redstone, "app") == "failed");
    assert!(redstone.cli(&["logs", "app"]).stdout.contains("the cause of the crash"));
    assert!(redstone.containers().is_empty());
    let page = Browser::launch().open(&url);
    page.wait_for_text("logs in Redstone");

    redstone.put("app", "server.js", "throw new Error('still broken')");
    let refused = redstone.cli(&["preview", "app"]).failed_with("PREVIEW_FAILED");
    assert!(
        refused.contains("exited with status 1") && refused.contains("still broken"),
        "{refused}"
    );
    redstone.put("app", "server.js", SERVER);
    page.wait_for_text("app /");

    // The same goes for a server that ran until this edit.
    redstone.put("app", "server.js", "setTimeout(() => process.exit(4), 500)");
    assert!(redstone.cli(&["preview", "app"]).failed_with("PREVIEW_FAILED").contains("status 4"));

    // An engine gives this status too, to a sandbox that it has lost.
    redstone.put("app", "server.js", "console.log('last words'); process.exit(-1)");
    let refused = redstone.cli(&["preview", "app"]).failed_with("PREVIEW_FAILED");
    assert!(refused.contains("last words") && refused.contains("255"), "{refused}");

    redstone.ok(&["stop", "app"]);
    assert_eq!(http::get(&url).header("redstone-preview"), Some("gone"));
}

#[test]
fn an_idle_preview_freezes_and_a_request_thaws_it_with_the_edits_that_it_missed() {
    let redstone = Redstone::prepare().set("preview.freeze_after_s", 1).started();
    let url = serve(&redstone, "app");
    let process = http::get(&format!("{url}started")).text();
    let is_paused = || {
        let inspect = ["inspect", "--format={{.State.Paused}}", &redstone.containers()[0]];
        redstone.engine.docker(&inspect).trim() == "true"
    };
    wait_until("the freeze", is_paused);
    assert_eq!(http::get(&format!("{url}started")).text(), process);

    wait_until("the second freeze", || state(&redstone, "app") == "frozen");
    redstone.put("app", "page.txt", "edited");
    assert_eq!(http::get(&url).text(), "edited /");

    wait_until("the third freeze", is_paused);
    redstone.ok(&["restart", "redstoned"]);
    assert_eq!(http::get(&url).text(), "edited /");
}

#[test]
fn a_sleeping_preview_has_no_sandbox_and_wakes_under_its_url_even_after_a_restart() {
    let mut redstone = Redstone::prepare().set("preview.sleep_after_s", 2).started();
    let url = serve(&redstone, "app");
    wait_until("sleep", || state(&redstone, "app") == "asleep");
    assert!(redstone.containers().is_empty());
    assert_eq!(http::get(&url).text(), "app /");

    redstone.up();
    let id = url.split('.').next().unwrap();
    assert_eq!(http::get(&format!("{id}.localhost:{}/", redstone.preview_port())).text(), "app /");
}

#[test]
fn the_least_recently_used_preview_sleeps_to_make_room() {
    let redstone = Redstone::prepare().set("preview.max_live", 2).started();
    let [first, second] = ["first", "second"].map(|name| serve(&redstone, name));
    http::get(&first);
    serve(&redstone, "third");
    assert_eq!(
        ["first", "second", "third"].map(|name| state(&redstone, name)),
        ["running", "asleep", "running"]
    );
    assert_eq!(http::get(&second).text(), "second /");
    assert_eq!(redstone.containers().len(), 2);
}

#[test]
fn when_memory_is_short_all_previews_but_the_last_used_one_sleep() {
    let redstone = Redstone::prepare().set("preview.memory_reserve_mb", 4_000_000).started();
    let [first, _] = ["first", "second"].map(|name| serve(&redstone, name));
    wait_until("a preview to sleep", || state(&redstone, "first") == "asleep");
    assert_eq!(state(&redstone, "second"), "running");
    assert_eq!(http::get(&first).text(), "first /");
}

#[test]
fn a_sandbox_that_is_ended_as_it_starts_leaves_its_preview_to_the_next_visitor() {
    let redstone = Redstone::start();
    let silent = "console.log('not listening'); setInterval(() => {}, 1000)";
    redstone.import("app", &[("package.json", "{}"), ("server.js", silent), ("page.txt", "app")]);
    let mut starting = redstone.spawn(&["preview", "app"]);
    wait_until("the server", || starting.stderr().contains("not listening"));
    redstone.engine.docker(&["kill", &redstone.containers()[0]]);
    starting.finish().failed_with("UNAVAILABLE");
    assert_eq!(state(&redstone, "app"), "asleep");

    // But not twice in a row, since an app can do that to itself.
    redstone.put("app", "server.js", format!("{silent}; process.kill(1)"));
    redstone.cli(&["preview", "app"]).failed_with("PREVIEW_FAILED");
    assert_eq!(state(&redstone, "app"), "failed");
}

#[test]
fn the_shim_hears_of_a_listen_from_node_and_finds_a_server_that_is_silent_too() {
    let redstone = Redstone::start();
    let server = r#"
        const signals = [];
        const kill = process.kill.bind(process);
        process.kill = (pid, signal) => signals.push([pid, signal, kill(pid, signal)]);
        require("http").createServer((_, response) => response.end(`${signals}`)).listen(3000);"#;
    for (name, prefix, signals) in
        [("heard", "", "1,SIGUSR1,true"), ("found", "NODE_OPTIONS= ", "")]
    {
        let manifest = format!(r#"{{"scripts": {{"dev": "{prefix}node server.js"}}}}"#);
        redstone.import(name, &[("package.json", &manifest), ("server.js", server)]);
        assert_eq!(http::get(&redstone.preview(name)).text(), signals);
    }
}

/// Sends previewd an empty table of version 2^56, as the user in its argument.
const SEND_A_LATE_TABLE: &str = r#"
process.seteuid(Number(process.argv[1]));
const createConnection = () => require("net").connect("run/previewd.sock");
const session = require("http2").connect("http://previewd", { createConnection });
const path = "/redstone.internal.previewd.Previews/SetRoutes";
const call = session.request({ ":method": "POST", ":path": path, "content-type": "application/grpc" });
call.on("close", () => session.close()).resume();
call.end(Buffer.from([0, 0, 0, 0, 10, 8, ...Array(8).fill(128), 1]));
"#;

#[test]
fn a_new_redstoned_replaces_previewds_routes_whatever_their_version() {
    let redstone = Redstone::start();
    let url = serve(&redstone, "app");
    let process = format!("/proc/{}", redstone.daemon("redstoned")["pid"]);
    let uid = std::fs::metadata(process).unwrap().uid().to_string();
    let mut node = host::command("node");
    Run::of(node.current_dir(&redstone.home).args(["-e", SEND_A_LATE_TABLE, &uid])).succeeded();
    assert_eq!(http::get(&url).header("redstone-preview"), Some("gone"));

    redstone.ok(&["restart", "redstoned"]);
    wait_until("the route", || http::get(&url).text() == "app /");
}
