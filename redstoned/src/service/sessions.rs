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
use crate::sign_on::identities;

const INVITE_LASTS: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Past this, a user's oldest session ends.
const MAX_SESSIONS: usize = 50;

pub struct Session {
    pub user: v1::User,
    pub secret: String,
}

/// Who has shown that they may have a session, and what the audit log calls all that came of it.
pub(super) struct Proof {
    pub user: UserId,
    pub actions: Vec<&'static str>,
}

impl Service {
    pub async fn operator(&self, uid: u32) -> Result<Caller> {
        Ok(Caller::operator(self.user(FIRST_ADMIN).await?, uid))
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
        Ok(Caller::proven(user, proven, address))
    }

    /// Whether nobody has a way to sign in yet.
    pub async fn awaits_setup(&self) -> Result<bool> {
        Ok(self.sign_on.is_none() && !self.user(FIRST_ADMIN).await?.has_password)
    }

    pub(super) fn allows_passwords(&self) -> bool {
        self.sign_on.is_none() || self.settings.oidc.allow_passwords
    }

    /// The first admin's always works, so that no setting and no provider can lock the operator out.
    pub(super) fn takes_password_of(&self, user: &User) -> bool {
        self.allows_passwords() || user.is_first_admin()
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
        // A password that is turned off is not compared, so that no answer confirms a guess at it.
        let candidate = user.as_ref().filter(|user| self.takes_password_of(user));
        let proven = self.check_password(&name, candidate, password, Some(address)).await?;
        let message = match self.allows_passwords() {
            true => "the name or the password is wrong",
            false => {
                "this is not the first admin's name and password, and all others are turned off"
            }
        };
        let wrong = move || Error::new(Code::Unauthenticated, message);
        let begun = match (candidate, proven) {
            (Some(user), Some(hash)) => {
                let user = user.id.clone();
                // The password may have been changed while it was being checked.
                let unchanged = move |db: &Connection| {
                    let is_same = users::password(db, &user)? == Some(hash);
                    Ok(is_same
                        .then(|| Proof { user, actions: vec!["session.begin"] })
                        .ok_or_else(wrong))
                };
                self.begin_session(address, unchanged).await
            }
            _ => Err(wrong()),
        };
        if begun.is_err() {
            // An unknown name is left out: it may be a password in the wrong field.
            let target = user.as_ref().map_or(Target::Server, Target::User);
            self.log.record("", &Via::Stranger { address }, "session.refuse", target).await;
        }
        begun
    }

    /// Whose a link is, without spending it.
    pub async fn read_invite(
        &self,
        address: IpAddr,
        request: v1::ReadInviteRequest,
    ) -> Result<v1::Invitation> {
        let user = self.authenticate(Kind::Invite, &request.code, Some(address)).await?.user;
        Ok(v1::Invitation {
            reset: user.has_password || user.sign_on,
            passwords: self.takes_password_of(&user),
            sign_on: self.sign_on.is_some() && !user.is_first_admin(),
            user: user.name,
        })
    }

    pub async fn accept_invite(
        &self,
        address: IpAddr,
        request: v1::AcceptInviteRequest,
    ) -> Result<Session> {
        let v1::AcceptInviteRequest { code, name, password } = request;
        let user = self.authenticate(Kind::Invite, &code, Some(address)).await?.user;
        if !self.takes_password_of(&user) {
            return Err(passwords_are_off());
        }
        let name = match name.trim() {
            "" => user.name.clone(),
            name if chooses_name(&user) => users::parse_name(name)?,
            name if name.eq_ignore_ascii_case(&user.name) => user.name.clone(),
            _ => return Err(Error::invalid(format!("this link is for the user {}", user.name))),
        };
        let (hash, user, new_name) = (self.passwords.hash(password).await?, user.id, name.clone());
        let spend = move |db: &Connection| {
            // Again, in the transaction: of two who race with one link, only one gets in.
            if credentials::verify(db, Kind::Invite, &code)?.is_none() {
                return Ok(Err(Kind::Invite.refusal()));
            }
            users::rename(db, &user, &new_name)?;
            users::set_password(db, &user, &hash)?;
            // Whoever knew the old password could have linked an identity of their own.
            identities::unbind(db, &user)?;
            end_other_ways_in(db, &user, None)?;
            Ok(Ok(Proof { user, actions: vec!["invite.accept"] }))
        };
        self.begin_session(address, spend).await.map_err(users::or_taken(&name))
    }

