//! Shares the listener's connections out, so that no address and no user can take them all (U7).

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redstone_common::ids::UserId;
use redstone_common::{Code, Error, Result, lock};
use tokio_util::sync::CancellationToken;

use crate::network::Network;

const WARN_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Connections(Arc<Mutex<Table>>);

/// One client's connection, which holds its place until it is closed or evicted.
#[derive(Clone)]
pub struct Connection {
    /// Of the other end. No forwarding header is believed.
    pub address: IpAddr,
    pub evicted: CancellationToken,
    number: u64,
    table: Connections,
}

/// A signed-in user's request. Its connection is not evicted while this lives.
pub struct OpenRequest(Connection);

struct Table {
    most: usize,
    accepted: u64,
    open: HashMap<u64, Entry>,
    warned: Option<Instant>,
}

struct Entry {
    network: Network,
    serving: Option<UserId>,
    has_signed_in: bool,
    evicted: CancellationToken,
}

impl Connections {
    pub fn new(most: usize) -> Self {
        Self(Arc::new(Mutex::new(Table { most, accepted: 0, open: HashMap::new(), warned: None })))
    }

    /// When the listener or the address's share of it is full, a connection that is serving no
    /// user makes way. If there is none, the newcomer is refused.
    pub fn admit(&self, address: IpAddr) -> Option<Connection> {
        let (table, network) = (&mut *lock(&self.0), Network::of(address));
        // A proxy on this host speaks for everybody.
        let share = if network.is_loopback() { table.most } else { table.most / 4 };
        let is_over_share = table.open.values().filter(|e| e.network == network).count() >= share;
        if is_over_share || table.open.len() >= table.most {
            table.warn(address);
            table.evict(is_over_share.then_some(network))?;
        }
        table.accepted += 1;
        let (number, evicted) = (table.accepted, CancellationToken::new());
        let entry =
            Entry { network, serving: None, has_signed_in: false, evicted: evicted.clone() };
        table.open.insert(number, entry);
        Some(Connection { address, evicted, number, table: self.clone() })
    }
}

impl Table {
    /// Strangers go first; of those, the oldest of the network that has the most connections.
    fn evict(&mut self, among: Option<Network>) -> Option<()> {
        let mut counts = HashMap::<_, usize>::new();
        self.open.values().for_each(|entry| *counts.entry(entry.network).or_default() += 1);
        let idle = self.open.iter().filter(|(_, entry)| {
            entry.serving.is_none() && among.is_none_or(|network| network == entry.network)
        });
        let (&number, _) = idle.min_by_key(|(number, entry)| {
            (entry.has_signed_in, Reverse(counts[&entry.network]), **number)
        })?;
        self.open.remove(&number).map(|entry| entry.evicted.cancel())
    }

    fn warn(&mut self, address: IpAddr) {
        if self.warned.is_none_or(|then| then.elapsed() >= WARN_EVERY) {
            self.warned = Some(Instant::now());
            tracing::warn!(%address, "too many connections; closing idle ones (api.max_connections)");
        }
    }
}

impl Connection {
    /// A user may have three quarters of the connections that other users' requests leave free.
    pub fn serve(&self, user: &UserId) -> Result<OpenRequest> {
        let table = &mut *lock(&self.table.0);
        let users = || table.open.values().filter_map(|entry| entry.serving.as_ref());
        let own = users().filter(|other| *other == user).count();
        let left_by_others = table.most - (users().count() - own);
        if own * 4 >= left_by_others * 3 {
            let message = format!("you have {own} requests under way; let some of them finish");
            return Err(Error::new(Code::RateLimited, message));
        }
        if let Some(entry) = table.open.get_mut(&self.number) {
            (entry.serving, entry.has_signed_in) = (Some(user.clone()), true);
        }
        Ok(OpenRequest(self.clone()))
    }

    pub fn close(&self) {
        lock(&self.table.0).open.remove(&self.number);
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        if let Some(entry) = lock(&self.0.table.0).open.get_mut(&self.0.number) {
            entry.serving = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn admit(table: &Connections, address: &str) -> Connection {
        table.admit(address.parse().unwrap()).unwrap()
    }

    #[test]
    fn an_address_has_only_its_share_of_the_connections() {
        let (table, user) = (Connections::new(8), UserId::random());
        let own = ["2001:db8::1", "2001:db8::2"].map(|address| admit(&table, address));
        let requests = own.each_ref().map(|connection| connection.serve(&user).unwrap());
        assert!(table.admit("2001:db8::3".parse().unwrap()).is_none());
        let other = admit(&table, "2001:db8:0:1::1");
        drop(requests);
        let newest = admit(&table, "2001:db8::3");
        assert!(own[0].evicted.is_cancelled() && !other.evicted.is_cancelled());
        [&own[1], &other, &newest].into_iter().for_each(Connection::close);
        assert!(lock(&table.0).open.is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn neither_strangers_nor_one_user_shut_another_user_out(
            arrivals in prop::collection::vec((0..6u8, any::<bool>()), 0..120),
        ) {
            let (table, greedy, mut requests) = (Connections::new(16), UserId::random(), Vec::new());
            for (host, signs_in) in arrivals {
                let address = if host == 0 { [127, 0, 0, 1] } else { [192, 0, 2, host] };
                let connection = table.admit(address.into()).filter(|_| signs_in);
                requests.extend(connection.and_then(|connection| connection.serve(&greedy).ok()));
                prop_assert!(lock(&table.0).open.len() <= 16);
            }
            prop_assert!(admit(&table, "127.0.0.1").serve(&UserId::random()).is_ok());
            prop_assert!(requests.iter().all(|request| !request.0.evicted.is_cancelled()));
        }
    }
}
