//! What real projects bring to an install, against a registry on loopback.

mod room;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use redstone_tests::{Package, Redstone, Registry, Run, Value, host, http, json, wait_until};

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };

fn service(packages: &[Package]) -> (Redstone, Registry) {
    let registry = Registry::start();
    packages.iter().for_each(|package| registry.publish(package));
    (Redstone::prepare().registry(&registry).started(), registry)
}

fn package(name: &str) -> Package {
    Package::new(name, "1.0.0")
}

fn with_script(name: &str, script: &str) -> Package {
    package(name).field("scripts", json!({"postinstall": "node setup.js"})).file("setup.js", script)
}

/// Imports a project whose test prints `expression`.
fn import(
    redstone: &Redstone,
    name: &str,
    mut manifest: Value,
    expression: &str,
    more: &[(&str, &str)],
) {
    manifest["name"] = name.into();
    manifest["scripts"]["test"] = "node test.js".into();
    let (manifest, test) =
        (format!("{manifest:#}\n"), format!("console.log('printed ' + ({expression}))"));
    redstone
        .import(name, &[&[("package.json", manifest.as_str()), ("test.js", &test)], more].concat());
}

#[track_caller]
fn prints(redstone: &Redstone, project: &str, expected: &str) -> Value {
    let result = redstone.cli(&["run", project, "test"]).json();
    assert!(
        result["stdout"].as_str().is_some_and(|out| out.contains(&format!("printed {expected}\n"))),
        "{result:#}"
    );
    result
}

#[track_caller]
fn notes(result: &Value, text: &str) {
    assert!(result["notices"].to_string().contains(text), "no notice of {text:?} in {result:#}");
}

fn lockfile(dependencies: Value, mut packages: Value) -> String {
    packages[""] = json!({"dependencies": dependencies});
    format!("{:#}\n", json!({"lockfileVersion": 3, "requires": true, "packages": packages}))
}

#[test]
fn a_lockfile_from_an_old_mirror_installs_from_the_registry_with_its_integrity_checked() {
    let (redstone, registry) = service(&[package("a"), Package::new("a", "1.1.0")]);
    let locked = |integrity: String| {
        let entry = json!({"version": "1.0.0", "resolved": "https://old.example/a/-/a-1.0.0.tgz", "integrity": integrity});
        lockfile(json!({"a": "^1"}), json!({"node_modules/a": entry}))
    };
    let manifest = json!({"dependencies": {"a": "^1"}});
    let sound = locked(package("a").integrity());
    import(&redstone, "sound", manifest.clone(), "require('a')", &[("package-lock.json", &sound)]);
    let result = prints(&redstone, "sound", "a@1.0.0");
    assert_eq!(
        (&result["hosts_allowed"], &result["notices"]),
        (&json!([registry.authority()]), &json!([]))
    );
    assert_eq!(redstone.cat("sound", "package-lock.json"), sound);

    let forged = locked(package("b").integrity());
    import(&redstone, "forged", manifest, "require('a')", &[("package-lock.json", &forged)]);
    notes(&redstone.cli(&["run", "forged", "install"]).json(), "integrity hash");
    assert_eq!(redstone.cat("forged", "package-lock.json"), forged);
}

