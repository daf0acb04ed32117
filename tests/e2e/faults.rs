//! Kills, and separately hangs, each daemon and the engine, while an install, a build, a task and a
//! preview with an open WebSocket are all under way.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Instant;

use nix::sys::signal::Signal::{self, SIGKILL, SIGSTOP};
use nix::unistd::geteuid;
use redstone_common::Daemon;
use redstone_common::doors::Door;
use redstone_model_server::{Gate, ModelServer, Protocol, Step};
use redstone_tests::wait::{DEADLINE, within};
use redstone_tests::{
    Engine, OwnEngine, Package, Redstone, Registry, Running, Value, http, json, soak, wait_until,
};

use self::Activity::{Build, Install, Task, WebSocket};
use crate::tasks::{KEY, with_model, write};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Activity {
    Install,
    Build,
    Task,
    WebSocket,
}

/// The activities that must not even notice the loss of a daemon. The rest may fail, with a code.
fn unharmed_without(daemon: Daemon) -> &'static [Activity] {
    match daemon {
        Daemon::Redstoned | Daemon::Sandboxd => &[WebSocket],
        Daemon::Egressd => &[Build, WebSocket],
        Daemon::Previewd => &[Install, Build, Task],
        Daemon::Brokerd => &[Install, Build, Task, WebSocket],
    }
}

/// The cases spend most of their time waiting, so they all run at once.
#[test]
fn work_outlives_a_killed_or_hung_daemon_or_engine_or_fails_with_a_code() {
    assert!(geteuid().is_root(), "this test needs root");
    let mut cases = Vec::new();
    let daemons = Daemon::ALL.map(|daemon| (daemon.name(), unharmed_without(daemon)));
    for (victim, unharmed) in daemons.into_iter().chain([("engine", &[WebSocket][..])]) {
        for signal in [SIGSTOP, SIGKILL] {
            let name = format!("{signal} to {victim}");
            let thread = std::thread::Builder::new().name(name.clone());
            cases.push((name, thread.spawn(move || case(victim, signal, unharmed)).unwrap()));
        }
    }
    let failed: Vec<_> =
        cases.into_iter().filter_map(|(name, case)| case.join().err().map(|_| name)).collect();
    assert!(failed.is_empty(), "{failed:?}");
}

#[test]
fn a_short_soak_leaks_nothing() {
    soak::run(soak::Plan { kills: 12, rounds: 2, seed: 1 });
}

fn case(victim: &str, signal: Signal, unharmed: &[Activity]) {
    let mut own_engine = (victim == "engine").then(OwnEngine::start);
    let scene = Scene::set(own_engine.as_ref().map_or_else(Engine::shared, OwnEngine::first));
    let Scene { redstone, url, .. } = &scene;
    let mut socket = open_websocket(url);
    let mut commands = scene.begin();
    let (files, sandboxes) = (scene.files(), Sandbox::all_of(redstone));
    assert_eq!(sandboxes.len(), 4, "the preview, the build, the install and its sealer");

    let frozen = own_engine.as_ref().map(|engine| engine.signal(signal));
    let old = own_engine.is_none().then(|| redstone.signal(victim, signal));
    let struck = Instant::now();
    scene.registry.stall(false);
    scene.gate.open();
    sandboxes.iter().for_each(Sandbox::release);

    let mut seen =
        vec![(WebSocket, if answers(&mut socket) { "unharmed" } else { "closed" }.into())];
    for (activity, command) in &mut commands {
        let left = DEADLINE.saturating_sub(struck.elapsed());
        let ended = within(left, || command.has_ended().then_some(()));
        assert!(ended.is_some(), "{activity:?} did not end in {DEADLINE:?}: {}", command.stderr());
        seen.push((*activity, verdict(*activity, command)));
        let said = command.stdout();
        assert!(victim != "engine" || !said.contains("sandboxd does not answer"), "{said}");
    }
    println!("{signal} to {victim}: {seen:?} within {:.1?}", struck.elapsed());
    for (activity, verdict) in &seen {
        assert!(verdict == "unharmed" || !unharmed.contains(activity), "{activity:?}: {verdict}");
    }
    sandboxes.iter().for_each(Sandbox::assert_cut_off);
    wait_until("the install's grant to end", || !has_open_egress_door(redstone));

    drop(frozen);
    if let (Some(engine), SIGKILL) = (&mut own_engine, signal) {
        engine.restart();
    }
    wait_until("a successor", || {
        old.is_none_or(|old| {
            redstone.daemon(victim)["pid"].as_u64().is_some_and(|p| p != u64::from(old))
        })
    });
    wait_until("Redstone to be ready", || redstone.ok(&["status"])["ready"] == true);
    assert_eq!(scene.files(), files);
    scene.assert_all_works();
    redstone.ok(&["stop", "site"]);
    redstone.assert_no_leftovers(0);
    wait_until("the sandboxes' processes to end", || !sandboxes.iter().any(Sandbox::runs));
    scene.assert_nothing_reached_the_host();
}

