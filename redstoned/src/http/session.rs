//! Finds a request's caller in its token or its cookie, and serves the routes that set that cookie (U1).

use std::time::Duration;

use axum::Json;
use axum::http::header::{AUTHORIZATION, COOKIE, ORIGIN, SET_COOKIE};
use axum::response::{IntoResponse, Response};
use redstone_common::ids::random_hex;
use redstone_common::{Code, Error, Result};
use redstone_proto::v1;
use serde::Serialize;

use super::call::Call;
use super::site::admit_cookie;
use super::state::Http;
use crate::access::{Caller, bearer};
use crate::accounts::credentials::Kind;
use crate::service::Session;
use crate::sign_on;

/// Anyone may send these, so they get little room.
const OPEN_BODY_BYTES: usize = 16 * 1024;
/// previewd keeps cookies with such names from every app (P6).
const SESSION: &str = "redstone-session";
/// Holds the secret that ties a sign-in at the provider to this browser (U8). The provider returns to
/// a page of the console, whose own call then carries both cookies although they are `Strict`.
const BROWSER: &str = "redstone-sign-on";
const BROWSER_BYTES: usize = 32;

pub async fn caller(call: &Call) -> Result<Caller> {
    let (Call { http, head, .. }, address) = (call, Some(call.connection()?.address));
    let token = head.headers.get(AUTHORIZATION).and_then(|value| bearer(value.as_bytes()));
    if let Some(token) = token {
        return http.api.service.authenticate(Kind::Token, token, address).await;
    }
    let Some(secret) = cookie(call, SESSION) else {
        let advice = "sign in, or send `Authorization: Bearer TOKEN`; see `redstone token create`";
        return Err(Error::new(Code::Unauthenticated, advice));
    };
    admit_cookie(&head.method, &head.headers)?;
    http.api.service.authenticate(Kind::Session, secret, address).await
}

pub async fn or_setup_required(http: &Http, error: Error) -> Error {
    if http.api.service.awaits_setup().await != Ok(true) {
        return error;
    }
    let advice = "open the link in Redstone's log, or get one with `redstone user reset`";
    Error::new(Code::SetupRequired, format!("the admin has no password yet; {advice}"))
}

pub async fn sign_in(mut call: Call) -> Result<Response> {
    let request = call.message_within(OPEN_BODY_BYTES).await?;
    Ok(begin(&call.http, call.http.api.service.sign_in(call.connection()?.address, request).await?))
}

pub async fn accept_invite(mut call: Call) -> Result<Response> {
    let request = call.message_within(OPEN_BODY_BYTES).await?;
    Ok(begin(
        &call.http,
        call.http.api.service.accept_invite(call.connection()?.address, request).await?,
    ))
}

pub async fn read_invite(mut call: Call) -> Result<Response> {
    let request = call.message_within(OPEN_BODY_BYTES).await?;
    let invitation = call.http.api.service.read_invite(call.connection()?.address, request).await?;
    Ok(Json(invitation).into_response())
}

pub async fn get_sign_in_options(mut call: Call) -> Result<Response> {
    let v1::GetSelfRequest {} = call.parameters().await?;
    Ok(Json(call.http.api.service.sign_in_options()).into_response())
}

pub async fn begin_sign_on(mut call: Call) -> Result<Response> {
    let request = call.message_within(OPEN_BODY_BYTES).await?;
    let (service, browser) = (&call.http.api.service, browser_secret(&call)?);
    let redirect = service.begin_sign_on(call.connection()?.address, &browser, request).await?;
    Ok(with_cookie(&call.http, redirect, BROWSER, &browser, sign_on::LASTS))
}

pub async fn link_sign_on(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message(&caller).await?;
    let (service, browser) = (&call.http.api.service, browser_secret(&call)?);
    let redirect =
        service.link_sign_on(&caller, call.connection()?.address, &browser, request).await?;
    Ok(with_cookie(&call.http, redirect, BROWSER, &browser, sign_on::LASTS))
}

pub async fn finish_sign_on(mut call: Call) -> Result<Response> {
    let answer = call.message_within(OPEN_BODY_BYTES).await?;
    let (service, browser) = (&call.http.api.service, cookie(&call, BROWSER).unwrap_or_default());
    Ok(begin(
        &call.http,
        service.finish_sign_on(call.connection()?.address, browser, answer).await?,
    ))
}

pub async fn unlink_sign_on(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message(&caller).await?;
    Ok(Json(call.http.api.service.unlink_sign_on(&caller, request).await?).into_response())
}

pub async fn sign_out(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message(&caller).await?;
    let user = call.http.api.service.sign_out(&caller, request).await?;
    Ok(with_cookie(&call.http, user, SESSION, "", Duration::ZERO))
}

/// The one that the browser has, so that two of its tabs can sign in at once, or else a new one.
fn browser_secret(call: &Call) -> Result<String> {
    let own = &call.http.api.service.settings.origins.api;
    if call.header(ORIGIN).is_some_and(|origin| origin != own) {
        return Err(Error::invalid(format!("the provider returns to {own}; open Redstone there")));
    }
    let is_ours = |secret: &&str| {
        secret.len() == 2 * BROWSER_BYTES && secret.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    Ok(cookie(call, BROWSER)
        .filter(is_ours)
        .map_or_else(|| random_hex(BROWSER_BYTES), String::from))
}

fn begin(http: &Http, Session { user, secret }: Session) -> Response {
    with_cookie(http, user, SESSION, &secret, http.api.service.session_length())
}

/// Only ASCII is trimmed: any host of the site can set a `__Host-` name that has a Unicode space before it.
fn cookie<'a>(call: &'a Call, name: &str) -> Option<&'a str> {
    let (name, lines) = (cookie_name(&call.http, name), call.head.headers.get_all(COOKIE).iter());
    let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut pairs =
        pairs.filter_map(|pair| str::from_utf8(pair.trim_ascii()).ok()?.split_once('='));
    pairs.find(|(other, _)| *other == name).map(|(_, value)| value)
}

fn with_cookie(
    http: &Http,
    answer: impl Serialize,
    name: &str,
    value: &str,
    lasts: Duration,
) -> Response {
    let (name, seconds) = (cookie_name(http, name), lasts.as_secs());
    let secure = if http.site.is_secure() { "; Secure" } else { "" };
    let cookie =
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    ([(SET_COOKIE, cookie)], Json(answer)).into_response()
}

fn cookie_name(http: &Http, name: &str) -> String {
    if http.site.is_secure() { format!("__Host-{name}") } else { name.into() }
}
