//! Every metric, this process's values of them, and Prometheus's text format.
//!
//! A daemon sends only numbers under names from this table, so it cannot write lines of its own
//! into the page, or speak for another daemon.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{LazyLock, Mutex, MutexGuard};

use redstone_proto::health::Sample;

use crate::{Daemon, lock};

macro_rules! metrics {
    ($($metric:ident: $kind:ident $name:ident $({$label:ident})? $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Metric { $($metric,)* }

        const TABLE: &[Row] = &[$(Row {
            name: concat!("redstone_", stringify!($name)),
            kind: stringify!($kind),
            label: stringify!($($label)?),
            help: $help,
        },)*];
    };
}

metrics! {
    Up: gauge up "1 if the daemon answers.";
    Problem: gauge problem "1 if it reports a problem, such as an engine that does not answer.";
    StartTime: gauge start_time_seconds "When its process started. It changes with each restart.";
    Cpu: counter cpu_seconds_total "CPU time that it has used.";
    PeakMemory: gauge peak_memory_bytes "The most memory that it has had resident.";
    Calls: counter grpc_calls_total {result} "Calls on its Unix sockets, served or refused.";
    Previews: gauge previews {state} "Previews that are starting, running, dormant or failed.";
    Apps: gauge apps {state} "Apps that are published or have been, by their state.";
    Domains: gauge domains {state} "Custom domains, by their state.";
    TasksRunning: gauge tasks_running "Agent tasks that are under way.";
    TasksQueued: gauge tasks_queued "Agent tasks that wait for another task of their project.";
    TaskCost: counter task_cost_total {key} "What ended tasks cost, on the server's key or on callers' own.";
    Tasks: counter tasks_total {status} "Agent tasks that have ended.";
    Trials: gauge trials_running "Instances of apps that run for the agent.";
    Standbys: gauge standbys "Checks and installs for which sandboxes stand by, or are about to.";
    EarlyChecks: counter early_checks_total {stage} "Checks that were started while a model wrote, and those of them that were used.";
    Sandboxes: counter sandboxes_total {operation} "Sandboxes that the engine was asked for.";
    Jobs: counter sandbox_exits_total {outcome} "Ended jobs: passed, failed, cancelled, timed_out or out_of_memory.";
    Volumes: gauge volumes_attached "Data volumes that sandboxes have.";
    DataSnapshots: counter data_snapshots_total "Snapshots that were taken of data volumes.";
    WritersStopped: counter data_writers_stopped_total {reason} "Sandboxes that were stopped for volume_full or disk_full.";
    DataBytes: gauge data_bytes {of} "What apps' data takes up, as last measured, and its snapshots.";
    DataFailures: counter data_failures_total {operation} "Snapshots, exports and imports of data that failed.";
    Backups: counter backups_total {result} "Scheduled backups: ok, partial or failed.";
    BackupTime: gauge backup_time_seconds "When the newest scheduled backup was begun, or 0 if there is none.";
    Tunnels: counter egress_tunnels_total {decision} "Outbound connections, allowed or denied.";
    EgressBytes: counter egress_bytes_total "Bytes that those connections carried.";
    Grants: gauge broker_grants "Sandboxes whose broker door is open.";
    BrokerCalls: counter broker_calls_total {decision} "Apps' and builds' calls to outside hosts, allowed or refused.";
    BrokerBytes: counter broker_bytes_total "Bytes that those calls carried.";
    Connections: gauge preview_connections "HTTP connections that browsers have open.";
    Responses: counter preview_responses_total {source} "Responses, from the app or from the page of that name.";
}

struct Row {
    name: &'static str,
    kind: &'static str,
    /// Empty if it has none besides `daemon`.
    label: &'static str,
    help: &'static str,
}

/// The most values of one metric that are taken from one daemon.
const MOST_SERIES: usize = 64;

static PROCESS_STATUS: LazyLock<Option<File>> =
    LazyLock::new(|| File::open("/proc/self/status").ok());
static VALUES: [Mutex<BTreeMap<String, f64>>; TABLE.len()] =
    [const { Mutex::new(BTreeMap::new()) }; TABLE.len()];

fn values(row: usize) -> MutexGuard<'static, BTreeMap<String, f64>> {
    lock(&VALUES[row])
}

impl Metric {
    /// `label` must come from a fixed set, and is empty for a metric that has none.
    pub fn add(self, label: &str, amount: f64) {
        let mut values = values(self as usize);
        match values.get_mut(label) {
            Some(value) => *value += amount,
            None => drop(values.insert(label.into(), amount)),
        }
    }

