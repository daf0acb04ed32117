//! The warm pool: dev servers that already run the default starter, for projects that are still just that.
//!
//! A spare has seen no project's files and its URL is known to nobody. It goes to one project, as
//! a sandbox to adopt, and never comes back.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use redstone_common::doors::Door;
use redstone_common::ids::PreviewId;
use redstone_common::{Code, Error, Result, blocking, lock};
use redstone_proto::door::Commit;
use redstone_proto::previewd::RouteState;
use redstone_workspace::{Hash, Project, Tree};

use super::dev_server::DevServer;
use super::recipe::{Recipe, Started};
use crate::files_door::{DoorResult, FilesDoor};
use crate::install::Reading;
use crate::project::{Files, View};
use crate::services::Services;

/// Also the pause before a spare is replaced, which leaves the CPU to the page that it now serves.
const ROUND: Duration = Duration::from_secs(3);
/// Each failure in a row doubles the pause, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Well above what a spare takes, so that none causes the shortage that would end it.
const MEMORY_FOR_A_SPARE: u64 = 512 << 20;
/// These hold the project's name, so they are compared by what they would install and run.
const NAMED: [&str; 2] = ["package.json", "package-lock.json"];

pub struct Spare {
    pub id: PreviewId,
    pub started: Started,
    pub server: DevServer,
}

impl Spare {
    fn has_ended(&mut self) -> bool {
        let door = self.server.pools_door.as_mut();
        door.is_none_or(|door| door.interruption().now_or_never().is_some())
    }
}

pub struct Pool {
    services: Arc<Services>,
    starter: Files,
    spares: Mutex<Vec<Spare>>,
    /// What the host last had available beyond `preview.memory_reserve_mb`.
    memory_to_spare: AtomicU64,
}

impl Pool {
    pub fn new(services: Arc<Services>, starter: Files) -> Self {
        Self { services, starter, spares: Mutex::default(), memory_to_spare: AtomicU64::new(0) }
    }

    pub fn set_memory_to_spare(&self, bytes: u64) {
        self.memory_to_spare.store(bytes, Relaxed);
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.spares).is_empty()
    }

    /// A server that had to take in edits first might still answer with the starter.
    pub async fn take_for(&self, project: &Project) -> Result<Option<Spare>> {
        if self.discard(Spare::has_ended) == 0 {
            return Ok(None);
        }
        let files = project.clone();
        let tree = blocking(move || Ok(files.secret_files()?.is_empty().then_some(files.tree()?)));
        if !tree.await?.is_some_and(|tree| self.is_starter(&tree)) {
            return Ok(None);
        }
        // What is wrong with a manifest is for the preview to report.
        let Ok(reading) = Reading::of(&self.services, project).await else { return Ok(None) };
        let [_, None] = reading.fingerprint(project) else { return Ok(None) };
        let layer = reading.shared_layer(&self.services).await?;
        let recipe = Recipe::new(&reading.survey, layer.as_deref(), false);
        Ok(lock(&self.spares).pop_if(|spare| spare.started.recipe == recipe))
    }

    fn is_starter(&self, tree: &Tree) -> bool {
        tree.len() == self.starter.len()
            && tree.iter().all(|(path, entry)| {
                let same = |content: &Vec<u8>| {
                    NAMED.contains(&path.as_str()) || Hash::of(content) == entry.hash
                };
                self.starter.get(path.as_str()).is_some_and(same)
            })
    }

    /// Destroys the spares that `unfit` picks, and returns how many are left.
    pub fn discard(&self, unfit: impl FnMut(&mut Spare) -> bool) -> usize {
        let mut spares = lock(&self.spares);
        for spare in spares.extract_if(.., unfit) {
            self.services.routes.set(&spare.id, None);
        }
        spares.len()
    }

    /// Never installs: the pool stays empty until a project has needed the starter's packages.
    pub async fn keep_filled(&self) -> Result<()> {
        let settings = &self.services.settings.preview;
        if settings.warm_pool == 0 {
            return Ok(());
        }
        let view = View::of_files(self.starter.clone());
        let reading = Reading::from_view(&self.services, || Ok(view)).await?;
        let mut pause = ROUND;
        loop {
            tokio::time::sleep(pause).await;
            let ready = self.discard(|spare| {
                let half_spent = spare.started.age(redstone_store::now()).as_secs()
                    > u64::from(settings.lifetime_s) / 2;
                half_spent || spare.has_ended()
            });
            if ready >= settings.warm_pool as usize
                || self.memory_to_spare.load(Relaxed) < MEMORY_FOR_A_SPARE
            {
                continue;
            }
            let id = PreviewId::random();
            let warmed = self.warm(&reading, &id).await;
            match warmed.inspect_err(|_| self.services.routes.set(&id, None)) {
                Ok(spare) => {
                    lock(&self.spares).extend(spare);
                    pause = ROUND;
                }
                // Nothing here serves previews.
                Err(error) if error.code == Code::UnsupportedOperation => return Ok(()),
                Err(error) => {
                    if pause == ROUND {
                        tracing::warn!(%error, "cannot start a spare dev server");
                    }
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
            }
        }
    }

    async fn warm(&self, reading: &Reading, id: &PreviewId) -> Result<Option<Spare>> {
        let Some(layer) = reading.shared_layer(&self.services).await? else { return Ok(None) };
        let recipe = Recipe::new(&reading.survey, Some(&layer), false);
        let sandbox =
            self.services.create_sandbox(recipe.kind(None), recipe.layer.as_ref()).await?;
        let started = Started { sandbox: sandbox.id.clone(), recipe, at_ms: redstone_store::now() };
        let (listener, routes) = (Door::Files.bind(&sandbox.id)?, &self.services.routes);
        routes.set(id, Some((RouteState::Starting, Some(&sandbox.id))));
        tokio::try_join!(sandbox.start(), routes.publish())?;

        let failed = |why| Err(Error::new(Code::PreviewFailed, why));
        let patience = Duration::from_secs(self.services.settings.timeout.start_s.into());
        let fed = tokio::time::timeout(patience, async {
            self.feed(FilesDoor::new(listener.accept().await?.0)).await
        });
        let Ok(Ok(mut door)) = fed.await else { return failed("it did not take its files") };
        tokio::select! {
            compiled = self.compile(id, patience) => compiled?,
            () = door.interruption() => return failed("it ended as it started"),
        }
        tracing::info!(sandbox = %sandbox.id, "a spare dev server is ready");
        let mut server = DevServer::new(sandbox, Some(layer));
        server.pools_door = Some(door);
        Ok(Some(Spare { id: id.clone(), started, server }))
    }

    async fn feed(&self, mut door: FilesDoor) -> DoorResult<FilesDoor> {
        for (path, content) in &self.starter {
            door.send_file(path, content).await?;
        }
        door.commit(Commit::default()).await?;
        door.await_applied().await?;
        Ok(door)
    }

    /// The server compiles each module when it is first asked for.
    async fn compile(&self, id: &PreviewId, patience: Duration) -> Result<()> {
        let routes = &self.services.routes;
        routes.fetch(id, "/", "text/html", patience, 0).await?;
        let is_module = |path: &&String| path.starts_with("src/") && !path.contains(".test.");
        for path in self.starter.keys().filter(is_module) {
            routes.fetch(id, &format!("/{path}"), "*/*", patience, 0).await?;
        }
        Ok(())
    }
}
