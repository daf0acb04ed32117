//! The address of a Redstone: a scheme, a host and a port, in one spelling.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use redstone_common::{Error, Result};
use url::{Host, Url};

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub is_tls: bool,
    pub host: Host,
    pub port: u16,
}

impl Address {
    /// Takes what people paste: a bare name, or the address of a page of the console. No error
    /// quotes `text`, which may be a token in the wrong place.
    pub fn parse(text: &str) -> Result<Self> {
        let refusal = |problem| {
            Error::invalid(format!("the URL {problem}; write it as https://redstone.example.com"))
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        let url = match text.contains("://") {
            true => Url::parse(text).ok(),
            // A single word is not looked up, for the same reason.
            false if text.contains(['.', ':']) => Url::parse(&format!("https://{text}")).ok(),
            false => None,
        };
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| refusal("is not an http or https address"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(refusal("may not hold a name or a password"));
        }
        if !["", "/api/v1", "/mcp"].contains(&url.path().trim_end_matches('/')) {
            return Err(refusal("may not have a path"));
        }
        let (host, port) =
            url.host().zip(url.port_or_known_default()).ok_or_else(|| refusal("has no host"))?;
        Ok(Self { is_tls: url.scheme() == "https", host: host.to_owned(), port })
    }

    /// Its addresses, if it is this machine. No resolver is asked, since one could say otherwise.
    pub fn loopback(&self) -> Option<Vec<IpAddr>> {
        let address = match &self.host {
            Host::Domain(name) => {
                let is_here = name == "localhost" || name.ends_with(".localhost");
                return is_here
                    .then(|| vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
            }
            Host::Ipv4(address) => IpAddr::from(*address),
            Host::Ipv6(address) => address.to_canonical(),
        };
        address.is_loopback().then(|| vec![address])
    }

    /// Whether others on the network could read what is sent there.
    pub fn is_in_the_clear(&self) -> bool {
        !self.is_tls && self.loopback().is_none()
    }

    /// The host, without the brackets of an IPv6 address.
    pub fn name(&self) -> String {
        self.host.to_string().trim_matches(['[', ']']).into()
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (scheme, usual_port) = if self.is_tls { ("https", 443) } else { ("http", 80) };
        write!(f, "{scheme}://{}", self.host)?;
        if self.port == usual_port { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

impl TryFrom<String> for Address {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_address_has_one_spelling_and_only_loopback_is_safe_without_tls() {
        for (written, spelt, is_in_the_clear) in [
            ("\u{feff} HTTPS://R.Example:443/#/projects/a\r\n", "https://r.example", false),
            ("r.example:8700/api/v1/", "https://r.example:8700", false),
            ("http://localhost:8700/mcp", "http://localhost:8700", false),
            ("http://127.0.0.2", "http://127.0.0.2", false),
            ("http://[::1]:443", "http://[::1]:443", false),
            ("http://r.example", "http://r.example", true),
            ("http://localhost.example", "http://localhost.example", true),
            ("http://127.0.0.1.example", "http://127.0.0.1.example", true),
            ("http://0.0.0.0", "http://0.0.0.0", true),
        ] {
            let address = Address::parse(written).unwrap();
            assert_eq!(address.to_string(), spelt);
            assert_eq!(address.is_in_the_clear(), is_in_the_clear, "{written}");
        }
        for bad in ["", "rs_canary", "ftp://canary.example", "http://localhost@canary.example"] {
            assert!(!Address::parse(bad).unwrap_err().message.contains("canary"), "{bad}");
        }
        assert!(Address::parse("https://r.example/redstone").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_stored_address_reads_back_as_itself(
            text in "(https?://)?([a-cA0-9.é]{1,9}|\\[::[0-9]\\])(:[0-9]{0,5})?[/#?@\\\\]{0,2}",
        ) {
            if let Ok(address) = Address::parse(&text) {
                prop_assert_eq!(Address::parse(&address.to_string()), Ok(address));
            }
        }
    }
}
