//! API tokens (U2).

use std::time::Duration;

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result};
use redstone_proto::v1;

use super::Service;
use crate::access::{Caller, Power};
use crate::accounts::User;
use crate::accounts::audit::Target;
use crate::accounts::credentials::{self, Credential, Kind, Wanted};
use crate::catalog::Reach;
use crate::names::{Name, quoted};
use crate::paging::Page;
use crate::wire;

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
        let project = self.project_for_token(caller, &user, &request.project).await?;
        let wanted =
            Wanted { name: name.as_str().into(), project, read_only: request.read_only, ..wanted };
        let (made, token) = self.issue(caller, wanted).await?;
        self.audit(caller, "token.create", Target::Credential(&made.id)).await;
        if user.id != caller.user.id {
            self.audit(caller, "user.token", Target::User(&user)).await;
        }
        Ok(v1::Token { token, ..self.describe_token(caller, made, &user).await? })
    }

    pub async fn list_tokens(
        &self,
        caller: &Caller,
        request: v1::ListTokensRequest,
    ) -> Result<v1::TokenList> {
        let user = self.holder(caller, &request.user).await?;
        let page = Page::of("tokens", &user.id, request.page_size, &request.page_token)?;
        let (holder, mut tokens) = (user.id.clone(), Vec::new());
        let mut all =
            self.db.read(move |db| credentials::list(db, Kind::Token, holder.as_str())).await?;
        all.retain(|one| {
            caller.scope.reaches(one.project.as_ref())
                && page.after.is_none_or(|last| one.order < last)
        });
        let (held, next_page_token) = page.cut(all.into_iter().map(|one| (one.order, one)));
        for token in held {
            tokens.push(self.describe_token(caller, token, &user).await?);
        }
        Ok(v1::TokenList { tokens, next_page_token })
    }

    pub async fn revoke_token(
        &self,
        caller: &Caller,
        request: v1::RevokeTokenRequest,
    ) -> Result<v1::Token> {
        let Caller { user, scope, .. } = caller.clone();
        let gone = self.revoke(Kind::Token, request.id, move |token| {
            (user.admin || token.user == user.id) && scope.reaches(token.project.as_ref())
        });
        // The id is not repeated, since it may be the token itself by mistake.
        let unknown = "there is no token with that id; see `redstone token ls`";
        let gone = gone.await?.ok_or_else(|| Error::new(Code::NotFound, unknown))?;
        self.audit(caller, "token.revoke", Target::Credential(&gone.id)).await;
        let user = self.user(gone.user.as_str()).await?;
        self.describe_token(caller, gone, &user).await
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

    /// The project that a new token of `user`'s is limited to. It is never wider than the caller's own.
    async fn project_for_token(
        &self,
        caller: &Caller,
        user: &User,
        project: &str,
    ) -> Result<Option<ProjectId>> {
        if project.is_empty() {
            return caller.scope.allow(Power::ChangeAll).map(|()| None);
        }
        let found = self.catalog.find(Reach::on_behalf_of(&user.id, caller), project).await?;
        let unknown = format!("{} has no project {}", user.name, quoted(project));
        Ok(Some(found.ok_or_else(|| Error::new(Code::NotFound, unknown))?.0.id))
    }

    async fn describe_token(
        &self,
        caller: &Caller,
        token: Credential,
        user: &User,
    ) -> Result<v1::Token> {
        let seen = match &token.project {
            Some(id) => self.catalog.find(Reach::of(caller), id.as_str()).await?,
            None => None,
        };
        Ok(v1::Token {
            id: token.id.to_string(),
            name: token.name,
            user: user.name.clone(),
            created_at: wire::time(token.created_at),
            last_used_at: token.used_at.map(wire::time).unwrap_or_default(),
            expires_at: token.expires_at.map(wire::time).unwrap_or_default(),
            token: String::new(),
            project: token.project.map(|id| id.to_string()).unwrap_or_default(),
            project_name: seen.map(|(project, _)| project.name).unwrap_or_default(),
            read_only: token.read_only,
        })
    }
}
