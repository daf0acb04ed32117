//! Finds a request's client address. `X-Forwarded-For` is believed only from listed proxies (P3).

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderName};

use crate::Result;
use crate::config::malformed;

pub const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// Each range as an IPv6 address and the number of its last bits that may differ.
#[derive(Clone, Debug, Default)]
pub struct Proxies(Vec<(u128, u32)>);

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

fn range(entry: &str) -> Option<(u128, u32)> {
    let Some((address, length)) = entry.split_once('/') else {
        return Some((bits(entry.parse().ok()?), 0));
    };
    let address: IpAddr = address.parse().ok()?;
    let width: u32 = if address.is_ipv4() { 32 } else { 128 };
    Some((bits(address), width.checked_sub(length.parse().ok()?)?))
}

/// Some proxies add the client's port.
fn hop(entry: &[u8]) -> Option<IpAddr> {
    let entry = str::from_utf8(entry).ok()?.trim();
    entry.parse().ok().or_else(|| Some(entry.parse::<SocketAddr>().ok()?.ip()))
}

impl Proxies {
    pub fn new(setting: &str, entries: &[String]) -> Result<Self> {
        let read = |entry: &String| {
            range(entry.trim()).ok_or_else(|| {
                let problem = format!("{entry:?} is not an address, or a range such as 10.0.0.0/8");
                malformed(setting, &problem)
            })
        };
        entries.iter().map(read).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        let differs = |start: u128| start ^ bits(address);
        self.0.iter().any(|(start, free)| differs(*start).checked_shr(*free).unwrap_or(0) == 0)
    }

    /// Each proxy adds its caller on the right, so what lies left of the first stranger is hearsay.
    pub fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all(X_FORWARDED_FOR).into_iter().rev();
        let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
        let mut client = peer;
        while self.contains(client)
            && let Some(caller) = hops.next().and_then(hop)
        {
            client = caller;
        }
        client.to_canonical()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use proptest::prelude::*;

    use super::*;

    const SETTING: &str = "preview.trusted_proxies";

    #[test]
    fn a_range_holds_its_own_addresses_and_a_malformed_one_is_named() {
        let proxies = Proxies::new(SETTING, &["10.1.0.0/16".into(), "fd00::1".into()]).unwrap();
        for (address, is_listed) in [
            ("10.1.255.3", true),
            ("::ffff:10.1.0.1", true),
            ("fd00::1", true),
            ("10.2.0.1", false),
            ("fd00::2", false),
            ("::10.1.0.1", false),
        ] {
            assert_eq!(proxies.contains(address.parse().unwrap()), is_listed, "{address}");
        }
        for bad in ["proxy.example", "10.0.0.0/33", "10.0.0.0/", "*", ""] {
            let error = Proxies::new(SETTING, &[bad.into()]).unwrap_err();
            assert!(error.message.contains(SETTING), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_that_a_client_sends_changes_its_address(
            claimed in r"([0-9.:]{0,12}|10\.0\.0\.[1-9]|unknown)(, ?10\.0\.0\.[1-9]){0,2}",
            last: u8,
            on_one_line: bool,
        ) {
            let proxies = Proxies::new(SETTING, &["10.0.0.0/8".into()]).unwrap();
            let (client, proxy) = (IpAddr::from([192, 0, 2, last]), Ipv4Addr::new(10, 0, 0, 1).into());
            let sent = |lines: &[String]| -> HeaderMap {
                lines.iter().map(|line| (X_FORWARDED_FOR, line.parse().unwrap())).collect()
            };
            let lines = [claimed, format!("{client}:4711, 10.9.9.9")];
            prop_assert_eq!(proxies.client(client, &sent(&lines[..1])), client);
            let through = if on_one_line { sent(&[lines.join(",")]) } else { sent(&lines) };
            prop_assert_eq!(proxies.client(proxy, &through), client);
            prop_assert_eq!(Proxies::default().client(proxy, &through), proxy);
        }
    }
}
