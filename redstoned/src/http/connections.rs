//! Shares the listener's places out, one for each connection or HTTP/2 stream, so that no address and no user can take them all (U7).

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redstone_common::ids::UserId;
use redstone_common::proxies::Proxies;
use redstone_common::{Code, Error, Result, lock};
use tokio_util::sync::CancellationToken;

use crate::network::Network;

const WARN_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Connections(Arc<Mutex<Table>>);

/// One client's connection or stream, which holds its place until it is closed or evicted.
#[derive(Clone)]
pub struct Connection {
    /// The client's: the other end, until `forwarded` has read a listed proxy's header.
    pub address: IpAddr,
    pub evicted: CancellationToken,
    number: u64,
    table: Connections,
}

/// A signed-in user's request. Its connection is not evicted while this lives.
pub struct OpenRequest(Connection);

struct Table {
    most: usize,
    proxies: Proxies,
    accepted: u64,
    open: HashMap<u64, Entry>,
    warned: Option<Instant>,
}

struct Entry {
    network: Network,
    serving: Option<UserId>,
    has_signed_in: bool,
    evicted: CancellationToken,
    /// The connection that this stream is on.
    carrier: Option<u64>,
    /// Those that are on this connection.
    streams: usize,
}

impl Connections {
    pub fn new(most: usize, proxies: Proxies) -> Self {
        let table = Table { most, proxies, accepted: 0, open: HashMap::new(), warned: None };
        Self(Arc::new(Mutex::new(table)))
    }

    pub fn admit(&self, address: IpAddr) -> Option<Connection> {
        let table = &mut *lock(&self.0);
        table.make_room(address)?;
        Some(self.enter(table, address, None))
    }

    fn enter(&self, table: &mut Table, address: IpAddr, carrier: Option<u64>) -> Connection {
        table.accepted += 1;
        let (number, evicted) = (table.accepted, CancellationToken::new());
        let carrying = carrier.and_then(|carrier| table.open.get(&carrier));
        let entry = Entry {
            network: Network::of(address),
            serving: None,
            has_signed_in: carrying.is_some_and(|carrier| carrier.has_signed_in),
            evicted: evicted.clone(),
            carrier,
            streams: 0,
        };
        table.open.insert(number, entry);
        Connection { address, evicted, number, table: self.clone() }
    }
}

impl Table {
    /// A connection leaves its place to its streams while it has any.
    fn places(&self) -> impl Iterator<Item = (&u64, &Entry)> {
        self.open.iter().filter(|(_, entry)| entry.streams == 0)
    }

    /// When the listener or the address's share of it is full, a place that is serving no user makes
    /// way. If there is none, the newcomer is refused.
    fn make_room(&mut self, address: IpAddr) -> Option<()> {
        let network = Network::of(address);
        // A proxy speaks for everybody.
        let is_proxy = network.is_loopback() || self.proxies.contains(address);
        let share = if is_proxy { self.most } else { self.most / 4 };
        let is_over_share = self.places().filter(|(_, e)| e.network == network).count() >= share;
        if is_over_share || self.places().count() >= self.most {
            self.warn(address);
            self.evict(is_over_share.then_some(network))?;
        }
        Some(())
    }

    /// Strangers go first; of those, the oldest of the network that has the most places.
    fn evict(&mut self, among: Option<Network>) -> Option<()> {
        let mut counts = HashMap::<_, usize>::new();
        self.places().for_each(|(_, entry)| *counts.entry(entry.network).or_default() += 1);
        let idle = self.places().filter(|(_, entry)| {
            entry.serving.is_none() && among.is_none_or(|network| network == entry.network)
        });
        let (&number, _) = idle.min_by_key(|(number, entry)| {
            (entry.has_signed_in, Reverse(counts[&entry.network]), **number)
        })?;
        let entry = self.remove(number)?;
        entry.evicted.cancel();
        // Its connection would otherwise take the place back.
        if let Some(carrier) = entry.carrier
            && self.open.get(&carrier).is_some_and(|carrier| carrier.streams == 0)
        {
            self.remove(carrier)?.evicted.cancel();
        }
        Some(())
    }

    fn remove(&mut self, number: u64) -> Option<Entry> {
        let entry = self.open.remove(&number)?;
        if let Some(carrier) = entry.carrier.and_then(|carrier| self.open.get_mut(&carrier)) {
            carrier.streams -= 1;
            carrier.has_signed_in |= entry.has_signed_in;
        }
        Some(entry)
    }

    fn warn(&mut self, address: IpAddr) {
        if self.warned.is_none_or(|then| then.elapsed() >= WARN_EVERY) {
            self.warned = Some(Instant::now());
            tracing::warn!(%address, "too many connections; closing idle ones (api.max_connections)");
        }
    }
}

impl Connection {
    /// A place for one of this connection's streams.
    pub fn admit_stream(&self) -> Option<Connection> {
        let table = &mut *lock(&self.table.0);
        table.open.get_mut(&self.number)?.streams += 1;
        if table.make_room(self.address).is_none() {
            table.open.get_mut(&self.number)?.streams -= 1;
            return None;
        }
        Some(self.table.enter(table, self.address, Some(self.number)))
    }

    /// A user may have three quarters of the places that other users' requests leave free.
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
        lock(&self.table.0).remove(self.number);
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
        let (table, user) = (Connections::new(8, Proxies::default()), UserId::random());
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

    #[test]
    fn streams_count_against_the_share_of_their_address_unless_it_is_a_listed_proxy() {
        let proxies = Proxies::new("api.trusted_proxies", &["192.0.2.9".into()]).unwrap();
        for (address, most) in [("192.0.2.1", 2), ("192.0.2.9", 6)] {
            let (table, user) = (Connections::new(8, proxies.clone()), UserId::random());
            let connection = admit(&table, address);
            let serve = |_| connection.admit_stream()?.serve(&user).ok();
            let requests = Vec::from_iter((0..8).filter_map(serve));
            assert_eq!(requests.len(), most, "{address}");
            requests.iter().for_each(|request| request.0.close());
            assert!(serve(0).is_some());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn neither_strangers_nor_one_user_shut_another_user_out(
            arrivals in prop::collection::vec((0..6u8, any::<bool>(), 0..4usize), 0..120),
        ) {
            let (table, greedy, mut requests) = (Connections::new(16, Proxies::default()), UserId::random(), Vec::new());
            for (host, signs_in, streams) in arrivals {
                let address = if host == 0 { [127, 0, 0, 1] } else { [192, 0, 2, host] };
                let Some(connection) = table.admit(address.into()) else { continue };
                let mut places = Vec::from_iter((0..streams).filter_map(|_| connection.admit_stream()));
                places.extend((streams == 0).then(|| connection.clone()));
                // Only the last signs in, so strangers' streams share a connection with a user's.
                let last = places.last().filter(|_| signs_in);
                let request = last.and_then(|place| place.serve(&greedy).ok());
                requests.extend(request.map(|request| (request, connection)));
                prop_assert!(lock(&table.0).places().count() <= 16);
            }
            prop_assert!(admit(&table, "127.0.0.1").serve(&UserId::random()).is_ok());
            prop_assert!(requests.iter().all(|(request, connection)| {
                !request.0.evicted.is_cancelled() && !connection.evicted.is_cancelled()
            }), "a request under way was cut");
        }
    }
}
