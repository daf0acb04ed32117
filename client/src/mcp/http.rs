//! MCP over streamable HTTP, for a request whose caller is already known.
//!
//! Each request is served by itself, with its own caller's rights. A session's id grants nothing:
//! it only tells one client of a token from another. So no task runs between requests, and a
//! client goes on after a restart.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::request::Parts;
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use redstone_common::ids::{CredentialId, UserId, random_hex};
use redstone_common::{Error, Result, lock};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::server::McpServer;
use super::session::{Editing, Session};
use crate::api::Clients;

const SESSION_HEADER: &str = "mcp-session-id";
/// Of a session, and of a request that can be cancelled.
const LONGEST_ID: usize = 64;
/// The session of all those clients of a token that name none.
const UNNAMED: &str = "http";
const SESSIONS_OF_A_USER: usize = 64;
/// After this long without a request, the next edit begins a new series.
const IDLE: Duration = Duration::from_secs(60 * 60);

/// One JSON-RPC message.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Message {
    jsonrpc: Value,
    id: Value,
    method: Value,
    params: Value,
    result: Value,
    error: Value,
}

pub type Answer = Response<BoxStream<'static, Result<Bytes, Infallible>>>;

/// What is kept between requests, the least recently used first.
#[derive(Default)]
pub struct Sessions(Mutex<VecDeque<Remembered>>);

#[derive(Clone)]
struct Remembered {
    user: UserId,
    token: CredentialId,
    name: String,
    used: Instant,
    editing: Editing,
    /// The ids of the requests that the client gives up, which it says in requests of their own.
    cancelled: broadcast::Sender<String>,
}

impl Sessions {
    /// `api` must call as that user with that token. `Host`, `Origin` and the size of the message
    /// are for the caller to check.
    pub async fn answer(
        &self,
        (user, token): (&UserId, &CredentialId),
        api: Clients,
        head: Parts,
        message: Message,
    ) -> Result<Answer> {
        let issued = (message.method == "initialize").then(|| random_hex(16));
        let name = issued.clone().map_or_else(|| named_in(&head), Ok)?;
        let Remembered { name, editing, cancelled, .. } =
            self.recall(user, token, name, Instant::now());
        if message.method == "notifications/cancelled" && name != UNNAMED {
            let id = Some(message.params["requestId"].to_string());
            id.filter(|id| id.len() <= LONGEST_ID).map(|id| cancelled.send(id));
        }
        let given_up = cancellation(cancelled, message.id.to_string());

        let server = McpServer::new(Session { api, name, editing }).await?;
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_sse_retry(None)
            .with_max_request_body_bytes(usize::MAX)
            .disable_allowed_hosts();
        let sessions = Arc::new(NeverSessionManager::default());
        let transport = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
        let mut response = transport.handle(Request::from_parts(head, message.into_body())).await;
        if let Some(id) = issued.and_then(|id| HeaderValue::try_from(id).ok()) {
            response.headers_mut().insert(SESSION_HEADER, id);
        }
        // Dropping an answer ends its call.
        Ok(response.map(|body| body.into_data_stream().take_until(given_up).boxed()))
    }

    fn recall(
        &self,
        user: &UserId,
        token: &CredentialId,
        name: String,
        now: Instant,
    ) -> Remembered {
        let all = &mut *lock(&self.0);
        all.retain(|one| now - one.used < IDLE);
        let place = all.iter().position(|one| one.token == *token && one.name == name);
        let mut session = place.and_then(|place| all.remove(place)).unwrap_or_else(|| Remembered {
            user: user.clone(),
            token: token.clone(),
            name,
            used: now,
            editing: Editing::default(),
            cancelled: broadcast::Sender::new(16),
        });
        if all.iter().filter(|one| one.user == *user).count() >= SESSIONS_OF_A_USER
            && let Some(oldest) = all.iter().position(|one| one.user == *user)
        {
            all.remove(oldest);
        }
        session.used = now;
        all.push_back(session.clone());
        session
    }
}

impl Message {
    fn into_body(self) -> Full<Bytes> {
        let mut message = json!(self);
        if let Some(fields) = message.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        message.to_string().into()
    }
}

fn named_in(head: &Parts) -> Result<String> {
    let Some(id) = head.headers.get(SESSION_HEADER) else { return Ok(UNNAMED.into()) };
    let id = id.to_str().ok().filter(|id| (1..=LONGEST_ID).contains(&id.len()));
    id.map(String::from)
        .ok_or_else(|| Error::invalid("Mcp-Session-Id takes the id that came with `initialize`"))
}

/// Completes when the request `id` is cancelled, from the moment of this call.
fn cancellation(cancelled: broadcast::Sender<String>, id: String) -> impl Future<Output = ()> {
    let mut ids = cancelled.subscribe();
    async move {
        // The channel then stays open, even if the session is forgotten meanwhile.
        let _open = cancelled;
        while !ids.recv().await.is_ok_and(|other| other == id) {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_one_tokens_and_only_its_own_user_or_time_displaces_it() {
        let (sessions, start) = (Sessions::default(), Instant::now());
        let [ada, bob] = [(); 2].map(|()| (UserId::random(), CredentialId::random()));
        let series = |(user, token): &(UserId, CredentialId), name: &str, at: Instant| {
            sessions.recall(user, token, name.into(), at).editing
        };
        let (adas, bobs) = (series(&ada, "same", start), series(&bob, "same", start));
        assert!(!Arc::ptr_eq(&adas, &bobs));
        for number in 0..SESSIONS_OF_A_USER {
            series(&bob, &number.to_string(), start);
        }
        assert!(Arc::ptr_eq(&adas, &series(&ada, "same", start)));
        assert!(!Arc::ptr_eq(&bobs, &series(&bob, "same", start)));
        assert_eq!(lock(&sessions.0).len(), SESSIONS_OF_A_USER + 1);
        assert!(!Arc::ptr_eq(&adas, &series(&ada, "same", start + IDLE)));
    }
}
