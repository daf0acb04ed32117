//! How the installation is doing: each daemon's health and metrics, and the sandboxes' controls.

use std::time::Duration;

use futures_util::future::join_all;
use redstone_common::metrics::{self, Metric};
use redstone_common::{Daemon, Result, health, rpc};
use redstone_proto::health::monitor_client::MonitorClient;
use redstone_proto::health::{Observation, ObserveRequest, Sample};
use redstone_proto::v1;
use redstone_runtime::PreviewState::{Asleep, Failed, Frozen, Running, Starting};
use redstone_runtime::{AppState, Finding};

use super::Service;
use crate::access::Caller;
use crate::backup::Health;

/// Well within the ten seconds that Prometheus waits.
const PATIENCE: Duration = Duration::from_secs(3);
const ANSWER_BYTES: usize = 64 * 1024;

/// Nothing, if the daemon does not answer.
async fn observe(daemon: Daemon) -> Option<Observation> {
    if daemon == Daemon::Redstoned {
        return Some(health::observe_this_process());
    }
    let mut monitor =
        MonitorClient::new(rpc::connect(daemon)).max_decoding_message_size(ANSWER_BYTES);
    let answer = tokio::time::timeout(PATIENCE, monitor.observe(ObserveRequest {})).await;
    Some(answer.ok()?.ok()?.into_inner())
}

async fn observe_all() -> impl Iterator<Item = (Daemon, Option<Observation>)> {
    Daemon::ALL.into_iter().zip(join_all(Daemon::ALL.map(observe)).await)
}

pub(super) async fn daemons() -> Vec<v1::DaemonHealth> {
    let describe = |(daemon, seen): (Daemon, Option<Observation>)| v1::DaemonHealth {
        name: daemon.to_string(),
        state: if seen.is_some() { "running" } else { "unavailable" }.into(),
        problem: seen.and_then(|seen| seen.problem).unwrap_or_default(),
    };
    observe_all().await.map(describe).collect()
}

impl Service {
    pub async fn get_metrics(&self, _: &Caller, _: v1::GetMetricsRequest) -> Result<v1::Metrics> {
        let mut daemons = Vec::new();
        for (daemon, seen) in observe_all().await {
            let up = Metric::Up.sample("", seen.is_some().into());
            let Observation { problem, mut samples } = seen.unwrap_or_default();
            samples.extend([up, Metric::Problem.sample("", problem.is_some().into())]);
            if daemon == Daemon::Redstoned {
                samples.extend(self.previews_by_state());
                let (data, snapshots) = self.runtime.data().totals().await?;
                let sizes = [("data", data), ("snapshots", snapshots)];
                samples.extend(sizes.map(|(of, bytes)| Metric::DataBytes.sample(of, bytes as f64)));
                samples.extend(self.apps_by_state());
                samples.extend(self.domains_by_state().await?);
                samples.extend(self.last_backup());
            }
            daemons.push((daemon, samples));
        }
        Ok(v1::Metrics { text: metrics::render(&daemons) })
    }

    /// Nothing, if no backups are scheduled.
    fn last_backup(&self) -> Option<Sample> {
        let (report, now) = (self.backups.report(), redstone_store::now() / 1000);
        let is_on = report.health(self.settings.backup.every.seconds as i64, now) != Health::Off;
        let at = report.newest(now).map_or(0, |newest| newest.at);
        is_on.then(|| Metric::BackupTime.sample("", at as f64))
    }

    fn previews_by_state(&self) -> [Sample; 4] {
        let states = self.runtime.preview_states();
        let labels = [
            ("starting", &[Starting][..]),
            ("running", &[Running]),
            ("dormant", &[Frozen, Asleep]),
            ("failed", &[Failed]),
        ];
        labels.map(|(name, covered)| {
            let count = states.iter().filter(|state| covered.contains(state)).count();
            Metric::Previews.sample(name, count as f64)
        })
    }

    fn apps_by_state(&self) -> impl Iterator<Item = Sample> {
        let states = self.runtime.apps().states();
        AppState::ALL.into_iter().map(move |wanted| {
            let count = states.iter().filter(|state| **state == wanted).count();
            Metric::Apps.sample(wanted.as_str(), count as f64)
        })
    }

    pub async fn probe_sandboxes(
        &self,
        _: &Caller,
        _: v1::ProbeSandboxesRequest,
    ) -> Result<v1::Findings> {
        if self.is_isolated() {
            let describe = |Finding { name, ok, detail, control, advice }| v1::Finding {
                name,
                ok,
                detail,
                control,
                advice,
            };
            let found = self.runtime.probe_sandboxes().await?;
            let checks = found.into_iter().map(describe).chain(self.check_certificates().await?);
            return Ok(v1::Findings { checks: checks.chain(self.check_sign_on().await).collect() });
        }
        let unisolated = v1::Finding {
            name: "sandboxes".into(),
            ok: false,
            detail: "sandbox.provider is \"local\", so project code runs without isolation".into(),
            control: "S16".into(),
            advice: "unset sandbox.provider, then stop Redstone and start it again".into(),
        };
        Ok(v1::Findings {
            checks: [unisolated].into_iter().chain(self.check_sign_on().await).collect(),
        })
    }
}
