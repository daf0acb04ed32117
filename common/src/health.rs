//! How a daemon is doing: its answer to the supervisor, and with its metrics to redstoned.

use std::sync::{Mutex, MutexGuard};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::lock;
use redstone_proto::health::{
    CheckRequest, Confinement, Observation, ObserveRequest, Report, health_server, monitor_server,
};
use tonic::{Request, Response, Result};

use crate::metrics::{self, Metric};

static REPORT: Mutex<Report> = Mutex::new(Report { confinement: None, problem: None });

fn report() -> MutexGuard<'static, Report> {
    lock(&REPORT)
}

/// This process's health, which `redstone status` shows.
#[derive(Clone)]
pub struct Health(());

impl Health {
    pub(crate) fn begin(confinement: Confinement) -> Self {
        report().confinement = Some(confinement);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Metric::StartTime.add("", now.as_secs_f64());
        Self(())
    }

    /// Reports, or withdraws, a problem that a restart would not mend.
    pub fn set_problem(&self, problem: Option<String>) {
        report().problem = problem;
    }
}

pub fn observe_this_process() -> Observation {
    Observation { problem: report().problem.clone(), samples: metrics::samples() }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    async fn check(&self, _: Request<CheckRequest>) -> Result<Response<Report>> {
        Ok(report().clone().into())
    }
}

#[tonic::async_trait]
impl monitor_server::Monitor for Health {
    async fn observe(&self, _: Request<ObserveRequest>) -> Result<Response<Observation>> {
        Ok(observe_this_process().into())
    }
}