/// `unharmed`, or the code of an error that blames a helper and not the project.
fn verdict(activity: Activity, command: &mut Running) -> String {
    let run = command.finish();
    let result = run.json();
    // A task keeps its edits when its build cannot run, and says so.
    if run.status == 0 && result["warnings"].to_string().contains("The edits are unchecked") {
        assert_eq!(result["checks"][1]["status"], "unavailable", "{run}");
        return "build unavailable".into();
    }
    if run.status == 0 {
        let whole = match activity {
            Install => result["installed"] == true,
            Build => result["stdout"].to_string().contains("built"),
            _ => result["checks"].to_string().contains("passed"),
        };
        assert!(whole, "{run}");
        return "unharmed".into();
    }
    let code = result["error"]["code"].as_str().unwrap_or_default();
    assert!(soak::blames_a_helper(code), "{activity:?} has no fitting code: {run}");
    code.into()
}

/// One instance, with a project for each activity.
struct Scene {
    redstone: Redstone,
    registry: Registry,
    model: ModelServer,
    gate: Gate,
    /// On the host. The dev server and the build keep trying to connect to it.
    bait: TcpListener,
    url: String,
}

const SITE: &str = r#"
const server = require("http").createServer((_, response) => response.end("first edition"));
server.on("upgrade", (request, socket) => {
  const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const accept = require("crypto").createHash("sha1").update(key).digest("base64");
  socket.write(`HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n`
    + `Sec-WebSocket-Accept: ${accept}\r\n\r\n`);
  socket.on("data", () => socket.write(Buffer.from([0x8a, 0]))).on("error", () => {});
});
server.listen(process.env.PORT);
"#;
const HELD_BUILD: &str = r#"
console.log("holding");
const waiting = setInterval(() => {
  if (!require("fs").existsSync("/tmp/go")) return;
  console.log("built");
  clearInterval(waiting);
}, 200);
"#;
const MANIFEST: &str = r#"{"main": "app.js", "scripts": {"build": "node ."}}"#;

