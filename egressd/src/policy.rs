//! The allowlists for installs, models and the certificate authority, built from the settings and then only read.

use std::collections::HashMap;
use std::net::IpAddr;

use redstone_common::config::EgressdSettings;
use redstone_common::{Code, Error, Result, address};
use url::Url;

use crate::refusal::Refusal;
use crate::target::{Name, Target};

/// Where an allowed host may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Addresses {
    Public,
    /// A mirror. It is never resolved.
    Pinned(Vec<IpAddr>),
    /// The operator's own choice of a model server or a certificate authority.
    Anywhere,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub target: Target,
    pub addresses: Addresses,
    /// The name that the tunnel's TLS handshake must ask for. Only a server that is `Anywhere` may lack one.
    pub server_name: Option<Name>,
}

#[derive(Debug)]
pub struct Policy {
    rules: HashMap<Target, Rule>,
    /// The setting that adds a host.
    setting: &'static str,
}

impl Policy {
    pub fn for_installs(settings: &EgressdSettings) -> Result<Self> {
        let mut policy = Self { rules: HashMap::new(), setting: "egress.allow" };
        if !settings.registry.url.is_empty() {
            policy.allow(registry("registry.url", &settings.registry.url)?);
        }
        for (scope, url) in &settings.registry.scopes {
            policy.allow(registry(&format!("registry.scopes.{scope:?}"), url)?);
        }
        for entry in &settings.egress.allow {
            policy.allow(named_host("egress.allow", entry)?);
        }
        for (entry, pinned) in &settings.egress.mirrors {
            let target = named_host("egress.mirrors", entry)?;
            if pinned.is_empty() || !pinned.iter().copied().all(address::can_be_pinned) {
                let rule = "needs one or more unicast addresses, none of them link-local";
                return Err(malformed("egress.mirrors", &format!("{entry:?} {rule}")));
            }
            match policy.rules.get_mut(&target) {
                Some(rule) => rule.addresses = Addresses::Pinned(pinned.clone()),
                None => tracing::warn!(%target, "egress.mirrors pins a host that is not allowed"),
            }
        }
        Ok(policy)
    }

    pub fn for_models(settings: &EgressdSettings) -> Result<Self> {
        let mut policy = Self { rules: HashMap::new(), setting: "ai.allowed_hosts" };
        for entry in &settings.ai.allowed_hosts {
            let target = named_host("ai.allowed_hosts", entry)?;
            if target.port != 443 {
                let rule = "has a port other than 443; name such a server in ai.base_url";
                return Err(malformed("ai.allowed_hosts", &format!("{entry:?} {rule}")));
            }
            policy.allow(target);
        }
        if !settings.ai.base_url.is_empty() {
            let (url, target) = web_url("ai.base_url", &settings.ai.base_url)?;
            let server_name = target.name().filter(|_| url.scheme() == "https").cloned();
            let rule = Rule { target: target.clone(), addresses: Addresses::Anywhere, server_name };
            policy.rules.insert(target, rule);
        }
        Ok(policy)
    }

    /// The one host of `acme.directory`.
    pub fn for_certificates(settings: &EgressdSettings) -> Result<Self> {
        let mut policy = Self { rules: HashMap::new(), setting: "acme.directory" };
        if !settings.acme.directory.is_empty() {
            let (url, target) = web_url(policy.setting, &settings.acme.directory)?;
            if url.scheme() != "https" || !url.username().is_empty() || url.password().is_some() {
                return Err(malformed(
                    policy.setting,
                    "it must use https, and hold no credentials",
                ));
            }
            let server_name = target.name().cloned();
            let rule = Rule { target: target.clone(), addresses: Addresses::Anywhere, server_name };
            policy.rules.insert(target, rule);
        }
        Ok(policy)
    }

    fn allow(&mut self, target: Target) {
        let server_name = target.name().cloned();
        let rule = Rule { target: target.clone(), addresses: Addresses::Public, server_name };
        self.rules.insert(target, rule);
    }

    /// Judges the `host:port` of a `CONNECT` by its text alone.
    pub fn admit(&self, authority: &str) -> Result<&Rule, Refusal> {
        let Some(target) = Target::parse(authority) else {
            return Err(Refusal::Forbidden("this is not a host name and a port".into()));
        };
        self.rules.get(&target).ok_or_else(|| {
            Refusal::Forbidden(match target.name() {
                Some(_) => {
                    format!("{target} is not allowed; an operator can add it to {}", self.setting)
                }
                None => "an IP address is not allowed; use a host name".into(),
            })
        })
    }
}

