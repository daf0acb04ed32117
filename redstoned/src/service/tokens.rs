//! API tokens, and the links that share a preview (U2, U6).

use std::net::IpAddr;
use std::time::Duration;

use redstone_common::{Code, Error, Result};
use redstone_proto::v1;

use super::{Service, sessions};
use crate::accounts::User;
use crate::accounts::audit::Target;
use crate::accounts::credentials::{self, Credential, Kind, Wanted};
use crate::caller::{Caller, Via};
use crate::names::{Name, quoted};
use crate::tickets::Visit;
use crate::{paging, wire};

/// Tokens of one user, and links to one project.
const MAX_HELD: usize = 100;
const DAY_S: u32 = 24 * 60 * 60;
/// A pass cannot be taken back, so this is how long a visitor may outstay a revoked link.
const VISITORS_STAY: Duration = Duration::from_secs(60 * 60);

impl Service {
    pub async fn create_token(
        &self,
        caller: &Caller,
        request: v1::CreateTokenRequest,
    ) -> Result<v1::Token> {
        let user = self.holder(caller, &request.user).await?;
        let name = Name::parse(if request.name.is_empty() { "token" } else { &request.name })?;
        let valid = Some(Duration::from_secs(request.valid_seconds.into()));
        let wanted = Wanted::new(Kind::Token, &user.id, valid.filter(|valid| !valid.is_zero()));
        let wanted = Wanted { name: name.as_str().into(), ..wanted };
        let (made, token) = self.issue(wanted, user.id.to_string()).await?;
        self.audit(caller, "token.create", Target::Credential(&made.id)).await;
        if user.id != caller.user.id {
            self.audit(caller, "user.token", Target::User(&user)).await;
        }
        Ok(v1::Token { token, ..describe_token(made, &user) })
    }

    pub async fn list_tokens(
        &self,
        caller: &Caller,
        request: v1::ListTokensRequest,
    ) -> Result<v1::TokenList> {
        let user = self.holder(caller, &request.user).await?;
        let held = self.held(Kind::Token, user.id.to_string(), &request.page_token).await?;
        let keyed = held.map(|token| (token.order, describe_token(token, &user)));
        let (tokens, next_page_token) = paging::cut(keyed, paging::size(request.page_size));
        Ok(v1::TokenList { tokens, next_page_token })
    }

    pub async fn revoke_token(
        &self,
        caller: &Caller,
        request: v1::RevokeTokenRequest,
    ) -> Result<v1::Token> {
        let (id, admin) = (caller.user.id.clone(), caller.user.admin);
        let gone = self.revoke(Kind::Token, request.id, move |token| admin || token.user == id);
        // The id is not repeated, since it may be the token itself by mistake.
        let unknown = "there is no token with that id; see `redstone token ls`";
        let gone = gone.await?.ok_or_else(|| Error::new(Code::NotFound, unknown))?;
        self.audit(caller, "token.revoke", Target::Credential(&gone.id)).await;
        let user = self.user(gone.user.as_str()).await?;
        Ok(describe_token(gone, &user))
    }

    pub async fn create_share(
        &self,
        caller: &Caller,
        request: v1::CreateShareRequest,
    ) -> Result<v1::Share> {
        let project = self.find(caller, &request.project).await?;
        let seconds = match request.valid_seconds {
            0 => DAY_S,
            seconds if seconds <= 90 * DAY_S => seconds,
            _ => return Err(Error::invalid("a share link lasts 90 days at most")),
        };
        let valid = Some(Duration::from_secs(seconds.into()));
        let wanted = Wanted::new(Kind::Share, &project.owner, valid);
        let wanted = Wanted { project: Some(project.id.clone()), ..wanted };
        let (made, secret) = self.issue(wanted, project.id.to_string()).await?;
        self.audit(caller, "share.create", Target::Project(&project.id)).await;
        let url = format!("{}/share/{secret}", self.settings.origins.api);
        Ok(v1::Share { url, ..describe_share(made) })
    }

