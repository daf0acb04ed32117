//! How much of each kind of work runs at once, on the host and for one user (U7).

use std::sync::Arc;

use redstone_common::Held;
use redstone_common::fair_queue::FairQueue;
use redstone_common::ids::UserId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Short work on a project's files.
    Disk,
    /// Holds a whole file in memory.
    Search,
    /// One file going in or out, at its client's pace.
    Transfer,
    /// A search that has its turn, or one piece of an upload. Each keeps a core busy.
    Core,
    /// A whole project going in or out, which holds a thread meanwhile.
    Archive,
    /// Mostly waits for the runtime, which has a queue of its own for sandboxes.
    Sandbox,
    /// Looks inside an app's data, which takes a sandbox for as long as it lasts.
    Data,
    /// One of the agent's tools, which may be any of the above.
    Tool,
    /// Changes to accounts and links, and whatever stops work: that must not wait behind the work.
    Control,
    /// Holds a large request's body in memory, and no thread.
    LargeBody,
}

/// The totals add up to less than Tokio's 512 blocking threads, so the database always gets one.
#[derive(Clone)]
pub struct Queues {
    disk: FairQueue<UserId>,
    search: FairQueue<UserId>,
    transfer: FairQueue<UserId>,
    core: FairQueue<UserId>,
    archive: FairQueue<UserId>,
    sandbox: FairQueue<UserId>,
    data: FairQueue<UserId>,
    tool: FairQueue<UserId>,
    control: FairQueue<UserId>,
    large_body: FairQueue<UserId>,
}

impl Default for Queues {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 16);
        Self {
            disk: FairQueue::new(64, 4),
            search: FairQueue::new(cores, cores / 2),
            transfer: FairQueue::new(96, 16),
            // On the threads that searches and transfers are allowed.
            core: FairQueue::new(usize::MAX, cores / 2),
            archive: FairQueue::new(32, 4),
            sandbox: FairQueue::new(128, 32),
            data: FairQueue::new(12, 4),
            tool: FairQueue::new(64, 8),
            control: FairQueue::new(64, 8),
            large_body: FairQueue::new(16, 4),
        }
    }
}

impl Queues {
    pub async fn enter(&self, queue: Queue, user: &UserId) -> Held {
        let queue = match queue {
            Queue::Disk => &self.disk,
            Queue::Search => &self.search,
            Queue::Transfer => &self.transfer,
            Queue::Core => &self.core,
            Queue::Archive => &self.archive,
            Queue::Sandbox => &self.sandbox,
            Queue::Data => &self.data,
            Queue::Tool => &self.tool,
            Queue::Control => &self.control,
            Queue::LargeBody => &self.large_body,
        };
        Arc::new(queue.enter(user).await)
    }
}
