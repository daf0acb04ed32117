//! What follows from the `[oidc]` settings, for redstoned and egressd, which must agree on it.

use url::{Host, Url};

use super::{Oidc, malformed};
use crate::Result;
use crate::address::is_public;

pub const GOOGLE: &str = "https://accounts.google.com";
pub const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";

/// Providers that serve their tokens, keys or profiles from other hosts than the issuer's.
const KNOWN_HOSTS: [(&str, &[&str]); 3] = [
    (GOOGLE, &["oauth2.googleapis.com", "www.googleapis.com", "openidconnect.googleapis.com"]),
    ("https://login.microsoftonline.com", &["graph.microsoft.com"]),
    ("https://login.microsoftonline.us", &["graph.microsoft.us"]),
];

impl Oidc {
    /// `issuer`, without what people often copy along with it.
    pub fn bare_issuer(&self) -> &str {
        self.issuer.trim_end_matches('/').trim_end_matches(DISCOVERY_PATH)
    }

    /// Nothing, if single sign-on is off. The error does not quote the URL, which may hold a password.
    pub fn issuer_url(&self) -> Result<Option<Url>> {
        if self.issuer.is_empty() {
            return Ok(None);
        }
        let problem = match Url::parse(self.bare_issuer()) {
            Err(_) => "it is not a URL such as https://id.example.com",
            Ok(url) if !is_safe_for_sign_on(&url) => {
                "it must hold no credentials and use https, or http to localhost or a private IP address"
            }
            Ok(url) if url.query().or(url.fragment()).is_some() => "it must have no `?` or `#`",
            Ok(url) => return Ok(Some(url)),
        };
        Err(malformed("oidc.issuer", problem))
    }

    pub fn known_hosts(&self) -> &'static [&'static str] {
        let origin = Url::parse(&self.issuer).map(|url| url.origin().ascii_serialization());
        let known = KNOWN_HOSTS.iter().find(|(known, _)| origin.as_deref() == Ok(*known));
        known.map_or(&[], |(_, hosts)| hosts)
    }
}

/// Whether a secret or a code that is sent there stays off the open internet, or is encrypted.
pub fn is_safe_for_sign_on(url: &Url) -> bool {
    let is_near = match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => !is_public(address.into()),
        Some(Host::Ipv6(address)) => !is_public(address.into()),
        None => false,
    };
    let has_credentials = !url.username().is_empty() || url.password().is_some();
    !has_credentials && (url.scheme() == "https" || url.scheme() == "http" && is_near)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issuer_is_read_as_people_copy_it_and_is_never_plain_http_to_the_internet() {
        let read = |issuer: &str| Oidc { issuer: issuer.into(), ..Default::default() }.issuer_url();
        for end in ["", "/", DISCOVERY_PATH] {
            let url = read(&format!("https://id.example/realms/a{end}")).unwrap().unwrap();
            assert_eq!(url.as_str(), "https://id.example/realms/a");
        }
        for near in ["http://127.0.0.1:9000", "http://localhost", "http://10.0.0.7/dex"] {
            assert!(read(near).is_ok(), "{near}");
        }
        let bad = "id.example http://id.example http://1.1.1.1 https://u:pw@id.example \
            https://id.example?p=1 ftp://localhost http://localhost.example";
        for issuer in bad.split_whitespace() {
            let message = read(issuer).unwrap_err().message;
            assert!(message.contains("oidc.issuer") && !message.contains("pw"), "{issuer}");
        }
    }
}
