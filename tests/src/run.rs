//! Runs a program with a deadline, and keeps what it printed.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use serde_json::Value;

/// Longer than the longest operation that Redstone allows by default.
const DEADLINE: Duration = Duration::from_secs(420);

/// A program that has not ended yet. Dropping it kills it.
pub struct Running {
    name: String,
    child: Child,
    stdout: File,
    stderr: File,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self::with_input(command, b"")
    }

    pub fn with_input(command: &mut Command, input: &[u8]) -> Self {
        // Files, unlike pipes, never fill, and can be read while the program runs.
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(input).and_then(|()| stdin.rewind()).unwrap();
        command
            .stdin(stdin)
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap());
        let name = format!("{:?} {:?}", command.get_program(), command.get_args());
        let child = command.spawn().unwrap_or_else(|cause| panic!("cannot run {name}: {cause}"));
        Self { name, child, stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.has_ended() {
            kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
        }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    #[track_caller]
    pub fn finish(&mut self) -> Run {
        // Woken by the exit itself, since benchmarks time this.
        let (pid, (exited, exit)) = (Pid::from_raw(self.pid() as i32), std::sync::mpsc::channel());
        if !self.has_ended() {
            let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
            std::thread::spawn(move || exited.send(waitid(Id::Pid(pid), flags)));
            let _ = exit.recv_timeout(DEADLINE);
        }
        let Some(status) = self.child.try_wait().unwrap() else {
            panic!("{} did not end:\n{}\n{}", self.name, self.stdout(), self.stderr());
        };
        let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap();
        Run { name: self.name.clone(), status, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn contents(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A program that has ended.
pub struct Run {
    name: String,
    /// As a shell gives it: 128 and up for a signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Running::start(command).finish()
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{self}");
        self
    }

    /// Standard output, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(cause) => panic!("{cause}: {self}"),
        }
    }

    /// The message of the error that the command must have failed with.
    #[track_caller]
    pub fn failed_with(&self, code: &str) -> String {
        let error = &self.json()["error"];
        assert!(self.status != 0 && error["code"] == code, "expected {code}: {self}");
        error["message"].as_str().unwrap().to_owned()
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { name, status, stdout, stderr } = self;
        write!(f, "{name} ended with {status}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}
