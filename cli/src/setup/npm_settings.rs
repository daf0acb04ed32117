//! What of the host's npm configuration carries over: registries, a proxy and a CA, and no secret.

use std::collections::BTreeMap;

use serde_json::Value;
use url::Url;

use super::programs::{npm, stdout_of};

#[derive(Debug, Default, PartialEq)]
pub struct NpmSettings {
    pub registry: Option<String>,
    pub scopes: BTreeMap<String, String>,
    pub proxy: Option<String>,
    pub ca_file: Option<String>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

impl NpmSettings {
    pub fn of_host() -> std::io::Result<Self> {
        let listed = stdout_of(npm().args(["config", "list", "--long", "--json"]))?;
        Ok(Self::from(&serde_json::from_str(&listed)?, |name| std::env::var(name).ok()))
    }

    fn from(config: &Value, environment: impl Fn(&str) -> Option<String>) -> Self {
        let text = |key: &str| config[key].as_str().filter(|text| !text.is_empty());
        let variable = |name: &str| {
            let value = environment(name).or_else(|| environment(&name.to_uppercase()));
            value.filter(|value| !value.is_empty())
        };
        let mut settings = Self { ca_file: text("cafile").map(Into::into), ..Self::default() };
        settings.registry = text("registry").and_then(|url| settings.url("registry", url));
        for key in config.as_object().into_iter().flat_map(|config| config.keys()) {
            if let Some(scope) = key.strip_suffix(":registry").filter(|key| key.starts_with('@'))
                && let Some(url) = text(key).and_then(|url| settings.url(key, url))
            {
                settings.scopes.insert(scope.into(), url);
            }
        }

        let listed = config["noproxy"].as_array().into_iter().flatten().chain([&config["noproxy"]]);
        let exceptions = listed.filter_map(Value::as_str).map(String::from);
        let exceptions = exceptions.chain(variable("no_proxy")).collect::<Vec<_>>().join(",");
        let direct = settings.registry.as_ref().is_some_and(|url| is_excepted(url, &exceptions));
        let proxy = text("https-proxy").or(text("proxy")).map(String::from);
        if let Some(proxy) = proxy.or_else(|| variable("https_proxy")).filter(|_| !direct) {
            let url = settings.url("proxy", &proxy);
            settings.proxy = url.map(|url| url.trim_end_matches('/').into());
        }
        settings
    }

    /// The URL without its credentials.
    fn url(&mut self, key: &str, url: &str) -> Option<String> {
        let scheme = if key == "proxy" { "http" } else { "https" };
        let Some(mut url) = Url::parse(url).ok().filter(|url| url.scheme() == scheme) else {
            self.warnings.push(format!("npm's {key} is left out, as it is no {scheme}:// URL"));
            return None;
        };
        if !url.username().is_empty() || url.password().is_some() {
            self.warnings.push(format!("the credentials in npm's {key} are left out"));
            url.set_password(None).and(url.set_username("")).ok()?;
        }
        Some(url.into())
    }
}

fn is_excepted(url: &str, no_proxy: &str) -> bool {
    let host = Url::parse(url).ok().and_then(|url| Some(format!(".{}", url.host_str()?)));
    no_proxy.split(',').map(str::trim).any(|entry| {
        let domain = format!(".{}", entry.trim_start_matches(['*', '.']));
        entry == "*" || host.as_ref().is_some_and(|host| host.ends_with(&domain))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn registries_proxy_and_ca_carry_over_without_credentials() {
        let config = json!({
            "registry": "https://me:hunter2@registry.example/npm/",
            "@acme:registry": "https://npm.acme.example",
            "@old:registry": "http://old.example/",
            "//registry.example/:_authToken": "hunter2",
            "https-proxy": "http://me:hunter2@proxy.example:3128",
            "cafile": "/etc/acme.pem",
            "noproxy": [""],
        });
        let settings = NpmSettings::from(&config, |_| None);
        assert_eq!(settings.registry.as_deref(), Some("https://registry.example/npm/"));
        assert_eq!(settings.scopes, [("@acme".into(), "https://npm.acme.example/".into())].into());
        assert_eq!(settings.proxy.as_deref(), Some("http://proxy.example:3128"));
        assert_eq!(settings.ca_file.as_deref(), Some("/etc/acme.pem"));
        assert_eq!(settings.warnings.len(), 3);
        assert!(!format!("{settings:?}").contains("hunter2"));
    }

    #[test]
    fn a_proxy_that_npm_would_not_use_for_the_registry_is_left_out() {
        let config = json!({"registry": "https://npm.acme.example/"});
        for (no_proxy, proxied) in
            [("", true), ("me.example", true), ("localhost, .acme.example", false), ("*", false)]
        {
            let settings = NpmSettings::from(&config, |name| match name {
                "HTTPS_PROXY" => Some("http://proxy.example:3128".into()),
                "no_proxy" => Some(no_proxy.into()),
                _ => None,
            });
            assert_eq!(settings.proxy.is_some(), proxied, "{no_proxy}");
        }
    }
}
