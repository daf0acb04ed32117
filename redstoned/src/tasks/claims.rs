//! Who is at work in each project: one task, or one restore, at a time (A9).

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use redstone_common::ids::{ProjectId, TaskId};
use redstone_common::{Code, Error, Result, lock};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Claims(Arc<Mutex<HashMap<ProjectId, Holder>>>);

/// A claim as others see it.
#[derive(Clone)]
pub struct Holder {
    pub task: Option<TaskId>,
    pub cancel: CancellationToken,
    /// Changes when the task has stored events, and closes once the project is free.
    pub news: watch::Receiver<()>,
}

/// The project is free again when this is dropped.
pub struct Claim {
    claims: Claims,
    project: ProjectId,
    pub cancel: CancellationToken,
    pub news: watch::Sender<()>,
}

impl Claims {
    pub fn claim(&self, project: &ProjectId, task: Option<TaskId>) -> Result<Claim> {
        match lock(&self.0).entry(project.clone()) {
            Entry::Occupied(busy) => {
                let message = match &busy.get().task {
                    Some(task) => format!(
                        "the task {task} is running in this project; wait for it, or end it with \
                         `redstone cancel {project}`"
                    ),
                    None => "a snapshot of this project is being restored; try again".into(),
                };
                Err(Error::new(Code::Conflict, message))
            }
            Entry::Vacant(free) => {
                let (cancel, news) = (CancellationToken::new(), watch::Sender::new(()));
                free.insert(Holder { task, cancel: cancel.clone(), news: news.subscribe() });
                Ok(Claim { claims: self.clone(), project: project.clone(), cancel, news })
            }
        }
    }

    pub fn holder(&self, project: &ProjectId) -> Option<Holder> {
        lock(&self.0).get(project).cloned()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.claims.0).remove(&self.project);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_has_one_task_at_a_time_and_blocks_no_other() {
        let (claims, project, task) = (Claims::default(), ProjectId::random(), TaskId::random());
        let first = claims.claim(&project, Some(task.clone())).unwrap();
        let refusal = claims.claim(&project, Some(TaskId::random())).err().unwrap();
        assert_eq!(refusal.code, Code::Conflict);
        assert!(refusal.message.contains(task.as_str()));
        assert!(claims.claim(&ProjectId::random(), Some(TaskId::random())).is_ok());

        let holder = claims.holder(&project).unwrap();
        drop(first);
        assert!(holder.news.has_changed().is_err());
        assert!(claims.claim(&project, None).is_ok());
    }
}
