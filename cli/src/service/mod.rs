//! The commands that run the service and watch over it. Most talk to its supervisor, not the API.

mod doctor;
mod elsewhere;
mod status;

use std::os::unix::process::CommandExt;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use redstone_common::{Code, Daemon, Error, Home, Result, rpc};
use redstone_proto::supervisor::control_client::ControlClient;
use redstone_proto::supervisor::{ReloadRequest, RestartRequest, StatusRequest, StopRequest};
use redstone_proto::v1::GetMetricsRequest;
use serde_json::json;

pub use self::elsewhere::say_that_it_is_local;
use crate::block_on;
use crate::client::api;
use crate::output::{Exit, Output};
use crate::remote::target::Target;

/// Longer than the supervisor gives all daemons together.
const STOP_PATIENCE: Duration = Duration::from_secs(180);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the service in the foreground, after `setup` if the home is new
    Up,
    /// Stop the service, and wait until its processes and sandboxes are gone
    Down,
    /// Show the service and each of its daemons
    Status,
    /// Prove the isolation on this host, in real sandboxes
    Doctor,
    /// Print every daemon's metrics, in Prometheus's format
    Metrics,
    /// Restart one daemon
    Restart {
        #[arg(value_parser = PossibleValuesParser::new(Daemon::ALL.map(Daemon::name)))]
        daemon: String,
    },
    /// Apply changed settings to the running service
    Reload,
    /// Work with the settings
    #[command(subcommand)]
    Config(ConfigCommand),
}

#[derive(clap::Subcommand)]
pub enum ConfigCommand {
    /// Judge the settings as a start would, and change nothing
    Check,
}

pub fn run(command: Command, out: &Output) -> Result<Exit> {
    let home = &match command {
        Command::Up | Command::Config(_) => {
            say_that_it_is_local(out);
            Home::locate()?
        }
        _ => match (Target::find()?, &command) {
            (Target::Here(home), _) => home,
            (Target::Elsewhere(url), Command::Status) => {
                return block_on(elsewhere::status(url, out));
            }
            (Target::Elsewhere(_), Command::Metrics) => return block_on(metrics(out)),
            (Target::Elsewhere(url), _) => return Err(elsewhere::refusal(&url)),
        },
    };
    match command {
        Command::Up => up(home, out),
        Command::Down => block_on(down(home, out)),
        Command::Status => block_on(async {
            let mut status = answer(control(home).await?.get_status(StatusRequest {}).await)?;
            let backups = status::check_backups(&mut status).await;
            let model = status::servers_model(&status).await;
            let text = status::text(&status, model.as_ref(), backups.as_ref(), home);
            Ok(out.result(&status::json(&status, model.as_ref(), backups.as_ref(), home), text))
        }),
        Command::Doctor => block_on(async {
            let mut status = answer(control(home).await?.get_status(StatusRequest {}).await)?;
            status::check_backups(&mut status).await;
            doctor::run(&status, out).await
        }),
        Command::Metrics => block_on(metrics(out)),
        Command::Restart { daemon } => block_on(async {
            let daemon = answer(control(home).await?.restart(RestartRequest { daemon }).await)?;
            Ok(out.result(&status::daemon_json(&daemon), format!("Restarted {}.", daemon.name)))
        }),
        Command::Reload => block_on(reload(home, out)),
        Command::Config(ConfigCommand::Check) => block_on(check(home, out)),
    }
}

async fn control(home: &Home) -> Result<ControlClient<rpc::Channel>> {
    home.connect_control().await.map(ControlClient::new)
}

fn answer<T>(response: tonic::Result<tonic::Response<T>>) -> Result<T> {
    response
        .map(tonic::Response::into_inner)
        .map_err(|status| Error::from_peer("the supervisor", status))
}

/// Becomes the supervisor, so that signals and systemd deal with it directly.
fn up(home: &Home, out: &Output) -> Result<Exit> {
    let supervisor = redstone_supervisor::program("redstone-supervisor")?;
    crate::setup::ensure(home, out)?;
    out.rest();
    let flags = ["--images"].into_iter().chain(out.json.then_some("--json"));
    let cause = std::process::Command::new(supervisor).args(flags).exec();
    Err(Error::io("run redstone-supervisor", cause))
}

async fn down(home: &Home, out: &Output) -> Result<Exit> {
    let was_running = match control(home).await {
        Ok(mut control) => {
            out.tick("Stopping");
            // A supervisor that was already stopping may be gone before it answers.
            let stopped = answer(control.stop(StopRequest {}).await);
            if stopped.is_err() && home.connect_control().await.is_ok() {
                stopped?;
            }
            true
        }
        Err(error) if error.code == Code::Unavailable => false,
        Err(error) => return Err(error),
    };
    tokio::time::timeout(STOP_PATIENCE, redstone_supervisor::wait_until_free(home)).await.map_err(
        |_| {
            let home = home.path().display();
            Error::new(
                Code::Unavailable,
                format!("Redstone does not stop; see which process holds {home}/run/lock"),
            )
        },
    )?;
    let text = if was_running { "Redstone has stopped." } else { "Redstone was not running." };
    Ok(out.result(&json!({"was_running": was_running}), text))
}

async fn metrics(out: &Output) -> Result<Exit> {
    let mut monitoring = api::Api::connect().await?.monitoring();
    let metrics = api::answer(monitoring.get_metrics(GetMetricsRequest {})).await?;
    Ok(out.result(&metrics, &metrics.text))
}

async fn reload(home: &Home, out: &Output) -> Result<Exit> {
    let reloaded = answer(control(home).await?.reload(ReloadRequest {}).await)?;
    reloaded.warnings.iter().for_each(|warning| out.warn(warning));
    let text = match reloaded.restarted.as_slice() {
        [] => "Reloaded; no daemon's settings changed.".into(),
        daemons => format!("Reloaded, and restarted {}.", daemons.join(", ")),
    };
    Ok(out.result(&json!({"restarted": reloaded.restarted, "warnings": reloaded.warnings}), text))
}

async fn check(home: &Home, out: &Output) -> Result<Exit> {
    let (warnings, file) = (redstone_supervisor::check_settings(home).await?, home.config_path());
    warnings.iter().for_each(|warning| out.warn(warning));
    let text = match file.exists() {
        true => format!("The settings in {} can be used.", file.display()),
        false => format!("There is no {} yet; `redstone setup` writes it.", file.display()),
    };
    Ok(out.result(&json!({"file": file.to_string_lossy(), "warnings": warnings}), text))
}
