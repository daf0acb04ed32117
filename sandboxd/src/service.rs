//! The `Sandboxes` RPCs. Each checks its request as if redstoned were compromised.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::join_all;
use redstone_common::config::SandboxdSettings;
use redstone_common::ids::SandboxId;
use redstone_common::{Code, Error, Result, lock};
use redstone_proto::sandboxd::sandboxes_server::Sandboxes;
use redstone_proto::sandboxd::{
    Done, Inventory, InventoryRequest, LayerRef, Memory, MemoryRequest, SandboxConfig,
    SandboxEvent, SandboxRef,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};
use tracing::Instrument;

use crate::kinds::{Lifetime, max_sandboxes};
use crate::provider::{Holdings, SandboxProvider};
use crate::sandbox_spec::SandboxSpec;
use crate::volumes::Volumes;
use crate::{door_folders, relay};

const TIDYING: Duration = Duration::from_secs(2);

type Reply<T> = Result<Response<T>, Status>;
type EventStream = ReceiverStream<Result<SandboxEvent, Status>>;
/// While it lives, no sandbox is paused for a copy of its data.
type Unpaused = Option<tokio::sync::OwnedRwLockReadGuard<()>>;
/// Locked while the sandbox is being made, and empty if that failed.
type Creation = Arc<tokio::sync::Mutex<Option<SandboxSpec>>>;

#[derive(Clone)]
pub struct Service {
    provider: Arc<dyn SandboxProvider>,
    /// The `local` provider has none.
    volumes: Option<Arc<Volumes>>,
    settings: Arc<SandboxdSettings>,
    /// Not yet started. Taking one out is what lets it start only once.
    unstarted: Arc<Mutex<HashMap<SandboxId, Creation>>>,
    /// Standbys that run, each with what starts its clock.
    standing_by: Arc<Mutex<HashMap<SandboxId, CancellationToken>>>,
}

impl Service {
    pub fn new(
        provider: Arc<dyn SandboxProvider>,
        volumes: Option<Arc<Volumes>>,
        settings: Arc<SandboxdSettings>,
    ) -> Self {
        Self { provider, volumes, settings, unstarted: Arc::default(), standing_by: Arc::default() }
    }

    /// Removes every sandbox of this instance. Layers and data stay.
    pub async fn destroy_all(&self) -> Result<()> {
        if let Some(volumes) = &self.volumes {
            volumes.stop_all_writers().await?;
        }
        // A scratch volume can go only after both containers that use it, hence two rounds.
        for _ in 0..2 {
            let ids = self.holdings().await?.sandboxes;
            join_all(ids.iter().map(|id| self.remove(id))).await;
        }
        match &self.volumes {
            Some(volumes) => volumes.release_idle().await,
            None => Ok(()),
        }
    }

    async fn make(&self, sandbox: &mut SandboxSpec) -> Result<()> {
        match &self.volumes {
            Some(volumes) => {
                volumes.create_sandbox(sandbox).await.inspect_err(|_| volumes.sandbox_has_gone())
            }
            None => self.provider.create(sandbox).await,
        }
    }

    async fn clear_to_start(&self, sandbox: &SandboxSpec) -> Result<Unpaused> {
        match &self.volumes {
            Some(volumes) => volumes.clear_to_start(sandbox).await,
            None => Ok(None),
        }
    }

    async fn unpaused(&self) -> Unpaused {
        Some(self.volumes.as_ref()?.unpaused().await)
    }

    async fn holdings(&self) -> Result<Holdings> {
        let mut holdings = self.provider.take_inventory().await?;
        holdings.sandboxes.extend(door_folders::take_inventory()?);
        Ok(holdings)
    }

    async fn remove(&self, id: &SandboxId) -> Result<()> {
        self.take_created(id).await;
        self.provider.destroy(id).await?;
        self.volumes.iter().for_each(|volumes| volumes.sandbox_has_gone());
        door_folders::remove(id)
    }

    fn unstarted(&self) -> MutexGuard<'_, HashMap<SandboxId, Creation>> {
        lock(&self.unstarted)
    }

    /// Sandboxes are counted by their door folders, which outlast this process as they do.
    fn admit(&self, sandbox: &SandboxSpec, creation: Creation) -> Result<()> {
        let (mut unstarted, most) = (self.unstarted(), max_sandboxes(&self.settings));
        if door_folders::count()? >= most {
            let message =
                format!("there are {most} sandboxes, and sandboxd allows no more; try again");
            return Err(Error::new(Code::Unavailable, message));
        }
        door_folders::make(&sandbox.id, sandbox.kind.doors)?;
        unstarted.insert(sandbox.id.clone(), creation);
        Ok(())
    }

    /// Waits for a creation that is under way, so that no container appears after its removal.
    async fn take_created(&self, id: &SandboxId) -> Option<SandboxSpec> {
        let creation = self.unstarted().get(id).cloned()?;
        let created = creation.lock().await.take();
        self.unstarted().remove(id);
        created
    }

    async fn take_unstarted(&self, id: &SandboxId, lifetime: Lifetime) -> Result<SandboxSpec> {
        match self.take_created(id).await {
            Some(sandbox) if sandbox.kind.lifetime == lifetime => Ok(sandbox),
            Some(_) => Err(Error::invalid("Start is for dev servers, and Run for all else")),
            // The caller made it, so this process has been restarted since.
            None => Err(Error::new(
                Code::Unavailable,
                format!("sandbox {id} is not waiting to start; try again"),
            )),
        }
    }
}

