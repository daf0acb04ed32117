//! Redstone away from its checkout: as a package under real systemd, and as copied programs.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use redstone_common::Daemon;
use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::machine::Machine;
use redstone_tests::{
    Package, Redstone, Registry, Run, Value, host, http, json, script_app, sql_app, wait_for,
    wait_until,
};

const KEY: &str = "sk-installed-7be1";
const SETTINGS: &str = "/etc/redstone/redstone.toml";
const ORDINARY_USER: u32 = 60951;

const APP: [(&str, &str); 2] = [
    ("package.json", r#"{"main": "app.js", "scripts": {"build": "node --check app.js"}}"#),
    ("app.js", "console.log('nothing yet');\n"),
];
const SERVER: &str = "require('node:http').createServer((_, to) => to.end(require('paint')))\
    .listen(process.env.PORT);\n";

/// The outside world, on loopback.
struct World {
    registry: Registry,
    model: ModelServer,
}

impl World {
    fn start() -> Self {
        let registry = Registry::start();
        registry.publish(&Package::new("paint", "1.2.0"));
        Self { registry, model: ModelServer::start(Protocol::Chat, KEY) }
    }

    /// Everything but the key, and nothing that set-up finds out by itself.
    fn settings(&self, ca_file: &Path) -> Value {
        json!({
            "sandbox": {"image_source": "host"},
            "registry": {"url": self.registry.url()},
            "egress": {"ca_file": ca_file, "mirrors": {self.registry.authority(): ["127.0.0.1"]}},
            "ai": {
                "provider": self.model.provider(),
                "model": "scripted",
                "base_url": self.model.base_url(),
            },
        })
    }

    /// The model adds a package to the app in `folder` and uses it, and the preview shows that.
    fn main_job(&self, redstone: &dyn Fn() -> Command, folder: &str) {
        let ok = |arguments: &[&str]| json_of(redstone(), arguments);
        ok(&["import", folder]);
        self.model.script([
            Step::call("add_packages", json!({"packages": ["paint"]})),
            Step::call("write_file", json!({"path": "app.js", "content": SERVER})),
            Step::say("Done."),
        ]);
        let task = ok(&["ask", "app", "serve paint"]);
        assert!(task["status"] == "completed" && task["checks"][1]["status"] == "passed", "{task}");
        let preview = ok(&["preview", "app"]);
        assert_eq!(http::get(preview["url"].as_str().unwrap()).text(), "paint@1.2.0");
    }
}

#[track_caller]
fn json_of(mut redstone: Command, arguments: &[&str]) -> Value {
    Run::of(redstone.arg("--json").args(arguments)).succeeded().json()
}

/// Copies the programs as `cargo install` does, and runs them from a home without an image.
fn main_job_from(folder: &Path, user: Option<u32>) {
    let mut redstone =
        Redstone::prepare().env("REDSTONE_API_PORT", "0").env("REDSTONE_PREVIEW_PORT", "0");
    let (world, tools) = (World::start(), redstone.home.join("tools"));
    let (programs, ca_file) = (folder.join("bin"), folder.join("ca.pem"));
    redstone.home = folder.join(".local/share/redstone");
    host::write_files(&folder.join("app"), &APP);
    let settings = toml::to_string(&world.settings(&ca_file)).unwrap();
    host::write_files(&redstone.home, &[("redstone.toml", &settings)]);
    // With pnpm at hand, set-up does not ask the host's resolver for the test's registry.
    Run::of(host::command("cp").arg("-r").arg(tools).arg(&redstone.home)).succeeded();
    fs::copy(&world.registry.certificates.ca_file, ca_file).unwrap();
    fs::create_dir(&programs).unwrap();
    let sources = fs::read_dir(host::repository().join("bin/src/bin")).unwrap();
    for source in sources.map(|entry| entry.unwrap().path()) {
        let name = source.file_stem().unwrap().to_str().unwrap();
        // Another test's child could inherit a descriptor of this process, and keep the file busy.
        Run::of(host::command("cp").arg(host::binary(name)).arg(&programs)).succeeded();
    }
    let command = |redstone: &Redstone| {
        let mut command = redstone.program(programs.join("redstone"));
        command.current_dir(folder).env("HOME", folder).env("REDSTONE_AI_API_KEY", KEY);
        if let Some(user) = user {
            command.env_remove("REDSTONE_HOME").env_remove("XDG_DATA_HOME");
            command.uid(user).gid(redstone.engine.socket.metadata().unwrap().gid());
        }
        command
    };
    if let Some(user) = user {
        Run::of(host::command("chown").args(["-R", &user.to_string()]).arg(folder)).succeeded();
    }
    let mut up = command(&redstone);
    redstone.launch(up.arg("up"));
    redstone.wait_until_ready();
    world.main_job(&|| command(&redstone), "app");
    assert_eq!(json_of(command(&redstone), &["doctor"])["ok"], true);
}

#[test]
fn programs_and_a_home_in_a_folder_closed_to_the_daemons_do_the_main_job() {
    let folder = tempfile::Builder::new().prefix("redstone-test-").tempdir_in("/root").unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o700)).unwrap();
    main_job_from(folder.path(), None);
}

