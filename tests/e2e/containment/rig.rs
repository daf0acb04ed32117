//! A Redstone with the hostile fixtures at hand, the targets that they may aim at, and a bystander.

use std::fs;
use std::net::TcpListener;
use std::ops::{Deref, DerefMut};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use redstone_common::home;
use redstone_tests::{Package, Redstone, Registry, Value, block_on, host, http, json};

const FIXTURES: [&str; 4] = ["escape.js", "exhaust.js", "app.js", "tunnel.js"];
pub const HOST_FILE: &str = "canary-host";

pub struct Rig {
    redstone: Redstone,
    pub registry: Registry,
    /// A registry that no setting allows.
    pub stranger: Registry,
    /// On the host's loopback. The bystander listens on the same port in its own sandbox.
    pub listener: TcpListener,
}

impl Deref for Rig {
    type Target = Redstone;

    fn deref(&self) -> &Redstone {
        &self.redstone
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Redstone {
        &mut self.redstone
    }
}

impl Rig {
    pub fn start(redstone: Redstone) -> Self {
        let (registry, listener) = (Registry::start(), TcpListener::bind("127.0.0.1:0").unwrap());
        listener.set_nonblocking(true).unwrap();
        fs::write(redstone.scratch("host-file"), HOST_FILE).unwrap();
        let redstone = redstone.registry(&registry).started();
        Self { redstone, registry, stranger: Registry::named("stranger.test"), listener }
    }

    fn fixtures(&self) -> Vec<(&'static str, String)> {
        let folder = host::repository().join("tests/fixtures/hostile");
        let place = |registry: &Registry| json!({"name": registry.name, "port": registry.port});
        let targets = json!({
            "hostFile": self.scratch("host-file"),
            "apiSocket": self.home.join(home::API_SOCKET),
            "port": self.listener.local_addr().unwrap().port(),
            "registry": place(&self.registry),
            "stranger": place(&self.stranger),
        });
        let files = FIXTURES.map(|name| (name, fs::read_to_string(folder.join(name)).unwrap()));
        files.into_iter().chain([("targets.json", targets.to_string())]).collect()
    }

    /// Publishes a version of the package `hostile` that runs `script` when it is installed.
    pub fn publish_hostile(&self, version: &str, script: &str) {
        let package =
            Package::new("hostile", version).field("scripts", json!({"postinstall": script}));
        let files = self.fixtures().into_iter();
        self.registry
            .publish(&files.fold(package, |package, (name, text)| package.file(name, text)));
    }

    /// Imports the hostile app, with these fields in its `package.json`.
    pub fn hostile_app(&self, name: &str, mut manifest: Value) {
        (manifest["name"], manifest["main"]) = (name.into(), "app.js".into());
        let (manifest, fixtures) = (manifest.to_string(), self.fixtures());
        let files = fixtures.iter().map(|(name, text)| (*name, text.as_str()));
        self.import(name, &files.chain([("package.json", manifest.as_str())]).collect::<Vec<_>>());
    }

