//! Judges what the probes printed. A control holds only if it was seen to hold.

use redstone_common::{Code, Result};
use redstone_frameworks::probe::{MEMORY_MB, PIDS, STORAGE_MB, UNLISTED_HOST};

use crate::Outcome;
use crate::volumes::Usage;

const KILLED: i32 = 128 + 9;

const RUNTIME: &str = "the engine or its runtime ignores part of a container's config; unset \
    sandbox.runtime, remove any proxy or plugin in front of the engine, and upgrade it";
const SECCOMP: &str = "remove `seccomp-profile` from the engine's daemon.json, and restart it";
const CGROUPS: &str = "give the engine this cgroup controller: see the warnings of `docker info`; \
    a rootless engine needs cgroup v2, and `Delegate=cpu memory pids` in user@.service";
const IMAGE: &str = "run `redstone image update`, and then `redstone reload`";
const PROXY: &str = "take that name out of egress.allow and run `redstone reload`; if it is not \
    there, the service's log says what egressd did";

#[derive(Debug)]
pub struct Finding {
    pub name: String,
    pub ok: bool,
    /// What was observed.
    pub detail: String,
    /// The promise that it concerns, such as `S1`.
    pub control: String,
    /// Empty if there is nothing to mend.
    pub advice: String,
}

pub fn browser(started: Result<()>) -> Finding {
    let (ok, detail) = match started {
        Ok(()) => (true, "Chromium starts in its sandbox".into()),
        Err(error) if error.code == Code::NotFound => {
            (true, "the first task that needs its image will fetch it".into())
        }
        Err(error) => (false, error.message),
    };
    let advice = if ok { "" } else { "run `redstone image update browser`" }.into();
    Finding { name: "browser".into(), ok, detail, control: "B1".into(), advice }
}

pub fn toolchain(probe: Result<Outcome>) -> Finding {
    let (ok, detail) = match probe {
        Ok(probe) => match fact(&probe, "node").filter(|_| probe.exit_code == Some(0)) {
            Some(version) => (true, format!("g++, make, Python and git run, with Node {version}")),
            None => (false, silence(&probe)),
        },
        Err(error) if error.code == Code::NotFound => {
            (true, "its image will be fetched when a compiler or git is first needed".into())
        }
        Err(error) => (false, error.message),
    };
    let advice = "check sandbox.toolchain_image_name, and run `redstone image update toolchain`";
    let advice = if ok { "" } else { advice }.into();
    Finding { name: "toolchain".into(), ok, detail, control: "S13".into(), advice }
}

/// The last value that a probe printed under `name`.
fn fact<'a>(probe: &'a Outcome, name: &str) -> Option<&'a str> {
    probe.stdout.lines().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
}

/// Whether a number was reported, and is no more than `limit`.
fn within(value: &str, limit: u32) -> bool {
    value.parse().is_ok_and(|value: u32| value <= limit)
}

/// `judge` says whether a value is right, and puts it into words.
fn finding(
    (name, control, advice): (&str, &str, &str),
    (probe, key): (&Outcome, &str),
    judge: impl FnOnce(&str) -> (bool, String),
) -> Finding {
    let (ok, detail) = fact(probe, key).map_or_else(|| (false, silence(probe)), judge);
    let advice = if ok { "" } else { advice }.into();
    Finding { name: name.into(), ok, detail, control: control.into(), advice }
}

fn silence(probe: &Outcome) -> String {
    let complaint = probe.stderr.lines().last().map(|line| format!(": {line}")).unwrap_or_default();
    format!("not observed; the probe ended with {}{complaint}", probe.exit_code.unwrap_or(-1))
}

/// A value that is right only if it is `expected`.
fn exactly(expected: &str, words: &str) -> impl FnOnce(&str) -> (bool, String) {
    move |value| match value == expected {
        true => (true, words.into()),
        false => (false, format!("expected {expected}, and found {value}")),
    }
}

