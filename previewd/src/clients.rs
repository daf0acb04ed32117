//! Keeps one client address from using up the listener (L7).
//!
//! Until the operator lists proxies, any address may be one, with all of the previews' visitors behind
//! it. So previews then have no rate, and an address past its limit gets spare places, which serve
//! only previews and never come out of the listener's last quarter.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redstone_common::proxies::Proxies;
use redstone_common::{config, lock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How much of its rate a client can save up. A dev server's page is thousands of requests at once.
const BURST: Duration = Duration::from_secs(10);

type Counts = Arc<Mutex<HashMap<IpAddr, usize>>>;

pub struct Clients {
    pub proxies: Proxies,
    slots: Arc<Semaphore>,
    open: Counts,
    most_open: usize,
    /// How many slots a spare place must leave free.
    reserve: usize,
    /// What one request costs.
    interval: Duration,
    rates: Mutex<Rates>,
}

#[derive(Default)]
struct Rates {
    /// When each client will have paid for its requests so far.
    paid_at: HashMap<IpAddr, Instant>,
    prune_at: usize,
}

/// One of `max_connections`, held by a connection or by an HTTP/2 stream.
pub struct Place {
    _slot: OwnedSemaphorePermit,
    counted: Option<(Counts, IpAddr)>,
    pub is_spare: bool,
}

/// An IPv4 address, or the /64 of an IPv6 one, all of which one subscriber has. Nothing for this host.
pub fn network(address: IpAddr) -> Option<IpAddr> {
    match address.to_canonical() {
        IpAddr::V4(Ipv4Addr::LOCALHOST) | IpAddr::V6(Ipv6Addr::LOCALHOST) => None,
        IpAddr::V6(address) => Some(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
        address => Some(address),
    }
}

impl Clients {
    pub fn new(settings: &config::Preview, proxies: Proxies) -> Self {
        let most_open = settings.client_connections.min(settings.max_connections / 4).max(1);
        Self {
            proxies,
            slots: Arc::new(Semaphore::new(settings.max_connections as usize)),
            open: Counts::default(),
            most_open: most_open as usize,
            reserve: settings.max_connections as usize / 4,
            interval: Duration::from_secs(1) / settings.client_rate.max(1),
            rates: Mutex::default(),
        }
    }

    /// Waits until the listener has room for another connection.
    pub async fn slot(&self) -> Option<OwnedSemaphorePermit> {
        self.slots.clone().acquire_owned().await.ok()
    }

    pub fn admit_connection(&self, peer: IpAddr, slot: OwnedSemaphorePermit) -> Option<Place> {
        self.admit(peer, slot, self.most_open)
    }

    /// Streams may go past the limit on connections, or a client at that limit could ask for nothing.
    pub fn admit_stream(&self, peer: IpAddr) -> Option<Place> {
        self.admit(peer, self.slots.clone().try_acquire_owned().ok()?, 2 * self.most_open)
    }

    fn admit(&self, peer: IpAddr, slot: OwnedSemaphorePermit, most: usize) -> Option<Place> {
        let network = network(peer).filter(|_| !self.proxies.contains(peer));
        let mut is_spare = false;
        if let Some(network) = network {
            let mut open = lock(&self.open);
            let count = open.entry(network).or_default();
            is_spare = *count >= most;
            let can_spare =
                self.proxies.is_empty() && self.slots.available_permits() >= self.reserve;
            if is_spare && !can_spare {
                return None;
            }
            *count += 1;
        }
        let counted = network.map(|network| (self.open.clone(), network));
        Some(Place { _slot: slot, counted, is_spare })
    }

    /// Whether a request that came on `place` is answered.
    pub fn serves(&self, place: &Place, client: IpAddr, is_preview: bool, now: Instant) -> bool {
        (is_preview && self.proxies.is_empty())
            || (!place.is_spare && self.admit_request(client, now))
    }

    /// Whether the client is within its rate, in which case this request now counts.
    fn admit_request(&self, client: IpAddr, now: Instant) -> bool {
        let Some(network) = network(client) else { return true };
        let Rates { paid_at, prune_at } = &mut *lock(&self.rates);
        if paid_at.len() >= *prune_at {
            paid_at.retain(|_, at| *at > now);
            *prune_at = 2 * paid_at.len() + 64;
        }
        let at = paid_at.entry(network).or_insert(now);
        let next = now.max(*at) + self.interval;
        let is_within = next <= now + BURST;
        if is_within {
            *at = next;
        }
        is_within
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some((open, network)) = &self.counted
            && let Entry::Occupied(mut count) = lock(open).entry(*network)
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_network_gets_its_burst_then_its_rate_and_costs_no_other_anything(
            client_rate in prop::sample::select(vec![1, 2, 5, 20]),
            hosts: [u64; 3],
        ) {
            let settings = config::Preview { client_rate, ..Default::default() };
            let (clients, now) = (Clients::new(&settings, Proxies::default()), Instant::now());
            let admitted = |prefix: u128, host: u64, at| {
                let address = Ipv6Addr::from_bits((prefix << 64) | u128::from(host)).into();
                (0..1000).filter(|_| clients.admit_request(address, at)).count() as u32
            };
            prop_assert_eq!(admitted(1, hosts[0], now), 10 * client_rate);
            prop_assert_eq!(admitted(1, hosts[1], now), 0);
            prop_assert_eq!(admitted(2, hosts[0], now), 10 * client_rate);
            prop_assert_eq!(admitted(1, hosts[2], now + Duration::from_secs(1)), client_rate);
            prop_assert_eq!(admitted(0, 1, now), 1000);
        }
    }
}
