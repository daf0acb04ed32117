//! What every tool works with: the project, the time limits, and the facts about what was done.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::deadline::{Deadline, Halt, millis_since};
use crate::{
    Check, CheckRecord, CheckReport, Decision, Driver, Ending, Event, FileState, Image, Label,
    Limits, ProjectAccess, Seen, Sighting, ToolError, Verdict, Warning, excerpt,
};

/// How long one request waits for a person.
const PATIENCE: Duration = Duration::from_secs(30 * 60);
/// The same, once they have let one go unanswered.
const LAST_PATIENCE: Duration = Duration::from_secs(10);
/// What Redstone itself runs when the model asks to finish, in order.
const OWN_CHECKS: [Check; 3] = [Check::Typecheck, Check::Build, Check::Page];
const MAX_OUTPUT_BYTES: usize = 12_000;
pub(crate) const MAX_RESULT_BYTES: usize = 60_000;

pub(crate) type Answered = Result<Answer, Unanswered>;

/// What a tool gives back: untrusted content, and perhaps Redstone's remark on it.
#[derive(Default)]
pub(crate) struct Answer {
    pub content: String,
    pub note: Option<String>,
    pub failed: bool,
    pub sighting: Option<Sighting>,
    pub image: Option<Image>,
}

impl From<String> for Answer {
    fn from(content: String) -> Self {
        Self { content, ..Self::default() }
    }
}

pub(crate) enum Unanswered {
    Refused(ToolError),
    Halted(Halt),
}

impl From<ToolError> for Unanswered {
    fn from(error: ToolError) -> Self {
        Self::Refused(error)
    }
}

impl From<Halt> for Unanswered {
    fn from(halt: Halt) -> Self {
        Self::Halted(halt)
    }
}

pub(crate) struct Toolbox<'a> {
    pub project: &'a dyn ProjectAccess,
    pub driver: &'a dyn Driver,
    limits: Limits,
    pub deadline: Deadline<'a>,
    /// What the model knew when it wrote the calls that are being run.
    seen: Seen,
    /// What it will know once it has their results.
    seen_next: Seen,
    /// The most that one result may hold.
    pub max_bytes: usize,
    pub takes_images: bool,
    /// How many times the project has changed.
    pub revision: u32,
    undo_prepared: bool,
    has_been_left: AtomicBool,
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
    /// What the person should know if the task ends on this run.
    warning: Option<Warning>,
    revision: u32,
}

impl<'a> Toolbox<'a> {
    pub fn new(
        project: &'a dyn ProjectAccess,
        driver: &'a dyn Driver,
        limits: Limits,
        deadline: Deadline<'a>,
        seen: Seen,
        max_bytes: usize,
    ) -> Self {
        Self {
            project,
            driver,
            limits,
            deadline,
            seen_next: seen.clone(),
            seen,
            max_bytes,
            takes_images: true,
            revision: 0,
            undo_prepared: false,
            has_been_left: AtomicBool::new(false),
            passed_revision: None,
            checks: Vec::new(),
            check_config_edits: Vec::new(),
            packages_added: Vec::new(),
            packages_removed: Vec::new(),
        }
    }

    /// The model has had all earlier results, though those that showed `cut_files` only in part.
    pub fn begin_step(&mut self, max_bytes: usize, cut_files: &[String]) {
        cut_files.iter().for_each(|path| self.seen_next.doubt(path));
        (self.max_bytes, self.seen) = (max_bytes, self.seen_next.clone());
    }

    pub fn note(&mut self, sighting: &Sighting) {
        self.seen_next.note(sighting);
        // A write that comes in the same reply as a read was made without the read's result.
        if !matches!(sighting, Sighting::Read { .. }) {
            self.seen.note(sighting);
        }
    }

    pub async fn track(&mut self, path: &str) -> Result<(), Unanswered> {
        let state = self.file_call(self.project.file_state(path)).await?;
        self.seen.track(path, &state);
        self.seen_next.track(path, &state);
        Ok(())
    }

    pub fn may_discard(&self, path: &str, state: &FileState) -> Result<(), ToolError> {
        self.seen.may_discard(path, state)
    }

    pub async fn file_call<T>(
        &self,
        work: impl Future<Output = Result<T, ToolError>>,
    ) -> Result<T, Unanswered> {
        Ok(self.deadline.run(self.limits.file_call, work).await?.ok_or_else(too_slow)??)
    }

    /// A file call that the task's end does not interrupt.
    pub async fn write_call<T>(
        &self,
        work: impl Future<Output = Result<T, ToolError>>,
    ) -> Result<T, ToolError> {
        self.deadline.run_through(self.limits.file_call, work).await.ok_or_else(too_slow)?
    }

    pub async fn sandbox_call<T>(&self, work: impl Future<Output = T>) -> Result<T, Unanswered> {
        Ok(self.deadline.run(self.limits.sandbox_call, work).await?.ok_or_else(too_slow)?)
    }

