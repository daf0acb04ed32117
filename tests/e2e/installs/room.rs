//! Installs that reach `sandbox.storage_mb`.

use redstone_tests::{Package, Redstone, Registry, json, starter};

use super::{import, package, prints};

/// Replaces a package of `bytes` with another version of it in a sandbox of 32 MiB, and finds each whole.
fn upgrade_a_package_of(bytes: usize) -> (Redstone, Registry) {
    let registry = Registry::start();
    for (name, version) in [("large", "1.0.0"), ("large", "2.0.0"), ("other", "1.0.0")] {
        registry.publish(&Package::new(name, version).file("zeros", vec![0; bytes]));
    }
    let redstone = Redstone::prepare().registry(&registry).set("sandbox.storage_mb", 32).started();
    let size = "require('fs').statSync('node_modules/large/zeros').size";
    import(&redstone, "app", json!({"dependencies": {"large": "1.0.0"}}), size, &[]);
    prints(&redstone, "app", &bytes.to_string());
    redstone.ok(&["packages", "add", "app", "large@2.0.0"]);
    prints(&redstone, "app", &bytes.to_string());
    (redstone, registry)
}

#[test]
fn a_package_is_installed_whole_if_it_fits_without_those_that_it_replaces_and_else_not_at_all() {
    let (redstone, _registry) = upgrade_a_package_of(30 << 20);

    let locked = redstone.cat("app", "package-lock.json");
    let result = redstone.cli(&["packages", "add", "app", "other"]).json();
    assert_eq!(result["status"], "failed", "{result:#}");
    assert!(result["notices"].to_string().contains("sandbox.storage_mb"), "{result:#}");
    assert_eq!(redstone.cat("app", "package-lock.json"), locked);
    redstone.assert_no_leftovers(0);
}

#[test]
fn an_install_that_lacks_room_only_for_the_end_of_its_last_file_is_not_kept() {
    // The two versions fill the sandbox exactly, so only the manifests are too much.
    upgrade_a_package_of(16 << 20);
}

#[test]
fn an_install_that_fits_only_without_its_bases_packages_is_made_from_nothing() {
    let (registry, _) = starter::registry("react");
    registry.publish(&package("large").file("zeros", vec![0; 60 << 20]));
    let redstone = Redstone::prepare().registry(&registry).set("sandbox.storage_mb", 128).started();
    for project in ["base", "app"] {
        redstone.ok(&["new", project]);
    }
    redstone.ok(&["run", "base", "install"]);
    redstone.edit("app", "package.json", r#""typescript": "^"#, r#""large": "1.0.0 || ^"#);
    redstone.edit(
        "app",
        "package.json",
        "oxlint --deny-warnings",
        "wc -c node_modules/large/zeros",
    );
    let counted = redstone.ok(&["run", "app", "lint"])["stdout"].to_string();
    assert!(counted.contains(&(60 << 20).to_string()), "{counted}");
    assert_eq!(redstone.metric("sandboxes_total", "install"), 3.0, "the first try lacked room");
}
