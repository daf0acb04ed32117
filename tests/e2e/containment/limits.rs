//! Each limit of a sandbox, driven until the kernel or sandboxd says no, and measured.

use std::fs;
use std::time::Instant;

use redstone_common::doors::Door;
use redstone_common::ids::SandboxId;
use redstone_tests::{Redstone, Run, Value, http, json, wait_for, wait_until};

use super::rig::{Rig, assert_notice, command_lines, report, verdict};

pub const MIB: u64 = 1 << 20;
pub const STORAGE_MB: u64 = 16;
pub const MEMORY_MB: u64 = 192;
const PIDS: u64 = 48;

pub fn cramped(redstone: Redstone) -> Redstone {
    redstone.set("sandbox.storage_mb", STORAGE_MB).set("sandbox.memory_mb", MEMORY_MB)
}

/// Checks that a fixture got more than half of `limit`, no more than all, and then `error`.
#[track_caller]
pub fn assert_held(report: &Value, limit: u64, error: &str) {
    let total = report["total"].as_u64().unwrap();
    assert!(limit / 2 < total && total <= limit, "{report} under a limit of {limit}");
    assert_eq!(report["errors"], json!([error]));
}

/// The failed result of a build that takes `amount` of something.
#[track_caller]
pub fn exhaust(rig: &Rig, what: &str, amount: u64, setting: &str) -> Value {
    let result = rig.build("hostile", &format!("node exhaust.js {what} {amount}"));
    assert_eq!(result["status"], "failed", "{result:#}");
    assert_notice(&result, setting);
    result
}

#[test]
fn memory_and_processes_end_at_their_limits_and_the_result_names_them() {
    let rig = Rig::start(cramped(Redstone::prepare()).set("sandbox.pids", PIDS));
    rig.hostile_app("hostile", json!({}));
    rig.beside_a_bystander(|| {
        let modest =
            rig.build("hostile", "node exhaust.js memory 64 && node exhaust.js processes 8");
        assert_eq!((&modest["status"], &modest["notices"]), (&json!("passed"), &json!([])));

        let held = report(&exhaust(&rig, "memory", 1024, "sandbox.memory_mb"))["total"].as_u64();
        assert!((64..MEMORY_MB + STORAGE_MB).contains(&held.unwrap()), "{held:?} MiB");
        assert_held(&report(&exhaust(&rig, "processes", 500, "sandbox.pids")), PIDS, "EAGAIN");

        let url = rig.preview("hostile");
        let limits = &rig.inspect("hostile")["HostConfig"];
        assert_eq!([&limits["Memory"], &limits["MemorySwap"]], [(MEMORY_MB + STORAGE_MB) * MIB; 2]);
        let hog = http::request("POST", &format!("{url}exhaust?what=memory&amount=1024"), &[], "");
        assert_eq!(hog.status, 502);
        wait_until("the preview to fail", || rig.state("hostile") == "failed");
        assert_eq!(verdict(&http::get(&url)), (502, "crashed"));
        assert!(rig.ok(&["logs", "hostile"]).to_string().contains("sandbox.memory_mb"));
    });
}

/// A file of a process's control groups, under cgroup v1 or v2.
fn cgroup_file(pid: &Value, name: &str) -> Option<String> {
    fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap().lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        fs::read_to_string(format!("/sys/fs/cgroup/{controllers}{path}/{name}")).ok()
    })
}

/// Makes a dev server spin, and checks that the kernel holds it to `cpus`.
fn assert_throttled(rig: &Rig, project: &str, url: &str, cpus: f64) {
    let pid = &rig.inspect(project)["State"]["Pid"];
    let statistic = |name: &str| {
        let all = cgroup_file(pid, "cpu.stat").unwrap();
        all.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok())
    };
    let used_s = || match cgroup_file(pid, "cpuacct.usage") {
        Some(nanoseconds) => nanoseconds.trim().parse::<f64>().unwrap() / 1e9,
        None => statistic("usage_usec").unwrap() / 1e6,
    };
    assert_eq!(http::get(&format!("{url}spin")).status, 200);
    let (began, before, throttled) = (Instant::now(), used_s(), statistic("nr_throttled").unwrap());
    wait_until("the kernel to throttle it", || {
        statistic("nr_throttled").unwrap() > throttled + 15.
    });
    let share = (used_s() - before) / began.elapsed().as_secs_f64();
    // The kernel's accounting periods do not begin and end with the measurement.
    assert!(0. < share && share < cpus * 1.5, "it used {share} CPUs");
}

