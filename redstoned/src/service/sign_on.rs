//! Signing in through the provider: to one's own account, a new one, or one that is being linked.

use std::net::IpAddr;
use std::time::Instant;

use redstone_common::ids::{CredentialId, UserId};
use redstone_common::{Code, Error, Result};
use redstone_proto::v1;
use rusqlite::Connection;

use super::Service;
use super::sessions::{Proof, Session, end_other_ways_in};
use crate::access::{Admission, Caller};
use crate::accounts::Via;
use crate::accounts::audit::Target;
use crate::accounts::credentials::{self, Kind};
use crate::accounts::users;
use crate::sign_on::{Flow, Person, Purpose, SignOn, identities};

impl Service {
    pub fn sign_in_options(&self) -> v1::SignInOptions {
        let oidc = &self.settings.oidc;
        let provider = match (&self.sign_on, oidc.provider_name.as_str()) {
            (None, _) => "",
            (Some(_), "") => "single sign-on",
            (Some(_), name) => name,
        };
        let origin = self.settings.origins.api.clone();
        v1::SignInOptions { provider: provider.into(), passwords: self.allows_passwords(), origin }
    }

    /// `browser` is the secret in the browser's cookie, here and below.
    pub async fn begin_sign_on(
        &self,
        address: IpAddr,
        browser: &str,
        request: v1::BeginSignOnRequest,
    ) -> Result<v1::SignOnRedirect> {
        if request.invite.is_empty() {
            return self.set_out(Purpose::SignIn, address, browser, request.ask_again).await;
        }
        let Caller { user, via, .. } =
            self.authenticate(Kind::Invite, &request.invite, Some(address)).await?;
        let invite = via.credential().filter(|_| !user.is_first_admin()).ok_or_else(|| {
            Error::invalid("the first admin needs a password, for when the provider is down")
        })?;
        self.set_out(Purpose::Accept(invite.clone()), address, browser, request.ask_again).await
    }

    /// It takes the password, or whoever found a session open could keep the account.
    pub async fn link_sign_on(
        &self,
        caller: &Caller,
        address: IpAddr,
        browser: &str,
        request: v1::LinkSignOnRequest,
    ) -> Result<v1::SignOnRedirect> {
        let (session, user) = (self.session_of(caller).await?, &caller.user);
        self.provider()?;
        let proven = self.check_password(&user.name, Some(user), request.password, Some(address));
        proven.await?.ok_or_else(|| Error::new(Code::PermissionDenied, "the password is wrong"))?;
        self.set_out(Purpose::Link(session), address, browser, true).await
    }

    pub async fn unlink_sign_on(&self, caller: &Caller, _: v1::GetSelfRequest) -> Result<v1::User> {
        let session = self.session_of(caller).await?;
        if !caller.user.has_password || !self.takes_password_of(&caller.user) {
            let message = "you would have no way to sign in; ask an admin for a reset link";
            return Err(Error::new(Code::Conflict, message));
        }
        let (id, admission) = (caller.user.id.clone(), Admission::of_user(&self.db, caller));
        let unlinking = admission.write(move |db| {
            identities::unbind(db, &id)?;
            // Any other may have been begun by that identity (U2).
            credentials::revoke_all(db, Kind::Session, &id, Some(&session))
        });
        unlinking.await?;
        self.audit(caller, "user.unlink", Target::User(&caller.user)).await;
        Ok(self.describe_user(&self.user(caller.user.id.as_str()).await?))
    }

    pub async fn finish_sign_on(
        &self,
        address: IpAddr,
        browser: &str,
        answer: v1::FinishSignOnRequest,
    ) -> Result<Session> {
        let sign_on = self.provider()?;
        let flow = sign_on.flows.take(&answer.state, browser, Instant::now()).ok_or_else(|| {
            let message = "this sign-in took too long, or began in another browser; try again";
            Error::new(Code::Unauthenticated, message)
        })?;
        let person = sign_on.identify(&flow, &answer).await;
        let known = person.clone().ok();
        let entering = async {
            let (person, purpose) = (person?, flow.purpose.clone());
            let admin = sign_on.rules.admit(&person)?;
            self.begin_session(address, move |db| enter(db, &purpose, &person, admin)).await
        };
        let entered = entering.await;
        match &entered {
            Ok(_) => self.throttle.refund(&flow.state, Some(address)),
            Err(error) => self.note_refusal(address, known, error).await,
        }
        entered
    }