    pub async fn sign_out(&self, caller: &Caller, _: v1::GetSelfRequest) -> Result<v1::User> {
        let session = self.session_of(caller).await?;
        self.db.call(move |db| credentials::revoke(db, &session)).await?;
        self.audit(caller, "session.end", Target::User(&caller.user)).await;
        Ok(self.describe_user(&caller.user))
    }

    pub(super) async fn session_of(&self, caller: &Caller) -> Result<CredentialId> {
        let id = caller.via.credential().map(ToString::to_string).unwrap_or_default();
        let session = self.db.read(move |db| credentials::get(db, Kind::Session, &id)).await?;
        let refusal = || Error::invalid("this takes a session, and a token is not one");
        session.map(|session| session.id).ok_or_else(refusal)
    }

    pub async fn change_password(
        &self,
        caller: &Caller,
        request: v1::ChangePasswordRequest,
    ) -> Result<v1::User> {
        let Caller { user, via, .. } = caller;
        let proven =
            self.check_password(&user.name, Some(user), request.old_password, via.address());
        let wrong = || Error::new(Code::PermissionDenied, "the old password is wrong");
        proven.await?.ok_or_else(wrong)?;
        let hash = self.passwords.hash(request.new_password).await?;
        let (id, via) = (user.id.clone(), via.clone());
        let changing = self.db.call(move |db| {
            let db = db.transaction()?;
            users::set_password(&db, &id, &hash)?;
            end_other_ways_in(&db, &id, Some(&via))?;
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
    pub(super) async fn check_password(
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

    /// Begins a session in one transaction with `prove`. A refusal undoes what `prove` wrote.
    pub(super) async fn begin_session(
        &self,
        address: IpAddr,
        prove: impl FnOnce(&Connection) -> rusqlite::Result<Result<Proof>> + Send + 'static,
    ) -> Result<Session> {
        let length = self.session_length();
        let begun = self.db.call(move |db| {
            let db = db.transaction()?;
            let Proof { user, actions } = match prove(&db)? {
                Ok(proof) => proof,
                Err(refusal) => return Ok(Err(refusal)),
            };
            if users::find(&db, user.as_str())?.is_none_or(|user| user.disabled) {
                let message = "this account is disabled; ask an admin to enable it";
                return Ok(Err(Error::new(Code::Unauthenticated, message)));
            }
            let (_, secret) =
                credentials::issue(&db, Wanted::new(Kind::Session, &user, Some(length)))?;
            let all = credentials::list(&db, Kind::Session, user.as_str())?;
            all.iter().skip(MAX_SESSIONS).try_for_each(|old| credentials::revoke(&db, &old.id))?;
            db.commit().map(|()| Ok((secret, actions)))
        });
        let (secret, actions) = begun.await??;
        let caller = self.authenticate(Kind::Session, &secret, Some(address)).await?;
        for action in actions {
            self.audit(&caller, action, Target::User(&caller.user)).await;
        }
        Ok(Session { user: self.describe_user(&caller.user), secret })
    }
}

fn chooses_name(user: &User) -> bool {
    user.is_first_admin() && !user.has_password
}

fn passwords_are_off() -> Error {
    Error::new(Code::Unauthenticated, "passwords are turned off here; use single sign-on")
}

/// Ends all that the old password or an old link could have given, but the caller's own session.
pub(super) fn end_other_ways_in(
    db: &Connection,
    user: &UserId,
    caller: Option<&Via>,
) -> rusqlite::Result<()> {
    credentials::revoke_all(db, Kind::Invite, user, None)?;
    credentials::revoke_all(db, Kind::Session, user, caller.and_then(Via::credential))
}