fn id_in(request: Request<SandboxRef>) -> Result<SandboxId> {
    request.into_inner().sandbox_id.try_into()
}

async fn finish(work: impl Future<Output = Result<()>> + Send + 'static) -> Reply<Done> {
    redstone_common::request_id::to_the_end(work).await?;
    Ok(Response::new(Done {}))
}

fn stream<F>(produce: impl FnOnce(relay::Events) -> F) -> Reply<EventStream>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (events, receiver) = mpsc::channel(16);
    let work = produce(events.clone());
    let report = async move {
        if let Err(error) = work.await {
            let _ = events.send(Err(error.into())).await;
        }
    };
    tokio::spawn(report.in_current_span());
    Ok(Response::new(receiver.into()))
}

#[tonic::async_trait]
impl Sandboxes for Service {
    type RunStream = EventStream;
    type FollowStream = EventStream;

    async fn create(&self, request: Request<SandboxConfig>) -> Reply<Done> {
        let mut sandbox = SandboxSpec::try_from(request.into_inner())?;
        let (this, creation) = (self.clone(), Creation::default());
        let mut created = creation.clone().lock_owned().await;
        self.admit(&sandbox, creation)?;
        finish(async move {
            if let Err(error) = this.make(&mut sandbox).await {
                this.unstarted().remove(&sandbox.id);
                // Briefly, since the caller's deadline is near if the engine hangs. It reaps the rest.
                let _ = tokio::time::timeout(TIDYING, this.provider.destroy(&sandbox.id)).await;
                return door_folders::remove(&sandbox.id).and(Err(error));
            }
            tracing::info!(sandbox = %sandbox.id, project = sandbox.project.as_ref().map(|id| id.as_str()), operation = ?sandbox.operation, "created");
            *created = Some(sandbox);
            Ok(())
        })
        .await
    }

    async fn run(&self, request: Request<SandboxRef>) -> Reply<EventStream> {
        let sandbox = self.take_unstarted(&id_in(request)?, Lifetime::Job).await?;
        let limit = Duration::from_secs(sandbox.time_limit_s(&self.settings).into());
        let clock = relay::Clock { limit, begun: CancellationToken::new() };
        let output_limit = self.settings.sandbox.output_kb as usize * 1024;
        let (this, unpaused) = (self.clone(), self.clear_to_start(&sandbox).await?);
        match sandbox.is_standby {
            true => drop(lock(&self.standing_by).insert(sandbox.id.clone(), clock.begun.clone())),
            false => clock.begun.cancel(),
        }
        stream(|events| async move {
            let running = async {
                let output = this.provider.run(&sandbox).await?;
                drop(unpaused);
                relay::run(&*this.provider, &sandbox, output, &clock, output_limit, &events).await
            };
            let ran = running.await;
            lock(&this.standing_by).remove(&sandbox.id);
            ran
        })
    }

    async fn begin(&self, request: Request<SandboxRef>) -> Reply<Done> {
        let id = id_in(request)?;
        let absent = || Error::new(Code::NotFound, format!("sandbox {id} is not standing by"));
        lock(&self.standing_by).remove(&id).ok_or_else(absent)?.cancel();
        Ok(Response::new(Done {}))
    }

    async fn start(&self, request: Request<SandboxRef>) -> Reply<Done> {
        let sandbox = self.take_unstarted(&id_in(request)?, Lifetime::Service).await?;
        let this = self.clone();
        finish(async move {
            let _unpaused = this.clear_to_start(&sandbox).await?;
            this.provider.start(&sandbox.id).await
        })
        .await
    }

    async fn follow(&self, request: Request<SandboxRef>) -> Reply<EventStream> {
        let (id, provider) = (id_in(request)?, self.provider.clone());
        stream(|events| async move { relay::follow(&*provider, &id, &events).await })
    }

    async fn freeze(&self, request: Request<SandboxRef>) -> Reply<Done> {
        let _unpaused = self.unpaused().await;
        self.provider.set_frozen(&id_in(request)?, true).await?;
        Ok(Response::new(Done {}))
    }

    async fn thaw(&self, request: Request<SandboxRef>) -> Reply<Done> {
        let _unpaused = self.unpaused().await;
        self.provider.set_frozen(&id_in(request)?, false).await?;
        Ok(Response::new(Done {}))
    }

    async fn stop(&self, request: Request<SandboxRef>) -> Reply<Done> {
        let (id, this) = (id_in(request)?, self.clone());
        finish(async move {
            let _unpaused = this.unpaused().await;
            this.provider.stop(&id).await
        })
        .await
    }

    async fn destroy(&self, request: Request<SandboxRef>) -> Reply<Done> {
        let (id, this) = (id_in(request)?, self.clone());
        finish(async move { this.remove(&id).await }).await
    }

    async fn remove_layer(&self, request: Request<LayerRef>) -> Reply<Done> {
        self.provider.remove_layer(&request.into_inner().layer_id.try_into()?).await?;
        Ok(Response::new(Done {}))
    }

    async fn take_inventory(&self, _: Request<InventoryRequest>) -> Reply<Inventory> {
        let Holdings { sandboxes, layers } = self.holdings().await?;
        Ok(Response::new(Inventory {
            sandbox_ids: sandboxes.iter().map(ToString::to_string).collect(),
            layer_ids: layers.iter().map(ToString::to_string).collect(),
        }))
    }

    async fn get_memory(&self, _: Request<MemoryRequest>) -> Reply<Memory> {
        Ok(Response::new(Memory { available_bytes: crate::host_memory::available()? }))
    }
}
