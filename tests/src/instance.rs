//! One Redstone with a home of its own, which is stopped and cleaned away when it is dropped.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid};
use redstone_common::{Daemon, Home, rpc};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::wait::within;
use crate::{Engine, Registry, Run, Running, block_on, host, wait_for, wait_until};

/// What every instance needs from the start: free ports, and no container registry.
const ENVIRONMENT: [(&str, &str); 3] = [
    ("REDSTONE_API_PORT", "0"),
    ("REDSTONE_PREVIEW_PORT", "0"),
    ("REDSTONE_SANDBOX_IMAGE_SOURCE", "host"),
];

pub struct Redstone {
    pub home: PathBuf,
    pub engine: Arc<Engine>,
    environment: Vec<(String, String)>,
    service: Option<Running>,
    earlier_logs: String,
    folder: TempDir,
}

impl Redstone {
    /// A running Redstone with the default settings and the host's real registry.
    pub fn start() -> Self {
        Self::prepare().started()
    }

    /// A home that is set up, and not yet started.
    pub fn prepare() -> Self {
        let redstone = Self::blank();
        Home::at(&redstone.home).create().unwrap();
        let mut link = host::command("cp");
        Run::of(link.arg("-al").arg(SET_UP.join("tools")).arg(&redstone.home)).succeeded();
        fs::copy(SET_UP.join("redstone.toml"), redstone.config_file()).unwrap();
        redstone
            .set("api.port", 0)
            .set("preview.port", 0)
            // So that a test which counts containers finds only its own.
            .set("preview.warm_pool", 0)
            // So that no app under test reaches a public host.
            .set("connections.allow", json!([]))
            .set("connections.build_hosts", json!([]))
            .without_env("REDSTONE_API_PORT")
            .without_env("REDSTONE_PREVIEW_PORT")
    }

    /// A home that does not exist yet.
    pub fn blank() -> Self {
        // Two set-ups that both found no image would each import one.
        LazyLock::force(&SET_UP);
        let folder = host::scratch();
        Self {
            home: folder.path().join("home"),
            engine: Engine::shared(),
            environment: ENVIRONMENT.map(|(name, value)| (name.into(), value.into())).into(),
            service: None,
            earlier_logs: String::new(),
            folder,
        }
    }

    /// Writes a setting such as `sandbox.pids` into `redstone.toml`.
    pub fn set(self, name: &str, value: impl Into<Value>) -> Self {
        self.configure(name, value);
        self
    }

    /// Like [`Self::set`], for a Redstone that will be restarted. A table is merged into the old one.
    pub fn configure(&self, name: &str, value: impl Into<Value>) {
        let (section, key) = name.split_once('.').unwrap();
        let mut settings = self.settings();
        match (&mut settings[section][key], value.into()) {
            (Value::Object(old), Value::Object(new)) => old.extend(new),
            (old, new) => *old = new,
        }
        fs::write(self.config_file(), toml::to_string(&settings).unwrap()).unwrap();
    }

    /// What `redstone.toml` holds.
    pub fn settings(&self) -> Value {
        toml::from_str(&fs::read_to_string(self.config_file()).unwrap()).unwrap()
    }

    pub fn config_file(&self) -> PathBuf {
        self.home.join("redstone.toml")
    }

