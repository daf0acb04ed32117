//! Stops writers before the host's disk fills, and past a cap that the kernel does not keep.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use redstone_common::ids::VolumeId;
use redstone_common::{Code, Result, lock};

use super::content::Content;
use super::limits::Room;
use super::{Volumes, failure};
use crate::provider::Excess;
use crate::sandbox_spec::Form;

/// The next look comes before apps that write this fast could have used up the room.
const BYTES_PER_SECOND: f64 = 2e9;
const SOONEST: Duration = Duration::from_millis(100);
const LATEST: Duration = Duration::from_secs(2);
/// Measuring folders takes a sandbox. So between these, they are measured only if the host's free
/// space has moved by as much as they have left.
const MEASURE_FOLDERS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(30)];
/// Growth that does not count as writing: a journal's, or a database's housekeeping.
const SLACK: u64 = 1 << 20;

/// What is known of one volume that can be written.
#[derive(Clone, Copy, Debug, Default)]
struct Reading {
    used: u64,
    /// Written, but not yet on the host's disk.
    pending: u64,
    /// Unless the kernel keeps it.
    cap: Option<u64>,
    has_failed: bool,
}

struct Watched {
    reading: Reading,
    read_at: Instant,
    /// The value of [`Watch::churn`] at that time.
    churn: u64,
    /// Its size when it was last within all limits, or was first read.
    baseline: u64,
}

#[derive(Default)]
struct Watch {
    volumes: HashMap<VolumeId, Watched>,
    free: u64,
    /// The sum of all changes in free space.
    churn: u64,
}

/// Only a volume that grows loses its writers, so that a full one can still be read and trimmed.
fn judge(reading: Reading, baseline: u64, is_disk_low: bool) -> Option<Excess> {
    let has_grown = reading.used > baseline.saturating_add(SLACK);
    if reading.cap.is_some_and(|cap| reading.used > cap.max(baseline)) {
        Some(Excess::Volume)
    } else {
        (reading.has_failed || has_grown && is_disk_low).then_some(Excess::Disk)
    }
}

impl Volumes {
    pub(super) async fn watch(self: Arc<Self>) {
        let mut watch = Watch::default();
        loop {
            let headroom = self.look(&mut watch).await.unwrap_or(u64::MAX);
            let lasts = (headroom as f64 / BYTES_PER_SECOND).min(LATEST.as_secs_f64());
            tokio::time::sleep(Duration::from_secs_f64(lasts).max(SOONEST)).await;
        }
    }

    /// Returns how much more may be written.
    async fn look(&self, watch: &mut Watch) -> Result<u64> {
        let Room { free, reserve } = self.room()?;
        watch.churn = watch.churn.wrapping_add(watch.free.abs_diff(free));
        watch.free = free;
        let mut volumes = self.attached_volumes();
        volumes.retain(|volume| self.is_writable(volume));
        watch.volumes.retain(|volume, _| volumes.contains(volume));

        let mut reads = Vec::new();
        for volume in &volumes {
            reads.push(self.read(volume, watch, free < reserve));
        }
        let readings: Vec<_> = join_all(reads).await.into_iter().map(|it| it.ok()?).collect();
        let pending: u64 = readings.iter().flatten().map(|reading| reading.pending).sum();
        self.pending_bytes.store(pending, Relaxed);
        let headroom = free.saturating_sub(reserve + pending);
        for (volume, reading) in volumes.into_iter().zip(readings) {
            let Some(reading) = reading else { continue };
            let known = watch.volumes.get(&volume).map(|watched| watched.baseline);
            let mut baseline = known.unwrap_or_else(|| {
                let began_with = lock(&self.attached).get(&volume).map_or(0, |it| it.began_with);
                began_with.max(Content::live(&volume).disk_bytes())
            });
            let excess = judge(reading, baseline, headroom == 0);
            if let Some(excess) = excess {
                self.docker.stop_writers(&volume, excess).await?;
            }
            if excess.is_some() || headroom > 0 {
                baseline = reading.used;
            }
            let (read_at, churn) = (Instant::now(), watch.churn);
            watch.volumes.insert(volume, Watched { reading, read_at, churn, baseline });
        }
        Ok(headroom)
    }

    /// Nothing, if the volume need not be read now.
    async fn read(
        &self,
        volume: &VolumeId,
        watch: &Watch,
        is_low: bool,
    ) -> Result<Option<Reading>> {
        // One that is being copied must not hold up the others.
        let turn = tokio::time::timeout(SOONEST, self.turns.enter(volume)).await;
        if turn.is_err() || !self.is_writable(volume) {
            return Ok(None);
        }
        let (live, cap) = (Content::live(volume), self.cap_bytes());
        match live.form().map_err(failure)? {
            None => Ok(None),
            Some(Form::Image) => {
                let (usage, on_disk) = (self.disks.attach(volume).await?, live.disk_bytes());
                Ok(Some(Reading {
                    // The host pays for deleted files too, until the next trim.
                    used: usage.used_bytes.max(on_disk),
                    pending: usage.used_bytes.saturating_sub(on_disk),
                    cap: None,
                    has_failed: usage.failed,
                }))
            }
            Some(Form::Folders) => {
                if let Some(last) = watch.volumes.get(volume) {
                    let left = cap.saturating_sub(last.reading.used);
                    let may_be_past = is_low || watch.churn.wrapping_sub(last.churn) > left;
                    if last.read_at.elapsed() < MEASURE_FOLDERS[usize::from(!may_be_past)] {
                        return Ok(None);
                    }
                }
                let used = match self.measure_folders(&live).await {
                    // An app must not escape its cap with a tree that cannot be walked.
                    Err(error) if error.code == Code::LimitExceeded => u64::MAX,
                    measured => measured?,
                };
                Ok(Some(Reading { used, cap: Some(cap), ..Reading::default() }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn writers_are_stopped_when_they_grow_past_a_limit_and_only_then(
            used in 0..8 * SLACK,
            baseline in 0..8 * SLACK,
            cap in prop::option::of(0..8 * SLACK),
            is_disk_low: bool,
        ) {
            let reading = Reading { used, cap, ..Reading::default() };
            let (verdict, is_past_cap) = (judge(reading, baseline, is_disk_low), cap.is_some_and(|cap| used > cap));
            if used <= baseline || !is_disk_low && !is_past_cap {
                prop_assert_eq!(verdict, None);
            } else if is_past_cap {
                prop_assert_eq!(verdict, Some(Excess::Volume));
            } else if used > baseline + SLACK {
                prop_assert_eq!(verdict, Some(Excess::Disk));
            }
            let failed = Reading { has_failed: true, ..reading };
            prop_assert!(judge(failed, baseline, is_disk_low).is_some());
        }
    }
}
