//! Where browsers find previews and published apps: which `Host` names one, and who may frame a preview.

use http::HeaderValue;
use redstone_common::config::PreviewdSettings;
use redstone_common::ids::PreviewId;
use redstone_common::{Code, Error, Result};
use url::{Host, Url};

/// The one identity that every preview is given, whatever its public origin.
pub const APP_HOST: &str = "localhost:3000";
pub const APP_ORIGIN: &str = "http://localhost:3000";

#[derive(Debug)]
pub struct Site {
    pub is_https: bool,
    /// Browsers send `Sec-Fetch-*` headers here and accept `Secure` cookies: HTTPS, or `localhost`.
    pub is_secure_context: bool,
    /// A whole `Content-Security-Policy`.
    pub frame_ancestors: HeaderValue,
    /// The console's origin, in each way that people write it.
    pub consoles: Vec<String>,
    pub domain: String,
    pub apps_domain: String,
    /// Each `:port` that may follow the domain. The scheme's own port can also be left out.
    ports: Vec<String>,
}

impl Site {
    pub fn new(PreviewdSettings { preview, apps, origins, .. }: &PreviewdSettings) -> Result<Self> {
        if !matches!(preview.access.as_str(), "auto" | "private" | "public") {
            return Err(malformed("access", "it must be auto, private or public"));
        }
        if !matches!(origins.preview_scheme.as_str(), "http" | "https") {
            return Err(malformed("public_scheme", "it must be http or https"));
        }
        let domain = preview.domain.to_ascii_lowercase();
        let apps_domain =
            if apps.domain.is_empty() { domain.clone() } else { apps.domain.to_ascii_lowercase() };
        for (setting, name) in [("preview.domain", &domain), ("apps.domain", &apps_domain)] {
            if !is_domain(name) {
                let rule = "it must be a name such as apps.example, with no scheme, port or `*.`";
                let message = format!("cannot use the setting {setting}: {rule}");
                return Err(Error::new(Code::InvalidConfig, message));
            }
        }
        let console = Url::parse(&origins.api);
        let console =
            console.map_err(|cause| Error::internal("read the console's origin", cause))?;
        let is_https = origins.preview_scheme == "https";
        let ports = match origins.preview_authority.split_once(':') {
            Some((_, port)) => vec![format!(":{port}")],
            None => vec![String::new(), if is_https { ":443" } else { ":80" }.into()],
        };
        let consoles = spellings(&console);
        Ok(Self {
            is_https,
            is_secure_context: is_https || is_localhost(&domain),
            frame_ancestors: frame_ancestors(&consoles, &preview.frame_ancestors)?,
            consoles,
            domain,
            apps_domain,
            ports,
        })
    }

    /// The preview that a `Host` header names, whether or not it exists.
    pub fn preview_named(&self, host: &str) -> Option<PreviewId> {
        let (label, rest) = host.split_once('.')?;
        let (domain, port) = rest.split_at_checked(self.domain.len())?;
        if !domain.eq_ignore_ascii_case(&self.domain) || !self.has_port(port) {
            return None;
        }
        label.to_ascii_lowercase().try_into().ok()
    }

    /// The name of the published app that would be at this host name.
    pub fn app_named<'a>(&self, host: &'a str) -> Option<&'a str> {
        host.split_once('.').filter(|(_, domain)| *domain == self.apps_domain).map(|(name, _)| name)
    }

    /// Whether a preview or a published app could have this host name.
    pub fn has_host(&self, host: &str) -> bool {
        host.split_once('.')
            .is_some_and(|(_, domain)| domain == self.domain || domain == self.apps_domain)
    }

    pub fn has_port(&self, port: &str) -> bool {
        self.ports.iter().any(|own| own == port)
    }

    /// The `:port` that browsers use, even if it is the scheme's own.
    pub fn port(&self) -> &str {
        self.ports.last().map_or("", String::as_str)
    }

    /// What follows the origin in `url`, if that origin is the preview's own.
    pub fn within<'a>(&self, id: &PreviewId, url: &'a str) -> Option<&'a str> {
        let rest = url.strip_prefix(if self.is_https { "https://" } else { "http://" })?;
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        (self.preview_named(host).as_ref() == Some(id)).then_some(path)
    }

    pub fn host_name(&self, id: &PreviewId) -> String {
        format!("{id}.{}", self.domain)
    }
}

