//! Sandboxes as containers on a Docker engine.

pub mod chores;
pub mod data;
mod data_spec;
mod ending;
mod engine;
pub mod image;
mod mounts;
mod pull;
mod spec;
mod unfit;
mod users;
mod vetting;

use std::collections::{HashMap, HashSet};
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error as DockerError;
use bollard::models::VolumeCreateRequest;
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, KillContainerOptions, ListContainersOptions,
    ListVolumesOptions, LogsOptions, RemoveContainerOptions, RemoveVolumeOptions,
};
use futures_util::{Stream, StreamExt};
use redstone_common::config::SandboxdSettings;
use redstone_common::ids::{LayerId, SandboxId};
use redstone_common::metrics::Metric;
use redstone_common::{Code, Error, Result, lock};
use redstone_proto::sandboxd::Exit;
use tokio::sync::OnceCell;

use self::engine::{failure, status};
pub use self::users::Uids;
use crate::kinds::{LayerMount, ProjectMount};
use crate::provider::{Excess, Holdings, Output, OutputStream, SandboxProvider};
use crate::sandbox_spec::SandboxSpec;

const LOG_TAIL_LINES: &str = "1000";
const PING_EVERY: Duration = Duration::from_secs(2);

pub struct DockerProvider {
    settings: Arc<SandboxdSettings>,
    docker: OnceCell<Docker>,
    host_uids: Uids,
    /// The uids that the engine can give, if it enforced every limit when it was last vetted.
    vetted: Mutex<Option<Uids>>,
    has_cgroup_v2: AtomicBool,
    /// Sandboxes that were killed for writing too much, until they are destroyed.
    stopped: Mutex<HashMap<SandboxId, Excess>>,
    chores: Mutex<HashSet<SandboxId>>,
}

impl DockerProvider {
    pub fn new(settings: Arc<SandboxdSettings>, host_uids: Uids) -> Self {
        let (vetted, has_cgroup_v2, stopped, chores) = Default::default();
        Self {
            settings,
            docker: OnceCell::new(),
            host_uids,
            vetted,
            has_cgroup_v2,
            stopped,
            chores,
        }
    }

    async fn docker(&self) -> Result<&Docker> {
        let connect = || async {
            let found = engine::connect(&self.settings.docker_socket, engine::CALL_SECONDS).await;
            let found = found.map_err(|cause| failure("ask its version", cause))?;
            found.map_err(|unfit| Error::new(Code::Unavailable, unfit))
        };
        self.docker.get_or_try_init(connect).await
    }

    fn name(&self, id: &impl std::fmt::Display) -> String {
        mounts::name(&self.settings.instance, id)
    }

    fn id_in<Id: FromStr>(&self, name: &str) -> Option<Id> {
        name.trim_start_matches('/').strip_prefix(&self.name(&""))?.parse().ok()
    }

    async fn has_volume(&self, id: &impl std::fmt::Display) -> Result<bool> {
        match self.docker().await?.inspect_volume(&self.name(id)).await {
            Ok(_) => Ok(true),
            Err(cause) if status(&cause) == Some(404) => Ok(false),
            Err(cause) => Err(failure("find a volume", cause)),
        }
    }

    /// The engine would silently make a missing volume: empty, on disk and without a limit.
    async fn prepare_volumes(&self, sandbox: &SandboxSpec, uids: Uids) -> Result<()> {
        let mounts = &sandbox.kind.mounts;
        if let Some(parent) = &sandbox.parent_layer {
            self.require_volume(parent.as_str()).await?;
        }
        if let Some(layer) = &sandbox.layer {
            match mounts.layer {
                LayerMount::Sealed => self.require_volume(layer.as_str()).await?,
                LayerMount::New => self.make_layer(layer).await?,
            }
        }
        match mounts.project {
            ProjectMount::Tmpfs => Ok(()),
            ProjectMount::SealersScratch => {
                self.require_volume(sandbox.folder_owner.as_str()).await
            }
            ProjectMount::OwnScratch => {
                self.make_volume(spec::scratch_volume(sandbox, &self.settings, uids)).await
            }
        }
    }

    async fn require_volume(&self, id: &str) -> Result<()> {
        match self.has_volume(&id).await? {
            true => Ok(()),
            false => Err(Error::new(Code::NotFound, format!("the engine has no volume for {id}"))),
        }
    }

