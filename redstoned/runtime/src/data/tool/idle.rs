//! Keeps a data tool for a moment after its request, since a Data tab makes many.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::ids::VolumeId;
use redstone_common::lock;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::session::Session;
use crate::data::access::DataLease;

const IDLE: Duration = Duration::from_secs(15);
const MAX_IDLE: usize = 4;
/// Leaves most of a sandbox's hour for its last request.
const MAX_AGE: Duration = Duration::from_secs(5 * 60);

pub struct LeasedTool {
    pub session: Session,
    pub lease: Arc<DataLease>,
}

/// At most one for each volume. Taking one out ends the wait that would close it.
#[derive(Clone, Default)]
pub struct IdleTools(Arc<Mutex<HashMap<VolumeId, (LeasedTool, DropGuard)>>>);

impl IdleTools {
    pub(super) fn take(&self, volume: &VolumeId) -> Option<LeasedTool> {
        let mut idle = lock(&self.0);
        idle.remove(volume).map(|(tool, _)| tool).filter(|tool| tool.session.is_running())
    }

    pub(super) fn keep(&self, tool: LeasedTool) {
        let (mut idle, lease) = (lock(&self.0), tool.lease.clone());
        let Session { read_only, started, .. } = tool.session;
        if idle.len() >= MAX_IDLE || read_only || started.elapsed() > MAX_AGE {
            return;
        }
        let (this, taken) = (self.clone(), CancellationToken::new());
        idle.insert(lease.volume().clone(), (tool, taken.clone().drop_guard()));
        tokio::spawn(async move {
            taken.run_until_cancelled(tokio::time::timeout(IDLE, lease.recalled())).await;
            let mut idle = lock(&this.0);
            if !taken.is_cancelled() {
                idle.remove(lease.volume());
            }
        });
    }
}
