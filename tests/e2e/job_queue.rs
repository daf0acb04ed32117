//! Installs and checks past `sandbox.max_jobs`.

use nix::sys::signal::Signal::SIGTERM;
use redstone_tests::{Api, Package, Redstone, Registry, json, wait_until};

#[test]
fn jobs_wait_their_turn_and_one_project_cannot_fill_the_queue() {
    let registry = Registry::start();
    registry.publish(&Package::new("leaf", "1.0.0"));
    let redstone = Redstone::prepare().registry(&registry).set("sandbox.max_jobs", 1).started();
    let endless = r#"{"scripts": {"test": "echo begun && node -e 'setInterval(() => {}, 1000)'"}}"#;
    redstone.import("busy", &[("package.json", endless)]);
    redstone.import("other", &[("package.json", r#"{"dependencies": {"leaf": "1.0.0"}}"#)]);

    let mut first = redstone.spawn(&["run", "busy", "test"]);
    wait_until("the first test", || first.stderr().contains("begun"));
    let mut second = redstone.spawn(&["run", "busy", "test"]);
    let mut install = redstone.spawn(&["run", "other", "install"]);
    wait_until("the install to queue", || install.stderr().contains("Waiting for other installs"));
    assert_eq!(registry.requests(), [""; 0]);

    // The second test never ends, so the install can finish only by going before it.
    first.signal(SIGTERM);
    wait_until("the second test", || second.stderr().contains("begun"));
    assert!(!registry.requests().is_empty());
    assert_eq!(install.finish().status, 0);
    second.signal(SIGTERM);
}

#[test]
fn one_user_never_holds_every_slot_nor_one_project_all_of_its_owners() {
    let registry = Registry::start();
    registry.publish(&Package::new("leaf", "1.0.0"));
    let redstone = Redstone::prepare().registry(&registry).started();
    let endless = r#"{"scripts": {"test": "echo begun && exec sleep 600"}}"#;
    for name in ["first", "second"] {
        redstone.import(name, &[("package.json", endless)]);
    }
    let run = |project| {
        let test = redstone.spawn(&["run", project, "test"]);
        let says = |words| test.stderr().contains(words);
        wait_until("the test to begin or queue", || says("begun") || says("Waiting for other"));
        (says("begun"), test)
    };
    let tests = ["first", "first", "first", "second", "second"].map(run);
    assert_eq!(tests.each_ref().map(|(has_begun, _)| *has_begun), [true, true, false, true, false]);

    // Nor does an install that waits in its owner's queue hold up another user's of the same layer.
    let manifest = r#"{"scripts": {"build": "echo built"}, "dependencies": {"leaf": "1.0.0"}}"#;
    redstone.import("third", &[("package.json", manifest)]);
    let mut install = redstone.spawn(&["run", "third", "install"]);
    wait_until("the install to queue", || install.stderr().contains("Waiting for other"));

    let member = Api::member(&redstone, "ada");
    let project = member.new_site("hers");
    member.send("PUT", &format!("{project}/files/package.json"), manifest).ok();
    let events = member.post(&format!("{project}/run"), json!({"operation": "build"})).text();
    assert!(events.contains("passed") && !events.contains("Waiting"), "{events}");
    tests.into_iter().for_each(|(_, mut test)| test.signal(SIGTERM));
    assert_eq!(install.finish().succeeded().json()["installed"], false);
}
