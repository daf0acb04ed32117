//! How somebody becomes a [`Caller`]: by uid, token or session, and by signing in.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use redstone_common::ids::{CredentialId, UserId};
use redstone_common::{Code, Error, Result};
use redstone_proto::v1;
use rusqlite::Connection;

use super::Service;
use crate::access::Caller;
use crate::accounts::Via;
use crate::accounts::audit::Target;
use crate::accounts::credentials::{self, Kind, Wanted};
use crate::accounts::users::{self, FIRST_ADMIN, User};

const INVITE_LASTS: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Past this, a user's oldest session ends.
const MAX_SESSIONS: usize = 50;

pub struct Session {
    pub user: v1::User,
    pub secret: String,
}

impl Service {
    pub async fn operator(&self, uid: u32) -> Result<Caller> {
        Ok(Caller { user: self.user(FIRST_ADMIN).await?, via: Via::Socket { uid } })
    }

    pub async fn authenticate(
        &self,
        kind: Kind,
        secret: &str,
        address: Option<IpAddr>,
    ) -> Result<Caller> {
        let secret = secret.to_owned();
        let found = self.db.read(move |db| {
            let Some(proven) = credentials::verify(db, kind, &secret)? else { return Ok(None) };
            let user = users::find(db, proven.user.as_str())?.filter(|user| !user.disabled);
            Ok(user.map(|user| (user, proven)))
        });
        let (user, proven) = found.await?.ok_or_else(|| kind.refusal())?;
        credentials::note_use(&self.db, &proven).await;
        Ok(Caller { user, via: Via::Credential { id: proven.id, address } })
    }

    /// Those of these credentials that would no longer be let in.
    pub async fn ended(&self, ids: Vec<CredentialId>) -> Result<Vec<CredentialId>> {
        let checking = self.db.read(move |db| {
            let ended = |id| credentials::holds(db, &id).map(|holds| (!holds).then_some(id));
            ids.into_iter().filter_map(|id| ended(id).transpose()).collect()
        });
        checking.await
    }

    /// Whether the first admin has yet to choose a password.
    pub async fn awaits_setup(&self) -> Result<bool> {
        Ok(!self.user(FIRST_ADMIN).await?.has_password)
    }

    /// Prints a way in at each start, until one has been used. Only hashes are kept, so each is new.
    pub(super) async fn offer_setup(&self) -> Result<()> {
        let admin = self.user(FIRST_ADMIN).await?;
        if !admin.has_password {
            let wanted = Wanted::new(Kind::Invite, &admin.id, Some(INVITE_LASTS));
            let (_, code) = self.db.call(|db| credentials::issue(db, wanted)).await?;
            let link = self.invite_url(&admin, &code);
            tracing::info!("to create the admin's account, open this one-time link: {link}");
        }
        Ok(())
    }

    pub(super) async fn invite(&self, caller: &Caller, user: &User) -> Result<String> {
        let wanted = Wanted::new(Kind::Invite, &user.id, Some(INVITE_LASTS));
        self.issue(caller, wanted).await.map(|(_, code)| self.invite_url(user, &code))
    }

    /// The code is in the fragment, which no browser sends and so no proxy logs.
    fn invite_url(&self, user: &User, code: &str) -> String {
        let purpose = if chooses_name(user) { "setup" } else { "invite" };
        format!("{}/#{purpose}={code}", self.settings.origins.api)
    }

    pub async fn sign_in(&self, address: IpAddr, request: v1::SignInRequest) -> Result<Session> {
        let v1::SignInRequest { name, password } = request;
        let wanted = name.clone();
        let user = self.db.call(move |db| users::find(db, &wanted)).await?;
        // Only by name, or an id would be a second allowance of guesses.
        let user = user.filter(|user| user.name.eq_ignore_ascii_case(name.trim()));
        let proven = self.check_password(&name, user.as_ref(), password, Some(address)).await?;
        let refusal = || Error::new(Code::Unauthenticated, "the name or the password is wrong");
        let (user, hash) = match (user, proven) {
            (Some(user), Some(hash)) => (user, hash),
            (user, _) => {
                // An unknown name is left out: it may be a password in the wrong field.
                let target = user.as_ref().map_or(Target::Server, Target::User);
                self.log.record("", &Via::Stranger { address }, "session.refuse", target).await;
                return Err(refusal());
            }
        };
        // The password may have been changed while it was being checked.
        let id = user.id.clone();
        let unchanged = move |db: &Connection| Ok(users::password(db, &id)? == Some(hash));
        self.begin_session(&user.id, address, "session.begin", unchanged).await?.ok_or_else(refusal)
    }