    pub fn count(self, label: &str) {
        self.add(label, 1.0);
    }

    /// Raises a gauge by one for as long as the result lives.
    #[must_use]
    pub fn hold(self) -> Held {
        self.count("");
        Held(self)
    }

    /// A value that is measured when it is asked for, and not kept.
    pub fn sample(self, label: &str, value: f64) -> Sample {
        Sample { name: TABLE[self as usize].name.into(), label: label.into(), value }
    }
}

pub struct Held(Metric);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.add("", -1.0);
    }
}

/// All that this process has counted, and what the kernel has counted of it.
pub fn samples() -> Vec<Sample> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let mut samples = Vec::new();
    for (number, row) in TABLE.iter().enumerate() {
        for (label, value) in values(number).clone() {
            samples.push(Sample { name: row.name.into(), label, value });
        }
    }
    if let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) {
        let microseconds = (usage.user_time() + usage.system_time()).num_microseconds();
        samples.push(Metric::Cpu.sample("", microseconds as f64 / 1e6));
    }
    samples.extend(peak_memory_kib().map(|kib| Metric::PeakMemory.sample("", kib * 1024.0)));
    samples
}

/// Must come before confinement, which closes `/proc`.
pub fn open_process_status() {
    LazyLock::force(&PROCESS_STATUS);
}

/// Not `getrusage`'s, which starts from the supervisor's peak.
fn peak_memory_kib() -> Option<f64> {
    let mut status = [0; 4096];
    let length = PROCESS_STATUS.as_ref()?.read_at(&mut status, 0).ok()?;
    let (_, rest) = str::from_utf8(&status[..length]).ok()?.split_once("VmHWM:")?;
    rest.split_whitespace().next()?.parse().ok()
}

/// Leaves out whatever the table does not describe.
pub fn render(daemons: &[(Daemon, Vec<Sample>)]) -> String {
    let is_word = |label: &str| {
        label.len() <= 32 && label.bytes().all(|b| b.is_ascii_lowercase() || b"_-".contains(&b))
    };
    let mut text = String::new();
    for Row { name, kind, label, help } in TABLE {
        let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}");
        for (daemon, samples) in daemons {
            let sound = samples.iter().filter(|sample| {
                let is_labelled = sample.label.is_empty() == label.is_empty();
                sample.name == *name && is_labelled && is_word(&sample.label)
            });
            // One repeated series would make Prometheus drop the whole page.
            let series: BTreeMap<_, _> = sound.map(|one| (&one.label, one.value)).collect();
            for (word, value) in series.into_iter().take(MOST_SERIES) {
                let more = if word.is_empty() { "".into() } else { format!(",{label}=\"{word}\"") };
                let _ = writeln!(text, "{name}{{daemon=\"{daemon}\"{more}}} {value}");
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn lines(samples: Vec<Sample>) -> Vec<String> {
        let page = render(&[(Daemon::Previewd, samples)]);
        page.lines().filter(|line| !line.starts_with('#')).map(String::from).collect()
    }

    #[test]
    fn counters_add_up_and_a_held_gauge_falls_again() {
        Metric::Responses.count("app");
        Metric::Responses.add("app", 2.0);
        let (_kept, dropped) = (Metric::Connections.hold(), Metric::Connections.hold());
        drop(dropped);
        let lines = lines(samples()).join("\n");
        assert!(lines.contains(r#"_responses_total{daemon="previewd",source="app"} 3"#), "{lines}");
        assert!(lines.contains(r#"redstone_preview_connections{daemon="previewd"} 1"#), "{lines}");
    }

    #[test]
    fn the_guide_lists_every_metric() {
        let guide = include_str!("../../docs/operating.md");
        TABLE
            .iter()
            .for_each(|row| assert!(guide.contains(&format!("`{}`", row.name)), "{}", row.name));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_daemon_cannot_write_lines_of_its_own(junk in "[a-z]{0,3}[\"\n\\\\{} ][a-z\"\n]{0,8}") {
            let good = Metric::Responses.sample("app", 1.0);
            let named = Sample { name: format!("{}{junk}", good.name), ..good.clone() };
            let all = vec![Metric::Responses.sample(&junk, 1.0), named, good.clone(), good];
            let expected = r#"redstone_preview_responses_total{daemon="previewd",source="app"} 1"#;
            prop_assert_eq!(lines(all), [expected]);
        }
    }
}
