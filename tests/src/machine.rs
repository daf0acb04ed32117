//! A freshly booted system with real systemd, no network, and an engine of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::wait::within;
use crate::{Engine, Run, Running, block_on, host, wait_for, wait_until};

pub struct Machine {
    pub engine: Arc<Engine>,
    nspawn: Running,
    init: u32,
    root: TempDir,
    /// Two machines at once would share their control groups.
    _turn: File,
}

impl Machine {
    pub fn boot() -> Self {
        let turn = File::create(host::state().join("systemd.lock")).unwrap();
        turn.lock().unwrap();
        let root = host::scratch();
        Run::of(host::command("tar").arg("-xf").arg(tree()).arg("-C").arg(root.path())).succeeded();
        // The tests' Node, for set-up to make the image of.
        for program in ["node", "npm"] {
            let link = root.path().join("usr/local/bin").join(program);
            std::os::unix::fs::symlink(Path::new("/opt/node/bin").join(program), link).unwrap();
        }
        let engine = engine_for(root.path());

        let mut nspawn = host::command("systemd-nspawn");
        nspawn.args(["--boot", "--private-network", "--register=no", "--keep-unit"]);
        nspawn.args(["--machine=redstone-test", "--console=read-only", "--link-journal=no"]);
        nspawn.arg(
            "--system-call-filter=landlock_create_ruleset landlock_add_rule landlock_restrict_self",
        );
        nspawn.arg(format!("--bind={}:/run/docker.sock", engine.socket.display()));
        nspawn.arg(format!("--bind-ro={}:/opt/node", host::state().join("tools").display()));
        let mut nspawn = Running::start(nspawn.arg("--directory").arg(root.path()));
        let init = wait_for("systemd to start", || {
            assert!(!nspawn.has_ended(), "{}{}", nspawn.stdout(), nspawn.stderr());
            init_under(nspawn.pid())
        });
        let machine = Self { engine, nspawn, init, root, _turn: turn };
        wait_until("the machine to boot", || {
            let state = machine.run("systemctl is-system-running").stdout;
            matches!(state.trim(), "running" | "degraded")
        });
        // The machine's /dev has only what is put there.
        machine.sh("mknod /dev/loop-control c 10 237");
        machine.sh("for n in $(seq 0 255); do mknod /dev/loop$n b 7 $n; done");
        machine
    }

    /// Where an absolute path of the machine's is on the host.
    pub fn path(&self, inside: &str) -> PathBuf {
        self.root.path().join(inside.trim_start_matches('/'))
    }

    /// A program to run in the machine as root, with no variable but `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = host::command("nsenter");
        command.args(["--all", "--target", &self.init.to_string()]);
        command.args(["env", "-i", "PATH=/usr/sbin:/usr/bin", program]);
        command
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Run {
        Run::of(self.command("sh").args(["-ec", script]))
    }

    /// What a script, which must succeed, printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(script).succeeded().stdout.trim_end().to_owned()
    }

    /// Runs `work` so that the sockets which it opens are on the machine's loopback.
    pub fn on_loopback<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let network = File::open(format!("/proc/{}/ns/net", self.init)).unwrap();
        on_another_thread(|| {
            setns(network, CloneFlags::CLONE_NEWNET).unwrap();
            work()
        })
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.command("journalctl").args(["--no-pager", "--lines=150"]).status();
        }
        // The first asks for an orderly halt, and the second does not ask.
        for _ in 0..2 {
            self.nspawn.signal(Signal::SIGTERM);
            within(Duration::from_secs(60), || self.nspawn.has_ended().then_some(()));
        }
    }
}

/// The system's files, made once.
fn tree() -> PathBuf {
    let tar = host::state().join("systemd-e2fsprogs.tar");
    let mut make = host::command(host::repository().join("tests/systemd/tree.sh"));
    if !tar.exists() {
        Run::of(make.arg(&tar)).succeeded();
    }
    tar
}

/// An engine mounts paths as it sees them. This one runs on the host, but sees the machine's
/// `/var/lib/redstone`, as one inside would.
fn engine_for(root: &Path) -> Arc<Engine> {
    on_another_thread(|| {
        let none = None::<&str>;
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_PRIVATE, none).unwrap();
        mount(Some("tmpfs"), "/var/lib", Some("tmpfs"), MsFlags::empty(), none).unwrap();
        std::os::unix::fs::symlink(root.join("var/lib/redstone"), "/var/lib/redstone").unwrap();
        Engine::own()
    })
}

/// A namespace is a thread's, and passes to the threads and processes that it starts.
fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    // So the runtime that all tests share must exist by now.
    block_on(async {});
    let outcome = std::thread::scope(|scope| scope.spawn(work).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn init_under(parent: u32) -> Option<u32> {
    fs::read_dir("/proc").unwrap().find_map(|entry| {
        let pid = entry.ok()?.file_name().to_str()?.parse().ok()?;
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let is_child = status.contains(&format!("\nPPid:\t{parent}\n"));
        (is_child && status.starts_with("Name:\tsystemd\n")).then_some(pid)
    })
}