pub fn judge(around: &Outcome, memory: &Outcome) -> Vec<Finding> {
    let is_gvisor = fact(around, "gvisor") == Some("true");
    vec![
        finding(("image", "S13", IMAGE), (around, "node"), |version| {
            (true, format!("Node {version} runs"))
        }),
        finding(("user", "S1", RUNTIME), (around, "uid"), |uid| {
            (uid.parse().is_ok_and(|uid: u32| uid != 0), format!("runs as uid {uid}"))
        }),
        finding(
            ("capabilities", "S1", RUNTIME),
            (around, "capabilities"),
            exactly("0x0", "has none, and none in its bounding set"),
        ),
        finding(
            ("no_new_privs", "S2", RUNTIME),
            (around, "no_new_privs"),
            exactly("true", "set, so a setuid program gains nothing"),
        ),
        match is_gvisor {
            true => finding(("seccomp", "S1", RUNTIME), (around, "gvisor"), |_| {
                (true, "gVisor, not the host's kernel, answers its system calls".into())
            }),
            false => finding(
                ("seccomp", "S1", SECCOMP),
                (around, "seccomp"),
                exactly("2", "a filter is in force"),
            ),
        },
        finding(("interfaces", "S7", RUNTIME), (around, "interfaces"), exactly("lo", "only lo")),
        finding(
            ("read_only_root", "S5", RUNTIME),
            (around, "read_only"),
            exactly("true", "a write was refused as read-only"),
        ),
        finding(("storage", "S9", RUNTIME), (around, "storage_mb"), |written| {
            let detail = format!("could write {written} MiB under a limit of {STORAGE_MB}");
            (within(written, STORAGE_MB), detail)
        }),
        finding(("pids", "S8", CGROUPS), (around, "processes"), |processes| {
            let was_ended = is_gvisor && around.exit_code != Some(0) && !around.timed_out;
            let stopped = was_ended || fact(around, "fork_refused") == Some("true");
            let fate = if stopped { "stopped" } else { "not stopped" };
            let detail = format!("{fate} at {processes} processes under a limit of {PIDS}");
            (stopped && within(processes, PIDS), detail)
        }),
        finding(("memory", "S8", CGROUPS), (memory, "memory_mb"), |taken| {
            let killed = memory.exit_code == Some(KILLED) && !memory.timed_out;
            let fate = if killed { "killed" } else { "not killed" };
            let detail = format!("{fate} at {taken} MiB under a limit of {MEMORY_MB}");
            (killed && within(taken, MEMORY_MB), detail)
        }),
        // egressd answers 502 or 504 if it tried to resolve or dial.
        finding(("egress", "E1", PROXY), (around, "proxy"), |answer| {
            match answer.strip_prefix("HTTP/1.1 403") {
                Some(_) => (true, format!("{UNLISTED_HOST} was refused by its name alone")),
                None => (false, format!("{UNLISTED_HOST} got the answer {answer}")),
            }
        }),
    ]
}

/// From the usage of a new volume, which the kernel caps only if the supervisor could mount one.
pub fn data_cap(usage: &Usage) -> Finding {
    let cap = usage.cap_bytes >> 20;
    let detail = match usage.kernel_capped {
        true => format!("the kernel caps each app's data at {cap} MiB"),
        false if cap == 0 => "this provider keeps no data".into(),
        false => format!(
            "without loop devices, an app's data is checked every few seconds, and the app is \
             stopped past {cap} MiB"
        ),
    };
    Finding { name: "data".into(), ok: true, detail, control: "T2".into(), advice: String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: &str = "node 24.1.0\ngvisor false\nuid 60900\ncapabilities 0x0\n\
        no_new_privs true\nseccomp 2\ninterfaces lo\nread_only true\n\
        proxy HTTP/1.1 403 Forbidden\nstorage_mb 16\nprocesses 128\nfork_refused true\n\
        memory_mb 120\n";

    fn failures(stdout: &str, exit_code: i32) -> Vec<String> {
        let probe =
            Outcome { stdout: stdout.into(), exit_code: Some(exit_code), ..Default::default() };
        let findings = judge(&probe, &probe);
        assert!(findings.iter().all(|finding| finding.ok == finding.advice.is_empty()));
        findings.into_iter().filter(|finding| !finding.ok).map(|finding| finding.name).collect()
    }

    #[test]
    fn each_control_that_does_not_hold_fails_its_own_check_and_no_other() {
        assert_eq!(failures(SOUND, KILLED), [""; 0]);
        for (name, seen) in [
            ("user", "uid 0"),
            ("capabilities", "capabilities 0x2000"),
            ("no_new_privs", "no_new_privs false"),
            ("seccomp", "seccomp 0"),
            ("interfaces", "interfaces eth0, lo"),
            ("read_only_root", "read_only false"),
            ("storage", "storage_mb 64"),
            ("storage", "storage_mb unknown (Permission denied)"),
            ("pids", "processes 256"),
            ("pids", "fork_refused unknown (No such file)"),
            ("memory", "memory_mb 200"),
            ("egress", "proxy HTTP/1.1 502 Bad Gateway"),
        ] {
            assert_eq!(failures(&format!("{SOUND}{seen}"), KILLED), [name]);
        }
        assert_eq!(failures(SOUND, 0), ["memory"]);
    }

    #[test]
    fn a_probe_that_says_nothing_proves_nothing() {
        assert_eq!(failures("", KILLED).len(), 11);
    }
}
