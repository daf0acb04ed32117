//! An egressd in this process, a network that records, and a client for the doors.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::config::EgressdSettings;
use redstone_common::doors::Door;
use redstone_common::ids::SandboxId;
use redstone_common::target::Name;
use redstone_egressd::{CheckedAddr, Egressd, Network, Purpose};
use redstone_proto::egressd::egress_client::EgressClient;
use redstone_proto::egressd::egress_server::EgressServer;
use redstone_proto::egressd::{GrantEvent, GrantRequest, Policy, Report, grant_event::Event};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::{Channel, Server, server::TcpIncoming};
use tonic::{Status, Streaming};

pub const REGISTRY: &str = "registry.test:443";
/// Only ever written to the record: see [`Recorder::dial`].
pub const PUBLIC: &str = "1.2.3.4";

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("waited too long")
}

pub struct Recorder {
    pub dns: Mutex<HashMap<&'static str, Vec<IpAddr>>>,
    pub resolved: Mutex<Vec<String>>,
    pub dialled: Mutex<Vec<String>>,
    /// Every dial that succeeds really goes here.
    server: TcpListener,
}

#[async_trait::async_trait]
impl Network for Recorder {
    async fn resolve(&self, name: &Name) -> io::Result<Vec<IpAddr>> {
        self.resolved.lock().unwrap().push(name.as_str().into());
        self.dns.lock().unwrap().get(name.as_str()).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    /// An address that ends in .7 refuses, and one that ends in .8 never answers.
    async fn dial(&self, address: CheckedAddr) -> io::Result<TcpStream> {
        self.dialled.lock().unwrap().push(address.get().to_string());
        match address.get() {
            SocketAddr::V4(v4) if v4.ip().octets()[3] == 7 => {
                Err(io::ErrorKind::ConnectionRefused.into())
            }
            SocketAddr::V4(v4) if v4.ip().octets()[3] == 8 => std::future::pending().await,
            _ => TcpStream::connect(self.server.local_addr()?).await,
        }
    }
}

pub struct Fixture {
    pub network: Arc<Recorder>,
    egressd: Egressd,
    client: EgressClient<Channel>,
}

impl Fixture {
    pub async fn start(adjust: impl FnOnce(&mut EgressdSettings)) -> Self {
        // Doors are relative to the working directory. Each has a random name, so tests can share it.
        std::env::set_current_dir(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (egress, registry, ai) = Default::default();
        let mut settings = EgressdSettings {
            egress,
            registry,
            ai,
            acme: Default::default(),
            oidc: Default::default(),
            connections: Default::default(),
        };
        settings.registry.url = "https://registry.test/".into();
        adjust(&mut settings);
        let network = Arc::new(Recorder {
            dns: Mutex::default(),
            resolved: Mutex::default(),
            dialled: Mutex::default(),
            server: TcpListener::bind("127.0.0.1:0").await.unwrap(),
        });
        let egressd = Egressd::new(&settings, network.clone()).unwrap();
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", incoming.local_addr().unwrap());
        tokio::spawn(
            Server::builder().serve_with_incoming(EgressServer::new(egressd.clone()), incoming),
        );
        let fixture = Self { network, egressd, client: EgressClient::connect(url).await.unwrap() };
        fixture.resolves("registry.test", &[PUBLIC]);
        fixture
    }

    pub fn resolves(&self, name: &'static str, to: &[&str]) {
        let addresses = to.iter().map(|address| address.parse().unwrap()).collect();
        self.network.dns.lock().unwrap().insert(name, addresses);
    }

    pub fn resolved(&self) -> Vec<String> {
        std::mem::take(&mut self.network.resolved.lock().unwrap())
    }

    pub fn dialled(&self) -> Vec<String> {
        std::mem::take(&mut self.network.dialled.lock().unwrap())
    }

    pub async fn accept(&self) -> TcpStream {
        soon(self.network.server.accept()).await.unwrap().0
    }

    pub async fn ask(&self, sandbox_id: &str, policy: Policy) -> Result<Call, Status> {
        let (open, requests) = mpsc::channel(1);
        let request = GrantRequest { sandbox_id: sandbox_id.into(), policy: policy.into() };
        open.send(request).await.unwrap();
        let mut events =
            self.client.clone().grant(ReceiverStream::new(requests)).await?.into_inner();
        assert!(matches!(events.message().await?.unwrap().event, Some(Event::Opened(_))));
        Ok(Call { open, events })
    }

    pub async fn install(&self) -> (Socket, Call) {
        let door = Socket::new();
        let call = self.ask(door.sandbox.as_str(), Policy::Install).await.unwrap();
        (door, call)
    }

    pub fn models(&self, is_caller: bool) -> Socket {
        self.standing(Purpose::Models, is_caller)
    }

    pub fn standing(&self, purpose: Purpose, is_caller: bool) -> Socket {
        let socket = Socket::new();
        let listener = UnixListener::bind(&socket.path).unwrap();
        let never = std::future::pending();
        tokio::spawn(self.egressd.clone().serve(purpose, listener, move |_| is_caller, never));
        socket
    }

    /// Opens a tunnel, starts TLS in it, and returns both ends.
    pub async fn tunnel(&self, socket: &Socket, authority: &str) -> (UnixStream, TcpStream) {
        let (mut client, answer) = socket.connect(authority).await;
        assert!(answer.starts_with("HTTP/1.1 200 "), "{answer}");
        let mut server = self.accept().await;
        let hello = client_hello(authority.split(':').next().unwrap());
        assert_carries(&mut client, &mut server, &hello).await;
        (client, server)
    }
}

pub struct Call {
    open: mpsc::Sender<GrantRequest>,
    events: Streaming<GrantEvent>,
}

impl Call {
    pub async fn finish(mut self) -> Report {
        drop(self.open);
        let event = soon(self.events.message()).await.unwrap().unwrap().event;
        let Some(Event::Report(report)) = event else { panic!("{event:?}") };
        assert_eq!(soon(self.events.message()).await.unwrap(), None);
        report
    }
}

/// A socket in a door folder such as sandboxd makes.
pub struct Socket {
    pub sandbox: SandboxId,
    pub path: PathBuf,
}

impl Socket {
    pub fn new() -> Self {
        let sandbox = SandboxId::random();
        let folder = Door::Egress.folder(&sandbox);
        std::fs::create_dir_all(&folder).unwrap();
        Self { sandbox, path: folder.join(redstone_proto::door::SOCKET) }
    }

