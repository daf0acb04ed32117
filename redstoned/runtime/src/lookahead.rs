//! Does, while the model writes a reply, what the task will probably wait for after it.
//!
//! None of this installs, waits for a slot or changes the project, and all of it ends when this is dropped.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redstone_common::{Result, lock, request_id};
use redstone_workspace::Project;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::checks::Check;
use crate::early_run::EarlyRun;
use crate::install;
use crate::outcome::{Job, Outcome, Secrets};
use crate::progress::Progress;
use crate::services::Services;
use crate::trial::Trials;

pub struct Lookahead {
    subject: Subject,
    trials: Arc<Trials>,
    early: Mutex<HashMap<Job, EarlyRun>>,
    page_is_due: Arc<Notify>,
    tasks: Mutex<JoinSet<()>>,
}

#[derive(Clone)]
struct Subject {
    services: Arc<Services>,
    project: Project,
    quiet: Progress,
}

impl Subject {
    fn check(&self, job: Job) -> Check<'_> {
        let Self { services, project, quiet } = self;
        Check {
            services,
            project,
            job,
            secrets: Secrets::Placeholder,
            progress: quiet,
            output: None,
        }
    }

    fn may_run_ahead(&self) -> bool {
        self.services.settings.agent.check_ahead && self.services.standbys.has_memory()
    }
}

impl Lookahead {
    pub(crate) fn new(services: Arc<Services>, trials: Arc<Trials>, project: Project) -> Self {
        let (early, page_is_due, tasks) = Default::default();
        let subject = Subject { services, project, quiet: Progress::none() };
        Self { subject, trials, early, page_is_due, tasks }
    }

    /// Call this once, before any edit. It orders standbys, and starts the agent's instance of the app.
    pub fn expect_edits(&self) {
        let (subject, mut tasks) = (self.subject.clone(), lock(&self.tasks));
        tasks.spawn(request_id::carry(async move {
            subject.check(Job::Typecheck).order_a_standby().await;
            subject.check(Job::Build).order_a_standby().await;
            install::order_a_standby(&subject.services, &subject.project, Duration::ZERO).await;
        }));
        let (subject, trials, is_due) =
            (self.subject.clone(), self.trials.clone(), self.page_is_due.clone());
        tasks.spawn(request_id::carry(async move {
            loop {
                if subject.may_run_ahead() {
                    trials.check_page_early(&subject.project).await;
                }
                is_due.notified().await;
            }
        }));
    }

    pub fn start(&self, job: Job) {
        let (subject, mut early) = (self.subject.clone(), lock(&self.early));
        if subject.may_run_ahead() && !early.get(&job).is_some_and(EarlyRun::is_current) {
            let Subject { services, project, .. } = &self.subject;
            let work = async move { subject.check(job).run_early().await };
            early.insert(job, EarlyRun::start(services.clone(), project, work));
        }
    }

    pub fn start_page_check(&self) {
        self.page_is_due.notify_one();
    }

    /// Runs a check with placeholders for the secrets, unless that very run has been started.
    pub async fn run(&self, job: Job) -> Result<Outcome> {
        let early = lock(&self.early).remove(&job);
        self.subject.check(job).run(early).await
    }

    pub async fn stop(&self) {
        lock(&self.early).clear();
        let mut tasks = std::mem::take(&mut *lock(&self.tasks));
        tasks.shutdown().await;
    }
}
