//! Binds the listeners, starts each daemon under its own uid and restarts it.
//!
//! This is the one process that stays root, so it reads no byte from the network or a sandbox. It
//! starts processes from one thread: no descriptor meant for one child can then leak into another.

mod accounts;
mod authority;
mod backup_folder;
mod control;
mod disks;
mod engine;
mod error;
mod images;
mod launcher;
mod layout;
mod lifecycle;
mod listeners;
mod lock;
mod origins;
mod plan;
mod process;
mod restart_policy;
mod secret_files;
mod service;
mod supervised;
mod support_files;
mod systemd;
mod trust;

use std::io::Write;
use std::process::ExitCode;

use redstone_common::{Error, Home, Result};
use redstone_proto::supervisor::ServiceStatus;
use serde_json::json;

pub use lifecycle::check_settings;
pub use lock::wait_until_free;
pub use process::program;
pub use trust::authorities;

pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if arguments == [disks::thaw_guard::ARGUMENT] {
        return disks::thaw_guard::main();
    }
    let [json, images] = ["--json", "--images"].map(|flag| arguments.iter().any(|one| one == flag));
    if arguments.len() != usize::from(json) + usize::from(images) {
        eprintln!("usage: redstone-supervisor [--json] [--images]\n`redstone up` starts it.");
        return ExitCode::from(2);
    }
    let Err(error) = run(json, images) else { return ExitCode::SUCCESS };
    if json {
        print(error.to_json());
    } else {
        let _ = writeln!(std::io::stderr(), "error: {error}");
    }
    ExitCode::FAILURE
}

fn run(json: bool, images: bool) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::io("start the runtime", cause))?;
    runtime.block_on(lifecycle::run(Home::locate()?, images, |status| announce(status, json)))
}

fn announce(status: &ServiceStatus, json: bool) {
    let ServiceStatus { ready, isolated, api_url, preview_url, .. } = status;
    if json {
        print(
            json!({"ready": ready, "isolated": isolated, "api_url": api_url, "preview_url": preview_url}),
        );
    } else {
        let state =
            if *ready { "ready" } else { "running, with a problem (see `redstone status`)" };
        print(format!("Redstone is {state}: API at {api_url}, previews at {preview_url}"));
    }
}

/// Unlike `println!`, this outlives a closed standard output.
fn print(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
