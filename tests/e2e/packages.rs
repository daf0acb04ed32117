//! Which files an install may see, and which versions it chooses, against a registry on loopback.

use redstone_tests::{Package, Redstone, Registry, Value, json, wait_until};

const MANAGERS: [(&str, &str); 2] = [("npm", "package-lock.json"), ("pnpm", "pnpm-lock.yaml")];

/// A package that exports every file of the project that its install script could read.
const SPY: &str = r#"
const fs = require('fs'), root = __dirname.split('/node_modules/')[0], seen = {};
for (const path of fs.readdirSync(root, { recursive: true }))
  if (!/^(\.[^/]*\/|node_modules)/.test(path) && fs.statSync(`${root}/${path}`).isFile())
    seen[path] = fs.readFileSync(`${root}/${path}`, 'latin1').includes('PRIVATE');
fs.writeFileSync('index.js', `module.exports = ${JSON.stringify(seen)}`);
"#;

/// Imports a project whose test prints `expression` as JSON.
fn import(redstone: &Redstone, name: &str, mut manifest: Value, expression: &str) {
    manifest["scripts"]["test"] = "node test.js".into();
    let test = format!("console.log('printed', JSON.stringify({expression}))");
    redstone.import(name, &[("package.json", &format!("{manifest:#}\n")), ("test.js", &test)]);
}

fn manifest(manager: &str, dependencies: Value) -> Value {
    json!({"packageManager": format!("{manager}@10.0.0"), "dependencies": dependencies})
}

/// What the project's test printed, and the run's result.
#[track_caller]
fn test(redstone: &Redstone, project: &str) -> (Value, Value) {
    let result = redstone.ok(&["run", project, "test"]);
    let mut lines = result["stdout"].as_str().unwrap().lines();
    let printed = lines.find_map(|line| line.strip_prefix("printed "));
    (serde_json::from_str(printed.unwrap_or_else(|| panic!("{result:#}"))).unwrap(), result)
}

#[test]
fn no_manifest_field_shows_an_install_script_source_while_tarballs_and_patches_go_in() {
    let registry = Registry::start();
    let spy = Package::new("spy", "1.0.0").field("scripts", json!({"postinstall": "node spy.js"}));
    registry.publish(&spy.file("spy.js", SPY));
    registry.publish(&Package::new("a", "1.0.0"));
    let redstone = Redstone::prepare().registry(&registry).started();
    let patch = "diff --git a/index.js b/index.js\n--- a/index.js\n+++ b/index.js\n@@ -1 +1 @@\n\
        -module.exports = \"a@1.0.0\";\n+module.exports = \"patched\";\n";

    for (manager, _) in MANAGERS {
        let wanted = json!({"spy": "1", "a": "1", "own": "file:vendor/own.tgz", "lib": "file:lib"});
        let mut manifest = manifest(manager, wanted);
        manifest["description"] = "PRIVATE".into();
        manifest["overrides"] = json!({"unused": "file:src/overridden.ts"});
        manifest["pnpm"] = json!({"patchedDependencies": {"a@1.0.0": "patches/a.patch"}});
        if manager == "npm" {
            manifest["optionalDependencies"] =
                json!({"x": "file:src/optional.ts", "y": "./src/disguised.tgz"});
            manifest["pnpm"]["patchedDependencies"]["b"] = "src/patched.ts".into();
        } else {
            manifest["optionalDependencies"] = json!({"x": "link:src/optional.ts"});
        }
        let expression = "[require('spy'), require('a'), require('own'), require('lib')]";
        import(&redstone, manager, manifest, expression);
        for name in ["optional.ts", "disguised.tgz", "patched.ts", "overridden.ts"] {
            redstone.put(manager, &format!("src/{name}"), "export default 'PRIVATE';");
        }
        let library = json!({"name": "lib", "version": "1.0.0", "bin": {"lib": "cli.js"}});
        redstone.put(manager, "lib/package.json", library.to_string());
        redstone.put(manager, "lib/cli.js", "// PRIVATE");
        redstone.put(manager, "lib/index.js", "module.exports = 'live'; // PRIVATE");
        redstone.put(manager, "patches/a.patch", patch);
        redstone.put(manager, "vendor/own.tgz", Package::new("own", "1.0.0").tarball());
        if manager == "pnpm" {
            redstone.edit(manager, "package.json", "file:lib", "link:lib");
        }

        let (printed, result) = test(&redstone, manager);
        let seen = printed[0].as_object().unwrap();
        assert!(seen.values().all(|holds_source| holds_source == false), "{printed:#}");
        assert!(seen.contains_key("vendor/own.tgz"), "{printed:#}");
        let a = if manager == "pnpm" { "patched" } else { "a@1.0.0" };
        assert_eq!(printed.as_array().unwrap()[1..], [a, "own@1.0.0", "live"]);
        assert!(result["notices"].to_string().contains("src/optional.ts is kept from the install"));
    }
}

