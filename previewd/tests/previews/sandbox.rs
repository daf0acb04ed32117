//! What a preview door sees of a sandbox: the shim's offers, and the app behind them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::doors::Door;
use redstone_common::ids::SandboxId;
use redstone_proto::door::{ASK_REVISION, CALL, SOCKET};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio_util::task::AbortOnDropHandle;

use crate::wire::{Message, Wire, soon};

/// A door folder such as sandboxd makes.
pub struct Sandbox {
    pub id: SandboxId,
}

impl Sandbox {
    pub fn create() -> Self {
        let id = SandboxId::random();
        std::fs::create_dir_all(Door::Preview.folder(&id)).unwrap();
        Self { id }
    }

    pub async fn offer(&self) -> std::io::Result<UnixStream> {
        offer(&self.id).await
    }

    /// Offers a connection, and returns it once previewd has called.
    pub async fn called(&self) -> UnixStream {
        soon(called(&self.id)).await
    }

    /// The next request that comes on a new connection.
    pub async fn request(&self) -> (Message, UnixStream) {
        let mut stream = self.called().await;
        (stream.message().await, stream)
    }

    /// An app that answers each request with what `answer` makes of it.
    pub fn serve(&self, answer: impl Fn(&Message) -> String + Send + Sync + 'static) -> App {
        let (id, answer, seen) =
            (self.id.clone(), Arc::new(answer), Arc::<Mutex<Vec<_>>>::default());
        let record = seen.clone();
        let task = tokio::spawn(async move {
            loop {
                let (mut stream, answer, record) =
                    (called(&id).await, answer.clone(), record.clone());
                tokio::spawn(async move {
                    while let Some(request) = stream.try_message().await {
                        let response = answer(&request);
                        record.lock().unwrap().push(request);
                        let _ = stream.write_all(response.as_bytes()).await;
                    }
                });
            }
        });
        App { seen, _task: AbortOnDropHandle::new(task) }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(Door::Preview.folder(&self.id));
    }
}

async fn offer(id: &SandboxId) -> std::io::Result<UnixStream> {
    UnixStream::connect(Door::Preview.folder(id).join(SOCKET)).await
}

async fn called(id: &SandboxId) -> UnixStream {
    loop {
        if let Ok(mut stream) = offer(id).await
            && let Ok(byte) = stream.read_u8().await
            // Hanging up says that the app has no hot reload.
            && byte != ASK_REVISION
        {
            assert_eq!(byte, CALL);
            return stream;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub struct App {
    seen: Arc<Mutex<Vec<Message>>>,
    _task: AbortOnDropHandle<()>,
}

impl App {
    /// The requests since the last look.
    pub fn seen(&self) -> Vec<Message> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}
