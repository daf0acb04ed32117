//! Who gets in: a one-use ticket becomes an access cookie, which each later request shows.

use std::sync::Arc;

use http::header::{CACHE_CONTROL, LOCATION, SET_COOKIE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use redstone_common::ids::{CredentialId, PreviewId};
use redstone_common::{Code, Daemon, rpc};
use redstone_proto::previewd::TicketRequest;

use crate::access_cookie::{self, Claims};
use crate::credentials::Credential;
use crate::download::{Outgoing, empty};
use crate::gateway::Gateway;
use crate::headers::Framing;
use crate::pages::Page;
use crate::preview::Preview;
use crate::{cookies, redirects};

pub const PATH: &str = "/.redstone/enter";

impl Gateway {
    /// Lets a request in, and returns the credential with which its visit must end, if it has one.
    pub async fn admit(
        &self,
        id: &PreviewId,
        headers: &HeaderMap,
    ) -> Result<Option<Arc<Credential>>, Page> {
        let Some(signer) = &self.signer else { return Ok(None) };
        let claims = cookies::values(&self.site, cookies::ACCESS, headers)
            .filter_map(|cookie| signer.verify(id, cookie, access_cookie::now()))
            .last();
        match claims.ok_or(Page::Private)?.credential {
            Some(credential) => self.credentials.confirm(credential).await.map(Some),
            None => Ok(None),
        }
    }

    /// Answers with a redirect, which takes the ticket out of the address bar.
    pub async fn enter(
        &self,
        preview: &Preview,
        request: &Parts,
        framing: Framing,
    ) -> Result<Response<Outgoing>, Page> {
        // A link checker's HEAD must not spend the ticket.
        if request.method != Method::GET {
            return Err(Page::BadMethod);
        }
        let parameter = |wanted: &str| {
            let mut pairs = url::form_urlencoded::parse(request.uri.query()?.as_bytes());
            pairs.find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
        };
        let mut response = empty(StatusCode::SEE_OTHER);
        let headers = response.headers_mut();
        if let Some(signer) = &self.signer {
            match self.spend(preview, parameter("ticket").unwrap_or_default()).await {
                Ok((seconds, credential)) => {
                    let until = access_cookie::now() + u64::from(seconds);
                    let value = signer.sign(&preview.id, &Claims { until, credential });
                    let framed = framing.is_framed();
                    let cookie = cookies::own(&self.site, cookies::ACCESS, &value, seconds, framed);
                    headers.extend(cookie.map(|cookie| (SET_COOKIE, cookie)));
                }
                // It may be the same link again, in the browser that spent it.
                Err(page) => drop(self.admit(&preview.id, &request.headers).await.or(Err(page))?),
            }
        }
        let own_host = self.site.host_name(&preview.id);
        let to = parameter("to").and_then(|to| redirects::relative(to.as_bytes(), "/", &own_host));
        let to = to.and_then(|to| to.try_into().ok());
        headers.insert(LOCATION, to.unwrap_or(HeaderValue::from_static("/")));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Ok(response)
    }

    /// How long the ticket's holder may stay, in seconds, and on which credential.
    async fn spend(
        &self,
        preview: &Preview,
        ticket: String,
    ) -> Result<(u32, Option<CredentialId>), Page> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
        if !(1..=128).contains(&ticket.len()) || !ticket.bytes().all(is_plain) {
            return Err(Page::SpentTicket);
        }
        let _permit = preview.ticket_checks.try_acquire().map_err(|_| Page::Busy)?;
        let request = TicketRequest { preview_id: preview.id.to_string(), ticket };
        let answer = self.owner.clone().check_ticket(request).await;
        let answer = rpc::reply(Daemon::Redstoned, answer).map_err(|error| match error.code {
            Code::Unavailable | Code::Internal => Page::Busy,
            _ => Page::SpentTicket,
        })?;
        let credential =
            access_cookie::credential_named(&answer.credential_id).map_err(|_| Page::Busy)?;
        if let Some(credential) = &credential {
            self.credentials.remember(credential.clone());
        }
        Ok((answer.valid_seconds, credential))
    }
}
