//! The `db` commands.

use redstone_common::Result;

use super::api::Api;
use super::db_add;
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a project PostgreSQL, which its app finds in DATABASE_URL
    Add { project: String },
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    match command {
        Command::Add { project } => db_add::run(api, &project, out).await,
    }
}
