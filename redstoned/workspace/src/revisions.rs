//! Which paths changed lately, so that a client with a long list need not fetch all of it again.

use std::collections::{BTreeSet, VecDeque};

use crate::ProjectPath;

const MAX_RECENT: usize = 1000;

pub(crate) struct Revisions {
    /// Tells this count from that of an earlier process, or of another project.
    series: u64,
    count: usize,
    /// Newest first.
    recent: VecDeque<ProjectPath>,
}

impl Default for Revisions {
    fn default() -> Self {
        Self { series: rand::random(), count: 0, recent: VecDeque::new() }
    }
}

impl Revisions {
    pub fn record(&mut self, path: ProjectPath) {
        self.count += 1;
        self.recent.truncate(MAX_RECENT - 1);
        self.recent.push_front(path);
    }

    pub fn present(&self) -> String {
        format!("{}-{}", self.series, self.count)
    }

    /// `None` if `revision` is too old, or was not given out here.
    pub fn changed_since(&self, revision: &str) -> Option<BTreeSet<ProjectPath>> {
        let count = revision.strip_prefix(&format!("{}-", self.series))?.parse().ok()?;
        let behind = self.count.checked_sub(count).filter(|behind| *behind <= self.recent.len())?;
        Some(self.recent.iter().take(behind).cloned().collect())
    }
}
