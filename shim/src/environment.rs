//! The whole environment of every command that a sandbox runs. Nothing is inherited.

use std::path::{Path, PathBuf};
use std::process::Command;

use redstone_frameworks::{Operation, PackageManager, Places, installs, program, serves};
use redstone_proto::door::{APP_PORT, MIN_AGE_VARIABLE, PRIVATE_FOLDER};

use crate::managers;
use crate::plan::Plan;

const FIXED: &[(&str, &str)] = &[
    ("CI", "true"),
    ("NO_COLOR", "1"),
    ("LANG", "C.UTF-8"),
    ("HOST", "127.0.0.1"),
    ("BROWSER", "none"),
    ("DO_NOT_TRACK", "1"),
    ("ASTRO_TELEMETRY_DISABLED", "1"),
    ("NEXT_TELEMETRY_DISABLED", "1"),
    ("npm_config_update_notifier", "false"),
];

/// Where Node and OpenSSL find the authorities to trust, brokerd's among them.
const TRUST: &[&str] = &["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];

const THREAD_POOLS: &[&str] =
    &["GOMAXPROCS", "RAYON_NUM_THREADS", "ROLLDOWN_WORKER_THREADS", "TOKIO_WORKER_THREADS"];

/// Redstone sets the policy, so that every version of npm does the same. Each option comes with the
/// version that brought it, since an earlier one would warn of it.
const NPM_POLICY: &[((u32, u32), &str, &str)] = &[
    ((11, 10), "allow_git", "none"),
    ((11, 15), "allow_remote", "all"),
    ((11, 16), "dangerously_allow_all_scripts", "true"),
];

/// npm starts a second npm in each git repository that it fetches, which would obey that repository's
/// settings while tokens are in use. `git-packages.cjs` builds such a package later.
const NO_INSTALL_IN_A_CLONE: &str = "if (process.env._PACOTE_NO_PREPARE_) process.exit(0);";

const NPM_INSTALL: &[(&str, &str)] = &[
    ("audit", "false"),
    ("fetch_retries", "1"),
    ("fetch_retry_mintimeout", "500"),
    ("fund", "false"),
    ("logs_max", "0"),
    ("omit_lockfile_registry_resolved", "true"),
];

const PNPM: &[(&str, &str)] = &[
    ("confirm_modules_purge", "false"),
    ("dangerously_allow_all_builds", "true"),
    ("fetch_retries", "1"),
    ("fetch_retry_mintimeout", "500"),
    ("manage_package_manager_versions", "false"),
    ("package_manager_strict", "false"),
    ("verify_deps_before_run", "false"),
];

/// `argv`, to be run in the folder `app`.
pub fn command(plan: &Plan, argv: &[&str], app: &Path) -> Command {
    let places = &plan.launch.places;
    let installing = plan.operation == Operation::Install;
    let is_given = |wanted: &str| plan.variables.borrow().iter().any(|(name, _)| name == wanted);
    let mut command = Command::new(argv[0]);
    command.args(&argv[1..]).current_dir(app).env_clear();
    // First, so that none of them takes the place of one of Redstone's own.
    command.envs(plan.variables.borrow().iter().cloned());
    command.envs(plan.database_variables.borrow().iter().cloned()).envs(FIXED.iter().copied());
    if !installing {
        command.env("DATA_DIR", data_folder(places));
    }

    // A package in the previous layer must not stand in for npm while the lockfile is made.
    let packages = app
        .ancestors()
        .take_while(|folder| folder.starts_with(&places.project))
        .map(|folder| folder.join("node_modules/.bin"));
    let managers =
        managers::place(places, installing).into_iter().chain([places.tools.join("bin")]);
    let folders = packages.filter(|_| !installing).chain(managers);
    let path: String = folders.map(|folder| format!("{}:", folder.display())).collect();
    command.env("PATH", path + &places.programs);
    command.env("HOME", &places.temp).env("TMPDIR", &places.temp).env("PORT", APP_PORT.to_string());
    command.envs(THREAD_POOLS.iter().map(|name| (name, plan.launch.threads.to_string())));

    let options = match plan.manager {
        PackageManager::Pnpm => PNPM,
        _ if installing => NPM_INSTALL,
        _ => &[],
    };
    command.envs(options.iter().map(|(name, value)| (format!("npm_config_{name}"), value)));
    if plan.manager == PackageManager::Pnpm {
        // On the project's filesystem, pnpm links packages from its store instead of copying them.
        command.env("npm_config_store_dir", places.project.join(PRIVATE_FOLDER).join("pnpm"));
    } else if installing {
        let version = managers::npm_version(places);
        let known =
            NPM_POLICY.iter().filter(|(since, ..)| version.is_none_or(|version| version >= *since));
        let known = known.map(|(_, name, value)| (format!("npm_config_{name}"), value));
        command.envs(known.filter(|(name, _)| !is_given(name)));
    }
    if plan.operation == Operation::ProjectScripts && program(plan.manager) == "yarn" {
        // npm runs them, and many a script turns away any other than its own package manager.
        command.env("npm_config_user_agent", "yarn/1");
    }
    if installs(plan.operation)
        && let Some(prefix) = managers::node_prefix(places)
    {
        // Or node-gyp would download the headers.
        command.env("npm_config_nodedir", prefix).env("JOBS", plan.launch.threads.to_string());
    }
    if let Some(port) = plan.proxy_port.get() {
        let proxy = format!("http://127.0.0.1:{port}");
        command.envs(
            ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"].map(|name| (name, &proxy)),
        );
        command.env("NODE_USE_ENV_PROXY", "1").env("NODE_NO_WARNINGS", "1");
        command.env("npm_config_registry", &plan.launch.registry_url);
    }
    if installing || places.broker_door.is_some() {
        command.envs(TRUST.iter().map(|name| (name, places.support_files.join("ca.pem"))));
        command.env("NEXT_TURBOPACK_EXPERIMENTAL_USE_SYSTEM_TLS_CERTS", "1");
    }
    if installing {
        let min_age = match plan.manager {
            PackageManager::Npm => include_str!("min-age.cjs"),
            _ => include_str!("yarn-min-age.cjs"),
        };
        let preloads = [
            (is_given(MIN_AGE_VARIABLE), "min-age", min_age),
            (is_given("npm_config_allow_git"), "clones", NO_INSTALL_IN_A_CLONE),
            (argv.starts_with(&["npm", "install"]), "whole-files", include_str!("whole-files.cjs")),
        ];
        let option = |(_, name, text): (bool, &str, &str)| {
            let script = places.temp.join(format!("{name}.cjs"));
            // Without the script Node does not start, which is the safe side.
            let _ = std::fs::write(&script, text);
            format!("--require {script:?}")
        };
        let options = Vec::from_iter(preloads.into_iter().filter(|it| it.0).map(option));
        command.envs((!options.is_empty()).then(|| ("NODE_OPTIONS", options.join(" "))));
    }
    if plan.operation == Operation::Build {
        command.envs(plan.framework.build_variables.iter().copied());
    }
    if plan.launch.heap_mb > 0 && !installing && !serves(plan.operation) {
        // The owner's options come last, and so win.
        let variables = plan.variables.borrow();
        let owners =
            variables.iter().find(|(name, _)| name == "NODE_OPTIONS").map_or("", |it| &it.1);
        command
            .env("NODE_OPTIONS", format!("--max-old-space-size={} {owners}", plan.launch.heap_mb));
    }
    command
}

/// A build or a test gets no data, but must not fail for want of the folder.
fn data_folder(places: &Places) -> PathBuf {
    places.data.clone().unwrap_or_else(|| {
        let empty = places.temp.join("data");
        let _ = std::fs::create_dir(&empty);
        empty
    })
}