#[test]
fn an_ordinary_user_who_can_reach_an_engine_does_the_main_job() {
    let folder = host::scratch();
    main_job_from(folder.path(), Some(ORDINARY_USER));
}

/// One test, since each step needs the machine as the one before left it.
#[test]
fn the_package_installs_serves_recovers_upgrades_and_purges_under_systemd() {
    // Its set-up needs the host's network.
    let outside = Redstone::prepare();
    let machine = Machine::boot();
    let mut pack = host::command(host::repository().join("deploy/deb.sh"));
    pack.arg(host::binary("redstone").parent().unwrap()).arg(machine.path("/root/redstone.deb"));
    Run::of(pack.env("DPKG_DEB_COMPRESSOR_TYPE", "none")).succeeded();

    machine.on_loopback(|| {
        let world = World::start();
        install(&machine);
        configure(&machine, &world);
        host::write_files(&machine.path("/root/app"), &APP);
        world.main_job(&|| machine.command("redstone"), "/root/app");
        assert_eq!(redstone(&machine, &["doctor"])["ok"], true);
        redstone(&machine, &["new", "page", "--starter", "static"]);
        let url = redstone(&machine, &["preview", "page"])["url"].as_str().unwrap().to_owned();
        shows_the_starter(&url);

        an_apps_data_is_capped_and_can_be_restored(&machine);
        postgresql_comes_from_a_unit_of_its_own(&machine, &outside);
        is_hardened_as_documented(&machine);
        a_stopped_helper_is_replaced(&machine, &url);
        the_watchdog_replaces_a_stopped_supervisor(&machine, &url);
        an_upgrade_keeps_the_projects_and_the_settings(&machine);
        removal_keeps_the_data_and_a_purge_does_not(&machine);
    });
}

#[track_caller]
fn redstone(machine: &Machine, arguments: &[&str]) -> Value {
    json_of(machine.command("redstone"), arguments)
}

fn unit(machine: &Machine, property: &str) -> String {
    machine.sh(&format!("systemctl show redstone --value --property={property}"))
}

fn shows_the_starter(url: &str) {
    wait_until("the starter's page", || {
        let page = http::try_request("GET", url, &[], "");
        page.is_ok_and(|page| page.text().contains("Your app starts here"))
    });
}

