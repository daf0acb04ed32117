//! PID 1 in a sandbox: takes files in, runs the operation and bridges loopback to a door.
//!
//! Nothing trusts the shim. It runs as the project's own user, and the daemons treat whatever comes
//! through a door as the project's own words.

mod app_data;
mod app_port;
mod artefacts;
mod bridge;
mod broker;
mod browser;
mod build_changes;
mod children;
mod data_tool;
mod database;
mod dev_server;
mod dns;
mod environment;
mod follower;
mod git;
mod job;
mod kept;
mod layer;
mod limits;
mod managers;
mod mirror;
mod missed_edits;
mod node_version;
mod packages;
mod plan;
mod prisma;
mod probe;
mod proxy;
mod rehearsal;
mod revision;
mod scripts;
mod source;
mod start_script;
mod tree_copy;
mod unwatched;
mod volume_chores;
mod writes;

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use redstone_frameworks::{Operation, serves, standby};
use tokio::signal::unix::{SignalKind, signal};

use crate::children::ENDED;
use crate::plan::Plan;

/// The status when the shim itself fails, as with `env` and `timeout`.
const SHIM_FAILED: u8 = 125;

pub fn main() -> ExitCode {
    if std::env::args().nth(1).is_some_and(|first| first == "volume") {
        return volume_chores::main(&std::env::args().skip(2).collect::<Vec<_>>());
    }
    let Some(plan) = std::env::args().nth(1).and_then(|argument| Plan::parse(&argument)) else {
        eprintln!("redstone-shim runs only inside a sandbox, where sandboxd starts it");
        return ExitCode::from(2);
    };
    let status = run(&plan).unwrap_or_else(|cause| {
        eprintln!("redstone: {cause}");
        SHIM_FAILED
    });
    if status != 0 {
        limits::report(&plan.launch.places);
    }
    ExitCode::from(status)
}

fn run(plan: &Plan) -> io::Result<u8> {
    // The project's processes share this uid. This keeps them from tracing the shim.
    nix::sys::prctl::set_dumpable(false)?;
    let lifetime = Duration::from_secs(plan.launch.lifetime_s.into());
    // One thread, so that the shim still works when the project has used up the pids.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        if plan.operation == Operation::Database {
            return database::run(&plan.launch).await;
        }
        // PID 1 ignores a signal that it does not handle, which would hold up an engine that stops.
        let mut terminate = signal(SignalKind::terminate())?;
        let ended = async {
            let has_lived = async {
                if plan.launch.is_standby {
                    let _ =
                        tokio::time::timeout(standby::LONGEST_WAIT, plan.begun.notified()).await;
                }
                tokio::time::sleep(lifetime).await;
            };
            tokio::select! {
                _ = terminate.recv() => {}
                () = has_lived => {}
            }
            ENDED
        };
        // An install and git have a proxy instead.
        if let Some(door) = &plan.launch.places.broker_door
            && !matches!(plan.operation, Operation::Install | Operation::Git)
        {
            broker::answer_lookups(door).await?;
        }
        if serves(plan.operation) {
            return dev_server::run(plan, ended).await;
        }
        let work = async {
            match plan.operation {
                Operation::DataTool => data_tool::run(&plan.launch.places).await,
                Operation::Browse => browser::run(&plan.launch.places).await,
                Operation::Git => git::run(&plan.launch.places).await,
                _ => job::run(plan).await,
            }
        };
        tokio::select! {
            status = work => status,
            status = ended => Ok(status),
        }
    })
}
