//! Commands on API tokens.

use redstone_common::Result;
use redstone_proto::v1;

use super::api::{Api, all_pages, answer};
use super::show::{list, time, time_or};
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and print it this once
    Create {
        /// Whose it is, if not yours
        #[arg(long)]
        user: Option<String>,
        /// What it is for
        #[arg(long, default_value = "token")]
        name: String,
        /// How long it lasts, such as 12h or 30d, if not until it is revoked
        #[arg(long, value_parser = seconds)]
        valid: Option<u32>,
        /// Limit it to this project
        #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
        project: Option<String>,
        /// Limit it to reading: it changes nothing and runs nothing
        #[arg(long)]
        read_only: bool,
    },
    /// List a user's tokens, or else your own
    #[command(alias = "list")]
    Ls {
        #[arg(long)]
        user: Option<String>,
    },
    /// Revoke a token, by its id
    Revoke { id: String },
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut accounts = api.accounts();
    Ok(match command {
        Command::Create { user, name, valid, project, read_only } => {
            let (user, valid_seconds) = (user.unwrap_or_default(), valid.unwrap_or(0));
            let project = project.unwrap_or_default();
            let request = v1::CreateTokenRequest { name, user, valid_seconds, project, read_only };
            let made = answer(accounts.create_token(request)).await?;
            if valid.is_none() && !made.expires_at.is_empty() {
                out.warn("it expires with the token that made it, which it cannot outlive");
            }
            out.result(&made, &made.token)
        }
        Command::Ls { user } => {
            let user = user.unwrap_or_default();
            let all = all_pages(async |page_size, page_token| {
                let request = v1::ListTokensRequest { user: user.clone(), page_size, page_token };
                let page = answer(accounts.list_tokens(request)).await?;
                Ok((page.tokens, page.next_page_token))
            });
            let all = all.await?;
            let rows = all.iter().map(|token| {
                let [used, end] =
                    [&token.last_used_at, &token.expires_at].map(|at| time_or(at, "never"));
                [
                    token.id.clone(),
                    token.name.clone(),
                    time(&token.created_at),
                    used,
                    end,
                    limits(token),
                ]
            });
            let none = "No tokens. Make one with `redstone token create`.";
            out.result(
                &all,
                list(["ID", "NAME", "CREATED", "USED", "EXPIRES", "LIMITS"], rows, none),
            )
        }
        Command::Revoke { id } => {
            let gone = answer(accounts.revoke_token(v1::RevokeTokenRequest { id })).await?;
            out.result(&gone, format!("Revoked {} ({})", gone.name, gone.id))
        }
    })
}

fn limits(token: &v1::Token) -> String {
    let project = if token.project_name.is_empty() { &token.project } else { &token.project_name };
    match (project.is_empty(), token.read_only) {
        (true, false) => "none".into(),
        (true, true) => "read-only".into(),
        (false, false) => format!("project {project}"),
        (false, true) => format!("project {project}, read-only"),
    }
}

/// A length of time, such as `90m`.
pub fn seconds(text: &str) -> Result<u32, &'static str> {
    let units = [('s', 1), ('m', 60), ('h', 60 * 60), ('d', 24 * 60 * 60)];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        text.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(seconds)
    });
    seconds.filter(|seconds| *seconds > 0).ok_or("write a number and s, m, h or d, such as 12h")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_of_time_has_a_unit_and_is_never_zero() {
        assert_eq!(["30s", "2m", "1h", "7d"].map(seconds), [30, 120, 3600, 604_800].map(Ok));
        for bad in ["", "7", "d", "0d", "-1h", "1.5h", "99999999d", "1é"] {
            assert!(seconds(bad).is_err(), "{bad}");
        }
    }
}
