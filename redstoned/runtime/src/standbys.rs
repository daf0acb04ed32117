//! Standbys: the sandboxes of a check or an install that is likely to come, started ahead of it.
//!
//! One serves one job. Until then it has no project's files, and none of its doors but the files
//! door is open. It is made for one project, but for the warm pool's, on a starter's layer.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::config::RedstonedSettings;
use redstone_common::ids::ProjectId;
use redstone_common::metrics::Metric;
use redstone_common::{lock, request_id};
use redstone_frameworks::standby;
use redstone_proto::sandboxd::{Check, Install, sandbox_config::Kind};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::install_sandboxes::InstallSandboxes;
use crate::layers::{Layers, Lease};
use crate::sandboxes::{SandboxHandle, Sandboxes, Start};

const KEPT_FOR_A_PROJECT: Duration = Duration::from_secs(5 * 60);
const KEPT_IN_THE_POOL: Duration = standby::LONGEST_WAIT.saturating_sub(Duration::from_secs(60));
/// No newcomer takes the place of one that is younger, so that a crowd does not start them in vain.
const KEPT_AT_LEAST: Duration = Duration::from_secs(30);
/// The pool orders its own again and again, so one that fails keeps its place until it is this old.
const BETWEEN_FAILURES: Duration = Duration::from_secs(30);
/// After a job, the CPU is first left to whatever follows it.
pub const AFTER_A_JOB: Duration = Duration::from_secs(2);
/// More than an install's copy of its packages can take by default.
const MEMORY_FOR_ONE: u64 = 1 << 30;

/// All that sandboxd is told of a job. Only an equal job gets the standby.
#[derive(Clone, PartialEq)]
pub enum Order {
    Check(Check),
    Install(Install),
}

impl Order {
    fn project(&self) -> Option<&str> {
        match self {
            Self::Check(check) => Some(&check.project_id),
            Self::Install(install) => install.project_id.as_deref(),
        }
    }

    /// A project has one standby for each operation.
    fn replaces(&self, other: &Self) -> bool {
        let is_alike = match (self, other) {
            (Self::Check(new), Self::Check(old)) => new.operation == old.operation,
            (Self::Install(_), Self::Install(_)) => true,
            _ => false,
        };
        is_alike && self.project().is_some() && self.project() == other.project()
    }

    /// Whether a standby that was started for this can do `job`.
    fn serves(&self, job: &Self) -> bool {
        match (self, job) {
            (Self::Install(own), Self::Install(job)) if own.project_id.is_none() => {
                *own == Install { project_id: None, ..job.clone() }
            }
            _ => self == job,
        }
    }
}

#[expect(clippy::large_enum_variant, reason = "there are only a few at a time")]
enum Ready {
    Check(SandboxHandle),
    Install(InstallSandboxes),
}

impl Ready {
    async fn start((sandboxes, layers): &(Sandboxes, Layers), order: Order) -> Option<Self> {
        Some(match order {
            Order::Check(check) => {
                Self::Check(sandboxes.create_to_start(Kind::Check(check), Start::Ahead).await.ok()?)
            }
            Order::Install(install) => {
                let both = InstallSandboxes::create(
                    (sandboxes, layers),
                    Kind::Install,
                    install,
                    Start::Ahead,
                );
                Self::Install(both.await.ok()?)
            }
        })
    }

    async fn lost(&mut self) {
        match self {
            Self::Check(sandbox) => sandbox.stops_standing_by().await,
            Self::Install(InstallSandboxes { installer, sealer, .. }) => tokio::select! {
                () = installer.stops_standing_by() => {}
                () = sealer.stops_standing_by() => {}
            },
        }
    }
}

/// Dropping it destroys its sandboxes.
struct Standby {
    order: Order,
    since: Instant,
    is_wanted: CancellationToken,
    /// Ends when it is wanted, lost or too old.
    waiting: AbortOnDropHandle<Option<Ready>>,
}

pub struct Standbys {
    makers: Arc<(Sandboxes, Layers)>,
    /// For projects. The pool has one for each starter.
    most: usize,
    has_memory: AtomicBool,
    /// Oldest first.
    all: Mutex<Vec<Standby>>,
}

