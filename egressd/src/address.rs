//! Which IP addresses egressd may dial.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// An address that may be dialled. The dialler takes nothing else, so what was checked is what is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckedAddr(SocketAddr);

impl CheckedAddr {
    pub(crate) fn public(address: IpAddr, port: u16) -> Option<Self> {
        is_public(address).then_some(Self(SocketAddr::new(address, port)))
    }

    /// For a host that the settings name exactly: a mirror, the model server or the upstream proxy.
    pub(crate) fn trusted_by_operator(address: IpAddr, port: u16) -> Self {
        Self(SocketAddr::new(address, port))
    }

    pub fn get(self) -> SocketAddr {
        self.0
    }
}

const SPECIAL_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),        // this network
    ([10, 0, 0, 0], 8),       // private
    ([100, 64, 0, 0], 10),    // carrier-grade NAT
    ([127, 0, 0, 0], 8),      // loopback
    ([168, 63, 129, 16], 32), // Azure's host agent, on an address that looks public
    ([169, 254, 0, 0], 16),   // link-local, and so most metadata services
    ([172, 16, 0, 0], 12),    // private
    ([192, 0, 0, 0], 24),     // protocol assignments
    ([192, 0, 2, 0], 24),     // documentation
    ([192, 88, 99, 0], 24),   // 6to4 relays
    ([192, 168, 0, 0], 16),   // private
    ([198, 18, 0, 0], 15),    // benchmarking
    ([198, 51, 100, 0], 24),  // documentation
    ([203, 0, 113, 0], 24),   // documentation
    ([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

/// Whether an address is public unicast.
pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let within = |(network, prefix): &([u8; 4], u32)| {
        (address.to_bits() ^ u32::from_be_bytes(*network)).leading_zeros() >= *prefix
    };
    !SPECIAL_V4.iter().any(within)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = Ipv4Addr::from_bits(address.to_bits() as u32);
    match address.segments() {
        // Mapped, and NAT64, which is how a host with only IPv6 reaches most of the internet.
        [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public_v4(embedded),
        // Protocol assignments (Teredo among them), documentation and 6to4.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] | [0x2002, ..] => false,
        // ISATAP, which tunnels to the address in its last bits.
        [0x2000..0x4000, _, _, _, 0 | 0x200, 0x5efe, ..] => is_public_v4(embedded),
        [0x2000..0x4000, ..] => true,
        _ => false,
    }
}

/// Whether a mirror can be at an address. Link-local ones are where metadata services live.
pub fn can_be_pinned(address: IpAddr) -> bool {
    match address.to_canonical() {
        address if address.is_unspecified() || address.is_multicast() => false,
        IpAddr::V4(address) => !address.is_link_local() && !address.is_broadcast(),
        IpAddr::V6(address) => !address.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_public_unicast_addresses_are_public() {
        let special = "0.0.0.0 10.1.2.3 100.64.0.0 100.127.255.255 127.0.0.1 168.63.129.16 \
            169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1 \
            240.0.0.1 255.255.255.255 :: ::1 ::8.8.8.8 ::ffff:10.0.0.1 ::ffff:0:8.8.8.8 \
            64:ff9b::127.0.0.1 64:ff9b:1::8.8.8.8 100::1 2001::1 2001:db8::1 2002:a00:1:: 3fff::1 \
            2600::5efe:10.0.0.1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        let public = "1.1.1.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 \
            ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2001:200::1 2606:4700::1";
        for (list, expected) in [(special, false), (public, true)] {
            for address in list.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_ipv6_form_makes_a_special_address_public(range in 0..SPECIAL_V4.len(), host: u32) {
            let (network, prefix) = SPECIAL_V4[range];
            let bits = u32::from_be_bytes(network) | host.checked_shr(prefix).unwrap_or(0);
            prop_assert!(!is_public(Ipv4Addr::from_bits(bits).into()));
            for form in ["::", "::ffff:0:0", "::ffff:0:0:0", "64:ff9b::", "64:ff9b:1::", "2001::"] {
                let form: Ipv6Addr = form.parse().unwrap();
                let address = Ipv6Addr::from_bits(form.to_bits() | u128::from(bits));
                prop_assert!(!is_public(address.into()), "{address}");
            }
        }

        #[test]
        fn nothing_that_the_standard_library_calls_special_is_public(v4: u32, v6: u128) {
            let (v4, v6) = (Ipv4Addr::from_bits(v4), Ipv6Addr::from_bits(v6));
            let special = v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_multicast();
            prop_assert!(!(special && is_public(v4.into())));
            let special = v6.is_unique_local() || v6.is_unicast_link_local() || v6.is_multicast();
            prop_assert!(!(special && is_public(v6.into())));
        }
    }
}
