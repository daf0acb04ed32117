//! Channels that reconnect, carry the request id, and never wait for ever on a dead or hung peer.

use std::path::PathBuf;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{self, Endpoint};
use tonic::{Request, Response, Status};

use crate::{Daemon, Error, request_id};

/// For the head of a response, unless the call has its own `set_timeout`. Streams may last longer.
const DEADLINE: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(5);
const PING_PATIENCE: Duration = Duration::from_secs(20);

pub type Channel = InterceptedService<transport::Channel, Stamp>;

#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    deadline: Option<Duration>,
}

impl Interceptor for Stamp {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(id) = request_id::current().and_then(|id| id.as_str().parse().ok()) {
            request.metadata_mut().insert(request_id::HEADER, id);
        }
        if let Some(deadline) = self.deadline
            && !request.metadata().contains_key("grpc-timeout")
        {
            request.set_timeout(deadline);
        }
        Ok(request)
    }
}

/// A channel to `daemon`, from a process that works in the home. It connects on first use.
pub fn connect(daemon: Daemon) -> Channel {
    connect_at(daemon.socket())
}

pub fn connect_at(socket: PathBuf) -> Channel {
    let connector = tower::service_fn(move |_| dial(socket.clone()));
    let channel = endpoint().connect_with_connector_lazy(connector);
    InterceptedService::new(channel, Stamp { deadline: Some(DEADLINE) })
}

/// What `peer` answered to a call.
pub fn reply<T>(peer: Daemon, reply: Result<Response<T>, Status>) -> crate::Result<T> {
    reply.map(Response::into_inner).map_err(|status| Error::from_peer(peer.name(), status))
}

pub(crate) fn without_deadline(channel: transport::Channel) -> Channel {
    InterceptedService::new(channel, Stamp { deadline: None })
}

pub(crate) fn endpoint() -> Endpoint {
    Endpoint::from_static("http://localhost")
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_PATIENCE)
}

pub(crate) async fn dial(socket: PathBuf) -> std::io::Result<TokioIo<UnixStream>> {
    UnixStream::connect(socket).await.map(TokioIo::new)
}
