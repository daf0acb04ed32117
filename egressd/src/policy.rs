//! The allowlist for each purpose, built from the settings and then only read.

use std::collections::HashMap;
use std::net::IpAddr;

use redstone_common::approvable::Approvable;
use redstone_common::build_host::BuildHost;
use redstone_common::config::{EgressdSettings, malformed};
use redstone_common::target::{Name, Target};
use redstone_common::{Result, address};
use url::Url;

use crate::refusal::Refusal;

/// Where an allowed host may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Addresses {
    Public,
    /// A mirror, or a private host for apps. It is never resolved.
    Pinned(Vec<IpAddr>),
    /// The operator's own choice of a model server, a certificate authority or an identity provider.
    Anywhere,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub target: Target,
    pub addresses: Addresses,
    /// The name that the tunnel's TLS handshake must ask for. Only a server that is `Anywhere` may lack one.
    pub server_name: Option<Name>,
    /// Whether it may also carry what is not TLS from its first byte.
    pub may_be_plain: bool,
}

impl Rule {
    fn new(target: Target, addresses: Addresses) -> Self {
        Self { server_name: target.name().cloned(), target, addresses, may_be_plain: false }
    }
}

#[derive(Debug)]
pub struct Policy {
    rules: HashMap<Target, Rule>,
    approvable: Approvable,
    /// The setting that adds a host.
    setting: &'static str,
}

impl Policy {
    fn empty(setting: &'static str) -> Self {
        Self { rules: HashMap::new(), approvable: Approvable::default(), setting }
    }

    pub fn for_connections(settings: &EgressdSettings) -> Result<Self> {
        let approvable = Approvable::new(&settings.connections)?;
        Ok(Self { approvable, ..Self::empty("connections.allow") })
    }

    /// What installs may reach, and the hosts that builds may read.
    pub fn for_downloads(settings: &EgressdSettings) -> Result<Self> {
        let mut policy = Self::for_installs(settings)?;
        let pins = settings.egress.mirrors.iter().chain(&settings.connections.private);
        for BuildHost { target, .. } in BuildHost::all(&settings.connections)? {
            let pin =
                pins.clone().find(|(entry, _)| Target::named(entry).as_ref() == Some(&target));
            let addresses = pin.map_or(Addresses::Public, |(_, at)| Addresses::Pinned(at.clone()));
            policy.rules.insert(target.clone(), Rule::new(target, addresses));
        }
        Ok(policy)
    }

    pub fn for_installs(settings: &EgressdSettings) -> Result<Self> {
        let mut policy = Self::empty("egress.allow");
        if !settings.registry.url.is_empty() {
            policy.allow(registry("registry.url", &settings.registry.url)?);
        }
        for (scope, url) in &settings.registry.scopes {
            policy.allow(registry(&format!("registry.scopes.{scope:?}"), url)?);
        }
        for entry in &settings.egress.allow {
            policy.allow(named_host("egress.allow", entry)?);
        }
        let build_hosts = BuildHost::all(&settings.connections)?;
        for (entry, pinned) in &settings.egress.mirrors {
            let target = named_host("egress.mirrors", entry)?;
            if pinned.is_empty() || !pinned.iter().copied().all(address::can_be_pinned) {
                let rule = "needs one or more unicast addresses, none of them link-local";
                return Err(malformed("egress.mirrors", &format!("{entry:?} {rule}")));
            }
            match policy.rules.get_mut(&target) {
                Some(rule) => rule.addresses = Addresses::Pinned(pinned.clone()),
                None if build_hosts.iter().any(|host| host.target == target) => {}
                None => tracing::warn!(%target, "egress.mirrors pins a host that is not allowed"),
            }
        }
        Ok(policy)
    }

