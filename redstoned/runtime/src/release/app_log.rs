//! An app's log, which spans its servers and is stored so that it outlives redstoned.

use std::sync::{Arc, Mutex};

use redstone_common::ids::ProjectId;
use redstone_common::{Result, blocking, lock};
use redstone_workspace::Masker;
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use crate::log::Log;
use crate::outcome::Event;
use crate::services::Services;

pub struct AppLog {
    services: Arc<Services>,
    project: ProjectId,
    /// In memory only while it is used, so that an app that sleeps costs nothing for it.
    loaded: Mutex<Option<Loaded>>,
    /// Held to load, to store and to let go.
    turn: tokio::sync::Mutex<()>,
}

struct Loaded {
    log: Arc<Log>,
    /// What has come since it was last stored.
    unsaved: broadcast::Receiver<Event>,
    /// Knows the secrets that the last server was given.
    masker: Option<Masker>,
}

/// An element of `app_logs.events`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Step(String),
    Notice(String),
    Stdout(String),
    Stderr(String),
}

impl AppLog {
    pub fn new(services: Arc<Services>, project: ProjectId) -> Self {
        Self { services, project, loaded: Mutex::default(), turn: Default::default() }
    }

    pub async fn open(&self) -> Result<Arc<Log>> {
        let _turn = self.turn.lock().await;
        if let Some(loaded) = &*lock(&self.loaded) {
            return Ok(loaded.log.clone());
        }
        let log = Arc::new(self.load().await?);
        *lock(&self.loaded) =
            Some(Loaded { unsaved: log.follow().1, log: log.clone(), masker: None });
        Ok(log)
    }

    /// For a server that is about to write to it.
    pub async fn open_for_server(&self) -> Result<Arc<Log>> {
        let project = self.services.project(&self.project).await?;
        let (masker, log) = (blocking(move || project.masker()).await?, self.open().await?);
        if let Some(loaded) = &mut *lock(&self.loaded) {
            loaded.masker = Some(masker);
        }
        Ok(log)
    }

    /// Call this when a secret has changed and its server has ended, since no later masker knows
    /// the old value.
    pub fn mask_in_place(&self) {
        let Some(Loaded { log, masker: Some(masker), .. }) = &*lock(&self.loaded) else { return };
        let lines = |bytes: Vec<u8>, event: fn(Vec<u8>) -> Event| {
            let text = masker.mask(&String::from_utf8_lossy(&bytes)).text;
            Vec::from_iter(text.split_inclusive('\n').map(|line| event(line.into())))
        };
        log.rewrite(|events| {
            let masked = Event::joined(events).into_iter().flat_map(|event| match event {
                Event::Stdout(bytes) => lines(bytes, Event::Stdout),
                Event::Stderr(bytes) => lines(bytes, Event::Stderr),
                other => vec![other],
            });
            masked.collect()
        });
    }

    pub async fn note(&self, text: String) {
        if let Ok(log) = self.open().await {
            log.push(Event::Notice(text));
        }
    }

    async fn load(&self) -> Result<Log> {
        let (sql, project) =
            ("SELECT events FROM app_logs WHERE project_id = ?", self.project.to_string());
        let read =
            self.services.db.read(|db| db.query_row(sql, [project], |r| r.get(0)).optional());
        let json: String = read.await?.unwrap_or_default();
        let log = Log::new(self.services.settings.sandbox.output_kb as usize * 1024);
        for stored in serde_json::from_str::<Vec<Stored>>(&json).unwrap_or_default() {
            match stored {
                Stored::Step(text) => log.push(Event::Step(text)),
                Stored::Notice(text) => log.push(Event::Notice(text)),
                Stored::Stdout(text) => push_lines(&log, &text, Event::Stdout),
                Stored::Stderr(text) => push_lines(&log, &text, Event::Stderr),
            }
        }
        Ok(log)
    }

    /// Stores what is new, and lets go of a log that has nothing new and that nobody has open.
    pub async fn save(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        let ((events, news), masker) = {
            let mut loaded = lock(&self.loaded);
            loaded.take_if(|it| {
                Arc::strong_count(&it.log) == 1 && it.log.followers() == 1 && it.unsaved.is_empty()
            });
            let Some(loaded) = loaded.as_ref().filter(|it| !it.unsaved.is_empty()) else {
                return Ok(());
            };
            (loaded.log.follow(), loaded.masker.clone())
        };
        self.store(events, masker).await?;
        if let Some(loaded) = &mut *lock(&self.loaded) {
            loaded.unsaved = news;
        }
        Ok(())
    }

    /// It is masked as it is stored, since a secret that is changed later is no longer known.
    async fn store(&self, events: Vec<Event>, of_its_server: Option<Masker>) -> Result<()> {
        let project = self.services.project(&self.project).await?;
        let json = blocking(move || {
            let masker = of_its_server.map_or_else(|| project.masker(), Ok)?;
            let mask = |bytes: &[u8]| masker.mask(&String::from_utf8_lossy(bytes)).text;
            let stored = Event::joined(events).into_iter().map(|event| match event {
                Event::Step(text) => Stored::Step(text),
                Event::Notice(text) => Stored::Notice(mask(text.as_bytes())),
                Event::Stdout(bytes) => Stored::Stdout(mask(&bytes)),
                Event::Stderr(bytes) => Stored::Stderr(mask(&bytes)),
            });
            Ok(serde_json::to_string(&Vec::from_iter(stored)).unwrap_or_default())
        });
        let values = [self.project.to_string(), json.await?];
        let sql = "INSERT OR REPLACE INTO app_logs (project_id, events) VALUES (?, ?)";
        self.services.db.call(|db| db.execute(sql, values).map(drop)).await
    }
}

/// So that the log goes on losing its oldest lines, and not all of them at once.
fn push_lines(log: &Log, text: &str, event: fn(Vec<u8>) -> Event) {
    text.split_inclusive('\n').for_each(|line| log.push(event(line.into())));
}
