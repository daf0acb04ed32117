//! `redstone setup` and `redstone image update`: the settings file, the image, the registry and pnpm.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use redstone_tests::{Engine, Package, Redstone, Registry, Run, host, json};

/// A blank home whose user has this npm configuration.
fn with_npmrc(npmrc: &str) -> Redstone {
    let redstone = Redstone::blank();
    let file = redstone.scratch("npmrc");
    fs::write(&file, npmrc).unwrap();
    redstone.env("npm_config_userconfig", file.to_str().unwrap())
}

#[test]
fn the_host_image_runs_node_npm_and_pnpm_and_has_no_setuid_file() {
    let redstone = Redstone::blank();
    let setup = redstone.ok(&["setup"]);
    let image = setup["image"].as_str().unwrap();
    assert_eq!(
        Redstone::prepare().settings()["sandbox"]["image"],
        image,
        "an equal image is reused"
    );

    let script = "set -e; export PATH=/usr/local/bin:/usr/bin:/bin:/tools/bin; whoami; \
        env node -p 'process.versions.node.slice(0, 2)'; pnpm --version; npm --version >&2; \
        stat -c %a /tmp /var/tmp; ls -A /var/tmp; ldd --version | grep -ci -m1 libc; \
        find /usr -name librt.so.1 -printf '%f\n'; find / -xdev -type f -perm /6000";
    let tools = format!("--volume={}:/tools:ro", redstone.home.join("tools").display());
    let run = ["run", "--rm", "--network=none", "--user=60900", &tools, image, "/bin/bash", "-c"];
    let printed = redstone.engine.docker(&[&run[..], &[script]].concat());
    let pnpm = setup["pnpm"].as_str().unwrap();
    assert_eq!(printed, format!("redstone\n24\n{pnpm}\n1777\n1777\n1\nlibrt.so.1"));
}

#[test]
fn setup_writes_a_private_file_without_the_environment_and_keeps_edits() {
    let redstone = Redstone::blank()
        .env("REDSTONE_AI_API_KEY", "sk-from-the-environment")
        .env("REDSTONE_SANDBOX_PIDS", "777");
    redstone.ok(&["setup"]);
    let file = redstone.config_file();
    let text = fs::read_to_string(&file).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(text.contains("#pids = 256") && text.contains("#api_key = \"\""), "{text}");
    assert!(!text.contains("sk-from") && !text.contains("= 777"), "{text}");

    let edited = text.replace("#pids = 256", "pids = 300 # for our tests");
    fs::write(&file, &edited).unwrap();
    redstone.ok(&["setup"]);
    assert_eq!(redstone.ok(&["image", "update"])["changed"], false);
    assert_eq!(fs::read_to_string(&file).unwrap(), edited);
}

#[test]
fn a_private_registry_is_pinned_only_if_its_certificate_is_valid_for_its_name() {
    for (certified, trusted, pinned) in
        [("localhost", true, true), ("localhost", false, false), ("other.test", true, false)]
    {
        let registry = Registry::named(certified);
        let authority = format!("localhost:{}", registry.port);
        let ca_file = registry.certificates.ca_file.to_str().unwrap();
        let url = format!("https://{authority}/");
        let mut npmrc = format!("registry={url}\n@acme:registry={url}acme/\n");
        npmrc += &format!("//{authority}/:_authToken=hunter2\n");
        if trusted {
            npmrc += &format!("cafile={ca_file}\n");
        }
        let redstone = with_npmrc(&npmrc);
        let project = [("package.json", "{}"), (".npmrc", "registry=https://localhost:1/")];
        host::write_files(&redstone.scratch(""), &project);

        let run = redstone.cli(&["setup"]).succeeded();
        let settings = redstone.settings();
        assert_eq!(settings["registry"]["url"], url);
        assert_eq!(settings["registry"]["scopes"], json!({"@acme": format!("{url}acme/")}));
        assert_eq!(settings["egress"]["ca_file"] == ca_file, trusted);
        assert!(!settings.to_string().contains("hunter2"));
        let mirrors = if pinned { json!({authority: ["127.0.0.1"]}) } else { json!({}) };
        assert_eq!(settings["egress"]["mirrors"], mirrors, "{run}");
        assert!(run.stderr.contains(if pinned { "pinned in" } else { "cannot verify" }), "{run}");
    }
}

#[test]
fn a_mirror_is_pinned_on_the_word_of_nodes_extra_authorities_too() {
    let registry = Registry::named("localhost");
    let ca_file = registry.certificates.ca_file.to_str().unwrap();
    let redstone = with_npmrc(&format!("registry=https://localhost:{}/\n", registry.port));
    let run = redstone.env("NODE_EXTRA_CA_CERTS", ca_file).cli(&["setup"]).succeeded();
    assert!(run.stderr.contains("pinned in"), "{run}");
}

#[test]
fn a_pnpm_with_another_checksum_is_refused_with_or_without_npm_and_setup_goes_on() {
    let genuine = Redstone::blank().ok(&["setup"]);
    let registry = Registry::named("localhost");
    registry.publish(&Package::new("pnpm", genuine["pnpm"].as_str().unwrap()));
    for has_npm in [true, false] {
        let mut redstone = Redstone::prepare().registry(&registry);
        let own = redstone.scratch("");
        fs::remove_dir_all(redstone.home.join("tools")).unwrap();
        redstone = redstone.env("HOME", own.to_str().unwrap()).env("XDG_CACHE_HOME", "");
        if !has_npm {
            symlink("/usr/bin/curl", own.join("curl")).unwrap();
            redstone = redstone.env("PATH", own.to_str().unwrap());
        }
        let run = redstone.cli(&["setup"]).succeeded();
        assert!(run.stderr.contains("pinned checksum") && run.json()["pnpm"].is_null(), "{run}");
    }
}

#[test]
fn setup_mends_an_image_that_the_engine_lacks_and_says_when_no_engine_answers() {
    let engine = Engine::own();
    let redstone = Redstone::prepare().on(&engine);
    let nowhere = format!("unix://{}", redstone.scratch("none.sock").display());
    let run = Run::of(redstone.command().env("DOCKER_HOST", nowhere).args(["--json", "setup"]));
    assert!(run.status == 3 && run.failed_with("UNAVAILABLE").contains("none.sock"), "{run}");

    let run = redstone.cli(&["setup"]).succeeded();
    assert!(run.stderr.contains("lacks the pinned image"), "{run}");
    let images = engine.docker(&["images", "--quiet", "--no-trunc"]);
    assert_eq!(redstone.settings()["sandbox"]["image"], images);
}
