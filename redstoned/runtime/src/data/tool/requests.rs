//! Asks a data tool about an app's own data, pausing or stopping the app where SQLite needs that.

use std::sync::Arc;
use std::time::Duration;

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::from_tool::Message as Answer;
use redstone_proto::data_tool::request::Action;
use redstone_proto::data_tool::{Databases, Files, Nothing, Request, TableName, to_tool};
use redstone_workspace::Environment;
use tokio::io::AsyncWrite;
use tokio::time::{sleep, timeout};

use super::door::{Download, ToolDoor, verdict};
use super::idle::LeasedTool;
use super::session::{Session, download_bound, garbled, request};
use crate::data::replacing::unsaved;
use crate::data::{Data, SnapshotReason};
use crate::files_door::{DoorError, DoorResult};
use crate::progress::Progress;

/// A tool keeps its own time limit. This is for one that does not.
const GRACE_S: u32 = 15;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a request may keep a restore, a migration or a release waiting.
const AFTER_RECALL: Duration = Duration::from_secs(5);

impl Data {
    /// The answer is never a failure, nor one that asks for something. A download goes to `to`.
    pub async fn ask_tool(
        &self,
        project: &ProjectId,
        environment: Environment,
        action: Action,
        timeout_s: u32,
        to: Option<&mut (dyn AsyncWrite + Unpin + Send)>,
    ) -> Result<Answer> {
        if self.find(project, environment).await?.is_none() {
            return without_data(&action, environment);
        }
        if matches!(action, Action::DeleteFile(_)) {
            let saved = self.snapshot(project, environment, SnapshotReason::BeforeDelete).await;
            saved.map_err(unsaved)?;
        }
        let LeasedTool { mut session, lease } =
            self.tool(project, environment, changes(&action)).await?;
        if concerns_postgres(&action) {
            lease.start_database(&Progress::none()).await?;
        }
        let request = request(&self.services, &lease, action, timeout_s);
        let download = to.map(|to| Download { to, bytes_left: download_bound(&request) });
        let answer = tokio::select! {
            answer = self.exchange(&mut session.door, (project, environment), &request, download) => answer,
            () = async { lease.recalled().await; sleep(AFTER_RECALL).await } => {
                let message = "the app's data was needed meanwhile, as by a restore; try again";
                Err(Error::new(Code::Conflict, message).into())
            }
        };
        match answer {
            Ok(Answer::NeedsStop(_)) => {
                session.close().await;
                drop(lease);
                self.ask_alone(project, environment, request).await
            }
            Ok(answer) => {
                self.idle_tools.keep(LeasedTool { session, lease });
                verdict(answer)
            }
            Err(error) => Err(session.fail(error).await),
        }
    }

    async fn tool(
        &self,
        project: &ProjectId,
        environment: Environment,
        must_write: bool,
    ) -> Result<LeasedTool> {
        // Even with a tool at hand, this waits for whoever has the data alone.
        let lease = Arc::new(self.lease_files(project, environment).await?);
        if let Some(idle) = self.idle_tools.take(lease.volume()) {
            return Ok(idle);
        }
        let start =
            |read_only| Session::start(&self.services, project, &lease, lease.clone(), read_only);
        let session = match start(false).await {
            Err(error) if error.code == Code::DiskFull && !must_write => start(true).await,
            started => started,
        }?;
        Ok(LeasedTool { session, lease })
    }

    async fn ask_alone(
        &self,
        project: &ProjectId,
        environment: Environment,
        request: Request,
    ) -> Result<Answer> {
        let exclusive = self.exclusive(project, environment).await?;
        let lease = Arc::new(exclusive.lease_files().await?);
        // Even if this call is abandoned, the app must not come back while the tool still writes.
        let keep = (lease.clone(), exclusive);
        let mut session = Session::start(&self.services, project, &lease, keep, false).await?;
        let request = Request { is_alone: true, ..request };
        match self.exchange(&mut session.door, (project, environment), &request, None).await {
            Ok(answer) => {
                session.close().await;
                verdict(answer)
            }
            Err(error) => Err(session.fail(error).await),
        }
    }

    async fn exchange(
        &self,
        door: &mut ToolDoor,
        (project, environment): (&ProjectId, Environment),
        request: &Request,
        mut download: Option<Download<'_>>,
    ) -> DoorResult<Answer> {
        let talk = async {
            door.send(to_tool::Message::Request(request.clone())).await?;
            loop {
                match door.receive(&mut download).await? {
                    Answer::Pause(_) => {
                        self.with_app_paused(project, environment, await_resume(door)).await?;
                    }
                    Answer::NeedsStop(_)
                        if request.is_alone || !request.action.iter().any(changes) =>
                    {
                        return Err(DoorError::Broken);
                    }
                    answer => return Ok(answer),
                }
            }
        };
        let limit = Duration::from_secs((request.timeout_s + GRACE_S).into());
        timeout(limit, talk).await.map_err(|_| {
            let message = format!("this took over {} s, so it was stopped", request.timeout_s);
            Error::new(Code::LimitExceeded, message)
        })?
    }
}

async fn await_resume(door: &mut ToolDoor) -> Result<()> {
    let resumed = async {
        door.send(to_tool::Message::Paused(Nothing {})).await?;
        door.receive(&mut None).await
    };
    match timeout(LONGEST_PAUSE, resumed).await {
        Ok(Ok(Answer::Resume(_))) => Ok(()),
        Ok(_) => Err(garbled()),
        Err(_) => {
            let message = "the database takes too long to copy while the app writes to it; try \
                again when the app is idle";
            Err(Error::new(Code::LimitExceeded, message))
        }
    }
}

/// Only a request that changes something may have the app stopped.
fn changes(action: &Action) -> bool {
    match action {
        Action::Query(query) => query.write,
        other => matches!(other, Action::ChangeRow(_) | Action::DeleteFile(_)),
    }
}

/// Files can be listed and deleted even while the database cannot start, as on a full volume.
fn concerns_postgres(action: &Action) -> bool {
    let names_no_file = |table: &TableName| table.file.is_empty();
    match action {
        Action::ListRows(rows) => rows.table.iter().all(names_no_file),
        Action::ChangeRow(change) => change.table.iter().all(names_no_file),
        Action::TableCsv(table) => names_no_file(table),
        Action::Query(query) | Action::QueryCsv(query) => query.file.is_empty(),
        Action::ListFiles(_) | Action::ReadFile(_) | Action::DeleteFile(_) => false,
        Action::ListDatabases(_) | Action::Export(_) | Action::Import(_) => true,
    }
}

/// Looking at an app that has never run makes no volume.
fn without_data(action: &Action, environment: Environment) -> Result<Answer> {
    let advice = match (action, environment) {
        (Action::ListDatabases(_), _) => return Ok(Answer::Databases(Databases::default())),
        (Action::ListFiles(files), _) if files.folder.is_empty() => {
            return Ok(Answer::Files(Files::default()));
        }
        (_, Environment::Preview) => {
            "start its preview, or give it PostgreSQL with `redstone db add`"
        }
        (_, Environment::Published) => "publish it first",
    };
    Err(Error::new(Code::NotFound, format!("the app has no data yet; {advice}")))
}