#[test]
fn a_first_install_starts_from_another_projects_layer_only_if_no_script_ran_there() {
    let spoiler = with_script(
        "spoiler",
        "require('fs').writeFileSync('../a/index.js', 'module.exports = `spoiled`')",
    );
    let all = [("a", package("a")), ("b", package("b")), ("c", package("c")), ("spoiler", spoiler)];
    let (redstone, registry) = service(&[]);
    all.iter().for_each(|(_, package)| registry.publish(package));
    // Gives the tarballs that were fetched.
    let install = |project: &str, names: &[&str], printed: &str| {
        let chosen = || all.iter().filter(|(name, _)| names.contains(name));
        let ranges = Value::from_iter(chosen().map(|(name, _)| (*name, "1.0.0")));
        let entries = chosen().map(|(name, package)| {
            let mut entry = json!({"version": "1.0.0", "integrity": package.integrity()});
            if *name == "spoiler" {
                entry["hasInstallScript"] = true.into();
            }
            (format!("node_modules/{name}"), entry)
        });
        let (locked, before) =
            (lockfile(ranges.clone(), entries.collect()), registry.requests().len());
        let manifest = json!({"dependencies": ranges});
        import(&redstone, project, manifest, "require('a')", &[("package-lock.json", &locked)]);
        prints(&redstone, project, printed);
        let tarballs =
            registry.requests().into_iter().skip(before).filter(|it| it.ends_with(".tgz"));
        let mut fetched =
            Vec::from_iter(tarballs.map(|path| path.split('/').nth(1).unwrap().to_owned()));
        fetched.sort();
        fetched
    };
    assert_eq!(install("hostile", &["a", "b", "spoiler"], "spoiled"), ["a", "b", "spoiler"]);
    assert_eq!(install("alike", &["a", "b", "c", "spoiler"], "spoiled").len(), 4);
    assert_eq!(install("known", &["a", "b"], "a@1.0.0"), ["a", "b"]);
    assert_eq!(install("similar", &["a", "b", "c"], "a@1.0.0"), ["c"]);
}

#[test]
fn a_registry_that_keeps_its_tarballs_elsewhere_still_serves_a_lockfile() {
    let (redstone, registry) = service(&[]);
    let dist =
        json!({"tarball": registry.url() + "download/1", "integrity": package("a").integrity()});
    let version = json!({"name": "a", "version": "1.0.0", "dist": dist});
    registry.serve("/a", json!({"name": "a", "versions": {"1.0.0": version}}).to_string());
    registry.serve("/download/1", package("a").tarball());
    let entry = json!({"version": "1.0.0", "integrity": dist["integrity"]});
    let locked = lockfile(json!({"a": "1"}), json!({"node_modules/a": entry}));
    import(
        &redstone,
        "app",
        json!({"dependencies": {"a": "1"}}),
        "require('a')",
        &[("package-lock.json", &locked)],
    );
    prints(&redstone, "app", "a@1.0.0");
}

#[test]
fn a_lockfile_that_is_stale_or_from_another_platform_is_repaired_once() {
    let binary = format!("tool-linux-{ARCH}-gnu");
    let optional = json!({"tool-darwin": "1.0.0", &binary: "1.0.0"});
    let tool = package("tool").field("optionalDependencies", optional.clone());
    let entry = json!({"version": "1.0.0", "integrity": tool.integrity(), "optionalDependencies": optional});
    let darwin = package("tool-darwin").field("os", json!(["darwin"]));
    let (redstone, _registry) =
        service(&[tool, darwin, package(&binary).field("os", json!(["linux"])), package("b")]);
    let from_a_mac = lockfile(
        json!({"tool": "^1"}),
        json!({"node_modules/tool": entry, "node_modules/tool-darwin": {"version": "1.0.0", "optional": true, "os": ["darwin"]}}),
    );
    for (name, dependencies, wanted) in [
        ("mac", json!({"tool": "^1"}), binary.as_str()),
        ("stale", json!({"tool": "^1", "b": "^1"}), "b"),
    ] {
        let expression = format!("require('{wanted}')");
        import(
            &redstone,
            name,
            json!({"dependencies": dependencies}),
            &expression,
            &[("package-lock.json", &from_a_mac)],
        );
        notes(&prints(&redstone, name, &format!("{wanted}@1.0.0")), "was repaired");
        let again = redstone.ok(&["run", name, "install"]);
        assert_eq!((&again["installed"], &again["notices"]), (&json!(false), &json!([])));
    }
}

