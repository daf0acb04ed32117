//! Who has lately changed what in each project, for those who have it open. It is only in memory.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use redstone_common::ids::ProjectId;
use redstone_common::lock;
use tokio::sync::watch;

const MOST_ENTRIES: usize = 100;
/// A project that nobody watches is forgotten this long after its last change.
const KEPT_MS: i64 = 60 * 60 * 1000;

#[derive(Clone)]
pub struct Entry {
    /// Its time, unless that would not rise.
    pub sequence: i64,
    pub at: i64,
    pub user: String,
    pub action: &'static str,
    pub subject: String,
}

/// Oldest first.
type Entries = VecDeque<Entry>;

#[derive(Clone, Default)]
pub struct Activity(Arc<Mutex<HashMap<ProjectId, watch::Sender<Entries>>>>);

impl Activity {
    pub fn note(&self, project: &ProjectId, user: &str, action: &'static str, subject: String) {
        let at = redstone_store::now();
        self.with(project, |entries| {
            entries.send_modify(|entries| {
                let sequence = entries.back().map_or(at, |last| at.max(last.sequence + 1));
                if entries.len() == MOST_ENTRIES {
                    entries.pop_front();
                }
                entries.push_back(Entry { sequence, at, user: user.into(), action, subject });
            });
        });
    }

    pub fn watch(&self, project: &ProjectId) -> watch::Receiver<Entries> {
        self.with(project, watch::Sender::subscribe)
    }

    fn with<T>(&self, project: &ProjectId, work: impl FnOnce(&watch::Sender<Entries>) -> T) -> T {
        let mut all = lock(&self.0);
        if !all.contains_key(project) {
            let oldest = redstone_store::now() - KEPT_MS;
            all.retain(|_, entries| {
                !entries.is_closed() || entries.borrow().back().is_some_and(|it| it.at > oldest)
            });
        }
        work(all.entry(project.clone()).or_insert_with(|| watch::Sender::new(Entries::new())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_keeps_its_newest_entries_in_order_and_none_of_anothers() {
        let (activity, busy, quiet) =
            (Activity::default(), ProjectId::random(), ProjectId::random());
        let watching = activity.watch(&quiet);
        (0..=MOST_ENTRIES).for_each(|n| activity.note(&busy, "ada", "file.write", n.to_string()));
        let kept = Vec::from(activity.watch(&busy).borrow().clone());
        assert_eq!((kept.len(), kept[0].subject.as_str()), (MOST_ENTRIES, "1"));
        assert!(kept.is_sorted_by(|a, b| a.sequence < b.sequence));
        assert!(!watching.has_changed().unwrap());
        activity.note(&quiet, "bob", "task.start", String::new());
        assert!(watching.has_changed().unwrap());
    }
}
