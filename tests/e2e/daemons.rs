//! The supervisor and the confinement of the daemons, as the kernel and an operator see them.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use redstone_common::{Code, Daemon, Error, rpc};
use redstone_proto::health::{CheckRequest, health_client::HealthClient};
use redstone_proto::sandboxd::{MemoryRequest, sandboxes_client::SandboxesClient};
use redstone_tests::host::{self, is_alive};
use redstone_tests::{Engine, Redstone, Run, Value, block_on, http, json, wait_until};

fn program_names() -> impl Iterator<Item = &'static str> {
    ["redstone", "redstone-supervisor", "redstone-shim"]
        .into_iter()
        .chain(Daemon::ALL.map(Daemon::name))
}

fn pid(daemon: &Value) -> u32 {
    daemon["pid"].as_u64().unwrap() as u32
}

fn pids(redstone: &Redstone) -> [u32; Daemon::ALL.len()] {
    Daemon::ALL.map(|daemon| pid(&redstone.daemon(daemon.name())))
}

/// Starts the preview of a project that needs no packages.
fn live_preview(redstone: &Redstone) -> String {
    redstone.import("page", &[("index.html", "<h1>alive</h1>")]);
    redstone.preview("page")
}

fn wait_for_page(url: &str) {
    wait_until("the preview", || {
        http::try_request("GET", url, &[], "").is_ok_and(|page| page.text().contains("alive"))
    });
}

fn wait_for_successor(redstone: &Redstone, daemon: &str, old: u32) -> Value {
    redstone_tests::wait_for("a new process", || {
        Some(redstone.daemon(daemon)).filter(|now| now["state"] == "running" && pid(now) != old)
    })
}

/// Checks every thread of a daemon in `/proc`, and returns its uid.
fn assert_confined(daemon: &Value) -> u64 {
    let uid = daemon["uid"].as_u64().unwrap();
    for thread in fs::read_dir(format!("/proc/{}/task", pid(daemon))).unwrap() {
        // A thread of a pool may end between the listing and the reading.
        let Ok(status) = fs::read_to_string(thread.unwrap().path().join("status")) else {
            continue;
        };
        let none = "0000000000000000";
        for line in [
            format!("Uid:\t{uid}\t{uid}\t{uid}\t{uid}"),
            format!("CapInh:\t{none}\nCapPrm:\t{none}\nCapEff:\t{none}"),
            format!("CapAmb:\t{none}\nNoNewPrivs:\t1\nSeccomp:\t2"),
        ] {
            assert!(status.contains(&line), "{daemon} lacks {line}:\n{status}");
        }
    }
    assert!(daemon["confinement"]["landlock_abi"].as_u64() > Some(0), "{daemon}");
    uid
}

#[test]
fn started_as_root_each_daemon_has_its_own_uid_and_no_privilege() {
    assert!(geteuid().is_root(), "this test needs root");
    let redstone = Redstone::prepare().env("REDSTONE_AI_API_KEY", "sk-for-redstoned").started();
    let mut uids = BTreeSet::from([0]);
    for daemon in Daemon::ALL.map(|daemon| redstone.daemon(daemon.name())) {
        assert!(uids.insert(assert_confined(&daemon)), "{daemon}");
        let read = |file| fs::read_to_string(format!("/proc/{}/{file}", pid(&daemon))).unwrap();
        assert!(read("status").contains("CapBnd:\t0000000000000000"), "{daemon}");
        assert!(!read("environ").contains("REDSTONE") && !read("environ").contains("DOCKER"));
    }
    let [redstoned, ..] = pids(&redstone);
    assert_eq!(fs::read_link(format!("/proc/{redstoned}/root")).unwrap(), redstone.home);
    assert_eq!(redstone.config_file().metadata().unwrap().mode() & 0o777, 0o600);
    assert!(!redstone.log().contains("sk-for-redstoned"));
}

#[test]
fn started_by_an_ordinary_user_the_daemons_are_confined_and_status_says_what_is_missing() {
    let mut redstone = Redstone::prepare();
    redstone.up_as_an_ordinary_user();

    let uids = Daemon::ALL.map(|daemon| assert_confined(&redstone.daemon(daemon.name())));
    assert!(uids.iter().all(|uid| *uid == uids[0] && *uid != 0), "{uids:?}");
    assert!(redstone.ok(&["status"])["warnings"].to_string().contains("share one uid"));
    wait_for_page(&live_preview(&redstone));
}

