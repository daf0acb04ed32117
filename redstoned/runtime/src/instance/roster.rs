//! The instances that exist, and the `preview.max_live` slots for their sandboxes. When slots run
//! short, the least recently used instance sleeps.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::ids::ProjectId;
use redstone_common::{Error, Result, lock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::handle::{Handle, Message};
use super::messages::Request;
use super::phase::InstanceState::{Frozen, Running};
use crate::log::Log;
use crate::outcome::Event;
use crate::routes::Routes;

/// Long enough for an evicted sandbox to have gone, and its memory with it.
pub const EVICTION_TIME: Duration = Duration::from_secs(3);

pub struct Roster {
    handles: Mutex<HashMap<ProjectId, Arc<Handle>>>,
    slots: Arc<Semaphore>,
}

impl Roster {
    pub fn new(max_live: u32) -> Self {
        Self { handles: Mutex::default(), slots: Arc::new(Semaphore::new(max_live as usize)) }
    }

    pub fn insert(&self, handle: Arc<Handle>) {
        lock(&self.handles).insert(handle.project.clone(), handle);
    }

    pub fn remove(&self, project: &ProjectId) {
        lock(&self.handles).remove(project);
    }

    pub fn get(&self, project: &ProjectId) -> Option<Arc<Handle>> {
        lock(&self.handles).get(project).cloned()
    }

    pub fn matching(&self, wanted: impl Fn(&Handle) -> bool) -> Vec<Arc<Handle>> {
        lock(&self.handles).values().filter(|handle| wanted(handle)).cloned().collect()
    }

    pub fn live(&self) -> Vec<Arc<Handle>> {
        self.matching(|handle| matches!(handle.state(), Running | Frozen))
    }

    pub async fn take_slot(&self, routes: &Routes, log: &Log) -> Result<OwnedSemaphorePermit> {
        if let Ok(slot) = self.slots.clone().try_acquire_owned() {
            return Ok(slot);
        }
        log.push(Event::Step("Waiting for another preview to go to sleep".into()));
        let mut slot = std::pin::pin!(self.slots.clone().acquire_owned());
        loop {
            self.evict_one(routes).await?;
            if let Ok(slot) = tokio::time::timeout(EVICTION_TIME, &mut slot).await {
                return slot.map_err(|cause| Error::internal("find a slot for a preview", cause));
            }
        }
    }

    /// One that nobody has open goes before one that somebody has.
    pub async fn evict_one(&self, routes: &Routes) -> Result<()> {
        let candidates = self.matching(|handle| handle.status.borrow().is_evictable);
        let activities =
            routes.activities(&Vec::from_iter(candidates.iter().map(|it| &it.id))).await?;
        let unused = candidates.iter().max_by_key(|handle| {
            let seen = activities.get(handle.id.as_str())?;
            Some((seen.open == 0, handle.status.borrow().unused_for(seen.quiet_ms)))
        });
        if let Some(handle) = unused {
            handle.send(Message::Request(Request::Evict));
        }
        Ok(())
    }
}
