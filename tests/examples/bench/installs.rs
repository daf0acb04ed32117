//! How long packages take: a first install, one that resembles a known one, and one more package.

use std::fs;

use redstone_tests::{Package, Redstone, Value, json, starter};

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

pub fn similar() {
    let starter = Starter::named("react");
    let redstone = starter.redstone().started();
    install(&redstone, "known", &[]);
    wait_for_the_pool(&redstone);
    let variants = Vec::from_iter((0..=ROUNDS).map(|round| variant(&starter, round)));
    let files = |round: usize| {
        let [manifest, lockfile] = &variants[round];
        [("package.json", manifest.as_str()), ("package-lock.json", lockfile.as_str())]
    };
    let [ours, baseline] = in_turns(
        ROUNDS,
        [&mut |round| install(&redstone, &format!("app{round}"), &files(round)), &mut |round| {
            install_by_hand(&starter, &redstone, &files(round))
        }],
    );
    compare("First install of a lockfile with four changes, ms", &ours, &baseline, "0.3 ×");
}

pub fn adding() {
    let starter = Starter::named("react");
    let redstone = starter.redstone().started();
    install(&redstone, "app", &[]);
    wait_for_the_pool(&redstone);
    let checkout = starter.checkout(&redstone, &[]);
    checkout.run(&["npm", "ci"]);
    let names = Vec::from_iter((0..=2 * ROUNDS).map(|round| format!("small{round}")));
    names.iter().for_each(|name| starter.registry.publish(&Package::new(name, "1.0.0")));
    let [ours, baseline] = in_turns(
        2 * ROUNDS,
        [
            &mut |round| {
                when_idle(|| drop(redstone.ok(&["packages", "add", "app", &names[round]])))
            },
            &mut |round| when_idle(|| drop(checkout.run(&["npm", "install", &names[round]]))),
        ],
    );
    compare("Adding one small package, ms", &ours, &baseline, "1 ×");
}

pub fn wait_for_the_pool(redstone: &Redstone) {
    redstone_tests::wait_until("a spare", || redstone.spare().is_some());
}