#[test]
fn a_download_from_another_host_is_refused_with_the_setting_that_allows_it() {
    let files = Registry::named("files.test");
    files.serve("/binary", "prebuilt");
    let download = format!(
        "fetch('{}binary').then((r) => r.text()).then((text) => require('fs').writeFileSync('index.js', `module.exports = '${{text}}'`))",
        files.url()
    );
    let (mut redstone, registry) = service(&[with_script("downloads", &download)]);
    import(
        &redstone,
        "app",
        json!({"dependencies": {"downloads": "1"}}),
        "require('downloads')",
        &[],
    );
    let refused = redstone.cli(&["run", "app", "install"]).json();
    assert_eq!(
        (&refused["status"], &refused["hosts_denied"]),
        (&json!("failed"), &json!([files.authority()]))
    );
    notes(&refused, "egress.allow");
    assert!(files.requests().is_empty());

    redstone.configure("egress.allow", json!([files.authority()]));
    trust_both(&redstone, &registry, &files);
    redstone.up();
    prints(&redstone, "app", "prebuilt");
}

fn trust_both(redstone: &Redstone, first: &Registry, second: &Registry) {
    let bundle = [first, second]
        .map(|registry| std::fs::read(&registry.certificates.ca_file).unwrap())
        .concat();
    std::fs::write(redstone.scratch("both.pem"), bundle).unwrap();
    redstone.configure("egress.ca_file", redstone.scratch("both.pem").to_str().unwrap());
    redstone.configure("egress.mirrors", json!({second.authority(): ["127.0.0.1"]}));
}

#[test]
fn a_scope_has_its_own_registry_and_a_projects_token_is_not_used() {
    let (main, company) = (Registry::start(), Registry::named("company.test"));
    main.publish(&package("a"));
    company.publish(&package("@acme/ui").field("dependencies", json!({"a": "1"})));
    let redstone =
        Redstone::prepare().registry(&main).set("registry.scopes", json!({"@acme": company.url()}));
    trust_both(&redstone, &main, &company);
    let redstone = redstone.started();
    let npmrc = ("\u{feff}@acme:registry=https://elsewhere.example/\r\n//elsewhere.example/:_authToken=hush\r\n").to_owned();
    let expression = "require('@acme/ui') + require('fs').existsSync('.npmrc')";
    import(
        &redstone,
        "app",
        json!({"dependencies": {"@acme/ui": "1"}}),
        expression,
        &[(".npmrc", &npmrc)],
    );
    notes(&prints(&redstone, "app", "@acme/ui@1.0.0false"), ".npmrc are not used");
}

