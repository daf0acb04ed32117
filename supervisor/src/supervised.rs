//! Keeps one daemon alive: starts it, asks after its health, and replaces it when it dies or hangs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use redstone_common::{Code, Daemon, Error, Result, rpc};
use redstone_proto::health::health_client::HealthClient;
use redstone_proto::health::{CheckRequest, Report};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use crate::engine::EngineSocket;
use crate::launcher::{Launcher, start_patience};
use crate::process::Process;
use crate::restart_policy::{Pause, RestartPolicy};

const PROBE_EVERY: Duration = Duration::from_secs(1);
/// Several, so that one pause of the whole machine condemns nobody.
const MISSES_OF_A_HUNG_DAEMON: u32 = 3;
const TURN_AWAY_EVERY: Duration = Duration::from_millis(100);
const STOP_PATIENCE: Duration = Duration::from_secs(15);
/// For sandboxd to remove every container.
const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Starting,
    Running,
    Stopping,
    Backoff,
    CrashLoop,
    Stopped,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Stopping => "stopping",
            Self::Backoff => "backoff",
            Self::CrashLoop => "crash_loop",
            Self::Stopped => "stopped",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Condition {
    pub state: State,
    pub pid: Option<u32>,
    pub restarts: u32,
    pub report: Report,
    pub last_failure: Option<String>,
}

enum Order {
    Replace(oneshot::Sender<Result<()>>),
    Stop,
}

/// The handle on the task that supervises one daemon.
pub struct Supervised {
    daemon: Daemon,
    pub condition: watch::Receiver<Condition>,
    orders: mpsc::UnboundedSender<Order>,
}

impl Supervised {
    pub fn spawn(daemon: Daemon, launcher: Arc<Launcher>) -> Self {
        let (orders, inbox) = mpsc::unbounded_channel();
        let (publish, condition) = watch::channel(Condition::default());
        let policy = RestartPolicy::default();
        tokio::spawn(Task { daemon, launcher, inbox, publish, policy, waiting: Vec::new() }.run());
        Self { daemon, condition, orders }
    }

    /// Waits for the first start, unless that turns into a crash loop.
    pub async fn started(&self) -> Result<()> {
        let mut condition = self.condition.clone();
        let settled =
            condition.wait_for(|now| matches!(now.state, State::Running | State::CrashLoop));
        match settled.await.as_deref().map_err(|_| stopping())? {
            Condition { state: State::CrashLoop, last_failure: Some(why), .. } => {
                Err(cannot_start(self.daemon, why))
            }
            _ => Ok(()),
        }
    }

    /// Returns once a new process is ready.
    pub async fn replace(&self) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        let _ = self.orders.send(Order::Replace(done));
        outcome.await.map_err(|_| stopping())?
    }

    pub async fn stop(&self) {
        let _ = self.orders.send(Order::Stop);
        self.orders.closed().await;
    }
}

fn stopping() -> Error {
    Error::new(Code::Unavailable, "Redstone is stopping")
}

fn cannot_start(daemon: Daemon, why: &str) -> Error {
    Error::new(
        Code::Unavailable,
        format!("{daemon} does not start: it {why}; the service's log says why"),
    )
}

struct Task {
    daemon: Daemon,
    launcher: Arc<Launcher>,
    inbox: mpsc::UnboundedReceiver<Order>,
    publish: watch::Sender<Condition>,
    policy: RestartPolicy,
    /// Those who ordered a replacement, and wait to hear how it went.
    waiting: Vec<oneshot::Sender<Result<()>>>,
}

/// Why a process has to end.
enum Ending {
    Ordered(Order),
    NewEngine,
    Failed { why: String, served: Duration },
}

impl Task {
    async fn run(mut self) {
        let last = loop {
            let (process, ending) = match self.launcher.start(self.daemon).await {
                Ok(mut process) => {
                    let ending = self.attend(&mut process).await;
                    (Some(process), ending)
                }
                Err(error) => (
                    None,
                    Ending::Failed {
                        why: format!("could not be run ({error})"),
                        served: Duration::ZERO,
                    },
                ),
            };
            let (process, order) = match ending {
                Ending::Ordered(order) => (process, Some(order)),
                Ending::NewEngine => {
                    tracing::info!("the engine has a new socket; handing it to a new sandboxd");
                    (process, None)
                }
                Ending::Failed { why, served } => {
                    if let Some(process) = process {
                        process.kill().await;
                    }
                    (None, self.back_off(why, served).await)
                }
            };
            match order {
                Some(Order::Stop) => break process,
                Some(Order::Replace(done)) => {
                    self.waiting.push(done);
                    self.policy = RestartPolicy::default();
                }
                None => {}
            }
            if let Some(process) = process {
                self.enter(State::Stopping, process.pid());
                process.terminate(STOP_PATIENCE).await;
            }
            self.publish.send_modify(|now| now.restarts += 1);
        };
        self.stop_finally(last).await;
        self.enter(State::Stopped, None);
    }

