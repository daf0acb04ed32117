//! The warm pool: dev servers that already run the default starter, for projects that are still just that.
//!
//! A spare has seen no project's files and its URL is known to nobody. It goes to one project, as
//! a sandbox to adopt, and never comes back.

use std::sync::Mutex;
use std::time::Duration;

use futures_util::FutureExt;
use redstone_common::doors::Door;
use redstone_common::ids::PreviewId;
use redstone_common::{Code, Error, Result, lock};
use redstone_proto::door::Commit;
use redstone_workspace::{Hash, Tree};

use super::PreviewState::{Starting, Stopped};
use super::record::{Recipe, Started};
use crate::Shared;
use crate::files_door::{DoorResult, FilesDoor};
use crate::install::Reading;
use crate::layers::Lease;
use crate::project::{Files, View};
use crate::sandboxes::Sandbox;

/// Also the pause before a spare is replaced, which leaves the CPU to the page that it now serves.
const ROUND: Duration = Duration::from_secs(3);
const AFTER_FAILURE: Duration = Duration::from_secs(30);
/// These hold the project's name. If they differ in more, the keeper replaces the sandbox.
const NAMED: [&str; 2] = ["package.json", "package-lock.json"];

pub struct Spare {
    pub id: PreviewId,
    pub sandbox: Sandbox,
    pub started: Started,
    /// Held open, since its closing says that the sandbox has gone.
    door: FilesDoor,
    _layer: Lease,
}

pub struct Pool {
    starter: Files,
    spares: Mutex<Vec<Spare>>,
}

impl Pool {
    pub fn new(starter: Files) -> Self {
        Self { starter, spares: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.spares).is_empty()
    }

    /// A server that had to take in edits first might still answer with the starter.
    pub fn take_for(&self, tree: &Tree) -> Option<Spare> {
        let is_starter = tree.len() == self.starter.len()
            && tree.iter().all(|(path, entry)| {
                let same = |content: &Vec<u8>| {
                    NAMED.contains(&path.as_str()) || Hash::of(content) == entry.hash
                };
                self.starter.get(path.as_str()).is_some_and(same)
            });
        is_starter.then(|| lock(&self.spares).pop()).flatten()
    }

    /// Destroys the spares that `unfit` picks, and returns how many are left.
    pub fn discard(&self, shared: &Shared, unfit: impl FnMut(&mut Spare) -> bool) -> usize {
        let mut spares = lock(&self.spares);
        for spare in spares.extract_if(.., unfit) {
            shared.previews.routes.set(&spare.id, Stopped, None);
        }
        spares.len()
    }

    /// Never installs: the pool stays empty until a project has needed the starter's packages.
    pub async fn keep_filled(&self, shared: &Shared) -> Result<()> {
        let settings = &shared.settings.preview;
        if settings.warm_pool == 0 {
            return Ok(());
        }
        let view = View::of_files(self.starter.clone());
        let reading = Reading::from_view(shared, || Ok(view)).await?;
        loop {
            tokio::time::sleep(ROUND).await;
            let ready = self.discard(shared, |spare| {
                let half_spent = spare.started.age().as_secs() > u64::from(settings.lifetime_s) / 2;
                half_spent || spare.door.interruption().now_or_never().is_some()
            });
            if ready >= settings.warm_pool as usize || shared.previews.is_short_of_memory() {
                continue;
            }
            let id = PreviewId::random();
            match self.warm(shared, &reading, &id).await {
                Ok(spare) => lock(&self.spares).extend(spare),
                Err(error) => {
                    tracing::debug!(%error, "cannot start a spare dev server");
                    shared.previews.routes.set(&id, Stopped, None);
                    tokio::time::sleep(AFTER_FAILURE).await;
                }
            }
        }
    }

    async fn warm(
        &self,
        shared: &Shared,
        reading: &Reading,
        id: &PreviewId,
    ) -> Result<Option<Spare>> {
        let Some(layer) = reading.shared_layer(shared).await? else { return Ok(None) };
        let recipe = Recipe::new(&reading.survey, Some(&layer), false);
        let sandbox = shared.create_sandbox(recipe.config(None)).await?;
        let started = Started::now(&sandbox.id, recipe);
        let (listener, routes) = (Door::Files.bind(&sandbox.id)?, &shared.previews.routes);
        routes.set(id, Starting, Some(&sandbox.id));
        tokio::try_join!(sandbox.start(), routes.publish())?;

        let patience = Duration::from_secs(shared.settings.timeout.start_s.into());
        let fed = tokio::time::timeout(patience, async {
            self.feed(FilesDoor::new(listener.accept().await?.0)).await
        });
        let Ok(Ok(door)) = fed.await else {
            return Err(Error::new(Code::PreviewFailed, "it did not take its files"));
        };
        // The server compiles each module when it is first asked for.
        let modules =
            self.starter.keys().filter(|path| path.starts_with("src/") && !path.contains(".test."));
        routes.fetch(id, "/", "text/html", patience, 0).await?;
        for path in modules {
            routes.fetch(id, &format!("/{path}"), "*/*", patience, 0).await?;
        }
        tracing::info!(sandbox = %sandbox.id, "a spare dev server is ready");
        Ok(Some(Spare { id: id.clone(), sandbox, started, door, _layer: layer }))
    }

    async fn feed(&self, mut door: FilesDoor) -> DoorResult<FilesDoor> {
        for (path, content) in &self.starter {
            door.send_file(path, content, false).await?;
        }
        door.commit(Commit::default()).await?;
        door.await_applied().await?;
        Ok(door)
    }
}
