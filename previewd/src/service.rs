//! previewd as a whole: how it starts, and what redstoned may ask of it.

use std::sync::Arc;

use redstone_common::config::PreviewdSettings;
use redstone_common::{Result, rpc};
use redstone_proto::previewd::previews_server::Previews;
use redstone_proto::previewd::{
    ActivityList, ActivityRequest, FetchRequest, FetchResponse, RouteTable,
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response};

use crate::gateway::Gateway;
use crate::workers::Workers;
use crate::{fetch, listener};

#[derive(Clone)]
pub struct Previewd(Arc<Gateway>);

impl Previewd {
    pub fn new(settings: &PreviewdSettings, redstoned: rpc::Channel) -> Result<Self> {
        Ok(Self(Arc::new(Gateway::new(settings, redstoned)?)))
    }

    /// Serves browsers on `threads` threads until `shutdown`, and meanwhile gets the routes.
    pub async fn serve(
        self,
        listener: TcpListener,
        threads: usize,
        shutdown: CancellationToken,
    ) -> Result<()> {
        let workers = Workers::start(threads)?;
        let Gateway { routes, credentials, owner, limits, .. } = &*self.0;
        let load = shutdown.run_until_cancelled(routes.load(owner.clone(), limits));
        let confirm = shutdown.run_until_cancelled(credentials.keep_confirming());
        tokio::join!(load, confirm, listener::serve(&self.0, listener, &workers, &shutdown));
        Ok(())
    }
}

#[tonic::async_trait]
impl Previews for Previewd {
    async fn set_routes(
        &self,
        table: Request<RouteTable>,
    ) -> tonic::Result<Response<ActivityList>> {
        self.0.routes.replace(table.into_inner(), &self.0.limits)?;
        Ok(self.0.routes.activity().into())
    }

    async fn get_activity(
        &self,
        _: Request<ActivityRequest>,
    ) -> tonic::Result<Response<ActivityList>> {
        Ok(self.0.routes.activity().into())
    }

    async fn fetch(
        &self,
        request: Request<FetchRequest>,
    ) -> tonic::Result<Response<FetchResponse>> {
        Ok(fetch::fetch(&self.0, request.into_inner()).await?.into())
    }
}
