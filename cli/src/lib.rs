//! The redstone command: first-run set-up, and otherwise a client of the public API.

mod block_on;
mod client;
pub mod output;
mod reference;
mod remote;
mod restore_backup;
mod service;
pub mod setup;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
pub use redstone_client::terminal;
use redstone_common::Result;

pub use block_on::block_on;
use output::{Exit, Output};

/// Build web apps with a model, and run them only in sandboxes.
#[derive(Parser)]
#[command(name = "redstone", version)]
struct Arguments {
    /// Print one JSON value on standard output; progress goes to standard error
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Service(service::Command),
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    Login(client::login::Command),
    #[command(flatten)]
    Client(client::Command),
    /// Unpack a backup into a new home, before its first `up`
    RestoreBackup { file: std::path::PathBuf },
    #[command(flatten)]
    Reference(reference::Command),
}

fn run(command: Command, out: &Output) -> Result<Exit> {
    if matches!(command, Command::Setup(_) | Command::RestoreBackup { .. }) {
        service::say_that_it_is_local(out);
    }
    match command {
        Command::Service(command) => service::run(command, out),
        Command::Setup(command) => setup::run(command, out),
        Command::Login(command) => client::login::run(command, out),
        Command::Client(command) => client::run(command, out),
        Command::RestoreBackup { file } => restore_backup::run(&file, out),
        Command::Reference(command) => reference::run(command, Arguments::command(), out),
    }
}

pub fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => {
            let json = std::env::args_os().take_while(|a| a != "--").any(|a| a == "--json");
            return Output::new(json).usage(&error).into();
        }
    };
    let out = Output::new(arguments.json);
    run(arguments.command, &out).unwrap_or_else(|error| out.fail(&error)).into()
}