#[test]
fn adding_a_tag_upgrades_and_an_install_after_adding_changes_nothing() {
    let registry = Registry::start();
    let redstone = Redstone::prepare().registry(&registry).started();
    for (manager, lockfile) in MANAGERS {
        let (name, other) = (format!("for-{manager}"), format!("other-{manager}"));
        registry.publish(&Package::new(&name, "1.0.0"));
        registry.publish(&Package::new(&other, "1.0.0"));
        let expression = format!("[require('{name}'), require('{other}')]");
        import(&redstone, manager, manifest(manager, json!({&other: "^1"})), &expression);
        let files = || ["package.json", lockfile].map(|path| redstone.cat(manager, path));
        let add = |package: &str, version: &str| {
            redstone.ok(&["packages", "add", manager, package]);
            let added = files();
            assert!(added[0].contains(&format!("\"{name}\": \"^{version}\"")), "{}", added[0]);
            let again = redstone.ok(&["run", manager, "install"]);
            assert_eq!((&again["installed"], &again["notices"]), (&json!(false), &json!([])));
            assert_eq!(files(), added);
        };
        add(&name, "1.0.0");

        registry.publish(&Package::new(&other, "1.1.0"));
        registry.publish(&Package::new(&name, "2.0.0"));
        add(&name, "1.0.0");
        add(&format!("{name}@latest"), "2.0.0");
        let expected = json!([format!("{name}@2.0.0"), format!("{other}@1.0.0")]);
        assert_eq!(test(&redstone, manager).0, expected);
    }
}

#[test]
fn versions_that_no_lockfile_fixes_are_resolved_afresh_after_a_bounded_time() {
    let registry = Registry::start();
    registry.publish(&Package::new("a", "1.0.0"));
    let mut redstone = Redstone::prepare().registry(&registry).started();
    let new_project = |redstone: &Redstone, name: &str| {
        import(redstone, name, manifest("npm", json!({"a": "^1"})), "require('a')");
        test(redstone, name).0
    };
    assert_eq!(new_project(&redstone, "first"), "a@1.0.0");
    registry.publish(&Package::new("a", "1.1.0"));
    assert_eq!(new_project(&redstone, "soon"), "a@1.0.0");

    redstone.configure("registry.reuse_versions_s", 1);
    redstone.up();
    let mut attempts = 0..3;
    wait_until("the old versions to lapse", || {
        let attempt = attempts.next().expect("the old versions are still used");
        new_project(&redstone, &format!("late-{attempt}")) == "a@1.1.0"
    });
    let (locked, result) = test(&redstone, "first");
    assert_eq!((locked, &result["installed"]), (json!("a@1.0.0"), &json!(false)));
    redstone.ok(&["rm-file", "first", "package-lock.json"]);
    assert_eq!(test(&redstone, "first").0, "a@1.1.0");
}

#[test]
fn a_peer_conflict_names_the_projects_range_where_no_version_fits_it() {
    let registry = Registry::start();
    registry.publish(&Package::new("react", "19.0.0"));
    let old = Package::new("old-ui", "1.0.0").field("peerDependencies", json!({"react": "^17"}));
    registry.publish(&old);
    let redstone = Redstone::prepare().registry(&registry).started();
    import(&redstone, "app", manifest("npm", json!({"old-ui": "1", "react": "^99"})), "1");
    let notices = redstone.cli(&["run", "app", "install"]).json()["notices"].clone();
    let conflict = r#"old-ui@1.0.0 asks for react@"^17", but the project has react@"^99";"#;
    assert!(notices[0].as_str().is_some_and(|notice| notice.starts_with(conflict)), "{notices}");
}
