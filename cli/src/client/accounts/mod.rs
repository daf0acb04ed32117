//! Commands for admins: users, what they use, everyone's apps, the audit log and scheduled backups.

mod audit;
mod oversight;
mod users;

use redstone_common::Result;

use super::api::Api;
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add, list, change and delete users
    #[command(subcommand)]
    User(users::Command),
    /// Show each user's projects, storage, previews, apps and spending against their quotas
    Usage {
        /// Only this user
        user: Option<String>,
    },
    /// List, stop and unpublish anyone's published app
    #[command(subcommand)]
    Hosted(oversight::Hosted),
    /// Show who did what, newest first, or export that
    Audit(audit::Arguments),
    /// List the scheduled backups
    Backups,
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    match command {
        Command::User(command) => users::run(command, api, out).await,
        Command::Usage { user } => oversight::usage(user.unwrap_or_default(), api, out).await,
        Command::Hosted(command) => oversight::hosted(command, api, out).await,
        Command::Audit(arguments) => audit::run(arguments, api, out).await,
        Command::Backups => oversight::backups(api, out).await,
    }
}