    pub(super) async fn check_sign_on(&self) -> Option<v1::Finding> {
        let provider = &self.sign_on.as_ref()?.provider;
        let (detail, advice) = match provider.probe().await {
            Ok(()) => {
                (format!("the provider answers; it must return to {}", provider.return_to), "")
            }
            Err(error) => {
                (error.message, "check the [oidc] settings, and then run `redstone reload`")
            }
        };
        let (name, control) = ("sign-on".into(), "U8".into());
        Some(v1::Finding { name, ok: advice.is_empty(), detail, control, advice: advice.into() })
    }

    fn provider(&self) -> Result<&SignOn> {
        self.sign_on.as_deref().ok_or_else(|| Error::invalid("single sign-on is not set up here"))
    }

    async fn set_out(
        &self,
        purpose: Purpose,
        address: IpAddr,
        browser: &str,
        ask_again: bool,
    ) -> Result<v1::SignOnRedirect> {
        let (sign_on, flow) = (self.provider()?, Flow::new(purpose));
        // It counts against its address like a guess, until it succeeds. That bounds the memory, the
        // calls to the provider and the audit entries that a stranger can cause.
        self.throttle.charge(&flow.state, Some(address), Instant::now())?;
        let url = sign_on.begin(flow, browser, ask_again).await;
        Ok(v1::SignOnRedirect { url: url.inspect_err(|error| tracing::warn!("{error}"))? })
    }

    async fn note_refusal(&self, address: IpAddr, person: Option<Person>, error: &Error) {
        tracing::warn!(%address, "a sign-on failed: {error}");
        let finding = self.db.read(move |db| {
            let id = person.map_or(Ok(None), |person| identities::account_of(db, &person))?;
            id.map_or(Ok(None), |id| users::find(db, id.as_str()))
        });
        let user = finding.await.ok().flatten();
        let target = user.as_ref().map_or(Target::Server, Target::User);
        self.log.record("", &Via::Stranger { address }, "session.refuse", target).await;
    }
}

/// Finds, makes or links the account, and makes it follow the provider's word on `admin`.
fn enter(
    db: &Connection,
    purpose: &Purpose,
    person: &Person,
    admin: Option<bool>,
) -> rusqlite::Result<Result<Proof>> {
    let bound = identities::account_of(db, person)?;
    let holder = |kind: Kind, id: &CredentialId| {
        let found = credentials::get(db, kind, id.as_str());
        found.map(|found| found.map(|found| found.user).ok_or_else(|| kind.refusal()))
    };
    let (user, mut actions) = match (purpose, &bound) {
        (Purpose::SignIn, Some(user)) => (Ok(user.clone()), vec![]),
        (Purpose::SignIn, None) => {
            (Ok(users::add(db, &identities::free_name(db, person)?, false)?), vec!["user.join"])
        }
        (Purpose::Link(session), _) => (holder(Kind::Session, session)?, vec!["user.link"]),
        (Purpose::Accept(invite), _) => {
            (holder(Kind::Invite, invite)?, vec!["invite.accept", "user.link"])
        }
    };
    let user = match user {
        Ok(user) if bound.as_ref().is_none_or(|bound| *bound == user) => user,
        Ok(_) => {
            let message = "another account here already signs in as that person; use that account, \
                           or ask an admin to delete it";
            return Ok(Err(Error::new(Code::Conflict, message)));
        }
        Err(refusal) => return Ok(Err(refusal)),
    };
    let Some(account) = users::find(db, user.as_str())? else {
        return Ok(Err(Kind::Session.refusal()));
    };
    // Nothing, unless it is a change.
    let admin = admin.filter(|admin| *admin != account.admin && !account.is_first_admin());
    if let Purpose::Accept(_) = purpose {
        users::clear_password(db, &user)?;
        end_other_ways_in(db, &user, None)?;
        // Or a member could send their own link to an admin, and be left with an admin's tokens.
        if admin == Some(true) {
            credentials::revoke_all(db, Kind::Token, &user, None)?;
        }
    } else if bound.is_none() && account.sign_on {
        // They may have been begun by the identity that this one replaces (U2).
        credentials::revoke_all(db, Kind::Session, &user, None)?;
    }
    identities::bind(db, &user, person)?;
    if let Some(admin) = admin {
        actions.push(follow_group(db, &user, admin)?);
    }
    actions.push("session.sign_on");
    Ok(Ok(Proof { user, actions }))
}

/// Gives the audit log's name for the change.
fn follow_group(db: &Connection, user: &UserId, admin: bool) -> rusqlite::Result<&'static str> {
    users::set_admin(db, user, admin)?;
    if !admin {
        credentials::revoke_issued_by(db, user)?;
    }
    Ok(if admin { "user.promote" } else { "user.demote" })
}