#[test]
fn a_daemon_refuses_a_caller_that_the_table_does_not_list() {
    assert!(geteuid().is_root(), "this test needs root");
    let redstone = Redstone::start();
    // A link keeps the path short enough for a socket address.
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("socket");
    symlink(redstone.home.join(Daemon::Sandboxd.socket()), &socket).unwrap();
    block_on(async {
        let as_root = rpc::connect_at(socket);
        HealthClient::new(as_root.clone()).check(CheckRequest {}).await.unwrap();
        let refusal = SandboxesClient::new(as_root).get_memory(MemoryRequest {}).await.unwrap_err();
        assert_eq!(Error::from_peer("sandboxd", refusal).code, Code::PermissionDenied);
    });
    for socket in ["control.sock", "api.sock"] {
        let file = redstone.home.join("run").join(socket).metadata().unwrap();
        assert_eq!((file.uid(), file.mode() & 0o777), (0, 0o600), "{socket}");
    }
}

#[test]
fn a_killed_or_restarted_daemon_comes_back_with_the_same_data_and_preview() {
    let redstone = Redstone::start();
    let url = live_preview(&redstone);
    for name in Daemon::ALL.map(Daemon::name) {
        let killed = redstone.signal(name, Signal::SIGKILL);
        let successor = wait_for_successor(&redstone, name, killed);
        assert_eq!(successor["last_failure"], "was killed by SIGKILL");
        wait_for_page(&url);

        let restarted = redstone.ok(&["restart", name]);
        assert_eq!((&restarted["state"], &restarted["restarts"]), (&json!("running"), &json!(2)));
        assert!(!is_alive(pid(&successor)));
        wait_for_page(&url);
    }
    assert_eq!(redstone.cat("page", "index.html"), "<h1>alive</h1>");
    assert_eq!(redstone.cli(&["restart", "dockerd"]).status, 2);
}

#[test]
fn a_hung_daemon_is_replaced_while_status_keeps_working() {
    let redstone = Redstone::prepare().set("supervisor.hang_s", 6).started();
    let hung = redstone.signal("redstoned", Signal::SIGSTOP);
    let successor = wait_for_successor(&redstone, "redstoned", hung);
    assert_eq!(successor["last_failure"], "did not answer for 6s");
    assert!(!is_alive(hung));
    redstone.ok(&["ls"]);
}

#[test]
fn a_crash_loop_shows_in_status_and_fails_calls_and_a_stop_still_leaves_no_container() {
    let mut redstone = Redstone::prepare();
    let programs = redstone.scratch("bin");
    fs::create_dir(&programs).unwrap();
    for name in program_names() {
        let (from, to) = (host::binary(name), programs.join(name));
        fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop)).unwrap();
    }
    redstone.launch(redstone.program(programs.join("redstone")).arg("up").process_group(0));
    redstone.wait_until_ready();
    let url = live_preview(&redstone);

    fs::remove_file(programs.join("redstoned")).unwrap();
    symlink("/bin/false", programs.join("redstoned")).unwrap();
    redstone.signal("redstoned", Signal::SIGKILL);
    wait_until("a crash loop", || redstone.daemon("redstoned")["state"] == "crash_loop");
    assert_eq!(redstone.ok(&["status"])["ready"], false);
    assert_eq!(redstone.cli(&["ls"]).status, 3);
    assert!(
        redstone.cli(&["restart", "redstoned"]).failed_with("UNAVAILABLE").contains("status 1")
    );
    wait_for_page(&url);

    // Ctrl-C, as a terminal sends it: to the whole foreground group.
    redstone.signal("sandboxd", Signal::SIGKILL);
    killpg(Pid::from_raw(redstone.service().pid() as i32), Signal::SIGINT).unwrap();
    redstone.service().finish().succeeded();
    assert_eq!(redstone.containers(), [""; 0]);
}

#[test]
fn down_drains_in_order_and_returns_once_all_is_gone() {
    let mut redstone = Redstone::start();
    live_preview(&redstone);
    assert!(redstone.cli(&["up"]).failed_with("ALREADY_EXISTS").contains("redstone down"));
    assert!(!redstone.containers().is_empty());
    let pids = pids(&redstone);

    assert_eq!(redstone.ok(&["down"])["was_running"], true);
    assert!(!pids.into_iter().any(is_alive));
    assert_eq!(redstone.containers(), [""; 0]);
    let log = redstone.service().finish().succeeded().stderr;
    assert!(log.find("redstoned has stopped").unwrap() < log.find("sandboxd has stopped").unwrap());
    assert_eq!(redstone.cli(&["status"]).status, 3);
    assert_eq!(redstone.ok(&["down"])["was_running"], false);
}

