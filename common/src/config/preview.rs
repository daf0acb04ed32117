//! What follows from the `[preview]` settings, for the several processes that must agree on it.

use super::Preview;
use crate::Result;
use crate::proxies::Proxies;

impl Preview {
    /// The scheme that browsers use.
    pub fn scheme(&self) -> &str {
        match (self.public_scheme.as_str(), self.cert_file.as_str()) {
            ("", "") => "http",
            ("", _) => "https",
            (scheme, _) => scheme,
        }
    }

    /// The domain and port that browsers use, given the port that the listener really has.
    pub fn authority(&self, bound_port: u16) -> String {
        let usual = if self.scheme() == "https" { 443 } else { 80 };
        let port = match self.public_port {
            0 if self.public_scheme.is_empty() => bound_port,
            0 => usual,
            port => port,
        };
        let domain = self.domain.to_ascii_lowercase();
        if port == usual { domain } else { format!("{domain}:{port}") }
    }

    pub fn proxies(&self) -> Result<Proxies> {
        Proxies::new("preview.trusted_proxies", &self.trusted_proxies)
    }

    /// Whether a visitor needs a ticket. A misspelt `access` counts as private.
    pub fn is_private(&self) -> bool {
        match self.access.as_str() {
            "public" => false,
            "auto" => !(self.listen.is_loopback() && self.domain.eq_ignore_ascii_case("localhost")),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tls_proxy_hides_the_listeners_port() {
        let mut preview = Preview { domain: "Apps.example".into(), ..Default::default() };
        assert_eq!((preview.scheme(), preview.authority(81)), ("http", "apps.example:81".into()));
        preview.public_scheme = "https".into();
        assert_eq!((preview.scheme(), preview.authority(81)), ("https", "apps.example".into()));
        preview.public_port = 8443;
        assert_eq!(preview.authority(81), "apps.example:8443");
    }

    #[test]
    fn previews_are_private_unless_only_this_machine_can_reach_them() {
        let local = Preview::default;
        assert!(!local().is_private());
        assert!(Preview { listen: [0, 0, 0, 0].into(), ..local() }.is_private());
        assert!(Preview { domain: "apps.example".into(), ..local() }.is_private());
        assert!(Preview { access: "pubilc".into(), ..local() }.is_private());
        let open = Preview { domain: "apps.example".into(), access: "public".into(), ..local() };
        assert!(!open.is_private());
    }
}
