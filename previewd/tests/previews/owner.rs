//! What a scripted redstoned knows of published apps, and a published app as a client sees it.

use std::collections::HashMap;
use std::sync::Mutex;

use redstone_common::ids::{CredentialId, ReleaseId, random_hex};
use redstone_common::{Code, Error};
use redstone_proto::previewd::app_owner_server::AppOwner;
use redstone_proto::previewd::domain_owner_server::DomainOwner;
use redstone_proto::previewd::*;
use tonic::{Request, Response};

use crate::harness::*;
use crate::sandbox::Sandbox;

#[derive(Default)]
pub struct Publishing {
    /// Those who may visit.
    pub visitors: Mutex<Vec<Visitor>>,
    pub domains: Mutex<DomainTable>,
    tickets: Mutex<Vec<(AppTicketRequest, Visitor)>>,
    sites: Mutex<HashMap<String, Vec<SiteChunk>>>,
}

impl Publishing {
    pub fn ticket(&self, app: &Preview, name: &str) -> String {
        let (preview_id, ticket) = (app.id.to_string(), random_hex(16));
        let visitor = Visitor {
            preview_id: preview_id.clone(),
            credential_id: CredentialId::random().to_string(),
            user_id: "us1".into(),
            name: name.into(),
            email: String::new(),
        };
        self.visitors.lock().unwrap().push(visitor.clone());
        let host = app.host.split(':').next().unwrap().into();
        let request = AppTicketRequest { preview_id, host, ticket: ticket.clone() };
        self.tickets.lock().unwrap().push((request, visitor));
        ticket
    }

    pub fn release(&self, files: &[(&str, &str)]) -> String {
        let mut chunks = Vec::new();
        for (path, content) in files {
            chunks.push(SiteChunk { path: path.to_string(), data: Vec::new() });
            let rest = |data: &[u8]| SiteChunk { path: String::new(), data: data.into() };
            chunks.extend(content.as_bytes().chunks(1 << 20).map(rest));
        }
        let id = ReleaseId::random().to_string();
        self.sites.lock().unwrap().insert(id.clone(), chunks);
        id
    }
}

#[tonic::async_trait]
impl AppOwner for Redstoned {
    type ReadSiteStream = tokio_stream::Iter<std::vec::IntoIter<tonic::Result<SiteChunk>>>;

    async fn check_app_ticket(
        &self,
        request: Request<AppTicketRequest>,
    ) -> tonic::Result<Response<AppTicketResponse>> {
        let mut tickets = self.publishing.tickets.lock().unwrap();
        let spent = tickets.extract_if(.., |(ticket, _)| ticket == request.get_ref()).next();
        let (_, visitor) = spent.ok_or_else(|| Error::new(Code::PermissionDenied, "no"))?;
        self.answer(AppTicketResponse { valid_seconds: 600, visitor: Some(visitor) })
    }

    async fn check_visitors(
        &self,
        _: Request<VisitorList>,
    ) -> tonic::Result<Response<VisitorList>> {
        self.answer(VisitorList { visitors: self.publishing.visitors.lock().unwrap().clone() })
    }

    async fn read_site(
        &self,
        request: Request<SiteRequest>,
    ) -> tonic::Result<Response<Self::ReadSiteStream>> {
        let chunks =
            self.publishing.sites.lock().unwrap().get(&request.get_ref().release_id).cloned();
        let chunks = chunks.ok_or_else(|| Error::new(Code::NotFound, "no such release"))?;
        self.answer(tokio_stream::iter(chunks.into_iter().map(Ok).collect::<Vec<_>>()))
    }
}

#[tonic::async_trait]
impl DomainOwner for Redstoned {
    async fn get_domains(
        &self,
        _: Request<DomainsRequest>,
    ) -> tonic::Result<Response<DomainTable>> {
        self.answer(self.publishing.domains.lock().unwrap().clone())
    }
}

pub fn private(name: &str) -> Published {
    Published { project_id: format!("of-{name}"), name: name.into(), ..Default::default() }
}

pub fn public(name: &str) -> Published {
    Published { is_public: true, ..private(name) }
}

impl Fixture {
    pub async fn publish_server(&self, published: Published) -> (Preview, Sandbox) {
        let (app, sandbox) = (self.named(&published.name), Sandbox::create());
        self.set_app(&app, published, RouteState::Running, Some(&sandbox)).await;
        (app, sandbox)
    }

    pub async fn publish_site(&self, published: Published, files: &[(&str, &str)]) -> Preview {
        let app = self.named(&published.name);
        self.set_site(&app, published, files).await;
        app
    }

    pub async fn set_site(&self, app: &Preview, published: Published, files: &[(&str, &str)]) {
        let static_release_id = Some(self.redstoned.publishing.release(files));
        self.set_app(app, Published { static_release_id, ..published }, RouteState::Running, None)
            .await;
    }

    pub async fn set_app(
        &self,
        app: &Preview,
        published: Published,
        state: RouteState,
        sandbox: Option<&Sandbox>,
    ) {
        let route = Route {
            preview_id: app.id.to_string(),
            state: state.into(),
            sandbox_id: sandbox.map(|sandbox| sandbox.id.to_string()),
            published: Some(published),
            ..Route::default()
        };
        self.publish(app, Some(route)).await;
    }

    fn named(&self, name: &str) -> Preview {
        self.unrouted()
            .at(&format!("{name}.{}", self.settings.origins.apps_authority(&self.settings.apps)))
    }

    /// Goes to the console and back as a browser does, and returns the `Cookie` line.
    pub async fn sign_in(&self, app: &Preview, name: &str) -> String {
        let sent = app.ask("GET /", NAVIGATION).await;
        let state = sent.all("location")[0].split_once("&state=").unwrap().1;
        let ticket = self.redstoned.publishing.ticket(app, name);
        let line = format!("GET /.redstone/enter?ticket={ticket}&state={state}");
        app.ask(&line, &sent.cookie()).await.cookie()
    }
}
