//! The two ways in which a project runs, each with its own data and secrets.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Environment {
    Preview,
    Published,
}

impl Environment {
    pub const ALL: [Self; 2] = [Self::Preview, Self::Published];

    /// For a request's `published` field.
    pub fn published_if(is_published: bool) -> Self {
        if is_published { Self::Published } else { Self::Preview }
    }

    /// As it is stored.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Preview => "preview",
            Self::Published => "published",
        }
    }
}