#[test]
fn when_the_supervisor_dies_every_daemon_exits_and_the_next_start_carries_on() {
    let mut redstone = Redstone::start();
    live_preview(&redstone);
    let pids = pids(&redstone);
    redstone.service().signal(Signal::SIGKILL);
    wait_until("the daemons to exit", || !pids.into_iter().any(is_alive));
    assert_eq!(redstone.cli(&["status"]).status, 3);

    redstone.up();
    wait_for_page(&redstone.preview("page"));
    assert_eq!(redstone.containers().len(), 1);
}

#[test]
fn a_reload_restarts_only_whom_it_concerns_and_bad_settings_change_nothing() {
    let mut redstone = Redstone::start();
    redstone.configure("egress.allow", json!(["files.example"]));
    assert_eq!(redstone.ok(&["reload"])["restarted"], json!(["egressd"]));

    let before = pids(&redstone);
    redstone.configure("egress.allow", json!(["not a host"]));
    for command in [&["config", "check"][..], &["reload"]] {
        assert!(redstone.cli(command).failed_with("INVALID_CONFIG").contains("egress.allow"));
    }
    assert_eq!(pids(&redstone), before);

    redstone.configure("egress.allow", json!([]));
    redstone.ok(&["config", "check"]);
    redstone.service().signal(Signal::SIGHUP);
    wait_for_successor(&redstone, "egressd", before[Daemon::Egressd as usize]);
}

#[test]
fn a_console_on_the_previews_site_stops_the_start() {
    let mut redstone = Redstone::prepare()
        .set("api.public_url", "https://app.example.com")
        .set("preview.domain", "pv.example.com");
    assert!(redstone.cli(&["up"]).failed_with("INVALID_CONFIG").contains("one site"));
    redstone.configure("preview.domain", "example.net");
    redstone.up();
    assert_eq!(redstone.api_url(), "https://app.example.com");
}

#[test]
fn sandboxd_finds_an_engine_that_starts_later() {
    let mut redstone = Redstone::prepare();
    let (link, engine) = (redstone.scratch("engine.sock"), Engine::shared());
    let host = format!("unix://{}", link.display());
    redstone.launch(redstone.command().env("DOCKER_HOST", host).arg("up"));
    wait_until("a problem", || {
        let status = redstone.cli(&["status"]).json();
        status["daemons"][Daemon::Sandboxd as usize]["problem"].is_string()
            && status["ready"] == false
    });
    symlink(&engine.socket, link).unwrap();
    redstone.wait_until_ready();
    wait_for_page(&live_preview(&redstone));
}

#[test]
fn systemd_hears_of_readiness_reloads_and_the_stop_and_logs_can_be_json() {
    let mut redstone = Redstone::prepare().set("log.format", "json");
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("notify");
    let systemd = UnixDatagram::bind(&socket).unwrap();
    systemd.set_read_timeout(Some(redstone_tests::wait::DEADLINE)).unwrap();
    let hear = |expected: &str| {
        wait_until(expected, || {
            let mut message = [0; 512];
            let length = systemd.recv(&mut message).unwrap();
            String::from_utf8_lossy(&message[..length]).contains(expected)
        });
    };
    // systemd names the process that must feed the watchdog, and `exec` keeps that id.
    let mut unit = redstone.program("sh");
    unit.args(["-c", "WATCHDOG_PID=$$ exec \"$0\" up"]).arg(host::binary("redstone"));
    redstone.launch(unit.env("NOTIFY_SOCKET", socket).env("WATCHDOG_USEC", "3000000"));
    hear("READY=1");
    hear("STATUS=Ready at http://127.0.0.1:");
    hear("WATCHDOG=1");
    redstone.service().signal(Signal::SIGHUP);
    hear("RELOADING=1");
    hear("READY=1");
    redstone.service().signal(Signal::SIGTERM);
    hear("STOPPING=1");

    let Run { stdout, stderr, .. } = redstone.service().finish().succeeded();
    assert!(stdout.starts_with("Redstone is ready: API at http://127.0.0.1:"), "{stdout}");
    let lines: Vec<Value> =
        stderr.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().any(|line| line["message"] == "stopping" && line["level"] == "INFO"));
}
