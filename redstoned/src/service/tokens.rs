//! API tokens (U2).

use std::time::Duration;

use redstone_common::{Code, Error, Result};
use redstone_proto::v1;

use super::Service;
use crate::access::Caller;
use crate::accounts::User;
use crate::accounts::audit::Target;
use crate::accounts::credentials::{Credential, Kind, Wanted};
use crate::names::Name;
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
        let wanted = Wanted { name: name.as_str().into(), ..wanted };
        let (made, token) = self.issue(caller, wanted).await?;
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
        let page = Page::of("tokens", &user.id, request.page_size, &request.page_token)?;
        let (held, next_page_token) = self.held(Kind::Token, user.id.to_string(), page).await?;
        let tokens = held.into_iter().map(|token| describe_token(token, &user)).collect();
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

    /// Whose tokens a request is about.
    async fn holder(&self, caller: &Caller, user: &str) -> Result<User> {
        let own = &caller.user;
        if user.is_empty() || user == own.id.as_str() || user.eq_ignore_ascii_case(&own.name) {
            return Ok(own.clone());
        }
        caller.require_admin()?;
        self.user(user).await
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
