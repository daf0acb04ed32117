//! Seeded random kills under a writer that records each acknowledged commit, on SQLite and on
//! PostgreSQL. Snapshots are taken and tables are read beside it, and none may show half a commit.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal::SIGKILL, kill};
use nix::unistd::Pid;
use rand::prelude::*;
use redstone_common::Daemon;
use serde_json::{Value, json};

use super::running;
use crate::sql_app::SqlApp;
use crate::{OwnEngine, Redstone, wait_for, wait_until};

const BALANCE: &str = "SELECT (SELECT count(*) FROM debits) - (SELECT count(*) FROM credits)";
/// So many of the latest are restored at the end.
const SNAPSHOTS_CHECKED: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Victim {
    Server(usize),
    DatabaseSandbox,
    /// The postmaster or one of its children.
    DatabaseProcess,
    Daemon(Daemon),
    Engine,
}

struct Ledger {
    app: SqlApp,
    acknowledged: Mutex<Vec<u64>>,
    /// Each with how many commits had been acknowledged before it was asked for.
    snapshots: Mutex<Vec<(String, usize)>>,
    reads: Mutex<usize>,
}

/// Prints its figures, and panics at the first fault. `runtime` is `sandbox.runtime`.
pub fn run(kills: u32, seed: u64, runtime: &str) {
    let (began, mut engine) = (Instant::now(), OwnEngine::start());
    let redstone =
        Redstone::prepare().on(&engine.first()).set("sandbox.runtime", runtime).started();
    let ledgers = [("sqlite", false), ("postgres", true)].map(|(name, with_postgres)| {
        let app = SqlApp::start(&redstone, name, with_postgres);
        app.sql("CREATE TABLE debits (n bigint PRIMARY KEY, note text)");
        app.sql("CREATE TABLE credits (n bigint PRIMARY KEY)");
        let (acknowledged, snapshots, reads) = Default::default();
        Ledger { app, acknowledged, snapshots, reads }
    });
    let over = AtomicBool::new(false);
    thread::scope(|scope| {
        for ledger in &ledgers {
            scope.spawn(|| (1..).take_while(|_| !over.load(Relaxed)).for_each(|n| ledger.write(n)));
            scope.spawn(|| {
                while !over.load(Relaxed) {
                    ledger.look_on(&redstone);
                }
            });
        }
        let havoc = scope.spawn(|| {
            let mut random = StdRng::seed_from_u64(seed);
            for victim in victims(&mut random).take(kills as usize).collect::<Vec<_>>() {
                thread::sleep(Duration::from_millis(random.random_range(0..300)));
                println!("killing {victim:?}");
                strike(victim, &redstone, &mut engine, &ledgers, &mut random);
                ledgers.iter().for_each(Ledger::await_a_commit);
            }
            wait_until("a snapshot and a read of each app", || {
                ledgers.iter().all(Ledger::was_seen)
            });
        });
        let ended = havoc.join();
        over.store(true, Relaxed);
        ended.unwrap();
    });
    ledgers.iter().for_each(|ledger| ledger.audit(&redstone));
    println!("{kills} kills lost no commit; {:.0?} in all", began.elapsed());
}

/// Every victim once in a random order, and so on.
fn victims(random: &mut StdRng) -> impl Iterator<Item = Victim> {
    let mut all = vec![Victim::Server(0), Victim::Server(1), Victim::Engine];
    all.extend([Victim::DatabaseSandbox, Victim::DatabaseProcess]);
    all.extend(Daemon::ALL.map(Victim::Daemon));
    std::iter::repeat_with(move || {
        all.shuffle(random);
        all.clone()
    })
    .flatten()
}

fn strike(
    victim: Victim,
    redstone: &Redstone,
    engine: &mut OwnEngine,
    ledgers: &[Ledger; 2],
    random: &mut StdRng,
) {
    // The first is the shim, whose death ends the sandbox.
    let processes = |ledger: &Ledger, of_database| {
        wait_for("a sandbox to kill", || {
            let container = ledger.app.container(redstone, of_database)?;
            let listed = redstone.engine.command().args(["top", &container, "-o", "pid"]).output();
            let listed = String::from_utf8(listed.ok()?.stdout).ok()?;
            let pids: Vec<i32> = listed.lines().filter_map(|pid| pid.trim().parse().ok()).collect();
            (!pids.is_empty()).then_some((container, pids))
        })
    };
    match victim {
        Victim::Server(index) => end(redstone, &processes(&ledgers[index], false).0),
        Victim::DatabaseSandbox => end(redstone, &processes(&ledgers[1], true).0),
        Victim::DatabaseProcess => {
            let (container, pids) = processes(&ledgers[1], true);
            // Under gVisor the listed numbers are not the host's.
            let is_postgres = |pid: &&i32| {
                let name = std::fs::read_to_string(format!("/proc/{pid}/comm"));
                redstone.settings()["sandbox"]["runtime"] == ""
                    && name.is_ok_and(|name| name == "postgres\n")
            };
            match pids.iter().filter(is_postgres).choose(random) {
                Some(pid) => drop(kill(Pid::from_raw(*pid), SIGKILL)),
                None => end(redstone, &container),
            }
        }
        Victim::Daemon(daemon) => {
            let dead = redstone.signal(daemon.name(), SIGKILL);
            running(redstone, daemon.name(), Some(dead));
        }
        Victim::Engine => {
            drop(engine.signal(SIGKILL));
            engine.restart();
            wait_until("Redstone to be ready", || redstone.ok(&["status"])["ready"] == true);
        }
    }
}

