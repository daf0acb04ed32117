//! Making, listing and revoking credentials on a caller's behalf: tokens, share links, invitations.

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result};

use super::Service;
use crate::access::{Admission, Caller};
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
        mut wanted: Wanted,
    ) -> Result<(Credential, String)> {
        let is_own = caller.user.id == wanted.user || wanted.kind == Kind::Share;
        let admission = match is_own {
            true => Admission::of_user(&self.db, caller),
            false => Admission::of_admin(&self.db, caller)?,
        };
        wanted.issuer = (!is_own).then(|| caller.user.id.clone());
        let via = caller.via.credential().map(ToString::to_string).unwrap_or_default();
        let issuing = admission.write(move |db| {
            wanted.maker = credentials::get(db, Kind::Token, &via)?;
            let shared = wanted.project.as_ref().filter(|_| wanted.kind == Kind::Share);
            let holder = shared.map_or(wanted.user.as_str(), ProjectId::as_str);
            let has_room = credentials::list(db, wanted.kind, holder)?.len() < MAX_HELD;
            has_room.then(|| credentials::issue(db, wanted)).transpose()
        });
        issuing.await?.ok_or_else(|| {
            let message = format!("there are already {MAX_HELD} of these; revoke one first");
            Error::new(Code::QuotaExceeded, message)
        })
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
