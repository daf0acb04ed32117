//! What every HTTP handler is given.

use std::sync::Arc;

use super::forwarded::Forwarded;
use super::site::Site;
use crate::api::Api;

#[derive(Clone)]
pub struct Http {
    pub api: Api,
    pub site: Arc<Site>,
    pub forwarded: Arc<Forwarded>,
}