/// A `Host` header's name, in lower case, and its `:port`, if any.
pub fn split_host(host: &str) -> Option<(String, &str)> {
    let (name, port) = host.split_at(host.find(':').unwrap_or(host.len()));
    (name.len() <= 253 && has_plain_labels(name)).then(|| (name.to_ascii_lowercase(), port))
}

fn has_plain_labels(name: &str) -> bool {
    name.split('.').all(|label| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
    })
}

fn is_domain(name: &str) -> bool {
    has_plain_labels(name) && matches!(Host::parse(name), Ok(Host::Domain(_)))
}

fn is_localhost(domain: &str) -> bool {
    domain.rsplit('.').next() == Some("localhost")
}

fn spellings(console: &Url) -> Vec<String> {
    let mut origins = vec![console.origin().ascii_serialization()];
    if let (Some("127.0.0.1" | "[::1]" | "0.0.0.0" | "[::]"), Some(port)) =
        (console.host_str(), console.port())
    {
        origins.push(format!("{}://localhost:{port}", console.scheme()));
    }
    origins
}

fn frame_ancestors(consoles: &[String], configured: &[String]) -> Result<HeaderValue> {
    let mut policy = format!("frame-ancestors 'self' {}", consoles.join(" "));
    for entry in configured {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.:/*".contains(c);
        let host = entry.strip_prefix("https://").or(entry.strip_prefix("http://"));
        let host = host.map(|host| host.trim_end_matches('/'));
        if !entry.chars().all(is_plain)
            || host.is_none_or(|host| host.is_empty() || host.contains('/'))
        {
            let problem = format!("{entry:?} is not an origin such as https://app.example");
            return Err(malformed("frame_ancestors", &problem));
        }
        policy += &format!(" {}", entry.trim_end_matches('/'));
    }
    policy.try_into().map_err(|cause| Error::internal("write the framing policy", cause))
}

pub fn malformed(key: &str, problem: &str) -> Error {
    Error::new(Code::InvalidConfig, format!("cannot use the setting preview.{key}: {problem}"))
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;
    use redstone_common::config::{Origins, Preview};

    use super::*;

    pub const ID: &str = "pv0123456789abcdef0123456789abcdef";

    fn settings(scheme: &str, domain: &str, console: &str) -> PreviewdSettings {
        let preview =
            Preview { domain: domain.into(), public_scheme: scheme.into(), ..Default::default() };
        let origins = Origins {
            api: console.into(),
            preview_scheme: scheme.into(),
            preview_authority: preview.authority(8701),
        };
        PreviewdSettings {
            apps: Default::default(),
            preview,
            origins,
            tls: None,
            visitor_key: [0; 32],
        }
    }

    /// Previews under `apps.example`, on the scheme's own port.
    pub fn site(scheme: &str) -> Site {
        Site::new(&settings(scheme, "apps.example", "https://console.test")).unwrap()
    }

    #[test]
    fn the_apps_identity_has_the_port_that_it_listens_on() {
        assert_eq!(APP_HOST, format!("localhost:{}", redstone_proto::door::APP_PORT));
        assert_eq!(APP_ORIGIN, format!("http://{APP_HOST}"));
    }

    #[test]
    fn a_malformed_setting_is_named() {
        let problem = |spoil: &dyn Fn(&mut Preview)| {
            let mut settings = settings("https", "apps.example", "http://127.0.0.1:8700");
            spoil(&mut settings.preview);
            Site::new(&settings).unwrap_err().message
        };
        for domain in
            ["", "*.a.example", "a.example:80", "https://a.example", "10.0.0.1", "a.example."]
        {
            assert!(problem(&|preview| preview.domain = domain.into()).contains("preview.domain"));
        }
        for entry in
            ["*", "a.example", "https://", "https://a.example/x", "https://a.example; sandbox"]
        {
            let message = problem(&|preview| preview.frame_ancestors = vec![entry.into()]);
            assert!(message.contains("preview.frame_ancestors"));
        }
        assert!(problem(&|preview| preview.access = "open".into()).contains("preview.access"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn only_an_exact_host_names_a_preview(at in 0..=47usize, extra: char, port: u16) {
            let (site, mut host) = (site("https"), format!("{ID}.apps.example"));
            prop_assert_eq!(site.preview_named(&host.to_uppercase()), ID.parse().ok());
            prop_assert_eq!(site.preview_named(&format!("{host}:{port}")).is_some(), port == 443);
            host.insert(at, extra);
            prop_assert_eq!(site.preview_named(&host), None);
        }
    }
}
