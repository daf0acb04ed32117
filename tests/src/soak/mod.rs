//! Mixed work under seeded random kills, after which nothing may have leaked.
//!
//! A process that was just killed has no leak to show. So each round spares one daemon, which is
//! measured at rest before and after it has watched its peers die. So is the supervisor throughout.

pub mod commits;
pub mod turns;
mod usage;
mod work;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::prelude::*;
use redstone_common::Daemon;

use self::usage::Usage;
pub use self::work::blames_a_helper;
use self::work::{JOBS, Work};
use crate::{Redstone, wait_for, wait_until};

/// After this many kills of one daemon, `redstone restart` ends the supervisor's growing backoff.
const KILLS_TO_A_RESET: u32 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub kills: u32,
    pub rounds: u32,
    /// Fixes the victims and the pauses between them.
    pub seed: u64,
}

/// Prints its figures, and panics at the first fault.
pub fn run(plan: Plan) {
    let (began, mut random) = (Instant::now(), StdRng::seed_from_u64(plan.seed));
    let mut work = Work::start(plan.kills);
    let supervisor = work.redstone.service().pid();
    let redstone = &work.redstone;
    work.come_to_rest();
    let supervisor_at_first = Usage::of(supervisor);
    println!("{plan:?}");
    for (round, spared) in (0..plan.rounds).zip(Daemon::ALL.map(Daemon::name).into_iter().cycle()) {
        let pid = running(redstone, spared, None);
        let before = Usage::of(pid);
        let kills = plan.kills / plan.rounds + u32::from(round < plan.kills % plan.rounds);
        while_working(&work, || kill_at_random(redstone, spared, kills, &mut random));
        work.come_to_rest();
        assert_eq!(running(redstone, spared, None), pid, "{spared} did not outlive its peers");
        before.assert_flat(pid, spared, kills);
    }
    supervisor_at_first.assert_flat(supervisor, "supervisor", plan.kills);
    work.finish();
    println!("no container, volume or socket leaked; {:.0?} in all", began.elapsed());
}

fn while_working(work: &Work, havoc: impl FnOnce() + Send) {
    let over = AtomicBool::new(false);
    thread::scope(|scope| {
        for job in JOBS {
            let over = &over;
            scope.spawn(move || {
                while !over.load(Ordering::Relaxed) {
                    work.attempt(job);
                    thread::sleep(Duration::from_millis(200));
                }
            });
        }
        let ended = scope.spawn(havoc).join();
        over.store(true, Ordering::Relaxed);
        ended.unwrap();
    });
}

fn kill_at_random(redstone: &Redstone, spared: &str, kills: u32, random: &mut StdRng) {
    let daemons = Daemon::ALL.map(Daemon::name).into_iter();
    let mut victims: Vec<_> =
        daemons.filter(|name| *name != spared).map(|name| (name, 0, None)).collect();
    for _ in 0..kills {
        // Mostly in bursts, with lulls in which an install gets as far as its last steps.
        let longest = if random.random_ratio(1, 8) { 4000 } else { 400 };
        thread::sleep(Duration::from_millis(random.random_range(0..longest)));
        let (name, count, last) = victims.choose_mut(random).unwrap();
        let pid = running(redstone, name, *last);
        kill(Pid::from_raw(pid as i32), Signal::SIGKILL).unwrap();
        (*count, *last) = (*count + 1, Some(pid));
        if *count % KILLS_TO_A_RESET == 0 {
            wait_until("the death to be noticed", || redstone.daemon(name)["pid"] != pid);
            redstone.ok(&["restart", name]);
        }
    }
    for (name, _, last) in victims {
        running(redstone, name, last);
    }
}

/// Waits for the daemon to answer, with another process than `dead`, and gives that process.
fn running(redstone: &Redstone, name: &str, dead: Option<u32>) -> u32 {
    wait_for(name, || {
        let daemon = redstone.daemon(name);
        let pid = daemon["pid"].as_u64().map(|pid| pid as u32);
        pid.filter(|_| daemon["state"] == "running" && pid != dead)
    })
}
