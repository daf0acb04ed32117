//! Each daemon is killed in the middle of work that needs it.

use std::io::{Read, Write};

use nix::sys::signal::Signal;
use redstone_tests::{Package, Redstone, Registry, Running, http, wait_for, wait_until};

/// Says where it runs. As a test it never ends, and as a server it never ends `/endless`.
const APP: &str = r#"
console.log(`uid ${process.getuid() >= 0x78000000 ? "of its own" : "shared"} with ${Object.keys(require("os").networkInterfaces())}`);
require("http").createServer((request, response) => {
  response.write("alive");
  if (request.url !== "/endless") response.end();
}).listen(process.env.PORT ?? 3000);
"#;
const ISOLATED: &str = "uid of its own with lo\n";

fn with_app(redstone: Redstone) -> Redstone {
    let manifest = r#"{"scripts": {"start": "node .", "test": "node .", "build": "true"}}"#;
    redstone.import("app", &[("package.json", manifest), ("index.js", APP)]);
    redstone
}

fn endless_test(redstone: &Redstone) -> Running {
    let mut test = Running::start(redstone.command().args(["run", "app", "test"]));
    wait_until("the test to start", || {
        assert!(!test.has_ended(), "{}", test.finish());
        test.stdout().contains(ISOLATED)
    });
    test
}

fn wait_for_successor(redstone: &mut Redstone, daemon: &str, old: u32) {
    let successor = wait_for("a new process", || {
        Some(redstone.daemon(daemon)).filter(|now| now["state"] == "running" && now["pid"] != old)
    });
    assert_eq!(successor["restarts"], 1);
    redstone.wait_until_ready();
    assert_eq!(redstone.ok(&["status"])["isolated"], true);
}

fn a_check_fails_without(daemon: &str) {
    let mut redstone = with_app(Redstone::start());
    let mut test = endless_test(&redstone);
    let old = redstone.signal(daemon, Signal::SIGKILL);
    let run = test.finish();
    assert!(run.status == 3 && run.stderr.contains(daemon), "{run}");
    assert_eq!(run.stdout.matches("uid ").count(), 1, "it ran again elsewhere: {run}");

    wait_for_successor(&mut redstone, daemon, old);
    wait_until("the abandoned sandbox to go", || redstone.containers().is_empty());
    assert_eq!(redstone.ok(&["run", "app", "build"])["status"], "passed");
}

#[test]
fn killing_sandboxd_fails_the_running_check_as_unavailable_and_it_comes_back() {
    a_check_fails_without("sandboxd");
}

#[test]
fn killing_redstoned_fails_the_running_check_as_unavailable_and_it_comes_back() {
    a_check_fails_without("redstoned");
}

#[test]
fn killing_egressd_fails_the_running_install_as_unavailable_and_it_comes_back() {
    let registry = Registry::start();
    registry.publish(&Package::new("tiny", "1.0.0"));
    let mut redstone = Redstone::prepare().registry(&registry).started();
    redstone.import("app", &[("package.json", r#"{"dependencies": {"tiny": "1.0.0"}}"#)]);
    registry.stall(true);
    let mut install = redstone.spawn(&["run", "app", "install"]);
    wait_until("the install's first request", || !registry.requests().is_empty());
    let old = redstone.signal("egressd", Signal::SIGKILL);
    let run = install.finish();
    assert!(run.status == 3 && run.failed_with("UNAVAILABLE").contains("egressd"), "{run}");
    assert_eq!(registry.requests(), ["/tiny"], "the install found another way out");
    wait_until("its leavings to go", || {
        redstone.containers().len() + redstone.volumes().len() == 0
    });

    wait_for_successor(&mut redstone, "egressd", old);
    registry.stall(false);
    assert_eq!(redstone.ok(&["run", "app", "install"])["status"], "passed");
}

#[test]
fn killing_previewd_cuts_its_responses_and_it_comes_back_with_the_same_url() {
    let mut redstone = with_app(Redstone::start());
    let url = redstone.preview("app");
    let (mut stream, host) = http::connect(&url);
    write!(stream, "GET /endless HTTP/1.1\r\nHost: {host}\r\n\r\n").unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");

    let old = redstone.signal("previewd", Signal::SIGKILL);
    let mut rest = String::new();
    stream.read_to_string(&mut rest).unwrap();
    assert!(!rest.ends_with("0\r\n\r\n"), "a cut response must not look complete: {rest}");

    wait_for_successor(&mut redstone, "previewd", old);
    wait_until("the preview", || http::get(&url).text() == "alive");
    assert!(redstone.ok(&["logs", "app"]).to_string().contains(ISOLATED.trim_end()));
}

#[test]
fn while_a_helper_is_stopped_what_needs_it_is_unavailable_and_names_it() {
    let redstone = with_app(Redstone::prepare().set("supervisor.hang_s", 300).started());
    for (daemon, command) in
        [("sandboxd", &["run", "app", "build"][..]), ("previewd", &["preview", "app"])]
    {
        redstone.signal(daemon, Signal::SIGSTOP);
        let run = redstone.cli(command);
        redstone.ok(&["files", "app"]);
        redstone.signal(daemon, Signal::SIGKILL);
        assert!(run.status == 3 && run.failed_with("UNAVAILABLE").contains(daemon), "{run}");
        wait_until("the same command to work", || redstone.cli(command).status == 0);
    }
}
