//! Gets each static release from redstoned once, and keeps it for as long as anything holds it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use redstone_common::{Daemon, Error, Result, blocking, lock, rpc};
use redstone_proto::previewd::SiteRequest;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{sleep, timeout};

use super::pack::{Pack, Packer};
use crate::owner::AppOwner;

const ASK_AGAIN: Duration = Duration::from_secs(1);
/// How many releases are fetched at a time before anybody has asked for them.
const AHEAD: usize = 2;

pub struct Copies {
    owner: AppOwner,
    held: Mutex<HashMap<String, Weak<SiteCopy>>>,
    ahead: Arc<Semaphore>,
}

pub struct SiteCopy {
    release: String,
    owner: AppOwner,
    pack: OnceCell<Arc<Pack>>,
}

impl Copies {
    pub fn new(owner: AppOwner) -> Self {
        Self { owner, held: Mutex::default(), ahead: Arc::new(Semaphore::new(AHEAD)) }
    }

    /// A new copy is fetched at once, so that it can be served while redstoned is away (L7).
    pub fn of(&self, release: &str) -> Arc<SiteCopy> {
        let mut held = lock(&self.held);
        if let Some(copy) = held.get(release).and_then(Weak::upgrade) {
            return copy;
        }
        let (owner, pack) = (self.owner.clone(), OnceCell::new());
        let copy = Arc::new(SiteCopy { release: release.into(), owner, pack });
        held.retain(|_, copy| copy.strong_count() > 0);
        held.insert(release.into(), Arc::downgrade(&copy));
        tokio::spawn(fetch_ahead(Arc::downgrade(&copy), self.ahead.clone()));
        copy
    }
}

async fn fetch_ahead(copy: Weak<SiteCopy>, ahead: Arc<Semaphore>) {
    for attempt in 0u32.. {
        let permit = ahead.acquire().await;
        let Some(copy) = copy.upgrade() else { return };
        let Err(error) = copy.pack().await else { return };
        if attempt == 0 {
            tracing::warn!(release = copy.release, "cannot get a static release: {error}");
        }
        drop((permit, copy));
        sleep(ASK_AGAIN * (attempt + 1).min(30)).await;
    }
}

impl SiteCopy {
    pub async fn pack(&self) -> Result<&Arc<Pack>> {
        self.pack.get_or_try_init(|| self.fetch()).await
    }

    pub async fn pack_within(&self, patience: Duration) -> Option<&Arc<Pack>> {
        let keep_asking = async {
            while self.pack().await.is_err() {
                sleep(ASK_AGAIN).await;
            }
        };
        if !self.pack.initialized() {
            let _ = Box::pin(timeout(patience, keep_asking)).await;
        }
        self.pack.get()
    }

    async fn fetch(&self) -> Result<Arc<Pack>> {
        let failed = |cause| Error::io("store a static release", cause);
        let request = SiteRequest { release_id: self.release.clone() };
        let mut chunks =
            rpc::reply(Daemon::Redstoned, self.owner.clone().read_site(request).await)?;
        let mut packer = Packer::new().map_err(failed)?;
        let next = |chunk: tonic::Result<_>| {
            rpc::reply(Daemon::Redstoned, chunk.map(tonic::Response::new))
        };
        while let Some(chunk) = next(chunks.message().await)? {
            packer = blocking(move || packer.add(chunk).map(|()| packer).map_err(failed)).await?;
        }
        blocking(move || packer.finish().map(Arc::new).map_err(failed)).await
    }
}
