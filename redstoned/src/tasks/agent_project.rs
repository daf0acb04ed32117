//! One project as the agent may use it: thin calls into the workspace and the runtime (A2), with
//! secrets kept out of all that comes back (W8, A8).

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use redstone_agent::{
    self as agent, Check, CheckReport, Decision, Ending, FileEntry, FileState, Message,
    PackageName, PackageReport, PreviewReport, SearchHit, TextFile, ToolError, Verdict, Version,
};
use redstone_common::ids::SnapshotId;
use redstone_common::target::Target;
use redstone_common::{Code, Error, Result, blocking, lock};
use redstone_runtime::{
    self as runtime, Job, Lookahead, Outcome, Package, Progress, Runtime, SecretRequest, Status,
};
use redstone_workspace::{Edit, Expect, Hash, Project, ProjectPath, Reason, Tree};

use super::masking::{mask_by, mask_output, unfinished};
use super::meter::StorageMeter;
use super::preview_check;
use super::records::Records;
use super::stored::Receipt;
use super::trial::{AgentTrial, PageChecker};
use crate::accounts::Quotas;

const FILE_BYTES: usize = 2 << 20;
const LOCKFILES: [&str; 3] = ["package-lock.json", "pnpm-lock.yaml", "yarn.lock"];
const SEARCH_HITS: usize = 200;
/// How long the first edit waits for a snapshot of the data. Well within the limit of a file call.
const DATA_PATIENCE: Duration = Duration::from_secs(40);
/// How a shell reports SIGKILL.
const KILLED: i32 = 137;

type Answer<T> = Result<T, ToolError>;

pub struct AgentProject {
    pub project: Project,
    pub runtime: Runtime,
    pub quotas: Quotas,
    pub records: Records,
    pub meter: StorageMeter,
    pub trial: AgentTrial,
    pub page: PageChecker,
    pub lookahead: Lookahead,
    /// The reason for the snapshot before the first edit, if there is to be one.
    pub undo_point: Option<Reason>,
    /// The files when the task was asked for. `None` outside a task.
    pub at_start: Option<Arc<Tree>>,
    /// A person is there to answer requests.
    pub interactive: bool,
    pub facts: Mutex<Facts>,
}

/// What the receipt needs and only this module sees.
#[derive(Default)]
pub struct Facts {
    snapshot: Option<SnapshotId>,
    warning: Option<String>,
    hosts_allowed: BTreeSet<String>,
    hosts_denied: BTreeSet<String>,
    masked_files: BTreeSet<String>,
    /// The files that each check's latest run was given.
    checked: HashMap<Check, Arc<Tree>>,
    /// Each lockfile as the task's own installs left it.
    lockfiles: HashMap<ProjectPath, Option<Hash>>,
}

