//! Turns the service's answers into HTTP: JSON, server-sent events, downloads, and the one error.

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use redstone_common::{Code, Error, Result, request_id};
use redstone_proto::v1::{self, download_event};
use serde::Serialize;
use serde_json::json;

use crate::streams::Events;

pub fn status(code: Code) -> StatusCode {
    use tonic::Code as Grpc;
    match (code, code.grpc()) {
        (Code::MethodNotAllowed, _) => StatusCode::METHOD_NOT_ALLOWED,
        (Code::TooSlow, _) => StatusCode::REQUEST_TIMEOUT,
        (Code::LimitExceeded, _) => StatusCode::PAYLOAD_TOO_LARGE,
        (Code::DiskFull, _) => StatusCode::INSUFFICIENT_STORAGE,
        (Code::QuotaExceeded, _) | (_, Grpc::PermissionDenied) => StatusCode::FORBIDDEN,
        (_, Grpc::InvalidArgument) => StatusCode::BAD_REQUEST,
        (_, Grpc::Unauthenticated) => StatusCode::UNAUTHORIZED,
        (_, Grpc::NotFound) => StatusCode::NOT_FOUND,
        (_, Grpc::AlreadyExists | Grpc::Aborted | Grpc::Cancelled) => StatusCode::CONFLICT,
        (_, Grpc::FailedPrecondition | Grpc::Unimplemented) => StatusCode::UNPROCESSABLE_ENTITY,
        (_, Grpc::ResourceExhausted) => StatusCode::TOO_MANY_REQUESTS,
        (_, Grpc::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

pub fn failure(error: Error) -> Response {
    let mut response = (status(error.code), Json(error.to_json())).into_response();
    response.extensions_mut().insert(error);
    let (name, value) = match response.status() {
        StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
        StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "30"),
        _ => return response,
    };
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

pub fn is_grpc(request: &HeaderMap) -> bool {
    let kind = request.get(header::CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
    matches!(kind.strip_prefix(b"application/grpc"), Some([] | [b'+' | b';', ..]))
}

/// A [`failure`] as a gRPC client reads it. Any other answer stays as it is.
pub fn for_grpc(mut response: Response) -> Response {
    let Some(error) = response.extensions_mut().remove::<Error>() else { return response };
    let mut refusal = tonic::Status::from(error).into_http::<Body>();
    if let Some(id) = response.headers_mut().remove(request_id::HEADER) {
        refusal.headers_mut().insert(request_id::HEADER, id);
    }
    refusal
}

/// Keeps `held`, such as the request's place, until the body has been sent.
pub fn holding(response: Response, held: impl Send + 'static) -> Response {
    response.map(|body| {
        Body::new(BodyExt::map_err(body, move |error| {
            let _held = &held;
            error
        }))
    })
}

pub fn json(message: impl Serialize) -> Response {
    Json(message).into_response()
}

/// An event's `sequence`, if it has one, is also its id.
pub fn events<T: Serialize + 'static>(events: Events<T>) -> Response {
    let events = events.map(|item| match item {
        Err(error) => Event::default().event("error").data(error.to_json().to_string()),
        Ok(message) => {
            let message = json!(message);
            let event = Event::default().data(message.to_string());
            match message["sequence"].as_u64() {
                Some(sequence) => event.id(sequence.to_string()),
                None => event,
            }
        }
    });
    let events = Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default());
    // Otherwise nginx holds events back until its buffer is full.
    ([("x-accel-buffering", "no")], events).into_response()
}

/// Waits for the event that holds the `result`, and answers with that alone.
pub async fn result<T: Serialize>(mut events: Events<T>) -> Result<Response> {
    while let Some(event) = events.try_next().await? {
        if let Some(result) = json!(event).get("result") {
            return Ok(json(result));
        }
    }
    Err(Error::internal("finish the request", "it ended without a result"))
}

/// The head waits for the first bytes, so that an early failure still has a status. A later one
/// breaks the connection, and so cannot pass for the end of the file.
pub async fn download(
    events: Events<v1::DownloadEvent>,
    media: &str,
    name: &str,
) -> Result<Response> {
    let mut data = events.try_filter_map(|event| {
        std::future::ready(Ok(match event.event {
            Some(download_event::Event::Data(data)) => Some(data),
            _ => None,
        }))
    });
    let first = data.try_next().await?;
    Ok(attachment(stream::iter(first.map(Ok)).chain(data).boxed(), media, name))
}

pub fn attachment(data: Events<Vec<u8>>, media: &str, name: &str) -> Response {
    let disposition = format!("attachment; filename=\"{}\"", plain_file_name(name));
    let headers =
        [(header::CONTENT_TYPE, media.into()), (header::CONTENT_DISPOSITION, disposition)];
    (headers, Body::from_stream(data)).into_response()
}

/// A name stays text in a header (U5).
fn plain_file_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_a_header() {
        assert_eq!(plain_file_name("a\"; x=/é\r\n.zip"), "a___x_____.zip");
    }

    #[test]
    fn only_an_internal_failure_is_a_500() {
        let internal = |code: &&Code| status(**code) == StatusCode::INTERNAL_SERVER_ERROR;
        assert_eq!(Code::ALL.iter().filter(internal).collect::<Vec<_>>(), [&Code::Internal]);
    }
}
