//! An engine that a test may kill and start again, at the same socket and with the same state.

use std::fs;
use std::sync::Arc;

use nix::sys::signal::Signal::{self, SIGCONT, SIGSTOP};
use nix::sys::signal::kill;
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::{Engine, engine, host};

pub struct OwnEngine {
    leases: Vec<Arc<Engine>>,
    state: TempDir,
}

/// Lets a stopped engine go on when it is dropped, so that a failed test can clean up.
pub struct Frozen(Option<Pid>);

impl OwnEngine {
    pub fn start() -> Self {
        let mut engine = Self { leases: Vec::new(), state: host::scratch() };
        engine.restart();
        engine
    }

    pub fn first(&self) -> Arc<Engine> {
        self.leases[0].clone()
    }

    pub fn restart(&mut self) {
        self.leases.push(Arc::new(Engine::at(self.state.path())));
    }

    pub fn signal(&self, signal: Signal) -> Frozen {
        let pid = fs::read_to_string(self.first().socket.with_file_name("pid")).unwrap();
        let pid = Pid::from_raw(pid.trim().parse().unwrap());
        kill(pid, signal).unwrap();
        Frozen((signal == SIGSTOP).then_some(pid))
    }
}

impl Drop for OwnEngine {
    fn drop(&mut self) {
        // A killed engine's containers run on until its successor ends them.
        if std::thread::panicking() {
            let _ = std::thread::scope(|scope| scope.spawn(|| self.restart()).join());
        }
        self.leases.clear();
        engine::remove_state(self.state.path());
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = self.0.map(|engine| kill(engine, SIGCONT));
    }
}
