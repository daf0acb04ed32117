//! Who gets in to a preview: a one-use ticket becomes an access cookie, which each later request shows.

use std::sync::Arc;

use http::header::SET_COOKIE;
use http::request::Parts;
use http::{HeaderMap, Method, Response, StatusCode, Uri};
use redstone_common::ids::{CredentialId, PreviewId};
use redstone_common::{Code, Daemon, rpc};
use redstone_proto::previewd::TicketRequest;

use crate::access_cookie::{self, Claims};
use crate::credentials::{Credential, Key};
use crate::download::{Outgoing, redirect};
use crate::gateway::Gateway;
use crate::headers::Framing;
use crate::identity::Identity;
use crate::pages::Page;
use crate::preview::Preview;
use crate::{cookies, redirects};

pub const PATH: &str = "/.redstone/enter";

pub fn parameter(target: &Uri, wanted: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(target.query()?.as_bytes());
    pairs.find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
}

pub fn ticket(target: &Uri) -> Result<String, Page> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    let is_ticket = |text: &String| (1..=128).contains(&text.len()) && text.bytes().all(is_plain);
    parameter(target, "ticket").filter(is_ticket).ok_or(Page::SpentTicket)
}

/// What redstoned said of a ticket.
pub fn verdict<T>(answer: tonic::Result<tonic::Response<T>>) -> Result<T, Page> {
    rpc::reply(Daemon::Redstoned, answer).map_err(|error| match error.code {
        Code::Unavailable | Code::Internal => Page::Busy,
        _ => Page::SpentTicket,
    })
}

impl Gateway {
    /// Lets a request in, and returns the credential with which its visit must end, if it has one.
    pub async fn admit(
        &self,
        id: &PreviewId,
        headers: &HeaderMap,
    ) -> Result<Option<Arc<Credential>>, Page> {
        if !self.previews_are_private {
            return Ok(None);
        }
        let claims = cookies::values(self.site.is_https, cookies::ACCESS, headers)
            .filter_map(|cookie| self.signer.verify(id, cookie, access_cookie::now()))
            .last();
        match claims.ok_or(Page::Private)?.credential {
            Some(credential) => {
                let key = Key { credential, route: id.clone(), is_app: false };
                self.credentials.confirm(key).await.map(Some)
            }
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
        let own_host = self.site.host_name(&preview.id);
        let to = parameter(&request.uri, "to");
        let to = to.and_then(|to| redirects::relative(to.as_bytes(), "/", &own_host));
        let mut response = redirect(StatusCode::SEE_OTHER, to.unwrap_or_else(|| "/".into()));
        if self.previews_are_private {
            match self.spend(preview, &request.uri).await {
                Ok((seconds, credential)) => {
                    let until = access_cookie::now() + u64::from(seconds);
                    let value = self.signer.sign(&preview.id, &Claims { until, credential });
                    let framed = framing.is_framed();
                    let cookie =
                        cookies::own(self.site.is_https, cookies::ACCESS, &value, seconds, framed);
                    response.headers_mut().extend(cookie.map(|cookie| (SET_COOKIE, cookie)));
                }
                // It may be the same link again, in the browser that spent it.
                Err(page) => drop(self.admit(&preview.id, &request.headers).await.or(Err(page))?),
            }
        }
        Ok(response)
    }

    /// How long the ticket's holder may stay, in seconds, and on which credential.
    async fn spend(
        &self,
        preview: &Preview,
        target: &Uri,
    ) -> Result<(u32, Option<CredentialId>), Page> {
        let ticket = ticket(target)?;
        let _permit = preview.ticket_checks.try_acquire().map_err(|_| Page::Busy)?;
        let request = TicketRequest { preview_id: preview.id.to_string(), ticket };
        let answer = verdict(self.owner.clone().check_ticket(request).await)?;
        let credential =
            access_cookie::credential_named(&answer.credential_id).map_err(|_| Page::Busy)?;
        if let Some(credential) = &credential {
            let key =
                Key { credential: credential.clone(), route: preview.id.clone(), is_app: false };
            self.credentials.remember(key, Identity::default());
        }
        Ok((answer.valid_seconds, credential))
    }
}
