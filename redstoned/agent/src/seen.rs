//! What a model has seen of each file, and so which files it may replace or delete (A2).

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::ToolError;

/// Stands for a file's exact content. The model is never shown it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(pub String);

/// What is at a path now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileState {
    /// `None` if there is no file.
    pub version: Option<Version>,
    /// It differs from what was there when the task began. Never so outside a task.
    pub changed_during_task: bool,
}

/// What one call taught the model about a file. It is stored with the call's result, since a model
/// remembers a file for as long as its conversation lasts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Sighting {
    /// It was shown the lines from `start` up to `end`, of `total`, counted from 0.
    Read {
        path: String,
        version: Version,
        start: usize,
        end: usize,
        total: usize,
    },
    Wrote {
        path: String,
        version: Version,
    },
    Edited {
        path: String,
        from: Version,
        to: Version,
    },
    Moved {
        from: String,
        to: String,
    },
    Deleted {
        path: String,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Seen(HashMap<String, Known>);

#[derive(Clone, Debug)]
struct Known {
    version: Version,
    extent: Extent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Extent {
    /// It never read the file, and nobody else has changed it during the task.
    Unread,
    /// Ranges of lines that are in order and do not touch.
    Part(Vec<(usize, usize)>),
    Whole,
}

impl Seen {
    pub fn file_count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn knows(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn note(&mut self, sighting: &Sighting) {
        match sighting.clone() {
            Sighting::Read { path, version, start, end, total } => {
                let earlier = self.0.remove(&path).filter(|known| known.version == version);
                let extent = match earlier.map(|known| known.extent) {
                    Some(Extent::Whole) => Extent::Whole,
                    Some(Extent::Part(ranges)) => widen(ranges, (start, end), total),
                    Some(Extent::Unread) | None => widen(Vec::new(), (start, end), total),
                };
                self.0.insert(path, Known { version, extent });
            }
            Sighting::Wrote { path, version } => {
                self.0.insert(path, Known { version, extent: Extent::Whole });
            }
            Sighting::Edited { path, from, to } => {
                if let Some(known) = self.0.get_mut(&path).filter(|known| known.version == from) {
                    known.version = to;
                    // The edit may have moved the lines.
                    if let Extent::Part(ranges) = &mut known.extent {
                        ranges.clear();
                    }
                }
            }
            Sighting::Moved { from, to } => {
                self.0.remove(&to);
                if let Some(known) = self.0.remove(&from) {
                    self.0.insert(to, known);
                }
            }
            Sighting::Deleted { path } => drop(self.0.remove(&path)),
        }
    }

    /// Call this before an edit or a move, so that its result is not taken for a person's save.
    pub(crate) fn track(&mut self, path: &str, state: &FileState) {
        if let Some(version) = state.version.clone().filter(|_| !state.changed_during_task) {
            self.0.entry(path.into()).or_insert(Known { version, extent: Extent::Unread });
        }
    }

    /// A result that showed `path` was cut before the model got it.
    pub(crate) fn doubt(&mut self, path: &str) {
        if let Some(known) = self.0.get_mut(path) {
            known.extent = Extent::Part(Vec::new());
        }
    }

    /// A file that it never read may go if it is as the task found it: the undo point holds that.
    pub(crate) fn may_discard(&self, path: &str, state: &FileState) -> Result<(), ToolError> {
        const READ_AGAIN: &str = "Read it, and in your next reply make your change so that it \
                                  keeps what is there";
        const READ_THE_REST: &str = "Change it with edit_file, or read the rest with `start_line` \
                                     and try again in your next reply. If it is too long to read, \
                                     move it aside with rename_file";
        let Some(present) = &state.version else { return Ok(()) };
        let known = self.0.get(path).map(|known| (&known.extent, known.version == *present));
        let (problem, advice) = match known {
            Some((Extent::Whole | Extent::Unread, true)) => return Ok(()),
            Some((Extent::Part(_), true)) => ("has lines that you have not read", READ_THE_REST),
            Some((Extent::Whole | Extent::Part(_), false)) => {
                ("has changed since you last saw it", READ_AGAIN)
            }
            _ if state.changed_during_task => ("was changed during this task", READ_AGAIN),
            _ => return Ok(()),
        };
        Err(ToolError::new("CONFLICT", format!("{path} {problem}, so it is untouched. {advice}.")))
    }
}

fn widen(mut ranges: Vec<(usize, usize)>, more: (usize, usize), total: usize) -> Extent {
    ranges.push(more);
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let touches = next.0 <= kept.1;
        if touches {
            kept.1 = kept.1.max(next.1);
        }
        touches
    });
    if ranges == [(0, total)] { Extent::Whole } else { Extent::Part(ranges) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_file_may_go_only_once_every_line_of_its_present_version_was_shown(
            steps in prop::collection::vec((0..6u8, 0..4usize, 1..5usize), 1..12),
        ) {
            const TOTAL: usize = 4;
            let (mut seen, mut shown, mut saves) = (Seen::default(), HashSet::new(), 0);
            for (kind, start, length) in steps {
                if kind == 0 {
                    saves += 1;
                    shown.clear();
                }
                let version = Version(saves.to_string());
                if kind != 0 {
                    let (path, version, end) = ("a".into(), version.clone(), TOTAL.min(start + length));
                    seen.note(&Sighting::Read { path, version, start, end, total: TOTAL });
                    shown.extend(start..end);
                }
                let state = FileState { version: Some(version), changed_during_task: saves > 0 };
                prop_assert_eq!(seen.may_discard("a", &state).is_ok(), shown.len() == TOTAL);
            }
        }
    }
}
