//! Decides which Redstone a command is for: `REDSTONE_URL`, else a home here, else the latest login.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use redstone_common::{Code, Error, Home, Result, home};

use super::address::Address;
use super::logins::{self, Login, variable};
use super::tls;
use super::token::Token;

pub enum Target {
    Here(Home),
    Elsewhere(Address),
}

impl Target {
    pub fn find() -> Result<Self> {
        if let Some(url) = named_url()? {
            return Ok(Self::Elsewhere(url));
        }
        let home = Home::locate_service();
        if !home.as_ref().is_ok_and(is_set_up)
            && let Some(login) = logins::all()?.pop()
            // A home that is named later may be about to be started, and is not passed over.
            && named_home().is_none_or(|named| Some(named) == login.named_home)
        {
            return Ok(Self::Elsewhere(login.url));
        }
        home.map(Self::Here)
    }
}

pub fn named_url() -> Result<Option<Address>> {
    let parse = |url: std::ffi::OsString| {
        let parsed = Address::parse(&url.to_string_lossy());
        parsed.map_err(|error| Error::invalid(format!("REDSTONE_URL: {error}")))
    };
    variable("REDSTONE_URL").map(parse).transpose()
}

pub fn named_home() -> Option<String> {
    variable("REDSTONE_HOME").map(|home| home.to_string_lossy().into())
}

/// Whether this user has a Redstone there, running or not.
pub fn is_set_up(home: &Home) -> bool {
    let user = nix::unistd::geteuid();
    let is_theirs = |found: std::fs::Metadata| user.is_root() || found.uid() == user.as_raw();
    home.path().metadata().is_ok_and(is_theirs)
        && (home.path().join(home::DATA).exists() || home.config_path().exists())
}

/// What was stored for just that URL, with what the environment says in its place.
pub fn login_for(url: Address) -> Result<Login> {
    let all = logins::all()?;
    let is_one_of_several = all.len() > 1 && named_url()?.is_none();
    let stored = all.into_iter().find(|login| login.url == url);
    let own = stored.as_ref().map(|login| login.token.clone());
    let token = Token::from_environment()?.or_else(|| own.clone());
    if is_one_of_several && token != own {
        let message = format!(
            "there are several logins, and REDSTONE_TOKEN may not be meant for {url}; name its \
             Redstone in REDSTONE_URL, or unset it"
        );
        return Err(Error::new(Code::Unauthenticated, message));
    }
    let token = token.ok_or_else(|| {
        let advice = format!("run `redstone login {url}`, or set REDSTONE_TOKEN");
        Error::new(Code::Unauthenticated, format!("there is no token for {url}; {advice}"))
    })?;
    let allow_http = allows_http() || stored.as_ref().is_some_and(|login| login.allow_http);
    let authorities = named_authorities(None)?.or_else(|| stored?.authorities);
    Ok(Login { url, token, authorities, allow_http, named_home: None })
}

pub fn allows_http() -> bool {
    let is_yes = |value: std::ffi::OsString| value == "1" || value.eq_ignore_ascii_case("true");
    variable("REDSTONE_ALLOW_HTTP").is_some_and(is_yes)
}

/// The certificates in `file`, or else in the file that `REDSTONE_CACERT` names.
pub fn named_authorities(file: Option<&Path>) -> Result<Option<String>> {
    let named = variable("REDSTONE_CACERT");
    file.or(named.as_ref().map(Path::new)).map(tls::read_authorities).transpose()
}