impl AgentProject {
    pub async fn add_facts(&self, receipt: &mut Receipt) {
        let facts = std::mem::take(&mut *lock(&self.facts));
        receipt.snapshot = facts.snapshot.map(|id| id.to_string()).unwrap_or_default();
        receipt.warnings.extend(facts.warning);
        receipt.tried = self.trial.tried();
        receipt.hosts_allowed = Vec::from_iter(facts.hosts_allowed);
        receipt.hosts_denied = Vec::from_iter(facts.hosts_denied);
        receipt.masked_files = Vec::from_iter(facts.masked_files);
        // The agent knows only of its own edits, and a person may have saved as well.
        for result in &mut receipt.checks {
            let run = facts.checked.iter().find(|(check, _)| check.as_str() == result.check);
            if let Some((_, checked)) = run {
                result.stale |= !self.with(Project::tree).await.is_ok_and(|now| now == *checked);
            }
        }
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Project) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        let project = self.project.clone();
        blocking(move || work(&project)).await.map_err(refusal)
    }

    fn changed_during_task(&self, path: &ProjectPath, now: Option<Hash>) -> bool {
        let own = lock(&self.facts).lockfiles.get(path).copied();
        self.at_start.as_ref().is_some_and(|then| own.unwrap_or(hash_in(then, path)) != now)
    }

    /// Runs a job that may install, so that the lockfile it writes is not taken for a person's save.
    async fn installing<T>(&self, job: impl Future<Output = T>) -> T {
        let before = self.with(Project::tree).await;
        let done = job.await;
        if let (Ok(before), Ok(after)) = (before, self.with(Project::tree).await) {
            let paths = before.keys().chain(after.keys());
            for path in paths.filter(|path| LOCKFILES.contains(&path.file_name())) {
                if !self.changed_during_task(path, hash_in(&before, path)) {
                    lock(&self.facts).lockfiles.insert(path.clone(), hash_in(&after, path));
                }
            }
        }
        done
    }

    /// A task's undo point holds what it may discard. A single call may have none.
    fn apply(&self) -> fn(&Project, Vec<Edit>) -> Result<()> {
        if self.at_start.is_some() { Project::apply } else { Project::apply_keeping_versions }
    }

    async fn mask(&self, output: String) -> String {
        mask_by(&self.project, mask_output, output).await
    }

    /// Notes a run's hosts, and masks all of its text.
    async fn report(&self, ran: Result<Outcome>) -> CheckReport {
        let (ending, output, notices) = match ran {
            Err(error) => (ending_of_error(&error), String::new(), vec![error.message]),
            Ok(outcome) => {
                let (ending, mut facts) = (ending_of(&outcome), lock(&self.facts));
                facts.hosts_allowed.extend(outcome.hosts_allowed);
                facts.hosts_denied.extend(outcome.hosts_denied);
                let was_killed = outcome.timed_out || outcome.exit_code == Some(KILLED);
                let streams = [outcome.stdout, outcome.stderr]
                    .map(|stream| if was_killed { unfinished(stream) } else { stream });
                (ending, streams.join("\n"), outcome.notices)
            }
        };
        let mut report =
            CheckReport { ending, output: self.mask(output).await.trim().into(), notices };
        for notice in &mut report.notices {
            *notice = self.mask(std::mem::take(notice)).await;
        }
        report
    }

    fn note_checked(&self, check: Check, tree: Option<Arc<Tree>>) {
        match tree {
            Some(tree) => lock(&self.facts).checked.insert(check, tree),
            None => lock(&self.facts).checked.remove(&check),
        };
    }

    async fn check_page(&self) -> CheckReport {
        let before = self.at_start.as_ref().and(lock(&self.facts).snapshot.clone());
        let (report, tree) = self.installing(self.page.check(&self.trial, before)).await;
        self.note_checked(Check::Page, tree);
        report
    }

    async fn change_packages(
        &self,
        add: Vec<Package>,
        remove: Vec<String>,
    ) -> Answer<PackageReport> {
        let quiet = Progress::none();
        let ran = self
            .installing(self.runtime.change_packages(self.project.id(), add, remove, &quiet))
            .await;
        let code = ran.as_ref().err().map_or(Code::InstallFailed, |error| error.code);
        let CheckReport { ending, output, notices } = self.report(ran).await;
        match ending.verdict() {
            Verdict::Passed => Ok(PackageReport { notices }),
            _ => Err(ToolError::new(code.as_str(), format!("{}\n{output}", notices.join("\n")))),
        }
    }
}

#[async_trait]
impl agent::ProjectAccess for AgentProject {
    async fn list(&self) -> Answer<Vec<FileEntry>> {
        let tree = self.with(Project::refresh).await?;
        Ok(tree
            .iter()
            .map(|(path, at)| FileEntry { path: path.to_string(), bytes: at.size })
            .collect())
    }

    async fn read(&self, path: &str) -> Answer<TextFile> {
        let owned = path.to_owned();
        let read = self.with(move |project| {
            let text = read_text(project, &owned.parse()?)?;
            Ok((project.masker()?.mask(&text), version(Hash::of(text.as_bytes()))))
        });
        let (masked, version) = read.await?;
        if masked.count > 0 {
            lock(&self.facts).masked_files.insert(path.into());
        }
        Ok(TextFile { text: masked.text, version })
    }

    async fn file_state(&self, path: &str) -> Answer<FileState> {
        let path: ProjectPath = path.parse().map_err(refusal)?;
        let now = hash_in(&*self.with(Project::tree).await?, &path);
        let changed_during_task = self.changed_during_task(&path, now);
        Ok(FileState { version: now.map(version), changed_during_task })
    }

    async fn search(&self, query: &str) -> Answer<Vec<SearchHit>> {
        let query = query.to_owned();
        let found =
            self.with(move |project| project.search(&query, SEARCH_HITS, Some(&project.masker()?)));
        let hits = found.await?.hits.into_iter().map(|hit| SearchHit {
            path: hit.path.to_string(),
            line: hit.line as u64,
            text: hit.excerpt,
        });
        Ok(hits.collect())
    }

    async fn write(
        &self,
        path: &str,
        content: &str,
        expected: Option<&Version>,
    ) -> Answer<Version> {
        let (path, text) = (path.parse().map_err(refusal)?, content.to_owned());
        let (quotas, expected, apply) = (self.quotas.clone(), expected.cloned(), self.apply());
        self.with(move |project| {
            let (edit, hash, bytes) = plan_write(project, &path, &text, expected.as_ref())?;
            quotas.write(project, &path, bytes, || apply(project, vec![edit]))?;
            Ok(version(hash))
        })
        .await
    }

