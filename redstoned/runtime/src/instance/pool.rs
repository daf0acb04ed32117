//! The warm pool: dev servers that already run a starter, for projects that are still just that.
//!
//! A spare has seen no project's files and its URL is known to nobody. It goes to one project, as
//! a sandbox to adopt with its volume, and never comes back.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use redstone_common::doors::Door;
use redstone_common::ids::{PreviewId, VolumeId};
use redstone_common::{Code, Error, Result, blocking, lock, request_id};
use redstone_proto::door::Commit;
use redstone_proto::previewd::RouteState;
use redstone_workspace::{Environment, Hash, Project, Tree};

use super::dev_server::DevServer;
use super::migration;
use super::recipe::{Recipe, Started};
use crate::data::Data;
use crate::files_door::{DoorResult, FilesDoor};
use crate::install::{self, Reading};
use crate::progress::Progress;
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
    /// Its place among the pool's starters.
    starter: usize,
    volume: SpareVolume,
}

/// Removes a volume when dropped, unless it has been given to a project by then.
struct SpareVolume(Data, VolumeId);

impl Drop for SpareVolume {
    fn drop(&mut self) {
        let (data, id) = (self.0.clone(), self.1.clone());
        tokio::spawn(request_id::carry(async move { data.discard_spare(id).await }));
    }
}

impl Spare {
    fn has_ended(&mut self) -> bool {
        let door = self.server.pools_door.as_mut();
        door.is_none_or(|door| door.interruption().now_or_never().is_some())
    }
}

pub struct Pool {
    services: Arc<Services>,
    data: Data,
    spares: Mutex<Vec<Spare>>,
    /// What the host last had available beyond `preview.memory_reserve_mb`.
    memory_to_spare: AtomicU64,
}

impl Pool {
    pub fn new(data: Data) -> Self {
        let (spares, memory_to_spare) = Default::default();
        Self { services: data.services.clone(), data, spares, memory_to_spare }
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
        let tree = blocking(move || {
            let has_secrets = !(files.secret_files()?.is_empty()
                && files.variables(Environment::Preview)?.is_empty());
            Ok((!has_secrets).then_some(files.tree()?))
        });
        let Some(tree) = tree.await? else { return Ok(None) };
        let Some(starter) =
            self.services.starters.iter().position(|files| is_starter(files, &tree))
        else {
            return Ok(None);
        };
        if self.data.find(project.id(), Environment::Preview).await?.is_some() {
            return Ok(None);
        }
        // What is wrong with a manifest is for the preview to report.
        let Ok(reading) = Reading::of(&self.services, project).await else { return Ok(None) };
        let [_, own_scripts] = reading.fingerprint(project);
        if !own_scripts.is_empty() {
            return Ok(None);
        }
        let layer = reading.shared_layer(&self.services).await?;
        let kept = self.data.kept(project.id()).await?;
        let recipe = Recipe::new(&reading.survey, layer.as_deref(), false, &kept);
        let fits = |spare: &mut Spare| spare.starter == starter && spare.started.recipe == recipe;
        let Some(spare) = lock(&self.spares).extract_if(.., fits).next() else { return Ok(None) };
        let migrated = recipe.migration.map(|migration| migration.digest);
        let given = self.data.give_spare(&spare.volume.1, project.id(), migrated).await;
        if !matches!(given, Ok(true)) {
            self.services.routes.table().set(&spare.id, None);
        }
        Ok(given?.then_some(spare))
    }

    /// Destroys the spares that `unfit` picks, and returns how many are left.
    pub fn discard(&self, unfit: impl FnMut(&mut Spare) -> bool) -> usize {
        let mut spares = lock(&self.spares);
        for spare in spares.extract_if(.., unfit) {
            self.services.routes.table().set(&spare.id, None);
        }
        spares.len()
    }

    /// Never installs: a starter has no spare until a project has needed its packages.
    pub async fn keep_filled(&self) {
        let keep = |starter| async move {
            if let Err(error) = self.keep_filled_with(starter).await {
                tracing::warn!(%error, "there is no warm pool");
            }
        };
        join_all((0..self.services.starters.len()).map(keep)).await;
    }

