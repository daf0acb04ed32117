//! MCP over HTTP. Its tools are gRPC calls inside this process, as the token's holder, so each
//! passes the checks that any other call does.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::{MethodRouter, post};
use redstone_client::api::Clients;
use redstone_client::mcp::http::Sessions;
use redstone_common::ids::RequestId;
use redstone_common::{Error, Result, request_id};
use tonic::service::Routes;

use super::call::Call;
use super::grpc::{call_as, token_holder};
use super::reply;
use super::state::Http;
use crate::access::Caller;

pub const PATH: &str = "/mcp";

/// With only `POST`: the server never speaks first, and has no session to end.
pub fn route(rpcs: Routes) -> MethodRouter<Http> {
    let sessions = Arc::new(Sessions::default());
    post(move |State(http): State<Http>, request: Request| async move {
        answer(Call::new(http, request), rpcs, sessions).await.unwrap_or_else(reply::failure)
    })
}

async fn answer(mut call: Call, rpcs: Routes, sessions: Arc<Sessions>) -> Result<Response> {
    let caller = token_holder(&call).await?;
    let place = call.connection()?.serve(&caller.user.id)?;
    let message = call.message(&caller).await?;
    let token = caller.via.credential().ok_or_else(|| Error::internal("serve MCP", "no token"))?;
    let (api, head) = (clients(caller.clone(), rpcs), call.head.clone());
    let response = sessions.answer((&caller.user.id, token), api, head, message).await?;
    // The call has the turn of a large message, which stays in memory until its tool has run.
    Ok(reply::holding(response.map(Body::from_stream), (place, call)))
}

fn clients(caller: Caller, rpcs: Routes) -> Clients {
    let id = request_id::current().unwrap_or_else(RequestId::random);
    Clients::over(move |request| {
        let calling = request_id::scope(id.clone(), call_as(caller.clone(), rpcs.clone(), request));
        async move { Ok(calling.await.map(tonic::body::Body::new)) }
    })
}