/// It may have ended by itself meanwhile.
fn end(redstone: &Redstone, container: &str) {
    redstone.engine.command().args(["kill", container]).output().unwrap();
}

impl Ledger {
    fn count(&self) -> usize {
        self.acknowledged.lock().unwrap().len()
    }

    fn write(&self, n: u64) {
        let note = "x".repeat(n as usize * 37 % 3000);
        let both =
            format!("INSERT INTO debits VALUES ({n}, '{note}'); INSERT INTO credits VALUES ({n})");
        match self.app.try_sql(&format!("BEGIN; {both}; COMMIT")) {
            Ok(_) => self.acknowledged.lock().unwrap().push(n),
            Err(_) => thread::sleep(Duration::from_millis(20)),
        }
    }

    /// Two, since one may have been answered before the kill.
    fn await_a_commit(&self) {
        let before = self.count();
        wait_until(&format!("{} to commit again", self.app.name), || self.count() > before + 1);
    }

    /// Reads as the Data tab does, and takes a snapshot. A kill may fail either.
    fn look_on(&self, redstone: &Redstone) {
        let read = redstone.cli(&["db", "query", self.app.name, BALANCE]);
        if read.status == 0 {
            assert_eq!(read.json()["rows"], json!([[0]]), "{} showed half a commit", self.app.name);
            *self.reads.lock().unwrap() += 1;
        }
        // Requested snapshots stay until they are deleted, and one too many would be refused.
        let history = redstone.cli(&["data", "history", self.app.name]).json();
        let checked = self.snapshots.lock().unwrap().clone();
        let checked = &checked[checked.len().saturating_sub(SNAPSHOTS_CHECKED)..];
        for id in history.as_array().into_iter().flatten().filter_map(|one| one["id"].as_str()) {
            if checked.iter().all(|(kept, _)| kept != id) {
                redstone.cli(&["data", "rm-snapshot", self.app.name, id]);
            }
        }
        let before = self.count();
        let taken = redstone.cli(&["data", "snapshot", self.app.name]).json();
        let id = taken["id"].as_str().map(|id| (id.to_owned(), before));
        self.snapshots.lock().unwrap().extend(id);
        thread::sleep(Duration::from_millis(300));
    }

    fn was_seen(&self) -> bool {
        *self.reads.lock().unwrap() > 0 && !self.snapshots.lock().unwrap().is_empty()
    }

    fn audit(&self, redstone: &Redstone) {
        let (name, commits) = (self.app.name, self.count());
        self.assert_holds(commits, "the data");
        let snapshots = self.snapshots.lock().unwrap();
        for (id, commits) in snapshots.iter().rev().take(SNAPSHOTS_CHECKED) {
            redstone.ok(&["data", "restore", name, id]);
            self.assert_holds(*commits, id);
        }
        let (snapshots, reads) = (snapshots.len(), self.reads.lock().unwrap());
        println!("{name}: {commits} commits, beside {snapshots} snapshots and {reads} reads");
    }

    fn assert_holds(&self, commits: usize, what: &str) {
        let name = self.app.name;
        let numbers = |sql: &str| -> BTreeSet<u64> {
            let rows = self.app.sql_once_back(sql);
            let number = |row: &Value| row[0].as_str().unwrap().parse().unwrap();
            rows.as_array().unwrap().iter().map(number).collect()
        };
        let stored = numbers("SELECT n FROM debits WHERE length(note) = n * 37 % 3000");
        let acknowledged = self.acknowledged.lock().unwrap();
        let lost: Vec<_> = acknowledged[..commits].iter().filter(|n| !stored.contains(n)).collect();
        assert!(lost.is_empty(), "{what} of {name} lacks the commits {lost:?}");
        assert!(stored == numbers("SELECT n FROM credits"), "{what} of {name} has half a commit");
        if name == "sqlite" {
            assert_eq!(self.app.sql("PRAGMA integrity_check"), json!([["ok"]]), "{what}");
        } else {
            // Every row has been read whole. Without a superuser, what is left to check is the index.
            let by_index =
                "SET enable_seqscan = off; SET enable_bitmapscan = off; SELECT n FROM debits";
            assert!(
                stored == numbers(&format!("{by_index} WHERE n > 0")),
                "{what} has a bad index"
            );
        }
    }
}
