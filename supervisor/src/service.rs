//! The life of the whole service: prepare, start, reload, and stop in order.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use redstone_common::Daemon::{self, Egressd, Previewd, Redstoned, Sandboxd};
use redstone_common::ids::InstanceId;
use redstone_common::rpc::{self, callers};
use redstone_common::{Error, Home, Result, config, home, logging};
use redstone_proto::supervisor::control_server::ControlServer;
use redstone_proto::supervisor::{ReloadResponse, ServiceStatus};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

use crate::control::ControlSocket;
use crate::keeper::Keeper;
use crate::launcher::{self, Launcher};
use crate::listeners::{self, Listeners};
use crate::origins::Ports;
use crate::plan::{self, Plan};
use crate::{accounts, kit, layout, lock, process, systemd};

/// redstoned goes first, since it needs its helpers to wind up its work.
const STOP_ORDER: [Daemon; 4] = [Redstoned, Sandboxd, Previewd, Egressd];
const RELOAD_ORDER: [Daemon; 4] = [Egressd, Sandboxd, Previewd, Redstoned];

pub struct Service {
    pub launcher: Arc<Launcher>,
    pub stop: CancellationToken,
    pub started: Instant,
    home: Home,
    instance: InstanceId,
    keepers: [Keeper; 4],
    reloading: Mutex<()>,
}

/// Judges the settings of `home` as a start would, without changing anything. Returns the warnings.
pub async fn check_settings(home: &Home) -> Result<Vec<String>> {
    let loaded = config::load(home)?;
    let ports = Ports { api: loaded.config.api.port, preview: loaded.config.preview.port };
    let plan = Plan::new(loaded, home, InstanceId::random(), ports)?;
    launcher::check(&plan).await?;
    Ok(plan.warnings)
}

/// Runs the service until it is told to stop. `announce` is called once every daemon is ready.
pub async fn run(home: Home, announce: impl FnOnce(&ServiceStatus)) -> Result<()> {
    let listen = |kind| signal(kind).map_err(|cause| Error::io("watch signals", cause));
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let mut hangup = listen(SignalKind::hangup())?;
    let stop = CancellationToken::new();
    let on_signal = stop.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        on_signal.cancel();
    });
    tokio::spawn(systemd::feed_watchdog());

    let Some(prepared) = stop.run_until_cancelled(prepare(&home)).await else { return Ok(()) };
    let (launcher, instance) = prepared?;
    let (accounts, launcher) = (launcher.accounts, Arc::new(launcher));
    let control = listeners::bind_unix(Path::new(home::CONTROL_SOCKET), accounts.operator)?;
    let control = tokio::net::UnixListener::from_std(control);
    let control = control.map_err(|cause| Error::io("listen for operators", cause))?;

    let keepers = Daemon::ALL.map(|daemon| Keeper::spawn(daemon, launcher.clone()));
    let (started, reloading) = (Instant::now(), Mutex::default());
    let service = Arc::new(Service { launcher, stop, started, home, instance, keepers, reloading });
    let routes = Routes::new(ControlServer::new(ControlSocket(service.clone())));
    let allows = move |uid, path: &str| callers::allows(&accounts, uid, path);
    let all_stopped = CancellationToken::new();
    let control = tokio::spawn(rpc::serve(control, routes, allows, all_stopped.clone()));

    let serve = async {
        service.until_ready(announce).await?;
        tokio::spawn(service.clone().keep_systemd_informed());
        while hangup.recv().await.is_some() {
            // It logs its own outcome.
            let _ = service.clone().reload().await;
        }
        Ok(())
    };
    let outcome = service.stop.run_until_cancelled(serve).await.unwrap_or(Ok(()));
    service.drain().await;
    listeners::remove_files();
    all_stopped.cancel();
    let _ = control.await;
    outcome
}

