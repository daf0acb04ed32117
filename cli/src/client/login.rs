//! `login`, `logout` and `whoami`: which Redstone the commands talk to, and as whom.

use std::io::IsTerminal;
use std::path::PathBuf;

use redstone_common::{Error, Result};
use redstone_proto::v1::GetSelfRequest;
use serde_json::json;

use super::api::{Api, answer};
use super::secrets::read_value;
use crate::output::{Exit, Output};
use crate::remote::address::Address;
use crate::remote::logins::{self, Login};
use crate::remote::target::{self, Target};
use crate::remote::token::Token;
use crate::remote::transport;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a token for a Redstone on another machine, and use that one from now on
    ///
    /// The token comes from REDSTONE_TOKEN if that is set and REDSTONE_URL names no other
    /// Redstone, and otherwise from standard input.
    Login {
        /// The console's address, such as https://redstone.example.com
        url: String,
        /// Read the token from standard input, even if REDSTONE_TOKEN is set
        #[arg(long)]
        token_stdin: bool,
        /// Trust only the certificates in this PEM file for that address
        #[arg(long, value_name = "FILE")]
        ca_file: Option<PathBuf>,
        /// Send the token over plain HTTP to another host, where the network can read it
        #[arg(long)]
        allow_http: bool,
    },
    /// Forget a stored token, by default the one in use. It is not revoked
    Logout { url: Option<String> },
    /// Show which Redstone the commands talk to, and as whom
    Whoami,
}

pub fn run(command: Command, out: &Output) -> Result<Exit> {
    match command {
        Command::Login { url, token_stdin, ca_file, allow_http } => {
            let (url, allow_http) = (Address::parse(&url)?, allow_http || target::allows_http());
            transport::check_privacy(&url, allow_http)?;
            let authorities = target::named_authorities(ca_file.as_deref())?;
            // Beside REDSTONE_URL, the variable holds that Redstone's token and no other's.
            let asks = token_stdin || target::named_url()?.is_some_and(|named| named != url);
            let token = if asks { None } else { Token::from_environment()? };
            let token = token.map_or_else(|| ask_for_token(&url, out), Ok)?;
            let named_home = target::named_home();
            crate::block_on(log_in(Login { url, token, authorities, allow_http, named_home }, out))
        }
        Command::Logout { url } => log_out(url, out),
        Command::Whoami => crate::block_on(who_am_i(out)),
    }
}

fn ask_for_token(url: &Address, out: &Output) -> Result<Token> {
    if std::io::stdin().is_terminal() {
        out.note(format!("Make a token in the settings of the console at {url}, and paste it."));
    }
    let unreadable = |_| Error::invalid("standard input does not hold a token as UTF-8 text");
    Token::parse(&read_value().map_err(unreadable)?, "standard input")
}

/// Nothing is stored until the server has accepted the token.
async fn log_in(login: Login, out: &Output) -> Result<Exit> {
    let user = answer(transport::clients(&login)?.accounts().get_self(GetSelfRequest {})).await?;
    let url = login.url.clone();
    let ((), file) = logins::update(|all| {
        all.retain(|other| other.url != url);
        all.push(login);
    })?;
    let used_instead = match Target::find()? {
        Target::Here(home) => Some(format!("the Redstone in {}", home.path().display())),
        Target::Elsewhere(other) => (other != url).then(|| other.to_string()),
    };
    if let Some(other) = &used_instead {
        out.warn(format!("commands still go to {other}; for this one, set REDSTONE_URL={url}"));
    }
    let text = format!("Logged in to {url} as {}. The token is in {}.", user.name, file.display());
    let value = json!({
        "url": url,
        "id": user.id,
        "name": user.name,
        "admin": user.admin,
        "file": file.to_string_lossy(),
        "in_use": used_instead.is_none(),
    });
    Ok(out.result(&value, text))
}

fn log_out(url: Option<String>, out: &Output) -> Result<Exit> {
    let stored = logins::all()?;
    let named = url.map_or_else(target::named_url, |url| Address::parse(&url).map(Some))?;
    let found = stored.iter().rfind(|login| named.as_ref().is_none_or(|url| *url == login.url));
    let Some(Login { url, .. }) = found else {
        let value = json!({"url": named, "was_logged_in": false});
        return Ok(out.result(&value, "There is no such login to forget."));
    };
    logins::update(|all| all.retain(|login| login.url != *url))?;
    if let Target::Elsewhere(next) = Target::find()?
        && next != *url
    {
        out.note(format!("Commands now go to {next}."));
    }
    let text = format!("Logged out of {url}. The token itself works until it is revoked.");
    Ok(out.result(&json!({"url": url, "was_logged_in": true}), text))
}

async fn who_am_i(out: &Output) -> Result<Exit> {
    let target = Target::find()?;
    let user = answer(Api::of(&target).await?.accounts().get_self(GetSelfRequest {})).await?;
    let credential = match (Token::from_environment()?, &target) {
        (Some(_), _) => "REDSTONE_TOKEN",
        (None, Target::Elsewhere(_)) => "login",
        (None, Target::Here(_)) => "socket",
    };
    let (url, home, place) = match &target {
        Target::Elsewhere(url) => (Some(url), None, format!("at {url}")),
        Target::Here(home) => {
            let home = home.path().display().to_string();
            (None, Some(home.clone()), format!("on this machine, in {home}"))
        }
    };
    let role = if user.admin { ", an admin," } else { "" };
    let text = format!("{}{role} {place} (by {credential})", user.name);
    let value = json!({
        "id": user.id,
        "name": user.name,
        "admin": user.admin,
        "url": url,
        "home": home,
        "credential": credential,
    });
    Ok(out.result(&value, text))
}
