//! The threads that carry browsers' connections, each with a runtime of its own.
//!
//! An exchange is a few microseconds of work between two sockets. Workers that steal tasks spend as
//! long again on waking each other, so a connection stays on one thread and prefers links made there.

use std::sync::Arc;

use redstone_common::{Error, Result};
use tokio::runtime::{Builder, Handle};
use tokio_util::sync::{CancellationToken, DropGuard};

pub struct Workers {
    /// Each task holds a clone of its worker's handle, so the count of clones is the load.
    workers: Vec<Arc<Handle>>,
    _end: DropGuard,
}

impl Workers {
    /// They end, with all their tasks, when the result is dropped.
    pub fn start(count: usize) -> Result<Self> {
        let end = CancellationToken::new();
        let start_one = |_| {
            let (runtime, end) = (Builder::new_current_thread().enable_all().build()?, end.clone());
            let handle = Arc::new(runtime.handle().clone());
            std::thread::Builder::new().spawn(move || runtime.block_on(end.cancelled()))?;
            Ok(handle)
        };
        let workers = (0..count.max(1)).map(start_one).collect::<std::io::Result<_>>();
        let workers = workers.map_err(|cause| Error::io("start the workers", cause))?;
        Ok(Self { workers, _end: end.drop_guard() })
    }

    /// Runs `task` on the worker that has the fewest.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(worker) = self.workers.iter().min_by_key(|worker| Arc::strong_count(worker)) {
            let load = worker.clone();
            worker.spawn(async move {
                task.await;
                drop(load);
            });
        }
    }
}
