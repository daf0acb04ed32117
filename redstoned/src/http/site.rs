//! Which `Host` and `Origin` a request may have, so that neither a foreign page nor a rebound name
//! can use a session (U4).

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, header};
use redstone_common::config::Origins;
use redstone_common::{Code, Error, Result};

/// At any port, since a tunnel may change that.
const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

pub struct Site {
    /// Where browsers find the console: `api.public_url`, or else the listener.
    origin: String,
    host: String,
    listener_scheme: &'static str,
}

impl Site {
    pub fn new(origins: &Origins, has_tls: bool) -> Self {
        let host = origins.api.split_once("://").and_then(|(_, authority)| host_in(authority));
        Self {
            origin: origins.api.clone(),
            host: host.unwrap_or_default(),
            listener_scheme: if has_tls { "https" } else { "http" },
        }
    }

    pub fn is_secure(&self) -> bool {
        self.origin.starts_with("https:")
    }

    /// A load balancer asks for the health by address, and an address cannot be rebound.
    pub fn admit(&self, headers: &HeaderMap, is_health_check: bool) -> Result<()> {
        let mut authorities = headers.get_all(header::HOST).iter();
        let authority = authorities.next().filter(|_| authorities.next().is_none());
        let authority = authority.and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_known = |host: &String| {
            *host == self.host
                || LOOPBACK.contains(&host.as_str())
                || is_health_check && host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        };
        if !host_in(authority).as_ref().is_some_and(is_known) {
            let advice = "to use another address, set api.public_url to it";
            return Err(denied(&format!("Redstone does not answer to this Host; {advice}")));
        }
        // Where TLS ends at a proxy, a page of the same name without TLS is not the console.
        let is_loopback = host_in(authority).is_some_and(|host| LOOPBACK.contains(&host.as_str()));
        let own = is_loopback.then(|| format!("{}://{authority}", self.listener_scheme));
        let mut origins = headers.get_all(header::ORIGIN).iter();
        if origins
            .any(|origin| origin != &self.origin && own.as_ref().is_none_or(|own| origin != own))
        {
            let advice = "if that is the console's address, set api.public_url to it";
            return Err(denied(&format!(
                "a page of another Origin may not call Redstone; {advice}"
            )));
        }
        Ok(())
    }
}

/// A browser adds the cookie by itself, so it must also say that the console is asking. Any
/// `Origin` has by now been found to be the console's.
pub fn admit_cookie(method: &Method, headers: &HeaderMap) -> Result<()> {
    let site = headers.get("sec-fetch-site");
    if site.is_some_and(|site| site != "same-origin" && site != "none") {
        return Err(denied("a page of another site may not use the session"));
    }
    if !method.is_safe() && !headers.contains_key(header::ORIGIN) {
        return Err(denied("a change with a session needs an Origin header; scripts use a token"));
    }
    Ok(())
}

fn host_in(authority: &str) -> Option<String> {
    let authority = authority.parse::<Authority>().ok().filter(|_| !authority.contains('@'))?;
    Some(authority.host().to_ascii_lowercase())
}

fn denied(message: &str) -> Error {
    Error::new(Code::PermissionDenied, message)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn admits(host: &str, origin: Option<&str>) -> bool {
        let (preview_scheme, preview_authority) = ("https".into(), "apps.example".into());
        let origins =
            Origins { api: "https://r.example".into(), preview_scheme, preview_authority };
        let mut headers = HeaderMap::new();
        headers.insert(header::HOST, host.parse().unwrap());
        headers.extend(origin.map(|origin| (header::ORIGIN, origin.parse().unwrap())));
        Site::new(&origins, false).admit(&headers, false).is_ok()
    }

    #[test]
    fn only_the_consoles_own_host_and_origin_are_admitted() {
        for (host, origin, admitted) in [
            ("r.example", Some("https://r.example"), true),
            ("R.example:443", None, true),
            ("127.0.0.1:8700", Some("https://r.example"), true),
            ("localhost:9000", Some("http://localhost:9000"), true),
            ("[::1]:8700", None, true),
            ("localhost:9000", Some("http://localhost:3000"), false),
            ("localhost:9000", Some("http://pv1.localhost:9000"), false),
            ("r.example", Some("null"), false),
            ("r.example", Some("http://r.example"), false),
            ("r.example", Some("https://r.example.net"), false),
            ("other.example", Some("http://other.example"), false),
            ("other.example@localhost", None, false),
            ("192.0.2.1", None, false),
            ("", None, false),
        ] {
            assert_eq!(admits(host, origin), admitted, "{host} and {origin:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_name_that_only_contains_a_known_one_is_refused(
            known in "localhost|127\\.0\\.0\\.1|r\\.example",
            extra in "[a-z0-9.@/-]{1,6}",
        ) {
            let (before, after) = (extra.clone() + &known, known + &extra);
            prop_assert!(!admits(&before, None) && !admits(&after, None));
        }
    }
}
