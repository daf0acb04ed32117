//! An address that egressd may dial. The dialler takes nothing else, so what was checked is what is used.

use std::net::{IpAddr, SocketAddr};

use redstone_common::address::is_public;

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
