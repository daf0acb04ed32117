//! A request to a published app: who gets in, and whether its server or its files answer.

use std::sync::Arc;

use http::request::Parts;
use http::{Method, Response};
use hyper::body::Incoming;
use tokio::time::timeout;

use crate::audience::Audience;
use crate::download::Outgoing;
use crate::gateway::Gateway;
use crate::origin::{Origin, keep_from_siblings};
use crate::pages::Page;
use crate::preview::Preview;
use crate::proxy::Client;
use crate::sites::{Reach, serve};
use crate::{entrance, sign_in};

impl Gateway {
    pub async fn find_app(&self, host: &str) -> Result<Arc<Preview>, Page> {
        let patience = self.limits.first_byte;
        if let Some(name) = self.site.app_named(host) {
            return self.routes.find_named(name, patience).await;
        }
        if !self.domains.loaded.is_cancelled() {
            timeout(patience, self.domains.loaded.cancelled()).await.map_err(|_| Page::Starting)?;
        }
        let domain = self.domains.get(host).ok_or(Page::Gone)?;
        self.routes.find_of_project(&domain.project, patience).await
    }

    pub async fn visit_app(
        &self,
        app: &Arc<Preview>,
        origin: &Origin,
        head: &mut Parts,
        body: Incoming,
        client: Client<'_>,
    ) -> Result<Response<Outgoing>, Page> {
        let published = app.published().ok_or(Page::Gone)?;
        match head.uri.path() {
            entrance::PATH => return Box::pin(self.finish_sign_in(app, origin, head)).await,
            sign_in::BEGIN => {
                let to = entrance::parameter(&head.uri, "to").unwrap_or_default();
                return Ok(self.begin_sign_in(origin, &head.headers, &to));
            }
            sign_in::END => return Ok(sign_in::sign_out(origin, client.reader)),
            _ => {}
        }
        let visitor = match self.visitor(&app.id, origin, head).await {
            Ok(visitor) => Some(visitor),
            Err(page @ Page::ForeignOrigin) => return Err(page),
            Err(_) if published.is_open(head.uri.path()) => None,
            Err(Page::Private) if client.reloads_pages() => {
                return Ok(self.begin_sign_in(origin, &head.headers, &head.uri.to_string()));
            }
            Err(page) => return Err(page),
        };
        let reach = match (published.is_public, &visitor) {
            (true, _) => Reach::Public,
            (false, Some(_)) => Reach::SignedIn,
            (false, None) => Reach::OpenPath,
        };
        let identity = visitor.as_ref().map(|visitor| visitor.identity());
        let is_signed_in = visitor.is_some();
        let finish = move |mut response: Response<Outgoing>| {
            if is_signed_in {
                keep_from_siblings(response.headers_mut());
            }
            response
        };
        client.watchdog.bind(Some(visitor.unwrap_or_else(|| published.anonymous.clone())));

        let copy = match published.site.clone() {
            Some(copy) => copy,
            None => {
                let audience = Audience::Published { origin, client: client.address, identity };
                match self.forward(app.clone(), &audience, head, body, client).await {
                    // A static release may have gone live while the request was held.
                    Err(page @ Page::NoAnswer) => {
                        app.published().and_then(|now| now.site.clone()).ok_or(page)?
                    }
                    answer => return answer.map(finish),
                }
            }
        };
        if head.method != Method::GET && head.method != Method::HEAD {
            return Err(Page::ReadOnly);
        }
        if app.secret_files().refuses(&head.uri) {
            return Err(Page::SecretFile);
        }
        let pack = copy.pack_within(self.limits.first_byte).await.ok_or(Page::Starting)?;
        serve(pack, head, reach, client.watchdog).map(finish)
    }
}
