//! Turns a volume into an export, and an export into a volume.

use redstone_common::Result;
use redstone_common::ids::ProjectId;
use redstone_proto::data_tool::from_tool::Message as Answer;
use redstone_proto::data_tool::request::Action;
use redstone_proto::data_tool::{Nothing, Request, Transferred, to_tool};
use tokio::io::{AsyncRead, AsyncWrite};

use super::door::{Download, verdict};
use super::session::{Session, download_bound, garbled, request};
use crate::data::Data;
use crate::data::access::DataLease;
use crate::files_door::DoorResult;
use crate::progress::Progress;

/// For one statement of an import. The sandbox's own time limit bounds the whole.
const STATEMENT_S: u32 = 30 * 60;
const MAX_NOTICES: usize = 10;

impl Data {
    /// The volume must be a throw-away copy of an app's: nothing else may write to it, and this may.
    pub async fn export_volume(
        &self,
        project: &ProjectId,
        lease: &DataLease,
        to: &mut (dyn AsyncWrite + Unpin + Send),
    ) -> Result<Transferred> {
        let (mut session, request) = self.begin(project, lease, Action::Export(Nothing {})).await?;
        let mut download = Some(Download { to, bytes_left: download_bound(&request) });
        let talk = async {
            session.door.send(to_tool::Message::Request(request)).await?;
            session.door.receive(&mut download).await
        };
        let answer = talk.await;
        finish(session, answer).await
    }

    /// Fills an empty volume, and checks the input as it goes. After a failure, throw the volume away.
    /// Fails with `UnsupportedOperation` if the input holds SQL and the lease has no PostgreSQL.
    pub async fn import_volume(
        &self,
        project: &ProjectId,
        lease: &DataLease,
        from: &mut (dyn AsyncRead + Unpin + Send),
    ) -> Result<Transferred> {
        let (mut session, request) = self.begin(project, lease, Action::Import(Nothing {})).await?;
        let talk = async {
            session.door.send(to_tool::Message::Request(request)).await?;
            session.door.upload(from).await
        };
        let answer = talk.await;
        finish(session, answer).await
    }

    async fn begin(
        &self,
        project: &ProjectId,
        lease: &DataLease,
        action: Action,
    ) -> Result<(Session, Request)> {
        lease.start_database(&Progress::none()).await?;
        let session = Session::start(&self.services, project, lease, (), false).await?;
        let request = request(&self.services, lease, action, STATEMENT_S);
        Ok((session, Request { is_alone: true, ..request }))
    }
}

async fn finish(session: Session, answer: DoorResult<Answer>) -> Result<Transferred> {
    let answer = match answer {
        Ok(answer) => answer,
        Err(error) => return Err(session.fail(error).await),
    };
    session.close().await;
    let Answer::Transferred(mut summary) = verdict(answer)? else { return Err(garbled()) };
    summary.notices.truncate(MAX_NOTICES);
    Ok(summary)
}
