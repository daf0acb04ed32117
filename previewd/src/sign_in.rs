//! Signs a visitor in to a published app: to the console and back, for a cookie of that one host (L5).
//!
//! The `state` that goes along holds a nonce, which the browser also keeps in a cookie. So a ticket
//! that somebody else fetched cannot sign a visitor in under that person's name.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use http::header::SET_COOKIE;
use http::request::Parts;
use http::{HeaderMap, Method, Response, StatusCode};
use http_body_util::Either;
use redstone_common::ids::{PreviewId, random_hex};
use redstone_proto::previewd::AppTicketRequest;

use crate::access_cookie::{self, Claims};
use crate::credentials::{Credential, Key};
use crate::download::{Outgoing, redirect};
use crate::gateway::Gateway;
use crate::identity::Identity;
use crate::origin::Origin;
use crate::pages::{Page, Reader};
use crate::preview::Preview;
use crate::{cookies, entrance, redirects};

pub const BEGIN: &str = "/.redstone/sign-in";
pub const END: &str = "/.redstone/sign-out";

const NONCE_DIGITS: usize = 32;
/// Time enough to find one's password.
const NONCE_MAX_AGE_S: u32 = 3600;
/// A visitor who asked for a longer address comes back to the app's first page.
const MOST_RETURN_BYTES: usize = 700;

fn nonces<'a>(origin: &Origin, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> + use<'a> {
    let is_nonce =
        |value: &&[u8]| value.len() == NONCE_DIGITS && value.iter().all(u8::is_ascii_hexdigit);
    let values = cookies::values(origin.is_https, cookies::NONCE, headers);
    values.filter(is_nonce).filter_map(|value| str::from_utf8(value).ok())
}

fn set_cookie(
    response: &mut Response<Outgoing>,
    origin: &Origin,
    name: &str,
    value: &str,
    max_age_s: u32,
) {
    let cookie = cookies::own(origin.is_https, name, value, max_age_s, false);
    response.headers_mut().extend(cookie.map(|cookie| (SET_COOKIE, cookie)));
}

pub fn sign_out(origin: &Origin, reader: Reader) -> Response<Outgoing> {
    let mut response = Page::SignedOut.response(reader).map(Either::Left);
    set_cookie(&mut response, origin, cookies::ACCESS, "", 0);
    response
}

impl Gateway {
    /// Who the request's cookie signs in. Without a good one, the page is `Private`.
    pub async fn visitor(
        &self,
        app: &PreviewId,
        origin: &Origin,
        request: &Parts,
    ) -> Result<Arc<Credential>, Page> {
        let verify =
            |cookie| self.signer.for_host(&origin.name).verify(app, cookie, access_cookie::now());
        let claims = cookies::values(origin.is_https, cookies::ACCESS, &request.headers)
            .filter_map(verify)
            .last();
        let credential = claims.and_then(|claims| claims.credential).ok_or(Page::Private)?;
        if !origin.may_sign_in(&request.method, &request.headers) {
            return Err(Page::ForeignOrigin);
        }
        self.credentials.confirm(Key { credential, route: app.clone(), is_app: true }).await
    }

    pub fn begin_sign_in(
        &self,
        origin: &Origin,
        headers: &HeaderMap,
        to: &str,
    ) -> Response<Outgoing> {
        // Several tabs may be signing in at once.
        let nonce = nonces(origin, headers).last().map(String::from);
        let nonce = nonce.unwrap_or_else(|| random_hex(NONCE_DIGITS / 2));
        let to = if to.len() <= MOST_RETURN_BYTES { to } else { "" };
        let (console, host, to) = (&self.site.consoles[0], &origin.name, BASE64.encode(to));
        let url = format!("{console}/app-sign-in?host={host}&state={nonce}{to}");
        let mut response = redirect(StatusCode::SEE_OTHER, url);
        set_cookie(&mut response, origin, cookies::NONCE, &nonce, NONCE_MAX_AGE_S);
        response
    }

    /// Answers with a redirect, which takes the ticket out of the address bar.
    pub async fn finish_sign_in(
        &self,
        app: &Preview,
        origin: &Origin,
        request: &Parts,
    ) -> Result<Response<Outgoing>, Page> {
        // A link checker's HEAD must not spend the ticket.
        if request.method != Method::GET {
            return Err(Page::BadMethod);
        }
        let state = entrance::parameter(&request.uri, "state").unwrap_or_default();
        let (nonce, to) = state.split_at_checked(NONCE_DIGITS).unwrap_or_default();
        let to = BASE64.decode(to).ok().and_then(|to| redirects::relative(&to, "/", &origin.name));
        let mut response = redirect(StatusCode::SEE_OTHER, to.unwrap_or_else(|| "/".into()));
        let is_awaited = nonces(origin, &request.headers).any(|kept| kept == nonce);
        let spent = match is_awaited {
            true => self.spend_app_ticket(app, origin, request).await,
            false => Err(Page::SpentTicket),
        };
        match spent {
            Ok((cookie, seconds)) => {
                set_cookie(&mut response, origin, cookies::ACCESS, &cookie, seconds)
            }
            // It may be the Back button, in the browser that spent the ticket.
            Err(page) => drop(self.visitor(&app.id, origin, request).await.or(Err(page))?),
        }
        Ok(response)
    }

    /// The cookie's value, and for how many seconds it holds.
    async fn spend_app_ticket(
        &self,
        app: &Preview,
        origin: &Origin,
        request: &Parts,
    ) -> Result<(String, u32), Page> {
        let ticket = entrance::ticket(&request.uri)?;
        let _permit = app.ticket_checks.try_acquire().map_err(|_| Page::Busy)?;
        let request =
            AppTicketRequest { preview_id: app.id.to_string(), host: origin.name.clone(), ticket };
        let answer = entrance::verdict(self.app_owner.clone().check_app_ticket(request).await)?;
        let visitor = answer.visitor.ok_or(Page::SpentTicket)?;
        let credential = visitor.credential_id.parse().map_err(|_| Page::SpentTicket)?;
        let key = Key { credential, route: app.id.clone(), is_app: true };
        self.credentials.remember(key.clone(), Identity::of(&visitor));
        let until = access_cookie::now() + u64::from(answer.valid_seconds);
        let claims = Claims { until, credential: Some(key.credential) };
        Ok((self.signer.for_host(&origin.name).sign(&app.id, &claims), answer.valid_seconds))
    }
}