    pub async fn send(&self, request: &str) -> UnixStream {
        let mut stream = UnixStream::connect(&self.path).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }

    pub async fn request(&self, request: &str) -> (UnixStream, String) {
        let mut stream = self.send(request).await;
        let answer = read_head(&mut stream).await;
        (stream, answer)
    }

    pub async fn connect(&self, authority: &str) -> (UnixStream, String) {
        self.request(&format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n")).await
    }

    pub async fn assert_refuses(&self, authority: &str, status: u16, reason: &str) {
        assert_refusal(&self.connect(authority).await.1, status, reason);
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(self.path.parent().unwrap_or(Path::new("")));
    }
}

#[track_caller]
pub fn assert_refusal(answer: &str, status: u16, reason: &str) {
    let header = answer.lines().find_map(|line| line.strip_prefix("Redstone-Reason: "));
    assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{answer}");
    assert!(header.unwrap().contains(reason), "{answer}");
}

pub async fn read_head(from: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(soon(from.read_u8()).await.unwrap().into());
    }
    head
}

/// All that arrives until the peer closes or resets the connection.
pub async fn rest(mut from: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = soon(from.read_to_end(&mut bytes)).await;
    bytes
}

pub async fn assert_carries(
    from: &mut (impl AsyncWriteExt + Unpin),
    to: &mut (impl AsyncRead + Unpin),
    bytes: &[u8],
) {
    let mut arrived = vec![0; bytes.len()];
    soon(async { tokio::try_join!(from.write_all(bytes), to.read_exact(&mut arrived)) })
        .await
        .unwrap();
    assert!(arrived == bytes);
}

/// A real ClientHello. One for an IP address has no server name.
pub fn client_hello(name: &str) -> Vec<u8> {
    let roots = rustls::RootCertStore::empty();
    #[expect(deprecated, reason = "ring, the provider in use, lacks post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let name = name.to_owned().try_into().unwrap();
    let mut hello = Vec::new();
    rustls::ClientConnection::new(Arc::new(config), name).unwrap().write_tls(&mut hello).unwrap();
    hello
}
