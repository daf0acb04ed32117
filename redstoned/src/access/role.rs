//! What a user is to a project.

use std::str::FromStr;

use redstone_common::{Error, Result};

/// Each may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Viewer,
    Editor,
    Owner,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Editor => "editor",
            Self::Owner => "owner",
        }
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut all = [Self::Viewer, Self::Editor, Self::Owner].into_iter();
        all.find(|role| role.as_str().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| Error::invalid("a member's role is viewer or editor"))
    }
}
