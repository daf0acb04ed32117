//! A registry on loopback that holds a starter's packages.

use std::fs;
use std::path::PathBuf;

use crate::{Registry, Run, Value, host};

pub fn folder(starter: &str) -> PathBuf {
    host::repository().join("redstoned/starters").join(starter)
}

fn fits_this_host(entry: &Value) -> bool {
    let cpu = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let allows = |field: &str, ours: &str| {
        entry[field].as_array().is_none_or(|listed| listed.iter().any(|name| name == ours))
    };
    allows("os", "linux") && allows("cpu", cpu)
}

/// Also returns the starter's lockfile with this registry's addresses, as `npm ci` is fastest with.
pub fn registry(starter: &str) -> (Registry, Value) {
    let (registry, cache) = (Registry::start(), host::state().join("tarballs"));
    let mut lock: Value =
        serde_json::from_slice(&fs::read(folder(starter).join("package-lock.json")).unwrap())
            .unwrap();
    let mut wanted = Vec::new();
    for (place, entry) in lock["packages"].as_object_mut().unwrap() {
        let (Some((_, name)), true) =
            (place.rsplit_once("node_modules/"), entry["integrity"].is_string())
        else {
            continue;
        };
        let version = entry["version"].as_str().unwrap().to_owned();
        let path = format!("{name}/-/{}-{version}.tgz", name.rsplit('/').next().unwrap());
        entry["resolved"] = (registry.url() + &path).into();
        if fits_this_host(entry) {
            let file = cache
                .join(format!("{}-{version}.tgz", name.trim_start_matches('@').replace('/', "-")));
            wanted.push((format!("{name}@{version}"), path, file));
        }
    }
    // So that no other test reads a tarball that is still being fetched.
    fs::create_dir_all(&cache).unwrap();
    let turn = fs::File::open(&cache).unwrap();
    turn.lock().unwrap();
    let missing: Vec<_> =
        wanted.iter().filter(|(.., file)| !file.exists()).map(|(spec, ..)| spec).collect();
    if !missing.is_empty() {
        Run::of(host::command("npm").args(["pack", "--silent"]).args(missing).current_dir(&cache))
            .succeeded();
    }
    for (_, path, file) in wanted {
        registry.serve(&format!("/{path}"), fs::read(file).unwrap());
    }
    (registry, lock)
}