impl Standbys {
    pub fn new(sandboxes: Sandboxes, layers: Layers, settings: &RedstonedSettings) -> Self {
        let for_each_job = if settings.preview.warm_pool == 0 { 0 } else { standby::FOR_EACH_JOB };
        let most = (for_each_job * settings.sandbox.max_jobs) as usize;
        let (makers, has_memory) = (Arc::new((sandboxes, layers)), true.into());
        Self { makers, most, has_memory, all: Mutex::default() }
    }

    /// `bytes` is what the host has available beyond `preview.memory_reserve_mb`.
    pub fn set_memory_to_spare(&self, bytes: u64) {
        self.has_memory.store(bytes >= MEMORY_FOR_ONE, Relaxed);
        if bytes == 0 {
            lock(&self.all).clear();
        }
    }

    /// Whether the host can afford work that nobody has asked for yet.
    pub fn has_memory(&self) -> bool {
        self.has_memory.load(Relaxed)
    }

    /// Starts one after `pause`, if there is room. `layer` is the one that the order names.
    pub fn order(&self, order: Order, layer: Option<Lease>, pause: Duration) {
        let mut all = lock(&self.all);
        all.retain(|other| !other.waiting.is_finished());
        if all.iter().any(|other| other.order.serves(&order)) {
            return;
        }
        all.retain(|other| !order.replaces(&other.order));
        if !self.has_memory() || order.project().is_some() && !self.make_room(&mut all) {
            return;
        }
        let (kept_for, rest) = match order.project() {
            Some(_) => (KEPT_FOR_A_PROJECT, Duration::ZERO),
            None => (KEPT_IN_THE_POOL, BETWEEN_FAILURES),
        };
        let is_wanted = CancellationToken::new();
        let (makers, own, wanted) = (self.makers.clone(), order.clone(), is_wanted.clone());
        let held = (layer, Metric::Standbys.hold());
        let waiting = AbortOnDropHandle::new(tokio::spawn(request_id::carry(async move {
            let rested = sleep(rest);
            let waited = async {
                let _held = held;
                wanted.run_until_cancelled(sleep(pause)).await?;
                let mut ready = Ready::start(&makers, own).await?;
                tokio::select! {
                    () = wanted.cancelled() => Some(ready),
                    () = ready.lost() => None,
                    () = sleep(kept_for) => None,
                }
            };
            let ready = waited.await;
            if ready.is_none() {
                wanted.run_until_cancelled(rested).await;
            }
            ready
        })));
        all.push(Standby { order, since: Instant::now(), is_wanted, waiting });
    }

    pub fn has(&self, order: &Order) -> bool {
        lock(&self.all).iter().any(|it| it.order == *order && !it.waiting.is_finished())
    }

    fn make_room(&self, all: &mut Vec<Standby>) -> bool {
        let of_projects =
            Vec::from_iter((0..all.len()).filter(|at| all[*at].order.project().is_some()));
        if of_projects.len() < self.most {
            return true;
        }
        let oldest = of_projects.first().filter(|at| all[**at].since.elapsed() >= KEPT_AT_LEAST);
        oldest.map(|at| all.remove(*at)).is_some()
    }

    pub async fn take_check(&self, check: &Check) -> Option<SandboxHandle> {
        let Ready::Check(sandbox) = self.take(Order::Check(check.clone())).await? else {
            return None;
        };
        sandbox.begin().await.ok().map(|()| sandbox)
    }

    pub async fn take_install(&self, install: &Install) -> Option<InstallSandboxes> {
        let Ready::Install(both) = self.take(Order::Install(install.clone())).await? else {
            return None;
        };
        tokio::try_join!(both.installer.begin(), both.sealer.begin()).ok().map(|_| both)
    }

    async fn take(&self, order: Order) -> Option<Ready> {
        let standby =
            lock(&self.all).extract_if(.., |standby| standby.order.serves(&order)).next()?;
        standby.is_wanted.cancel();
        standby.waiting.await.ok()?
    }

    pub fn forget(&self, project: &ProjectId) {
        lock(&self.all).retain(|standby| standby.order.project() != Some(project.as_str()));
    }
}
