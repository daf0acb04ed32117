//! Reads a provider's response, within its caps, and feeds it to a protocol's decoder.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::Response;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use redstone_agent::{Heard, Listener};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::timeout;

use crate::wire::Decoder;
use crate::{Bounds, Code, Error, failure, generated};

const MAX_ERROR_BYTES: usize = 64 << 10;

pub(crate) async fn read(
    response: Response<impl Body<Data = Bytes> + Unpin>,
    bounds: Bounds,
    decoder: &mut dyn Decoder,
    listener: Listener<'_>,
) -> Result<(), Error> {
    let on_text = &|text: &str| listener(Heard::Text(text));
    let (head, body) = successful(response, bounds).await?.into_parts();
    // Small servers ignore `stream` and mislabel what they send, so the body itself decides.
    let mut chunks = pin!(chunks(body, bounds));
    let start = loop {
        let chunk = chunks.try_next().await?.ok_or_else(Error::incomplete)?;
        if !chunk.trim_ascii_start().is_empty() {
            break chunk.slice_ref(chunk.trim_ascii_start());
        }
    };
    if matches!(start.first(), Some(b'{' | b'[')) {
        let body = collect(start.into(), chunks).await?;
        let body = serde_json::from_slice(&body).map_err(|_| Error::malformed())?;
        listener(Heard::Generated(generated::bytes_in(&body)));
        return decoder.whole(&without_error(body)?, on_text);
    }

    // A last event that lacks its blank line still counts.
    let ending = stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
    let mut events =
        pin!(SseByteStream::new(stream::iter([Ok(start)]).chain(chunks).chain(ending)));
    let mut is_stream = head
        .headers
        .get("content-type")
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    while !decoder.is_done()
        && let Some(event) = events.try_next().await.map_err(stream_error)?
    {
        let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else { continue };
        is_stream = true;
        if data.trim() == "[DONE]" {
            decoder.end_marker();
            break;
        }
        let data = serde_json::from_str(&data).map_err(|error| {
            if error.is_eof() { Error::incomplete() } else { Error::malformed() }
        })?;
        if event.event.as_deref() == Some("error") {
            return Err(failure::from_event(&data));
        }
        listener(Heard::Generated(generated::bytes_in(&data)));
        decoder.event(&without_error(data)?, on_text)?;
    }
    if is_stream { Ok(()) } else { Err(Error::malformed()) }
}

pub(crate) async fn read_json(
    response: Response<Incoming>,
    bounds: Bounds,
) -> Result<Value, Error> {
    let body = successful(response, bounds).await?.into_body();
    let body = collect(Vec::new(), chunks(body, bounds)).await?;
    without_error(serde_json::from_slice(&body).map_err(|_| Error::malformed())?)
}

async fn successful<B: Body<Data = Bytes> + Unpin>(
    response: Response<B>,
    bounds: Bounds,
) -> Result<Response<B>, Error> {
    if response.status().is_success() {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let bounds = Bounds { response_bytes: MAX_ERROR_BYTES, idle: bounds.connect, ..bounds };
    let body = collect(Vec::new(), chunks(body, bounds)).await.unwrap_or_default();
    Err(failure::from_response(head.status.as_u16(), &head.headers, &body))
}

fn without_error(data: Value) -> Result<Value, Error> {
    if !data["error"].is_null() || data["type"] == "error" || data["object"] == "error" {
        return Err(failure::from_event(&data));
    }
    Ok(data)
}

fn stream_error(error: sse_stream::Error) -> Error {
    match error {
        sse_stream::Error::Body(cause) => {
            cause.downcast().map_or_else(|_| Error::incomplete(), |e| *e)
        }
        _ => Error::malformed(),
    }
}

/// The body's bytes, ending in an error at the size cap, after a silence, or if the peer vanishes.
fn chunks(
    body: impl Body<Data = Bytes> + Unpin,
    bounds: Bounds,
) -> impl Stream<Item = Result<Bytes, Error>> {
    stream::try_unfold((body, 0), move |(mut body, read)| async move {
        let frame =
            timeout(bounds.idle, body.frame()).await.map_err(|_| Error::silent(bounds.idle))?;
        let Some(frame) = frame else { return Ok(None) };
        let chunk = frame.map_err(|_| Error::incomplete())?.into_data().unwrap_or_default();
        let read = read + chunk.len();
        if read > bounds.response_bytes {
            let message = format!(
                "the model's reply passed {} bytes and was cut off; lower ai.max_output_tokens",
                bounds.response_bytes
            );
            return Err(Error::new(Code::ResponseTooLarge, message));
        }
        Ok(Some((chunk, (body, read))))
    })
}

async fn collect(
    mut body: Vec<u8>,
    chunks: impl Stream<Item = Result<Bytes, Error>>,
) -> Result<Vec<u8>, Error> {
    let mut chunks = pin!(chunks);
    while let Some(chunk) = chunks.try_next().await? {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
