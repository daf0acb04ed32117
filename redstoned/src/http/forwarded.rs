//! Finds the client behind a listed proxy, and holds it to the share of the listener that it would
//! have if it connected by itself (U7).

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;
use redstone_common::proxies::Proxies;
use redstone_common::{Code, Error, Result, lock};

use crate::network::Network;

pub struct Forwarded {
    proxies: Proxies,
    /// Requests, since a proxy's connection carries those of many clients.
    under_way: Mutex<HashMap<Network, usize>>,
    share: usize,
}

/// A forwarded request, which counts against its client until this is dropped.
pub struct Place {
    pub client: IpAddr,
    table: Arc<Forwarded>,
}

impl Forwarded {
    pub fn new(proxies: Proxies, max_connections: u32) -> Arc<Self> {
        Arc::new(Self { proxies, under_way: Mutex::default(), share: max_connections as usize / 4 })
    }

    /// Nothing, if the peer is the client.
    pub fn admit(self: &Arc<Self>, peer: IpAddr, headers: &HeaderMap) -> Result<Option<Place>> {
        let client = self.proxies.client(peer, headers);
        if client == peer {
            return Ok(None);
        }
        let mut under_way = lock(&self.under_way);
        let count = under_way.entry(Network::of(client)).or_default();
        if *count >= self.share {
            let message = format!("your address has {count} requests under way; let some finish");
            return Err(Error::new(Code::RateLimited, message));
        }
        *count += 1;
        Ok(Some(Place { client, table: self.clone() }))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut under_way = lock(&self.table.under_way);
        if let Entry::Occupied(mut count) = under_way.entry(Network::of(self.client)) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use redstone_common::proxies::X_FORWARDED_FOR;

    use super::*;

    #[test]
    fn each_client_of_a_listed_proxy_has_a_share_of_its_own() {
        let table = Forwarded::new(Proxies::new("proxies", &["10.0.0.1".into()]).unwrap(), 8);
        let ask = |peer: u8, client: &str| {
            let headers = HeaderMap::from_iter([(X_FORWARDED_FOR, client.parse().unwrap())]);
            table.admit([10, 0, 0, peer].into(), &headers)
        };
        let held = ["2001:db8::1", "2001:db8::2"].map(|client| ask(1, client).unwrap().unwrap());
        assert!(ask(1, "2001:db8::3").is_err());
        assert_eq!(ask(1, "192.0.2.1").unwrap().unwrap().client.to_string(), "192.0.2.1");
        assert!(ask(2, "2001:db8::3").unwrap().is_none());
        drop(held);
        assert!(lock(&table.under_way).is_empty());
    }
}
