//! Sandboxes as owned values: each is tracked from before it exists, and destroyed when dropped.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::Daemon::Sandboxd;
use redstone_common::doors::Door;
use redstone_common::ids::{LayerId, SandboxId, VolumeId};
use redstone_common::rpc::{self, reply};
use redstone_common::{Error, Result, lock, request_id};
use redstone_proto::sandboxd::sandbox_config::Kind;
use redstone_proto::sandboxd::sandboxes_client::SandboxesClient;
use redstone_proto::sandboxd::{
    AppData, Inventory, InventoryRequest, LayerRef, MemoryRequest, Packages, SandboxConfig,
    SandboxEvent, SandboxRef, Toolchain,
};
use tokio::net::UnixListener;
use tokio::sync::Notify;
use tonic::{Request, Status, Streaming};

use crate::project::Survey;

/// Longer than sandboxd waits for the engine, so that a hung engine is named as such.
const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Sandboxes {
    client: SandboxesClient<rpc::Channel>,
    tracked: Arc<Mutex<HashSet<SandboxId>>>,
    /// Rung when something may have been left behind.
    pub untidy: Arc<Notify>,
}

pub struct SandboxHandle {
    pub id: SandboxId,
    sandboxes: Sandboxes,
    is_destroyed: AtomicBool,
    /// A standby's files door and its output, until its job takes them.
    standing_by: Mutex<Option<(UnixListener, Streaming<SandboxEvent>)>>,
}

/// When a job's sandbox starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    WithItsJob,
    /// At once. Its shim then waits at the files door, and has nothing of any project but packages.
    Ahead,
}

fn request<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(DEADLINE);
    request
}

pub fn from_sandboxd(status: Status) -> Error {
    Error::from_peer("sandboxd", status)
}

pub fn toolchain(survey: &Survey) -> Toolchain {
    Toolchain { framework: survey.framework.id.to_owned(), package_manager: survey.manager.into() }
}

pub fn packages(layer: Option<&LayerId>, copy: bool) -> Option<Packages> {
    layer.map(|layer| Packages { layer_id: layer.to_string(), copy })
}

/// With `database`, the sandbox also gets the folder of the database's socket.
pub fn app_data(volume: &VolumeId, database: bool) -> Option<AppData> {
    Some(AppData { volume_id: volume.to_string(), database })
}

impl Sandboxes {
    pub fn new(channel: rpc::Channel) -> Self {
        Self {
            client: SandboxesClient::new(channel),
            tracked: Arc::default(),
            untidy: Arc::default(),
        }
    }

    pub async fn create(&self, kind: Kind) -> Result<SandboxHandle> {
        self.create_to_start(kind, Start::WithItsJob).await
    }

    pub async fn create_to_start(&self, kind: Kind, start: Start) -> Result<SandboxHandle> {
        let (sandbox, standby) = (self.adopt(SandboxId::random()), start == Start::Ahead);
        let config =
            SandboxConfig { sandbox_id: sandbox.id.to_string(), standby, kind: Some(kind) };
        reply(Sandboxd, self.client.clone().create(request(config)).await)?;
        if standby {
            let running = sandbox.run_with_door().await?;
            *lock(&sandbox.standing_by) = Some(running);
        }
        Ok(sandbox)
    }

    pub fn adopt(&self, id: SandboxId) -> SandboxHandle {
        lock(&self.tracked).insert(id.clone());
        let (is_destroyed, standing_by) = Default::default();
        SandboxHandle { id, sandboxes: self.clone(), is_destroyed, standing_by }
    }

    pub fn is_tracked(&self, id: &SandboxId) -> bool {
        lock(&self.tracked).contains(id)
    }

    pub async fn destroy(&self, id: &SandboxId) -> Result<()> {
        let sandbox = SandboxRef { sandbox_id: id.to_string() };
        reply(Sandboxd, self.client.clone().destroy(request(sandbox)).await).map(drop)
    }

    pub async fn remove_layer(&self, id: &LayerId) -> Result<()> {
        reply(
            Sandboxd,
            self.client.clone().remove_layer(request(LayerRef { layer_id: id.to_string() })).await,
        )
        .map(drop)
    }

    pub async fn available_memory(&self) -> Result<u64> {
        Ok(reply(Sandboxd, self.client.clone().get_memory(MemoryRequest {}).await)?.available_bytes)
    }

    pub async fn inventory(&self) -> Result<Inventory> {
        reply(Sandboxd, self.client.clone().take_inventory(request(InventoryRequest {})).await)
    }
}

impl SandboxHandle {
    fn call(&self) -> (SandboxesClient<rpc::Channel>, Request<SandboxRef>) {
        (self.sandboxes.client.clone(), request(SandboxRef { sandbox_id: self.id.to_string() }))
    }

    pub async fn run(&self) -> Result<Streaming<SandboxEvent>> {
        let (mut client, request) = self.call();
        reply(Sandboxd, client.run(request).await)
    }

    /// Opens its files door and runs it, unless it stands by.
    pub async fn run_with_door(&self) -> Result<(UnixListener, Streaming<SandboxEvent>)> {
        if let Some(running) = lock(&self.standing_by).take() {
            return Ok(running);
        }
        Ok((Door::Files.bind(&self.id)?, self.run().await?))
    }

    /// A standby is silent until its job, so any word from sandboxd is of its end. Cancel-safe.
    pub async fn stops_standing_by(&mut self) {
        if let Ok(Some((_, events))) = self.standing_by.get_mut() {
            let _ = events.message().await;
        }
    }

    /// Starts a standby's clock. It fails if the sandbox has ended meanwhile.
    pub async fn begin(&self) -> Result<()> {
        let (mut client, request) = self.call();
        reply(Sandboxd, client.begin(request).await).map(drop)
    }

    pub async fn start(&self) -> Result<()> {
        let (mut client, request) = self.call();
        reply(Sandboxd, client.start(request).await).map(drop)
    }

    pub async fn follow(&self) -> Result<Streaming<SandboxEvent>> {
        let (mut client, request) = self.call();
        reply(Sandboxd, client.follow(request).await)
    }

    pub async fn set_frozen(&self, frozen: bool) -> Result<()> {
        let (mut client, request) = self.call();
        reply(
            Sandboxd,
            if frozen { client.freeze(request).await } else { client.thaw(request).await },
        )
        .map(drop)
    }

    /// Sends SIGTERM, and returns once the sandbox has ended, or has been killed ten seconds later.
    pub async fn stop(&self) -> Result<()> {
        let (mut client, request) = self.call();
        reply(Sandboxd, client.stop(request).await).map(drop)
    }

    /// If this fails, it is tried again when the handle is dropped, and then by the reaper.
    pub async fn destroy(&self) {
        self.is_destroyed.store(self.sandboxes.destroy(&self.id).await.is_ok(), Relaxed);
    }

    pub fn is_destroyed(&self) -> bool {
        self.is_destroyed.load(Relaxed)
    }
}

impl Drop for SandboxHandle {
    fn drop(&mut self) {
        lock(&self.sandboxes.tracked).remove(&self.id);
        if !*self.is_destroyed.get_mut() {
            let (sandboxes, id) = (self.sandboxes.clone(), self.id.clone());
            tokio::spawn(request_id::carry(async move {
                let _ = sandboxes.destroy(&id).await;
                // Its creation may still have been under way, or its volume still in use.
                sandboxes.untidy.notify_one();
            }));
        }
    }
}
