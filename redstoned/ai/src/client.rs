//! Sends one prompt to one model: the request, its retries, and what is learnt about the server.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::Full;
use hyper_util::rt::TokioIo;
use redstone_agent::{Completion, Model, ModelError, Profile, Prompt, Stop, TextSink, Turn};
use rustls::RootCertStore;
use tokio::time::{Instant, timeout};

use crate::error::Objection;
use crate::redaction::Redactor;
use crate::retry::Retries;
use crate::selection::{Target, select};
use crate::tunnel::Tunnels;
use crate::wire::{self, Call};
use crate::{ApiKey, Bounds, Choice, Code, Error, Provider, Settings, response};

/// Hands out models. Make one, when the daemon starts.
#[derive(Clone)]
pub struct Gateway {
    settings: Settings,
    tunnels: Arc<Tunnels>,
    bounds: Bounds,
}

impl Gateway {
    /// `socket` is `egressd`'s socket for models. Bad settings are reported by [`Self::model`], so
    /// that they stop only the tasks that need them.
    pub fn new(settings: Settings, socket: impl Into<PathBuf>, roots: RootCertStore) -> Self {
        let tunnels = Arc::new(Tunnels::new(socket.into(), roots));
        Self { settings, tunnels, bounds: Bounds::default() }
    }

    pub fn with_bounds(self, bounds: Bounds) -> Self {
        Self { bounds, ..self }
    }

    /// The server's model, or the caller's. It sends nothing. A caller's key lives in the client
    /// and nowhere else, so keep the client for one task only.
    pub fn model(&self, choice: Option<Choice>) -> Result<Client, Error> {
        let target = select(&self.settings, choice)?;
        Ok(Client {
            target,
            tunnels: self.tunnels.clone(),
            bounds: self.bounds,
            objections: Mutex::default(),
            is_llama_cpp: AtomicBool::new(false),
            sees_tools: AtomicBool::new(false),
        })
    }
}

pub struct Client {
    pub(crate) target: Target,
    tunnels: Arc<Tunnels>,
    bounds: Bounds,
    /// What this server has objected to, which later requests avoid.
    objections: Mutex<Vec<Objection>>,
    is_llama_cpp: AtomicBool,
    /// The model is known to be shown the tools that it is offered.
    sees_tools: AtomicBool,
}

#[async_trait]
impl Model for Client {
    fn profile(&self) -> Profile {
        self.target.profile()
    }

    async fn complete(
        &self,
        prompt: Prompt<'_>,
        on_text: TextSink<'_>,
    ) -> Result<Completion, ModelError> {
        Ok(self.ask(prompt, on_text).await?)
    }
}

impl Client {
    pub fn provider(&self) -> Provider {
        self.target.provider
    }

    pub fn model_name(&self) -> &str {
        &self.target.model
    }

    pub(crate) async fn ask(
        &self,
        prompt: Prompt<'_>,
        on_text: TextSink<'_>,
    ) -> Result<Completion, Error> {
        let mut retries = Retries::new(&self.bounds);
        let spoke = AtomicBool::new(false);
        let noting = |text: &str| {
            spoke.fetch_or(!text.is_empty(), Relaxed);
            on_text(text);
        };
        loop {
            let (call, started) = (self.encode(prompt), Instant::now());
            let error = match self.send_redacted(&call, &noting).await {
                Ok(completion) => return self.unless_tools_were_hidden(prompt, completion).await,
                Err(error) => error,
            };
            tracing::debug!(
                host = self.target.host(),
                code = error.code.as_str(),
                "a model call failed"
            );
            match error.objection {
                Some(Objection::MalformedCall) => {
                    return Ok(Completion { stop: Stop::MalformedCall, ..Completion::default() });
                }
                Some(objection) if self.avoid(objection, prompt, &call) => continue,
                _ => {}
            }
            // An egressd that is restarting drops a connection at once. A silent one has had its time.
            if error.code == Code::EgressUnavailable && started.elapsed() >= self.bounds.connect {
                return Err(error);
            }
            tokio::time::sleep(retries.after(error)?).await;
            if spoke.swap(false, Relaxed) {
                on_text("\n");
            }
        }
    }

