//! Reads how a container ended, from the state that the engine has recorded.

use std::time::Duration;

use bollard::models::ContainerState;
use redstone_common::Result;

const KILLED: i64 = 128 + 9;
const LOOKS: u32 = 20;
const PAUSE: Duration = Duration::from_millis(50);

/// With cgroup v2 the engine hears of the exit and of the kernel's kill by separate ways, and in
/// either order. No event says that there was no such kill, so the state is watched for a moment.
pub async fn settled<Inspection: Future<Output = Result<ContainerState>>>(
    inspect: impl Fn() -> Inspection,
    has_cgroup_v2: bool,
) -> Result<ContainerState> {
    let mut state = inspect().await?;
    for _ in 0..LOOKS {
        if !has_cgroup_v2 || state.exit_code != Some(KILLED) || state.oom_killed == Some(true) {
            break;
        }
        tokio::time::sleep(PAUSE).await;
        // It may have been removed meanwhile.
        let Ok(later) = inspect().await else { break };
        state = later;
    }
    Ok(state)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Whether it is put down to memory, and after how many looks.
    async fn verdict(exit_code: i64, known_at_look: u32) -> (bool, u32) {
        let looks = Cell::new(0);
        let inspect = || async {
            looks.set(looks.get() + 1);
            let (exit_code, oom_killed) = (Some(exit_code), Some(looks.get() >= known_at_look));
            Ok(ContainerState { exit_code, oom_killed, ..Default::default() })
        };
        (settled(inspect, true).await.unwrap().oom_killed == Some(true), looks.get())
    }

    #[tokio::test]
    async fn a_kill_for_memory_counts_even_if_the_engine_hears_of_it_after_the_exit() {
        assert_eq!(verdict(KILLED, 1).await, (true, 1));
        assert_eq!(verdict(KILLED, 3).await, (true, 3));
        assert_eq!(verdict(KILLED, u32::MAX).await, (false, LOOKS + 1));
        assert_eq!(verdict(1, u32::MAX).await, (false, 1));
    }
}
