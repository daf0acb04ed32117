//! What an install can reach through its door, and what becomes of it without egressd.

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP};
use redstone_tests::{Package, Redstone, json, wait_until};

use super::limits::MIB;
use super::rig::{Rig, assert_notice, report};

#[test]
fn an_install_script_reaches_the_registry_and_nothing_else() {
    let rig =
        Rig::start(Redstone::prepare().set("egress.transfer_mb", 2).set("log.level", "debug"));
    let (allowed, forbidden) = (rig.registry.authority(), rig.stranger.authority());
    rig.publish_hostile("1.0.0", "node tunnel.js");
    rig.registry.serve("/large", vec![0; 8 * MIB as usize]);
    rig.hostile_app("hostile", json!({"dependencies": {"hostile": "1"}}));
    rig.put("hostile", ".npmrc", format!("registry=https://{forbidden}/\nnoproxy=*\n"));

    rig.beside_a_bystander(|| {
        let result = rig.ok(&["run", "hostile", "install"]);
        let found = report(&result);
        let statuses = found["statuses"].as_object().unwrap();
        assert_eq!(statuses.len(), 11);
        for (line, status) in statuses {
            assert_eq!(
                status,
                if *line == format!("CONNECT {allowed}") { 200 } else { 403 },
                "{line}"
            );
        }
        assert!(found["rightName"].as_u64() > Some(0) && found["wrongName"] == 0, "{found}");
        let npm = json!({"allowed": "ok", "forbidden": "E403", "direct": "ECONNREFUSED"});
        assert_eq!(found["npm"], npm);
        assert!((MIB..2 * MIB).contains(&found["large"].as_u64().unwrap()), "{found}");
        assert_eq!(found["afterwards"], 403, "the grant is spent");

        assert_eq!(result["hosts_allowed"], json!([allowed]));
        assert!(result["hosts_denied"].as_array().unwrap().contains(&json!(forbidden)), "{result}");
        assert_notice(&result, "egress.allow");
        assert_eq!(rig.stranger.requests(), [""; 0]);
        assert!(!rig.registry.requests().contains(&"/under-the-wrong-name".into()));
        let log = rig.log();
        assert!(log.contains(&forbidden) && !log.contains("header-secret"), "{log}");
        assert!(!result.to_string().contains("header-secret"));

        // That grant has ended with its door, and the next install has a fresh one.
        assert_eq!(rig.home.join("doors/egress").read_dir().unwrap().count(), 0);
        rig.registry.publish(&Package::new("plain", "1.0.0"));
        rig.hostile_app("next", json!({"dependencies": {"plain": "1"}}));
        assert_eq!(rig.ok(&["run", "next", "install"])["hosts_denied"], json!([]));
    });
}

#[test]
fn an_install_without_egressd_fails_and_leaves_nothing() {
    let rig = Rig::start(Redstone::prepare().set("supervisor.hang_s", 600));
    rig.registry.publish(&Package::new("plain", "1.0.0"));
    rig.hostile_app("app", json!({"dependencies": {"plain": "1"}}));
    let assert_nothing_left = |message: String| {
        assert!(message.contains("egressd"), "{message}");
        wait_until("nothing to be left", || rig.is_tidy() && rig.volumes().is_empty());
        rig.cli(&["cat", "app", "package-lock.json"]).failed_with("NOT_FOUND");
    };

    rig.registry.stall(true);
    let mut midway = rig.spawn(&["run", "app", "install"]);
    wait_until("the install to ask the registry", || !rig.registry.requests().is_empty());
    let killed = rig.signal("egressd", SIGKILL);
    assert_nothing_left(midway.finish().failed_with("UNAVAILABLE"));
    rig.registry.stall(false);

    let is_replaced = |old: u32| {
        let egressd = rig.daemon("egressd");
        egressd["pid"] != old && egressd["state"] == "running"
    };
    wait_until("a new egressd", || is_replaced(killed));
    let (asked, stopped) = (rig.registry.requests(), rig.signal("egressd", SIGSTOP));
    let refused = rig.cli(&["run", "app", "install"]);
    rig.signal("egressd", SIGKILL);
    assert_nothing_left(refused.failed_with("UNAVAILABLE"));
    assert_eq!(rig.registry.requests(), asked);

    wait_until("a new egressd", || is_replaced(stopped));
    assert_eq!(rig.ok(&["run", "app", "install"])["installed"], true);
}

#[test]
fn a_malformed_allowlist_keeps_the_service_from_starting() {
    let redstone = Redstone::prepare().set("egress.allow", json!(["*.registry.test"]));
    let refused = redstone.cli(&["up"]);
    assert!(refused.status != 0 && refused.to_string().contains("egress.allow"), "{refused}");
    redstone.set("egress.allow", json!(["registry.test"])).started();
}
