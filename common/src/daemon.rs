//! The skeleton of every daemon: read the launch, confine, then serve until told to stop.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use redstone_proto::health::health_server::HealthServer;
use redstone_proto::health::monitor_server::MonitorServer;
use serde::de::DeserializeOwned;
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

pub use crate::health::Health;
use crate::launch::{Accounts, BackupFolder, EXIT_BAD_SETTINGS, FINAL_STOP, Launch};
pub use crate::launch::{Daemon, Listener};
use crate::rpc::callers::{self, Caller};
use crate::{Code, Error, Result, confine, logging, rpc, sys};

/// How long a daemon may outlive its supervisor.
const ORPHAN_GRACE: Duration = Duration::from_secs(5);

/// Runs `main` as `daemon`, confined, with the home as its working directory.
pub fn run<S, F>(daemon: Daemon, main: impl FnOnce(Context<S>) -> F) -> ExitCode
where
    S: DeserializeOwned,
    F: Future<Output = Result<()>>,
{
    run_checked(daemon, |_| Ok(()), main)
}

/// Like [`run`], for a daemon that can find fault with its settings. `check` also runs alone,
/// before a start or a reload and for `redstone config check`.
pub fn run_checked<S, F>(
    daemon: Daemon,
    check: impl FnOnce(&S) -> Result<()>,
    main: impl FnOnce(Context<S>) -> F,
) -> ExitCode
where
    S: DeserializeOwned,
    F: Future<Output = Result<()>>,
{
    let Ok((launch, pipe)) = read_launch() else {
        eprintln!("{daemon} is started by Redstone's supervisor; run `redstone up`");
        return ExitCode::from(2);
    };
    if let Err(error) = check(&launch.settings) {
        eprintln!("{error}");
        return ExitCode::from(EXIT_BAD_SETTINGS);
    }
    if launch.check_only {
        return ExitCode::SUCCESS;
    }
    logging::init(daemon.name(), &launch.log);
    match confine_and_run(daemon, launch, pipe, main) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::from(if error.code == Code::InvalidConfig { EXIT_BAD_SETTINGS } else { 1 })
        }
    }
}

fn read_launch<S: DeserializeOwned>() -> io::Result<(Launch<S>, File)> {
    // Not through `Stdin`, whose buffer would keep a copy of the provider key.
    let pipe = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    if !pipe.metadata()?.file_type().is_fifo() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok((Launch::read(&pipe)?, pipe))
}