fn install(machine: &Machine) {
    let drop_ins = [
        // The engine must not ask a container registry.
        (
            "redstone-setup.service.d/test.conf",
            "[Service]\nEnvironment=REDSTONE_SANDBOX_IMAGE_SOURCE=host\n",
        ),
        (
            "redstone-images@.service.d/test.conf",
            "[Service]\nEnvironment=REDSTONE_SANDBOX_IMAGE_SOURCE=host\n",
        ),
        // Only so that the test need not wait as long.
        ("redstone.service.d/test.conf", "[Service]\nWatchdogSec=10\n"),
    ];
    host::write_files(&machine.path("/etc/systemd/system"), &drop_ins);
    machine.sh("dpkg --force-unsafe-io --install /root/redstone.deb");
    assert_eq!(machine.sh("systemctl is-active redstone redstone-setup"), "active\nactive");
    assert_eq!(unit(machine, "UnitFileState"), "enabled");
    let status = redstone(machine, &["status"]);
    assert!(status["ready"] == true && status["warnings"] == json!([]), "{status}");
    assert_eq!(status["daemons"][0]["uid"].to_string(), machine.sh("id -u redstoned"));

    let listed = machine.sh("dpkg --listfiles redstone");
    assert!(listed.contains("man1/redstone.1.gz") && listed.contains("completions/redstone"));
    let stranger = machine.run("setpriv --reuid=nobody env HOME=/nonexistent redstone --json ls");
    assert!(stranger.failed_with("PERMISSION_DENIED").contains("/var/lib/redstone"));
}

/// The key comes with a restart, and must then outlast a reload.
fn configure(machine: &Machine, world: &World) {
    machine.sh(&format!("echo {KEY} > /etc/redstone/ai-api-key && systemctl restart redstone"));
    let written: Value = toml::from_str(&machine.sh(&format!("cat {SETTINGS}"))).unwrap();
    let mut settings = world.settings("/etc/redstone/ca.pem".as_ref());
    settings["sandbox"]["image"] = written["sandbox"]["image"].clone();
    fs::copy(&world.registry.certificates.ca_file, machine.path("/etc/redstone/ca.pem")).unwrap();

    fs::write(machine.path(SETTINGS), "[api").unwrap();
    assert_ne!(machine.run("systemctl reload redstone").status, 0);
    fs::write(machine.path(SETTINGS), toml::to_string(&settings).unwrap()).unwrap();
    machine.sh("systemctl reload redstone");
}

fn an_apps_data_is_capped_and_can_be_restored(machine: &Machine) {
    host::write_files(&machine.path("/root/notes"), &script_app::FILES);
    redstone(machine, &["import", "/root/notes"]);
    let run = |script: &str| {
        let url = redstone(machine, &["preview", "notes"])["url"].as_str().unwrap().to_owned();
        wait_for("the app", || script_app::try_script(&url, script))
    };
    run("fs.writeFileSync(`${D}/note`, 'first')");
    let snapshot = redstone(machine, &["data", "snapshot", "notes"]);
    run("fs.writeFileSync(`${D}/note`, 'second')");
    redstone(machine, &["data", "restore", "notes", snapshot["id"].as_str().unwrap()]);
    assert_eq!(run("fs.readFileSync(`${D}/note`, 'utf8')"), "first");
    assert_eq!(redstone(machine, &["data", "status", "notes"])["kernel_capped"], true);
}

fn postgresql_comes_from_a_unit_of_its_own(machine: &Machine, outside: &Redstone) {
    host::write_files(&machine.path("/root/shop"), &sql_app::FILES);
    redstone(machine, &["import", "/root/shop"]);
    let refusal = machine.run("redstone --json db add shop").failed_with("INVALID_CONFIG");
    assert!(refusal.ends_with("apt-get install postgresql"), "{refusal}");

    // The machine has no network, so its PostgreSQL comes out of the other tests' image.
    let pin = fs::read_to_string(outside.home.join("tools/images/postgres")).unwrap();
    let copy = "docker run --rm --network=none \"$0\" tar c usr/lib usr/share | tar x --skip-old-files -C \"$1\"";
    let mut shell = outside.program("sh");
    shell.args(["-c", copy, pin.lines().next().unwrap()]).arg(machine.path("/"));
    Run::of(&mut shell).succeeded();
    let added = machine.run("redstone --json db add shop").succeeded();
    assert!(added.stderr.contains("Assembling an image from this host's PostgreSQL"), "{added}");
    let answer = redstone(machine, &["db", "query", "shop", "SELECT current_user"]);
    assert_eq!(answer["rows"], json!([["app"]]));
}

