//! What previewd may ask of redstoned about published apps.

use std::mem::take;

use futures_util::stream::BoxStream;
use redstone_proto::previewd::app_owner_server::{AppOwner, AppOwnerServer};
use redstone_proto::previewd::{
    AppTicketRequest, AppTicketResponse, SiteChunk, SiteRequest, VisitorList,
};
use tonic::Request;

use crate::service::Service;
use crate::streams::{CHUNK_BYTES, produce, send};

type Answer<T> = tonic::Result<tonic::Response<T>>;

pub struct Owner(Service);

pub fn server(service: &Service) -> AppOwnerServer<Owner> {
    AppOwnerServer::new(Owner(service.clone()))
}

#[tonic::async_trait]
impl AppOwner for Owner {
    type ReadSiteStream = BoxStream<'static, tonic::Result<SiteChunk>>;

    async fn check_app_ticket(
        &self,
        request: Request<AppTicketRequest>,
    ) -> Answer<AppTicketResponse> {
        Ok(self.0.spend_app_ticket(request.into_inner()).await?.into())
    }

    async fn check_visitors(&self, request: Request<VisitorList>) -> Answer<VisitorList> {
        Ok(VisitorList { visitors: self.0.admitted(request.into_inner().visitors).await? }.into())
    }

    async fn read_site(&self, request: Request<SiteRequest>) -> Answer<Self::ReadSiteStream> {
        let mut site = self.0.runtime.apps().site(&request.get_ref().release_id.parse()?).await?;
        let chunks = produce(|to| async move {
            while let Some((mut path, content)) = site.next().await? {
                let empty = content.is_empty().then_some(&content[..]);
                for data in content.chunks(CHUNK_BYTES).chain(empty) {
                    send(&to, SiteChunk { path: take(&mut path), data: data.into() }).await?;
                }
            }
            Ok(())
        });
        let chunks = futures_util::TryStreamExt::map_err(chunks, tonic::Status::from);
        Ok(tonic::Response::new(Box::pin(chunks)))
    }
}
