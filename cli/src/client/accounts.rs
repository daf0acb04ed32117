//! Commands for admins: users, their quotas, and the audit log.

use std::io::IsTerminal;

use redstone_common::{Error, Result};
use redstone_proto::v1;
use serde_json::json;

use super::api::{Api, all_pages, answer};
use super::show::{list, time};
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add, list, change and delete users
    #[command(subcommand)]
    User(User),
    /// Show who did what, newest first
    Audit {
        /// How many entries
        #[arg(short = 'n', long, default_value_t = 100)]
        limit: u32,
    },
}

#[derive(clap::Subcommand)]
pub enum User {
    /// Add a user, and print their invitation and a first token
    Add {
        name: String,
        #[arg(long)]
        admin: bool,
        /// Take their password from a pipe, instead of inviting them to choose one
        #[arg(long)]
        password_stdin: bool,
        /// Make no token
        #[arg(long)]
        no_token: bool,
    },
    /// List the users and their quotas
    #[command(alias = "list")]
    Ls,
    /// Change a user's role or quotas; a quota of 0 brings back the default
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Set {
        name: String,
        #[arg(long, group = "change")]
        admin: Option<bool>,
        /// Refuse their password, sessions, tokens and share links
        #[arg(long, group = "change")]
        disabled: Option<bool>,
        #[arg(long, group = "change")]
        projects: Option<u32>,
        #[arg(long, group = "change")]
        storage_mb: Option<u32>,
        #[arg(long, group = "change")]
        previews: Option<u32>,
    },
    /// Print a one-time link on which a user, or else the first admin, chooses a password
    Reset { name: Option<String> },
    /// Delete a user; their projects pass to the first admin
    Rm { name: String },
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    match command {
        Command::User(command) => user(command, api, out).await,
        Command::Audit { limit } => audit(limit, api, out).await,
    }
}

async fn user(command: User, api: &Api, out: &Output) -> Result<Exit> {
    let mut accounts = api.accounts();
    Ok(match command {
        User::Add { name, admin, password_stdin, no_token } => {
            let password = if password_stdin { piped_password()? } else { String::new() };
            let user =
                answer(accounts.create_user(v1::CreateUserRequest { name, admin, password }));
            let user = user.await?;
            let (mut value, mut text) = (json!(user), format!("Added {} ({})", user.name, user.id));
            if !user.invite_url.is_empty() {
                text += &format!("\nTheir one-time link to choose a password: {}", user.invite_url);
            }
            if !no_token {
                let request = v1::CreateTokenRequest {
                    name: "first".into(),
                    user: user.id,
                    valid_seconds: 0,
                };
                let token = answer(accounts.create_token(request)).await?.token;
                text += &format!("\nTheir token for the API: {token}");
                value["token"] = token.into();
            }
            out.result(&value, text)
        }
        User::Ls => {
            let all = all_pages(async |page_size, page_token| {
                let request = v1::ListUsersRequest { page_size, page_token };
                let page = answer(accounts.list_users(request)).await?;
                Ok((page.users, page.next_page_token))
            });
            let all = all.await?;
            out.result(&all, users(&all))
        }
        User::Set { name, admin, disabled, projects, storage_mb, previews } => {
            let quotas = v1::QuotaChanges { projects, storage_mb, previews };
            let quotas = Some(quotas).filter(|quotas| *quotas != Default::default());
            let request =
                v1::UpdateUserRequest { user: name, admin, disabled, quotas, reset: false };
            let user = answer(accounts.update_user(request)).await?;
            out.result(&user, users(std::slice::from_ref(&user)))
        }
        User::Reset { name } => {
            let user = match name {
                Some(name) => name,
                None => answer(accounts.get_self(v1::GetSelfRequest {})).await?.id,
            };
            let request = v1::UpdateUserRequest { user, reset: true, ..Default::default() };
            let user = answer(accounts.update_user(request)).await?;
            out.result(&user, &user.invite_url)
        }
        User::Rm { name } => {
            let gone = answer(accounts.delete_user(v1::UserRequest { user: name })).await?;
            out.result(
                &gone,
                format!("Deleted {}; any projects now belong to the first admin", gone.name),
            )
        }
    })
}

fn users(users: &[v1::User]) -> String {
    let rows = users.iter().map(|user| {
        let quotas = user.quotas.unwrap_or_default();
        let [projects, storage, previews] = [quotas.projects, quotas.storage_mb, quotas.previews]
            .map(|limit| if limit == 0 { "any".into() } else { limit.to_string() });
        let role = if user.admin { "admin" } else { "member" };
        let state = match user {
            v1::User { disabled: true, .. } => "disabled",
            v1::User { has_password: false, .. } => "invited",
            _ => "active",
        };
        [user.name.clone(), role.into(), state.into(), projects, storage, previews]
    });
    list(["NAME", "ROLE", "STATE", "PROJECTS", "STORAGE_MB", "PREVIEWS"], rows, "")
}

fn piped_password() -> Result<String> {
    let (stdin, mut line) = (std::io::stdin(), String::new());
    if stdin.is_terminal() {
        return Err(Error::invalid("a terminal would show the password; pipe it in"));
    }
    stdin.read_line(&mut line).map_err(|_| Error::invalid("the password is not UTF-8 text"))?;
    match line.trim_end_matches(['\r', '\n']) {
        "" => Err(Error::invalid("standard input holds no password")),
        password => Ok(password.into()),
    }
}

async fn audit(limit: u32, api: &Api, out: &Output) -> Result<Exit> {
    let mut left = limit;
    let entries = all_pages(async |most, page_token| {
        let request = v1::ListAuditRequest { page_size: left.min(most), page_token };
        let mut page = answer(api.accounts().list_audit(request)).await?;
        page.entries.truncate(left as usize);
        left -= page.entries.len() as u32;
        Ok((page.entries, if left == 0 { String::new() } else { page.next_page_token }))
    });
    let entries = entries.await?;
    let rows = entries.iter().cloned().map(|e| [time(&e.at), e.user, e.action, e.target, e.via]);
    let text = list(["TIME", "USER", "ACTION", "TARGET", "VIA"], rows, "Nothing has happened yet.");
    Ok(out.result(&entries, text))
}