    /// Sets a variable for the service and for every command.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.environment.retain(|(other, _)| other != name);
        self
    }

    /// Installs from this registry instead of the real one.
    pub fn registry(self, registry: &Registry) -> Self {
        self.set("registry.url", registry.url())
            .set("egress.proxy", "")
            .set("egress.mirrors", json!({registry.authority(): ["127.0.0.1"]}))
            .set("egress.ca_file", registry.certificates.ca_file.to_str().unwrap())
    }

    pub fn on(mut self, engine: &Arc<Engine>) -> Self {
        self.engine = engine.clone();
        self
    }

    #[track_caller]
    pub fn started(mut self) -> Self {
        self.up();
        self
    }

    /// Starts the service, also after it was stopped or killed, and waits until it is ready.
    #[track_caller]
    pub fn up(&mut self) {
        self.launch(self.command().arg("up"));
        self.wait_until_ready();
    }

    /// Starts the service with a command of the caller's, and does not wait for it.
    pub fn launch(&mut self, command: &mut Command) {
        self.stop();
        self.service = Some(Running::start(command));
    }

    /// Like [`Self::up`], for a new home, as a user who may use the engine and is not root.
    #[track_caller]
    pub fn up_as_an_ordinary_user(&mut self) {
        const ORDINARY_USER: u32 = 60950;
        let mut up = self.command();
        if geteuid().is_root() {
            // The checkout may be out of that user's reach, so it gets a copy of the programs.
            let programs = self.scratch("bin");
            fs::create_dir(&programs).unwrap();
            let others = ["redstone", "redstone-supervisor", "redstone-shim"];
            let sources = Daemon::ALL.map(Daemon::name).into_iter().chain(others).map(host::binary);
            Run::of(host::command("cp").args(sources).arg(&programs)).succeeded();
            for reachable in [&self.scratch(""), &programs] {
                fs::set_permissions(reachable, fs::Permissions::from_mode(0o755)).unwrap();
            }
            for owned in [self.home.clone(), self.config_file()] {
                std::os::unix::fs::chown(owned, Some(ORDINARY_USER), None).unwrap();
            }
            // The files in these folders are shared with other homes, so they stay root's.
            for folder in ["tools", "tools/images"] {
                std::os::unix::fs::chown(self.home.join(folder), Some(ORDINARY_USER), None)
                    .unwrap();
            }
            for lock in ["postgres.lock", "browser.lock", "toolchain.lock"] {
                fs::remove_file(self.home.join("tools/images").join(lock)).unwrap();
            }
            up = self.program(programs.join("redstone"));
            up.uid(ORDINARY_USER).gid(self.engine.socket.metadata().unwrap().gid());
        }
        self.launch(up.arg("up"));
        self.wait_until_ready();
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        wait_until("Redstone to be ready", || {
            assert!(!self.service().has_ended(), "Redstone ended");
            self.cli(&["status"]).json()["ready"] == true
        });
    }

    /// The `redstone up` process, which is the supervisor.
    pub fn service(&mut self) -> &mut Running {
        self.service.as_mut().expect("Redstone was not started")
    }

    /// Stops the service with SIGTERM, if it runs.
    pub fn stop(&mut self) {
        let Some(mut service) = self.service.take() else { return };
        service.signal(Signal::SIGTERM);
        within(Duration::from_secs(60), || service.has_ended().then_some(()));
        self.earlier_logs += &(service.stdout() + &service.stderr());
    }

    /// Kills the supervisor, and waits until the daemons have followed it. Sandboxes run on.
    pub fn kill_supervisor(&mut self) {
        let pids = Daemon::ALL.map(|daemon| self.daemon(daemon.name())["pid"].as_u64());
        self.service().signal(Signal::SIGKILL);
        let is_alive = |pid: &u64| host::is_alive(*pid as u32);
        wait_until("the daemons to exit", || !pids.iter().flatten().any(is_alive));
    }

    /// All that the service has printed.
    pub fn log(&self) -> String {
        let current = self.service.iter().map(|service| service.stdout() + &service.stderr());
        self.earlier_logs.clone() + &current.collect::<String>()
    }

    /// The `redstone` command for this home, without arguments.
    pub fn command(&self) -> Command {
        self.program(host::binary("redstone"))
    }

    /// Any program, with this home's environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = host::command(program);
        command.env("REDSTONE_HOME", &self.home).env("DOCKER_HOST", self.engine.host());
        command.envs(self.environment.iter().cloned()).current_dir(&self.folder);
        command
    }

    /// Starts `redstone --json ARGUMENTS…`, and does not wait for it.
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        Running::start(self.command().arg("--json").args(arguments))
    }

    /// Runs `redstone --json ARGUMENTS…`, whatever its outcome.
    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> Run {
        self.spawn(arguments).finish()
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Value {
        self.cli(arguments).succeeded().json()
    }

    #[track_caller]
    pub fn put(&self, project: &str, path: &str, content: impl AsRef<[u8]>) {
        let mut command = self.command();
        Running::with_input(command.args(["put", project, path]), content.as_ref())
            .finish()
            .succeeded();
    }

    #[track_caller]
    pub fn cat(&self, project: &str, path: &str) -> String {
        Run::of(self.command().args(["cat", project, path])).succeeded().stdout
    }

    /// Replaces `old`, which must be there, in one of a project's files.
    #[track_caller]
    pub fn edit(&self, project: &str, path: &str, old: &str, new: &str) {
        let text = self.cat(project, path);
        assert!(text.contains(old), "{path} lacks {old:?}:\n{text}");
        self.put(project, path, text.replace(old, new));
    }

    /// A path beside the home, which goes with it. Commands run in that folder.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Imports these files as the project `name`, and returns the import's JSON.
    #[track_caller]
    pub fn import(&self, name: &str, files: &[(&str, &str)]) -> Value {
        let folder = self.scratch("imports").join(name);
        host::write_files(&folder, files);
        self.ok(&["import", folder.to_str().unwrap()])
    }

    /// Starts a project's preview, and returns its URL, which ends in `/`.
    #[track_caller]
    pub fn preview(&self, project: &str) -> String {
        self.ok(&["preview", project])["url"].as_str().unwrap().to_owned()
    }

    pub fn api_url(&self) -> String {
        self.ok(&["status"])["api_url"].as_str().unwrap().to_owned()
    }

    pub fn preview_port(&self) -> u16 {
        let status = self.ok(&["status"]);
        status["preview_url"].as_str().unwrap().rsplit(':').next().unwrap().parse().unwrap()
    }

    /// A channel to the public gRPC API, for use inside [`block_on`].
    pub fn channel(&self) -> rpc::Channel {
        block_on(Home::at(&self.home).connect_api()).unwrap()
    }

    /// A daemon's entry in `redstone status`.
    #[track_caller]
    pub fn daemon(&self, name: &str) -> Value {
        let status = self.cli(&["status"]).json();
        let mut daemons = status["daemons"].as_array().into_iter().flatten();
        let found = daemons.find(|daemon| daemon["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} in {status}")).clone()
    }

    /// The sum of the series of `redstone_NAME` whose labels have `label` in them.
    pub fn metric(&self, name: &str, label: &str) -> f64 {
        let (page, name) = (self.ok(&["metrics"]), format!("redstone_{name}{{"));
        let lines = page["text"].as_str().unwrap().lines();
        let series = lines.filter(|line| line.starts_with(&name) && line.contains(label));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// A number that the kernel gives for a daemon, such as `Threads`, or `VmHWM` in KiB.
    #[track_caller]
    pub fn process_status(&self, daemon: &str, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.daemon(daemon)["pid"]));
        let status = status.unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap().trim_end_matches("kB").trim().parse().unwrap()
    }

    /// Signals a daemon once it has a process, and returns that process's id.
    #[track_caller]
    pub fn signal(&self, daemon: &str, signal: Signal) -> u32 {
        let pid = wait_for(daemon, || self.daemon(daemon)["pid"].as_u64().filter(|pid| *pid > 1));
        kill(Pid::from_raw(pid as i32), signal).unwrap();
        pid as u32
    }

    #[track_caller]
    pub fn kill_and_await_successor(&self, daemon: &str) {
        let dead = self.signal(daemon, Signal::SIGKILL);
        wait_until("a successor", || {
            let status = self.daemon(daemon);
            status["state"] == "running" && status["pid"] != dead
        });
    }

    /// The label that this instance's containers and volumes carry, as `name=value`.
    pub fn label(&self) -> String {
        let id = fs::read_to_string(self.home.join(INSTANCE_FILE)).unwrap_or_default();
        format!("redstone.instance={}", id.trim())
    }

    /// The ids of this instance's containers, in any state.
    pub fn containers(&self) -> Vec<String> {
        self.labelled(&["ps", "--all"])
    }

    /// The names of this instance's volumes.
    pub fn volumes(&self) -> Vec<String> {
        self.labelled(&["volume", "ls"])
    }

    fn labelled(&self, list: &[&str]) -> Vec<String> {
        let filter = format!("--filter=label={}", self.label());
        let listed = self.engine.docker(&[list, &["--quiet", &filter]].concat());
        listed.lines().map(String::from).collect()
    }
}

