//! What the supervisor pipes to each daemon: only what that daemon needs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::{
    Accounts, Acme, Agent, Ai, Api, Apps, Backup, Connections, Data, Egress, History, Oidc,
    Preview, Project, Quota, Registry, Sandbox, Timeout,
};
use crate::ids::{InstanceId, PreviewId};
use crate::proxies::Proxies;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SandboxdSettings {
    pub instance: InstanceId,
    /// The home's absolute path, which the engine needs to mount doors from it.
    pub home: PathBuf,
    /// How sandboxd, once confined, reaches the engine.
    pub docker_socket: PathBuf,
    pub sandbox: Sandbox,
    pub timeout: Timeout,
    pub registry_url: String,
    pub preview_lifetime_s: u32,
    /// Dev servers that may run at one time, spares included.
    pub max_dev_servers: u32,
    pub max_release_servers: u32,
    pub data: Data,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EgressdSettings {
    pub egress: Egress,
    pub registry: Registry,
    pub ai: Ai,
    pub acme: Acme,
    pub oidc: Oidc,
    pub connections: Connections,
}

/// The common name of brokerd's certificate authority.
pub const AUTHORITY_NAME: &str = "Redstone connections";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrokerdSettings {
    pub connections: Connections,
    /// The certificate authorities to trust, as PEM.
    pub ca_pem: String,
    /// The key of its own authority, as PEM.
    pub authority_key: PipedSecret,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreviewdSettings {
    pub apps: Apps,
    pub preview: Preview,
    pub origins: Origins,
    pub tls: Option<TlsPem>,
    /// Signs the passes of private previews. The supervisor draws it once, so they outlive previewd.
    pub visitor_key: [u8; 32],
}

/// The contents of a listener's `cert_file` and `key_file`.
#[derive(Clone, Serialize, Deserialize)]
pub struct TlsPem {
    pub certificates: String,
    pub key: String,
}

impl std::fmt::Debug for TlsPem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TlsPem").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RedstonedSettings {
    pub api: Api,
    pub tls: Option<TlsPem>,
    pub accounts: Accounts,
    pub quota: Quota,
    pub origins: Origins,
    pub preview: Preview,
    pub apps: Apps,
    pub data: Data,
    pub backup: Backup,
    pub sandbox: Sandbox,
    pub timeout: Timeout,
    pub project: Project,
    pub history: History,
    pub registry: Registry,
    pub ai: Ai,
    pub agent: Agent,
    pub acme: Acme,
    pub oidc: Oidc,
    pub connections: Connections,
    /// Those of `connections.build_hosts` that are in `egress.allow` too.
    pub tunnelled_build_hosts: Vec<String>,
    /// What `registry.token_files` hold, by each registry's host and port.
    pub registry_tokens: BTreeMap<String, PipedSecret>,
    /// What `secrets.key_file` holds.
    pub secrets_key: Option<PipedSecret>,
    /// The operator's provider key.
    pub api_key: Option<PipedSecret>,
    /// `oidc.client_secret`.
    pub client_secret: Option<PipedSecret>,
    /// The certificate authorities to trust, as PEM.
    pub ca_pem: String,
}

impl RedstonedSettings {
    /// The proxies in front of the console and the API.
    pub fn proxies(&self) -> crate::Result<Proxies> {
        match &self.api.trusted_proxies {
            Some(own) => Proxies::new("api.trusted_proxies", own),
            None => self.preview.proxies(),
        }
    }
}

/// A secret on its way to the one daemon that needs it. It never prints, and is wiped on drop.
#[derive(Clone, Debug)]
pub struct PipedSecret(pub SecretString);

impl PipedSecret {
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl Serialize for PipedSecret {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.expose_secret())
    }
}

impl<'de> Deserialize<'de> for PipedSecret {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self(text.into()))
    }
}

/// Where browsers find this Redstone, with the ports that were really bound.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origins {
    /// Such as `http://127.0.0.1:8700`.
    pub api: String,
    /// `http` or `https`.
    pub preview_scheme: String,
    /// The domain, and the port unless it is the scheme's own: `localhost:8701`.
    pub preview_authority: String,
}

impl Origins {
    /// The domain of published apps, with the port of previews.
    pub fn apps_authority(&self, apps: &Apps) -> String {
        let port = self.preview_authority.find(':').map_or("", |at| &self.preview_authority[at..]);
        match apps.domain.as_str() {
            "" => self.preview_authority.clone(),
            domain => format!("{}{port}", domain.to_ascii_lowercase()),
        }
    }

    pub fn app_url(&self, apps: &Apps, name: &str) -> String {
        format!("{}://{name}.{}/", self.preview_scheme, self.apps_authority(apps))
    }

    pub fn preview_url(&self, id: &PreviewId) -> String {
        format!("{}://{id}.{}/", self.preview_scheme, self.preview_authority)
    }
}