    /// llama.cpp drops the tools, without a word, if the model's chat template has no place for
    /// them. The size that it reports for a prompt of little but tools gives that away.
    async fn unless_tools_were_hidden(
        &self,
        prompt: Prompt<'_>,
        completion: Completion,
    ) -> Result<Completion, Error> {
        const MIN_TOKENS_PER_TOOL: u64 = 15;
        if prompt.tools.is_empty()
            || self.sees_tools.swap(true, Relaxed)
            || !completion.reply.calls.is_empty()
            || !self.is_llama_cpp.load(Relaxed)
        {
            return Ok(completion);
        }
        let turns = [Turn::User("Hi".into())];
        let mut call = self.encode(Prompt { system: "Hi", turns: &turns, ..prompt });
        call.body["max_tokens"] = 1.into();
        let usage = self.send(&call, &|_| {}).await.ok().and_then(|measured| measured.usage);
        let least = MIN_TOKENS_PER_TOOL * prompt.tools.len() as u64;
        if usage.is_some_and(|usage| usage.input_tokens < least) {
            let message =
                "the model's chat template has no tool calls; set ai.tool_protocol to auto or text";
            return Err(Error::new(Code::ToolsUnsupported, message));
        }
        Ok(completion)
    }

    /// Notes an objection, and tells whether the request is then a different one.
    fn avoid(&self, objection: Objection, prompt: Prompt<'_>, refused: &Call) -> bool {
        if self.objections().contains(&objection) {
            return false;
        }
        self.objections().push(objection);
        self.encode(prompt) != *refused
    }

    fn objections(&self) -> MutexGuard<'_, Vec<Objection>> {
        self.objections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn encode(&self, prompt: Prompt<'_>) -> Call {
        wire::encode(&self.target, prompt, &self.objections())
    }

    async fn send_redacted(&self, call: &Call, on_text: TextSink<'_>) -> Result<Completion, Error> {
        let redactor = self.target.key.as_ref().map_or(Redactor::new(""), ApiKey::redactor);
        let redactor = Mutex::new(redactor);
        let redacting = |piece: &str| {
            on_text(&redactor.lock().unwrap_or_else(PoisonError::into_inner).push(piece));
        };
        let mut completion = self.send(call, &redacting).await?;
        let redactor = redactor.into_inner().unwrap_or_else(PoisonError::into_inner);
        on_text(&redactor.finish(&mut completion.reply));
        Ok(completion)
    }

    async fn send(&self, call: &Call, on_text: TextSink<'_>) -> Result<Completion, Error> {
        let request = self.request(call)?;
        let stream = self.tunnels.open(&self.target.url, self.bounds.connect).await?;
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
        let (mut sender, connection) = handshake.map_err(|_| Error::incomplete())?;
        let exchange = async {
            let response = timeout(self.bounds.idle, sender.send_request(request)).await;
            let response =
                response.map_err(|_| Error::silent(self.bounds.idle))?.map_err(|error| {
                    if error.is_parse() { Error::malformed() } else { Error::incomplete() }
                })?;
            let server = response.headers().get("server").is_some_and(|name| name == "llama.cpp");
            let chat = self.target.provider == Provider::OpenAiCompatible;
            self.is_llama_cpp.store(server && chat, Relaxed);
            response::read(response, self.bounds, wire::decoder(&self.target), on_text).await
        };
        // The connection is driven here and not spawned, so that dropping the call closes it.
        let driving = async {
            let _ = connection.await;
            std::future::pending().await
        };
        tokio::select! {
            completion = exchange => completion,
            never = driving => never,
        }
    }

    fn request(&self, call: &Call) -> Result<http::Request<Full<Bytes>>, Error> {
        let body = call.body.to_string();
        if body.len() > self.bounds.request_bytes {
            let message = format!(
                "the prompt has {} bytes, over the limit of {}; lower ai.context_tokens",
                body.len(),
                self.bounds.request_bytes
            );
            return Err(Error::new(Code::RequestTooLarge, message));
        }
        let mut request = http::Request::post(&call.path)
            .header("host", self.target.url.authority())
            .header("user-agent", concat!("redstone/", env!("CARGO_PKG_VERSION")))
            .header("connection", "close")
            .header("content-type", "application/json")
            .header("accept", "text/event-stream, application/json");
        for (name, value) in wire::headers(&self.target)? {
            request = request.header(name, value);
        }
        request.body(Full::from(body)).map_err(|_| {
            Error::new(Code::InvalidConfig, "ai.base_url holds a character that HTTP cannot carry")
        })
    }
}
