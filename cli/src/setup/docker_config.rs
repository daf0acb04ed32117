//! Reads what the `docker` command keeps for this user: the current context, and registries' logins.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use redstone_common::config::read_text;
use serde_json::{Value, json};

use super::host_files::children;
use super::reference::DOCKER_HUB;

/// The name under which `docker login` files Docker Hub.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

pub struct DockerConfig {
    folder: PathBuf,
    config: Value,
}

pub struct Context {
    pub name: String,
    /// As in `DOCKER_HOST`. Empty if no context has that name.
    pub host: String,
}

impl DockerConfig {
    pub fn of_user() -> io::Result<Self> {
        let in_home = || Some(std::env::home_dir()?.join(".docker"));
        let folder = variable("DOCKER_CONFIG").map(PathBuf::from).or_else(in_home);
        let folder = folder.ok_or_else(|| io::Error::other("this user has no home"))?;
        Ok(Self { config: read_json(&folder.join("config.json"))?, folder })
    }

    /// Unless it is the default one.
    pub fn context(&self) -> Option<Context> {
        let stored = || Some(self.config["currentContext"].as_str()?.to_owned());
        let name = variable("DOCKER_CONTEXT").or_else(stored);
        let name = name.filter(|name| !name.is_empty() && name != "default")?;
        let folders = children(&self.folder.join("contexts/meta")).into_iter();
        let mut contexts = folders.filter_map(|folder| read_json(&folder.join("meta.json")).ok());
        let found = contexts.find(|context| context["Name"] == name).unwrap_or_default();
        Some(Context { name, host: text(&found["Endpoints"]["docker"]["Host"]).into() })
    }

    /// The `X-Registry-Auth` header for this registry alone, if the user has logged in to it.
    pub fn login(&self, registry: &str) -> io::Result<Option<String>> {
        let server = if registry == DOCKER_HUB { DOCKER_HUB_KEY } else { registry };
        let helper = entry(&self.config["credHelpers"], registry);
        let login = match text(helper.unwrap_or(&self.config["credsStore"])) {
            "" => entry(&self.config["auths"], registry).and_then(stored_login),
            helper => ask_helper(helper, server)?,
        };
        Ok(login.map(|mut login| {
            login["serveraddress"] = server.into();
            URL_SAFE.encode(login.to_string())
        }))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Null for a file that is missing or empty.
fn read_json(file: &Path) -> io::Result<Value> {
    let named =
        |cause: &dyn std::fmt::Display| io::Error::other(format!("{}: {cause}", file.display()));
    let text = match read_text(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Value::Null),
        text => text.map_err(|cause| named(&cause))?,
    };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(Value::Null),
        text => serde_json::from_str(text).map_err(|cause| named(&cause)),
    }
}

/// A key may be a registry's name or its URL.
fn entry<'a>(table: &'a Value, registry: &str) -> Option<&'a Value> {
    let names_it = |key: &str| {
        let address = key.split_once("://").map_or(key, |(_, address)| address);
        address.split('/').next() == Some(registry)
    };
    // Beside Docker Hub's own key, a login in the browser leaves longer ones with other tokens.
    let found = table.as_object()?.iter().filter(|(key, _)| names_it(key));
    found.min_by_key(|(key, _)| key.len()).map(|(_, value)| value)
}

fn stored_login(entry: &Value) -> Option<Value> {
    let pair = String::from_utf8(STANDARD.decode(text(&entry["auth"])).ok()?).ok()?;
    let (username, password) = pair.split_once(':')?;
    let token = text(&entry["identitytoken"]);
    Some(json!({"username": username, "password": password, "identitytoken": token}))
}

fn ask_helper(helper: &str, server: &str) -> io::Result<Option<Value>> {
    let program = format!("docker-credential-{helper}");
    let mut command = Command::new(&program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child =
        command.spawn().map_err(|cause| io::Error::other(format!("{program}: {cause}")))?;
    child.stdin.take().map(|mut pipe| pipe.write_all(server.as_bytes())).transpose()?;
    // It answers in words if it has nothing for that server.
    let answer: Value =
        serde_json::from_slice(&child.wait_with_output()?.stdout).unwrap_or_default();
    Ok(match (text(&answer["Username"]), text(&answer["Secret"])) {
        (_, "") => None,
        ("<token>", token) => Some(json!({"identitytoken": token})),
        (username, password) => Some(json!({"username": username, "password": password})),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_for_its_own_registry_and_no_other() {
        let auth = |user: &str| json!({"auth": STANDARD.encode(format!("{user}:pass:word"))});
        let auths = json!({
            DOCKER_HUB_KEY: auth("hub"),
            "https://index.docker.io/v1/access-token": auth("browser"),
            "r.test:5000": auth("port"),
            "https://url.test/v2/": auth("url"),
        });
        let docker = DockerConfig { folder: PathBuf::new(), config: json!({"auths": auths}) };
        let user = |registry| {
            let header = URL_SAFE.decode(docker.login(registry).unwrap()?).unwrap();
            let login: Value = serde_json::from_slice(&header).unwrap();
            assert_eq!(login["password"], "pass:word");
            Some(text(&login["username"]).to_owned())
        };
        for (registry, expected) in [
            (DOCKER_HUB, Some("hub")),
            ("r.test:5000", Some("port")),
            ("url.test", Some("url")),
            ("r.test", None),
            ("url.test.example", None),
        ] {
            assert_eq!(user(registry).as_deref(), expected, "{registry}");
        }
    }
}