    pub async fn accept_invite(
        &self,
        address: IpAddr,
        request: v1::AcceptInviteRequest,
    ) -> Result<Session> {
        let v1::AcceptInviteRequest { code, name, password } = request;
        let user = self.authenticate(Kind::Invite, &code, Some(address)).await?.user;
        let name = match name.trim() {
            "" => user.name.clone(),
            name if chooses_name(&user) => users::parse_name(name)?,
            name if name.eq_ignore_ascii_case(&user.name) => user.name.clone(),
            _ => return Err(Error::invalid(format!("this link is for the user {}", user.name))),
        };
        let (hash, id, new_name) =
            (self.passwords.hash(password).await?, user.id.clone(), name.clone());
        let spend = move |db: &Connection| {
            // Again, in the transaction: of two who race with one link, only one gets in.
            if credentials::verify(db, Kind::Invite, &code)?.is_none() {
                return Ok(false);
            }
            users::rename(db, &id, &new_name)?;
            replace_password(db, &id, &hash, None).map(|()| true)
        };
        let session = self.begin_session(&user.id, address, "invite.accept", spend).await;
        session.map_err(users::or_taken(&name))?.ok_or_else(|| Kind::Invite.refusal())
    }

    pub async fn sign_out(&self, caller: &Caller, _: v1::GetSelfRequest) -> Result<v1::User> {
        let id = caller.via.credential().map(ToString::to_string).unwrap_or_default();
        let ending = self.db.call(move |db| {
            let session = credentials::get(db, Kind::Session, &id)?;
            session.map(|session| credentials::revoke(db, &session.id)).transpose()
        });
        let advice = "a token is not a session; revoke it instead";
        ending.await?.ok_or_else(|| Error::invalid(advice))?;
        self.audit(caller, "session.end", Target::User(&caller.user)).await;
        Ok(self.describe_user(&caller.user))
    }

    pub async fn change_password(
        &self,
        caller: &Caller,
        request: v1::ChangePasswordRequest,
    ) -> Result<v1::User> {
        let Caller { user, via } = caller;
        let proven =
            self.check_password(&user.name, Some(user), request.old_password, via.address());
        let wrong = || Error::new(Code::PermissionDenied, "the old password is wrong");
        proven.await?.ok_or_else(wrong)?;
        let hash = self.passwords.hash(request.new_password).await?;
        let (id, via) = (user.id.clone(), via.clone());
        let changing = self.db.call(move |db| {
            let db = db.transaction()?;
            replace_password(&db, &id, &hash, Some(&via))?;
            db.commit()
        });
        changing.await?;
        self.audit(caller, "user.password", Target::User(user)).await;
        Ok(self.describe_user(user))
    }

    pub fn session_length(&self) -> Duration {
        Duration::from_secs(u64::from(self.settings.accounts.session_hours) * 60 * 60)
    }

    /// The hash that `password` matched, if it did.
    async fn check_password(
        &self,
        name: &str,
        user: Option<&User>,
        password: String,
        address: Option<IpAddr>,
    ) -> Result<Option<String>> {
        self.throttle.charge(name, address, Instant::now())?;
        let id = user.map(|user| user.id.clone());
        let stored = self.db.call(|db| id.map_or(Ok(None), |id| users::password(db, &id))).await?;
        let is_right = self.passwords.matches(password, stored.clone()).await?;
        if is_right {
            self.throttle.refund(name, address);
        }
        Ok(stored.filter(|_| is_right))
    }

    /// Begins a session in one transaction with `first`, unless that says no.
    async fn begin_session(
        &self,
        user: &UserId,
        address: IpAddr,
        action: &'static str,
        first: impl FnOnce(&Connection) -> rusqlite::Result<bool> + Send + 'static,
    ) -> Result<Option<Session>> {
        let wanted = Wanted::new(Kind::Session, user, Some(self.session_length()));
        let begun = self.db.call(move |db| {
            let db = db.transaction()?;
            if !first(&db)? {
                return Ok(None);
            }
            let (session, secret) = credentials::issue(&db, wanted)?;
            let all = credentials::list(&db, Kind::Session, session.user.as_str())?;
            all.iter().skip(MAX_SESSIONS).try_for_each(|old| credentials::revoke(&db, &old.id))?;
            db.commit().map(|()| Some(secret))
        });
        let Some(secret) = begun.await? else { return Ok(None) };
        let caller = self.authenticate(Kind::Session, &secret, Some(address)).await?;
        self.audit(&caller, action, Target::User(&caller.user)).await;
        Ok(Some(Session { user: self.describe_user(&caller.user), secret }))
    }
}

fn chooses_name(user: &User) -> bool {
    user.is_first_admin() && !user.has_password
}

/// Ends all that the old password or an old link could have given, but the caller's own session.
fn replace_password(
    db: &Connection,
    user: &UserId,
    hash: &str,
    caller: Option<&Via>,
) -> rusqlite::Result<()> {
    users::set_password(db, user, hash)?;
    credentials::revoke_all(db, Kind::Invite, user, None)?;
    credentials::revoke_all(db, Kind::Session, user, caller.and_then(Via::credential))
}
