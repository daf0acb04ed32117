//! One project as the agent may use it: thin calls into the workspace and the runtime (A2), with
//! secrets kept out of all that comes back (W8, A8).

use std::collections::BTreeSet;
use std::sync::Mutex;

use async_trait::async_trait;
use redstone_agent::{
    self as agent, Check, CheckReport, Ending, FileEntry, Message, PackageName, PackageReport,
    PreviewReport, ProjectError, SearchHit, Verdict,
};
use redstone_common::ids::SnapshotId;
use redstone_common::{Code, Error, Result, blocking, lock};
use redstone_proto::v1;
use redstone_runtime::{Job, Outcome, Package, Progress, Runtime, Secrets, Status};
use redstone_workspace::{Edit, Expect, Hash, Project, ProjectPath, Reason};

use super::preview_check;
use super::records::Records;
use crate::accounts::Quotas;

const FILE_BYTES: usize = 2 << 20;
const SEARCH_HITS: usize = 200;

type Answer<T> = Result<T, ProjectError>;

pub struct Workbench {
    /// The reason for the snapshot before the first edit, if there is to be one.
    undo_point: Option<Reason>,
    project: Project,
    runtime: Runtime,
    quotas: Quotas,
    records: Records,
    facts: Mutex<Facts>,
}

/// What the receipt needs and only this module sees.
#[derive(Default)]
struct Facts {
    snapshot: Option<SnapshotId>,
    hosts_allowed: BTreeSet<String>,
    hosts_denied: BTreeSet<String>,
    masked_files: BTreeSet<String>,
}

impl Workbench {
    pub fn new(tasks: &super::Tasks, project: Project, undo_point: Option<Reason>) -> Self {
        let super::Tasks { runtime, quotas, records, .. } = tasks.clone();
        Self { undo_point, project, runtime, quotas, records, facts: Mutex::default() }
    }

    pub fn add_facts(&self, task: &mut v1::Task) {
        let facts = std::mem::take(&mut *lock(&self.facts));
        task.snapshot = facts.snapshot.map(|id| id.to_string()).unwrap_or_default();
        task.hosts_allowed = Vec::from_iter(facts.hosts_allowed);
        task.hosts_denied = Vec::from_iter(facts.hosts_denied);
        task.masked_files = Vec::from_iter(facts.masked_files);
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Project) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        let project = self.project.clone();
        blocking(move || work(&project)).await.map_err(refusal)
    }

    /// Output that cannot be masked is withheld.
    pub async fn mask(&self, output: String) -> String {
        let masked = self.with(move |project| Ok(project.masker()?.mask(&output).text));
        masked.await.unwrap_or_else(|error| format!("The output is withheld: {error}"))
    }

    /// Notes a run's hosts, and masks all of its text.
    async fn report(&self, ran: Result<Outcome>) -> CheckReport {
        let (ending, output, notices) = match ran {
            Err(error) => (ending_of_error(&error), String::new(), vec![error.message]),
            Ok(outcome) => {
                let (ending, mut facts) = (ending_of(&outcome), lock(&self.facts));
                facts.hosts_allowed.extend(outcome.hosts_allowed);
                facts.hosts_denied.extend(outcome.hosts_denied);
                let output = format!("{}\n{}", outcome.stdout, outcome.stderr);
                (ending, output.trim().to_owned(), outcome.notices)
            }
        };
        let mut report = CheckReport { ending, output: self.mask(output).await, notices };
        for notice in &mut report.notices {
            *notice = self.mask(std::mem::take(notice)).await;
        }
        report
    }

    async fn change_packages(
        &self,
        add: Vec<Package>,
        remove: Vec<String>,
    ) -> Answer<PackageReport> {
        let ran =
            self.runtime.change_packages(self.project.id(), add, remove, &Progress::none()).await;
        let code = ran.as_ref().err().map_or(Code::InstallFailed, |error| error.code);
        let CheckReport { ending, output, notices } = self.report(ran).await;
        match ending.verdict() {
            Verdict::Passed => Ok(PackageReport { notices }),
            _ => Err(ProjectError::new(code.as_str(), format!("{}\n{output}", notices.join("\n")))),
        }
    }
}

#[async_trait]
impl agent::Project for Workbench {
    async fn list(&self) -> Answer<Vec<FileEntry>> {
        let tree = self.with(Project::refresh).await?;
        Ok(tree
            .iter()
            .map(|(path, at)| FileEntry { path: path.to_string(), bytes: at.size })
            .collect())
    }

