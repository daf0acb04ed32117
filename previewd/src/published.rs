//! What a route says of a published app: its names, who needs no sign-in, and its static release.

use std::sync::Arc;

use redstone_common::Result;
use redstone_common::open_path::OpenPath;
use redstone_proto::previewd as wire;

use crate::credentials::Credential;
use crate::sites::{Copies, SiteCopy};

pub struct Published {
    pub project: String,
    pub name: String,
    pub is_public: bool,
    open_paths: Vec<OpenPath>,
    pub site: Option<Arc<SiteCopy>>,
    /// On which visits without a sign-in rest, so that they end when the app is closed to them.
    pub anonymous: Arc<Credential>,
}

impl Published {
    pub fn of(route: &wire::Published, copies: &Copies) -> Result<Self> {
        Ok(Self {
            project: route.project_id.clone(),
            name: route.name.clone(),
            is_public: route.is_public,
            open_paths: route.open_paths.iter().map(|path| path.parse()).collect::<Result<_>>()?,
            site: route.static_release_id.as_deref().map(|release| copies.of(release)),
            anonymous: Arc::default(),
        })
    }

    pub fn is_open(&self, path: &str) -> bool {
        self.is_public || self.open_paths.iter().any(|open| open.covers(path))
    }

    /// Takes over the anonymous visits of the route before this one, or ends them if it allows less.
    pub fn after(mut self, before: Option<&Self>) -> Self {
        let Some(before) = before else { return self };
        let keeps_paths = before.open_paths.iter().all(|path| self.is_open(path.as_str()));
        if keeps_paths && (self.is_public || !before.is_public) {
            self.anonymous = before.anonymous.clone();
        } else {
            before.anonymous.ended.cancel();
        }
        self
    }
}