#[test]
fn an_install_goes_through_the_operators_upstream_proxy() {
    let registry = Registry::start();
    registry.publish(&package("a"));
    let (proxy, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), registry.port);
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let (asked, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in proxy.incoming().take(64).flatten() {
            let head = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let _ = asked.send(head.collect::<Vec<_>>().remove(0));
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    let ca_file = registry.certificates.ca_file.to_str().unwrap();
    let redstone =
        Redstone::prepare().set("registry.url", registry.url()).set("egress.ca_file", ca_file);
    let redstone = redstone.set("egress.proxy", address).started();
    import(&redstone, "app", json!({"dependencies": {"a": "1"}}), "require('a')", &[]);
    prints(&redstone, "app", "a@1.0.0");
    assert_eq!(requests.try_recv().unwrap(), format!("CONNECT {} HTTP/1.1", registry.authority()));
}

#[test]
fn a_git_dependency_is_named_and_a_peer_conflict_is_explained_and_relaxed() {
    let (redstone, _registry) = service(&[
        package("outer")
            .field("dependencies", json!({"inner": "git+https://git.example/inner.git"})),
        package("old-ui").field("peerDependencies", json!({"core": "^1"})),
        package("core"),
        Package::new("core", "2.0.0"),
    ]);
    import(
        &redstone,
        "direct",
        json!({"dependencies": {"inner": "github:someone/inner"}}),
        "1",
        &[],
    );
    assert!(
        redstone
            .cli(&["run", "direct", "install"])
            .failed_with("INSTALL_FAILED")
            .starts_with("inner comes from a git")
    );
    import(&redstone, "transitive", json!({"dependencies": {"outer": "1"}}), "1", &[]);
    let result = redstone.cli(&["run", "transitive", "install"]).json();
    notes(&result, "git repository");
    assert!(result["stderr"].as_str().unwrap().contains("inner"), "{result:#}");

    import(
        &redstone,
        "peers",
        json!({"dependencies": {"core": "^2", "old-ui": "1"}}),
        "require('core')",
        &[],
    );
    let result = prints(&redstone, "peers", "core@2.0.0");
    notes(&result, "old-ui@1.0.0 asks for core@");
    notes(&result, "peer dependencies not enforced");
}

#[test]
fn npm_workspaces_see_their_live_source_and_their_own_versions() {
    let (redstone, _registry) = service(&[package("a"), Package::new("a", "2.0.0")]);
    let manifest = json!({"workspaces": ["packages/*"], "dependencies": {"a": "^2"}});
    let library =
        json!({"name": "@app/lib", "version": "0.0.0", "dependencies": {"a": "^1"}}).to_string();
    let files = [
        ("packages/lib/package.json", library.as_str()),
        ("packages/lib/index.js", "module.exports = 'first ' + require('a');"),
        ("bun.lockb", ""),
    ];
    import(&redstone, "app", manifest, "require('@app/lib') + ' ' + require('a')", &files);
    notes(&prints(&redstone, "app", "first a@1.0.0 a@2.0.0"), "bun.lockb is not read");
    redstone.edit("app", "packages/lib/index.js", "first", "second");
    assert_eq!(prints(&redstone, "app", "second a@1.0.0 a@2.0.0")["installed"], false);
}

#[test]
fn a_projects_own_postinstall_patches_only_its_own_layer() {
    let (redstone, _registry) = service(&[package("a")]);
    let patch = "const fs = require('fs');\n\
        fs.writeFileSync('node_modules/a/index.js', fs.readFileSync('patches/a.js'));\n\
        fs.writeFileSync('generated.js', `module.exports = ${fs.existsSync('.env')}`);";
    let files = [
        ("apply.js", patch),
        ("patches/a.js", "module.exports = 'patched';"),
        (".env", "KEY=hush"),
    ];
    let manifest = json!({"dependencies": {"a": "1"}, "scripts": {"postinstall": "node apply.js"}});
    import(
        &redstone,
        "patcher",
        manifest,
        "require('a') + ' ' + require('./generated.js')",
        &files,
    );
    prints(&redstone, "patcher", "patched false");
    assert_eq!(prints(&redstone, "patcher", "patched false")["installed"], false);
    redstone.edit("patcher", "patches/a.js", "patched", "again");
    prints(&redstone, "patcher", "again false");

    import(&redstone, "plain", json!({"dependencies": {"a": "1"}}), "require('a')", &[]);
    assert_eq!(prints(&redstone, "plain", "a@1.0.0")["installed"], false);

    let writes =
        "require('fs').writeFileSync(require.resolve('a'), 'module.exports = 2') ?? require('a')";
    import(&redstone, "writer", json!({"dependencies": {"a": "1"}}), writes, &[]);
    notes(&prints(&redstone, "writer", "2"), "its own copy");
    prints(&redstone, "plain", "a@1.0.0");
}

#[test]
fn adding_a_package_starts_from_the_previous_layer_with_npm_and_pnpm() {
    let built =
        with_script("a", "require('fs').writeFileSync('index.js', 'module.exports = \"built\"')");
    let (redstone, registry) = service(&[built, Package::new("b", "2.3.4")]);
    for (name, lock) in [("npm", "package-lock.json"), ("pnpm", "pnpm-lock.yaml")] {
        let manifest =
            json!({"packageManager": format!("{name}@10.0.0"), "dependencies": {"a": "^1"}});
        import(&redstone, name, manifest.clone(), "require('a')", &[]);
        prints(&redstone, name, "built");
        let locked = redstone.cat(name, lock);
        import(&redstone, &format!("{name}-locked"), manifest, "require('a')", &[(lock, &locked)]);
        assert_eq!(prints(&redstone, &format!("{name}-locked"), "built")["notices"], json!([]));

        let (listed, before) = (redstone.cat(name, "package.json"), registry.requests().len());
        let refused = redstone.cli(&["packages", "add", name, "missing"]).json();
        assert_eq!(refused["status"], "failed", "{refused:#}");
        assert_eq!(
            (redstone.cat(name, "package.json"), redstone.cat(name, lock)),
            (listed.clone(), locked)
        );

        redstone.ok(&["packages", "add", name, "b"]);
        let tarballs: Vec<_> = registry
            .requests()
            .split_off(before)
            .into_iter()
            .filter(|path| path.ends_with(".tgz"))
            .collect();
        // pnpm fills its store again, which is not part of a layer.
        assert!(name == "pnpm" || tarballs == ["/b/-/b-2.3.4.tgz"], "{tarballs:?}");
        assert_eq!(
            redstone.cat(name, "package.json"),
            listed.replace("\"^1\"", "\"^1\",\n    \"b\": \"^2.3.4\"")
        );
        assert!(!redstone.cat(name, lock).contains("latest"));
        redstone.put(name, "test.js", "console.log(`printed ${require('a')} ${require('b')}`)");
        assert_eq!(prints(&redstone, name, "built b@2.3.4")["installed"], false);

        redstone.ok(&["packages", "remove", name, "b"]);
        assert_eq!(redstone.cat(name, "package.json"), listed);
    }
}

#[test]
fn a_changed_manifest_moves_a_live_preview_over_and_a_failed_install_does_not() {
    let (redstone, _registry) = service(&[package("a"), Package::new("a", "2.0.0")]);
    let server = "require('http').createServer((_, response) => response.end(require('a'))).listen(process.env.PORT);";
    import(&redstone, "app", json!({"dependencies": {"a": "^1"}}), "1", &[("server.js", server)]);
    let url = redstone.preview("app");
    let (snapshot, first_lockfile) =
        (redstone.ok(&["snapshot", "app"]), redstone.cat("app", "package-lock.json"));
    redstone.edit("app", "package.json", "^1", "^2");
    wait_until("the new version", || http::get(&url).text() == "a@2.0.0");

    let (lockfile, containers) = (redstone.cat("app", "package-lock.json"), redstone.containers());
    redstone.edit("app", "package.json", "^2", "^9");
    wait_until("the install to fail", || {
        redstone.cli(&["logs", "app"]).stdout.contains("keeps the packages")
    });
    assert_eq!(http::get(&url).text(), "a@2.0.0");
    assert_eq!(
        (redstone.cat("app", "package-lock.json"), redstone.containers()),
        (lockfile, containers)
    );

    redstone.ok(&["restore", "app", snapshot["id"].as_str().unwrap()]);
    wait_until("the old version", || http::get(&url).text() == "a@1.0.0");
    assert_eq!(
        (redstone.preview("app"), redstone.cat("app", "package-lock.json")),
        (url, first_lockfile)
    );
}

#[test]
fn packages_that_were_pruned_from_the_engine_are_installed_again() {
    let (redstone, _registry) = service(&[package("a")]);
    import(&redstone, "app", json!({"dependencies": {"a": "1"}}), "require('a')", &[]);
    prints(&redstone, "app", "a@1.0.0");
    redstone.engine.docker(&["volume", "rm", &redstone.volumes()[0]]);
    assert_eq!(prints(&redstone, "app", "a@1.0.0")["installed"], true);
}

#[test]
fn npm_10_and_12_run_a_dependencys_script_as_11_does() {
    let registry = Registry::start();
    let record = "require('fs').writeFileSync('index.js', `module.exports = '${process.env.npm_config_user_agent.split('.')[0]}'`)";
    registry.publish(&with_script("a", record));
    for major in [10, 12] {
        let redstone = Redstone::prepare().registry(&registry);
        Run::of(redstone.program("npm").args([
            "install",
            "--prefix",
            "npm",
            &format!("npm@{major}"),
        ]))
        .succeeded();
        let folders = [
            redstone.scratch("npm/node_modules/.bin"),
            host::state().join("tools/bin"),
            "/usr/bin".into(),
            "/bin".into(),
        ];
        let path = std::env::join_paths(folders).unwrap();
        Run::of(redstone.command().env("PATH", path).args(["image", "update"])).succeeded();
        let redstone = redstone.started();
        import(&redstone, "app", json!({"dependencies": {"a": "1"}}), "require('a')", &[]);
        prints(&redstone, "app", &format!("npm/{major}"));
    }
}
