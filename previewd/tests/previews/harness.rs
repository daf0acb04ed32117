//! A previewd in this process, and the redstoned that it talks to.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use redstone_common::config::{Origins, PreviewdSettings};
use redstone_common::ids::{CredentialId, PreviewId, random_hex};
use redstone_common::{Code, Error, rpc};
use redstone_previewd::Previewd;
use redstone_proto::previewd::app_owner_server::AppOwnerServer;
use redstone_proto::previewd::domain_owner_server::DomainOwnerServer;
use redstone_proto::previewd::preview_owner_server::{PreviewOwner, PreviewOwnerServer};
use redstone_proto::previewd::previews_server::Previews;
use redstone_proto::previewd::*;
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response};

use crate::owner::Publishing;
use crate::sandbox::Sandbox;
use crate::wire::{Message, Wire, soon, until};

pub const NAVIGATION: &str = "Sec-Fetch-Mode: navigate\r\n";

#[derive(Default)]
pub struct Redstoned {
    pub routes: Mutex<Vec<Route>>,
    pub is_down: Mutex<bool>,
    pub wakes: Mutex<Vec<String>>,
    pub ended_credentials: Mutex<Vec<String>>,
    pub approved_hosts: Mutex<Vec<RedirectRequest>>,
    pub publishing: Publishing,
    /// Each with the id of its credential.
    tickets: Mutex<Vec<(TicketRequest, String)>>,
    version: AtomicU64,
}

impl Redstoned {
    pub fn table(&self) -> RouteTable {
        RouteTable {
            version: self.version.fetch_add(1, Relaxed),
            routes: self.routes.lock().unwrap().clone(),
            ..Default::default()
        }
    }

    pub fn answer<T>(&self, answer: T) -> tonic::Result<Response<T>> {
        if *self.is_down.lock().unwrap() {
            Err(tonic::Status::unavailable("down"))
        } else {
            Ok(answer.into())
        }
    }
}

#[tonic::async_trait]
impl PreviewOwner for Redstoned {
    async fn get_routes(&self, _: Request<RoutesRequest>) -> tonic::Result<Response<RouteTable>> {
        self.answer(self.table())
    }

    async fn wake(&self, request: Request<WakeRequest>) -> tonic::Result<Response<WakeResponse>> {
        self.wakes.lock().unwrap().push(request.into_inner().preview_id);
        self.answer(WakeResponse {})
    }

    async fn check_credentials(
        &self,
        request: Request<VisitorList>,
    ) -> tonic::Result<Response<VisitorList>> {
        let mut list = request.into_inner();
        let ended = self.ended_credentials.lock().unwrap().clone();
        list.visitors.retain(|visitor| !ended.contains(&visitor.credential_id));
        self.answer(list)
    }

    async fn check_redirect(
        &self,
        request: Request<RedirectRequest>,
    ) -> tonic::Result<Response<RedirectResponse>> {
        let is_approved = self.approved_hosts.lock().unwrap().contains(request.get_ref());
        self.answer(RedirectResponse { is_approved })
    }

    async fn check_ticket(
        &self,
        request: Request<TicketRequest>,
    ) -> tonic::Result<Response<TicketResponse>> {
        self.answer(())?;
        let mut tickets = self.tickets.lock().unwrap();
        let spent = tickets.extract_if(.., |(ticket, _)| ticket == request.get_ref()).next();
        let (_, credential_id) = spent.ok_or_else(|| Error::new(Code::PermissionDenied, "no"))?;
        self.answer(TicketResponse { valid_seconds: 600, credential_id })
    }
}

pub struct Fixture {
    pub previewd: Previewd,
    pub redstoned: Arc<Redstoned>,
    pub settings: PreviewdSettings,
    /// The second is for plain HTTP.
    listeners: [std::net::TcpListener; 2],
    serving: (CancellationToken, AbortOnDropHandle<redstone_common::Result<()>>),
    folder: tempfile::TempDir,
}

impl Fixture {
    pub async fn start(adjust: impl FnOnce(&mut PreviewdSettings)) -> Self {
        // Doors are relative to the working directory. Each has a random name, so tests can share it.
        let home = redstone_tests::host::repository().join("target/tmp");
        std::fs::create_dir_all(home.join(redstone_common::home::SITES)).unwrap();
        std::env::set_current_dir(home).unwrap();
        let listeners = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        listeners.iter().for_each(|listener| listener.set_nonblocking(true).unwrap());
        let mut settings = settings();
        adjust(&mut settings);
        settings.origins.preview_scheme = settings.preview.scheme().into();
        settings.origins.preview_authority =
            settings.preview.authority(listeners[0].local_addr().unwrap().port());

        let (folder, redstoned) = (tempfile::tempdir().unwrap(), Arc::<Redstoned>::default());
        let socket = UnixListener::bind(folder.path().join("redstoned")).unwrap();
        let routes = tonic::service::Routes::new(PreviewOwnerServer::from_arc(redstoned.clone()))
            .add_service(AppOwnerServer::from_arc(redstoned.clone()))
            .add_service(DomainOwnerServer::from_arc(redstoned.clone()));
        tokio::spawn(rpc::serve(socket, routes, |_, _| true, CancellationToken::new()));
        let (previewd, serving) = launch(&settings, &listeners, &folder);
        Self { previewd, redstoned, settings, listeners, serving, folder }
    }

