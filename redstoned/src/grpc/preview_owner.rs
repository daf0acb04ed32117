//! All that previewd may ask of redstoned.

use std::time::Instant;

use redstone_common::ids::PreviewId;
use redstone_common::{Code, Error};
use redstone_proto::previewd::domain_owner_server::{DomainOwner, DomainOwnerServer};
use redstone_proto::previewd::preview_owner_server::{PreviewOwner, PreviewOwnerServer};
use redstone_proto::previewd::{
    DomainTable, DomainsRequest, RedirectRequest, RedirectResponse, RouteTable, RoutesRequest,
    TicketRequest, TicketResponse, Visitor, VisitorList, WakeRequest, WakeResponse,
};
use tonic::Request;
use tonic::service::Routes;

use crate::service::Service;

type Answer<T> = tonic::Result<tonic::Response<T>>;

struct Owner(Service);

pub fn internal(service: &Service) -> Routes {
    Routes::new(PreviewOwnerServer::new(Owner(service.clone())))
        .add_service(super::app_owner::server(service))
        .add_service(DomainOwnerServer::new(Owner(service.clone())))
}

#[tonic::async_trait]
impl PreviewOwner for Owner {
    async fn get_routes(&self, _: Request<RoutesRequest>) -> Answer<RouteTable> {
        Ok(self.0.runtime.routes().into())
    }

    async fn wake(&self, request: Request<WakeRequest>) -> Answer<WakeResponse> {
        self.0.runtime.wake(&request.get_ref().preview_id.parse()?)?;
        Ok(WakeResponse {}.into())
    }

    async fn check_ticket(&self, request: Request<TicketRequest>) -> Answer<TicketResponse> {
        let TicketRequest { preview_id, ticket } = request.into_inner();
        let visit = self.0.tickets.spend(
            preview_id.parse::<PreviewId>()?.as_str(),
            &ticket,
            Instant::now(),
        )?;
        if let Some(credential) = &visit.credential {
            let credential_id = credential.to_string();
            let visitor = Visitor { preview_id, credential_id, ..Visitor::default() };
            if self.0.admitted_to_previews(vec![visitor]).await?.is_empty() {
                return Err(Error::new(Code::PermissionDenied, "this link has been revoked").into());
            }
        }
        let valid_seconds = visit.stay.as_secs().try_into().unwrap_or(u32::MAX);
        let credential_id = visit.credential.map(|id| id.to_string()).unwrap_or_default();
        Ok(TicketResponse { valid_seconds, credential_id }.into())
    }

    async fn check_redirect(&self, request: Request<RedirectRequest>) -> Answer<RedirectResponse> {
        let RedirectRequest { preview_id, host } = request.into_inner();
        let connections = self.0.runtime.connections();
        let is_approved = connections.admits_redirect(&preview_id.parse()?, &host).await?;
        Ok(RedirectResponse { is_approved }.into())
    }

    async fn check_credentials(&self, request: Request<VisitorList>) -> Answer<VisitorList> {
        let visitors = self.0.admitted_to_previews(request.into_inner().visitors).await?;
        Ok(VisitorList { visitors }.into())
    }
}

#[tonic::async_trait]
impl DomainOwner for Owner {
    async fn get_domains(&self, _: Request<DomainsRequest>) -> Answer<DomainTable> {
        Ok(self.0.domains.table().await?.into())
    }
}
