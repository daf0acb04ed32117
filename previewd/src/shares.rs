//! Keeps one client address from taking all of a published app's slots, or all of its queue (L7).

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Weak};

use redstone_common::lock;
use tokio::sync::Semaphore;

use crate::clients;
use crate::limits::Limits;
use crate::pages::Page;

/// Each request holds one reference to its network's share, which is how they are counted.
#[derive(Default)]
pub struct Shares(Mutex<HashMap<IpAddr, Weak<Semaphore>>>);

impl Shares {
    /// Half of the slots, for one more request to wait for. Nothing for a client that is not limited.
    pub fn of(&self, client: IpAddr, limits: &Limits) -> Result<Option<Arc<Semaphore>>, Page> {
        let Some(network) = clients::network(client) else { return Ok(None) };
        let mut shares = lock(&self.0);
        if let Some(share) = shares.get(&network).and_then(Weak::upgrade) {
            let most = (limits.requests + limits.queued).div_ceil(2);
            return if Arc::strong_count(&share) > most {
                Err(Page::Busy)
            } else {
                Ok(Some(share))
            };
        }
        shares.retain(|_, share| share.strong_count() > 0);
        let share = Arc::new(Semaphore::new(limits.requests.div_ceil(2)));
        shares.insert(network, Arc::downgrade(&share));
        Ok(Some(share))
    }
}
