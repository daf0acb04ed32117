//! Who may be signed in to a published app, and the ticket that takes them there (L5).

use std::time::{Duration, Instant};

use redstone_common::ids::{CredentialId, PreviewId, ProjectId};
use redstone_common::{Code, Error, Result};
use redstone_proto::previewd::{AppTicketRequest, AppTicketResponse, Visitor};
use redstone_proto::v1;

use super::Service;
use crate::access::Caller;
use crate::accounts::{credentials, users};
use crate::tickets::Visit;

/// After this the browser passes through the console again, unseen if its session lasts.
const STAY: Duration = Duration::from_secs(12 * 60 * 60);
const MAX_STATE_BYTES: usize = 4096;

impl Service {
    pub async fn enter_app(
        &self,
        caller: &Caller,
        request: v1::EnterAppRequest,
    ) -> Result<v1::AppEntrance> {
        let v1::EnterAppRequest { host, state } = request;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if state.len() > MAX_STATE_BYTES || !state.bytes().all(is_plain) {
            return Err(Error::invalid(
                "this sign-in link is damaged; open the app's address again",
            ));
        }
        let (apps, host) = (self.runtime.apps(), host.to_ascii_lowercase());
        let found = self.app_at(&host).await?;
        let found = found.filter(|(project, _)| caller.scope.reaches(Some(project)));
        let found = found.and_then(|(project, url)| {
            Some((
                apps.route_of(&project).filter(|route| apps.admits(route, &caller.user.id))?,
                url,
            ))
        });
        let (route, url) = found.ok_or_else(|| {
            let message = "no app is at this address, or it is not shared with you; ask its owner";
            Error::new(Code::NotFound, message)
        })?;
        let credential = caller.via.credential().cloned().ok_or_else(|| {
            Error::invalid("a visit rests on a session or a token; sign in to the console")
        })?;
        let visit = Visit { stay: STAY, credential: Some(credential) };
        let ticket = self.tickets.issue(&audience(&route, &host), visit, Instant::now());
        Ok(v1::AppEntrance { url: format!("{url}.redstone/enter?ticket={ticket}&state={state}") })
    }

    /// The project that is served at `host`, and its address there.
    async fn app_at(&self, host: &str) -> Result<Option<(ProjectId, String)>> {
        let (apps, origins) = (self.runtime.apps(), &self.settings.origins);
        let authority = origins.apps_authority(&self.settings.apps);
        let domain = authority.split(':').next().unwrap_or(&authority);
        if let Some(label) = host.strip_suffix(domain).and_then(|rest| rest.strip_suffix('.')) {
            let name = label.parse().ok();
            return Ok(name.and_then(|name| Some((apps.project_named(&name)?, apps.url(&name)))));
        }
        Ok(self.custom_origin(host).await?.map(|(project, origin)| (project, origin + "/")))
    }

    pub async fn spend_app_ticket(&self, request: AppTicketRequest) -> Result<AppTicketResponse> {
        let AppTicketRequest { preview_id, host, ticket } = request;
        let audience = audience(&preview_id.parse()?, &host);
        let visit = self.tickets.spend(&audience, &ticket, Instant::now())?;
        let credential_id = visit.credential.map(|id| id.to_string()).unwrap_or_default();
        let asked = Visitor { preview_id, credential_id, ..Visitor::default() };
        let visitor = self.admitted(vec![asked]).await?.pop().ok_or_else(|| {
            Error::new(Code::PermissionDenied, "you can no longer open this app; ask its owner")
        })?;
        let valid_seconds = visit.stay.as_secs().try_into().unwrap_or(u32::MAX);
        Ok(AppTicketResponse { valid_seconds, visitor: Some(visitor) })
    }

    /// Those whose credential still holds and whose app still admits them, with who they are.
    pub async fn admitted(&self, visitors: Vec<Visitor>) -> Result<Vec<Visitor>> {
        let apps = self.runtime.apps().clone();
        let checking = self.db.read(move |db| {
            let mut admitted = Vec::new();
            for Visitor { preview_id, credential_id, .. } in visitors {
                let (Ok(route), Ok(credential)) =
                    (preview_id.parse(), credential_id.parse::<CredentialId>())
                else {
                    continue;
                };
                let bearer = credentials::bearer(db, &credential)?;
                if let Some((user, name)) = bearer.filter(|(user, _)| apps.admits(&route, user)) {
                    let email = users::find(db, user.as_str())?.map(|user| user.email);
                    let (user_id, email) = (user.to_string(), email.unwrap_or_default());
                    admitted.push(Visitor { preview_id, credential_id, user_id, name, email });
                }
            }
            Ok(admitted)
        });
        checking.await
    }
}

/// A ticket works at one host of one app.
fn audience(route: &PreviewId, host: &str) -> String {
    format!("{route} {host}")
}