    pub fn for_models(settings: &EgressdSettings) -> Result<Self> {
        let mut policy = Self::empty("ai.allowed_hosts");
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
            let rule = Rule { server_name, ..Rule::new(target.clone(), Addresses::Anywhere) };
            policy.rules.insert(target, rule);
        }
        Ok(policy)
    }

    /// The one host of `acme.directory`.
    pub fn for_certificates(settings: &EgressdSettings) -> Result<Self> {
        let mut policy = Self::empty("acme.directory");
        if !settings.acme.directory.is_empty() {
            let (url, target) = web_url(policy.setting, &settings.acme.directory)?;
            if url.scheme() != "https" || !url.username().is_empty() || url.password().is_some() {
                return Err(malformed(
                    policy.setting,
                    "it must use https, and hold no credentials",
                ));
            }
            policy.rules.insert(target.clone(), Rule::new(target, Addresses::Anywhere));
        }
        Ok(policy)
    }

    /// The identity provider's hosts. Those that the operator wrote may be at any address.
    pub fn for_sign_on(settings: &EgressdSettings) -> Result<Self> {
        let mut policy = Self::empty("oidc.extra_hosts");
        let Some(issuer) = settings.oidc.issuer_url()? else { return Ok(policy) };
        for entry in settings.oidc.known_hosts() {
            policy.allow(named_host("oidc.issuer", entry)?);
        }
        let mut targets = vec![web_url("oidc.issuer", issuer.as_str())?.1];
        for entry in &settings.oidc.extra_hosts {
            targets
                .push(Target::parse(entry).map_or_else(|| named_host(policy.setting, entry), Ok)?);
        }
        for target in targets {
            let may_be_plain = issuer.scheme() == "http";
            let rule = Rule { may_be_plain, ..Rule::new(target.clone(), Addresses::Anywhere) };
            policy.rules.insert(target, rule);
        }
        Ok(policy)
    }

    fn allow(&mut self, target: Target) {
        self.rules.insert(target.clone(), Rule::new(target, Addresses::Public));
    }

    /// Judges the `host:port` of a `CONNECT` by its text alone.
    pub fn admit(&self, authority: &str) -> Result<Rule, Refusal> {
        let Some(target) = Target::parse(authority) else {
            return Err(Refusal::Forbidden("this is not a host name and a port".into()));
        };
        if let Some(terms) = self.approvable.terms(&target) {
            let addresses =
                terms.pinned.map_or(Addresses::Public, |at| Addresses::Pinned(at.into()));
            return Ok(Rule { may_be_plain: terms.may_be_plain, ..Rule::new(target, addresses) });
        }
        self.rules.get(&target).cloned().ok_or_else(|| {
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
    Target::named(entry).ok_or_else(|| {
        let rule = "is not `name` or `name:port`; write no scheme, path, wildcard or IP address";
        malformed(setting, &format!("{entry:?} {rule}"))
    })
}

fn registry(setting: &str, text: &str) -> Result<Target> {
    let (url, target) = web_url(setting, text)?;
    let problem = if url.scheme() != "https" {
        "an install may only use https"
    } else if !url.username().is_empty() || url.password().is_some() {
        "project code could read the credentials in it; put its token in a file, and name that in registry.token_files"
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
            oidc: Default::default(),
            connections: Default::default(),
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
    fn an_app_gets_no_private_address_that_was_opened_for_installs_or_models() {
        let mut settings = settings();
        settings.egress.mirrors.insert("registry.example".into(), vec![[10, 0, 0, 2].into()]);
        let apps = Policy::for_connections(&settings).unwrap();
        assert_eq!(apps.admit("registry.example:443").unwrap().addresses, Addresses::Public);
        assert!(apps.admit("127.0.0.1:11434").is_err());
        let downloads = Policy::for_downloads(&settings).unwrap();
        assert_ne!(downloads.admit("registry.example:443").unwrap().addresses, Addresses::Public);
        assert!(downloads.admit("fonts.gstatic.com:443").is_ok());
        assert!(
            downloads.admit("api.example:443").is_err() && apps.admit("api.example:443").is_ok()
        );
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

    #[test]
    fn only_the_identity_providers_own_hosts_are_open_for_sign_on() {
        let mut settings = settings();
        let admit = |settings: &_, host| Policy::for_sign_on(settings).unwrap().admit(host).ok();
        settings.oidc.extra_hosts = vec!["keys.example:8443".into()];
        assert_eq!(admit(&settings, "keys.example:8443"), None);
        settings.oidc.issuer = "https://id.example/realms/acme".into();
        for own in ["id.example:443", "keys.example:8443"] {
            let rule = admit(&settings, own).unwrap();
            assert!(rule.addresses == Addresses::Anywhere && !rule.may_be_plain);
            assert!(Policy::for_installs(&settings).unwrap().admit(own).is_err());
        }
        for other in ["id.example:80", "models.example:443", "oauth2.googleapis.com:443"] {
            assert_eq!(admit(&settings, other), None, "{other}");
        }
        settings.oidc.issuer = "https://accounts.google.com/".into();
        let known = admit(&settings, "oauth2.googleapis.com:443").unwrap();
        assert_eq!(known.addresses, Addresses::Public);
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