    async fn delete(&self, path: &str, expected: Option<&Version>) -> Answer<()> {
        let (path, expected) = (path.parse().map_err(refusal)?, expected.cloned());
        let apply = self.apply();
        self.with(move |project| {
            let expect = expectation(project, &path, expected.as_ref())?;
            apply(project, vec![Edit::Delete { path, expect }])
        })
        .await
    }

    async fn rename(&self, source: &str, destination: &str) -> Answer<()> {
        let (from, to) = (source.parse().map_err(refusal)?, destination.parse().map_err(refusal)?);
        self.with(|project| project.apply(vec![Edit::Rename { from, to }])).await
    }

    async fn add_packages(&self, packages: &[agent::Package], dev: bool) -> Answer<PackageReport> {
        let add = packages
            .iter()
            .map(|it| Package { by_the_agent: true, ..for_runtime(it, dev) })
            .collect();
        self.change_packages(add, Vec::new()).await
    }

    async fn remove_packages(&self, names: &[PackageName]) -> Answer<PackageReport> {
        self.change_packages(Vec::new(), names.iter().map(|name| name.as_str().into()).collect())
            .await
    }

    async fn add_database(&self) -> Answer<u32> {
        let added = self.runtime.data().add_postgres(self.project.id(), &Progress::none()).await;
        added.map(|(_, major)| major).map_err(refusal)
    }

    async fn request_connection(&self, host: &str, reason: &str) -> Answer<Decision> {
        let (connections, host) =
            (self.runtime.connections(), Target::typed(host).map_err(refusal)?);
        let asking = connections.ask_for_host(self.project.id(), &host, reason, self.interactive);
        asking.await.map(decision).map_err(refusal)
    }

    async fn request_secret(
        &self,
        name: &str,
        reason: &str,
        host: Option<&str>,
    ) -> Answer<Decision> {
        let host = host.map(Target::typed).transpose().map_err(refusal)?.map(|it| it.short());
        let request = SecretRequest { name: name.into(), reason: reason.into(), host };
        let asking =
            self.runtime.connections().ask_for_secret(&self.project, request, self.interactive);
        asking.await.map(decision).map_err(refusal)
    }

    async fn check(&self, check: Check) -> CheckReport {
        let Some(job) = job_of(check) else { return self.check_page().await };
        let ran = self.installing(self.lookahead.run(job)).await;
        self.note_checked(check, ran.as_ref().ok().and_then(|outcome| outcome.tree.clone()));
        self.report(ran).await
    }

    fn expect_edits(&self) {
        self.lookahead.expect_edits();
    }

    fn expect_check(&self, check: Check) {
        match job_of(check) {
            Some(job) => self.lookahead.start(job),
            None => self.lookahead.start_page_check(),
        }
    }

    async fn check_preview(&self, path: &str) -> PreviewReport {
        let Self { runtime, quotas, trial, project, .. } = self;
        let report = preview_check::run(runtime, quotas, trial, project.id(), path).await;
        PreviewReport { output: self.mask(report.output).await, ..report }
    }

    fn trial(&self) -> &dyn agent::Trial {
        &self.trial
    }

    async fn before_first_edit(&self) -> Answer<()> {
        let Some(reason) = self.undo_point.clone() else { return Ok(()) };
        let task = if let Reason::BeforeTask(task) = &reason { Some(task.clone()) } else { None };
        let snapshot = self.with(|project| project.snapshot(reason)).await?;
        lock(&self.facts).snapshot = Some(snapshot.id.clone());
        let saving =
            self.runtime.data().snapshot_before_edits(self.project.id(), snapshot.id, task);
        let cause = match tokio::time::timeout(DATA_PATIENCE, saving).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(error)) => error.message,
            Err(_) => "that took too long".into(),
        };
        tracing::warn!(project = %self.project.id(), "cannot save the data before edits: {cause}");
        lock(&self.facts).warning = Some(format!(
            "The app's data was not saved before the edits, so an undo cannot take it back: {cause}"
        ));
        Ok(())
    }

    async fn checks_passed(&self) -> bool {
        let tree_of = |check| lock(&self.facts).checked.get(&check).cloned();
        let own_checks = [Check::Typecheck, Check::Build, Check::Page];
        let mut trees = Vec::from_iter(own_checks.into_iter().filter_map(tree_of));
        trees.dedup();
        let Ok([checked]) = <[_; 1]>::try_from(trees) else { return false };
        match self.with(move |project| project.snapshot_if(Reason::Passed, &checked)).await {
            Ok(saved) => saved.is_some(),
            Err(error) => {
                tracing::warn!(project = %self.project.id(), "cannot save a state that passed: {error}");
                false
            }
        }
    }

    async fn record(&self, message: &Message) -> Answer<()> {
        self.meter.admit(message).await.map_err(refusal)?;
        self.records.append_message(self.project.id(), message).await.map_err(refusal)
    }
}

