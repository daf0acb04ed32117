//! What previewd answers in the app's place. All of it is constant, so no page can leak or reflect.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, REFRESH, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;

/// Names the page, so that a client can tell it from an app's answer with the same status.
pub const HEADER: &str = "redstone-preview";

macro_rules! pages {
    ($($page:ident: $status:ident, $name:literal, $title:literal, $advice:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Page { $($page,)* }

        impl Page {
            fn words(self) -> (StatusCode, &'static str, &'static str, &'static str) {
                match self { $(Self::$page => (StatusCode::$status, $name, $title, $advice),)* }
            }
        }
    };
}

pages! {
    Starting: SERVICE_UNAVAILABLE, "starting", "This preview is starting",
        "The app will appear as soon as it is ready.";
    Crashed: BAD_GATEWAY, "crashed", "This app has crashed",
        "The preview's log says why: run `redstone logs PROJECT`. Then fix the app and start the preview again.";
    Gone: NOT_FOUND, "gone", "This preview is gone",
        "It was stopped, or this address is wrong. Each start has a new address: run `redstone preview PROJECT` to get it.";
    Private: FORBIDDEN, "private", "This preview is private",
        "If you were in, your link may have expired or been revoked. Open it with a fresh link from its owner or from `redstone preview PROJECT`. If it is in a frame, your browser may be refusing its cookie: open it in a new tab.";
    SpentTicket: FORBIDDEN, "spent-ticket", "This link has been used or has expired",
        "Each link works once. Get a fresh one from the preview's owner or from `redstone preview PROJECT`.";
    Busy: SERVICE_UNAVAILABLE, "busy", "This preview is busy",
        "It cannot take this request right now. Try again in a moment.";
    NoAnswer: BAD_GATEWAY, "no-answer", "The app gave no valid answer",
        "It may be restarting. If this lasts, see the preview's log: run `redstone logs PROJECT`.";
    TooSlow: GATEWAY_TIMEOUT, "too-slow", "The app took too long to answer",
        "The preview's log may say why: run `redstone logs PROJECT`.";
    ForeignRedirect: BAD_GATEWAY, "foreign-redirect", "The app tried to redirect to another site",
        "A preview may redirect only to itself. Use a link instead.";
    ResponseTooLarge: BAD_GATEWAY, "response-too-large", "The app's answer is too large",
        "An operator can raise `preview.response_mb`.";
    RequestTooLarge: PAYLOAD_TOO_LARGE, "request-too-large", "This request is too large",
        "An operator can raise `preview.request_mb`.";
    SlowRequest: REQUEST_TIMEOUT, "slow-request", "This request arrived too slowly",
        "Its body stalled on the way. Send it again.";
    BadBody: BAD_REQUEST, "bad-body", "This request's body is malformed",
        "It was cut short, or its chunks are not valid HTTP.";
    SecretFile: NOT_FOUND, "secret-file", "Secret files and databases are not served",
        "Only the app's server may read them. If this file holds no secret, its owner can run `redstone secret-file off PROJECT PATH`.";
    BadPath: BAD_REQUEST, "bad-path", "This address is not allowed",
        "A path must begin with a slash, and hold no dot segment, backslash or NUL.";
    BadMethod: METHOD_NOT_ALLOWED, "bad-method", "This method is not allowed",
        "The request was not passed to the app.";
    BadUpgrade: BAD_REQUEST, "bad-upgrade", "This upgrade is not allowed",
        "A preview speaks HTTP/1.1 and WebSocket only.";
    WebSocketsOff: FORBIDDEN, "websockets-off", "WebSockets are switched off",
        "An operator can raise `preview.max_websockets`.";
}

/// Who reads a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    Program,
    /// `may_reload` is false after a form, which a reload would turn into a GET.
    Person {
        may_reload: bool,
    },
}

impl Page {
    pub fn name(self) -> &'static str {
        self.words().1
    }

    pub fn status(self) -> StatusCode {
        self.words().0
    }

    pub fn text(self) -> String {
        let (.., title, advice) = self.words();
        format!("{title}. {advice}\n")
    }

    /// For a state that may pass by itself: how many seconds until it is worth asking again.
    fn retry_s(self) -> Option<u16> {
        match self {
            Self::Starting => Some(1),
            Self::Crashed | Self::Busy | Self::NoAnswer => Some(3),
            _ => None,
        }
    }

    pub fn response(self, reader: Reader) -> Response<Full<Bytes>> {
        let (status, name, title, advice) = self.words();
        let (kind, body) = match reader {
            Reader::Program => ("text/plain; charset=utf-8", self.text()),
            Reader::Person { .. } => ("text/html; charset=utf-8", html(name, title, advice)),
        };
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(HEADER, HeaderValue::from_static(name));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if let Some(seconds) = self.retry_s() {
            headers.insert(RETRY_AFTER, seconds.into());
            if reader == (Reader::Person { may_reload: true }) {
                headers.insert(REFRESH, seconds.into());
            }
        }
        response
    }
}

fn html(name: &str, title: &str, advice: &str) -> String {
    let marked =
        |(n, part)| if n % 2 == 1 { format!("<code>{part}</code>") } else { String::from(part) };
    let advice: String = advice.split('`').enumerate().map(marked).collect();
    include_str!("page.html")
        .replace("{name}", name)
        .replace("{title}", title)
        .replace("{advice}", &advice)
}