    fn enter(&self, state: State, pid: Option<u32>) {
        self.publish
            .send_modify(|now| (now.state, now.pid, now.report) = (state, pid, Report::default()));
    }

    /// Watches over a process for as long as it is the right one and well.
    async fn attend(&mut self, process: &mut Process) -> Ending {
        self.enter(State::Starting, process.pid());
        let mut health = HealthClient::new(rpc::connect(self.daemon));
        let (mut ready_at, mut served, mut misses) = (None::<Instant>, Duration::ZERO, 0);
        loop {
            let plan = self.launcher.plan();
            let hang = Duration::from_secs(plan.config.supervisor.hang_s.into());
            let (pause, patience) = match ready_at {
                None => (Duration::ZERO, start_patience(&plan)),
                Some(_) if misses > 0 => (Duration::ZERO, hang / MISSES_OF_A_HUNG_DAEMON),
                Some(_) => (PROBE_EVERY, hang / MISSES_OF_A_HUNG_DAEMON),
            };
            let probe = async {
                sleep(pause).await;
                probe(&mut health, patience).await
            };
            let report = tokio::select! {
                why = process.ended() => return Ending::Failed { why, served },
                order = self.inbox.recv() => return Ending::Ordered(order.unwrap_or(Order::Stop)),
                report = probe => report,
            };
            match (report, ready_at) {
                (Some(report), _) => {
                    (served, misses) = (ready_at.get_or_insert_with(Instant::now).elapsed(), 0);
                    self.heard(report);
                }
                (None, None) => {
                    return Ending::Failed {
                        why: format!("was not ready within {patience:?}"),
                        served,
                    };
                }
                (None, Some(_)) => misses += 1,
            }
            if misses == MISSES_OF_A_HUNG_DAEMON {
                return Ending::Failed { why: format!("did not answer for {hang:?}"), served };
            }
            if process.engine.as_ref().is_some_and(EngineSocket::is_stale) {
                return Ending::NewEngine;
            }
        }
    }

    fn heard(&mut self, report: Report) {
        self.publish.send_if_modified(|now| {
            let changed = now.state != State::Running || now.report != report;
            if now.state != State::Running {
                tracing::info!(pid = now.pid, "{} is ready", self.daemon);
            }
            if let Some(problem) = report.problem.as_ref().filter(|_| changed) {
                tracing::warn!(problem, "{} reports a problem", self.daemon);
            }
            (now.state, now.report) = (State::Running, report);
            changed
        });
        self.answer(Ok(()));
    }

    fn answer(&mut self, outcome: Result<()>) {
        for done in self.waiting.drain(..) {
            let _ = done.send(outcome.clone());
        }
    }

    /// Waits out the policy's delay, unless an order comes first.
    async fn back_off(&mut self, why: String, served: Duration) -> Option<Order> {
        let (daemon, Pause { delay, crash_loop }) =
            (self.daemon, self.policy.after_failure(served));
        tracing::error!(crash_loop, "{daemon} {why}; starting it again in {delay:?}");
        self.answer(Err(cannot_start(daemon, &why)));
        self.publish.send_modify(|now| now.last_failure = Some(why));
        self.enter(if crash_loop { State::CrashLoop } else { State::Backoff }, None);
        let turn_callers_away = async {
            loop {
                self.launcher.listeners.turn_away(daemon);
                sleep(TURN_AWAY_EVERY).await;
            }
        };
        tokio::select! {
            order = self.inbox.recv() => Some(order.unwrap_or(Order::Stop)),
            () = sleep(delay) => None,
            order = turn_callers_away, if crash_loop => order,
        }
    }

    async fn stop_finally(&self, process: Option<Process>) {
        // Only sandboxd can remove the containers, so a dead one is started once more for that.
        let cleans_up = self.daemon == Daemon::Sandboxd;
        let stop = async |process: Process| {
            self.enter(State::Stopping, process.pid());
            process.stop_finally(if cleans_up { CLEAN_UP_PATIENCE } else { STOP_PATIENCE }).await
        };
        let mut done = false;
        if let Some(process) = process {
            let stale = process.engine.as_ref().is_some_and(EngineSocket::is_stale);
            done = stop(process).await && !stale;
        }
        if cleans_up && !done {
            if let Ok(process) = self.launcher.start(self.daemon).await {
                done = stop(process).await;
            }
            if !done {
                tracing::warn!("containers may be left; the next start takes care of them");
            }
        }
    }
}

/// A report, if one comes within `patience`. A broken connection is tried again meanwhile.
async fn probe(health: &mut HealthClient<rpc::Channel>, patience: Duration) -> Option<Report> {
    let ask_until_answered = async {
        loop {
            match health.check(CheckRequest {}).await {
                Ok(report) => return report.into_inner(),
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    };
    timeout(patience, ask_until_answered).await.ok()
}