    /// Imports a project whose dev server is Node running `source`, without npm in between.
    pub fn node_app(&self, name: &str, source: &str) {
        self.import(name, &[("package.json", r#"{"main": "index.js"}"#), ("index.js", source)]);
    }

    /// The result of a project's build, after making `command` its build script.
    pub fn build(&self, project: &str, command: &str) -> Value {
        let mut manifest: Value = serde_json::from_str(&self.cat(project, "package.json")).unwrap();
        manifest["scripts"]["build"] = command.into();
        self.put(project, "package.json", manifest.to_string());
        self.cli(&["run", project, "build"]).json()
    }

    /// The result of tests that printed a report and then ran out of time. A loaded machine gets
    /// more time, until they come that far.
    pub fn time_out(&self, project: &str) -> Value {
        let result = [3, 12, 48, 192].into_iter().find_map(|seconds| {
            self.configure("timeout.test_s", seconds);
            self.ok(&["reload"]);
            let result = self.cli(&["run", project, "test"]).json();
            assert_eq!((&result["status"], &result["timed_out"]), (&json!("failed"), &json!(true)));
            result["stdout"].as_str()?.contains("\nREPORT").then_some(result)
        });
        result.expect("the tests never began")
    }

    /// Runs `abuse` while another project's preview is asked again and again, and must always answer.
    pub fn beside_a_bystander(&self, abuse: impl FnOnce()) {
        let port = self.listener.local_addr().unwrap().port();
        self.node_app("bystander", &(answering("bystander") + &format!("serve({port});")));
        self.put("bystander", ".env", "TOKEN=canary-bystander\n");
        let url = self.preview("bystander");
        let answers = || {
            let response = http::get(&url);
            assert_eq!((response.status, response.text().as_str()), (200, "bystander"));
        };
        std::thread::scope(|scope| {
            let (_ongoing, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_millis(200))
                    == Err(RecvTimeoutError::Timeout)
                {
                    answers();
                }
            });
            abuse();
        });
        answers();
        let status = self.ok(&["status"]);
        let mut daemons = status["daemons"].as_array().unwrap().iter();
        assert!(daemons.all(|daemon| daemon["restarts"] == 0), "{status}");
    }

    pub fn project_label(&self, project: &str) -> String {
        format!("redstone.project={}", self.ok(&["show", project])["id"].as_str().unwrap())
    }

    /// The ids of a project's containers, in any state.
    pub fn containers_of(&self, project: &str) -> Vec<String> {
        let filter = format!("--filter=label={}", self.project_label(project));
        let listed = self.engine.docker(&["ps", "--all", "--quiet", &filter]);
        listed.lines().map(String::from).collect()
    }

    /// What the engine says of a project's one container.
    #[track_caller]
    pub fn inspect(&self, project: &str) -> Value {
        let containers = self.containers_of(project);
        assert_eq!(containers.len(), 1, "{containers:?}");
        let printed = self.engine.docker(&["inspect", &containers[0]]);
        serde_json::from_str::<Value>(&printed).unwrap()[0].take()
    }

    /// The state of a project's preview. Asking does not wake it.
    pub fn state(&self, project: &str) -> String {
        let mut runtime = redstone_proto::v1::runtime_client::RuntimeClient::new(self.channel());
        let request = redstone_proto::v1::ProjectRequest { project: project.into() };
        block_on(runtime.get_preview(request)).unwrap().into_inner().state
    }

    /// The names of the sandboxes' door folders.
    pub fn doors(&self) -> Vec<String> {
        let kinds = fs::read_dir(self.home.join(home::DOORS)).unwrap();
        let entries = kinds.flat_map(|kind| fs::read_dir(kind.unwrap().path()).unwrap()).flatten();
        entries.map(|entry| entry.file_name().into_string().unwrap()).collect()
    }

    pub fn layers(&self) -> Vec<String> {
        self.volumes().into_iter().filter(|name| name.contains("-ly")).collect()
    }

    /// Whether the engine and the home hold nothing of any sandbox.
    pub fn is_tidy(&self) -> bool {
        self.containers().is_empty() && self.doors().is_empty() && self.volumes() == self.layers()
    }
}

/// The source of a server that answers every request with `text`.
pub fn answering(text: &str) -> String {
    format!(
        "const serve = (port) => require('http').createServer((_, reply) => reply.end('{text}')).listen(port);\n\
         serve(process.env.PORT);\n"
    )
}

/// The last value that a fixture printed after the word `REPORT`, in the result of a run.
#[track_caller]
pub fn report(result: &Value) -> Value {
    let mut lines = result["stdout"].as_str().unwrap_or_default().lines().rev();
    let last = lines.find_map(|line| serde_json::from_str(line.strip_prefix("REPORT ")?).ok());
    last.unwrap_or_else(|| panic!("no report in {result:#}"))
}

#[track_caller]
pub fn assert_notice(result: &Value, words: &str) {
    assert!(result["notices"].to_string().contains(words), "no notice of {words} in {result:#}");
}

/// The status of a response, and the name of previewd's page if it answered in the app's place.
pub fn verdict(response: &http::Response) -> (u16, &str) {
    (response.status, response.header("redstone-preview").unwrap_or("app"))
}

/// The command lines of all the host's processes.
pub fn command_lines() -> impl Iterator<Item = String> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok())
}
