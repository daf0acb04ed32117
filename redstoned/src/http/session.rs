//! Finds a request's caller in its token or its cookie, and sets and clears that cookie (U1).

use axum::Json;
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use axum::response::{IntoResponse, Response};
use redstone_common::{Code, Error, Result};
use redstone_proto::v1;

use super::call::Call;
use super::site::admit_cookie;
use super::state::Http;
use crate::access::{Caller, bearer};
use crate::accounts::credentials::Kind;
use crate::service::Session;

/// Anyone may send these, so they get little room.
const OPEN_BODY_BYTES: usize = 16 * 1024;

pub async fn caller(call: &Call) -> Result<Caller> {
    let (Call { http, head, .. }, address) = (call, Some(call.connection()?.address));
    let token = head.headers.get(AUTHORIZATION).and_then(|value| bearer(value.as_bytes()));
    if let Some(token) = token {
        return http.api.service.authenticate(Kind::Token, token, address).await;
    }
    let lines = head.headers.get_all(COOKIE).iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
    let Some((_, secret)) = pairs.find(|(name, _)| *name == cookie_name(http)) else {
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

pub async fn sign_out(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message(&caller).await?;
    Ok(with_cookie(&call.http, call.http.api.service.sign_out(&caller, request).await?, "", 0))
}

fn begin(http: &Http, Session { user, secret }: Session) -> Response {
    with_cookie(http, user, &secret, http.api.service.session_length().as_secs())
}

fn with_cookie(http: &Http, user: v1::User, value: &str, seconds: u64) -> Response {
    let (name, secure) = (cookie_name(http), if http.site.is_secure() { "; Secure" } else { "" });
    let cookie =
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    ([(SET_COOKIE, cookie)], Json(user)).into_response()
}

/// previewd keeps cookies with these names from every app (P6).
fn cookie_name(http: &Http) -> &'static str {
    if http.site.is_secure() { "__Host-redstone-session" } else { "redstone-session" }
}
