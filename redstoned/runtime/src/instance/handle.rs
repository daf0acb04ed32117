//! An instance as the rest of the runtime sees it: a way to ask, and what it last showed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use redstone_common::ids::{PreviewId, ProjectId, RequestId};
use redstone_common::{Error, Result, request_id};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{mpsc, oneshot, watch};

use super::machine;
use super::messages::Request;
use super::phase::InstanceState;
use super::source::Source;
use super::withheld::WithheldFiles;
use crate::log::Log;
use crate::progress::Progress;

pub struct Handle {
    pub project: ProjectId,
    pub id: PreviewId,
    pub source: Source,
    pub log: Arc<Log>,
    pub withheld: Arc<WithheldFiles>,
    /// Its shell reads this whatever else it is doing, so nothing piles up.
    pub inbox: mpsc::UnboundedSender<Message>,
    pub status: watch::Receiver<Status>,
}

pub enum Message {
    Start(Waiter),
    /// For how many milliseconds previewd has seen no use.
    Unvisited(u64),
    Request(Request),
}

pub struct Waiter {
    pub reply: oneshot::Sender<Result<()>>,
    pub request: Option<RequestId>,
}

pub struct Status {
    pub state: InstanceState,
    pub error: Option<Error>,
    pub is_evictable: bool,
    /// When it was last started, woken or edited, which previewd does not see.
    pub last_used: Instant,
}

impl Status {
    pub fn unused_for(&self, unvisited_ms: u64) -> Duration {
        Duration::from_millis(unvisited_ms).min(self.last_used.elapsed())
    }
}

impl Handle {
    pub fn state(&self) -> InstanceState {
        self.status.borrow().state
    }

    /// An instance that has ended needs no message.
    pub fn send(&self, message: Message) {
        let _ = self.inbox.send(message);
    }

    /// Returns once the app answers. The start goes on if the caller stops waiting.
    pub async fn start(&self, progress: &Progress) -> Result<()> {
        let ((_, mut feed), (reply, mut started)) = (self.log.follow(), oneshot::channel());
        self.send(Message::Start(Waiter { reply, request: request_id::current() }));
        let progress = progress.aside();
        loop {
            tokio::select! {
                biased;
                result = &mut started => {
                    for event in std::iter::from_fn(|| feed.try_recv().ok()).take(64) {
                        progress.send(event).await;
                    }
                    return result.map_err(|_| self.why_it_ended())?;
                }
                event = feed.recv() => match event {
                    Ok(event) => progress.send(event).await,
                    Err(RecvError::Lagged(_) | RecvError::Closed) => {}
                },
            }
        }
    }

    fn why_it_ended(&self) -> Error {
        match self.state() {
            InstanceState::Stopped => machine::stopped(),
            _ => machine::handed_over(),
        }
    }

    /// Asks it to stop or to hand over, and returns once it has.
    pub async fn end(&self, request: Request) {
        self.send(Message::Request(request));
        self.inbox.closed().await;
    }
}
