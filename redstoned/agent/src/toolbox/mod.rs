//! Carries out checked actions on the project, and keeps the facts about what they did.

mod look;

use std::time::Instant;

use self::look::Answer;
use crate::deadline::{Deadline, Halt, millis_since};
use crate::tools::{Action, Change};
use crate::{
    Check, CheckRecord, CheckReport, Ending, Event, Host, Label, Limits, PackageReport, Project,
    ProjectError, Tool, ToolCall, ToolResult, Verdict, check_config, edit, excerpt,
};

const MAX_OUTPUT_BYTES: usize = 12_000;
pub(crate) const MAX_RESULT_BYTES: usize = 60_000;

/// Runs one call outside any task, as a task would.
pub async fn call_tool(
    project: &dyn Project,
    host: &dyn Host,
    limits: Limits,
    call: &ToolCall,
) -> ToolResult {
    let (tool, action) = match Action::parse(call) {
        Ok(parsed) => parsed,
        Err(error) => return ToolResult::error(&call.id, error.code, &error.message),
    };
    let deadline = Deadline::start(host, limits.time);
    let mut toolbox = Toolbox::new(project, host, limits, deadline, MAX_RESULT_BYTES);
    let done = toolbox.run(&call.id, tool, &action).await;
    done.unwrap_or_else(|_| crate::context::interrupted(&call.id))
}

pub(crate) struct Toolbox<'a> {
    project: &'a dyn Project,
    host: &'a dyn Host,
    limits: Limits,
    deadline: Deadline<'a>,
    /// The most that one result may hold.
    pub max_bytes: usize,
    /// How many times the project has changed.
    pub revision: u32,
    undo_prepared: bool,
    passed_revision: Option<u32>,
    checks: Vec<CheckRun>,
    pub check_config_edits: Vec<String>,
    pub packages_added: Vec<String>,
    pub packages_removed: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct CheckRun {
    pub check: Check,
    pub verdict: Verdict,
    pub output: String,
    revision: u32,
}

impl<'a> Toolbox<'a> {
    pub fn new(
        project: &'a dyn Project,
        host: &'a dyn Host,
        limits: Limits,
        deadline: Deadline<'a>,
        max_bytes: usize,
    ) -> Self {
        Self {
            project,
            host,
            limits,
            deadline,
            max_bytes,
            revision: 0,
            undo_prepared: false,
            passed_revision: None,
            checks: Vec::new(),
            check_config_edits: Vec::new(),
            packages_added: Vec::new(),
            packages_removed: Vec::new(),
        }
    }

    pub async fn run(&mut self, id: &str, tool: Tool, action: &Action) -> Result<ToolResult, Halt> {
        self.deadline.remaining()?;
        let (started, target) = (Instant::now(), action.target());
        self.host.event(Event::ToolStarted { tool, target: target.clone() });
        let done = self.dispatch(action).await;
        let error = match &done {
            Ok(Ok(answer)) => answer.failed.then_some("CHECK_FAILED"),
            Ok(Err(error)) => Some(error.code),
            Err(_) => Some("INTERRUPTED"),
        };
        let (error, millis) = (error.map(Label::new), millis_since(started));
        self.host.event(Event::ToolFinished { tool, target, error, millis });
        Ok(match done? {
            Ok(Answer { content, note, failed }) => {
                ToolResult { call_id: id.into(), content, is_error: failed, note }
            }
            Err(error) => ToolResult::error(id, error.code, &self.tidy(&error.message)),
        })
    }

    async fn dispatch(&mut self, action: &Action) -> Result<Result<Answer, ProjectError>, Halt> {
        let (project, limits, deadline) = (self.project, self.limits, self.deadline);
        let done = match action {
            Action::Look(look) => {
                deadline.run(limits.file_call, look::look(project, look, self.max_bytes)).await?
            }
            Action::Change(change) => {
                deadline.run_through(limits.file_call, self.change(change)).await
            }
            Action::AddPackages { packages, dev } => {
                let specs = packages.iter().map(ToString::to_string).collect();
                let work = self.change_packages(project.add_packages(packages, *dev), specs, true);
                deadline.run(limits.sandbox_call, work).await?
            }
            Action::RemovePackages(names) => {
                let specs = names.iter().map(|name| name.as_str().to_owned()).collect();
                let work = self.change_packages(project.remove_packages(names), specs, false);
                deadline.run(limits.sandbox_call, work).await?
            }
            Action::Check(check) => {
                let run = self.check(*check, false).await?;
                Some(Ok(verdict_answer(check.as_str(), run.verdict, &run.output)))
            }
            Action::CheckPreview { path } => {
                let report = deadline.run(limits.sandbox_call, project.check_preview(path)).await?;
                report.map(|r| Ok(verdict_answer("preview", r.verdict, &self.tidy(&r.output))))
            }
        };
        let late =
            || Err(ProjectError::new("TIMED_OUT", "the call took too long, and was stopped"));
        Ok(done.unwrap_or_else(late))
    }

