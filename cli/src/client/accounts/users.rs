//! `redstone user`: adds, changes and deletes users.

use std::io::IsTerminal;

use redstone_common::{Code, Error, Result};
use redstone_proto::v1;
use serde_json::json;

use crate::client::api::{Api, all_pages, answer};
use crate::client::releases::{can_ask, confirm};
use crate::client::show::{list, time_or};
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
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
        /// A number, `default`, `unlimited` or `none`, as for the next two
        #[arg(long, group = "change", value_parser = quota)]
        projects: Option<Quota>,
        #[arg(long, group = "change", value_parser = quota)]
        storage_mb: Option<Quota>,
        #[arg(long, group = "change", value_parser = quota)]
        previews: Option<Quota>,
        /// Void their invitation or reset link
        #[arg(long, group = "change")]
        cancel_link: bool,
    },
    /// Print a one-time link on which a user, or else the first admin, chooses a password
    Reset { name: Option<String> },
    /// Cancel the tasks and stop the previews of a user's projects
    Stop { name: String },
    /// Delete a user, after saying what becomes of their projects and apps; a terminal is asked first
    Rm {
        name: String,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        /// Only say what it would do
        #[arg(long, conflicts_with = "yes")]
        dry_run: bool,
    },
}

/// A number or a mode, as the API takes them.
#[derive(Clone, Default)]
pub struct Quota {
    number: Option<u32>,
    mode: String,
}

fn quota(text: &str) -> Result<Quota, &'static str> {
    let mode = text.to_ascii_lowercase();
    match text.parse() {
        Ok(number) => Ok(Quota { number: Some(number), ..Quota::default() }),
        _ if ["default", "unlimited", "none"].contains(&mode.as_str()) => {
            Ok(Quota { number: None, mode })
        }
        _ => Err("write a number, default, unlimited or none"),
    }
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut accounts = api.accounts();
    Ok(match command {
        Command::Add { name, admin, password_stdin, no_token } => {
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
                    ..Default::default()
                };
                let token = answer(accounts.create_token(request)).await?.token;
                text += &format!("\nTheir token for the API: {token}");
                value["token"] = token.into();
            }
            out.result(&value, text)
        }
        Command::Ls => {
            let all = all_pages(async |page_size, page_token| {
                let request = v1::ListUsersRequest { page_size, page_token };
                let page = answer(accounts.list_users(request)).await?;
                Ok((page.users, page.next_page_token))
            });
            let all = all.await?;
            out.result(&all, users(&all))
        }
        Command::Set { name, admin, disabled, projects, storage_mb, previews, cancel_link } => {
            let asked = [projects, storage_mb, previews].map(Option::unwrap_or_default);
            if asked.iter().any(|quota| quota.number == Some(0)) {
                out.note("note: a quota of 0 brings back the default; `none` allows nothing");
            }
            let [projects, storage_mb, previews] = asked.each_ref().map(|quota| quota.number);
            let quotas = Some(v1::QuotaChanges { projects, storage_mb, previews });
            let [projects, storage_mb, previews] = asked.map(|quota| quota.mode);
            let request = v1::UpdateUserRequest {
                user: name,
                admin,
                disabled,
                quotas,
                quota_modes: Some(v1::QuotaModes { projects, storage_mb, previews }),
                cancel_link,
                ..Default::default()
            };
            let user = answer(accounts.update_user(request)).await?;
            out.result(&user, users(std::slice::from_ref(&user)))
        }
        Command::Reset { name } => {
            let user = match name {
                Some(name) => name,
                None => answer(accounts.get_self(v1::GetSelfRequest {})).await?.id,
            };
            let request = v1::UpdateUserRequest { user, reset: true, ..Default::default() };
            let user = answer(accounts.update_user(request)).await?;
            out.result(&user, &user.invite_url)
        }
        Command::Stop { name } => {
            let request =
                v1::UpdateUserRequest { user: name, stop_work: true, ..Default::default() };
            let user = answer(accounts.update_user(request)).await?;
            out.result(&user, format!("Stopped {}'s tasks and previews", user.name))
        }
        Command::Rm { name, yes, dry_run } => {
            let request = v1::UserRequest { user: name };
            let plan = answer(accounts.plan_user_deletion(request.clone())).await?;
            if dry_run {
                return Ok(out.result(&plan, plan.consequences.join("\n")));
            }
            plan.consequences.iter().for_each(|line| out.note(line));
            if !yes && can_ask(out) && !confirm(&format!("Delete {}?", plan.user), out) {
                return Err(Error::new(Code::Cancelled, "nobody was deleted"));
            }
            let gone = answer(accounts.delete_user(request)).await?;
            out.result(
                &gone,
                format!("Deleted {}; any projects now belong to the first admin", gone.name),
            )
        }
    })
}

/// The quotas in force, in words. `storage` words that one's number.
pub fn limits(user: &v1::User, storage: impl Fn(u32) -> String) -> [String; 3] {
    let (quotas, modes) =
        (user.quotas.unwrap_or_default(), user.quota_modes.clone().unwrap_or_default());
    let all = [
        (quotas.projects, modes.projects, quotas.projects.to_string()),
        (quotas.storage_mb, modes.storage_mb, storage(quotas.storage_mb)),
        (quotas.previews, modes.previews, quotas.previews.to_string()),
    ];
    all.map(|(most, mode, number)| match most {
        0 if mode == "none" => mode,
        0 => "any".into(),
        _ => number,
    })
}

fn users(users: &[v1::User]) -> String {
    let rows = users.iter().map(|user| {
        let [projects, storage, previews] = limits(user, |mebibytes| mebibytes.to_string());
        let role = if user.admin { "admin" } else { "member" };
        let state = match user {
            v1::User { disabled: true, .. } => "disabled",
            v1::User { has_password: false, sign_on: false, .. } => "invited",
            _ => "active",
        };
        let ways = match (user.has_password, user.sign_on) {
            (true, true) => "password, sign-on",
            (true, false) => "password",
            (false, true) => "sign-on",
            (false, false) => "-",
        };
        let link = time_or(&user.link_expires_at, "-");
        [
            user.name.clone(),
            role.into(),
            state.into(),
            projects,
            storage,
            previews,
            ways.into(),
            link,
        ]
    });
    let heading = [
        "NAME",
        "ROLE",
        "STATE",
        "PROJECTS",
        "STORAGE_MB",
        "PREVIEWS",
        "SIGNS_IN_BY",
        "LINK_UNTIL",
    ];
    list(heading, rows, "")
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
