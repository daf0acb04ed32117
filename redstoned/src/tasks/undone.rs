//! Tells which tasks are undone, from the way that led to the present and not from what the files hold.

use redstone_common::ids::{ProjectId, SnapshotId, TaskId};
use redstone_workspace::{Reason, Snapshot};

use super::Tasks;

impl Tasks {
    /// The answer is stored with each task, since it must outlast the snapshots that it follows from.
    /// The restore has happened, so a failure to store it is not the caller's.
    pub async fn follow_restore(&self, project: &ProjectId, history: &[Snapshot]) {
        if let Err(error) = self.records.mark_undone(project, undone(history)).await {
            tracing::warn!("cannot record which tasks are undone: {error}");
        }
    }
}

/// Each task that `history`, newest first, can speak for, with whether it is undone.
fn undone(history: &[Snapshot]) -> Vec<(TaskId, bool)> {
    let (mut tasks, mut gone_back_to) = (Vec::new(), None::<&SnapshotId>);
    for snapshot in history {
        if let Reason::BeforeTask(task) = &snapshot.reason {
            tasks.push((task.clone(), gone_back_to.is_some()));
        }
        gone_back_to = match (gone_back_to, &snapshot.reason) {
            // All that lies between a restore and its target was abandoned, other restores too.
            (Some(target), _) => Some(target).filter(|target| **target != snapshot.id),
            (None, Reason::BeforeUndo(target) | Reason::BeforeRestore(target)) => {
                if !history.iter().any(|kept| kept.id == *target) {
                    break;
                }
                Some(target)
            }
            (None, _) => None,
        };
    }
    tasks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;
    use redstone_workspace::Hash;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// The model of a state is the list of the tasks whose work is in it.
        #[test]
        fn a_task_is_undone_just_when_its_work_is_not_in_the_present(
            moves in prop::collection::vec(any::<Option<Index>>(), 1..30),
        ) {
            let (mut history, mut states) = (Vec::<Snapshot>::new(), Vec::new());
            let (mut present, mut all) = (Vec::<TaskId>::new(), Vec::new());
            for step in moves {
                states.push(present.clone());
                let reason = match step.filter(|_| !history.is_empty()) {
                    Some(target) => {
                        let at = target.index(history.len());
                        present = states[at].clone();
                        Reason::BeforeRestore(history[at].id.clone())
                    }
                    None => {
                        let task = TaskId::random();
                        present.push(task.clone());
                        all.push(task.clone());
                        Reason::BeforeTask(task)
                    }
                };
                let (id, state) = (SnapshotId::random(), Hash::of(b""));
                history.push(Snapshot { id, created_ms: 0, reason, state, files: 0, bytes: 0 });
            }
            history.reverse();
            let expected = all.iter().rev().map(|task| (task.clone(), !present.contains(task)));
            prop_assert_eq!(undone(&history), Vec::from_iter(expected));
        }
    }
}
