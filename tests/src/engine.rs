//! Private Docker engines, from the same script as `make run`'s.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::{Arc, LazyLock};

use tempfile::TempDir;

use crate::{Run, host};

pub struct Engine {
    pub socket: PathBuf,
    /// Holds the engine's lease until its standard input closes, as it does if this process dies.
    holder: Child,
    own_state: Option<TempDir>,
}

impl Engine {
    /// The engine that tests share. None may stop it.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Engine>> =
            LazyLock::new(|| Arc::new(Engine::at(&host::state().join("engine"))));
        SHARED.clone()
    }

    /// An engine without images for one test, which ends when it is dropped.
    pub fn own() -> Arc<Self> {
        Self::own_with_programs(None)
    }

    /// Like [`Self::own`], with a folder first on the engine's PATH.
    pub fn own_with_programs(programs: Option<&Path>) -> Arc<Self> {
        let state = host::scratch();
        let mut engine = Self::start(state.path(), programs);
        engine.own_state = Some(state);
        Arc::new(engine)
    }

    /// The engine whose state is in `folder`. Drop it and call this again to restart that engine.
    pub fn at(folder: &Path) -> Self {
        Self::start(folder, None)
    }

    fn start(folder: &Path, programs: Option<&Path>) -> Self {
        let mut command = host::command(host::repository().join("deploy/engine.sh"));
        if let Some(first) = programs {
            command.env("PATH", format!("{}:{}", first.display(), std::env::var("PATH").unwrap()));
        }
        command.arg(folder).args(["sh", "-c", "echo $DOCKER_HOST && exec cat"]);
        // Passing on this process's stderr would keep a test runner waiting for the engine's end.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut holder = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(holder.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let Some(socket) = line.trim_end().strip_prefix("unix://") else {
            let complaint = holder.wait_with_output().unwrap().stderr;
            panic!("no engine started: {}", String::from_utf8_lossy(&complaint));
        };
        Self { socket: socket.into(), holder, own_state: None }
    }

    /// The value for `DOCKER_HOST`.
    pub fn host(&self) -> String {
        format!("unix://{}", self.socket.display())
    }

    pub fn command(&self) -> std::process::Command {
        let mut docker = host::command("docker");
        docker.env("DOCKER_HOST", self.host()).env_remove("DOCKER_CONTEXT");
        docker
    }

    /// What a `docker` command, which must succeed, printed.
    #[track_caller]
    pub fn docker(&self, arguments: &[&str]) -> String {
        Run::of(self.command().args(arguments)).succeeded().stdout.trim_end().to_owned()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        let _ = self.holder.wait();
        if let Some(state) = &self.own_state {
            remove_state(state.path());
        }
    }
}

/// Removes a stopped engine's state, which is root's even when the tests are not.
pub fn remove_state(folder: &Path) {
    // An engine mounts its data folder on itself, and one that follows a killed engine leaves it so.
    let _ = nix::mount::umount2(&folder.join("data"), nix::mount::MntFlags::MNT_DETACH);
    if std::fs::remove_dir_all(folder).is_err() {
        let _ = host::command("sudo").args(["-n", "rm", "-rf"]).arg(folder).status();
    }
}