    async fn make_layer(&self, layer: &LayerId) -> Result<()> {
        if self.has_volume(layer).await? {
            return Err(Error::new(Code::AlreadyExists, format!("layer {layer} is sealed")));
        }
        let volume = VolumeCreateRequest {
            name: Some(self.name(layer)),
            labels: Some(spec::labels(&self.settings.instance)),
            ..Default::default()
        };
        self.make_volume(volume).await
    }

    async fn make_volume(&self, volume: VolumeCreateRequest) -> Result<()> {
        let made = self.docker().await?.create_volume(volume).await;
        made.map(drop).map_err(|cause| failure("make a volume", cause))
    }

    async fn remove_container(&self, name: &str) -> Result<()> {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        // A conflict means that another removal is under way: wait until that has finished.
        for _ in 0..200 {
            match self.docker().await?.remove_container(name, Some(options.clone())).await {
                Err(cause) if status(&cause) == Some(409) => {
                    tokio::time::sleep(Duration::from_millis(50)).await
                }
                removed => return unless(&[404], "remove a sandbox", removed),
            }
        }
        Err(Error::new(Code::Unavailable, "the Docker engine does not remove a sandbox"))
    }

    async fn remove_volume(&self, name: &str) -> Result<()> {
        let removed = self.docker().await?.remove_volume(name, None::<RemoveVolumeOptions>).await;
        unless(&[404], "remove a volume", removed)
    }
}

/// `harmless` statuses say that things already are as the call would leave them.
fn unless(harmless: &[u16], action: &str, result: Result<(), DockerError>) -> Result<()> {
    match result {
        Err(cause) if !status(&cause).is_some_and(|code| harmless.contains(&code)) => {
            Err(failure(action, cause))
        }
        _ => Ok(()),
    }
}

fn output(
    from: impl Stream<Item = Result<LogOutput, DockerError>> + Send + 'static,
) -> OutputStream {
    Box::pin(from.map(|piece| match piece {
        Ok(LogOutput::StdErr { message }) => Ok(Output::Stderr(message)),
        Ok(other) => Ok(Output::Stdout(other.into_bytes())),
        Err(cause) => Err(failure("read a sandbox's output", cause)),
    }))
}

#[async_trait]
impl SandboxProvider for DockerProvider {
    async fn vet(&self) -> Result<()> {
        self.vet_engine().await.map(drop)
    }

    async fn create(&self, sandbox: &SandboxSpec) -> Result<()> {
        let (uids, image) = (self.uids().await?, self.image(sandbox.kind.image).await?);
        let operation = sandbox.operation.as_str_name().trim_start_matches("OPERATION_");
        Metric::Sandboxes.count(&operation.to_lowercase());
        users::write_passwd(&sandbox.id, uids.of_sandbox(sandbox))?;
        self.prepare_volumes(sandbox, uids).await?;
        self.prepare_data(sandbox, uids).await?;
        let options =
            CreateContainerOptions { name: Some(self.name(&sandbox.id)), ..Default::default() };
        let body = spec::container(sandbox, &image, &self.settings, uids)?;
        match self.docker().await?.create_container(Some(options), body).await {
            // An engine warns when it drops a limit, as one may that has changed since it was vetted.
            Ok(created) if !created.warnings.is_empty() => self.vet().await,
            Ok(_) => Ok(()),
            // An engine that is away would take as long again to say nothing.
            Err(cause) if status(&cause).is_none() => Err(failure("create a sandbox", cause)),
            Err(cause) => self.vet().await.and(Err(failure("create a sandbox", cause))),
        }
    }