fn confine_and_run<S, F: Future<Output = Result<()>>>(
    daemon: Daemon,
    launch: Launch<S>,
    pipe: File,
    main: impl FnOnce(Context<S>) -> F,
) -> Result<()> {
    let inherit = |(listener, number)| Ok((listener, sys::adopt(number)?));
    let listeners = launch.listeners.into_iter().map(inherit).collect::<nix::Result<_>>();
    let listeners = listeners.map_err(|cause| Error::internal("take over the listeners", cause))?;
    let handles = launch.handles.into_iter().map(sys::adopt).collect::<nix::Result<Vec<_>>>();
    // They stay open until the process is gone.
    std::mem::forget(handles.map_err(|cause| Error::internal("take over the handles", cause))?);
    let backups = launch.backups.map(|given| {
        let BackupFolder { path, handle } = given?;
        let handle = sys::adopt(handle).map_err(|cause| cause.to_string())?;
        Ok(BackupFolder { path, handle: Arc::new(handle) })
    });
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    crate::metrics::open_process_status();
    let confinement = confine::confine(daemon, &launch.accounts, launch.engine.as_ref())?;

    let context = Context {
        settings: launch.settings,
        shutdown: CancellationToken::new(),
        health: Health::begin(confinement),
        accounts: launch.accounts,
        cores,
        backups,
        listeners: Arc::new(listeners),
        final_stop: Arc::default(),
    };
    let (shutdown, final_stop) = (context.shutdown.clone(), context.final_stop.clone());
    std::thread::spawn(move || watch_pipe(pipe, &shutdown, &final_stop));

    let most_workers = match daemon {
        Daemon::Redstoned => 4,
        // It has further threads for browsers.
        Daemon::Previewd => 1,
        Daemon::Sandboxd => 2,
        // They only carry bytes, and on few cores a second thread takes more than it gives.
        Daemon::Egressd | Daemon::Brokerd => (cores / 2).clamp(1, 4),
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(most_workers))
        .thread_name(daemon.name())
        .enable_all()
        .build()
        .map_err(|cause| Error::io("start the runtime", cause))?;
    let outcome = runtime.block_on(async {
        let mut terminate =
            signal(SignalKind::terminate()).map_err(|cause| Error::io("watch signals", cause))?;
        let shutdown = context.shutdown.clone();
        tokio::spawn(async move {
            terminate.recv().await;
            shutdown.cancel();
        });
        main(context).await
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

/// On a thread of its own, so that it works even if the runtime is stuck.
fn watch_pipe(mut pipe: File, shutdown: &CancellationToken, final_stop: &AtomicBool) {
    let mut byte = [0];
    while pipe.read_exact(&mut byte).is_ok() {
        final_stop.store(byte == [FINAL_STOP], Ordering::SeqCst);
        shutdown.cancel();
    }
    shutdown.cancel();
    tracing::warn!("the supervisor is gone; exiting");
    std::thread::sleep(ORPHAN_GRACE);
    std::process::exit(1);
}

#[derive(Clone)]
pub struct Context<S> {
    pub settings: S,
    /// Cancelled when this daemon should finish up and return.
    pub shutdown: CancellationToken,
    pub health: Health,
    pub accounts: Accounts,
    /// Counted before confinement, which hides the cgroup's limit.
    pub cores: usize,
    /// As in [`Launch`].
    pub backups: Option<Result<BackupFolder<Arc<OwnedFd>>, String>>,
    listeners: Arc<BTreeMap<Listener, OwnedFd>>,
    final_stop: Arc<AtomicBool>,
}

impl<S> Context<S> {
    /// After `shutdown`: whether the whole service is stopping, and no successor will take over.
    pub fn is_final_stop(&self) -> bool {
        self.final_stop.load(Ordering::SeqCst)
    }

    pub fn unix_listener(&self, listener: Listener) -> Result<UnixListener> {
        self.inherited(listener, |socket| {
            let socket = std::os::unix::net::UnixListener::from(socket);
            socket.set_nonblocking(true)?;
            UnixListener::from_std(socket)
        })
    }

    pub fn tcp_listener(&self, listener: Listener) -> Result<TcpListener> {
        self.inherited(listener, |socket| {
            let socket = std::net::TcpListener::from(socket);
            socket.set_nonblocking(true)?;
            TcpListener::from_std(socket)
        })
    }

    fn inherited<L>(&self, listener: Listener, wrap: fn(OwnedFd) -> io::Result<L>) -> Result<L> {
        let socket = self.listeners.get(&listener).ok_or(io::ErrorKind::NotFound.into());
        let wrapped = socket.and_then(OwnedFd::try_clone).and_then(wrap);
        wrapped.map_err(|cause| Error::io(&format!("use the {listener:?} listener"), cause))
    }

    /// Serves the internal socket, by the caller table, until `shutdown`. With that, the daemon is ready.
    pub fn serve_rpc(&self, routes: Routes) -> impl Future<Output = Result<()>> + Send + use<S> {
        let routes = routes.add_service(HealthServer::new(self.health.clone()));
        let routes = routes.add_service(MonitorServer::new(self.health.clone()));
        self.serve(Listener::Rpc, routes, callers::allows)
    }

    /// Serves the public API's socket, to root and the home's owner, until `shutdown`.
    pub fn serve_api(&self, routes: Routes) -> impl Future<Output = Result<()>> + Send + use<S> {
        self.serve(Listener::ApiSocket, routes, |accounts, uid, _| {
            Caller::Operator.has_uid(accounts, uid)
        })
    }

    fn serve(
        &self,
        listener: Listener,
        routes: Routes,
        allows: fn(&Accounts, u32, &str) -> bool,
    ) -> impl Future<Output = Result<()>> + Send + use<S> {
        let (listener, accounts) = (self.unix_listener(listener), self.accounts);
        let allows = move |uid, path: &str| allows(&accounts, uid, path);
        let shutdown = self.shutdown.clone();
        async move { rpc::serve(listener?, routes, allows, shutdown).await }
    }
}

impl Accounts {
    /// Whether `daemon` is at the other end of `stream`, by the kernel's word.
    pub fn is_peer(&self, stream: &UnixStream, daemon: Daemon) -> bool {
        stream.peer_cred().is_ok_and(|peer| peer.uid() == self.of(daemon).uid)
    }
}
