//! The links that share a preview (U6).

use std::net::IpAddr;
use std::time::Duration;

use redstone_common::{Code, Error, Result};
use redstone_proto::v1;
use redstone_runtime::PreviewState;

use super::Service;
use crate::access::Authorized;
use crate::accounts::Via;
use crate::accounts::audit::Target;
use crate::accounts::credentials::{self, Credential, Kind, Wanted};
use crate::catalog::Project;
use crate::names::{Name, quoted};
use crate::paging::Page;
use crate::tickets::Visit;
use crate::wire;

const DAY_S: u32 = 24 * 60 * 60;
/// After this a visitor needs the link again.
const VISITORS_STAY: Duration = Duration::from_secs(60 * 60);
const PREVIEWS_ARE_PUBLIC: &str = "Previews are public here, so a visitor can keep using the \
    preview's address after their link has ended. Only a new address shuts them out: stop the \
    preview and start it again.";

impl Service {
    pub async fn create_share(
        &self,
        project: Authorized<Project>,
        request: v1::CreateShareRequest,
    ) -> Result<v1::Share> {
        let seconds = match request.valid_seconds {
            0 => DAY_S,
            seconds if seconds <= 90 * DAY_S => seconds,
            _ => return Err(Error::invalid("a share link lasts 90 days at most")),
        };
        let valid = Some(Duration::from_secs(seconds.into()));
        let wanted = Wanted::new(Kind::Share, &project.owner, valid);
        let name = match request.name.trim() {
            "" => String::new(),
            name => Name::parse(name)?.as_str().into(),
        };
        let wanted = Wanted { project: Some(project.id.clone()), name, ..wanted };
        let (made, secret) = self.issue(&project.caller, wanted).await?;
        let url = format!("{}/share/{secret}", self.settings.origins.api);
        Ok(v1::Share { url, ..self.describe_share(made) })
    }

    pub async fn list_shares(
        &self,
        project: Authorized<Project>,
        request: v1::ListSharesRequest,
    ) -> Result<v1::ShareList> {
        let page = Page::of("shares", &project.id, request.page_size, &request.page_token)?;
        let (held, next_page_token) = self.held(Kind::Share, project.id.to_string(), page).await?;
        let shares = held.into_iter().map(|share| self.describe_share(share)).collect();
        Ok(v1::ShareList { shares, next_page_token })
    }

    pub async fn revoke_share(
        &self,
        project: Authorized<Project>,
        request: v1::RevokeShareRequest,
    ) -> Result<v1::Share> {
        let unknown = format!("the project has no share link {}", quoted(&request.share));
        let own = Some(project.id.clone());
        let gone = self.revoke(Kind::Share, request.share, move |share| share.project == own);
        Ok(self.describe_share(gone.await?.ok_or_else(|| Error::new(Code::NotFound, unknown))?))
    }

    /// Where a visitor with this share link goes next: the preview, with a one-use ticket.
    pub async fn visit(&self, secret: String, address: IpAddr) -> Result<String> {
        let found = self.db.read(move |db| match credentials::verify(db, Kind::Share, &secret)? {
            Some(share) if credentials::holds(db, &share.id)? => Ok(Some(share)),
            _ => Ok(None),
        });
        let Some(share @ Credential { project: Some(project), expires_at: Some(end), .. }) =
            &found.await?
        else {
            return Err(Kind::Share.refusal());
        };
        // Once a minute at most, or a visitor could fill the log.
        if credentials::note_use(&self.db, share).await {
            let via = Via::Credential { id: share.id.clone(), address: Some(address) };
            self.log.record("", &via, "share.visit", Target::Project(project)).await;
        }
        let left = Duration::from_millis((end - redstone_store::now()).try_into().unwrap_or(0));
        let visit = Visit { stay: left.min(VISITORS_STAY), credential: Some(share.id.clone()) };
        let url = self.entrance(&self.runtime.preview(project), visit);
        let stopped = "this preview is stopped; ask the link's sender to start it";
        Some(url).filter(|url| !url.is_empty()).ok_or_else(|| Error::new(Code::NotFound, stopped))
    }

    fn describe_share(&self, share: Credential) -> v1::Share {
        let warning = if self.settings.preview.is_private() { "" } else { PREVIEWS_ARE_PUBLIC };
        let preview = share.project.as_ref().map(|project| self.runtime.preview(project).state);
        v1::Share {
            id: share.id.to_string(),
            url: String::new(),
            created_at: wire::time(share.created_at),
            expires_at: share.expires_at.map(wire::time).unwrap_or_default(),
            warning: warning.into(),
            name: share.name,
            preview_stopped: preview == Some(PreviewState::Stopped),
        }
    }
}
