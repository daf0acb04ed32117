//! What sandboxd needs of whatever really runs sandboxes.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use redstone_common::ids::{LayerId, SandboxId};
use redstone_common::{Error, Result};
use redstone_proto::sandboxd::Exit;

use crate::sandbox_spec::SandboxSpec;

const STOPPING: Duration = Duration::from_secs(10);

/// Opaque bytes from a sandbox. The stream ends when the sandbox does.
pub type OutputStream = BoxStream<'static, Result<Output>>;

pub enum Output {
    Stdout(Bytes),
    Stderr(Bytes),
}

/// What a volume's writers were stopped for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Volume,
    Disk,
}

#[derive(Default)]
pub struct Holdings {
    pub sandboxes: HashSet<SandboxId>,
    pub layers: Vec<LayerId>,
}

#[async_trait]
pub trait SandboxProvider: Send + Sync {
    /// Fails if sandboxes cannot be run, or would not be held to their limits.
    async fn vet(&self) -> Result<()>;
    async fn create(&self, sandbox: &SandboxSpec) -> Result<()>;
    /// Starts an install or a check, and gives all of its output.
    async fn run(&self, sandbox: &SandboxSpec) -> Result<OutputStream>;
    /// Starts a dev server.
    async fn start(&self, id: &SandboxId) -> Result<()>;
    /// The recent and the coming output of a dev server.
    async fn logs(&self, id: &SandboxId) -> Result<OutputStream>;
    async fn wait(&self, id: &SandboxId) -> Result<Exit>;
    /// Sends the shim SIGTERM.
    async fn terminate(&self, id: &SandboxId) -> Result<()> {
        self.kill(id).await
    }
    /// Ends every process in the sandbox. This and all below are idempotent.
    async fn kill(&self, id: &SandboxId) -> Result<()>;
    async fn set_frozen(&self, id: &SandboxId, frozen: bool) -> Result<()>;
    async fn is_frozen(&self, _: &SandboxId) -> Result<bool> {
        Ok(false)
    }
    /// Lets the sandbox end by itself if it does so in time, and returns once it has ended.
    async fn stop(&self, id: &SandboxId) -> Result<()> {
        if self.is_frozen(id).await.unwrap_or(false) {
            self.set_frozen(id, false).await?;
        }
        self.terminate(id).await?;
        if tokio::time::timeout(STOPPING, self.wait(id)).await.is_err() {
            self.kill(id).await?;
        }
        Ok(())
    }
    /// Returns only once the provider has stopped answering, which a stream that waits cannot tell.
    async fn lost(&self) -> Error {
        std::future::pending().await
    }
    async fn destroy(&self, id: &SandboxId) -> Result<()>;
    async fn remove_layer(&self, id: &LayerId) -> Result<()>;
    /// What this instance has, after removing whatever of it bears no valid id.
    async fn take_inventory(&self) -> Result<Holdings>;
}
