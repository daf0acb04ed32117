//! The HTTP API, as one user.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::Redstone;
use crate::http::{Response, connect, request};

#[derive(Clone)]
pub struct Api {
    /// Such as `http://127.0.0.1:8700`.
    pub origin: String,
    /// Sent with every request.
    pub headers: Vec<(&'static str, String)>,
}

impl Api {
    pub fn anonymous(redstone: &Redstone) -> Self {
        Self { origin: redstone.api_url(), headers: Vec::new() }
    }

    /// With a new token of the first admin's.
    pub fn admin(redstone: &Redstone) -> Self {
        Self::anonymous(redstone).with_token(&redstone.ok(&["token", "create"]))
    }

    /// Adds a member, and uses their token.
    pub fn member(redstone: &Redstone, name: &str) -> Self {
        Self::anonymous(redstone).with_token(&redstone.ok(&["user", "add", name]))
    }

    /// `made` is an answer that has a `token`.
    pub fn with_token(&self, made: &Value) -> Self {
        self.with("authorization", &format!("Bearer {}", made["token"].as_str().unwrap()))
    }

    /// As the console is after `signed_in`, an answer that set the cookie.
    #[track_caller]
    pub fn with_session(&self, signed_in: &Response) -> Self {
        let cookie = signed_in.header("set-cookie").unwrap_or_else(|| panic!("{signed_in:?}"));
        self.with("cookie", cookie.split(';').next().unwrap()).with("origin", &self.origin)
    }

    /// Sets or replaces a header.
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut api = self.without(name);
        api.headers.push((name, value.into()));
        api
    }

    pub fn without(&self, name: &str) -> Self {
        let mut api = self.clone();
        api.headers.retain(|(other, _)| *other != name);
        api
    }

    /// `path` is what follows `/api/v1`.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Response {
        let headers: Vec<_> = self.headers.iter().map(|(name, value)| (*name, &**value)).collect();
        request(method, &format!("{}/api/v1{path}", self.origin), &headers, body)
    }

    /// Sends only the head of a request. The caller sends the body and reads the answer, or never does.
    pub fn begin(&self, method: &str, path: &str, body_bytes: usize) -> TcpStream {
        let (mut stream, host) = connect(&self.origin);
        let mut head = format!("{method} /api/v1{path} HTTP/1.1\r\nhost: {host}\r\n");
        self.headers.iter().for_each(|(name, value)| head += &format!("{name}: {value}\r\n"));
        head += &format!("connection: close\r\ncontent-length: {body_bytes}\r\n\r\n");
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.send("GET", path, "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Response {
        self.send("POST", path, body.to_string())
    }

    #[track_caller]
    pub fn sign_in(&self, name: &str, password: &str) -> Response {
        self.post("/session", json!({"name": name, "password": password}))
    }

    /// Makes a project from the static starter, and returns its path in the API.
    #[track_caller]
    pub fn new_site(&self, name: &str) -> String {
        let made = self.post("/projects", json!({"name": name, "starter": "static"})).ok();
        format!("/projects/{}", made["id"].as_str().unwrap())
    }
}

impl Response {
    /// The JSON of an answer that must be a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        self.json()
    }

    /// Asserts the status and the one shape of an error, and returns its message.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> String {
        let error = self.json()["error"].take();
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{}", self.text());
        error["message"].as_str().unwrap().to_owned()
    }

    /// The data of each server-sent event.
    pub fn events(&self) -> Vec<Value> {
        assert_eq!(self.header("content-type"), Some("text/event-stream"), "{}", self.text());
        let text = self.text();
        let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
        data.map(|data| serde_json::from_str(data).unwrap()).collect()
    }
}
