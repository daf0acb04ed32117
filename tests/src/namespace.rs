//! A network namespace for one test. It has loopback, and no route to anywhere else.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;
use std::process::{Child, Command, Stdio};

use nix::sched::{CloneFlags, setns};

use crate::{Run, block_on, host};

/// The range that is set aside for tests of networks.
const ADDRESSES: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);

pub struct Namespace {
    /// It ends when its standard input closes, as it does if this process dies. The namespace and
    /// its link go with it.
    holder: Child,
}

impl Namespace {
    pub fn make() -> Self {
        let mut command = host::command("unshare");
        command.args(["--net", "sh", "-c", "ip link set lo up && echo made && exec cat"]);
        let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(holder.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "made\n", "no network namespace can be made; the tests need root");
        Self { holder }
    }

    /// Joins it to this machine with a veth pair. Returns this machine's address, and then its own.
    pub fn link(&self) -> [Ipv4Addr; 2] {
        let pid = self.holder.id();
        let [here, there] =
            [1, 2].map(|end| Ipv4Addr::from_bits(ADDRESSES.to_bits() + pid % (1 << 15) * 4 + end));
        let outside = format!(
            "ip link add rs-{pid} type veth peer name eth0 netns {pid}
             ip address add {here}/30 dev rs-{pid}; ip link set rs-{pid} up"
        );
        Run::of(host::command("sh").args(["-ec", &outside])).succeeded();
        let inside = format!("ip address add {there}/30 dev eth0; ip link set eth0 up");
        Run::of(self.command("sh").args(["-ec", &inside])).succeeded();
        [here, there]
    }

    /// A program that runs inside.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = host::command("nsenter");
        command.arg(format!("--net={}", self.path())).arg(program);
        command
    }

    /// Runs `work` on a thread inside, with all the sockets and processes that it makes. Whatever
    /// tests share, such as the engine, must have been started before.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        // The shared runtime's threads must not begin in here.
        block_on(async {});
        let namespace = std::fs::File::open(self.path()).unwrap();
        let inside = || {
            setns(namespace, CloneFlags::CLONE_NEWNET).unwrap();
            work()
        };
        let ended = std::thread::scope(|scope| scope.spawn(inside).join());
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn path(&self) -> String {
        format!("/proc/{}/ns/net", self.holder.id())
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        self.holder.stdin.take();
        self.holder.wait().ok();
    }
}