async fn prepare(home: &Home) -> Result<(Launcher, InstanceId)> {
    let loaded = config::load(home)?;
    logging::init("supervisor", &plan::log(&loaded.config));
    home.create()?;
    set_process_limits().map_err(|cause| Error::internal("set this process's limits", cause))?;
    let accounts = accounts::choose(home)?;
    layout::enter(home, &accounts)?;
    let lock = lock::acquire(home, accounts.operator).await?;
    layout::prepare(home, &accounts)?;
    let instance = layout::instance()?;

    let listeners = Listeners::bind(&loaded.config, &accounts)?;
    let plan = Plan::new(loaded, home, instance.clone(), listeners.ports)?;
    launcher::check(&plan).await?;
    kit::stage_shim(&process::program("redstone-shim")?)?;
    kit::stage_authorities(&plan.redstoned.ca_pem)?;
    Ok((Launcher { plan: watch::Sender::new(Arc::new(plan)), accounts, listeners, lock }, instance))
}

fn set_process_limits() -> nix::Result<()> {
    umask(Mode::from_bits_truncate(0o077));
    // Its memory and environment hold the provider key.
    nix::sys::prctl::set_dumpable(false)?;
    // For the daemons to inherit: the usual soft limit of 1,024 is too few for previewd.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)
}

impl Service {
    pub fn keeper(&self, daemon: Daemon) -> &Keeper {
        &self.keepers[daemon as usize]
    }

    async fn until_ready(&self, announce: impl FnOnce(&ServiceStatus)) -> Result<()> {
        let [a, b, c, d] = &self.keepers;
        tokio::try_join!(a.started(), b.started(), c.started(), d.started())?;
        let status = self.status();
        status.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        systemd::ready();
        announce(&status);
        Ok(())
    }

    async fn keep_systemd_informed(self: Arc<Self>) {
        let mut told = String::new();
        while !self.stop.is_cancelled() {
            let line = summary(&self.status());
            if line != told {
                systemd::status(&line);
                told = line;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub async fn reload(self: Arc<Self>) -> Result<ReloadResponse> {
        let _one_at_a_time = self.reloading.lock().await;
        systemd::reloading();
        let outcome = self.apply_settings().await;
        systemd::ready();
        match &outcome {
            Ok(ReloadResponse { restarted, warnings }) => {
                warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                tracing::info!(?restarted, "reloaded the settings");
            }
            Err(error) => tracing::error!("the reload failed: {error}"),
        }
        outcome
    }

    async fn apply_settings(&self) -> Result<ReloadResponse> {
        let (old, mut loaded) = (self.launcher.plan(), config::load(&self.home)?);
        plan::keep_fixed_settings(&old.config, &mut loaded);
        let ports = self.launcher.listeners.ports;
        let new = Arc::new(Plan::new(loaded, &self.home, self.instance.clone(), ports)?);
        launcher::check(&new).await?;
        kit::stage_authorities(&new.redstoned.ca_pem)?;
        self.launcher.plan.send_replace(new.clone());

        let (mut restarted, mut outcome) = (Vec::new(), Ok(()));
        for daemon in RELOAD_ORDER.into_iter().filter(|daemon| old.differs(&new, *daemon)) {
            // One that fails must not leave the others on the old settings.
            outcome = outcome.and(self.keeper(daemon).replace().await);
            restarted.push(daemon.to_string());
        }
        outcome.map(|()| ReloadResponse { restarted, warnings: new.warnings.clone() })
    }

    async fn drain(&self) {
        self.stop.cancel();
        systemd::stopping();
        tracing::info!("stopping");
        for daemon in STOP_ORDER {
            self.keeper(daemon).stop().await;
            tracing::info!("{daemon} has stopped");
        }
    }
}

/// One line for `systemctl status`.
fn summary(status: &ServiceStatus) -> String {
    let troubles = status.daemons.iter().filter_map(|daemon| match &daemon.problem {
        Some(problem) => Some(format!("{}: {}", daemon.name, problem.replace('\n', " "))),
        None => (daemon.state != "running").then(|| format!("{}: {}", daemon.name, daemon.state)),
    });
    match status.ready {
        true => format!("Ready at {}", status.api_url),
        false => troubles.collect::<Vec<_>>().join("; "),
    }
}
