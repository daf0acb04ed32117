//! Installs, checks and previews, as the runtime manager carries them out.

use std::time::{Duration, Instant};

use futures_util::future::ready;
use futures_util::{StreamExt, TryStreamExt, stream};
use redstone_agent::{Package, PackageName};
use redstone_common::ids::CredentialId;
use redstone_common::{Code, Error, Result, holding};
use redstone_proto::previewd::Visitor;
use redstone_proto::v1::{self, preview_event, run_event};
use redstone_runtime::{Event, Job, Outcome, PreviewStatus, Progress, Secrets, Status};
use tokio::sync::broadcast::error::RecvError;

use super::Service;
use super::releases::mask;
use crate::access::{Action, Authorized, Queue};
use crate::accounts::credentials;
use crate::catalog::Project;
use crate::names::quoted;
use crate::streams::{Decoder, Events, produce, relay, send};
use crate::tasks::{for_runtime, mask_output, unfinished};
use crate::tickets::Visit;

/// How long a ticket lets its bearer use a private preview.
const MEMBERS_STAY: Duration = Duration::from_secs(12 * 60 * 60);

impl Service {
    pub async fn run(
        &self,
        project: Authorized<Project>,
        request: v1::RunRequest,
    ) -> Result<Events<v1::RunEvent>> {
        let runtime = self.runtime.clone();
        let job = match request.operation.as_str() {
            "install" => Job::Install,
            "typecheck" => Job::Typecheck,
            "lint" => Job::Lint,
            "build" => Job::Build,
            "test" => Job::Test,
            other => {
                let (other, known) = (quoted(other), "install, typecheck, lint, build or test");
                return Err(Error::invalid(format!("there is no operation {other}; use {known}")));
            }
        };
        Ok(run_events(move |news| async move {
            runtime.run(&project.id, job, Secrets::Real, &news).await
        }))
    }

    pub async fn change_packages(
        &self,
        project: Authorized<Project>,
        request: v1::ChangePackagesRequest,
    ) -> Result<Events<v1::RunEvent>> {
        let runtime = self.runtime.clone();
        if request.add.is_empty() && request.remove.is_empty() {
            return Err(Error::invalid("name a package to add or to remove"));
        }
        let add =
            request.add.iter().map(|spec| Ok(for_runtime(&Package::parse(spec)?, request.dev)));
        let add = add.collect::<Result<_, String>>().map_err(Error::invalid)?;
        let mut names = request.remove.iter().map(|name| PackageName::parse(name));
        names.try_for_each(|name| name.map(drop)).map_err(Error::invalid)?;
        Ok(run_events(|news| async move {
            runtime.change_packages(&project.id, add, request.remove, &news).await
        }))
    }