    async fn change(&mut self, change: &Change) -> Result<Answer, ProjectError> {
        let (project, path) = (self.project, change.path());
        let before = project.read(path).await;
        let after = match (change, &before) {
            (Change::Edit { old, new, all, .. }, _) => {
                edit::replace(before.as_ref().map_err(Clone::clone)?, old, new, *all)?
            }
            (Change::Write { content, .. }, Ok(before)) => edit::overwrite(before, content)?,
            // Whatever kept the file from being read, the project decides if it may be written.
            (Change::Write { content, .. } | Change::Create { content, .. }, _) => content.clone(),
            (Change::Delete { .. } | Change::Rename { .. }, _) => String::new(),
        };
        if matches!(change, Change::Write { .. }) && before.as_ref() == Ok(&after) {
            return Ok(format!("{path} already has this content.").into());
        }
        self.prepare_undo().await?;
        let done = match change {
            Change::Create { .. } => project.create(path, &after).await.map(|()| "Created"),
            Change::Write { .. } => project.write(path, &after, None).await.map(|()| "Wrote"),
            Change::Edit { .. } => {
                project.write(path, &after, before.as_deref().ok()).await.map(|()| "Edited")
            }
            Change::Delete { .. } => project.delete(path).await.map(|()| "Deleted"),
            Change::Rename { destination, .. } => {
                project.rename(path, destination).await.map(|()| "Renamed")
            }
        }?;
        self.revision += 1;

        let same_scripts =
            || check_config::scripts(&before.unwrap_or_default()) == check_config::scripts(&after);
        if !check_config::is_manifest(path) || !same_scripts() {
            self.flag_if_check_config(path).await;
        }
        if let Change::Rename { destination, .. } = change {
            self.flag_if_check_config(destination).await;
        }
        Ok(format!("{done} {path}.").into())
    }

    async fn flag_if_check_config(&mut self, path: &str) {
        let manifest = self.project.read("package.json").await.unwrap_or_default();
        if (check_config::is_manifest(path) || check_config::configures_checks(path, &manifest))
            && !self.check_config_edits.iter().any(|known| known == path)
        {
            self.check_config_edits.push(path.to_owned());
        }
    }

    async fn change_packages(
        &mut self,
        work: impl Future<Output = Result<PackageReport, ProjectError>>,
        specs: Vec<String>,
        adding: bool,
    ) -> Result<Answer, ProjectError> {
        self.prepare_undo().await?;
        let notices = work.await?.notices.join("\n");
        self.revision += 1;
        let (done, list) = match adding {
            true => ("Added", &mut self.packages_added),
            false => ("Removed", &mut self.packages_removed),
        };
        list.retain(|known| !specs.contains(known));
        list.extend_from_slice(&specs);
        Ok(self.tidy(&format!("{done} {}.\n{notices}", specs.join(", "))).into())
    }

    async fn prepare_undo(&mut self) -> Result<(), ProjectError> {
        if !self.undo_prepared {
            self.project.before_first_edit().await?;
            self.undo_prepared = true;
        }
        Ok(())
    }

    async fn check(&mut self, check: Check, automatic: bool) -> Result<CheckRun, Halt> {
        let Self { project, host, limits, .. } = *self;
        self.deadline.remaining()?;
        let started = Instant::now();
        host.event(Event::CheckStarted { check, automatic });
        let report = self.deadline.run(limits.sandbox_call, project.check(check)).await?;
        let CheckReport { ending, output, mut notices } = report.unwrap_or(CheckReport {
            ending: Ending::TimedOut,
            output: String::new(),
            notices: vec![],
        });
        if ending == Ending::TimedOut {
            notices.push("It ran out of time, and was stopped.".into());
        }
        let verdict = ending.verdict();
        host.event(Event::CheckFinished {
            check,
            automatic,
            verdict,
            millis: millis_since(started),
        });

        let output = self.tidy(&format!("{}\n{output}", notices.join("\n")));
        let run = CheckRun { check, verdict, output, revision: self.revision };
        self.checks.retain(|earlier| earlier.check != check);
        self.checks.push(run.clone());
        if self.passes() && self.passed_revision.replace(self.revision) != Some(self.revision) {
            self.deadline.run_through(limits.file_call, project.checks_passed()).await;
        }
        Ok(run)
    }

    /// Redstone's own checks. Gives the first that fails, and reruns none that has a verdict on
    /// the files as they are.
    pub async fn verify(&mut self) -> Result<Option<CheckRun>, Halt> {
        for check in [Check::Typecheck, Check::Build] {
            let run = match self.current(check) {
                Some(run) if run.verdict != Verdict::Unavailable => run.clone(),
                _ => self.check(check, true).await?,
            };
            if run.verdict == Verdict::Failed {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// Whether both checks were tried on the files as they are, one passed, and neither failed.
    pub fn passes(&self) -> bool {
        use Verdict::{Passed, Unavailable};
        let verdict = |check| self.current(check).map(|run| run.verdict);
        matches!(
            verdict(Check::Typecheck).zip(verdict(Check::Build)),
            Some((Passed, Passed | Unavailable) | (Unavailable, Passed))
        )
    }

    fn current(&self, check: Check) -> Option<&CheckRun> {
        self.checks.iter().find(|run| run.check == check && run.revision == self.revision)
    }

    pub fn check_records(&self) -> Vec<CheckRecord> {
        let record = |run: &CheckRun| CheckRecord {
            check: run.check,
            verdict: run.verdict,
            stale: run.revision != self.revision,
        };
        self.checks.iter().map(record).collect()
    }

    fn tidy(&self, output: &str) -> String {
        let output = excerpt::without_colours(output);
        excerpt::both_ends(output.trim(), self.max_bytes.min(MAX_OUTPUT_BYTES))
    }
}

fn verdict_answer(name: &str, verdict: Verdict, output: &str) -> Answer {
    let note = Some(format!("{name}: {}", verdict.as_str()));
    Answer { content: output.to_owned(), note, failed: verdict == Verdict::Failed }
}
