//! Works out where browsers find the console and the previews, and keeps the two on different sites.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use redstone_common::Result;
use redstone_common::config::{Config, Origins};
use url::Url;

use crate::error::misconfigured;

/// The ports that were really bound.
#[derive(Clone, Copy, Debug)]
pub struct Ports {
    pub api: u16,
    pub preview: u16,
}

pub fn origins(config: &Config, ports: Ports) -> Result<Origins> {
    let scheme = if config.api.cert_file.is_empty() { "http" } else { "https" };
    let console = match config.api.public_url.as_str() {
        "" => format!("{scheme}://{}", SocketAddr::new(reachable(config.api.listen), ports.api)),
        url => url.to_owned(),
    };
    let console = Url::parse(&console).ok().filter(is_bare_origin).ok_or_else(|| {
        misconfigured("api.public_url must be like https://redstone.example.com, without a path")
    })?;
    let domains =
        [("preview", "previews", &config.preview.domain), ("apps", "apps", &config.apps.domain)];
    for (section, what, domain) in domains {
        let domain = domain.to_ascii_lowercase();
        if let Some(console) = console.domain()
            && share_a_site(console.trim_end_matches('.'), domain.trim_end_matches('.'))
        {
            return Err(misconfigured(format!(
                "the console ({console}) and the {what} (*.{domain}) are on one site, where an app \
                 could set the console's cookies; give {section}.domain a registered domain of its own"
            )));
        }
    }
    Ok(Origins {
        api: console.origin().ascii_serialization(),
        preview_scheme: config.preview.scheme().into(),
        preview_authority: config.preview.authority(ports.preview),
    })
}

fn reachable(listen: IpAddr) -> IpAddr {
    match listen {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        address => address,
    }
}

fn is_bare_origin(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.as_str() == format!("{}/", url.origin().ascii_serialization())
}

/// As browsers judge it, by the public suffix list. Each `*.localhost` name is a site of its own.
fn share_a_site(console: &str, preview_domain: &str) -> bool {
    let site = psl::domain_str(console);
    site.is_some() && site == psl::domain_str(preview_domain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn api_origin(public_url: &str, domain: &str) -> Result<String> {
        let mut config = Config::default();
        config.api.listen = Ipv4Addr::UNSPECIFIED.into();
        (config.api.public_url, config.preview.domain) = (public_url.into(), domain.into());
        origins(&config, Ports { api: 1, preview: 2 }).map(|origins| origins.api)
    }

    #[test]
    fn a_console_on_the_previews_site_is_refused() {
        for (console, domain, allowed) in [
            ("", "localhost", true),
            ("http://localhost:8700", "localhost", true),
            ("https://app.example.com", "example.net", true),
            ("https://a.co.uk", "b.co.uk", true),
            ("https://app.example.com", "apps.example.com", false),
            ("https://example.com", "Example.COM", false),
            ("https://example.com.", "pv.example.com", false),
            ("https://x.a.co.uk", "y.a.co.uk", false),
            ("http://console.corp.internal", "apps.corp.internal", false),
        ] {
            assert_eq!(api_origin(console, domain).is_ok(), allowed, "{console} and {domain}");
        }
    }

    #[test]
    fn the_api_origin_is_one_that_a_browser_would_send() {
        assert_eq!(api_origin("", "localhost").unwrap(), "http://127.0.0.1:1");
        assert_eq!(api_origin("https://A.example:443/", "localhost").unwrap(), "https://a.example");
        for bad in ["a.example", "ftp://a.example", "https://a.example/x", "https://u@a.example"] {
            assert!(api_origin(bad, "localhost").is_err(), "{bad}");
        }
    }
}
