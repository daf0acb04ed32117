//! Touches again the files whose edit a dev server's watcher may have missed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep_until};

/// File watchers drop a change that closely follows another to the same file. Such a file is
/// touched again once this long has passed without an edit.
const WATCHER_PAUSE: Duration = Duration::from_millis(300);

pub struct MissedEdits {
    /// Files edited without a pause.
    burst: BTreeSet<PathBuf>,
    repeated: BTreeSet<PathBuf>,
    burst_ends: Instant,
    /// A server that is starting may have read a file that it does not watch yet.
    is_starting: bool,
    unwatched: BTreeSet<PathBuf>,
    /// From `listening.cjs`. A server that restarts in its own process listens anew.
    listens: Signal,
    watches: Signal,
}

impl MissedEdits {
    /// For a server that is about to start.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            burst: BTreeSet::new(),
            repeated: BTreeSet::new(),
            burst_ends: Instant::now(),
            is_starting: true,
            unwatched: BTreeSet::new(),
            listens: signal(SignalKind::user_defined1())?,
            watches: signal(SignalKind::user_defined2())?,
        })
    }

    pub fn note(&mut self, changed: BTreeSet<PathBuf>) {
        if self.is_starting {
            self.unwatched.extend(changed.iter().cloned());
        }
        self.repeated.extend(self.burst.intersection(&changed).cloned());
        self.burst.extend(changed);
        self.burst_ends = Instant::now() + WATCHER_PAUSE;
    }

    /// Returns when it has touched some. Cancel-safe.
    pub async fn touch(&mut self) {
        let mut due = BTreeSet::new();
        while due.is_empty() {
            tokio::select! {
                biased;
                _ = self.listens.recv() => self.is_starting = true,
                _ = self.watches.recv() => {
                    self.is_starting = false;
                    due = std::mem::take(&mut self.unwatched);
                }
                () = sleep_until(self.burst_ends), if !self.burst.is_empty() => {
                    self.burst.clear();
                    due = std::mem::take(&mut self.repeated);
                }
            }
        }
        for path in due {
            let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        }
    }
}
