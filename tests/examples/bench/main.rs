//! `make bench`: Redstone beside its baselines, in turns, on one engine, image and local registry.
//!
//! Arguments choose sections by name. docs/performance.md gives each method.

#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

mod by_hand;
mod calls;
mod checks;
mod editing;
mod growth;
mod host;
mod installs;
mod load;
mod many_apps;
mod many_tasks;
mod postgres;
mod projects;
mod proxy;
mod published_server;
mod report;
mod room;
mod starting;
mod static_files;
mod volumes;
mod waking;

type Section = (&'static str, fn());

const SECTIONS: &[Section] = &[
    ("start", starting::react),
    ("fullstack", starting::fullstack),
    ("install", installs::first),
    ("similar", installs::similar),
    ("add", installs::adding),
    ("build", checks::builds),
    ("task", checks::task_ends),
    ("thaw", growth::thawing),
    ("edit", editing::hot_reloads),
    ("page", editing::page_loads),
    ("proxy", proxy::throughput),
    ("static", static_files::throughput),
    ("server", published_server::throughput),
    ("calls", calls::calling),
    ("projects", projects::scaling),
    ("db", postgres::adding),
    ("volumes", volumes::costs),
    ("up", growth::starting_up),
    ("wake", waking::waking),
    ("room", room::for_one_more),
    ("apps", many_apps::growing),
    ("tasks", many_tasks::at_once),
    ("history", many_tasks::in_the_past),
    ("growth", growth::growing),
    ("load", load::one_member_against_another),
];

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let known = || SECTIONS.iter().map(|(name, _)| *name).collect::<Vec<_>>();
    assert!(
        chosen.iter().all(|name| known().contains(&name.as_str())),
        "the sections are {:?}",
        known()
    );
    report::heading();
    for (name, run) in SECTIONS {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            run();
        }
    }
}
