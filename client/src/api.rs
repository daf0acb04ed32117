//! A client for each service of the API, and their answers as Redstone's own results.

use http::{Request, Response};
use redstone_common::{Error, Result};
use redstone_proto::v1;
use tonic::body::Body;
use tower::util::BoxCloneSyncService;

pub const PEER: &str = "redstoned";
/// A list of changes is never cut, and a project may have very many files.
const ANSWER_BYTES: usize = 256 << 20;

type Transport = BoxCloneSyncService<Request<Body>, Response<Body>, tonic::Status>;

#[derive(Clone)]
pub struct Clients(Transport);

macro_rules! clients {
    ($($name:ident: $server_module:ident::$servers:tt, $module:ident::$client:ident $rpcs:tt)*) => {$(
        pub fn $name(&self) -> v1::$module::$client<Transport> {
            v1::$module::$client::new(self.0.clone()).max_decoding_message_size(ANSWER_BYTES)
        }
    )*};
}

impl Clients {
    /// `send` carries one gRPC request to the service, and says who is calling.
    pub fn over<Sending>(
        send: impl Fn(Request<Body>) -> Sending + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Sending: Future<Output = tonic::Result<Response<Body>>> + Send + 'static,
    {
        Self(Transport::new(tower::service_fn(send)))
    }

    redstone_proto::endpoints!(clients);
}

pub async fn answer<T>(call: impl Future<Output = tonic::Result<tonic::Response<T>>>) -> Result<T> {
    call.await.map(tonic::Response::into_inner).map_err(|status| Error::from_peer(PEER, status))
}

pub async fn next<T>(stream: &mut tonic::Streaming<T>) -> Result<Option<T>> {
    stream.message().await.map_err(|status| Error::from_peer(PEER, status))
}