    pub async fn ask(
        &self,
        request: impl Future<Output = Result<Decision, ToolError>>,
    ) -> Result<Decision, Unanswered> {
        Ok(self.wait_for(request).await?.unwrap_or(Ok(Decision::NobodyThere))?)
    }

    /// Waits for a person, with the task's clock stopped. Gives `None` if they take too long.
    pub async fn wait_for<T>(&self, answer: impl Future<Output = T>) -> Result<Option<T>, Halt> {
        let patience = if self.has_been_left.load(Relaxed) { LAST_PATIENCE } else { PATIENCE };
        let answer = self.deadline.pause_for(patience, answer).await?;
        self.has_been_left.store(answer.is_none(), Relaxed);
        Ok(answer)
    }

    /// A tool that changes the project calls this before, and raises `revision` after.
    pub async fn prepare_undo(&mut self) -> Result<(), ToolError> {
        if !self.undo_prepared {
            self.write_call(self.project.before_first_edit()).await?;
            self.undo_prepared = true;
        }
        Ok(())
    }

    pub async fn check(&mut self, check: Check, automatic: bool) -> Result<CheckRun, Halt> {
        let Self { project, driver, limits, .. } = *self;
        self.deadline.remaining()?;
        let started = Instant::now();
        driver.event(Event::CheckStarted { check, automatic });
        let report = self.deadline.run(limits.sandbox_call, project.check(check)).await?;
        let CheckReport { ending, output, mut notices } = report.unwrap_or(CheckReport {
            ending: Ending::TimedOut,
            output: String::new(),
            notices: vec![],
        });
        let mut warning = None;
        match ending {
            Ending::TimedOut => notices.push("It ran out of time, and was stopped.".into()),
            Ending::FaultyAsBefore => {
                notices.push("These faults were there before this task.".into());
                warning = Some(Warning::OldPageFault);
            }
            Ending::NotRun if check == Check::Page && !notices.is_empty() => {
                warning = Some(Warning::PageUnchecked { reason: Label::new(&notices.join(" ")) });
            }
            Ending::NotRun | Ending::Exited(_) => {}
        }
        let verdict = ending.verdict();
        driver.event(Event::CheckFinished {
            check,
            automatic,
            verdict,
            millis: millis_since(started),
        });

        let output = self.shorten(&format!("{}\n{output}", notices.join("\n")));
        let run = CheckRun { check, verdict, output, warning, revision: self.revision };
        self.checks.retain(|earlier| earlier.check != check);
        self.checks.push(run.clone());
        if self.has_passed() && self.passed_revision != Some(self.revision) {
            let saved = self.deadline.run_through(limits.file_call, project.checks_passed()).await;
            self.passed_revision = (saved == Some(true)).then_some(self.revision);
        }
        Ok(run)
    }

    /// Redstone's own checks. Gives the first that fails, and reruns none that has a verdict on
    /// the files as they are. A page that failed is opened again, since its data may be mended.
    pub async fn verify(&mut self) -> Result<Option<CheckRun>, Halt> {
        for check in OWN_CHECKS {
            let run = match self.current(check) {
                Some(run) if run.verdict == Verdict::Passed => run.clone(),
                Some(run) if run.verdict == Verdict::Failed && check != Check::Page => run.clone(),
                _ => self.check(check, true).await?,
            };
            if run.verdict == Verdict::Failed {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// Tells the project which of them [`Self::verify`] would run now.
    pub fn look_ahead(&self) {
        let verdicts = OWN_CHECKS.map(|check| (check, self.current(check).map(|run| run.verdict)));
        if self.revision > 0 && verdicts.iter().all(|(_, it)| *it != Some(Verdict::Failed)) {
            let due = verdicts.into_iter().filter(|(_, verdict)| verdict.is_none());
            due.for_each(|(check, _)| self.project.expect_check(check));
        }
    }

    /// Whether all of them were tried on the files as they are, one passed, and none failed.
    fn has_passed(&self) -> bool {
        let verdicts = OWN_CHECKS.map(|check| self.current(check).map(|run| run.verdict));
        verdicts.contains(&Some(Verdict::Passed))
            && !verdicts.contains(&Some(Verdict::Failed))
            && !verdicts.contains(&None)
    }

    /// What Redstone's own checks do not vouch for, though none of them failed.
    pub fn warnings(&self) -> Vec<Warning> {
        let unchecked = (!self.has_passed()).then_some(Warning::Unchecked);
        let each = OWN_CHECKS.into_iter().filter_map(|check| self.current(check)?.warning.clone());
        unchecked.into_iter().chain(each).collect()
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

    pub fn shorten(&self, output: &str) -> String {
        excerpt::both_ends(output.trim(), self.max_bytes.min(MAX_OUTPUT_BYTES))
    }
}

fn too_slow() -> ToolError {
    ToolError::new("TIMED_OUT", "the call took too long, and was stopped")
}