    async fn keep_filled_with(&self, starter: usize) -> Result<()> {
        let settings = &self.services.settings.preview;
        if settings.warm_pool == 0 {
            return Ok(());
        }
        let view = View::of_files(self.services.starters[starter].clone());
        let reading = Reading::from_view(&self.services, || Ok(view)).await?;
        let (mut pause, mut standby) = (ROUND, None);
        loop {
            tokio::time::sleep(pause).await;
            self.discard(|spare| {
                let half_spent = spare.started.age(redstone_store::now()).as_secs()
                    > u64::from(settings.lifetime_s) / 2;
                half_spent || spare.has_ended()
            });
            standby = install::keep_one_in_the_pool(&self.services, &reading, standby).await;
            let ready = lock(&self.spares).iter().filter(|spare| spare.starter == starter).count();
            if ready >= settings.warm_pool as usize
                || self.memory_to_spare.load(Relaxed) < MEMORY_FOR_A_SPARE
            {
                continue;
            }
            let id = PreviewId::random();
            let warmed = self.warm(starter, &reading, &id).await;
            match warmed.inspect_err(|_| self.services.routes.table().set(&id, None)) {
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

    async fn warm(
        &self,
        starter: usize,
        reading: &Reading,
        id: &PreviewId,
    ) -> Result<Option<Spare>> {
        let Some(layer) = reading.shared_layer(&self.services).await? else { return Ok(None) };
        let (files, recipe) = (
            &self.services.starters[starter],
            Recipe::new(&reading.survey, Some(&layer), false, &[]),
        );
        let volume = SpareVolume(self.data.clone(), VolumeId::random());
        let lease = self.data.lease_spare(volume.1.clone()).await?;
        if let Some(script) = &recipe.migration {
            let send = |door, commit| feed(door, files, commit);
            migration::run(&self.services, None, &lease, &recipe, script, &Progress::none(), send)
                .await?;
        }
        let kind = recipe.kind(None, Some(&lease));
        let sandbox = self.services.create_sandbox(kind, recipe.layer.as_ref()).await?;
        let started = Started { sandbox: sandbox.id.clone(), recipe, at_ms: redstone_store::now() };
        let (listener, routes) = (Door::Files.bind(&sandbox.id)?, &self.services.routes);
        routes.table().set(id, Some((RouteState::Starting, Some(&sandbox.id))));
        tokio::try_join!(sandbox.start(), routes.publish())?;

        let failed = |why| Err(Error::new(Code::PreviewFailed, why));
        let patience = Duration::from_secs(self.services.settings.timeout.start_s.into());
        let fed = tokio::time::timeout(patience, async {
            let door = FilesDoor::new(listener.accept().await?.0);
            let mut door = feed(door, files, Commit::default()).await?;
            door.await_applied().await.map(|_| door)
        });
        let Ok(Ok(mut door)) = fed.await else { return failed("it did not take its files") };
        tokio::select! {
            compiled = self.compile(files, id, patience) => compiled?,
            () = door.interruption() => return failed("it ended as it started"),
        }
        tracing::info!(sandbox = %sandbox.id, "a spare dev server is ready");
        let mut server = DevServer::new(sandbox, Some(layer), Some(lease));
        server.pools_door = Some(door);
        Ok(Some(Spare { id: id.clone(), started, server, starter, volume }))
    }

    /// The server compiles each module when it is first asked for.
    async fn compile(&self, files: &Files, id: &PreviewId, patience: Duration) -> Result<()> {
        let routes = &self.services.routes;
        routes.fetch(id, "/", "text/html", patience, 0).await?;
        let is_module = |path: &&String| path.starts_with("src/") && !path.contains(".test.");
        for path in files.keys().filter(is_module) {
            routes.fetch(id, &format!("/{path}"), "*/*", patience, 0).await?;
        }
        Ok(())
    }
}

fn is_starter(starter: &Files, tree: &Tree) -> bool {
    tree.len() == starter.len()
        && tree.iter().all(|(path, entry)| {
            let same = |content: &Vec<u8>| {
                NAMED.contains(&path.as_str()) || Hash::of(content) == entry.hash
            };
            starter.get(path.as_str()).is_some_and(same)
        })
}

async fn feed(mut door: FilesDoor, files: &Files, commit: Commit) -> DoorResult<FilesDoor> {
    for (path, content) in files {
        door.send_file(path, content).await?;
    }
    door.commit(commit).await?;
    Ok(door)
}
