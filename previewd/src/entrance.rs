//! The path on every preview where a one-use ticket becomes an access cookie.

use http::header::{CACHE_CONTROL, LOCATION, SET_COOKIE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use redstone_common::ids::PreviewId;
use redstone_common::{Code, Error};
use redstone_proto::previewd::TicketRequest;

use crate::download::{Outgoing, empty};
use crate::gateway::Gateway;
use crate::headers::Framing;
use crate::pages::Page;
use crate::preview::Preview;
use crate::{access_cookie, cookies, redirects};

pub const PATH: &str = "/.redstone/enter";

impl Gateway {
    pub fn admits(&self, id: &PreviewId, headers: &HeaderMap) -> bool {
        self.signer.as_ref().is_none_or(|signer| {
            let mut offered = cookies::values(&self.site, cookies::ACCESS, headers);
            offered.any(|pass| signer.admits(id, pass, access_cookie::now()))
        })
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
                Ok(seconds) => {
                    let pass = signer.issue(&preview.id, access_cookie::now() + u64::from(seconds));
                    let cookie = cookies::own(
                        &self.site,
                        cookies::ACCESS,
                        &pass,
                        seconds,
                        framing.is_framed(),
                    );
                    headers.extend(cookie.map(|cookie| (SET_COOKIE, cookie)));
                }
                // The same link again, in the browser that spent it.
                Err(_) if self.admits(&preview.id, &request.headers) => {}
                Err(page) => return Err(page),
            }
        }
        let own_host = self.site.host_name(&preview.id);
        let to = parameter("to").and_then(|to| redirects::relative(to.as_bytes(), "/", &own_host));
        let to = to.and_then(|to| to.try_into().ok());
        headers.insert(LOCATION, to.unwrap_or(HeaderValue::from_static("/")));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Ok(response)
    }

    /// How long the ticket's holder may stay, in seconds.
    async fn spend(&self, preview: &Preview, ticket: String) -> Result<u32, Page> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
        if !(1..=128).contains(&ticket.len()) || !ticket.bytes().all(is_plain) {
            return Err(Page::SpentTicket);
        }
        let _permit = preview.ticket_checks.try_acquire().map_err(|_| Page::Busy)?;
        let request = TicketRequest { preview_id: preview.id.to_string(), ticket };
        let answer = self.owner.clone().check_ticket(request).await;
        answer.map(|answer| answer.get_ref().valid_seconds).map_err(
            |status| match Error::from_peer("redstoned", status).code {
                Code::Unavailable | Code::Internal => Page::Busy,
                _ => Page::SpentTicket,
            },
        )
    }
}
