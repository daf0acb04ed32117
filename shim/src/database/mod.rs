//! Runs an app's PostgreSQL server, and starts it again after a crash.

pub mod client;
mod cluster;
mod lockout;
mod reserve;
mod settings;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use redstone_frameworks::Launch;
use redstone_frameworks::postgres::{NO_SPACE, OTHER_VERSION, READY, SOCKET};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use self::cluster::Found;
use self::reserve::Reserve;
use crate::children::{Child, ENDED};

/// Where set-up left the programs and the cluster to copy.
pub const IMAGE: &str = "/var/tmp/postgres";
const PID_FILE: &str = "postmaster.pid";
const FAILED_STARTS: u32 = 3;
const POLL: Duration = Duration::from_millis(5);

pub async fn run(launch: &Launch) -> io::Result<u8> {
    let places = &launch.places;
    // `end_all_processes` must never reach beyond a sandbox.
    let (Some(folder), Some(sockets), 1) =
        (&places.database, &places.database_socket, std::process::id())
    else {
        return Err(io::Error::other("PostgreSQL runs only in an isolated sandbox"));
    };
    let mut terminate = signal(SignalKind::terminate())?;
    // sandboxd runs one database to a volume. Two would destroy the cluster, so this is checked again.
    let lock = File::open(folder)?;
    lock.try_lock().map_err(|_| io::Error::other("another PostgreSQL has this cluster open"))?;

    let cluster = match cluster::find_or_copy(&Path::new(IMAGE).join("cluster"), folder) {
        Ok(Found::Cluster(cluster)) => cluster,
        Ok(Found::OtherVersion { stored, image }) => {
            eprintln!("redstone: the data is PostgreSQL {stored}'s, and the image has {image}");
            return Ok(OTHER_VERSION);
        }
        Err(cause) if cause.kind() == io::ErrorKind::StorageFull => return Ok(NO_SPACE),
        Err(cause) => return Err(cause),
    };
    let settings = settings::write(&places.temp, sockets, launch.max_data_bytes)?;
    let reserve = Reserve::new(folder, launch.max_data_bytes);

    let postgres = |mode: &[&str]| {
        let mut command = Command::new(Path::new(IMAGE).join("bin/postgres"));
        command.env_clear().args(mode).arg("-D").arg(&cluster).stdout(io::stderr());
        command.arg(format!("--config_file={}", settings.display()));
        command
    };

    let (mut failed_starts, mut has_lifted) = (0, false);
    loop {
        // These name processes of an earlier sandbox, whose numbers others may have now.
        for stale in [cluster.join(PID_FILE), sockets.join(format!("{SOCKET}.lock"))] {
            let _ = fs::remove_file(stale);
        }
        reserve.release();
        let mut server = Child::spawn(postgres(&[]))?;
        let mut is_locked_out = false;
        failed_starts += 1;
        let status = loop {
            tokio::select! {
                status = server.wait() => break status?,
                _ = terminate.recv() => {
                    // A fast shutdown. SIGTERM would wait for the app to hang up.
                    server.signal(Signal::SIGINT);
                    return server.wait().await.and(Ok(ENDED));
                }
                () = ready(&cluster), if failed_starts > 0 => {
                    failed_starts = 0;
                    is_locked_out = !has_lifted && lockout::is_locked_out(sockets).await;
                    if is_locked_out {
                        server.signal(Signal::SIGINT);
                    } else {
                        reserve.take();
                        println!("{READY}");
                    }
                }
            }
        };
        end_all_processes();
        has_lifted = is_locked_out;
        if is_locked_out {
            lockout::lift(postgres(&["--single"]), &places.temp)?;
        }
        if failed_starts == FAILED_STARTS {
            return Ok(if reserve.is_volume_full() { NO_SPACE } else { status.max(1) });
        }
    }
}

async fn ready(cluster: &Path) {
    let is_ready = |text: String| text.lines().nth(7).is_some_and(|state| state.trim() == "ready");
    while !fs::read_to_string(cluster.join(PID_FILE)).is_ok_and(is_ready) {
        sleep(POLL).await;
    }
}

/// A killed server's children are in groups of their own, and would write on beside the next server.
fn end_all_processes() {
    loop {
        let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
        if waitpid(None, None) == Err(Errno::ECHILD) {
            return;
        }
    }
}
