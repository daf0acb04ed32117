//! The three things that previewd may ask of redstoned.

use std::time::Instant;

use redstone_proto::previewd::preview_owner_server::PreviewOwner;
use redstone_proto::previewd::{
    RouteTable, RoutesRequest, TicketRequest, TicketResponse, WakeRequest, WakeResponse,
};
use tonic::Request;

use super::{Answer, Grpc};

#[tonic::async_trait]
impl PreviewOwner for Grpc {
    async fn get_routes(&self, _: Request<RoutesRequest>) -> Answer<RouteTable> {
        Ok(self.0.runtime.routes().into())
    }

    async fn wake(&self, request: Request<WakeRequest>) -> Answer<WakeResponse> {
        self.0.runtime.wake(&request.get_ref().preview_id.parse()?)?;
        Ok(WakeResponse {}.into())
    }

    async fn check_ticket(&self, request: Request<TicketRequest>) -> Answer<TicketResponse> {
        let TicketRequest { preview_id, ticket } = request.into_inner();
        let stay = self.0.tickets.spend(&preview_id.parse()?, &ticket, Instant::now())?;
        Ok(TicketResponse { valid_seconds: stay.as_secs().try_into().unwrap_or(u32::MAX) }.into())
    }
}
