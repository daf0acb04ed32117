//! egressd's tunnels: a grant for each install, and a standing one for each [`Purpose`].

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::config::{self, EgressdSettings};
use redstone_common::doors::Door;
use redstone_common::ids::SandboxId;
use redstone_common::{Code, Error, Result, lock};
use redstone_proto::egressd::grant_event::Event;
use redstone_proto::egressd::{self as wire, GrantEvent, GrantRequest, Opened, egress_server};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use tracing::Instrument;

use crate::dialler::Dialler;
use crate::gate::{Gate, Limits};
use crate::ledger::Ledger;
use crate::network::Network;
use crate::policy::Policy;
use crate::upstream_proxy::UpstreamProxy;

/// Far more than the tasks that one redstoned runs at a time.
const MODEL_TUNNELS: usize = 1024;
const ACME_TUNNELS: usize = 8;
const SIGN_ON_TUNNELS: usize = 32;
/// For all apps together. brokerd bounds each.
const BROKERED_TUNNELS: usize = 16_384;

/// What another daemon may ask tunnels for. Each has a socket and a policy of its own.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Models,
    Certificates,
    SignOn,
    /// Hosts that owners have approved.
    Connections,
    /// Registries that take a token, and the hosts that builds may read.
    Downloads,
}

type Granted = Arc<Mutex<HashSet<SandboxId>>>;

#[derive(Clone)]
pub struct Egressd {
    installs: Arc<Policy>,
    models: Arc<Policy>,
    certificates: Arc<Policy>,
    sign_on: Arc<Policy>,
    connections: Arc<Policy>,
    downloads: Arc<Policy>,
    connections_idle_s: u32,
    dialler: Arc<Dialler>,
    settings: config::Egress,
    granted: Granted,
}

impl Egressd {
    pub fn new(settings: &EgressdSettings, network: Arc<dyn Network>) -> Result<Self> {
        let proxy = UpstreamProxy::from_setting(&settings.egress.proxy)?;
        let patience = Duration::from_secs(settings.egress.connect_s.into());
        Ok(Self {
            installs: Arc::new(Policy::for_installs(settings)?),
            models: Arc::new(Policy::for_models(settings)?),
            certificates: Arc::new(Policy::for_certificates(settings)?),
            sign_on: Arc::new(Policy::for_sign_on(settings)?),
            connections: Arc::new(Policy::for_connections(settings)?),
            downloads: Arc::new(Policy::for_downloads(settings)?),
            connections_idle_s: settings.connections.idle_s,
            dialler: Arc::new(Dialler { network, proxy, patience }),
            settings: settings.egress.clone(),
            granted: Granted::default(),
        })
    }

    /// Serves tunnels to the connections that `is_caller` accepts, until `end`.
    pub async fn serve(
        self,
        purpose: Purpose,
        listener: UnixListener,
        is_caller: impl Fn(&UnixStream) -> bool,
        end: impl Future<Output = ()>,
    ) {
        let (policy, tunnels, idle_s) = match purpose {
            Purpose::Models => (&self.models, MODEL_TUNNELS, self.settings.model_idle_s),
            Purpose::Certificates => (&self.certificates, ACME_TUNNELS, self.settings.idle_s),
            Purpose::SignOn => (&self.sign_on, SIGN_ON_TUNNELS, self.settings.idle_s),
            Purpose::Connections => (&self.connections, BROKERED_TUNNELS, self.connections_idle_s),
            Purpose::Downloads => (&self.downloads, BROKERED_TUNNELS, self.settings.idle_s),
        };
        // An app decides how often it is refused, so those refusals are logged once each.
        let repeats = matches!(purpose, Purpose::Models | Purpose::Certificates | Purpose::SignOn);
        let gate = self.gate(policy, Ledger::standing(repeats), tunnels, idle_s);
        let span = tracing::info_span!("standing", ?purpose);
        gate.serve(listener, is_caller, end).instrument(span).await;
    }

    fn gate(&self, policy: &Arc<Policy>, ledger: Ledger, tunnels: usize, idle_s: u32) -> Arc<Gate> {
        let limits = Limits {
            tunnels,
            head_bytes: self.settings.head_kb as usize * 1024,
            head: Duration::from_secs(self.settings.head_s.into()),
            idle: Duration::from_secs(idle_s.into()),
        };
        Arc::new(Gate { policy: policy.clone(), dialler: self.dialler.clone(), limits, ledger })
    }
}

#[tonic::async_trait]
impl egress_server::Egress for Egressd {
    type GrantStream = ReceiverStream<Result<GrantEvent, Status>>;

    async fn grant(
        &self,
        call: Request<Streaming<GrantRequest>>,
    ) -> Result<Response<Self::GrantStream>, Status> {
        let mut caller = call.into_inner();
        let request = caller.message().await?.unwrap_or_default();
        if request.policy() != wire::Policy::Install {
            return Err(Error::invalid("cannot grant egress: no such policy").into());
        }
        let claim = Claim::new(&self.granted, request.sandbox_id.try_into()?)?;
        let door = Door::Egress.bind(&claim.sandbox)?;
        let config::Egress { max_tunnels, idle_s, .. } = self.settings;
        let ledger = Ledger::for_install(&self.settings);
        let gate = self.gate(&self.installs, ledger, max_tunnels as usize, idle_s);

        let (events, stream) = mpsc::channel(2);
        let span = tracing::info_span!("grant", sandbox = %claim.sandbox);
        let grant = async move {
            let tell = |event| events.send(Ok(GrantEvent { event: Some(event) }));
            let _ = tell(Event::Opened(Opened {})).await;
            // Whoever can reach a door is inside its sandbox. The grant ends when the caller closes
            // its side, dies, or says anything more.
            gate.serve(door, |_| true, async { drop(caller.message().await) }).await;
            drop(claim);
            let report = gate.ledger.report().clone();
            let _ = tell(Event::Report(report)).await;
        };
        tokio::spawn(grant.instrument(span));
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}

/// The sole right to a sandbox's door, so that a second grant cannot take the socket from the first.
struct Claim {
    granted: Granted,
    sandbox: SandboxId,
}

impl Claim {
    fn new(granted: &Granted, sandbox: SandboxId) -> Result<Self> {
        if !lock(granted).insert(sandbox.clone()) {
            let message = format!("cannot grant egress: {sandbox} already has a grant");
            return Err(Error::new(Code::AlreadyExists, message));
        }
        Ok(Self { granted: granted.clone(), sandbox })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.granted).remove(&self.sandbox);
    }
}
