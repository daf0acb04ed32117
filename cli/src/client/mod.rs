//! The commands that are only calls to the public API.

mod accounts;
mod ai;
pub(crate) mod api;
mod archives;
mod connections;
mod data;
mod databases;
mod db_add;
mod domains;
mod files;
mod folder_tar;
mod git;
mod history;
pub(crate) mod login;
mod members;
mod projects;
mod receipt;
mod releases;
mod report;
mod runtime;
mod secrets;
mod shares;
mod show;
mod tasks;
mod tokens;
mod transfer;

use redstone_client::mcp;
use redstone_common::Result;

pub(crate) use transfer::local_failure;

use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Projects(projects::Command),
    #[command(flatten)]
    Tasks(tasks::Command),
    #[command(flatten)]
    Runtime(runtime::Command),
    #[command(flatten)]
    Releases(releases::Command),
    #[command(flatten)]
    Files(files::Command),
    #[command(flatten)]
    History(history::Command),
    #[command(flatten)]
    Archives(archives::Command),
    /// Pull from a git repository, and push to it
    #[command(subcommand)]
    Git(git::Command),
    /// Set up and test the model, and edit the team's instructions for the agent
    #[command(subcommand)]
    Ai(ai::Command),
    /// Set, list and remove what an app can read and the model cannot
    #[command(subcommand)]
    Secret(secrets::Command),
    /// Approve, list and take away the outside hosts that an app's server may call
    #[command(subcommand)]
    Connect(connections::Command),
    /// Work with an app's database
    #[command(subcommand)]
    Db(databases::Command),
    /// Snapshot, restore, export and import what an app keeps: its files and its database
    #[command(subcommand)]
    Data(data::Command),
    /// Serve a published app at a domain of your own
    #[command(subcommand)]
    Domain(domains::Command),
    /// Let someone without an account open a project's preview
    #[command(subcommand)]
    Share(shares::Command),
    /// Share a project with other users, leave one, or hand one over
    #[command(subcommand)]
    Member(members::Command),
    #[command(flatten)]
    Accounts(accounts::Command),
    /// Make, list and revoke tokens for the API and for `login`
    #[command(subcommand)]
    Token(tokens::Command),
    /// Serve projects and the agent's tools to another agent, by MCP on standard input and output
    Mcp,
}

pub fn run(command: Command, out: &Output) -> Result<Exit> {
    crate::block_on(async {
        let api = api::Api::connect().await?;
        match command {
            Command::Projects(command) => projects::run(command, &api, out).await,
            Command::Tasks(command) => tasks::run(command, &api, out).await,
            Command::Runtime(command) => runtime::run(command, &api, out).await,
            Command::Releases(command) => releases::run(command, &api, out).await,
            Command::Files(command) => files::run(command, &api, out).await,
            Command::History(command) => history::run(command, &api, out).await,
            Command::Archives(command) => archives::run(command, &api, out).await,
            Command::Git(command) => git::run(command, &api, out).await,
            Command::Ai(command) => ai::run(command, &api, out).await,
            Command::Secret(command) => secrets::run(command, &api, out).await,
            Command::Connect(command) => connections::run(command, &api, out).await,
            Command::Db(command) => databases::run(command, &api, out).await,
            Command::Data(command) => data::run(command, &api, out).await,
            Command::Domain(command) => domains::run(command, &api, out).await,
            Command::Share(command) => shares::run(command, &api, out).await,
            Command::Member(command) => members::run(command, &api, out).await,
            Command::Accounts(command) => accounts::run(command, &api, out).await,
            Command::Token(command) => tokens::run(command, &api, out).await,
            Command::Mcp => mcp::stdio::serve((*api).clone()).await.map(|()| Exit::Done),
        }
    })
}
