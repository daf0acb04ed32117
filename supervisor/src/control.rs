//! The operator's socket: status, restart, reload and stop, whichever daemons are dead.

use std::sync::Arc;

use redstone_common::{Daemon, request_id};
use redstone_proto::supervisor::control_server::Control;
use redstone_proto::supervisor::{
    DaemonStatus, ReloadRequest, ReloadResponse, RestartRequest, ServiceStatus, StatusRequest,
    StopRequest, StopResponse,
};
use tonic::{Request, Response, Result};

use crate::keeper::{Condition, State};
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
        self.0.keeper(daemon).replace().await?;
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

impl Service {
    pub fn status(&self) -> ServiceStatus {
        let plan = self.launcher.plan();
        let daemons = Daemon::ALL.map(|daemon| self.daemon_status(daemon));
        let well = |daemon: &DaemonStatus| {
            daemon.state == State::Running.name() && daemon.problem.is_none()
        };

        let mut warnings = plan.warnings.clone();
        if !plan.is_isolated() {
            warnings
                .push("sandbox.provider is \"local\": project code runs WITHOUT isolation".into());
        } else if self.launcher.accounts.are_separate() {
            warnings.extend(crate::engine::warning(&plan.config.sandbox.docker_socket));
        }
        warnings.extend(confinement_warnings(&daemons));
        ServiceStatus {
            ready: daemons.iter().all(well) && !self.stop.is_cancelled(),
            isolated: plan.is_isolated(),
            api_url: plan.origins.api.clone(),
            preview_url: format!(
                "{}://*.{}",
                plan.origins.preview_scheme, plan.origins.preview_authority
            ),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            uptime_s: self.started.elapsed().as_secs(),
            daemons: daemons.into(),
            warnings,
        }
    }

    fn daemon_status(&self, daemon: Daemon) -> DaemonStatus {
        let Condition { state, pid, restarts, report, last_failure } =
            self.keeper(daemon).condition.borrow().clone();
        DaemonStatus {
            name: daemon.name().into(),
            pid,
            uid: self.launcher.accounts.of(daemon).uid,
            state: state.name().into(),
            restarts,
            confinement: report.confinement,
            problem: report.problem,
            last_failure,
        }
    }
}

fn confinement_warnings(daemons: &[DaemonStatus]) -> Vec<String> {
    let confinements = || daemons.iter().filter_map(|daemon| daemon.confinement);
    let shared_uid = confinements().any(|confinement| !confinement.own_uid).then_some(
        "the daemons share one uid, so they are only partly kept from each other and from the \
         engine (controls D2 and D3); start Redstone as root to separate them",
    );
    let no_landlock = confinements().any(|confinement| confinement.landlock_abi == 0).then_some(
        "Landlock does not limit the daemons' files (control D1); it takes Linux 5.19 or later, \
         with `landlock` among its security modules",
    );
    shared_uid.into_iter().chain(no_landlock).map(String::from).collect()
}
