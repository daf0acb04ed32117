//! What every connection needs in order to answer a request.

use redstone_common::config::PreviewdSettings;
use redstone_common::{Result, rpc};
use tokio_rustls::TlsAcceptor;

use crate::access_cookie::Signer;
use crate::credentials::Credentials;
use crate::limits::Limits;
use crate::owner::Owner;
use crate::routes::Routes;
use crate::site::Site;
use crate::tls;

pub struct Gateway {
    pub site: Site,
    pub limits: Limits,
    pub tls: Option<TlsAcceptor>,
    /// Present if previews are private.
    pub signer: Option<Signer>,
    pub credentials: Credentials,
    pub routes: Routes,
    pub owner: Owner,
}

impl Gateway {
    pub fn new(settings: &PreviewdSettings, redstoned: rpc::Channel) -> Result<Self> {
        let owner = Owner::new(redstoned);
        Ok(Self {
            site: Site::new(settings)?,
            limits: Limits::from(&settings.preview),
            tls: tls::acceptor(settings)?,
            signer: settings.preview.is_private().then_some(Signer { key: settings.visitor_key }),
            credentials: Credentials::new(owner.clone()),
            routes: Routes::default(),
            owner,
        })
    }
}