    pub async fn restart(&mut self) {
        self.serving.0.cancel();
        soon(&mut self.serving.1).await.unwrap().unwrap();
        (self.previewd, self.serving) = launch(&self.settings, &self.listeners, &self.folder);
    }

    pub async fn running(&self) -> (Preview, Sandbox) {
        self.add(RouteState::Running).await
    }

    pub async fn add(&self, state: RouteState) -> (Preview, Sandbox) {
        let (preview, sandbox) = (self.unrouted(), Sandbox::create());
        self.set(&preview, state, Some(&sandbox)).await;
        (preview, sandbox)
    }

    pub fn unrouted(&self) -> Preview {
        let id = PreviewId::random();
        let host = format!("{id}.{}", self.settings.origins.preview_authority);
        let origin = format!("{}://{host}", self.settings.origins.preview_scheme);
        Preview { id, host, origin, port: self.listeners[0].local_addr().unwrap().port() }
    }

    pub fn on_the_plain_port(&self, preview: &Preview) -> Preview {
        Preview { port: self.listeners[1].local_addr().unwrap().port(), ..preview.clone() }
    }

    pub async fn set(
        &self,
        preview: &Preview,
        state: RouteState,
        sandbox: Option<&Sandbox>,
    ) -> Activity {
        let route = Route {
            preview_id: preview.id.to_string(),
            state: state.into(),
            sandbox_id: sandbox.map(|sandbox| sandbox.id.to_string()),
            ..Route::default()
        };
        self.publish(preview, Some(route)).await.previews[preview.id.as_str()]
    }

    pub async fn remove(&self, preview: &Preview) {
        assert!(!self.publish(preview, None).await.previews.contains_key(preview.id.as_str()));
    }

    pub async fn publish(&self, preview: &Preview, route: Option<Route>) -> ActivityList {
        self.redstoned.routes.lock().unwrap().retain(|old| old.preview_id != preview.id.as_str());
        self.redstoned.routes.lock().unwrap().extend(route);
        self.previewd.set_routes(Request::new(self.redstoned.table())).await.unwrap();
        self.previewd.get_activity(Request::new(Default::default())).await.unwrap().into_inner()
    }

    pub async fn activity(&self, preview: &Preview) -> Activity {
        let request = ActivityRequest { preview_ids: vec![preview.id.to_string()] };
        self.previewd.get_activity(Request::new(request)).await.unwrap().get_ref().previews
            [preview.id.as_str()]
    }

    pub async fn until_open(&self, preview: &Preview, count: u32) {
        until(async || self.activity(preview).await.open == count).await;
    }

    /// A path that lets one visitor in.
    pub fn ticket(&self, preview: &Preview) -> String {
        self.ticket_on(&CredentialId::random(), preview)
    }

    pub fn ticket_on(&self, credential: &CredentialId, preview: &Preview) -> String {
        let ticket = random_hex(16);
        let path = format!("/.redstone/enter?ticket={ticket}");
        self.redstoned.tickets.lock().unwrap().push((
            TicketRequest { preview_id: preview.id.to_string(), ticket },
            credential.to_string(),
        ));
        path
    }
}

pub fn settings() -> PreviewdSettings {
    let origins = Origins {
        api: "http://127.0.0.1:8700".into(),
        preview_scheme: "http".into(),
        preview_authority: "localhost".into(),
    };
    PreviewdSettings {
        apps: Default::default(),
        preview: Default::default(),
        origins,
        tls: None,
        visitor_key: [7; 32],
    }
}

fn launch(
    settings: &PreviewdSettings,
    listeners: &[std::net::TcpListener; 2],
    folder: &tempfile::TempDir,
) -> (Previewd, (CancellationToken, AbortOnDropHandle<redstone_common::Result<()>>)) {
    let previewd =
        Previewd::new(settings, rpc::connect_at(folder.path().join("redstoned"))).unwrap();
    let [listener, plain] = listeners
        .each_ref()
        .map(|socket| TcpListener::from_std(socket.try_clone().unwrap()).unwrap());
    let shutdown = CancellationToken::new();
    let task = tokio::spawn(previewd.clone().serve(listener, Some(plain), 2, shutdown.clone()));
    (previewd, (shutdown, AbortOnDropHandle::new(task)))
}

/// A preview or a published app as a client sees it.
#[derive(Clone)]
pub struct Preview {
    pub id: PreviewId,
    pub host: String,
    pub origin: String,
    pub port: u16,
}

impl Preview {
    pub fn at(&self, host: &str) -> Self {
        Self { host: host.into(), origin: self.origin.replace(&self.host, host), ..self.clone() }
    }

    pub async fn connect(&self) -> TcpStream {
        TcpStream::connect(("127.0.0.1", self.port)).await.unwrap()
    }

    /// `line` is a method and a target, and `headers` are whole lines.
    pub fn head(&self, line: &str, headers: &str) -> String {
        format!("{line} HTTP/1.1\r\nHost: {}\r\n{headers}\r\n", self.host)
    }

    pub async fn send(&self, line: &str, headers: &str) -> TcpStream {
        let mut stream = self.connect().await;
        stream.say(&self.head(line, headers)).await;
        stream
    }

    pub async fn ask(&self, line: &str, headers: &str) -> Message {
        self.send(line, headers).await.message().await
    }

    pub async fn get(&self, path: &str) -> Message {
        self.ask(&format!("GET {path}"), "").await
    }
}