impl Scene {
    fn set(engine: Arc<Engine>) -> Self {
        let (registry, model) = (Registry::start(), ModelServer::start(Protocol::Chat, KEY));
        registry.publish(&Package::new("paint", "1.0.0"));
        let redstone = Redstone::prepare().on(&engine).registry(&registry);
        // So that the task's checks are still to come when the fault does.
        let redstone = redstone.set("agent.check_ahead", false);
        let redstone = with_model(redstone.set("supervisor.hang_s", 9), &model);
        let bait = TcpListener::bind("127.0.0.1:0").unwrap();
        let dial = format!(
            "setInterval(() => require('net').connect({}, '127.0.0.1').on('error', () => {{}}), 500).unref();",
            bait.local_addr().unwrap().port()
        );
        for (name, code) in [("site", SITE), ("build", HELD_BUILD), ("task", "")] {
            redstone
                .import(name, &[("package.json", MANIFEST), ("app.js", &(dial.clone() + code))]);
        }
        redstone.import("install", &[("package.json", r#"{"dependencies": {"paint": "1"}}"#)]);
        let url = redstone.preview("site");
        Self { redstone, registry, model, gate: Gate::default(), bait, url }
    }

    /// Starts the three commands, and returns once each is held midway.
    fn begin(&self) -> [(Activity, Running); 3] {
        let Self { redstone, registry, model, gate, .. } = self;
        registry.stall(true);
        model.script([write("notes.txt", "from the task"), Step::say("Done.").held_by(gate)]);
        // For retries, and for the task after the recovery.
        model.script(vec![Step::say("Done."); 5]);
        let commands = [
            (Install, redstone.spawn(&["run", "install", "install"])),
            (Build, redstone.spawn(&["run", "build", "build"])),
            (Task, redstone.spawn(&["ask", "task", "take notes"])),
        ];
        wait_until("the install to fetch", || !registry.requests().is_empty());
        wait_until("the build to begin", || commands[1].1.stderr().contains("holding"));
        wait_until("the task's second step", || model.held() == 1);
        assert!(has_open_egress_door(redstone));
        commands
    }

    /// Each file with its hash, but for the lockfile that the install may have added.
    fn files(&self) -> Vec<Value> {
        let listed = ["site", "build", "task", "install"].map(|p| self.redstone.ok(&["files", p]));
        let files = listed.iter().flat_map(|files| files.as_array().unwrap());
        files.filter(|file| file["path"] != "package-lock.json").cloned().collect()
    }

    fn assert_all_works(&self) {
        let Self { redstone, url, .. } = self;
        let shows = |text| http::try_request("GET", url, &[], "").is_ok_and(|r| r.text() == text);
        wait_until("the same URL to work", || shows("first edition"));
        redstone.edit("site", "app.js", "first edition", "second edition");
        wait_until("the preview to follow an edit", || shows("second edition"));
        assert!(answers(&mut open_websocket(url)));

        assert_eq!(redstone.cat("task", "notes.txt"), "from the task");
        assert_eq!(redstone.ok(&["ask", "task", "go on"])["status"], json!("completed"));
        redstone.ok(&["run", "install", "install"]);
        assert!(redstone.cat("install", "package-lock.json").contains("node_modules/paint"));
        assert!(!redstone.volumes().is_empty(), "the install left no layer");
    }

    fn assert_nothing_reached_the_host(&self) {
        let own = TcpStream::connect(self.bait.local_addr().unwrap()).unwrap();
        assert_eq!(self.bait.accept().unwrap().1, own.local_addr().unwrap());
    }
}

fn has_open_egress_door(redstone: &Redstone) -> bool {
    let mut doors = fs::read_dir(redstone.home.join(Door::Egress.root())).unwrap().flatten();
    doors.any(|door| {
        // By way of a handle, the path is short enough for a socket address.
        let Ok(folder) = File::open(door.path()) else { return false };
        UnixStream::connect(inside(&folder, redstone_proto::door::SOCKET)).is_ok()
    })
}

fn inside(folder: &File, name: &str) -> String {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd())
}

/// A sandbox as the kernel shows it, which needs no engine.
struct Sandbox {
    container: String,
    process: String,
    tmp: File,
}

impl Sandbox {
    fn all_of(redstone: &Redstone) -> Vec<Self> {
        let find = |container: String| {
            let pid = redstone.engine.docker(&["inspect", "--format={{.State.Pid}}", &container]);
            let process = format!("/proc/{pid}");
            let tmp = File::open(format!("{process}/root/tmp")).unwrap();
            let sandbox = Self { container, process, tmp };
            assert!(sandbox.runs());
            sandbox
        };
        redstone.containers().into_iter().map(find).collect()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("{}/{file}", self.process)).unwrap_or_default()
    }

    fn runs(&self) -> bool {
        self.read("cgroup").contains(&self.container)
    }

    /// Lets a held build finish. No other sandbox looks for the file, and some cannot take it.
    fn release(&self) {
        let _ = File::create(inside(&self.tmp, "go"));
    }

    fn assert_cut_off(&self) {
        let routes = self.read("net/route");
        assert!(routes.lines().count() <= 1 || !self.runs(), "{routes}");
    }
}

fn open_websocket(url: &str) -> TcpStream {
    let (mut stream, authority) = http::connect(url);
    let request = format!(
        "GET / HTTP/1.1\r\nHost: {authority}\r\nOrigin: http://{authority}\r\nConnection: Upgrade\r\n\
         Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    );
    stream.write_all(request.as_bytes()).unwrap();
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        head.push(byte[0].into());
    }
    assert!(head.starts_with("HTTP/1.1 101") && answers(&mut stream), "{head}");
    stream
}

/// Whether a ping gets its pong, or the connection has closed. Silence fails the test.
fn answers(socket: &mut TcpStream) -> bool {
    let mut pong = [0; 2];
    match socket.write_all(&[0x89, 0x80, 0, 0, 0, 0]).and_then(|()| socket.read_exact(&mut pong)) {
        Err(cause) if cause.kind() == ErrorKind::WouldBlock => panic!("the WebSocket hangs"),
        exchanged => exchanged.is_ok() && pong == [0x8a, 0],
    }
}