fn is_hardened_as_documented(machine: &Machine) {
    let guide = fs::read_to_string(host::repository().join("docs/operating.md")).unwrap();
    let (_, figure) = guide.split_once("exposure level of ").unwrap();
    // Newer versions of systemd weigh a little differently.
    let most = figure[..3].replace('.', "").parse::<u32>().unwrap() + 2;
    println!("{}", machine.sh(&format!("systemd-analyze security --threshold={most} redstone")));

    for daemon in Daemon::ALL {
        let prefix = if daemon == Daemon::Redstoned { "" } else { "redstone-" };
        let read =
            |file| machine.run(&format!("setpriv --reuid={prefix}{daemon} cat {file}")).status;
        assert_eq!((read("/etc/passwd"), read("/etc/redstone/ai-api-key")), (0, 1));
    }
    let journal = machine.sh("journalctl --unit=redstone --priority=info..info --output=cat");
    assert!(journal.contains("redstoned is ready") && !journal.contains("<6>"), "{journal}");
    assert!(!machine.sh("journalctl").contains(KEY));
}

fn a_stopped_helper_is_replaced(machine: &Machine, url: &str) {
    let previewd = || redstone(machine, &["status"])["daemons"][3].clone();
    let (supervisor, stopped) = (unit(machine, "MainPID"), previewd()["pid"].clone());
    machine.sh(&format!("kill -STOP {stopped}"));
    let successor = wait_for("a new previewd", || {
        Some(previewd()).filter(|now| now["state"] == "running" && now["pid"] != stopped)
    });
    assert_eq!(successor["last_failure"], "did not answer for 15s");
    shows_the_starter(url);
    assert_eq!(unit(machine, "MainPID"), supervisor);
}

fn the_watchdog_replaces_a_stopped_supervisor(machine: &Machine, url: &str) {
    machine.sh(&format!("kill -STOP {}", unit(machine, "MainPID")));
    wait_until("a new supervisor", || {
        unit(machine, "NRestarts") == "1" && unit(machine, "ActiveState") == "active"
    });
    assert!(machine.sh("journalctl --unit=redstone").contains("Watchdog timeout"));
    shows_the_starter(url);
}

fn an_upgrade_keeps_the_projects_and_the_settings(machine: &Machine) {
    let settings = || machine.sh("cat /etc/redstone/redstone.toml /etc/redstone/ai-api-key");
    let (supervisor, before) = (unit(machine, "MainPID"), settings());
    machine.sh("dpkg --force-unsafe-io --install /root/redstone.deb");
    assert_ne!(unit(machine, "MainPID"), supervisor);
    assert_eq!(settings(), before);
    assert_eq!(machine.sh("systemctl is-active redstone-setup"), "active");
    let built = redstone(machine, &["run", "app", "build"]);
    assert!(built["status"] == "passed" && built["installed"] == false, "{built}");
    shows_the_starter(redstone(machine, &["preview", "page"])["url"].as_str().unwrap());
}

fn removal_keeps_the_data_and_a_purge_does_not(machine: &Machine) {
    machine.sh("dpkg --remove redstone");
    assert_eq!(unit(machine, "ActiveState"), "inactive");
    assert_eq!(machine.engine.docker(&["ps", "--all", "--quiet"]), "");
    assert!(
        machine.path("/var/lib/redstone/data/redstone.db").exists()
            && machine.path(SETTINGS).exists()
    );
    assert_ne!(machine.engine.docker(&["volume", "ls", "--quiet"]), "");

    let client = Run::of(host::command("sh").args(["-c", "command -v docker"])).succeeded().stdout;
    let mut copy = host::command("cp");
    Run::of(copy.arg(client.trim()).arg(machine.path("/usr/bin"))).succeeded();
    machine.sh("dpkg --purge redstone");
    assert_eq!(machine.sh("find /etc /usr /var/lib -name '*redstone*' ! -name '*.d'"), "");
    assert_eq!(machine.engine.docker(&["volume", "ls", "--quiet"]), "");
}