pub fn for_runtime(package: &agent::Package, dev: bool) -> Package {
    Package {
        name: package.name().as_str().into(),
        range: package.range().map(String::from),
        dev,
        by_the_agent: false,
    }
}

fn job_of(check: Check) -> Option<Job> {
    match check {
        Check::Typecheck => Some(Job::Typecheck),
        Check::Lint => Some(Job::Lint),
        Check::Build => Some(Job::Build),
        Check::Test => Some(Job::Test),
        Check::Page => None,
    }
}

fn decision(answer: runtime::Answer) -> Decision {
    match answer {
        runtime::Answer::Granted => Decision::Granted,
        runtime::Answer::GrantedForLater => Decision::GrantedForLater,
        runtime::Answer::Declined => Decision::Declined,
        runtime::Answer::Pending => Decision::NobodyThere,
    }
}

fn refusal(error: Error) -> ToolError {
    ToolError::new(error.code.as_str(), error.message)
}

fn ending_of(outcome: &Outcome) -> Ending {
    match outcome.status {
        Status::Passed => Ending::Exited(0),
        Status::Unavailable => Ending::NotRun,
        Status::Failed if outcome.timed_out => Ending::TimedOut,
        Status::Failed => {
            Ending::Exited(outcome.exit_code.filter(|code| *code != 0).unwrap_or(1).into())
        }
    }
}

/// What the project itself broke is a failure, so that the model is asked to mend it.
fn ending_of_error(error: &Error) -> Ending {
    match error.code {
        Code::InvalidManifest | Code::InstallFailed => Ending::Exited(1),
        _ => Ending::NotRun,
    }
}

fn check_size(path: &ProjectPath, bytes: usize) -> Result<()> {
    if bytes > FILE_BYTES {
        let message =
            format!("{path} is larger than 2 MiB, which is the most that the agent handles");
        return Err(Error::new(Code::LimitExceeded, message));
    }
    Ok(())
}

fn read_text(project: &Project, path: &ProjectPath) -> Result<String> {
    let content = project.read(path)?;
    check_size(path, content.len())?;
    let text = String::from_utf8(content).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| Error::invalid(format!("{path} is not a UTF-8 text file")))
}

fn hash_in(tree: &Tree, path: &ProjectPath) -> Option<Hash> {
    tree.get(path).map(|entry| entry.hash)
}

fn version(hash: Hash) -> Version {
    Version(hash.to_string())
}

/// The workspace judges the result under its lock, so no save by a person can slip in at any point.
fn expectation(
    project: &Project,
    path: &ProjectPath,
    expected: Option<&Version>,
) -> Result<Expect> {
    let Some(expected) = expected else { return Ok(Expect::Absent) };
    let now = hash_in(&*project.tree()?, path);
    now.filter(|hash| version(*hash) == *expected).map(Expect::Hash).ok_or_else(|| {
        let message = format!("{path} changed during this edit, so it is untouched; read it again");
        Error::new(Code::Conflict, message)
    })
}

/// The edit, with its content's hash and size. Values that were masked get their real form back.
fn plan_write(
    project: &Project,
    path: &ProjectPath,
    text: &str,
    expected: Option<&Version>,
) -> Result<(Edit, Hash, usize)> {
    check_size(path, text.len())?;
    let expect = expectation(project, path, expected)?;
    let old = if expected.is_some() { project.read(path)? } else { Vec::new() };
    let content = project.masker()?.unmask(text, &String::from_utf8_lossy(&old))?.into_bytes();
    let (hash, bytes) = (Hash::of(&content), content.len());
    Ok((Edit::Write { path: path.clone(), content, expect }, hash, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_does_not_overwrite_a_save_that_came_after_its_read() {
        let folder = tempfile::tempdir().unwrap();
        let dir =
            cap_std::fs::Dir::open_ambient_dir(&folder, cap_std::ambient_authority()).unwrap();
        let workspaces = redstone_workspace::Workspaces::open(dir, Default::default()).unwrap();
        let path: ProjectPath = "a.js".parse().unwrap();
        let files = [(path.clone(), b"read".to_vec())];
        let project = workspaces.create(&redstone_common::ids::ProjectId::random(), files).unwrap();
        let plan = || plan_write(&project, &path, "edited", Some(&version(Hash::of(b"read"))));
        let (planned, ..) = plan().unwrap();

        let save = Edit::Write { path: path.clone(), content: "saved".into(), expect: Expect::Any };
        project.apply(vec![save]).unwrap();
        assert_eq!(project.apply(vec![planned]).unwrap_err().code, Code::Conflict);
        assert_eq!(plan().unwrap_err().code, Code::Conflict);
        project.apply(vec![Edit::Delete { path: path.clone(), expect: Expect::Any }]).unwrap();
        assert_eq!(plan().unwrap_err().code, Code::Conflict);
    }
}