const INSTANCE_FILE: &str = "instance";

impl Drop for Redstone {
    fn drop(&mut self) {
        self.stop();
        if std::thread::panicking() {
            eprintln!("--- the log of the Redstone in {}\n{}", self.home.display(), self.log());
        }
        // Nothing here may panic: during a failed test, that would abort all the others.
        // A loop device frees itself once the engine has unmounted it.
        let sweep = "docker ps -aq -f \"label=$1\" | xargs -r docker rm -f; \
                     for label in \"$1\" \"redstone.data=${1#*=}\"; do \
                     docker volume ls -q -f \"label=$label\" | xargs -r docker volume rm; done";
        if self.home.join(INSTANCE_FILE).exists() {
            let _ = self.program("sh").args(["-c", sweep, "sh", &self.label()]).output();
        }
    }
}

/// A home that `redstone setup` has just been through, from which all the others are copied.
static SET_UP: LazyLock<PathBuf> = LazyLock::new(|| {
    let binary = host::binary("redstone");
    let name = binary.to_str().unwrap().replace('/', "-");
    let home = host::state().join(format!("home{name}"));
    let turn = File::create(host::state().join("setup.lock")).unwrap();
    turn.lock().unwrap();
    let built = binary.metadata().unwrap().modified().unwrap();
    let config = home.join("redstone.toml");
    if config.metadata().is_ok_and(|config| config.modified().unwrap() < built) {
        fs::remove_file(config).unwrap();
    }
    let images = ["postgres", "browser", "toolchain"].map(|role| ["image", "update", role]);
    for arguments in [&["setup"][..], &images[0], &images[1], &images[2]] {
        let mut command = host::command(&binary);
        command.env("REDSTONE_HOME", &home).env("DOCKER_HOST", Engine::shared().host());
        Run::of(command.envs(ENVIRONMENT).args(arguments)).succeeded();
    }
    home
});
