//! Fair queues: one for each key, which exists only while somebody is in it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

use redstone_common::lock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Turns<K> {
    at_once: usize,
    queues: Mutex<HashMap<K, Weak<Semaphore>>>,
}

/// Ends when it is dropped.
pub type Turn = Option<OwnedSemaphorePermit>;

impl<K: Clone + Eq + Hash> Turns<K> {
    pub fn new(at_once: usize) -> Self {
        Self { at_once, queues: Mutex::default() }
    }

    pub async fn wait(&self, key: &K) -> Turn {
        let queue = {
            let mut queues = lock(&self.queues);
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = queues.get(key).and_then(Weak::upgrade);
            let queue = queue.unwrap_or_else(|| Arc::new(Semaphore::new(self.at_once)));
            queues.insert(key.clone(), Arc::downgrade(&queue));
            queue
        };
        queue.acquire_owned().await.ok()
    }
}
