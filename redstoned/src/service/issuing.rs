//! Making, listing and revoking credentials on a caller's behalf: tokens, share links, invitations.

use redstone_common::{Code, Error, Result};
use rusqlite::Connection;

use super::Service;
use crate::access::Caller;
use crate::accounts::credentials::{self, Credential, Kind, Wanted};
use crate::paging::Page;

/// Tokens of one user, and links to one project.
const MAX_HELD: usize = 100;

impl Service {
    /// The credential neither outlives a token that asks for it, nor the rights of an admin who
    /// asks for it on another's behalf (U2).
    pub(super) async fn issue(
        &self,
        caller: &Caller,
        wanted: Wanted,
    ) -> Result<(Credential, String)> {
        let caller = caller.clone();
        self.db.call(move |db| issue(db, &caller, wanted)).await?
    }

    /// A page of those that a user or a project has, newest first, and the next page's token.
    pub(super) async fn held(
        &self,
        kind: Kind,
        holder: String,
        page: Page<i64>,
    ) -> Result<(Vec<Credential>, String)> {
        let all = self.db.read(move |db| credentials::list(db, kind, &holder)).await?;
        let rest = all.into_iter().filter(|one| page.after.is_none_or(|last| one.order < last));
        Ok(page.cut(rest.map(|one| (one.order, one))))
    }

    pub(super) async fn revoke(
        &self,
        kind: Kind,
        id: String,
        may: impl FnOnce(&Credential) -> bool + Send + 'static,
    ) -> Result<Option<Credential>> {
        let revoking = self.db.call(move |db| {
            let found = credentials::get(db, kind, &id)?.filter(may);
            found.map(|found| credentials::revoke(db, &found.id).map(|()| found)).transpose()
        });
        revoking.await
    }
}

fn issue(
    db: &Connection,
    caller: &Caller,
    mut wanted: Wanted,
) -> rusqlite::Result<Result<(Credential, String)>> {
    if let Some(id) = caller.via.credential() {
        wanted.issuer = Some(caller.user.id.clone()).filter(|own| *own != wanted.user);
        wanted.maker = credentials::get(db, Kind::Token, id.as_str())?;
        // Again, on the connection that writes: a revocation may have come since the call began.
        if !credentials::standing(db, id)?.is_some_and(|own| own.admin || wanted.issuer.is_none()) {
            return Ok(Err(Error::new(
                Code::PermissionDenied,
                "your access has just been changed",
            )));
        }
    }
    let holder = wanted.project.as_ref().map_or(wanted.user.as_str(), |project| project.as_str());
    if credentials::list(db, wanted.kind, holder)?.len() >= MAX_HELD {
        let message = format!("there are already {MAX_HELD} of these; revoke one first");
        return Ok(Err(Error::new(Code::QuotaExceeded, message)));
    }
    credentials::issue(db, wanted).map(Ok)
}