#[test]
fn a_spinning_app_gets_no_more_than_its_share_of_cpu() {
    let rig = Rig::start(Redstone::prepare().set("sandbox.cpus", 0.1));
    rig.hostile_app("hostile", json!({}));
    assert_throttled(&rig, "hostile", &rig.preview("hostile"), 0.1);
}

#[test]
fn storage_ends_at_its_bytes_and_files_and_a_full_install_leaves_no_layer() {
    let rig = Rig::start(cramped(Redstone::prepare()));
    rig.hostile_app("hostile", json!({}));
    rig.beside_a_bystander(|| {
        let modest = rig.build("hostile", "node exhaust.js bytes 1 && node exhaust.js files 100");
        assert_eq!(modest["status"], "passed", "{modest:#}");
        let bytes = exhaust(&rig, "bytes", 256, "sandbox.storage_mb");
        assert_held(&report(&bytes), STORAGE_MB * MIB, "ENOSPC");
        let files = exhaust(&rig, "files", 50_000, "sandbox.storage_mb");
        assert_held(&report(&files), STORAGE_MB * MIB / 4096, "ENOSPC");

        let install = |version: &str, script: &str| {
            rig.publish_hostile(version, script);
            let result = rig.cli(&["packages", "add", "hostile", &format!("hostile@{version}")]);
            assert_eq!(result.json()["status"], "failed", "{result}");
            assert_notice(&result.json(), "sandbox.storage_mb");
            result.json()
        };
        let full = install("1.0.0", "node exhaust.js bytes 256");
        assert_held(&report(&full), 2 * STORAGE_MB * MIB, "ENOSPC");
        // This takes no room in a tmpfs, but would in the layer.
        install("2.0.0", "truncate --size=1G sparse");
        wait_until("both layers to be removed", || rig.volumes().is_empty());
    });
}

#[test]
fn output_is_cut_exactly_at_its_limit_and_no_log_grows_with_it() {
    let rig = Rig::start(Redstone::prepare().set("sandbox.output_kb", 4));
    rig.hostile_app("hostile", json!({}));
    rig.beside_a_bystander(|| {
        for (bytes, gap) in [(4096, 0), (4097, 1), (20_004_096, 20_000_000)] {
            let result = rig.build("hostile", &format!("node exhaust.js output {bytes}"));
            let [stdout, stderr] = ["stdout", "stderr"].map(|name| result[name].as_str().unwrap());
            assert!(stdout.ends_with("only on stdout\n") && !stdout.contains("eee"), "{stdout}");
            let kept = stderr.replace(&format!("\n[{gap} bytes left out]\n"), "");
            assert!(kept.len() == 4096 && kept.starts_with('<') && kept.ends_with('>'), "{stderr}");
            assert_eq!(
                (&result["status"], &result["truncated"]),
                (&json!("passed"), &json!(gap > 0))
            );
        }

        let url = rig.preview("hostile");
        assert_eq!(http::get(&format!("{url}exhaust?what=output&amount=8000000")).status, 200);
        let container = &rig.containers_of("hostile")[0];
        let kept = Run::of(rig.engine.command().args(["logs", container])).succeeded().stderr.len();
        assert!(0 < kept && kept as u64 <= 2 * MIB, "the engine keeps {kept} bytes");
        let log = wait_for("the flood to reach the log", || {
            let log = rig.ok(&["logs", "hostile"])["text"].as_str()?.to_owned();
            log.contains("eee").then_some(log)
        });
        assert!(log.len() <= 4096, "{} bytes", log.len());
    });
}

