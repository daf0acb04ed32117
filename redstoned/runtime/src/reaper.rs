//! Makes the engine agree with the record: removes what nothing tracks, and layers past the budget.

use std::time::Duration;

use redstone_common::Result;
use redstone_common::ids::{LayerId, SandboxId};

use crate::services::Services;

const ROUND: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

pub async fn run(services: &Services) {
    loop {
        match reap(services).await {
            Ok(()) => drop(tokio::time::timeout(ROUND, services.sandboxes.untidy.notified()).await),
            Err(error) => {
                tracing::debug!(%error, "cannot reap yet");
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}

/// A sandbox is tracked and a layer leased before either exists, so what is in the inventory and
/// is neither of these afterwards is an orphan.
async fn reap(services: &Services) -> Result<()> {
    let Services { sandboxes, layers, settings, .. } = services;
    let budget = u64::from(settings.sandbox.layers_mb) << 20;
    let recorded_before = layers.evict(budget).await?;
    let inventory = sandboxes.inventory().await?;
    let mut result = Ok(());

    let present = inventory.sandbox_ids.iter().filter_map(|id| id.parse::<SandboxId>().ok());
    for orphan in present.filter(|id| !sandboxes.is_tracked(id)) {
        tracing::info!(sandbox = %orphan, "removing an untracked sandbox");
        result = result.and(sandboxes.destroy(&orphan).await);
    }

    let present: Vec<LayerId> =
        inventory.layer_ids.iter().filter_map(|id| id.parse().ok()).collect();
    for lost in recorded_before.iter().filter(|id| !present.contains(id)) {
        layers.forget(lost).await?;
    }
    // In this order, since a new layer is recorded before its lease ends.
    let idle: Vec<_> = present.iter().filter(|id| !layers.is_leased(id)).collect();
    let recorded = layers.evict(budget).await?;
    for unwanted in idle.into_iter().filter(|id| !recorded.contains(id) && !layers.is_leased(id)) {
        tracing::info!(layer = %unwanted, "removing a layer");
        result = result.and(sandboxes.remove_layer(unwanted).await);
    }
    result
}