    async fn run(&self, SandboxSpec { id, .. }: &SandboxSpec) -> Result<OutputStream> {
        let options = AttachContainerOptions {
            stream: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = self.docker().await?.attach_container(&self.name(id), Some(options)).await;
        let attached = attached.map_err(|cause| failure("attach to a sandbox", cause))?;
        self.start(id).await?;
        Ok(output(attached.output))
    }

    async fn start(&self, id: &SandboxId) -> Result<()> {
        let started = self.docker().await?.start_container(&self.name(id), None).await;
        started.map_err(|cause| failure("start a sandbox", cause))
    }

    async fn logs(&self, id: &SandboxId) -> Result<OutputStream> {
        let tail = LOG_TAIL_LINES.into();
        let options =
            LogsOptions { follow: true, stdout: true, stderr: true, tail, ..Default::default() };
        Ok(output(self.docker().await?.logs(&self.name(id), Some(options))))
    }

    async fn wait(&self, id: &SandboxId) -> Result<Exit> {
        let (docker, name) = (self.docker().await?, self.name(id));
        // The wait only says when to look. The verdict is the state that the engine has recorded.
        let _ = docker.wait_container(&name, None).next().await;
        let inspect = || async {
            let found = docker.inspect_container(&name, None).await;
            let found = found.map_err(|cause| failure("inspect a sandbox", cause));
            found.map(|found| found.state.unwrap_or_default())
        };
        let state = ending::settled(inspect, self.has_cgroup_v2.load(Ordering::Relaxed)).await?;
        let excess = lock(&self.stopped).get(id).copied();
        match (state.running, state.exit_code) {
            (Some(false), Some(code)) => Ok(Exit {
                code: code as i32,
                out_of_memory: state.oom_killed == Some(true),
                volume_full: excess == Some(Excess::Volume),
                disk_full: excess == Some(Excess::Disk),
                timed_out: false,
            }),
            _ => Err(Error::new(
                Code::Unavailable,
                "the Docker engine stopped reporting on a sandbox",
            )),
        }
    }

    async fn terminate(&self, id: &SandboxId) -> Result<()> {
        let options = KillContainerOptions { signal: "SIGTERM".into() };
        let sent = self.docker().await?.kill_container(&self.name(id), Some(options)).await;
        unless(&[404, 409], "stop a sandbox", sent)
    }

    async fn kill(&self, id: &SandboxId) -> Result<()> {
        let killed = self.docker().await?.kill_container(&self.name(id), None).await;
        unless(&[404, 409], "kill a sandbox", killed)
    }

    async fn lost(&self) -> Error {
        loop {
            tokio::time::sleep(PING_EVERY).await;
            let Ok(docker) = self.docker().await else { continue };
            if let Err(cause) = docker.ping().await {
                return failure("answer a ping", cause);
            }
        }
    }

    async fn is_frozen(&self, id: &SandboxId) -> Result<bool> {
        let found = self.docker().await?.inspect_container(&self.name(id), None).await;
        let state = found.map_err(|cause| failure("inspect a sandbox", cause))?.state;
        Ok(state.is_some_and(|state| state.paused == Some(true)))
    }

    async fn set_frozen(&self, id: &SandboxId, frozen: bool) -> Result<()> {
        let (docker, name) = (self.docker().await?, self.name(id));
        let changed = match frozen {
            true => docker.pause_container(&name).await,
            false => docker.unpause_container(&name).await,
        };
        let Err(cause) = changed else { return Ok(()) };
        let state = docker.inspect_container(&name, None).await.ok().and_then(|found| found.state);
        match state.is_some_and(|state| state.running == Some(true) && state.paused == Some(frozen))
        {
            true => Ok(()),
            false => Err(failure("freeze or thaw a sandbox", cause)),
        }
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        self.remove_container(&self.name(id)).await?;
        lock(&self.stopped).remove(id);
        self.remove_volume(&self.name(id)).await
    }

    async fn remove_layer(&self, id: &LayerId) -> Result<()> {
        self.remove_volume(&self.name(id)).await
    }

    async fn take_inventory(&self) -> Result<Holdings> {
        let docker = self.docker().await?;
        let label = format!("{}={}", spec::INSTANCE_LABEL, self.settings.instance);
        let filters = Some(HashMap::from([("label".to_owned(), vec![label])]));
        let mut holdings = Holdings::default();

        let options =
            ListContainersOptions { all: true, filters: filters.clone(), ..Default::default() };
        let containers = docker.list_containers(Some(options)).await;
        for container in containers.map_err(|cause| failure("list sandboxes", cause))? {
            let id = container.names.iter().flatten().find_map(|name| self.id_in(name));
            match (id, container.id) {
                (Some(id), _) if lock(&self.chores).contains(&id) => {}
                (Some(id), _) => drop(holdings.sandboxes.insert(id)),
                // A failure is logged, and the next inventory tries again.
                (None, Some(stray)) => drop(self.remove_container(&stray).await),
                (None, None) => {}
            }
        }

        let volumes = docker.list_volumes(Some(ListVolumesOptions { filters })).await;
        for volume in
            volumes.map_err(|cause| failure("list volumes", cause))?.volumes.into_iter().flatten()
        {
            if let Some(layer) = self.id_in(&volume.name) {
                holdings.layers.push(layer);
            } else if let Some(sealer) = self.id_in(&volume.name) {
                holdings.sandboxes.insert(sealer);
            } else {
                let _ = self.remove_volume(&volume.name).await;
            }
        }
        Ok(holdings)
    }
}