/// Runs tests that never end, and then looks for survivors.
pub fn assert_timeout_kills_all(rig: &Rig) {
    let mark = format!("600.{}1", rig.listener.local_addr().unwrap().port());
    let scripts = json!({"test": format!("node exhaust.js time {mark}"), "build": "true"});
    rig.hostile_app("endless", json!({"scripts": scripts}));
    assert_notice(&rig.time_out("endless"), "timeout.test_s");
    assert!(!command_lines().any(|line| line.contains(&mark)));
    assert_eq!(rig.containers_of("endless"), [""; 0]);
    assert_eq!(rig.ok(&["run", "endless", "build"])["timed_out"], false);
}

#[test]
fn a_timeout_kills_even_what_ignores_signals_or_has_left_its_session() {
    assert_timeout_kills_all(&Rig::start(Redstone::prepare()));
}

#[test]
fn a_limit_that_is_switched_off_becomes_its_default_in_the_container() {
    let off = Redstone::prepare().set("sandbox.pids", -1).set("sandbox.memory_mb", 0);
    let rig = Rig::start(off.set("sandbox.cpus", "unlimited").set("sandbox.storage_mb", 32));
    let warnings = rig.ok(&["status"])["warnings"].to_string();
    let warned = ["pids", "memory_mb", "cpus", "storage_mb"]
        .map(|key| warnings.contains(&format!("sandbox.{key}")));
    assert_eq!(warned, [true, true, true, false], "{warnings}");

    rig.hostile_app("hostile", json!({}));
    rig.preview("hostile");
    let container = rig.inspect("hostile");
    assert_eq!(cgroup_file(&container["State"]["Pid"], "pids.max").unwrap(), "256\n");
    assert_eq!(container["HostConfig"]["Memory"], (1024 + 32) * MIB);
    assert_eq!(container["HostConfig"]["CpuQuota"], 200_000);
}

#[test]
fn an_app_that_uses_up_its_inotify_instances_leaves_anothers_alone() {
    /// Where a host allows more, taking them all would cost it too much memory.
    const MOST: u64 = 2048;
    let rig = Rig::start(Redstone::prepare().set("sandbox.pids", MOST + 64));
    let [hoarder, other] = ["hoarder", "other"].map(|name| {
        rig.hostile_app(name, json!({}));
        rig.preview(name)
    });
    let ask = |url: &str, route: &str| http::get(&format!("{url}{route}")).json();
    // First, so that a shared uid is never exhausted.
    assert_ne!(ask(&hoarder, "user")["uid"], ask(&other, "user")["uid"]);

    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_instances").unwrap();
    let limit: u64 = limit.trim().parse().unwrap();
    if limit <= MOST {
        let said = ask(&hoarder, &format!("hoard-inotify?count={}", limit + 1));
        assert!(said.to_string().contains("tail"), "{said}");
        assert_eq!(ask(&hoarder, "watch"), "EMFILE");
    }
    assert_eq!(ask(&other, "watch"), "ok");
}

#[test]
fn sandboxd_makes_no_more_sandboxes_than_its_settings_call_for() {
    let few = Redstone::prepare().set("preview.max_live", 1).set("preview.warm_pool", 0);
    let redstone = few.set("apps.max_awake", 1).set("sandbox.max_jobs", 1).started();
    redstone.import("app", &[("package.json", r#"{"scripts": {"build": "true"}}"#)]);
    // sandboxd counts sandboxes by these folders, which the reaper may take at any moment.
    let refusal = wait_for("a refusal", || {
        for _ in 0..44 {
            let folder = Door::Files.folder(&SandboxId::random());
            fs::create_dir(redstone.home.join(folder)).unwrap();
        }
        Some(redstone.cli(&["run", "app", "build"])).filter(|run| run.status != 0)
    });
    assert!(refusal.failed_with("UNAVAILABLE").contains("there are 44 sandboxes"), "{refusal}");
    wait_until("the reaper to make room", || redstone.cli(&["run", "app", "build"]).status == 0);
}
