//! Runs a project's typecheck, lint, build or tests, on its source as it is now.

use std::time::Duration;

use redstone_common::metrics::Metric;
use redstone_common::{Result, blocking};
use redstone_proto::door::Commit;
use redstone_proto::sandboxd::{self, sandbox_config::Kind};
use redstone_workspace::{Environment, Project};
use tokio::sync::mpsc;

use crate::connections::Purpose;
use crate::early_run::{EarlyRun, Ran};
use crate::files_door::{Artefact, DoorError, FilesDoor, Listing};
use crate::install::{self, Occasion, Reading};
use crate::layers::Lease;
use crate::project::{Entry, Survey};
use crate::services::{Services, again_if_a_layer_was_lost};
use crate::standbys::{AFTER_A_JOB, Order};
use crate::{Job, Outcome, OutputFile, Progress, Secrets, diagnosis, job, sandboxes};

pub struct Check<'a> {
    pub services: &'a Services,
    pub project: &'a Project,
    pub job: Job,
    pub secrets: Secrets,
    pub progress: &'a Progress,
    /// Where a build's output goes.
    pub output: Option<mpsc::Sender<OutputFile>>,
}

/// What a check runs, and on what.
struct Plan {
    survey: Survey,
    entry: Entry,
    layer: Option<Lease>,
    copies_layer: bool,
}

impl Check<'_> {
    /// Installs first if that is needed. If `early` turns out to be this very run, it takes its place.
    pub async fn run(&self, mut early: Option<EarlyRun>) -> Result<Outcome> {
        again_if_a_layer_was_lost(move || self.run_once(early.take())).await
    }

    async fn run_once(&self, early: Option<EarlyRun>) -> Result<Outcome> {
        let Self { services, project, job, progress, .. } = *self;
        let reading = Reading::of(services, project).await?;
        if job == Job::Install {
            return Ok(install::prepare(services, project, &reading, Occasion::Asked, progress)
                .await?
                .outcome);
        }
        let entry = match self.entry(&reading).await? {
            Ok(entry) => entry,
            Err(reason) => return Ok(self.noting(Outcome::default(), reason).await),
        };
        let prepared =
            install::prepare(services, project, &reading, Occasion::Needed, &progress.aside())
                .await?;
        if !prepared.outcome.passed() {
            let notice = format!("the {} did not run, because the install failed", job.as_str());
            return Ok(self.noting(prepared.outcome, notice).await);
        }
        if let Some(early) = early
            && let Some(outcome) = early.claim(prepared.layer.as_deref()).await
        {
            return Ok(outcome.after(prepared.outcome));
        }
        let _slot = services.jobs.enter(project.id(), progress).await?;
        let plan = self.plan(reading, entry, prepared.layer).await?;
        Ok(self.carry_out(plan).await?.after(prepared.outcome))
    }

    /// Runs it only if that takes no install and no wait.
    pub async fn run_early(&self) -> Option<Ran> {
        let plan = self.plan_at_hand().await?;
        let _slot = self.services.jobs.enter_if_free(self.project.id()).await?;
        Metric::EarlyChecks.count("started");
        let layer = plan.layer.clone();
        Some((self.carry_out(plan).await.ok()?, layer))
    }

    pub async fn order_a_standby(&self) {
        if let Some(plan) = self.plan_at_hand().await {
            self.order(&plan, Duration::ZERO);
        }
    }

    fn order(&self, plan: &Plan, pause: Duration) {
        self.services.standbys.order(Order::Check(self.config(plan)), plan.layer.clone(), pause);
    }

    /// Or why the project has no such check.
    async fn entry(&self, reading: &Reading) -> Result<Result<Entry, String>> {
        let (survey, job) = (reading.survey.clone(), self.job);
        blocking(move || Ok(survey.check(job))).await
    }

    async fn plan(&self, reading: Reading, entry: Entry, layer: Option<Lease>) -> Result<Plan> {
        let copies_layer = self.services.copies_layer(self.project.id(), &reading.survey).await?;
        Ok(Plan { survey: reading.survey, entry, layer, copies_layer })
    }

    async fn plan_at_hand(&self) -> Option<Plan> {
        let reading = Reading::of(self.services, self.project).await.ok()?;
        let entry = self.entry(&reading).await.ok()?.ok()?;
        let layer = reading.layer_at_hand(self.services, self.project).await.ok()?;
        self.plan(reading, entry, layer).await.ok()
    }

    fn config(&self, plan: &Plan) -> sandboxd::Check {
        sandboxd::Check {
            project_id: self.project.id().to_string(),
            toolchain: Some(sandboxes::toolchain(&plan.survey)),
            operation: plan.entry.operation.into(),
            packages: sandboxes::packages(plan.layer.as_deref(), plan.copies_layer),
        }
    }

    /// The caller holds a slot of the job queue.
    async fn carry_out(&self, mut plan: Plan) -> Result<Outcome> {
        let mut outcome = self.attempt(&plan).await?;
        let wrote = [&outcome.stdout, &outcome.stderr]
            .iter()
            .any(|output| diagnosis::wrote_into_packages(output));
        if !outcome.passed() && !plan.copies_layer && plan.layer.is_some() && wrote {
            self.services.layers.set_needs_copy(self.project.id()).await?;
            plan.copies_layer = true;
            outcome = self.attempt(&plan).await?;
            outcome.notices.push(
                "a tool writes into its packages, so this project now gets its own copy of them"
                    .into(),
            );
        }
        self.order(&plan, AFTER_A_JOB);
        self.progress.notices(&outcome.notices).await;
        Ok(outcome)
    }

    async fn noting(&self, mut outcome: Outcome, notice: String) -> Outcome {
        self.progress.notices(std::slice::from_ref(&notice)).await;
        outcome.notices.push(notice);
        outcome
    }

    async fn attempt(&self, plan: &Plan) -> Result<Outcome> {
        self.progress.step(format!("Running {}", self.job.as_str())).await;
        let config = self.config(plan);
        let sandbox = match self.services.standbys.take_check(&config).await {
            Some(standby) => standby,
            None => {
                self.services.create_sandbox(Kind::Check(config), plan.layer.as_deref()).await?
            }
        };
        let commit = Commit {
            collect_output: self.output.is_some(),
            output_dir: plan.survey.chosen_output(),
            ..plan.entry.commit(&plan.survey.app_folder)
        };
        let grants = &self.services.connections.grants;
        let _grant = grants.open(&sandbox.id, self.project.id(), Purpose::Build).await;
        let mut tree = None;
        let talk = |mut door: FilesDoor| async {
            let listing = Listing::of(self.project, Some(self.secrets)).await?;
            let sent = door.send_project(self.project, listing).await?;
            tree = Some(sent);
            let (project, secrets) = (self.project.clone(), self.secrets);
            let variables = blocking(move || match secrets {
                Secrets::Real => project.variables(Environment::Preview),
                Secrets::Placeholder => project.placeholder_variables(),
            });
            door.send_variables(&variables.await?).await?;
            door.commit(commit).await?;
            if let Some(output) = &self.output {
                let mut allowance = self.services.allowance();
                while let Artefact::File(file) = door.receive_artefact(&mut allowance).await? {
                    output.send(file).await.map_err(|_| DoorError::Broken)?;
                }
            }
            Ok((door, ()))
        };
        let (outcome, _) = job::run(&sandbox, self.job, self.progress, talk).await?;
        sandbox.destroy().await;
        Ok(Outcome { tree, ..outcome })
    }
}
