//! The connection to redstoned, and its answers as Redstone's own results.

use redstone_common::{Code, Error, Home, Result, rpc};
use redstone_proto::v1;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;

const PEER: &str = "redstoned";
const PAGE_SIZE: u32 = 1000;
/// A list of changes is never cut, and a project may have very many files.
const ANSWER_BYTES: usize = 256 << 20;

type Channel = InterceptedService<rpc::Channel, Identity>;

pub struct Api(Channel);

/// With `REDSTONE_TOKEN`, a command acts as that token's user rather than as an operator.
#[derive(Clone)]
pub struct Identity(Option<AsciiMetadataValue>);

impl Identity {
    fn from_environment() -> Result<Self> {
        let Some(token) = std::env::var_os("REDSTONE_TOKEN") else { return Ok(Self(None)) };
        let header = format!("Bearer {}", token.to_string_lossy().trim()).parse();
        header
            .map(|header| Self(Some(header)))
            .map_err(|_| Error::invalid("REDSTONE_TOKEN does not hold a token"))
    }
}

impl Interceptor for Identity {
    fn call(&mut self, mut request: tonic::Request<()>) -> tonic::Result<tonic::Request<()>> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

macro_rules! clients {
    ($($name:ident: $server_module:ident::$servers:tt, $module:ident::$client:ident $rpcs:tt)*) => {$(
        pub fn $name(&self) -> v1::$module::$client<Channel> {
            v1::$module::$client::new(self.0.clone()).max_decoding_message_size(ANSWER_BYTES)
        }
    )*};
}

impl Api {
    pub async fn connect() -> Result<Self> {
        let channel = Home::locate_service()?.connect_api().await?;
        Ok(Self(InterceptedService::new(channel, Identity::from_environment()?)))
    }

    redstone_proto::endpoints!(clients);
}

pub async fn answer<T>(call: impl Future<Output = tonic::Result<tonic::Response<T>>>) -> Result<T> {
    call.await.map(tonic::Response::into_inner).map_err(|status| Error::from_peer(PEER, status))
}

pub async fn next<T>(stream: &mut tonic::Streaming<T>) -> Result<Option<T>> {
    stream.message().await.map_err(|status| Error::from_peer(PEER, status))
}

/// The error of a stream that ended before its result.
pub fn cut_short() -> Error {
    Error::unavailable(PEER)
}

/// `page(size, token)` gives some items and the next token.
pub async fn all_pages<T>(
    mut page: impl AsyncFnMut(u32, String) -> Result<(Vec<T>, String)>,
) -> Result<Vec<T>> {
    let (mut all, mut token) = page(PAGE_SIZE, String::new()).await?;
    while !token.is_empty() {
        let (items, next_token) = page(PAGE_SIZE, token).await?;
        all.extend(items);
        token = next_token;
    }
    Ok(all)
}

/// Completes on Ctrl-C. From the moment of this call, Ctrl-C no longer ends the process.
pub fn interrupted() -> impl Future<Output = Error> {
    use tokio::signal::unix::{SignalKind, signal};
    let signals = signal(SignalKind::interrupt());
    async {
        match signals {
            Ok(mut signals) => drop(signals.recv().await),
            Err(_) => std::future::pending().await,
        }
        Error::new(Code::Cancelled, "interrupted")
    }
}
