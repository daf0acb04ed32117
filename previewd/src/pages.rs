//! What previewd answers in the app's place. No page can leak: all are constant, but for the escaped
//! target of a redirect.

use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, REFRESH, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use redstone_common::target::Target;
use url::Url;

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
        "The project's logs in Redstone say why. Fix the app and start the preview again.";
    Gone: NOT_FOUND, "gone", "This preview is gone",
        "It was stopped, or this address is wrong. Each start has a new address: open the project in Redstone to get it.";
    Private: FORBIDDEN, "private", "This preview is private",
        "If you were in, your link may have expired or been revoked. Open it with a fresh link from its owner, or from the project in Redstone. If it is in a frame, your browser may be refusing its cookie: open it in a new tab.";
    SpentTicket: FORBIDDEN, "spent-ticket", "This link has been used or has expired",
        "Each link works once. Get a fresh one from the preview's owner, or from the project in Redstone.";
    Busy: SERVICE_UNAVAILABLE, "busy", "This preview is busy",
        "It cannot take this request right now. Try again in a moment.";
    NoAnswer: BAD_GATEWAY, "no-answer", "The app gave no valid answer",
        "It may be restarting. If this lasts, see the project's logs in Redstone.";
    TooSlow: GATEWAY_TIMEOUT, "too-slow", "The app took too long to answer",
        "The project's logs in Redstone may say why.";
    ForeignRedirect: BAD_GATEWAY, "foreign-redirect", "The app tried to redirect to another site",
        "A preview may redirect only to itself, and to the hosts that its owner has approved.";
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
        "Check the address, or ask the app's owner. A custom domain works once Redstone says that it is active.";
    AppIsLate: SERVICE_UNAVAILABLE, "starting", "This app did not start in time",
        "Try again in a moment. If this lasts, its owner can see why in its logs in Redstone.";
    AppIsDown: BAD_GATEWAY, "crashed", "This app has crashed",
        "It will be started again. If this lasts, its owner can see why in its logs in Redstone.";
    AppIsBusy: SERVICE_UNAVAILABLE, "busy", "This app is busy",
        "It cannot take this request right now. Try again in a moment.";
    AppGaveNoAnswer: BAD_GATEWAY, "no-answer", "The app gave no valid answer",
        "Try again in a moment. If this lasts, its owner can see why in its logs in Redstone.";
    AppIsSlow: GATEWAY_TIMEOUT, "too-slow", "The app took too long to answer",
        "Its owner can see why in its logs in Redstone.";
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
        let (_, name, title, advice) = self.words();
        let body = match reader {
            Reader::Program => self.text(),
            Reader::Person { .. } => html(name, title, advice, ""),
        };
        self.carrying(body, reader)
    }

    fn carrying(self, body: String, reader: Reader) -> Response<Full<Bytes>> {
        let (status, name, ..) = self.words();
        let kind = match reader {
            Reader::Program => "text/plain; charset=utf-8",
            Reader::Person { .. } => "text/html; charset=utf-8",
        };
        let mut response = Response::new(Full::from(body));
        response.extensions_mut().insert(self);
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

/// Names the host and links to it, if the redirect leads to a well-formed one.
pub fn foreign_redirect(url: Option<&Url>, reader: Reader) -> Response<Full<Bytes>> {
    let page = Page::ForeignRedirect;
    let Some((url, target)) = url.and_then(|url| Some((url, Target::of_url(url)?))) else {
        return page.response(reader);
    };
    // It has only letters, digits and `-_.:[]`.
    let (host, (_, name, title, rule)) = (target.short(), page.words());
    let advice = match target.name() {
        Some(_) => {
            format!("{rule} Its owner can add {host} to the project's connections in Redstone.")
        }
        None => rule.to_owned(),
    };
    let body = match reader {
        Reader::Program => format!("{title}, {host}. {advice}\n{url}\n"),
        Reader::Person { .. } => {
            // In a new tab, since neither the console nor a sign-in page lets it into the frame.
            let attributes = format!(r#"href="{}" target="_blank" rel="noreferrer""#, escape(url));
            html(name, title, &advice, &format!("<a {attributes}>Continue to {host}</a>"))
        }
    };
    page.carrying(body, reader)
}

fn escape(url: &Url) -> String {
    let entities = [('&', "&amp;"), ('"', "&quot;"), ('<', "&lt;"), ('>', "&gt;")];
    entities.iter().fold(url.to_string(), |text, (mark, entity)| text.replace(*mark, entity))
}

fn html(name: &str, title: &str, advice: &str, link: &str) -> String {
    let marked =
        |(n, part)| if n % 2 == 1 { format!("<code>{part}</code>") } else { String::from(part) };
    let advice: String = advice.split('`').enumerate().map(marked).collect();
    include_str!("page.html")
        .replace("{name}", name)
        .replace("{title}", title)
        .replace("{advice}", &advice)
        .replace("{link}", link)
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use proptest::prelude::*;

    use super::*;

    fn body(url: &Url) -> String {
        let page = foreign_redirect(Some(url), Reader::Person { may_reload: true });
        let body = redstone_tests::block_on(page.into_body().collect()).unwrap();
        String::from_utf8(body.to_bytes().into()).unwrap()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_target_of_a_redirect_adds_markup_to_the_page(
            rest in r#"(["'<>&`{}?#@ ]|\{title\}|a){0,12}"#,
        ) {
            let marks = |page: String| page.replace(|mark| !"<>\"".contains(mark), "");
            let plain = marks(body(&"https://a.test/".parse().unwrap()));
            prop_assert_eq!(marks(body(&format!("https://a.test/{rest}").parse().unwrap())), plain);
        }
    }
}
