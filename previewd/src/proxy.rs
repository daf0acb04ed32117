//! One request's way from a browser to an app, and its response's way back.

use std::sync::Arc;
use std::time::Duration;

use http::header::HOST;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode, Version};
use http_body_util::{Either, Empty};
use hyper::body::{Body, Incoming};
use redstone_common::metrics::Metric;

use crate::capped::Capped;
use crate::door::Lease;
use crate::download::{Download, Outgoing};
use crate::gateway::Gateway;
use crate::headers::{self, Framing};
use crate::pages::{Page, Reader};
use crate::preview::{BLANK_PAGE, Kind, Preview, Visit};
use crate::reporter::{self, Reporting};
use crate::upload::{ToApp, Upload};
use crate::watchdog::Watchdog;
use crate::{entrance, paths, websocket};

/// The pauses, in milliseconds, before asking again an app that hung up without an answer. A dev
/// server does so while it restarts for a changed config.
const RETRY_MS: [u64; 4] = [20, 150, 500, 1000];
/// How long a program waits for a previewd that has not been told of any preview yet.
const FIRST_TABLE: Duration = Duration::from_secs(15);

/// What previewd makes of the client, read before the headers are rewritten.
#[derive(Clone, Copy)]
struct Client<'a> {
    reader: Reader,
    framing: Framing,
    watchdog: &'a Arc<Watchdog>,
}

impl Client<'_> {
    fn reloads_pages(self) -> bool {
        self.reader == Reader::Person { may_reload: true }
    }
}

impl Gateway {
    pub async fn answer(
        &self,
        request: Request<Incoming>,
        watchdog: &Arc<Watchdog>,
    ) -> Response<Outgoing> {
        let reader = match headers::is_navigation(request.headers()) {
            true => Reader::Person { may_reload: request.method() == Method::GET },
            false => Reader::Program,
        };
        let framing = Framing::of(&self.site, request.headers());
        watchdog.pause();
        let answer = self.route(request, Client { reader, framing, watchdog }).await;
        Metric::Responses.count(answer.as_ref().map_or_else(|page| page.name(), |_| "app"));
        let mut response = answer.unwrap_or_else(|page| page.response(reader).map(Either::Left));
        match response.body() {
            Either::Left(_) => watchdog.expect_request(),
            Either::Right(_) => watchdog.expect_progress(),
        }
        headers::stamp(&self.site, framing, response.headers_mut());
        response
    }

    async fn route(
        &self,
        request: Request<Incoming>,
        client: Client<'_>,
    ) -> Result<Response<Outgoing>, Page> {
        let (head, body) = request.into_parts();
        if head.method == Method::CONNECT {
            return Err(Page::BadMethod);
        }
        if !paths::is_safe(&head.uri) {
            return Err(Page::BadPath);
        }
        let mut hosts = head.headers.get_all(HOST).into_iter();
        let (Some(host), None) = (hosts.next(), hosts.next()) else { return Err(Page::Gone) };
        let id =
            host.to_str().ok().and_then(|host| self.site.preview_named(host)).ok_or(Page::Gone)?;
        let patience = if client.reloads_pages() { BLANK_PAGE } else { FIRST_TABLE };
        let preview = self.routes.find(&id, patience).await?;
        if head.uri.path() == entrance::PATH {
            return Box::pin(self.enter(&preview, &head, client.framing)).await;
        }
        if !self.admits(&id, &head.headers) {
            return Err(Page::Private);
        }
        if head.uri.path() == reporter::PATH {
            return Ok(reporter::script(&self.site).map(Either::Left));
        }
        self.forward(preview, head, body, client).await
    }

    async fn forward(
        &self,
        preview: Arc<Preview>,
        mut head: Parts,
        body: Incoming,
        client: Client<'_>,
    ) -> Result<Response<Outgoing>, Page> {
        let Self { site, limits, .. } = self;
        let browser = websocket::requested(&mut head, &body)?;
        let kind = if browser.is_some() { Kind::WebSocket } else { Kind::Request };
        let upload = Upload::begin(limits);
        let body = match body.is_end_stream() {
            true => None,
            false => Some(
                Capped::new(body, limits.request_bytes, upload.clone())
                    .ok_or(Page::RequestTooLarge)?,
            ),
        };
        headers::for_app(site, &preview.id, &head.method, &mut head.headers);
        let loads_frame = reporter::prepare(site, &head.method, &mut head.headers);
        if kind == Kind::WebSocket {
            websocket::announce(&mut head.headers);
        }
        let mut visit = preview.admit(kind, limits)?;

        let asked = tokio::select! {
            biased;
            asked = self.ask(&mut visit, &head, body.map(Either::Right), client) => Some(asked),
            () = upload.overdue() => None,
        };
        let (mut response, lease) = match asked {
            Some(Err(_)) if upload.has_overflowed() => return Err(Page::RequestTooLarge),
            Some(asked) => asked?,
            None => return Err(visit.timeout_page()),
        };

        let status = response.status();
        let is_websocket = websocket::accepted(&response);
        let id = &visit.preview.id;
        headers::for_browser(site, id, &head.uri, client.framing, status, response.headers_mut())?;
        let watchdog = client.watchdog.clone();
        if status == StatusCode::SWITCHING_PROTOCOLS {
            let browser = browser.filter(|_| is_websocket).ok_or(Page::NoAnswer)?;
            return Ok(websocket::join(browser, response, visit, lease, watchdog, limits));
        }
        let (mut head, body) = response.into_parts();
        let download = Download { lease, watchdog, _visit: visit };
        let body =
            Capped::new(body, limits.response_bytes, download).ok_or(Page::ResponseTooLarge)?;
        let body = Reporting::new(body, loads_frame && reporter::adapt(status, &mut head.headers));
        head.version = Version::HTTP_11;
        head.extensions.clear();
        Ok(Response::from_parts(head, Either::Right(body)))
    }

    /// Only a request that is harmless to repeat uses a pooled connection, or is ever sent twice. Any
    /// other gets a new one, which the app cannot be in the middle of closing.
    async fn ask(
        &self,
        visit: &mut Visit,
        head: &Parts,
        mut body: Option<ToApp>,
        client: Client<'_>,
    ) -> Result<(Response<Incoming>, Lease), Page> {
        let may_repeat = body.is_none() && head.method.is_safe();
        let mut pooled = may_repeat && visit.kind == Kind::Request;
        let mut pauses = RETRY_MS.into_iter();
        loop {
            let door = visit.door(&self.owner, client.reloads_pages()).await?;
            // A closed door means that the route has changed.
            let Some(mut lease) = door.lease(pooled).await else { continue };
            let mut request = Request::new(body.take().unwrap_or(Either::Left(Empty::new())));
            *request.method_mut() = head.method.clone();
            *request.uri_mut() = head.uri.clone();
            *request.headers_mut() = head.headers.clone();
            match lease.send(request).await {
                Some(response) => return Ok((response, lease)),
                None if !may_repeat => return Err(Page::NoAnswer),
                None if lease.is_reused => pooled = false,
                None => {
                    let pause = pauses.next().ok_or(Page::NoAnswer)?;
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                }
            }
        }
    }
}
