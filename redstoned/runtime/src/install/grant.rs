//! One install's right to reach the registry. It ends when this is dropped, or redstoned dies.

use std::time::Duration;

use redstone_common::ids::SandboxId;
use redstone_common::{Daemon, Error, Result, rpc};
use redstone_proto::egressd::egress_client::EgressClient;
use redstone_proto::egressd::grant_event::Event;
use redstone_proto::egressd::{GrantEvent, GrantRequest, Policy, Report};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Grant {
    held: mpsc::Sender<GrantRequest>,
    events: Streaming<GrantEvent>,
}

async fn next(events: &mut Streaming<GrantEvent>) -> Result<Event> {
    let event = tokio::time::timeout(DEADLINE, events.message()).await.unwrap_or(Ok(None));
    let event = event.map_err(|status| Error::from_peer("egressd", status))?;
    event.and_then(|event| event.event).ok_or_else(|| Error::unavailable("egressd"))
}

impl Grant {
    pub async fn open(egressd: &rpc::Channel, sandbox: &SandboxId) -> Result<Self> {
        let (held, requests) = mpsc::channel(1);
        let _ = held.try_send(GrantRequest {
            sandbox_id: sandbox.to_string(),
            policy: Policy::Install.into(),
        });
        let call = EgressClient::new(egressd.clone()).grant(ReceiverStream::new(requests)).await;
        let mut events = rpc::reply(Daemon::Egressd, call)?;
        next(&mut events).await?;
        Ok(Self { held, events })
    }

    /// Returns only if egressd goes away.
    pub async fn lost(&mut self) -> Error {
        let _ = self.events.message().await;
        Error::unavailable("egressd")
    }

    pub async fn close(mut self) -> Result<Report> {
        drop(self.held);
        match next(&mut self.events).await? {
            Event::Report(report) => Ok(report),
            Event::Opened(_) => Err(Error::unavailable("egressd")),
        }
    }
}
