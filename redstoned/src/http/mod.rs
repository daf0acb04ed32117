//! The HTTP face, on TCP: the API under `/api/v1`, gRPC, MCP, share links, and the console's files.

mod call;
mod connections;
mod console;
mod custom;
mod forwarded;
mod grpc;
mod listener;
mod mcp;
#[cfg(test)]
mod openapi;
mod reply;
mod routes;
mod session;
mod site;
mod state;

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodFilter, get, on};
use axum::{Extension, Json, Router};
use redstone_common::config::RedstonedSettings;
use redstone_common::{Code, Error, Result, request_id};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::call::Call;
use self::connections::Connection;
use self::forwarded::Forwarded;
use self::routes::{Handler, PREFIX, Route};
use self::site::Site;
use self::state::Http;
use crate::api::Api;
use crate::service::Service;

const HEALTH: &str = "/api/health";

/// On every answer that does not set its own. Only the console's page may run or load anything.
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox"),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    // Not `no-referrer`, under which a browser may send `Origin: null` for the console's own calls.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub fn check(settings: &RedstonedSettings) -> Result<()> {
    settings.proxies()?;
    listener::tls(settings).map(drop)
}

pub async fn serve(
    tcp: TcpListener,
    service: Service,
    rpcs: tonic::service::Routes,
    settings: &RedstonedSettings,
    shutdown: &CancellationToken,
) -> Result<()> {
    let site = Site::new(&settings.origins, settings.tls.is_some());
    let forwarded = Forwarded::new(settings.proxies()?, settings.api.max_connections);
    let http = Http { api: Api { service: service.into() }, site: Arc::new(site), forwarded };
    let mut router = Router::new().route(HEALTH, get(health)).route("/share/{secret}", get(visit));
    for route in routes::ALL {
        let method = MethodFilter::try_from(route.method.clone());
        let method = method.map_err(|cause| Error::internal("set up the routes", cause))?;
        let handler = move |State(http): State<Http>, request: Request| async move {
            answer(route, http, request).await.unwrap_or_else(reply::failure)
        };
        router = router.route(&format!("{PREFIX}{}", route.path), on(method, handler));
    }
    let router = console::add(router, &settings.origins)
        .route(mcp::PATH, mcp::route(rpcs.clone()))
        .fallback(async || {
            refuse(Code::NotFound, "there is no such route; see /api/v1/openapi.json")
        })
        .method_not_allowed_fallback(async || {
            refuse(Code::MethodNotAllowed, "this route does not take that method")
        });
    // Around the whole, since a router keeps a copy of a layer for each method of each route.
    let router = Router::new()
        .fallback_service(router.with_state(http.clone()))
        .layer(from_fn_with_state((http.clone(), rpcs), grpc::divert))
        .layer(from_fn_with_state(http, guard));
    listener::serve(tcp, router, settings, shutdown).await
}

/// Every request comes through here first, and every answer last.
async fn guard(State(http): State<Http>, request: Request, next: Next) -> Response {
    let (id, is_head) =
        (request_id::from_headers(request.headers()), request.method() == Method::HEAD);
    let mut response = match http.site.admit(request.headers(), request.uri().path() == HEALTH) {
        Ok(()) => request_id::scope(id.clone(), for_client(&http, request, next)).await,
        Err(error) => reply::failure(error),
    };
    // A route drops its own, but a refusal comes from none.
    if is_head {
        *response.body_mut() = Default::default();
    }
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.entry(HeaderName::from_static(name)).or_insert(HeaderValue::from_static(value));
    }
    if let Ok(id) = id.as_str().parse() {
        headers.insert(request_id::HEADER, id);
    }
    response
}

/// From here on, the connection's address is the client's and not a listed proxy's.
async fn for_client(http: &Http, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let mut place = None;
    if let Some(connection) = head.extensions.get_mut::<Connection>() {
        place = match http.forwarded.admit(connection.address, &head.headers) {
            Ok(place) => place,
            Err(error) => return reply::failure(error),
        };
        connection.address = place.as_ref().map_or(connection.address, |place| place.client);
    }
    let response = next.run(Request::from_parts(head, body)).await;
    match place {
        Some(place) => reply::holding(response, place),
        None => response,
    }
}

async fn answer(route: &Route, http: Http, request: Request) -> Result<Response> {
    let call = Call::new(http, request);
    match route.handler {
        Handler::Open(handle) => handle(call).await,
        Handler::Guarded(handle) => match session::caller(&call).await {
            Ok(caller) => {
                let request = call.connection()?.serve(&caller.user.id)?;
                Ok(reply::holding(handle(call, caller).await?, request))
            }
            // The console asks this first, and then knows which form to show.
            Err(error) if error.code == Code::Unauthenticated && route.name == "get_self" => {
                Err(session::or_setup_required(&call.http, error).await)
            }
            Err(error) => Err(error),
        },
    }
}

fn refuse(code: Code, message: &str) -> Response {
    reply::failure(Error::new(code, message))
}

async fn health(State(http): State<Http>) -> Response {
    Json(json!({"status": "ok", "isolated": http.api.service.is_isolated()})).into_response()
}

/// A person reads this answer, so a failure is a sentence.
async fn visit(
    State(http): State<Http>,
    Extension(connection): Extension<Connection>,
    secret: Result<Path<String>, axum::extract::rejection::PathRejection>,
) -> Response {
    match http
        .api
        .service
        .visit(secret.map(|secret| secret.0).unwrap_or_default(), connection.address)
        .await
    {
        Ok(url) => ([(header::REFERRER_POLICY, "no-referrer")], Redirect::to(&url)).into_response(),
        Err(error) if error.code == Code::Unauthenticated => {
            (StatusCode::FORBIDDEN, format!("Sorry, {error}.\n")).into_response()
        }
        Err(error) => (reply::status(error.code), format!("Sorry, {error}.\n")).into_response(),
    }
}
