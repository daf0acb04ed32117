//! What previewd answers in the app's place. All of it is constant, so no page can leak or reflect.

use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, REFRESH, RETRY_AFTER};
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
        "The only upgrade is to a WebSocket.";
    WebSocketsOff: FORBIDDEN, "websockets-off", "WebSockets are switched off",
        "An operator can raise `preview.max_websockets`.";
    TooManyRequests: TOO_MANY_REQUESTS, "too-many-requests", "Too many requests come from your address",
        "Try again in a moment. An operator can raise `preview.client_rate` and `preview.client_connections`, or list a proxy in `preview.trusted_proxies`.";

    NoApp: NOT_FOUND, "gone", "Nothing is published at this address",
        "Check the address, or ask the app's owner. A custom domain works once `redstone domain ls PROJECT` says that it is active.";
    AppIsLate: SERVICE_UNAVAILABLE, "starting", "This app did not start in time",
        "Try again in a moment. If this lasts, its owner can run `redstone logs PROJECT --published`.";
    AppIsDown: BAD_GATEWAY, "crashed", "This app has crashed",
        "It will be started again. If this lasts, its owner can run `redstone logs PROJECT --published`.";
    AppIsBusy: SERVICE_UNAVAILABLE, "busy", "This app is busy",
        "It cannot take this request right now. Try again in a moment.";
    AppGaveNoAnswer: BAD_GATEWAY, "no-answer", "The app gave no valid answer",
        "Try again in a moment. If this lasts, its owner can run `redstone logs PROJECT --published`.";
    AppIsSlow: GATEWAY_TIMEOUT, "too-slow", "The app took too long to answer",
        "Its owner can run `redstone logs PROJECT --published` to see why.";
    SignInFirst: UNAUTHORIZED, "sign-in", "Sign in to use this app",
        "Open its address in a browser, or reload the page. For a webhook, its owner can open the path.";
    SignInFailed: FORBIDDEN, "spent-ticket", "This sign-in has been used or has expired",
        "Open the app's address again. Your browser must accept its cookies.";
    SignedOut: OK, "signed-out", "You have signed out of this app",
        "To keep this browser from signing in again, sign out of Redstone too.";
    ForeignOrigin: FORBIDDEN, "foreign-origin", "Another site cannot use this app in your name",
        "Open the app in a tab of its own.";
    NoSuchFile: NOT_FOUND, "not-found", "There is no such page",
        "Check the address.";
    ReadOnly: METHOD_NOT_ALLOWED, "bad-method", "This app is only static files",
        "It answers GET and HEAD.";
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

    /// The same, in words for a published app's visitor.
    pub fn for_published(self) -> Self {
        match self {
            Self::Gone => Self::NoApp,
            Self::Starting => Self::AppIsLate,
            Self::Crashed => Self::AppIsDown,
            Self::Busy => Self::AppIsBusy,
            Self::NoAnswer => Self::AppGaveNoAnswer,
            Self::TooSlow => Self::AppIsSlow,
            Self::Private => Self::SignInFirst,
            Self::SpentTicket => Self::SignInFailed,
            other => other,
        }
    }

    pub fn text(self) -> String {
        let (.., title, advice) = self.words();
        format!("{title}. {advice}\n")
    }

    /// For a state that may pass by itself: how many seconds until it is worth asking again.
    fn retry_s(self) -> Option<u16> {
        match self {
            Self::Starting => Some(1),
            Self::Crashed | Self::Busy | Self::NoAnswer | Self::TooManyRequests => Some(3),
            Self::AppIsLate | Self::AppIsDown | Self::AppIsBusy => Some(5),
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
        if self == Self::ReadOnly {
            headers.insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        }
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
