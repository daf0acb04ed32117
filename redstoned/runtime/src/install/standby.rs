//! Orders the sandboxes of an install that is likely to come.

use std::time::Duration;

use redstone_workspace::Project;

use super::{Reading, sealing};
use crate::services::Services;
use crate::standbys::{AFTER_A_JOB, Order};

/// For the project's next change of packages, if that would start from a layer.
pub async fn order_a_standby(
    services: &Services,
    project: &Project,
    pause: Duration,
) -> Option<()> {
    let reading = Reading::of(services, project).await.ok()?;
    let root = reading.roots.last()?;
    let parent = match root.own_parent(services, project).await.ok()? {
        Some(own) => own,
        None => root.shared_parent(services).await.ok()??,
    };
    let install = sealing::config(Some(project.id()), &root.survey, Some(&parent), false);
    services.standbys.order(Order::Install(install), Some(parent), pause);
    Some(())
}

/// For whichever project next installs upon this starter's layer, once there is one. Call it again
/// and again, each time with what it gave last.
pub async fn keep_one_in_the_pool(
    services: &Services,
    starter: &Reading,
    last: Option<Order>,
) -> Option<Order> {
    let standbys = &services.standbys;
    if !standbys.has_memory() || last.as_ref().is_some_and(|order| standbys.has(order)) {
        return last;
    }
    let layer = starter.shared_layer(services).await.ok()??;
    let order = Order::Install(sealing::config(None, &starter.survey, Some(&layer), false));
    // The install that took the last one is probably still running.
    let pause = if last.is_some() { AFTER_A_JOB } else { Duration::ZERO };
    standbys.order(order.clone(), Some(layer), pause);
    Some(order)
}