    async fn read(&self, path: &str) -> Answer<String> {
        let owned = path.to_owned();
        let masked = self
            .with(move |project| Ok(project.masker()?.mask(&read_text(project, &owned.parse()?)?)));
        let masked = masked.await?;
        if masked.count > 0 {
            lock(&self.facts).masked_files.insert(path.into());
        }
        Ok(masked.text)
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

    async fn create(&self, path: &str, content: &str) -> Answer<()> {
        let (path, content) = (path.to_owned(), content.to_owned());
        let quotas = self.quotas.clone();
        self.with(move |project| write_text(project, &quotas, path.parse()?, &content, None)).await
    }

    async fn write(&self, path: &str, content: &str, seen: Option<&str>) -> Answer<()> {
        let (path, content) = (path.to_owned(), content.to_owned());
        let (quotas, seen) = (self.quotas.clone(), seen.map(String::from));
        self.with(move |project| {
            let path = path.parse()?;
            let old = match project.read(&path) {
                Err(error) if error.code == Code::NotFound => None,
                old => Some(old?),
            };
            if let Some(seen) = seen {
                refuse_if_changed(project, &path, old.as_deref(), &seen)?;
            }
            write_text(project, &quotas, path, &content, old.as_deref())
        })
        .await
    }

    async fn delete(&self, path: &str) -> Answer<()> {
        let edit = Edit::Delete { path: path.parse().map_err(refusal)?, expect: Expect::Any };
        self.with(|project| project.apply(vec![edit])).await
    }

    async fn rename(&self, source: &str, destination: &str) -> Answer<()> {
        let (from, to) = (source.parse().map_err(refusal)?, destination.parse().map_err(refusal)?);
        self.with(|project| project.apply(vec![Edit::Rename { from, to }])).await
    }

    async fn add_packages(&self, packages: &[agent::Package], dev: bool) -> Answer<PackageReport> {
        let add = packages.iter().map(|package| for_runtime(package, dev)).collect();
        self.change_packages(add, Vec::new()).await
    }

    async fn remove_packages(&self, names: &[PackageName]) -> Answer<PackageReport> {
        self.change_packages(Vec::new(), names.iter().map(|name| name.as_str().into()).collect())
            .await
    }

    async fn check(&self, check: Check) -> CheckReport {
        let job = match check {
            Check::Typecheck => Job::Typecheck,
            Check::Lint => Job::Lint,
            Check::Build => Job::Build,
            Check::Test => Job::Test,
        };
        let ran =
            self.runtime.run(self.project.id(), job, Secrets::Placeholder, &Progress::none()).await;
        self.report(ran).await
    }

    async fn check_preview(&self, path: &str) -> PreviewReport {
        let report = preview_check::run(&self.runtime, &self.quotas, self.project.id(), path).await;
        PreviewReport { output: self.mask(report.output).await, ..report }
    }

    async fn before_first_edit(&self) -> Answer<()> {
        let Some(reason) = self.undo_point.clone() else { return Ok(()) };
        let snapshot = self.with(|project| project.snapshot(reason)).await?;
        lock(&self.facts).snapshot = Some(snapshot.id);
        Ok(())
    }

    async fn checks_passed(&self) {
        if let Err(error) = self.with(|project| project.snapshot(Reason::Passed)).await {
            tracing::warn!(project = %self.project.id(), "cannot save a state that passed: {error}");
        }
    }

    async fn record(&self, message: &Message) -> Answer<()> {
        self.records.append_message(self.project.id(), message).await.map_err(refusal)
    }
}

pub fn for_runtime(package: &agent::Package, dev: bool) -> Package {
    Package { name: package.name().as_str().into(), range: package.range().map(String::from), dev }
}

fn refusal(error: Error) -> ProjectError {
    ProjectError::new(error.code.as_str(), error.message)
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

/// `write_text` then expects the hash of `old`, so no save by the user can slip in at any point.
fn refuse_if_changed(
    project: &Project,
    path: &ProjectPath,
    old: Option<&[u8]>,
    seen: &str,
) -> Result<()> {
    let masker = project.masker()?;
    if old.is_none_or(|old| masker.mask(&String::from_utf8_lossy(old)).text != seen) {
        let message =
            format!("{path} changed during this edit, so nothing was written; read it again");
        return Err(Error::new(Code::Conflict, message));
    }
    Ok(())
}

/// Replaces `old`, or makes a new file. Values that were masked in `old` get their real form back.
fn write_text(
    project: &Project,
    quotas: &Quotas,
    path: ProjectPath,
    text: &str,
    old: Option<&[u8]>,
) -> Result<()> {
    check_size(&path, text.len())?;
    let original = String::from_utf8_lossy(old.unwrap_or_default());
    let content = project.masker()?.unmask(text, &original)?.into_bytes();
    let expect = old.map_or(Expect::Absent, |old| Expect::Hash(Hash::of(old)));
    let bytes = content.len();
    let edit = Edit::Write { path: path.clone(), content, expect };
    quotas.write(project, &path, bytes, || project.apply(vec![edit]))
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
        let secrets = [(".env".parse().unwrap(), b"KEY=a-long-secret-value-1234".to_vec())];
        let project =
            workspaces.create(&redstone_common::ids::ProjectId::random(), secrets).unwrap();
        let (path, text) = ("a.js".parse().unwrap(), "use('a-long-secret-value-1234')");
        let seen = project.masker().unwrap().mask(text).text;
        assert_ne!(seen, text);
        let judge = |now: Option<&str>| {
            refuse_if_changed(&project, &path, now.map(str::as_bytes), &seen).map_err(|e| e.code)
        };
        assert_eq!(judge(Some(text)), Ok(()));
        assert_eq!(judge(Some(&format!("{text} // saved"))), Err(Code::Conflict));
        assert_eq!(judge(None), Err(Code::Conflict));
    }
}
