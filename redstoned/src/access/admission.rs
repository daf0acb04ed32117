//! Ends a call, an upload or a stream once its caller would no longer be let in (U2).

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use redstone_common::ids::{CredentialId, ProjectId, UserId};
use redstone_common::{Code, Error, Result, lock};
use redstone_store::Db;
use rusqlite::Connection;

use super::{Caller, Role, members};
use crate::accounts::{credentials, users};
use crate::streams::{Events, hung_up, produce};

/// Well within the five seconds that U2 promises.
pub const RECHECK: Duration = Duration::from_secs(2);

/// The grounds on which a call was let in.
#[derive(Clone)]
pub struct Admission {
    db: Db,
    user: UserId,
    /// An operator on the socket has none, and cannot be shut out.
    credential: Option<CredentialId>,
    /// Clones share it, since a call is watched from before its project is found.
    needs: Arc<Mutex<Needs>>,
}

#[derive(Clone)]
enum Needs {
    User,
    Admin,
    Role(ProjectId, Role),
    Nothing,
}

impl Admission {
    pub fn of_user(db: &Db, caller: &Caller) -> Self {
        Self {
            db: db.clone(),
            user: caller.user.id.clone(),
            credential: caller.via.credential().cloned(),
            needs: Arc::new(Mutex::new(Needs::User)),
        }
    }

    pub fn of_admin(db: &Db, caller: &Caller) -> Result<Self> {
        caller.require_admin()?;
        Ok(Self { needs: Arc::new(Mutex::new(Needs::Admin)), ..Self::of_user(db, caller) })
    }

    /// From now on it holds only while the user has at least this role, and any that it needed before.
    pub(super) fn require(&self, project: &ProjectId, least: Role) {
        let mut needs = lock(&self.needs);
        let before = if let Needs::Role(_, role) = *needs { role } else { least };
        *needs = Needs::Role(project.clone(), least.max(before));
    }

    /// For a call that has itself taken its caller's rights away, and has yet to answer.
    pub fn waive(&self) {
        *lock(&self.needs) = Needs::Nothing;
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
        let needs = lock(&self.needs).clone();
        Ok(match (needs, credentials::standing(db, id)?) {
            (Needs::Nothing, _) => Ok(()),
            (_, None) => Err(Error::new(Code::Unauthenticated, "this session or token has ended")),
            (Needs::Admin, Some(standing)) if !standing.admin => {
                Err(Error::new(Code::PermissionDenied, "this user is no longer an admin"))
            }
            (_, Some(_)) => self.judge_role(db)?,
        })
    }

    fn judge_role(&self, db: &Connection) -> rusqlite::Result<Result<()>> {
        let Needs::Role(project, least) = lock(&self.needs).clone() else { return Ok(Ok(())) };
        Ok(match members::role(db, &project, &self.user)? {
            Some(role) if role >= least => Ok(()),
            Some(role) => {
                let message = format!("your role in this project is now {}", role.as_str());
                Err(Error::new(Code::PermissionDenied, message))
            }
            // Deleting a project ends the work in it, and must itself go on.
            None if users::owner_of(db, &project)?.is_none() => Ok(()),
            None => Err(Error::new(Code::NotFound, "this project is no longer shared with you")),
        })
    }

    /// Returns once the user has lost their role or their account. It is for a task, which outlasts
    /// the session that started it.
    pub async fn loss_of_role(&self) {
        if self.credential.is_none() {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(RECHECK).await;
            let admission = self.clone();
            let is_lost = self.db.read(move |db| {
                let user = users::find(db, admission.user.as_str())?;
                Ok(user.is_none_or(|user| user.disabled) || admission.judge_role(db)?.is_err())
            });
            if is_lost.await == Ok(true) {
                return;
            }
        }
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
