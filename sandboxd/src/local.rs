//! The `local` provider: the shim as a plain child process, for developing Redstone without Docker.
//!
//! It isolates nothing and limits only time and output, so it serves no preview.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fs, io};

use async_trait::async_trait;
use futures_util::{TryStreamExt, stream};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use redstone_common::config::SandboxdSettings;
use redstone_common::doors::Door;
use redstone_common::ids::{LayerId, SandboxId};
use redstone_common::{Code, Error, Result, home, lock};
use redstone_frameworks::{Dependencies, Launch, Operation, Places};
use redstone_proto::sandboxd::Exit;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use crate::kinds::{LayerMount, Lifetime};
use crate::provider::{Holdings, Output, OutputStream, SandboxProvider};
use crate::sandbox_spec::{self, SandboxSpec};

pub struct LocalProvider {
    settings: Arc<SandboxdSettings>,
    shims: Mutex<HashMap<SandboxId, Shim>>,
}

#[derive(Clone, Default)]
struct Shim {
    stop: CancellationToken,
    status: watch::Sender<Option<i32>>,
}

impl Shim {
    async fn attend(self, mut process: Child) {
        if self.stop.run_until_cancelled(process.wait()).await.is_none()
            && let Some(pid) = process.id()
        {
            // On this signal the shim kills its command's process group.
            let _ = kill(Pid::from_raw(pid as i32), Signal::SIGTERM);
        }
        let code = process.wait().await.ok().and_then(|status| status.code());
        self.status.send_replace(Some(code.unwrap_or(128 + Signal::SIGKILL as i32)));
    }

    async fn ended(&self) -> i32 {
        let mut status = self.status.subscribe();
        status.wait_for(Option::is_some).await.ok().and_then(|code| *code).unwrap_or(1)
    }
}

impl LocalProvider {
    pub fn new(settings: Arc<SandboxdSettings>) -> Self {
        Self { settings, shims: Mutex::default() }
    }

    fn shims(&self) -> MutexGuard<'_, HashMap<SandboxId, Shim>> {
        lock(&self.shims)
    }

    fn folder(&self, id: &str) -> PathBuf {
        self.settings.home.join(home::LOCAL).join(id)
    }

    fn launch(&self, sandbox: &SandboxSpec) -> Launch {
        let places = Places {
            project: self.folder(sandbox.folder_owner.as_str()).join("work"),
            layer: sandbox.layer.as_ref().map(|id| self.folder(id.as_str())).unwrap_or_default(),
            parent_layer: sandbox.parent_layer.as_ref().map(|id| self.folder(id.as_str())),
            temp: self.folder(sandbox.id.as_str()).join("tmp"),
            support_files: self.settings.home.join(home::SUPPORT_FILES),
            tools: self.settings.home.join(home::TOOLS),
            programs: std::env::var("PATH").unwrap_or_default(),
            files_door: Door::Files.folder(&sandbox.id),
            egress_door: Door::Egress.folder(&sandbox.id),
            preview_door: Door::Preview.folder(&sandbox.id),
            // Only for its proxy. The rest has the host's network, and the host's port 53.
            broker_door: (sandbox.operation == Operation::Install)
                .then(|| Door::Broker.folder(&sandbox.id)),
            data: None,
            database: None,
            database_socket: None,
        };
        let mut launch = sandbox.launch(&self.settings, places);
        // Nothing here is read-only, so a tool would write through a link into the layer.
        if launch.dependencies == Dependencies::Linked {
            launch.dependencies = Dependencies::Copied;
        }
        launch
    }

    async fn remove(&self, id: &str) -> Result<()> {
        match tokio::fs::remove_dir_all(self.folder(id)).await {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(failure(cause)),
            _ => Ok(()),
        }
    }
}

fn failure(cause: io::Error) -> Error {
    Error::io("use a local sandbox", cause)
}

