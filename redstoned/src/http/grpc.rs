//! gRPC on the TCP listener: only for a token, and within the bounds of an HTTP request.

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{Version, header};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyStream, StreamBody};
use redstone_common::{Code, Error, Held, Result};
use tokio::time::timeout;
use tonic::service::Routes;
use tower::ServiceExt;

use super::call::{Call, SMALL_BYTES, too_slow};
use super::reply;
use super::state::Http;
use crate::access::{Admission, Caller, Queue, bearer};
use crate::accounts::credentials::Kind;
use crate::grpc::{is_reflection, streams_in};
use crate::streams::Events;
use crate::tasks::images::REQUEST_BYTES;

/// Each message begins with a flag and its length.
const PREFIX_BYTES: usize = 5;

/// Answers a request if it is gRPC, and otherwise leaves it to the routes.
pub async fn divert(
    State((http, rpcs)): State<(Http, Routes)>,
    request: Request,
    next: Next,
) -> Response {
    match reply::is_grpc(request.headers()) {
        true => answer(Call::new(http, request), rpcs).await.unwrap_or_else(reply::failure),
        false => next.run(request).await,
    }
}

async fn answer(mut call: Call, rpcs: Routes) -> Result<Response> {
    if call.head.version != Version::HTTP_2 {
        let advice = "a proxy in front of Redstone must pass gRPC on, over HTTP/2";
        let message = format!("this call arrived over HTTP/1; {advice}");
        return Err(Error::new(Code::UnsupportedOperation, message));
    }
    let caller = token_holder(&call).await?;
    let place = call.connection()?.serve(&caller.user.id)?;
    let mut chunks = call.chunks().fuse().boxed();
    let (first, _turn) = first_message(&mut chunks, &call, &caller).await?;
    let rest = if streams_in(call.head.uri.path()) { chunks } else { stream::empty().boxed() };
    let body = stream::iter([Ok(first)]).chain(rest).map_err(tonic::Status::from);
    let admission = is_reflection(call.head.uri.path())
        .then(|| Admission::of_user(&call.http.api.service.db, &caller));
    let request = Request::from_parts(call.head, Body::from_stream(body));
    let mut response = call_as(caller, rpcs, request.map(tonic::body::Body::new)).await;
    if let Some(admission) = admission.filter(|_| !response.body().is_end_stream()) {
        response = response.map(|body| while_admitted(body, &admission));
    }
    Ok(reply::holding(response, place))
}

/// Reflection is no method of the API, so nothing else would end it with its token (U2).
fn while_admitted(body: Body, admission: &Admission) -> Body {
    let frames = BodyStream::new(body).map_err(|cause| Error::internal("describe the API", cause));
    Body::new(StreamBody::new(admission.stream(frames.boxed())))
}

/// Never a session, whose cookie a browser would add by itself, and never the operator.
pub async fn token_holder(call: &Call) -> Result<Caller> {
    let token = call.head.headers.get(header::AUTHORIZATION).and_then(|it| bearer(it.as_bytes()));
    let advice = "send `Authorization: Bearer TOKEN`; see `redstone token create`";
    let token = token.ok_or_else(|| Error::new(Code::Unauthenticated, advice))?;
    call.http.api.service.authenticate(Kind::Token, token, Some(call.connection()?.address)).await
}

pub async fn call_as(
    caller: Caller,
    rpcs: Routes,
    mut request: Request<tonic::body::Body>,
) -> Response {
    request.extensions_mut().insert(caller);
    let Ok(response) = rpcs.oneshot(request).await;
    response.map(Body::new)
}

/// As with a JSON body, all of it must come in time, and a large one waits its turn to be read.
/// An upload's later messages are read only when that upload has a turn of its own.
async fn first_message(
    chunks: &mut Events<Vec<u8>>,
    call: &Call,
    caller: &Caller,
) -> Result<(Vec<u8>, Option<Held>)> {
    let mut bytes = Vec::new();
    let reading = fill(&mut bytes, PREFIX_BYTES, chunks);
    timeout(call.patience(), reading).await.map_err(|_| too_slow())??;
    let length = match bytes.first_chunk::<PREFIX_BYTES>() {
        Some([_, length @ ..]) => u32::from_be_bytes(*length) as usize,
        None => 0,
    };
    // The prefix is enough for tonic to refuse it.
    if length > REQUEST_BYTES {
        return Ok((bytes, None));
    }
    let mut turn = None;
    if length > SMALL_BYTES {
        turn = Some(call.http.api.service.queues.enter(Queue::LargeBody, &caller.user.id).await);
    }
    let reading = fill(&mut bytes, PREFIX_BYTES + length, chunks);
    timeout(call.patience(), reading).await.map_err(|_| too_slow())??;
    Ok((bytes, turn))
}

async fn fill(bytes: &mut Vec<u8>, wanted: usize, chunks: &mut Events<Vec<u8>>) -> Result<()> {
    while bytes.len() < wanted
        && let Some(chunk) = chunks.try_next().await?
    {
        bytes.extend(chunk);
    }
    Ok(())
}
