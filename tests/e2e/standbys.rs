//! Sandboxes that are started ahead of a check or an install: whom they serve, and how they end.

use std::time::{Duration, Instant};

use redstone_tests::{Package, Redstone, Registry, Value, json, wait_for, wait_until};

/// Prints the sandbox's own id, which is in the path of each of its doors.
const BUILD: &str = "cat note.txt; grep -o 'doors/files/sb[0-9a-f]*' /proc/self/mountinfo";

fn import(redstone: &Redstone, name: &str, more: Value) {
    let manifest = json!({"scripts": {"build": BUILD, "test": "sleep 600"}, "dependencies": more});
    redstone.import(name, &[("package.json", &manifest.to_string()), ("note.txt", name)]);
}

fn standbys(redstone: &Redstone, count: usize) -> Vec<String> {
    wait_for("the standbys", || Some(redstone.standbys()).filter(|all| all.len() == count))
}

/// What the build printed, and whether it ran in `container`.
fn build(redstone: &Redstone, project: &str, container: &str) -> (String, bool) {
    let printed = redstone.ok(&["run", project, "build"])["stdout"].as_str().unwrap().to_owned();
    assert!(printed.contains("doors/files/sb"), "{printed}");
    let is_there = printed.contains(container.rsplit('-').next().unwrap());
    (printed, is_there)
}

#[test]
fn a_standby_serves_one_job_of_one_project_on_its_files_as_they_are_then() {
    let redstone = Redstone::prepare().set("preview.warm_pool", 1).started();
    ["mine", "theirs"].into_iter().for_each(|name| import(&redstone, name, json!({})));
    redstone.ok(&["run", "mine", "build"]);
    let standby = standbys(&redstone, 1).remove(0);
    assert_eq!(redstone.engine.docker(&["exec", &standby, "ls", "-A", "/work"]), "");

    assert!(!build(&redstone, "theirs", &standby).1);
    redstone.put("mine", "note.txt", "edited since");
    let (printed, is_there) = build(&redstone, "mine", &standby);
    assert!(is_there && printed.contains("edited since"), "{printed}");
    assert!(!build(&redstone, "mine", &standby).1);

    standbys(&redstone, 2);
    ["mine", "theirs"].into_iter().for_each(|name| drop(redstone.ok(&["rm", name])));
    redstone.assert_no_leftovers(0);
}

#[test]
fn a_standbys_time_limit_counts_from_its_job_and_still_holds() {
    const LIMIT: Duration = Duration::from_secs(3);
    let redstone = Redstone::prepare().set("preview.warm_pool", 1);
    let redstone = redstone.set("timeout.test_s", LIMIT.as_secs()).started();
    import(&redstone, "app", json!({}));
    let times_out = || assert_eq!(redstone.cli(&["run", "app", "test"]).json()["timed_out"], true);
    times_out();
    let (waiting, since) = (standbys(&redstone, 1), Instant::now());
    wait_until("the limit to pass", || since.elapsed() > LIMIT + Duration::from_secs(1));
    assert_eq!(redstone.standbys(), waiting);
    times_out();
    assert!(!redstone.standbys().contains(&waiting[0]));
    assert_eq!(redstone.metric("sandbox_exits_total", "timed_out"), 2.0);
}

#[test]
fn an_install_on_standby_gives_the_same_layer_and_a_lost_standby_fails_no_job() {
    let registry = Registry::start();
    ["a", "b", "c"].into_iter().for_each(|name| registry.publish(&Package::new(name, "1.0.0")));
    registry.publish(&Package::new("a", "1.0.1"));
    let redstone = Redstone::prepare().registry(&registry).set("preview.warm_pool", 1).started();
    import(&redstone, "app", json!({"a": "1.0.0"}));
    redstone.edit("app", "package.json", "cat note.txt", "cat node_modules/*/index.js");
    redstone.ok(&["packages", "add", "app", "b"]);
    let pair = standbys(&redstone, 2);
    redstone.ok(&["packages", "add", "app", "a@1.0.1"]);
    assert_eq!(redstone.metric("sandbox_exits_total", "passed"), 2.0);
    assert!(redstone.standbys().iter().all(|standby| !pair.contains(standby)));
    standbys(&redstone, 2);
    assert_eq!(redstone.metric("sandboxes_total", "install"), 3.0, "the standby did the second");

    for (victim, change) in [("sandboxd", ["remove", "b"]), ("redstoned", ["add", "c"])] {
        standbys(&redstone, 2);
        redstone.kill_and_await_successor(victim);
        redstone.ok(&["packages", change[0], "app", change[1]]);
    }
    redstone.kill_standbys();
    let (printed, _) = build(&redstone, "app", "");
    let installed = Vec::from_iter(printed.lines().filter_map(|line| line.split('"').nth(1)));
    assert_eq!(installed, ["a@1.0.1", "c@1.0.0"], "{printed}");
    redstone.kill_standbys();
    redstone.assert_no_leftovers(0);
}
