//! How long packages take: a first install, one that resembles a known one, and one more package.

use std::fs;

use redstone_tests::{Package, Redstone, Value, json, starter, wait_until};

use crate::by_hand::Starter;
use crate::report::{compare, in_turns, when_idle};

const ROUNDS: usize = 7;

fn install(redstone: &Redstone, name: &str, files: &[(&str, &str)]) -> f64 {
    redstone.ok(&["new", name]);
    files.iter().for_each(|(path, content)| redstone.put(name, path, content));
    when_idle(|| assert_eq!(redstone.ok(&["run", name, "install"])["installed"], true))
}

fn install_by_hand(starter: &Starter, redstone: &Redstone, files: &[(&str, &str)]) -> f64 {
    let checkout = starter.checkout(redstone, files);
    when_idle(|| drop(checkout.run(&["npm", "ci"])))
}

/// Each round has a Redstone of its own, which knows no package.
pub fn first() {
    let starter = Starter::named("react");
    let new = || starter.redstone().set("preview.warm_pool", 0).started();
    let other = new();
    let [ours, baseline] = in_turns(
        ROUNDS,
        [&mut |_| install(&new(), "app", &[]), &mut |_| install_by_hand(&starter, &other, &[])],
    );
    compare("First install, sealing included, ms", &ours, &baseline, "1.15 ×");
}

/// The starter's manifest and lockfile without one package, and with three packages that are new.
fn variant(starter: &Starter, round: usize) -> [String; 2] {
    const GONE: &str = "@types/react-dom";
    let manifest = fs::read(starter::folder(starter.name).join("package.json")).unwrap();
    let mut manifest: Value = serde_json::from_slice(&manifest).unwrap();
    let mut lockfile = starter.lockfile.clone();
    let packages = &mut lockfile["packages"];
    packages.as_object_mut().unwrap().remove(&format!("node_modules/{GONE}")).unwrap();
    manifest["devDependencies"].as_object_mut().unwrap().remove(GONE).unwrap();
    for name in ["a", "b", "c"].map(|letter| format!("{letter}{round}")) {
        let package = Package::new(&name, "1.0.0");
        starter.registry.publish(&package);
        manifest["dependencies"][&name] = "^1.0.0".into();
        let address = format!("{}{name}/-/{name}-1.0.0.tgz", starter.registry.url());
        packages[format!("node_modules/{name}")] =
            json!({"version": "1.0.0", "resolved": address, "integrity": package.integrity()});
    }
    for list in ["dependencies", "devDependencies"] {
        packages[""][list] = manifest[list].clone();
    }
    [manifest, lockfile].map(|file| file.to_string())
}

/// One with the warm pool and one without, each of which has installed the starter.
pub fn warm_and_cold(starter: &Starter) -> [Redstone; 2] {
    let both = [1, 0].map(|spares| starter.redstone().set("preview.warm_pool", spares).started());
    both.iter().for_each(|redstone| _ = install(redstone, "app", &[]));
    wait_for_the_pool(&both[0]);
    both
}

pub fn similar() {
    let starter = Starter::named("react");
    let [warm, cold] = warm_and_cold(&starter);
    let variants = Vec::from_iter((0..=ROUNDS).map(|round| variant(&starter, round)));
    let files = |round: usize| {
        let [manifest, lockfile] = &variants[round];
        [("package.json", manifest.as_str()), ("package-lock.json", lockfile.as_str())]
    };
    let ours = |redstone, round| install(redstone, &format!("app{round}"), &files(round));
    let [on_standby, without, baseline] = in_turns(
        ROUNDS,
        [
            &mut |round| {
                let time = ours(&warm, round);
                wait_for_the_pool(&warm);
                time
            },
            &mut |round| ours(&cold, round),
            &mut |round| install_by_hand(&starter, &cold, &files(round)),
        ],
    );
    compare("First install of a lockfile with four changes, ms", &on_standby, &baseline, "0.3 ×");
    compare("The same without a standby, ms", &without, &baseline, "");
}

pub fn adding() {
    let starter = Starter::named("react");
    let [warm, cold] = warm_and_cold(&starter);
    let checkout = starter.checkout(&warm, &[]);
    checkout.run(&["npm", "ci"]);
    let names = Vec::from_iter((0..=11).map(|round| format!("small{round}")));
    names.iter().for_each(|name| starter.registry.publish(&Package::new(name, "1.0.0")));
    let add = |redstone: &Redstone, round: usize| {
        redstone.ok(&["new", "adding"]);
        let time = when_idle(|| drop(redstone.ok(&["packages", "add", "adding", &names[round]])));
        redstone.ok(&["rm", "adding"]);
        time
    };
    let [on_standby, without, baseline] = in_turns(
        names.len() - 1,
        [
            &mut |round| {
                let time = add(&warm, round);
                wait_for_the_pool(&warm);
                time
            },
            &mut |round| add(&cold, round),
            &mut |round| when_idle(|| drop(checkout.run(&["npm", "install", &names[round]]))),
        ],
    );
    compare("Adding one small package, ms", &on_standby, &baseline, "1 ×");
    compare("The same without a standby, ms", &without, &baseline, "");
}

/// Also so that no contender is timed while they start.
pub fn wait_for_standbys(redstone: &Redstone, count: usize) {
    wait_until("the standbys", || redstone.standbys().len() == count);
}

pub fn wait_for_the_pool(redstone: &Redstone) {
    wait_until("the pool", || redstone.spare().is_some() && redstone.pools_standbys().len() == 2);
}
