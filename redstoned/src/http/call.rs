//! Turns an HTTP request into a `redstone.v1` message, within bounds of size and time.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{HeaderName, Method, header};
use futures_util::{StreamExt, TryStreamExt, stream};
use redstone_common::{Code, Error, Held, Result, lock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::connections::Connection;
use super::state::Http;
use crate::access::{Caller, Queue};
use crate::names::quoted;
use crate::streams::Events;

/// Room for a tool call that writes the largest file that the agent handles.
const JSON_BYTES: usize = 4 << 20;
/// A larger body waits for its turn before it is read.
pub const SMALL_BYTES: usize = 64 << 10;

pub trait Message: Serialize + DeserializeOwned + Default + Send + 'static {}
impl<T: Serialize + DeserializeOwned + Default + Send + 'static> Message for T {}

pub struct Call {
    pub http: Http,
    pub head: Parts,
    /// Behind a lock only because a body is not `Sync`, and a call is borrowed across awaits.
    body: std::sync::Mutex<Body>,
    turn: Option<Held>,
}

impl Call {
    pub fn new(http: Http, request: Request) -> Self {
        let (head, body) = request.into_parts();
        Self { http, head, body: body.into(), turn: None }
    }

    pub fn connection(&self) -> Result<&Connection> {
        let unknown = || Error::internal("serve the request", "it came on no connection");
        self.head.extensions.get().ok_or_else(unknown)
    }

    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.head.headers.get(name).map(|value| value.to_str().unwrap_or("?"))
    }

    /// The path's parameters, with the JSON body of a POST or PATCH and the query of any other.
    pub async fn message<T: Message>(&mut self, caller: &Caller) -> Result<T> {
        self.large_message(caller, JSON_BYTES).await
    }

    /// The same, with a body of up to `most` bytes.
    pub async fn large_message<T: Message>(&mut self, caller: &Caller, most: usize) -> Result<T> {
        let declared = lock(&self.body).size_hint().upper();
        if declared.is_none_or(|bytes| bytes > SMALL_BYTES as u64) {
            let queues = &self.http.api.service.queues;
            self.turn = Some(queues.enter(Queue::LargeBody, &caller.user.id).await);
        }
        self.message_within(most).await
    }

    pub async fn message_within<T: Message>(&mut self, most: usize) -> Result<T> {
        if ![Method::POST, Method::PATCH].contains(&self.head.method) {
            return self.parameters().await;
        }
        if self.head.uri.query().is_some_and(|query| !query.is_empty()) {
            return Err(Error::invalid("this route takes a JSON body, and no query"));
        }
        let too_large =
            || Error::new(Code::LimitExceeded, format!("the body is over {most} bytes"));
        if self.header(header::CONTENT_LENGTH).and_then(|n| n.parse().ok()) > Some(most) {
            return Err(too_large());
        }
        let (mut chunks, mut body) = (self.chunks(), Vec::new());
        let reading = async {
            while let Some(chunk) = chunks.next().await {
                body.extend(chunk?);
                if body.len() > most {
                    return Err(too_large());
                }
            }
            Ok(())
        };
        timeout(self.patience(), reading).await.map_err(|_| too_slow())??;
        self.turn.take_if(|_| body.len() <= SMALL_BYTES);
        from_json(&body, self.path_parameters().await?)
    }

    /// The path's parameters, with the query.
    pub async fn parameters<T: Message>(&mut self) -> Result<T> {
        let path = self.path_parameters().await?;
        from_query(self.head.uri.query().unwrap_or_default(), path)
    }

    /// The raw body as the messages of an upload: `first`, and then each `part(data, more)`.
    pub fn upload<T: Message>(&mut self, first: T, part: fn(Vec<u8>, bool) -> T) -> Events<T> {
        let data = self.chunks().map(move |data| Ok(part(data?, true)));
        let last = stream::iter([Ok(part(Vec::new(), false))]);
        stream::iter([Ok(first)]).chain(data).chain(last).boxed()
    }

    pub fn chunks(&mut self) -> Events<Vec<u8>> {
        let body = std::mem::take(&mut *lock(&self.body)).into_data_stream();
        let patience = self.patience();
        // The clock runs only while a chunk is asked for, and not while an upload waits its turn.
        let chunks = stream::try_unfold(body, move |mut body| async move {
            let next = timeout(patience, body.try_next()).await.map_err(|_| too_slow())?;
            let next =
                next.map_err(|_| Error::invalid("the body is malformed or was cut short"))?;
            Ok(next.map(|chunk| (chunk.into(), body)))
        });
        chunks.boxed()
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.http.api.service.settings.api.stall_s.into())
    }

    async fn path_parameters(&mut self) -> Result<Vec<(String, String)>> {
        let found = RawPathParams::from_request_parts(&mut self.head, &()).await;
        let found = found.map_err(|_| Error::invalid("the path is not percent-encoded UTF-8"))?;
        Ok(found.iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

pub fn too_slow() -> Error {
    Error::new(Code::TooSlow, "the body took too long to arrive")
}

fn from_json<T: Message>(body: &[u8], path: Vec<(String, String)>) -> Result<T> {
    let mut fields = match serde_json::from_slice(body) {
        _ if body.trim_ascii().is_empty() => Map::new(),
        Ok(Value::Object(fields)) => fields,
        Ok(_) => return Err(Error::invalid("the body must be a JSON object")),
        Err(cause) => return Err(Error::invalid(format!("the body is not valid JSON: {cause}"))),
    };
    refuse_unknown::<T>(fields.keys().map(String::as_str))?;
    fields.retain(|_, value| !value.is_null());
    fields.extend(path.into_iter().map(|(name, value)| (name, value.into())));
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(wrong_type)
}

fn from_query<T: Message>(query: &str, path: Vec<(String, String)>) -> Result<T> {
    use url::form_urlencoded::{Serializer, parse};
    let mut fields: std::collections::BTreeMap<_, _> =
        parse(query.as_bytes()).into_owned().collect();
    refuse_unknown::<T>(fields.keys().map(String::as_str))?;
    fields.retain(|_, value| !value.is_empty());
    fields.extend(path);
    let merged = Serializer::new(String::new()).extend_pairs(fields).finish();
    let fields = serde_urlencoded::Deserializer::new(parse(merged.as_bytes()));
    serde_path_to_error::deserialize(fields).map_err(wrong_type)
}

/// A misspelt field would otherwise be taken as its default.
fn refuse_unknown<'a, T: Message>(mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let known = serde_json::to_value(T::default()).unwrap_or_default();
    names.find(|name| known.get(name).is_none()).map_or(Ok(()), |name| {
        Err(Error::invalid(format!("there is no field {}; see /api/v1/openapi.json", quoted(name))))
    })
}

/// Not in serde's words, which quote the value: that may be a key or a password (K1).
fn wrong_type<E>(error: serde_path_to_error::Error<E>) -> Error {
    let field = quoted(&error.path().to_string());
    Error::invalid(format!(
        "the field {field} has the wrong type, or is misspelt; see /api/v1/openapi.json"
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use redstone_proto::v1;

    use super::*;

    fn in_project(project: &str) -> Vec<(String, String)> {
        vec![("project".into(), project.into())]
    }

    #[test]
    fn a_bad_body_is_refused_by_field_and_never_quoted() {
        let parse =
            |body: &str| from_json::<v1::StartTaskRequest>(body.as_bytes(), in_project("a"));
        let good = parse(r#"{"project": "b", "prompt": "go", "model": null}"#).unwrap();
        assert_eq!((good.project.as_str(), good.prompt.as_str()), ("a", "go"));
        for (body, complaint) in [
            (r#"{"promt": "sk-1"}"#, "no field \"promt\""),
            (r#"{"model": "sk-1"}"#, "\"model\" has the wrong type"),
            (r#"{"prompt": "sk-1"#, "not valid JSON"),
            (r#"["sk-1"]"#, "JSON object"),
        ] {
            let message = parse(body).unwrap_err().message;
            assert!(message.contains(complaint) && !message.contains("sk-1"), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_path_names_the_project_whatever_the_query_says(project in "\\PC{1,9}|a&limit=1", limit: u32) {
            let query = format!("project=other&limit={limit}&query=a%26b");
            let parsed: v1::SearchFilesRequest = from_query(&query, in_project(&project)).unwrap();
            prop_assert_eq!((parsed.project, parsed.query, parsed.limit), (project, "a&b".into(), limit));
        }
    }
}
