//! The operator's socket: status, restart, reload and stop, whichever daemons are dead.

use std::sync::Arc;

use redstone_common::{Daemon, request_id};
use redstone_proto::supervisor::control_server::Control;
use redstone_proto::supervisor::{
    DaemonStatus, ReloadRequest, ReloadResponse, RestartRequest, ServiceStatus, StatusRequest,
    StopRequest, StopResponse,
};
use tonic::{Request, Response, Result};

use crate::service::Service;

pub struct ControlSocket(pub Arc<Service>);

#[tonic::async_trait]
impl Control for ControlSocket {
    async fn get_status(&self, _: Request<StatusRequest>) -> Result<Response<ServiceStatus>> {
        Ok(self.0.status().into())
    }

    async fn restart(&self, request: Request<RestartRequest>) -> Result<Response<DaemonStatus>> {
        let daemon: Daemon = request.get_ref().daemon.parse()?;
        tracing::info!("restarting {daemon}, as asked");
        self.0.supervised(daemon).replace().await?;
        Ok(self.0.daemon_status(daemon).into())
    }

    async fn reload(&self, _: Request<ReloadRequest>) -> Result<Response<ReloadResponse>> {
        Ok(request_id::to_the_end(self.0.clone().reload()).await?.into())
    }

    async fn stop(&self, _: Request<StopRequest>) -> Result<Response<StopResponse>> {
        self.0.stop.cancel();
        Ok(StopResponse {}.into())
    }
}