    pub async fn list_shares(
        &self,
        caller: &Caller,
        request: v1::ListSharesRequest,
    ) -> Result<v1::ShareList> {
        let project = self.find(caller, &request.project).await?;
        let held = self.held(Kind::Share, project.id.to_string(), &request.page_token).await?;
        let keyed = held.map(|share| (share.order, describe_share(share)));
        let (shares, next_page_token) = paging::cut(keyed, paging::size(request.page_size));
        Ok(v1::ShareList { shares, next_page_token })
    }

    pub async fn revoke_share(
        &self,
        caller: &Caller,
        request: v1::RevokeShareRequest,
    ) -> Result<v1::Share> {
        let project = self.find(caller, &request.project).await?.id;
        let unknown = format!("the project has no share link {}", quoted(&request.share));
        let own = Some(project.clone());
        let gone = self.revoke(Kind::Share, request.share, move |share| share.project == own);
        let gone = gone.await?.ok_or_else(|| Error::new(Code::NotFound, unknown))?;
        self.audit(caller, "share.revoke", Target::Project(&project)).await;
        Ok(describe_share(gone))
    }

    /// Where a visitor with this share link goes next: the preview, with a one-use ticket.
    pub async fn visit(&self, secret: String, address: IpAddr) -> Result<String> {
        let found = self.db.call(move |db| match credentials::verify(db, Kind::Share, &secret)? {
            Some(share) if credentials::holds(db, &share.id)? => Ok(Some(share)),
            _ => Ok(None),
        });
        let Some(Credential { id, project: Some(project), expires_at: Some(end), used_at, .. }) =
            found.await?
        else {
            return Err(sessions::refusal(Kind::Share));
        };
        let now = redstone_store::now();
        // Once a minute at most, or a visitor could fill the log.
        if used_at.is_none_or(|then| now - then >= 60_000) {
            let via = Via::Credential { id: id.clone(), address: Some(address) };
            self.log.record("", &via, "share.visit", Target::Project(&project)).await;
        }
        let left = Duration::from_millis((end - now).try_into().unwrap_or(0));
        let visit = Visit { stay: left.min(VISITORS_STAY), credential: Some(id) };
        let url = self.entrance(&self.runtime.preview(&project), visit);
        let stopped = "this preview is stopped; ask the link's sender to start it";
        Some(url).filter(|url| !url.is_empty()).ok_or_else(|| Error::new(Code::NotFound, stopped))
    }

    /// Whose tokens a request is about.
    async fn holder(&self, caller: &Caller, user: &str) -> Result<User> {
        let own = &caller.user;
        if user.is_empty() || user == own.id.as_str() || user.eq_ignore_ascii_case(&own.name) {
            return Ok(own.clone());
        }
        caller.require_admin()?;
        self.user(user).await
    }

    async fn issue(&self, wanted: Wanted, holder: String) -> Result<(Credential, String)> {
        let issued = self.db.call(move |db| {
            let has_room = credentials::list(db, wanted.kind, &holder)?.len() < MAX_HELD;
            has_room.then(|| credentials::issue(db, wanted)).transpose()
        });
        issued.await?.ok_or_else(|| {
            let message = format!("there are already {MAX_HELD} of these; revoke one first");
            Error::new(Code::QuotaExceeded, message)
        })
    }

    async fn held(
        &self,
        kind: Kind,
        holder: String,
        page_token: &str,
    ) -> Result<impl Iterator<Item = Credential> + use<>> {
        let before = paging::after(page_token)?.unwrap_or(i64::MAX);
        let all = self.db.call(move |db| credentials::list(db, kind, &holder)).await?;
        Ok(all.into_iter().filter(move |credential| credential.order < before))
    }

    async fn revoke(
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

fn describe_token(token: Credential, user: &User) -> v1::Token {
    v1::Token {
        id: token.id.to_string(),
        name: token.name,
        user: user.name.clone(),
        created_at: wire::time(token.created_at),
        last_used_at: token.used_at.map(wire::time).unwrap_or_default(),
        expires_at: token.expires_at.map(wire::time).unwrap_or_default(),
        token: String::new(),
    }
}

fn describe_share(share: Credential) -> v1::Share {
    v1::Share {
        id: share.id.to_string(),
        url: String::new(),
        created_at: wire::time(share.created_at),
        expires_at: share.expires_at.map(wire::time).unwrap_or_default(),
    }
}