fn named_host(setting: &str, entry: &str) -> Result<Target> {
    let target = Target::parse(entry).or_else(|| Target::parse(&format!("{entry}:443")));
    target.filter(|target| target.name().is_some()).ok_or_else(|| {
        let rule = "is not `name` or `name:port`; write no scheme, path, wildcard or IP address";
        malformed(setting, &format!("{entry:?} {rule}"))
    })
}

fn registry(setting: &str, text: &str) -> Result<Target> {
    let (url, target) = web_url(setting, text)?;
    let problem = if url.scheme() != "https" {
        "an install may only use https"
    } else if !url.username().is_empty() || url.password().is_some() {
        "project code could read the credentials in it; see Private registries in docs/network.md"
    } else if target.name().is_none() {
        "it needs a host name, whose address egress.mirrors can pin"
    } else {
        return Ok(target);
    };
    Err(malformed(setting, problem))
}

/// The error does not quote the URL, which may hold a password.
pub fn web_url(setting: &str, text: &str) -> Result<(Url, Target)> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.and_then(|url| Target::of_url(&url).map(|target| (url, target)))
        .ok_or_else(|| malformed(setting, "it is not a URL such as https://host.example/"))
}

pub fn malformed(setting: &str, problem: &str) -> Error {
    Error::new(Code::InvalidConfig, format!("cannot use the setting {setting}: {problem}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn settings() -> EgressdSettings {
        let mut settings = EgressdSettings {
            egress: Default::default(),
            registry: Default::default(),
            ai: Default::default(),
            acme: Default::default(),
        };
        settings.registry.url = "https://Registry.example/npm/".into();
        settings.registry.scopes.insert("@acme".into(), "https://acme.example:8443".into());
        settings.egress.allow = vec!["cdn.example".into()];
        settings.egress.mirrors.insert("unlisted.example".into(), vec![[10, 0, 0, 1].into()]);
        settings.ai.base_url = "http://127.0.0.1:11434/v1".into();
        settings.ai.allowed_hosts = vec!["models.example".into()];
        settings
    }

    #[test]
    fn installs_and_models_share_no_host() {
        let installs = Policy::for_installs(&settings()).unwrap();
        let models = Policy::for_models(&settings()).unwrap();
        for host in ["registry.example:443", "acme.example:8443", "CDN.example:443"] {
            assert!(installs.admit(host).is_ok() && models.admit(host).is_err(), "{host}");
        }
        for host in ["127.0.0.1:11434", "models.example:443"] {
            assert!(models.admit(host).is_ok() && installs.admit(host).is_err(), "{host}");
        }
        for host in ["unlisted.example:443", "acme.example:443", "127.0.0.1:80", "localhost:11434"]
        {
            assert!(models.admit(host).is_err() && installs.admit(host).is_err(), "{host}");
        }
    }

    #[test]
    fn the_certificate_authority_is_one_host_that_nothing_else_may_reach() {
        let mut settings = settings();
        assert!(Policy::for_certificates(&settings).unwrap().admit("ca.example:443").is_err());
        settings.acme.directory = "https://ca.example/directory".into();
        let authority = Policy::for_certificates(&settings).unwrap();
        assert!(authority.admit("ca.example:443").is_ok());
        for other in ["ca.example:80", "cdn.example:443", "models.example:443"] {
            assert!(authority.admit(other).is_err(), "{other}");
        }
        for other in [Policy::for_installs(&settings), Policy::for_models(&settings)] {
            assert!(other.unwrap().admit("ca.example:443").is_err());
        }
        settings.acme.directory = "http://ca.example/directory".into();
        assert!(
            Policy::for_certificates(&settings).unwrap_err().message.contains("acme.directory")
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn one_more_character_makes_another_host(at in 0..=15usize, extra: char) {
            let mut authority = String::from("cdn.example:443");
            authority.insert(at, extra);
            let refusal = Policy::for_installs(&settings()).unwrap().admit(&authority).unwrap_err();
            prop_assert!(refusal.reason().bytes().all(|b| (b' '..=b'~').contains(&b)));
        }
    }
}
