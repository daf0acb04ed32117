//! Makes a backup whenever the folder's newest is old enough, and says how that is going.
//!
//! The folder is the only record, so no restart and no restore can leave a wrong one.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::config::Backup;
use redstone_common::launch::BackupFolder;
use redstone_common::metrics::Metric;
use redstone_common::{Code, Error, Result, blocking, lock};

use super::archive::Written;
use super::folder::{Folder, Stored};

/// So that a file that was removed by hand is missed, and a change of the clock is followed.
const LOOK_EVERY_S: i64 = 60;
const RETRY_AFTER_S: i64 = 5 * 60;
/// How late a backup may be before it is called old, unless half of the interval is longer.
const LEAST_GRACE_S: i64 = 10 * 60;

#[derive(Clone, Default)]
pub struct Schedule(Arc<Mutex<Report>>);

#[derive(Clone, Default)]
pub struct Report {
    /// Empty if the folder could not be opened.
    pub folder: String,
    /// Newest first.
    pub files: Vec<Stored>,
    /// Why the last attempt failed.
    pub failure: Option<String>,
    /// When this process began to make backups. It has none if they are off.
    since: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Off,
    Pending,
    Ok,
    Incomplete,
    Old,
    Failed,
}

impl Schedule {
    pub fn report(&self) -> Report {
        lock(&self.0).clone()
    }

    /// Goes on in the background for as long as the process lives.
    pub fn start(
        &self,
        given: Result<BackupFolder<Arc<OwnedFd>>, String>,
        settings: Backup,
        write: impl Fn(&mut dyn Write) -> Result<Written> + Clone + Send + 'static,
    ) {
        lock(&self.0).since = Some(now());
        let opened = given.and_then(|given| {
            lock(&self.0).folder = given.path;
            given.handle.try_clone().map_err(|cause| cause.to_string())
        });
        let folder = match opened {
            Ok(handle) => Arc::new(Folder::new(handle)),
            Err(why) => return self.fail(why),
        };
        let (schedule, every) = (self.clone(), settings.every.seconds as i64);
        tokio::spawn(async move {
            loop {
                let (turn, folder, write) = (schedule.clone(), folder.clone(), write.clone());
                let keep = settings.keep as usize;
                let wait = match blocking(move || turn.take_turn(&folder, every, keep, write)).await
                {
                    Ok(wait) => wait.min(LOOK_EVERY_S),
                    Err(error) => {
                        schedule.fail(error.message);
                        every.min(RETRY_AFTER_S)
                    }
                };
                tokio::time::sleep(Duration::from_secs(wait.max(1) as u64)).await;
            }
        });
    }

    /// Makes a backup if one is due, and returns the seconds until the next is. Blocks.
    fn take_turn(
        &self,
        folder: &Folder,
        every: i64,
        keep: usize,
        write: impl FnOnce(&mut dyn Write) -> Result<Written>,
    ) -> Result<i64> {
        folder.discard_draft();
        let (files, begun) = (folder.list()?, now());
        let (due, has_failed) = {
            let mut report = lock(&self.0);
            report.files = files;
            (report.newest(begun).map_or(begun, |last| last.at + every), report.failure.is_some())
        };
        if begun < due && !has_failed {
            return Ok(due - begun);
        }
        let stored = folder.add(begun, |sink| {
            let written = write(sink)?;
            written.notices.iter().for_each(|text| tracing::warn!("{}", text.escape_debug()));
            // The engine may only have been late or stopping, so the first such backup is not kept.
            if written.is_partial && !has_failed {
                let why = "an app's data could not be exported; the service's log names the app";
                return Err(Error::new(Code::Unavailable, why));
            }
            Ok(written.is_partial)
        })?;
        tracing::info!(file = stored.name(), bytes = stored.bytes, "made a scheduled backup");
        Metric::Backups.count(if stored.is_partial { "partial" } else { "ok" });
        if let Err(error) = folder.retain(stored, keep) {
            tracing::warn!("{error}");
        }
        let files = folder.list()?;
        let mut report = lock(&self.0);
        (report.files, report.failure) = (files, None);
        // One that takes longer than the interval must still leave the host some rest.
        Ok((begun + every - now()).max(every / 2))
    }

    fn fail(&self, why: String) {
        tracing::warn!("a scheduled backup failed: {why}");
        Metric::Backups.count("failed");
        lock(&self.0).failure = Some(why);
    }
}

impl Report {
    /// One that is dated in the future must not put off the next.
    pub fn newest(&self, now: i64) -> Option<Stored> {
        self.files.iter().copied().find(|one| one.at <= now)
    }

    pub fn health(&self, every: i64, now: i64) -> Health {
        let Some(since) = self.since else { return Health::Off };
        let newest = self.newest(now);
        let due = newest.map_or(since, |newest| newest.at + every);
        match newest {
            _ if self.failure.is_some() => Health::Failed,
            _ if now > due + LEAST_GRACE_S.max(every / 2) => Health::Old,
            None => Health::Pending,
            Some(newest) if newest.is_partial => Health::Incomplete,
            Some(_) => Health::Ok,
        }
    }
}

impl Health {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Pending => "pending",
            Self::Ok => "ok",
            Self::Incomplete => "incomplete",
            Self::Old => "old",
            Self::Failed => "failed",
        }
    }
}

fn now() -> i64 {
    redstone_store::now() / 1000
}

#[cfg(test)]
mod tests {
    use redstone_workspace::backup::Writer;

    use super::*;

    const DAY: i64 = 86_400;

    #[test]
    fn a_backup_is_old_once_the_next_is_well_overdue() {
        let stored = |at, is_partial| Stored { at, is_partial, bytes: 1 };
        let health = |files: &[Stored], now| {
            Report { files: files.into(), since: Some(0), ..Report::default() }.health(DAY, now)
        };
        assert_eq!(Report::default().health(DAY, 9 * DAY), Health::Off);
        assert_eq!([health(&[], 60), health(&[], DAY)], [Health::Pending, Health::Old]);
        assert_eq!(health(&[stored(0, false)], DAY + 3600), Health::Ok);
        assert_eq!(health(&[stored(0, false)], 2 * DAY), Health::Old);
        assert_eq!(health(&[stored(9 * DAY, false), stored(0, false)], 2 * DAY), Health::Old);
        assert_eq!(health(&[stored(1, true), stored(0, false)], 2), Health::Incomplete);
    }

    #[test]
    fn a_partial_backup_is_kept_only_at_the_second_attempt_and_none_is_made_early() {
        let (place, schedule) = (tempfile::tempdir().unwrap(), Schedule::default());
        let folder = Folder::new(std::fs::File::open(&place).unwrap().into());
        let partial = |sink: &mut dyn Write| {
            Writer::new(sink)?.finish().map(|_| Written { notices: Vec::new(), is_partial: true })
        };
        schedule.fail(schedule.take_turn(&folder, DAY, 1, partial).unwrap_err().message);
        assert!(folder.list().unwrap().is_empty());
        schedule.take_turn(&folder, DAY, 1, partial).unwrap();
        let report = schedule.report();
        assert!(report.failure.is_none() && report.files[0].is_partial);
        assert!(schedule.take_turn(&folder, DAY, 1, |_| unreachable!()).unwrap() > DAY / 2);
    }
}