pub fn no_app_data() -> Error {
    let message = "sandbox.provider is \"local\", which keeps no app data; set it to \"docker\"";
    Error::new(Code::UnsupportedOperation, message)
}

fn no_previews<T>() -> Result<T> {
    let message = "sandbox.provider is \"local\", which serves no preview; set it to \"docker\"";
    Err(Error::new(Code::UnsupportedOperation, message))
}

#[async_trait]
impl SandboxProvider for LocalProvider {
    async fn vet(&self) -> Result<()> {
        // Node resolves every path from the root, where a daemon works from the home.
        fs::read_dir(self.folder("")).map_err(|_| {
            let message = "the local provider needs a home whose parent folders anyone may enter";
            Error::new(Code::Unavailable, message)
        })?;
        Ok(())
    }

    async fn create(&self, sandbox: &SandboxSpec) -> Result<()> {
        if sandbox.kind.lifetime == Lifetime::Service {
            return no_previews();
        }
        if sandbox.data.is_some() {
            return Err(no_app_data());
        }
        self.vet().await?;
        let Launch { places, dependencies, .. } = self.launch(sandbox);
        if sandbox.kind.mounts.layer == LayerMount::New {
            fs::create_dir(&places.layer).map_err(failure)?;
        } else if dependencies != Dependencies::None && !places.layer.is_dir() {
            return Err(Error::new(Code::NotFound, "the sandbox's layer is gone"));
        }
        [places.project, places.temp].iter().try_for_each(fs::create_dir_all).map_err(failure)
    }

    async fn run(&self, sandbox: &SandboxSpec) -> Result<OutputStream> {
        let mut command = Command::new(Path::new(home::SUPPORT_FILES).join("shim"));
        command
            .arg(sandbox_spec::argument(&self.launch(sandbox))?)
            .env_clear()
            .stdin(Stdio::null());
        let mut process =
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(failure)?;
        let pipes = process.stdout.take().zip(process.stderr.take());
        let (stdout, stderr) = pipes.ok_or_else(|| failure(io::ErrorKind::BrokenPipe.into()))?;
        tokio::spawn(self.shims().entry(sandbox.id.clone()).or_default().clone().attend(process));
        let stdout = ReaderStream::new(stdout).map_ok(Output::Stdout);
        let stderr = ReaderStream::new(stderr).map_ok(Output::Stderr);
        Ok(Box::pin(stream::select(stdout, stderr).map_err(failure)))
    }

    async fn start(&self, _: &SandboxId) -> Result<()> {
        no_previews()
    }

    async fn logs(&self, _: &SandboxId) -> Result<OutputStream> {
        Err(Error::new(Code::NotFound, "the local provider has no dev server"))
    }

    async fn set_frozen(&self, _: &SandboxId, _: bool) -> Result<()> {
        no_previews()
    }

    async fn wait(&self, id: &SandboxId) -> Result<Exit> {
        let shim = self.shims().get(id).cloned();
        let shim = shim.ok_or_else(|| Error::new(Code::NotFound, "the sandbox is gone"))?;
        Ok(Exit { code: shim.ended().await, ..Exit::default() })
    }

    async fn kill(&self, id: &SandboxId) -> Result<()> {
        self.shims().get(id).inspect(|shim| shim.stop.cancel());
        Ok(())
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        let shim = self.shims().remove(id);
        if let Some(shim) = shim {
            shim.stop.cancel();
            shim.ended().await;
        }
        self.remove(id.as_str()).await
    }

    async fn remove_layer(&self, id: &LayerId) -> Result<()> {
        self.remove(id.as_str()).await
    }

    async fn take_inventory(&self) -> Result<Holdings> {
        let mut holdings = Holdings::default();
        for entry in fs::read_dir(home::LOCAL).map_err(failure)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            holdings.layers.extend(name.parse::<LayerId>());
            holdings.sandboxes.extend(name.parse::<SandboxId>());
        }
        Ok(holdings)
    }
}