    pub async fn start_preview(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<Events<v1::PreviewEvent>> {
        let (service, sees_output) = (self.clone(), project.may(Action::ReadLogs));
        let events = produce(|to| async move {
            let progress =
                |news| v1::PreviewEvent { event: Some(preview_event::Event::Progress(news)) };
            let (quotas, id) = (&service.quotas, &project.id);
            let starting = |news| async move { quotas.start_preview(id, &news).await };
            let status = match relay(&to, progress, starting).await {
                Ok(status) => status,
                Err(Error { code, message }) => {
                    return Err(Error::new(code, failure_for(&project, message).await?));
                }
            };
            // The address may be the new one that is meant to shut this caller out (U2).
            project.admission.check().await?;
            let preview = service.describe_preview(&project, status).await?;
            if preview.state == "failed" {
                return Err(Error::new(Code::PreviewFailed, preview.failure));
            }
            send(&to, v1::PreviewEvent { event: Some(preview_event::Event::Result(preview)) }).await
        });
        Ok(events.try_filter(move |event| ready(sees_output || !is_output(event))).boxed())
    }

    pub async fn restart_preview(
        &self,
        project: Authorized<Project>,
        request: v1::ProjectRequest,
    ) -> Result<Events<v1::PreviewEvent>> {
        self.runtime.retire_preview(&project.id);
        self.start_preview(project, request).await
    }

    pub async fn get_preview(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::Preview> {
        self.describe_preview(&project, self.runtime.preview(&project.id)).await
    }

    pub async fn stop_preview(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::Preview> {
        self.runtime.stop_preview(&project.id).await?;
        self.tasks.end_unclaimed_trial(&project.id).await;
        self.describe_preview(&project, self.runtime.preview(&project.id)).await
    }

    pub async fn get_logs(
        &self,
        project: Authorized<Project>,
        request: v1::GetLogsRequest,
    ) -> Result<Events<v1::Progress>> {
        let (backlog, mut news) = self.runtime.logs(&project.id);
        if request.masked {
            if request.follow {
                return Err(Error::invalid("a masked log cannot be followed"));
            }
            let turn = self.queues.enter(Queue::Disk, &project.caller.user.id).await;
            let masking = project
                .with_files(move |files| Ok(mask_output(&files.masker()?, &whole_text(backlog))));
            let event = Some(v1::progress::Event::Stdout(holding(Some(turn), masking).await?));
            return Ok(stream::iter([Ok(v1::Progress { event })]).boxed());
        }
        Ok(produce(|to| async move {
            let mut decoder = Decoder::default();
            for event in backlog {
                send(&to, decoder.decode(event)).await?;
            }
            if !request.follow {
                return Ok(());
            }
            loop {
                let event = match news.recv().await {
                    Ok(event) => event,
                    Err(RecvError::Lagged(_)) => Event::Notice("Some output was skipped.".into()),
                    Err(RecvError::Closed) => return Ok(()),
                };
                send(&to, decoder.decode(event)).await?;
            }
        }))
    }

    /// A URL that opens the preview, or nothing while it is stopped.
    pub(super) fn entrance(&self, status: &PreviewStatus, visit: Visit) -> String {
        match &status.id {
            Some(id) if self.settings.preview.is_private() => {
                let ticket = self.tickets.issue(id.as_str(), visit, Instant::now());
                format!("{}.redstone/enter?ticket={ticket}", status.url)
            }
            _ => status.url.clone(),
        }
    }

    /// Those whose credential still opens their preview.
    pub async fn admitted_to_previews(&self, visitors: Vec<Visitor>) -> Result<Vec<Visitor>> {
        let runtime = self.runtime.clone();
        let checking = self.db.read(move |db| {
            let mut admitted = Vec::new();
            for visitor in visitors {
                if let Ok(preview) = visitor.preview_id.parse()
                    && let Ok(credential) = visitor.credential_id.parse::<CredentialId>()
                    && let Some(project) = runtime.project_of_preview(&preview)
                    && credentials::opens_preview(db, &credential, &project)?
                {
                    admitted.push(visitor);
                }
            }
            Ok(admitted)
        });
        checking.await
    }

    async fn describe_preview(
        &self,
        project: &Authorized<Project>,
        status: PreviewStatus,
    ) -> Result<v1::Preview> {
        let visit =
            Visit { stay: MEMBERS_STAY, credential: project.caller.via.credential().cloned() };
        Ok(v1::Preview {
            warnings: self.runtime.data().warnings(&project.id).await?,
            state: status.state.as_str().into(),
            // A visit wakes the app, and can change its data.
            url: match project.may(Action::StartPreview) {
                true => self.entrance(&status, visit),
                false => status.url.clone(),
            },
            failure: failure_for(project, status.error.unwrap_or_default()).await?,
            cause: status.cause.into(),
            public: !self.settings.preview.is_private(),
            origin: status.url.trim_end_matches('/').into(),
        })
    }
}

/// A failure ends in the app's output, which can hold secrets that a viewer has no way to read.
async fn failure_for(project: &Authorized<Project>, failure: String) -> Result<String> {
    match failure.is_empty() || project.may(Action::ReadLogs) {
        true => Ok(failure),
        false => mask(project, failure).await,
    }
}

fn is_output(event: &v1::PreviewEvent) -> bool {
    use v1::progress::Event::{Stderr, Stdout};
    matches!(
        &event.event,
        Some(preview_event::Event::Progress(v1::Progress { event: Some(Stdout(_) | Stderr(_)) }))
    )
}

/// A secret may be split between two events, so only the whole can be masked.
fn whole_text(log: Vec<Event>) -> String {
    let bytes = log.into_iter().flat_map(|event| match event {
        Event::Stdout(bytes) | Event::Stderr(bytes) => bytes,
        Event::Step(line) | Event::Notice(line) => format!("[redstone] {line}\n").into_bytes(),
    });
    unfinished(String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned())
}

fn run_events<Work: Future<Output = Result<Outcome>> + Send>(
    work: impl FnOnce(Progress) -> Work + Send + 'static,
) -> Events<v1::RunEvent> {
    produce(|to| async move {
        let progress = |news| v1::RunEvent { event: Some(run_event::Event::Progress(news)) };
        let outcome = relay(&to, progress, work).await?;
        let status = match outcome.status {
            Status::Passed => "passed",
            Status::Failed => "failed",
            Status::Unavailable => "unavailable",
        };
        let result = v1::RunResult {
            status: status.into(),
            exit_code: outcome.exit_code,
            stdout: outcome.stdout,
            stderr: outcome.stderr,
            truncated: outcome.truncated,
            timed_out: outcome.timed_out,
            installed: outcome.installed,
            notices: outcome.notices,
            hosts_allowed: outcome.hosts_allowed,
            hosts_denied: outcome.hosts_denied,
        };
        send(&to, v1::RunEvent { event: Some(run_event::Event::Result(result)) }).await
    })
}
