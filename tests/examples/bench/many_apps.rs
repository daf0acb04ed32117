//! Ten times the published apps, of which a tenth have PostgreSQL and all but a few sleep.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use redstone_tests::sql_app::FILES;
use redstone_tests::{Api, Redstone, http, json, wait_until};

use crate::host::{self, daemons_cpu_ms, daemons_mb};
use crate::report::{alone, figure, milliseconds, when_idle};

/// The first so many never sleep.
const AWAKE: usize = 5;
const IDLE_S: u64 = 10;

fn has_postgres(number: usize) -> bool {
    number % 10 == 9
}

/// Gives the time that the publishing took.
fn publish(redstone: &Redstone, number: usize) -> f64 {
    let name = format!("app{number}");
    redstone.import(&name, &FILES);
    if has_postgres(number) {
        redstone.ok(&["db", "add", &name]);
    }
    let always_on = if number < AWAKE { "--always-on" } else { "--no-always-on" };
    milliseconds(|| drop(redstone.ok(&["publish", &name, "--access=public", always_on])))
}

fn query(redstone: &Redstone, number: usize) -> impl Fn() {
    let url = redstone.ok(&["app", &format!("app{number}")])["url"].as_str().unwrap().to_owned();
    move || assert_eq!(http::request("POST", &url, &[], "SELECT 1").ok(), json!([["1"]]))
}

fn report(redstone: &Redstone, Range { end: count, .. }: Range<usize>, empty_mb: f64) {
    let row = |measure: &str| format!("{count} apps: {measure}");
    let asleep = || wait_until("sleep", || redstone.containers().len() == AWAKE);
    let last = (count - 10..count).map(|number| {
        asleep();
        publish(redstone, number)
    });
    alone(&row("publish one, ms"), &last.collect(), "flat");
    for (kind, first) in [("without", 10), ("with", 19)] {
        let wakes = (0..7).map(|tens| {
            asleep();
            when_idle(query(redstone, first + 10 * tens))
        });
        alone(&row(&format!("wake one {kind} PostgreSQL, ms")), &wakes.collect(), "flat");
    }
    asleep();
    let (awake, api) = (query(redstone, 0), Api::admin(redstone));
    alone(&row("a request, ms"), &(0..200).map(|_| milliseconds(&awake)).collect(), "flat");
    let list = |_| milliseconds(|| drop(api.get("/projects?page_size=20").ok()));
    alone(&row("a page of projects, ms"), &(0..50).map(list).collect(), "flat");
    host::settle();
    let cpu_ms = daemons_cpu_ms(redstone, || thread::sleep(Duration::from_secs(IDLE_S)));
    figure(&row("the six processes when idle, CPU ms a second"), cpu_ms / IDLE_S as f64, "");
    figure(&row("the six processes, PSS in MB"), daemons_mb(redstone), "");
    figure(&row("disk, MB"), host::disk_mb(redstone) - empty_mb, "");
    let restart = |_| milliseconds(|| drop(redstone.ok(&["restart", "redstoned"])));
    alone(&row("restart redstoned, ms"), &(0..3).map(restart).collect(), "");
}

pub fn growing() {
    let redstone = Redstone::prepare().set("apps.sleep_after_s", 1).started();
    let empty_mb = host::disk_mb(&redstone);
    for range in [0..100, 100..1000] {
        let unmeasured = std::sync::Mutex::new(range.start..range.end - 10);
        let next = || unmeasured.lock().unwrap().next();
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| std::iter::from_fn(next).for_each(|it| _ = publish(&redstone, it)));
            }
        });
        report(&redstone, range, empty_mb);
    }
}
