//! Ends a call, an upload or a stream once its caller would no longer be let in (U2).

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use redstone_common::ids::CredentialId;
use redstone_common::{Code, Error, Result};
use redstone_store::Db;
use rusqlite::Connection;

use super::Caller;
use crate::accounts::credentials;
use crate::streams::{Events, hung_up, produce};

/// Well within the five seconds that U2 promises.
pub const RECHECK: Duration = Duration::from_secs(2);

/// The grounds on which a call was let in.
#[derive(Clone)]
pub struct Admission {
    db: Db,
    /// An operator on the socket has none, and cannot be shut out.
    credential: Option<CredentialId>,
    as_admin: bool,
}

impl Admission {
    pub fn of_user(db: &Db, caller: &Caller) -> Self {
        Self { db: db.clone(), credential: caller.via.credential().cloned(), as_admin: false }
    }

    pub fn of_admin(db: &Db, caller: &Caller) -> Result<Self> {
        caller.require_admin()?;
        Ok(Self { as_admin: true, ..Self::of_user(db, caller) })
    }

    pub async fn check(&self) -> Result<()> {
        if self.credential.is_none() {
            return Ok(());
        }
        let admission = self.clone();
        self.db.read(move |db| admission.judge(db)).await?
    }

    /// Runs `work` in one transaction with a check, so that it cannot follow a revocation and undo it.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let admission = self.clone();
        let writing = self.db.call(move |db| {
            let db = db.transaction()?;
            if let Err(refusal) = admission.judge(&db)? {
                return Ok(Err(refusal));
            }
            let done = work(&db)?;
            db.commit().map(|()| Ok(done))
        });
        writing.await?
    }

    fn judge(&self, db: &Connection) -> rusqlite::Result<Result<()>> {
        let Some(id) = &self.credential else { return Ok(Ok(())) };
        Ok(match credentials::standing(db, id)? {
            Some(standing) if standing.admin || !self.as_admin => Ok(()),
            Some(_) => Err(Error::new(Code::PermissionDenied, "this user is no longer an admin")),
            None => Err(Error::new(Code::Unauthenticated, "this session or token has ended")),
        })
    }

    async fn lapse(&self) -> Error {
        loop {
            tokio::time::sleep(RECHECK).await;
            if let Err(error) = self.check().await {
                return error;
            }
        }
    }

    /// Drops `work` if the admission lapses first.
    pub async fn call<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            done = work => done,
            error = self.lapse() => Err(error),
        }
    }

    /// Drops `events` when the admission lapses, even if nobody is reading them.
    pub fn stream<T: Send + 'static>(&self, mut events: Events<T>) -> Events<T> {
        if self.credential.is_none() {
            return events;
        }
        let admission = self.clone();
        produce(|to| async move {
            let forward = async {
                loop {
                    // Room first, so that a stream which is not read holds one event and not two.
                    let room = to.reserve().await.map_err(|_| hung_up())?;
                    let Some(event) = events.try_next().await? else { return Ok(()) };
                    room.send(event);
                }
            };
            admission.call(forward).await
        })
    }

    /// Like [`Self::stream`], and looks once more at the end, just before the upload is stored.
    pub fn upload<T: Send + 'static>(&self, messages: Events<T>) -> Events<T> {
        let admission = self.clone();
        let last_look = stream::once(async move { admission.check().await });
        self.stream(messages).chain(last_look.filter_map(async |end| end.err().map(Err))).boxed()
    }
}
