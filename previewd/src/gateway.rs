//! What every connection needs in order to answer a request.

use std::net::IpAddr;
use std::sync::Arc;

use redstone_common::config::PreviewdSettings;
use redstone_common::{Result, rpc};

use crate::access_cookie::Signer;
use crate::clients::Clients;
use crate::credentials::Credentials;
use crate::domains::Domains;
use crate::limits::Limits;
use crate::owner::{AppOwner, Owner};
use crate::routes::Routes;
use crate::site::Site;
use crate::sites::Copies;
use crate::tls::Tls;

pub struct Gateway {
    pub site: Site,
    pub limits: Limits,
    pub clients: Clients,
    pub tls: Tls,
    pub signer: Signer,
    pub previews_are_private: bool,
    pub credentials: Credentials,
    pub routes: Routes,
    pub domains: Arc<Domains>,
    pub owner: Owner,
    pub app_owner: AppOwner,
}

/// The other end of a connection: a client, or a proxy.
#[derive(Clone, Copy)]
pub struct Peer {
    pub address: IpAddr,
    pub transport: Transport,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Tls,
    Plain,
    /// On `preview.http_port`, which serves nothing.
    Redirected,
}

impl Gateway {
    pub fn new(settings: &PreviewdSettings, redstoned: rpc::Channel) -> Result<Self> {
        let (owner, app_owner) = (Owner::new(redstoned.clone()), AppOwner::new(redstoned));
        let (site, domains) = (Site::new(settings)?, Arc::<Domains>::default());
        let proxies = settings.preview.proxies()?;
        Ok(Self {
            limits: Limits::from(&settings.preview),
            clients: Clients::new(&settings.preview, proxies),
            tls: Tls::new(settings, &site, domains.clone())?,
            signer: Signer { key: settings.visitor_key },
            previews_are_private: settings.preview.is_private(),
            credentials: Credentials::new(owner.clone(), app_owner.clone()),
            routes: Routes::new(Copies::new(app_owner.clone())),
            site,
            domains,
            owner,
            app_owner,
        })
    }
}
