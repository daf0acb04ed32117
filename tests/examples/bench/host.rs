//! What the kernel says of the host and of Redstone's processes.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use redstone_tests::{Redstone, Run};

/// The kernel counts CPU time in these.
const TICK_MS: f64 = 10.0;

fn megabytes(file: &str, label: &str) -> f64 {
    let text = fs::read_to_string(file).unwrap();
    let kib = text.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB")).unwrap();
    kib.trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}

pub fn pss_mb(pid: u64) -> f64 {
    megabytes(&format!("/proc/{pid}/smaps_rollup"), "Pss:")
}

/// All that no file backs, tmpfs included.
pub fn used_mb() -> f64 {
    ["AnonPages:", "Shmem:", "SUnreclaim:", "PageTables:"]
        .map(|it| megabytes("/proc/meminfo", it))
        .iter()
        .sum()
}

/// The home, and the engine's volumes, which hold the layers.
pub fn disk_mb(redstone: &Redstone) -> f64 {
    let volumes = redstone.engine.docker(&["info", "--format={{.DockerRootDir}}/volumes"]);
    let mut du = redstone.program("du");
    let used = Run::of(du.args(["-sxB1000", &volumes]).arg(&redstone.home)).stdout;
    let kb = used.lines().map(|line| line.split_once('\t').unwrap().0.parse::<f64>().unwrap());
    kb.sum::<f64>() / 1000.0
}

fn daemons(redstone: &Redstone) -> Vec<u64> {
    let status = redstone.ok(&["status"]);
    let processes = status["daemons"].as_array().unwrap().iter().chain([&status]);
    processes.map(|process| process["pid"].as_u64().unwrap()).collect()
}

pub fn daemons_mb(redstone: &Redstone) -> f64 {
    daemons(redstone).into_iter().map(pss_mb).sum()
}

pub fn allocated_mb(redstone: &Redstone) -> f64 {
    let of = |pid| megabytes(&format!("/proc/{pid}/smaps_rollup"), "Pss_Anon:");
    daemons(redstone).into_iter().map(of).sum()
}

fn ticks(line: &str, fields: &[usize]) -> f64 {
    let all = Vec::from_iter(line.split_whitespace());
    fields.iter().map(|field| all[*field].parse::<f64>().unwrap()).sum()
}

/// How much CPU time the six processes take during `work`.
pub fn daemons_cpu_ms(redstone: &Redstone, work: impl FnOnce()) -> f64 {
    let pids = daemons(redstone);
    let of =
        |pid: &u64| ticks(&fs::read_to_string(format!("/proc/{pid}/stat")).unwrap(), &[13, 14]);
    let before: f64 = pids.iter().map(of).sum();
    work();
    (pids.iter().map(of).sum::<f64>() - before) * TICK_MS
}

/// The CPU time that the whole host has used.
pub fn cpu_ms() -> f64 {
    ticks(&fs::read_to_string("/proc/stat").unwrap(), &[1, 2, 3, 6, 7]) * TICK_MS
}

/// Waits for what one contender does in the background, which must not slow the next.
pub fn settle() {
    for _ in 0..60 {
        let before = cpu_ms();
        sleep(Duration::from_millis(300));
        if cpu_ms() - before <= 4.0 * TICK_MS {
            return;
        }
    }
}
