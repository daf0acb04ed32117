//! previewd as a whole: how it starts, and what redstoned may ask of it.

use std::sync::Arc;
use std::time::Duration;

use redstone_common::config::PreviewdSettings;
use redstone_common::{Result, rpc};
use redstone_proto::previewd::apps_server::Apps;
use redstone_proto::previewd::previews_server::Previews;
use redstone_proto::previewd::{
    ActivityList, ActivityRequest, DomainTable, DrainRequest, DrainResponse, FetchRequest,
    FetchResponse, LoadSiteResponse, RouteTable, RoutesSet, SetDomainsResponse, SiteRequest,
    TrafficList, TrafficRequest,
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response};

use crate::browser_visits;
use crate::gateway::{Gateway, Transport};
use crate::owner::DomainOwner;
use crate::workers::Workers;
use crate::{fetch, listener};

/// How long a static release that no route names yet is kept.
const LOADED_FOR: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
pub struct Previewd(Arc<Gateway>, DomainOwner);

impl Previewd {
    pub fn new(settings: &PreviewdSettings, redstoned: rpc::Channel) -> Result<Self> {
        let gateway = Gateway::new(settings, redstoned.clone())?;
        Ok(Self(Arc::new(gateway), DomainOwner::new(redstoned)))
    }

    /// Serves browsers on `threads` threads until `shutdown`, and meanwhile gets the routes. `plain`
    /// only redirects.
    pub async fn serve(
        self,
        listener: TcpListener,
        plain: Option<TcpListener>,
        threads: usize,
        shutdown: CancellationToken,
    ) -> Result<()> {
        let workers = Arc::new(Workers::start(threads)?);
        let Gateway { routes, domains, credentials, owner, limits, .. } = &*self.0;
        let keep_informed = async {
            let (routes, domains) =
                (routes.load(owner.clone(), limits), domains.load(self.1.clone()));
            let browsers = self.admit_browsers(&workers);
            tokio::join!(routes, domains, credentials.keep_confirming(), browsers);
        };
        let listen = |listener, transport| {
            listener::serve(&self.0, listener, transport, &workers, &shutdown)
        };
        let redirect = async {
            if let Some(plain) = plain {
                listen(plain, Transport::Redirected).await;
            }
        };
        let served = listen(listener, Transport::Plain);
        tokio::join!(shutdown.run_until_cancelled(keep_informed), served, redirect);
        Ok(())
    }

    async fn admit_browsers(&self, workers: &Arc<Workers>) {
        loop {
            for door in self.0.routes.new_browsers().await {
                let (gateway, workers) = (self.0.clone(), workers.clone());
                tokio::spawn(async move { browser_visits::serve(door, &gateway, &workers).await });
            }
        }
    }
}

#[tonic::async_trait]
impl Previews for Previewd {
    async fn set_routes(&self, table: Request<RouteTable>) -> tonic::Result<Response<RoutesSet>> {
        Ok(self.0.routes.set(table.into_inner(), &self.0.limits)?.into())
    }

    async fn get_activity(
        &self,
        request: Request<ActivityRequest>,
    ) -> tonic::Result<Response<ActivityList>> {
        Ok(self.0.routes.activity(&request.get_ref().preview_ids).into())
    }

    async fn fetch(
        &self,
        request: Request<FetchRequest>,
    ) -> tonic::Result<Response<FetchResponse>> {
        Ok(fetch::fetch(&self.0, request.into_inner()).await?.into())
    }
}

#[tonic::async_trait]
impl Apps for Previewd {
    async fn drain(
        &self,
        request: Request<DrainRequest>,
    ) -> tonic::Result<Response<DrainResponse>> {
        let DrainRequest { preview_id, timeout_ms } = request.into_inner();
        let in_flight = match self.0.routes.find(&preview_id.parse()?, Duration::ZERO).await {
            Ok(app) => app.drain(Duration::from_millis(timeout_ms.into())).await,
            Err(_) => 0,
        };
        Ok(DrainResponse { in_flight: in_flight as u32 }.into())
    }

    async fn load_site(
        &self,
        request: Request<SiteRequest>,
    ) -> tonic::Result<Response<LoadSiteResponse>> {
        let copy = self.0.routes.copies.of(&request.get_ref().release_id);
        copy.pack().await?;
        tokio::spawn(async move {
            tokio::time::sleep(LOADED_FOR).await;
            drop(copy);
        });
        Ok(LoadSiteResponse {}.into())
    }

    async fn take_traffic(
        &self,
        _: Request<TrafficRequest>,
    ) -> tonic::Result<Response<TrafficList>> {
        Ok(self.0.routes.take_traffic().into())
    }

    async fn set_domains(
        &self,
        table: Request<DomainTable>,
    ) -> tonic::Result<Response<SetDomainsResponse>> {
        self.0.domains.replace(table.into_inner());
        Ok(SetDomainsResponse {}.into())
    }
}
